"""Trends, pseudotimes, markers, sections and the arguments that adjust them are what `tl` and `get` make of them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

import gpurel
from gpurel.cli import main
from gpurel.explorer import Session, cells_in_lasso
from tests.explorer import library
from tests.explorer.asking import LASSO, ask, exported, genes, imported, send

BRANCH = {"column": "branch", "label": "branch1"}


def assert_rows_hold(reply, table):
    rows = pd.DataFrame(reply["rows"]).drop(columns="rank")
    library.assert_csv_holds(rows[table.columns].to_csv(index=False).encode(), table[:50])


def first_state(adata, **options):
    return send(Session(adata, **options), {"type": "describe"})["state"]


@pytest.mark.parametrize("scoring", [{}, {"width": 0.3}, {"score": "fft", "width": 0.5}])
def test_the_corridor_goes_around_the_cells_that_were_used(adata, path, scoring):
    (border,) = ask(Session(adata), "rank", path=path[3:-2], **scoring)["corridor"]
    gpurel.tl.path_ranking(adata, path[3:-2], **scoring)
    is_used = adata.obs["path_position"].notna()
    assert (Path(border).contains_points(adata.obsm["X_umap"]) != is_used).sum() <= 0.01 * is_used.sum()


def test_bands_are_those_of_get(adata, path):
    reply = ask(Session(adata), "rank", path=path)
    gpurel.tl.path_ranking(adata, path)
    assert_rows_hold(reply, gpurel.get.path(adata))
    curves = gpurel.get.path_curves(adata, n_genes=5).groupby("gene", sort=False)
    for band, (_, curve) in zip(reply["bands"].reshape(2, 5, -1).swapaxes(0, 1), curves, strict=True):
        found = [np.interp(curve["position"], np.linspace(0, 1, 512), end) for end in band]
        np.testing.assert_allclose(found, curve[["lower", "upper"]].T, atol=0.01)


def test_a_sample_serves_only_while_the_pen_is_down():
    adata = gpurel.datasets.branching(20_000, 30).to_anndata()
    session, state = Session(adata), {"path": [[0, 0], [-1.4, 4.7], [-2, 8]]}
    rough, whole = (send(session, {"type": "rank", "state": state, "is_drawing": down}) for down in (True, False))
    assert rough["n_cells"] < whole["n_cells"] / 2
    assert (rough["is_rough"], whole["is_rough"], rough["rows"][0]["fdr"]) == (True, False, None)
    assert genes(rough)[0] in genes(whole)[:3]
    assert_rows_hold(whole, library.ranking(adata, state))


@pytest.mark.parametrize("chosen", [{}, {"group": BRANCH, "width": 0.1}, {"lasso": LASSO, "score": "fft"}])
def test_a_pseudotime_is_ranked_among_the_selected_cells(adata, path, chosen):
    session, state = Session(adata), {"pseudotime": "time", "path": path, **chosen}
    for _ in range(2):
        reply = ask(session, "rank", **state)
        assert_rows_hold(reply, library.ranking(adata, state))
        adata.obs["time"] = -adata.obs["time"]
    assert reply["corridor"] == []
    assert "holds labels" in ask(session, "rank", pseudotime="branch")["problem"]


def test_the_first_view_has_a_stored_trend_of_any_kind(adata, path):
    def shown():
        state = first_state(adata)
        assert genes(ask(Session(adata), "rank", **state))[:20] == library.top(gpurel.get.path(adata), 20)
        return state["path"], state["width"], state["pseudotime"]

    for width in (None, 0.3):
        gpurel.tl.path_ranking(adata, path, width=width)
        assert shown() == (path, width, None)
    gpurel.tl.path_ranking(adata, "time")
    assert shown() == ([], None, "time")
    gpurel.tl.path_ranking(adata, "time", cells=adata.obs["branch"] == "branch1")
    assert shown() == ([], None, "path_position")
    gpurel.tl.path_ranking(adata, ["branch0", "branch1"], groupby="branch")
    assert shown() == ([], None, "path_position")


@pytest.mark.parametrize("state", [{"lasso": LASSO}, {"group": BRANCH}])
def test_a_selection_has_both_lists(adata, state):
    adata.X = (adata.X.expm1() * 10).rint()
    session = Session(adata)
    assert_rows_hold(ask(session, "relevance", **state), library.relevance(library.with_relevance(adata), state))
    assert_rows_hold(ask(session, "markers", **state), library.markers(adata, state))
    ranked = [
        (row["rank"] is not None, row["score"] > 0) for row in ask(session, "markers", limit=120, **state)["rows"]
    ]
    assert set(ranked) == {(True, True), (False, False)}


def test_islands_can_be_shown_and_chosen_without_a_stored_result(adata):
    session, analysed = Session(adata), library.with_relevance(adata)
    column = ask(session, "describe")["islands_column"]
    np.testing.assert_array_equal(ask(session, "colors", column=column)["codes"], analysed.obs[column].cat.codes)
    state = {"group": {"column": column, "label": "2"}}
    assert genes(ask(session, "markers", **state))[:10] == library.top(
        gpurel.get.markers(analysed).query("group == '2'"), 10
    )
    assert_rows_hold(ask(session, "relevance", **state), library.relevance(analysed, state))
    assert ask(session, "describe", column=column)["state"]["column"] is None  # It would read X unasked.
    assert not adata.uns


def test_modules_are_the_stored_ones_or_else_those_of_tl(adata):
    session, analysed = Session(adata), library.with_relevance(adata)
    gpurel.tl.gene_modules(analysed)
    modules = gpurel.get.gene_modules(analysed)
    library.assert_csv_holds(exported(session, "modules.csv"), modules.astype({"module": int}))
    assert genes(ask(session, "modules", module="2")) == library.top(modules.query("module == '2'"))
    assert genes(ask(session, "modules", module="2", query=modules["gene"][0]))[0] == modules["gene"][0]
    colors = ask(session, "colors", color_by="module", module="2")
    assert np.corrcoef(colors["codes"], analysed.obsm["relevance_module_scores"]["2"])[0, 1] > 0.999

    gpurel.tl.gene_relevance(adata)
    assert (ask(session, "modules")["origin"], "relevance_modules" in adata.uns) == ("Computed here", False)
    gpurel.tl.gene_modules(adata, min_correlation=0.95, min_genes=2)
    assert genes(ask(session, "modules")) == library.top(gpurel.get.gene_modules(adata)) != library.top(modules)


def test_markers_need_cells_on_both_sides(adata):
    session = Session(adata)
    assert "All cells" in ask(session, "markers", lasso=[[-99, -99], [999, -99], [-99, 999]])["problem"]
    assert "holds no cells" in ask(session, "markers", group=BRANCH | {"label": "none"})["problem"]


@pytest.mark.parametrize(
    "options", [{"covariates": ["noise", "donor"]}, {"depth": False}, {"independent": True}, {"library_key": "donor"}]
)
def test_adjustments_mean_what_they_mean_in_tl(adata, path, options):
    rng = np.random.default_rng(0)
    adata.obs["noise"] = adata.X[:, :40].sum(axis=1).A1 + rng.normal(size=1500)
    adata.obs["donor"] = adata.obs["section"] = pd.Categorical(rng.choice(["a", "b"], 1500))
    gpurel.tl.gene_relevance(adata)
    session, state = Session(adata, **options), {"path": path, "section": "a" if "library_key" in options else None}
    ranking, plain = library.ranking(adata, state, **options), library.ranking(adata, {"path": path})
    assert not np.allclose(ranking["pvalue"], plain["pvalue"])
    assert_rows_hold(ask(session, "rank", **state), ranking)
    assert ask(session, "relevance")["origin"].startswith("Computed here")
    computed = exported(session, "relevance.csv")
    gpurel.tl.gene_relevance(adata, **options)
    library.assert_csv_holds(computed, gpurel.get.relevance(adata))
    assert ask(session, "relevance")["origin"].startswith("Stored")


def test_a_changed_covariate_is_noticed(adata, path):
    adata.obs["cycle"] = 1.0 * np.arange(1500) % 7
    session = Session(adata, covariates="cycle")
    ask(session, "rank", path=path)
    adata.obs["cycle"] = adata.X[:, :40].sum(axis=1).A1
    assert_rows_hold(ask(session, "rank", path=path), library.ranking(adata, {"path": path}, covariates="cycle"))


def shown_places(reply):
    return reply["positions"].reshape(-1, 2) * reply["unit"] + reply["centre"]


def test_sections_lie_side_by_side_or_are_shown_alone(tissue):
    session, is_left = Session(tissue, basis="spatial"), (tissue.obs["section"] == "left").to_numpy()
    places = shown_places(ask(session, "describe", basis="spatial"))
    border = places[is_left, 0].max() + 1e-3
    assert border < places[~is_left, 0].min()
    around_left = [[-99, -99], [border, -99], [border, 99], [-99, 99]]
    np.testing.assert_array_equal(cells_in_lasso(tissue, around_left, "spatial"), np.flatnonzero(is_left))

    places = shown_places(ask(session, "describe", basis="spatial", section="left"))
    np.testing.assert_allclose(places[is_left], tissue.obsm["spatial"][is_left], atol=1e-4)
    assert (places[~is_left] > 1e6).all()
    assert ask(Session(tissue, library_key=None), "describe", basis="spatial")["sections"] == []
    assert ask(session, "describe", basis="X_umap")["sections"] == []


def test_a_stored_result_names_its_sections(tissue):
    tissue.obs = tissue.obs.rename(columns={"section": "cut"})
    session = Session(tissue, basis="spatial")
    assert ask(session, "describe", basis="spatial")["sections"] == []
    gpurel.tl.gene_relevance(tissue, "spatial", library_key="cut")
    assert ask(session, "describe", basis="spatial")["sections"] == ["left", "right"]


def test_a_path_and_a_lasso_never_mix_sections(tissue, path):
    session, state = Session(tissue), {"basis": "spatial", "section": "left", "path": path, "lasso": LASSO}
    assert_rows_hold(ask(session, "rank", **state), library.ranking(tissue, state))
    assert_rows_hold(ask(session, "markers", **state), library.markers(tissue, state))
    analysed = library.with_relevance(tissue, "spatial")
    for shown in (state, state | {"lasso": []}):
        assert_rows_hold(ask(session, "relevance", **shown), library.relevance(analysed, shown))
    assert "Choose a section" in ask(session, "rank", basis="spatial", path=path)["problem"]
    assert "Choose a section" in imported(session, str(path), basis="spatial")["error"]

    gpurel.tl.path_ranking(tissue, -np.array(path), "spatial", cells=tissue.obs["section"] == "right")
    assert first_state(tissue, basis="spatial")["section"] == "right"
    assert first_state(tissue, basis="spatial", section="left")["path"] == []


def exported_on_section(session, section, path):
    return json.dumps(ask(session, "describe", basis="spatial", section=section)["path_file"] | {"points": path})


@pytest.mark.parametrize(("column", "labels"), [("section", ["left", "right"]), ("cut", [1.0, 2.0])])
def test_an_exported_path_keeps_its_section(tissue, path, column, labels, tmp_path):
    tissue.obs[column] = np.array(labels)[tissue.obs.pop("section").cat.codes]
    session, (own, other) = Session(tissue, basis="spatial", library_key=column), map(str, labels)
    (file := tmp_path / "path.json").write_text(text := exported_on_section(session, own, path))
    for shown in ({"basis": "X_umap"}, {"basis": "spatial"}, {"basis": "spatial", "section": other}):
        state = imported(session, text, **shown)["state"]
        assert (state["basis"], state["section"], state["path"]) == ("spatial", own, path)

    in_section, early = (tissue.obs[column] == labels[0]).to_numpy(), (tissue.obs["time"] < 0.8).to_numpy()
    assert imported(Session(tissue[in_section].copy()), text)["state"]["path"] == path
    for options, cells in [({"score": "fft"}, None), ({}, early), ({}, None)]:
        chosen = in_section if cells is None else in_section & cells
        expected = gpurel.tl.path_ranking(tissue, path, "spatial", cells=chosen, copy=True, **options)
        found = gpurel.tl.path_ranking(tissue, file, cells=cells, copy=True, **options)
        pd.testing.assert_frame_equal(gpurel.get.path(found), gpurel.get.path(expected))
        pd.testing.assert_frame_equal(gpurel.get.path_cells(found), gpurel.get.path_cells(expected))
    used = gpurel.get.path_cells(expected)["cell"].tolist()
    assert gpurel.get.path_cells(gpurel.tl.path_ranking(tissue[in_section], file, copy=True))["cell"].tolist() == used
    of_arrays = gpurel.path_ranking(tissue.X, tissue.obsm["spatial"], file, library_key=tissue.obs[column])
    np.testing.assert_allclose(of_arrays.scores, expected.var["path_score"], atol=1e-6)
    tissue.obs["half"] = np.repeat(["a", "b"], 750)
    gpurel.tl.compare_paths(tissue, file, condition="half")
    assert set(tissue.obs.dropna(subset="path_comparison_position")[column]) == {labels[0]}

    tissue.write_h5ad(tmp_path / "tissue.h5ad")
    assert not main(["path", str(tmp_path / "tissue.h5ad"), "--path", str(file), "--out", str(tmp_path / "out")])
    assert pd.read_csv(tmp_path / "out/path_cells.csv")["cell"].tolist() == used


def test_a_path_is_never_taken_off_its_section_in_silence(tissue, path):
    text = exported_on_section(Session(tissue), "left", path)
    for options in ({"library_key": None}, {"cells": tissue.obs["section"] == "right"}):
        with pytest.raises(ValueError, match="drawn on the section 'left'"):
            gpurel.tl.path_ranking(tissue, text, **options)
    with pytest.raises(ValueError, match=r"drawn on the section 'left'.*library_key"):
        gpurel.path_ranking(tissue.X, tissue.obsm["spatial"], text)
    tissue.obs["side"] = np.repeat(["left", "right"], 750)
    for library_key in (None, "side"):
        assert "a section in 'section'" in imported(Session(tissue, library_key=library_key), text)["error"]
    with pytest.raises(ValueError, match="damaged"):
        gpurel.path.parse_path(json.dumps(json.loads(text) | {"section": ["left"]}))


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_colouring_by_islands_follows_to_another_embedding(adata, is_stored):
    if is_stored:
        gpurel.tl.gene_relevance(adata)
    session = Session(adata)
    state = {"basis": "X_umap", "column": ask(session, "describe")["islands_column"], "wants_relevance": True}
    for basis in ("X_pca", "X_umap"):
        reply = send(session, {"type": "describe", "state": state, "basis": basis})
        state = reply["state"]
        assert (state["color_by"], state["column"], reply["notes"]) == ("column", reply["islands_column"], [])
        islands = gpurel.tl.gene_relevance(adata, basis, dims=2, copy=True).obs["relevance_island"]
        np.testing.assert_array_equal(ask(session, "colors", **state)["codes"], islands.cat.codes)


def test_the_page_is_told_of_no_python_arguments(tissue, path):
    tissue.X = (tissue.X.expm1() * 10).rint()
    tissue.raw = tissue[:, 1:].copy()
    noise = tissue.copy()
    noise.obsm["X_umap"] = np.random.default_rng(0).random((1500, 2))
    adjusted = Session(tissue, covariates="time", method="paper")
    replies = [
        ask(Session(tissue), "relevance", basis="spatial"),
        ask(Session(tissue[:, 1:9].copy(), use_raw=False), "relevance"),
        ask(Session(noise), "modules"),
        ask(adjusted, "relevance"),
        ask(adjusted, "rank", path=path, score="fft"),
    ]
    said = "\n".join(text for reply in replies for text in [*reply["notes"], reply.get("problem") or ""])
    for cause in ("holds counts", "left out", "2 sections", "depth", "few genes", "to group", "published", "FFT"):
        assert cause in said
    assert not re.findall(r".*(?:\w=|gpurel\.).*", said)


def test_an_exported_path_is_refused_on_another_embedding(adata, path):
    text = json.dumps(ask(Session(adata), "describe")["path_file"] | {"points": path})
    assert imported(Session(adata), text)["state"]["path"] == path
    adata.obsm["X_umap"] = adata.obsm["X_umap"] + 1
    assert "paste its points alone" in imported(Session(adata), text)["error"]
