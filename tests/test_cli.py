import errno
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gpurel
from gpurel._data import Matrix
from gpurel._kernels import why_no_gpu
from gpurel.cli import _inputs, main

CORNERS = np.array([[0, 0], [-1.4, 4.7], [-2, 8]])


@pytest.fixture
def adata(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = gpurel.datasets.branching(600, 120).to_anndata()
    adata.layers["counts"] = adata.X.expm1().rint()
    adata.write_h5ad("cells.h5ad")
    np.savetxt("line.csv", CORNERS, delimiter=",")
    return adata


def column(file, name, genes):
    return pd.read_csv(file, index_col="gene")[name][genes]


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_demo_shows_blood_markers_and_draws_them(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    leaders = set(pd.read_csv(tmp_path / "relevance.csv")["gene"][:15])
    assert {"NKG7", "GNLY", "S100A9", "LTB"} <= leaders  # NK cells, monocytes, T and B cells
    assert leaders | {"CD3D", "CD79A"} <= set(capsys.readouterr().out.replace(",", " ").split())
    markers, islands = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("markers", "islands"))
    assert {"CD3D", "CD79A", "FCGR3A"} <= set(markers.groupby("group")["gene"].first())
    assert islands["island"].value_counts().to_dict() == markers.groupby("group")["n_cells"].first().to_dict()
    assert {"global_relevance.png", "relevance_map.png", "overview.png"} <= set(listing(tmp_path))


@pytest.mark.parametrize("file", ["cells.h5ad", "cells.zarr"])
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("raw", [False, True])
def test_run_writes_the_library_s_ranking(adata, monkeypatch, file, streamed, raw):
    expected = gpurel.gene_relevance(adata.X, adata.obsm["X_umap"], cutoff=5).global_relevance
    genes = adata.var_names
    adata.obsp["distances"] = gpurel.datasets.branching(600, 600).X
    if raw:
        adata.raw = adata
        adata = adata[:, :20].copy()
    (adata.write_zarr if file.endswith("zarr") else adata.write_h5ad)(file)
    before = Path("cells.h5ad").read_bytes()
    if streamed:
        monkeypatch.setattr(_inputs, "_LOADED_WHOLE_BYTES", 0)
    plots = "pdf" if streamed and raw else "none"
    options = ["--cutoff", "5", "--groupby", "branch", "--smoothing", "1", "--plots", plots]
    assert main(["run", file, "--out", "a/b", *options]) == 0
    np.testing.assert_allclose(column("a/b/relevance.csv", "relevance", genes), expected)
    assert sum(name.endswith(".pdf") for name in listing("a/b")) == (0 if plots == "none" else 5)
    assert Path("cells.h5ad").read_bytes() == before


def test_a_closed_pipe_is_no_error_and_tables_need_no_matplotlib(adata):
    program = "import sys, gpurel.cli; sys.exit(gpurel.cli.main() or 'matplotlib' in sys.modules)"
    command = [sys.executable, "-c", program, "run", "cells.h5ad", "--out", "out", "--plots", "none"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        said = process.stderr.read().decode().splitlines()
        assert process.wait() == 0
    assert [line for line in said if not line.startswith("gpurel: ") or "pipe" in line.lower()] == []
    assert listing("out") == ["modules.csv", "relevance.csv", "report.html"]


def test_run_and_its_plots_share_one_pass_over_x(adata, monkeypatch):
    passes, batches = [], Matrix.batches
    monkeypatch.setattr(Matrix, "batches", lambda *given: passes.append(given) or batches(*given))
    assert main(["run", "cells.h5ad", "--out", "out"]) == 0
    assert len(passes) == 1
    with pytest.raises(ValueError, match="gene_relevance"):
        gpurel.pl.relevance_map(adata)


@pytest.mark.parametrize(("flags", "total"), [([], None), (["--normalize"], None), (["--normalize-to", "5000"], 5000)])
def test_normalize_is_scanpy_s(adata, caplog, flags, total):
    import scanpy as sc

    command = ["run", "cells.h5ad", "--layer", "counts", "--out", "out", "--plots", "none"]
    assert main([*command, *flags]) == 0
    assert ("holds counts" in caplog.text) == (not flags)
    adata.X = adata.layers["counts"]
    sc.pp.normalize_total(adata, target_sum=total)
    sc.pp.log1p(adata)
    expected = gpurel.gene_relevance(adata.X, adata.obsm["X_umap"]).global_relevance
    np.testing.assert_allclose(column("out/relevance.csv", "relevance", adata.var_names), expected, atol=0.005)


def test_path_writes_the_library_s_ranking(adata):
    assert main(["path", "cells.h5ad", "--path", "line.csv", "--score", "autocorrelation", "--out", "out"]) == 0
    expected = gpurel.path_ranking(adata.X, adata.obsm["X_umap"], CORNERS, "autocorrelation").scores
    np.testing.assert_allclose(column("out/path.csv", "score", adata.var_names), expected, rtol=1e-5)
    assert listing("out") == ["path.csv", "path.html", "path.png", "path_cells.csv"]


def test_path_through_clusters_starts_and_ends_in_them(adata):
    first, last = adata.obs["branch"].cat.categories[:2]
    options = ["--through", first, last, "--groupby", "branch", "--plots", "none"]
    assert main(["path", "cells.h5ad", "--out", "out", *options]) == 0
    cells = pd.read_csv("out/path_cells.csv", dtype=str)["cell"]
    assert adata.obs["branch"][cells.iloc[[0, -1]]].tolist() == [first, last]


def test_tables_work_and_names_stay_text(adata, capsys):
    features = adata.to_df()
    best = np.argsort(-gpurel.gene_relevance(adata.X, adata.obsm["X_umap"]).global_relevance, kind="stable")[:2]
    features = features.rename(columns=dict(zip(features.columns[best], ["=1+1", "\x1b[2Jgone"], strict=True)))
    features.to_csv("features.tsv", sep="\t")
    pd.DataFrame(adata.obsm["X_umap"], adata.obs_names, ["X", "Y"])[::-1].to_csv("umap.csv", sep=";", decimal=",")
    assert main(["run", "features.tsv", "--embedding", "umap.csv", "--out", "out", "--plots", "none"]) == 0
    assert pd.read_csv("out/relevance.csv")["gene"][0] == "'=1+1"
    assert "\x1b" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run cell.h5ad --out out", "no file cell.h5ad"),
        ("run line.csv --out out", "add --embedding"),
        ("run cut.h5ad --out out", "cut short"),
        ("run cells.h5ad --out out --basis umpa", "Did you mean 'umap'"),
        ("run cells.h5ad --out out --groupby brunch", "Did you mean 'branch'"),
        ("run cells.h5ad --out out --method destiney", "Did you mean 'destiny'"),
        ("run cells.h5ad --out line.csv/out", "Cannot write to"),
        ("run other.h5ad --out out", "cannot be read as AnnData"),
        ("run cells.zarr --out cells.zarr/X/new", "would be overwritten"),
        ("run holed.zarr --out out", "`data` is missing"),
        ("explore --embedding line.csv --no-browser", "--embedding needs a FILE"),
        ("run line.csv --embedding cells.h5ad --out out", "swapped"),
        ("path cells.h5ad --out out --through a b", "needs --groupby"),
        ("path cells.h5ad --out . --path path.csv", "would be overwritten"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(adata, capsys, command, message):
    Path("cut.h5ad").write_bytes(Path("cells.h5ad").read_bytes()[:20_000])
    Path("path.csv").write_bytes(Path("line.csv").read_bytes())
    with h5py.File("other.h5ad", "w") as other:
        other["numbers"] = np.arange(3)
    if "zarr" in command:
        adata.write_zarr(command.split()[1])
        next(file for file in Path(command.split()[1], "X/data").rglob("0") if file.is_file()).unlink()
    before = listing()
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert listing() == before


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [(OSError(errno.ENOSPC, "No space left on device"), 1, "make room"), (KeyboardInterrupt(), 130, "interrupted")],
)
def test_a_late_fault_leaves_earlier_output_whole(adata, capsys, monkeypatch, fault, status, message):
    def fail(*_, **__):
        raise fault

    Path("out").mkdir()
    Path("out/relevance.csv").write_text("earlier")
    monkeypatch.setattr("pathlib.Path.write_bytes", fail)
    assert main(["run", "cells.h5ad", "--out", "out"]) == status
    assert message in capsys.readouterr().err
    assert listing("out") == ["relevance.csv"]
    assert Path("out/relevance.csv").read_text() == "earlier"


def test_a_failed_plot_costs_no_table_and_no_other_plot(adata, capsys, monkeypatch):
    monkeypatch.setattr(gpurel.pl, "relevance_map", lambda *_, **__: 1 / 0)
    assert main(["run", "cells.h5ad", "--out", "out"]) == 1
    assert "relevance_map (division by zero)" in capsys.readouterr().err
    assert listing("out") == [
        "global_relevance.png",
        "modules.csv",
        "modules.png",
        "overview.png",
        "relevance.csv",
        "report.html",
    ]


def test_the_heat_map_of_many_groups_fits(adata, monkeypatch):
    adata = gpurel.datasets.branching(2000, 600).to_anndata()
    adata.obs["group"] = pd.Categorical(adata.obsm["X_umap"][:, 0].argsort().argsort() * 160 // adata.n_obs)
    adata.write_h5ad("many.h5ad")
    shapes = {}

    def measure(figure, file, **_):
        Image.new("RGB", (1, 1)).save(file, "png")
        shapes[len(figure.axes[0].get_yticks())] = len(figure.axes[0].get_xticks())

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", measure)
    assert main(["run", "many.h5ad", "--groupby", "group", "--out", "out"]) == 0
    assert pd.read_csv("out/regions.csv")["group"].nunique() == 160
    assert 10 < shapes[150] <= 60


@pytest.mark.parametrize("keys", [["spatial"], ["X_mde"], ["X_tsne", "X_pca"], ["X_umap", "spatial"]])
def test_the_only_or_the_likeliest_embedding_is_used(adata, capsys, keys):
    coords = adata.obsm["X_umap"]
    adata.obsm = {key: coords if key == keys[0] else coords[::-1] for key in keys}
    adata.write_h5ad("cells.h5ad")
    for command in ["run"], ["path", "--path", "line.csv"]:
        assert main([*command, "cells.h5ad", "--out", "out", "--plots", "none"]) == 0
        assert f"Using the embedding {keys[0]!r}" in capsys.readouterr().out
    gpurel.tl.gene_relevance(adata, keys[0])
    np.testing.assert_allclose(column("out/relevance.csv", "relevance", adata.var_names), adata.var["relevance"])


def test_a_stored_result_is_not_taken_for_an_embedding(adata, capsys):
    adata.obsm = {"X_mde": adata.obsm["X_umap"]}
    adata.obs["slide"] = pd.Categorical(["a", "b"] * 300)
    gpurel.tl.gene_relevance(adata, "mde", library_key="slide")
    adata.write_h5ad("cells.h5ad")
    assert main(["run", "cells.h5ad", "--out", "out", "--plots", "none"]) == 0
    assert "Using the embedding 'X_mde'.\n" in capsys.readouterr().out


def test_a_saved_path_keeps_its_own_embedding(adata):
    adata.obsm = {"X_tsne": adata.obsm["X_umap"][::-1], "X_pca": adata.obsm["X_umap"]}
    adata.write_h5ad("cells.h5ad")
    Path("drawn.json").write_text(gpurel.path.path_to_json(CORNERS, "X_pca"))
    assert main(["path", "cells.h5ad", "--path", "drawn.json", "--out", "out", "--plots", "none"]) == 0
    gpurel.tl.path_ranking(adata, CORNERS, "pca")
    np.testing.assert_allclose(column("out/path.csv", "score", adata.var_names), adata.var["path_score"], rtol=1e-5)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("stuck", "number"), [("anndata.io.sparse_dataset", signal.SIGTERM), ("gpurel.tl.gene_relevance", 9)]
)
def test_a_stuck_run_can_be_ended_and_leaves_nothing(adata, stuck, number):
    # Like HDF5 on a corrupt file, this sum loops in C and never lets a Python handler run.
    program = f"""
import anndata, itertools, gpurel.cli
{stuck} = lambda *_, **__: (print("stuck", flush=True), sum(itertools.repeat(0)))
gpurel.cli.main(["run", "cells.h5ad", "--out", "out"])
"""
    before = listing()
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            assert b"stuck\n" in process.stdout
            process.send_signal(number)
            assert process.wait(60) == -number
        finally:
            process.kill()
    assert listing() == before


@pytest.mark.parametrize("part", ["nbi", "nbc"])
def test_a_kernel_whose_cache_was_emptied_compiles_again(tmp_path, monkeypatch, part):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (module := tmp_path / "one.py").write_text("from gpurel._kernels.jit import kernel\nadd = kernel(lambda x: x + 1)")
    assert runpy.run_path(module)["add"](1) == 2
    next(tmp_path.rglob(f"*.{part}")).write_bytes(b"")
    assert runpy.run_path(module)["add"](1) == 2


def test_only_abandoned_staging_folders_are_tidied(adata):
    files = {".gpurel-abandon1": "relevance.csv", ".gpurel-settings": "mine.csv", ".gpurel-writing1": "path.csv"}
    for folder, file in files.items():
        Path(folder).mkdir()
        Path(folder, file).touch()
        if "writing" not in folder:
            os.utime(folder, (0, 0))
    assert main(["run", "cells.h5ad", "--out", "out", "--plots", "none"]) == 0
    assert [name for name in listing() if name.startswith(".")] == [".gpurel-settings", ".gpurel-writing1"]


def test_files_of_an_earlier_run_are_pointed_out(adata, capsys):
    command = ["run", "cells.h5ad", "--out", "out", "--plots", "none"]
    assert main([*command, "--groupby", "branch"]) == 0
    assert "earlier run" not in capsys.readouterr().out
    assert main(command) == 0
    assert "earlier run: group_markers.csv, regions.csv" in capsys.readouterr().out


def test_explore_serves_the_file(adata, monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gpurel.explorer._server.Server.wait", interrupt)
    assert main(["explore", "cells.h5ad", "--no-browser"]) == 0
    assert "http://127.0.0.1:" in capsys.readouterr().out


def test_explore_passes_the_adjustments_on(adata, monkeypatch):
    given = {}
    monkeypatch.setattr("gpurel.explorer.serve", lambda _, **options: given.update(options))
    assert main(["explore", "cells.h5ad", "--covariates", "time", "--no-depth", "--library-key", "none"]) == 0
    assert [given[name] for name in ("covariates", "depth", "library_key")] == [["time"], False, None]


def test_info_names_the_backend(backend, capsys):
    assert main(["info"]) == 0
    has_gpu = why_no_gpu() is None
    assert ("gpu, because CuPy has a device" if has_gpu else "cpu, because CuPy") in capsys.readouterr().out


def test_help_imports_no_numerical_library():
    found = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gpurel", "--help"], capture_output=True, text=True
    )
    assert "explore" in found.stdout
    assert "numpy" not in found.stderr
