"""What the commands write of each tool, and the report that they make of it."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpurel
from gpurel import get, tl
from gpurel.cli import main
from gpurel.cli._messages import with_flags


@pytest.fixture
def adata(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = gpurel.datasets.branching(1200, 150).to_anndata()
    adata.X = adata.X.expm1().rint()
    adata.obs["sample"] = pd.Categorical(list("abcdefgh") * 150)
    adata.obs["treatment"] = pd.Categorical(["control", "drug"] * 600)
    adata.obs["well"] = pd.Categorical(list("abcdef") * 200)
    adata.obs["early"] = adata.obs["time"] < adata.obs["time"].median()
    adata.obs["stress"] = adata.X[:, :20].sum(axis=1).A1
    adata.write_h5ad("cells.h5ad")
    return adata


def run(command, plots="none"):
    name, *options = command.split()
    return main([name, "cells.h5ad", *options, "--out", "out", "--plots", plots])


def assert_written(name, expected):
    found = pd.read_csv(f"out/{name}.csv", dtype={"group": str, "module": str})
    assert list(found) == list(expected)
    for column, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[column], values, rtol=1e-5, atol=1e-30)
        else:
            assert found[column].dropna().tolist() == values.dropna().tolist()


class Page(HTMLParser):
    """Its tags with their attributes, and the text of each kind of tag."""

    def __init__(self, file="out/report.html"):
        super().__init__()
        self.tags, self.texts, self.source = [], {}, Path(file).read_text("utf-8")
        self._open = [""]
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag != "span":
            self._open = self.texts.setdefault(tag, [])
            self._open.append("")

    def handle_endtag(self, tag):
        if tag != "span":
            self._open = [""]

    def handle_data(self, data):
        self._open[-1] += data

    @property
    def pictures(self):
        return [attributes["src"] for tag, attributes in self.tags if tag == "img"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--covariates sample stress", {"covariates": ["sample", "stress"]}),
        ("--no-depth", {"depth": False}),
        ("--independent", {"independent": True}),
        ("--library-key treatment", {"library_key": "treatment"}),
    ],
)
def test_adjusting_means_the_same_as_in_tl(adata, flags, options):
    assert run(f"run {flags}") == run(f"path --path time {flags}") == 0
    tl.gene_relevance(adata, **options)
    tl.path_ranking(adata, "time", **options)
    assert_written("relevance", get.relevance(adata))
    assert_written("path", get.path(adata))


def test_run_writes_islands_markers_modules_and_groups(adata):
    assert run("run --groupby branch") == 0
    tl.gene_relevance(adata)
    tl.gene_modules(adata)
    assert_written("markers", get.markers(adata))
    assert_written("modules", get.gene_modules(adata))
    assert_written("regions", get.relevance(adata, "branch"))
    assert_written("group_markers", markers := get.markers(adata, "branch"))

    page = Page()
    assert page.texts["h2"] == ["What was read and decided", "Islands", "Relevance", "Modules", "By branch"]
    best, cells = get.relevance(adata).iloc[0], page.texts["td"]
    assert cells[cells.index(best["gene"]) :][1:3] == [f"{best[name]:.1%}" for name in ("relevance", "explained")]
    for group, genes in markers[markers["fdr"] < 0.05].groupby("group", observed=True)["gene"]:
        assert cells[cells.index(group) + 2].startswith(genes.iloc[0])
    assert "1,200 cells and 150 genes" in page.texts["li"][0]
    assert any("holds counts" in note and "--no-normalize" in note for note in page.texts["li"])


def test_sections_are_found_and_can_be_taken_as_one(adata):
    adata.obsm, adata.obs["section"] = {"spatial": adata.obsm["X_umap"]}, adata.obs["treatment"]
    del adata.obs["sample"]  # Samples that lie on top of each other would be the sections.
    adata.write_h5ad("cells.h5ad")
    assert run("run") == 0
    tl.gene_relevance(adata)
    assert_written("sections", get.relevance(adata, "section"))
    assert "By section" in Page().texts["h2"]
    assert run("run --library-key none") == 0
    assert "By section" not in Page().texts["h2"]


def test_the_report_needs_nothing_else_and_names_stay_text(adata, tmp_path):
    adata.var_names = [f"<script>{name}&amp;{{{{1}}}}" for name in adata.var_names]
    adata.obs['<img src="x">'] = adata.obs["branch"].cat.rename_categories("</td><i>{}".format)
    adata.write_h5ad(file := tmp_path / "<b>.h5ad")
    assert main(["run", str(file), "--groupby", '<img src="x">', "--out", str(tmp_path / "out")]) == 0
    page = Page()
    assert not {"script", "i", "b", "link"} & {tag for tag, _ in page.tags}
    links = [attributes[name] for _, attributes in page.tags for name in ("src", "href") if name in attributes]
    assert all(link.startswith(("#", "data:image/")) for link in links)
    assert len(page.pictures) == 3
    assert {pd.read_csv("out/relevance.csv")["gene"][0], "</td><i>branch0"} <= set(page.texts["td"])
    assert str(tmp_path) not in page.source


def test_failed_plots_are_named_in_a_report_that_keeps_its_tables(adata, monkeypatch):
    assert run("run") == 0
    tables = Page().texts["td"]
    for name in ("overview", "global_relevance", "relevance_map", "gene_modules"):
        monkeypatch.setattr(gpurel.pl, name, lambda *_, **__: 1 / 0)
    assert run("run", "png") == 1
    assert Page().texts["td"] == tables
    assert "overview, which could not be made (division by zero)" in Page().source


def test_a_failed_report_costs_no_table(adata, monkeypatch, capsys):
    monkeypatch.setattr("gpurel.cli._report.Report.render", lambda *_: 1 / 0)
    assert run("run") == 1
    assert "report.html (division by zero)" in capsys.readouterr().err
    assert len(pd.read_csv("out/relevance.csv")) == 150


def test_noise_and_a_single_group_are_reported_as_such(adata):
    adata.obsm["X_umap"], adata.obs["all"] = np.random.default_rng(0).random((1200, 2)), "cells"
    adata.write_h5ad("cells.h5ad")
    assert run("run --groupby all") == 0
    assert "There are no modules" in Page().source
    assert "relevance says little" in Page().source


def test_a_pseudotime_needs_no_embedding(adata):
    adata.obsm.clear()
    adata.write_h5ad("cells.h5ad")
    assert run("path --path time --cells branch branch0 branch1 --independent", "svg") == 0
    tl.path_ranking(adata, "time", cells=adata.obs["branch"].isin(["branch0", "branch1"]), independent=True)
    tl.gene_modules(adata, "path")
    assert_written("path", get.path(adata))
    assert_written("path_modules", get.gene_modules(adata, "path"))
    assert len(Page("out/path.html").pictures) == 2


@pytest.mark.parametrize(
    ("flags", "paths", "options"),
    [
        (
            "--path time --condition treatment --groups drug control --sample-key well --cells early",
            ["time"],
            {"condition": "treatment", "groups": ["drug", "control"], "sample_key": "well", "cells": "early"},
        ),
        ("--path time --other stress --sample-key none", ["time", "stress"], {"sample_key": None}),
        (
            "--through branch0 branch1 --other branch0 branch2 --groupby branch",
            [["branch0", "branch1"], ["branch0", "branch2"]],
            {"groupby": "branch"},
        ),
    ],
)
def test_path_compares_as_tl_does(adata, flags, paths, options):
    assert run(f"path {flags}") == 0
    tl.compare_paths(adata, *paths, **options)
    assert_written("path_comparison", expected := get.compare_paths(adata))
    assert Page("out/path_comparison.html").texts["td"][0] == expected["gene"][0]


@pytest.mark.parametrize(
    ("flags", "options", "unit"),
    [
        (
            "--reference drug --covariates stress",
            {"reference": "drug", "covariates": "stress"},
            "Samples, from",
        ),
        ("--sample-key none --groupby branch", {"sample_key": None, "groupby": "branch"}, "Cells"),
    ],
)
def test_compare_tests_as_tl_does(adata, flags, options, unit):
    assert run(f"compare --condition treatment {flags}") == 0
    tl.compare_conditions(adata, "treatment", **options)
    assert_written("conditions", get.compare_conditions(adata))
    assert any(text.startswith(unit) for text in Page("out/conditions.html").texts["dd"])
    assert ("with the same label in branch" in Page("out/conditions.html").source) == ("groupby" in options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --covariates sampel", "Did you mean 'sample'"),
        ("path --path time --cells branch brunch1", "Did you mean 'branch1'"),
        ("path --path time --cells branch", "--cells branch LABEL"),
        ("path --path time --sample-key sample", "Add --condition or --other"),
        ("path --path time --condition treatment --score fft", "Leave out --score"),
        ("path --path time --other time stress", "use --through"),
        ("compare --condition treatment --sample-key treatment", "as --sample-key, or pass --sample-key none"),
    ],
)
def test_mistakes_are_named_in_the_command_s_terms(adata, capsys, command, message):
    assert run(command) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.filterwarnings("always::UserWarning")
def test_other_libraries_warnings_are_said_once_in_plain_words(adata):
    adata.var_names = [f"{chr(0x4E00 + gene // 2)}\U00100000" for gene in range(adata.n_vars)]
    adata.write_h5ad("cells.h5ad")
    assert run("path --path time", "png") == 0
    page = Page("out/path.html").source
    assert (page.count("Some genes share a name"), page.count("font lacks some characters")) == (1, 1)
    assert "Glyph" not in page
    assert "var_names_make_unique" not in page


@pytest.mark.parametrize(
    ("command", "page", "table"),
    [("run", "report", "relevance"), ("path --path time --cells branch branch0 branch1 --independent", "path", "path")],
)
def test_the_summary_names_the_leading_genes(adata, command, page, table):
    assert run(command) == 0
    assert Page(f"out/{page}.html").texts["p"][0].endswith(", ".join(pd.read_csv(f"out/{table}.csv")["gene"][:5]) + ".")


def test_ids_get_a_pointer_to_the_symbols(adata, capsys):
    adata.var["feature_name"] = adata.var_names
    adata.var_names = [f"ENSG{gene:011}" for gene in range(adata.n_vars)]
    adata.write_h5ad("cells.h5ad")
    for options, is_said in ("", True), ("--gene-symbols feature_name", False):
        assert run(f"run {options}") == 0
        assert ("add --gene-symbols feature_name" in capsys.readouterr().out) == is_said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pass use_raw=False, or library_key=None.", "Pass --no-use-raw, or --library-key none."),
        ("Pass covariates=['a b', 'c'] as groupby.", "Pass --covariates 'a b' 'c' as --groupby."),
        ("Name a file with path. Or go with path lengths.", "Name a file with --path. Or go with path lengths."),
        ("path must be text.", "--path must be text."),
        ("The samples in adata.obs['use_raw'].", "The samples in the column 'use_raw'."),
        ("A cell's 'use_raw' in use_raw.csv, a path, and key_added=1.", None),
    ],
)
def test_advice_names_flags_and_leaves_other_words_alone(text, expected):
    assert with_flags(text, ["use_raw", "library_key", "covariates", "groupby", "path"]) == (expected or text)
