"""Tables, figures and code are what the page shows."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import gpurel
from gpurel.explorer import Session, plot_view
from gpurel.explorer._figure import save_figure
from tests.explorer import library
from tests.explorer.asking import LASSO, ask, exported, genes

HOSTILE = ["<img src=x onerror=alert(1)>", "=1+1", "$\\broken$"]


def test_tables_are_those_of_get(adata, path):
    session, state = Session(adata), {"path": path, "width": 0.4, "lasso": LASSO}
    files = {name: exported(session, f"{name}.csv", **state) for name in ("ranking", "cells", "relevance", "markers")}
    gpurel.tl.path_ranking(adata, path, width=0.4)
    gpurel.tl.gene_relevance(adata)
    library.assert_csv_holds(files["ranking"], gpurel.get.path(adata))
    library.assert_csv_holds(files["cells"], gpurel.get.path_cells(adata))
    library.assert_csv_holds(files["relevance"], gpurel.get.relevance(adata, cells=adata.obsm["X_umap"][:, 0] > 0))
    library.assert_csv_holds(files["markers"], library.markers(adata, state))


def test_names_stay_text_and_text_stays_editable(adata, path):
    adata.var_names = [*HOSTILE, *adata.var_names[3:]]
    adata.obs_names = "=" + adata.obs_names
    session = Session(adata)
    for file in ("ranking.csv", "relevance.csv", "markers.csv"):
        assert {HOSTILE[0], "'=1+1"} < set(
            pd.read_csv(io.BytesIO(exported(session, file, path=path, lasso=LASSO)))["gene"]
        )
    assert pd.read_csv(io.BytesIO(exported(session, "cells.csv", path=path)))["cell"].str.startswith("'=").all()
    svg = exported(session, "figure.svg", path=path, plotted=HOSTILE, color_by="gene", gene=HOSTILE[2]).decode()
    assert {"&lt;img src=x onerror=alert(1)&gt;", *HOSTILE[1:]} < set(re.findall(r">([^<]*)</text>", svg))
    pdf = exported(session, "figure.pdf", column="branch")
    assert (b"/CIDFontType2" in pdf, b"/Type3" in pdf) == (True, False)


def test_the_figure_has_the_zoom_the_lasso_and_the_arrows(adata):
    state = {"color_by": "gene", "gene": "branch0_1", "arrows": True, "lasso": LASSO, "window": [[-4, 9], [3, -1]]}
    ax = plot_view(adata, state).axes[0]
    assert (ax.get_xlim(), ax.get_ylim()) == ((-4, 3), (-1, 9))
    drawn = {artist.get_gid(): artist for artist in ax.get_children()}
    np.testing.assert_array_equal(drawn["lasso"].get_xydata()[:-1], LASSO)
    assert drawn["arrows"].N == len(ask(Session(adata), "arrows", **state)["tails"]) // 2 > 0
    assert ax.child_axes[0].get_ylabel() == "branch0_1"


def test_without_a_zoom_the_figure_shows_the_whole_lasso(adata):
    corners = adata.obsm["X_umap"].max(axis=0) + np.array([[-3, -3], [2, -3], [2, 2]])
    ax = plot_view(adata, {"lasso": corners.tolist()}).axes[0]
    assert ((ax.get_xlim()[1], ax.get_ylim()[1]) > corners.max(axis=0)).all()


def test_the_map_s_cells_have_the_colours_of_its_legend(adata, path):
    ax = plot_view(adata, {"color_by": "map", "path": path}).axes[0]
    legend, dots = ax.get_legend(), ax.collections[0]
    names = {
        to_hex(dot.get_color()): text.get_text() for dot, text in zip(legend.get_lines(), legend.texts, strict=True)
    }
    shown = {
        tuple(xy): names[to_hex(color)] for xy, color in zip(dots.get_offsets(), dots.get_facecolors(), strict=True)
    }
    expected = gpurel.get.relevance_map(library.with_relevance(adata)).astype(object).fillna("None of them")
    assert [shown[tuple(xy)] for xy in adata.obsm["X_umap"].tolist()] == list(expected)


def run_code(session, adata, state):
    code = ask(session, "code", **state)["code"]
    assert not re.search(r"gpurel[\w.]*\._", code)
    exec(code, names := {"adata": adata.copy()})
    return names


@pytest.mark.parametrize("coloring", [{"color_by": "map"}, {"color_by": "gene", "gene": "branch0_1", "arrows": True}])
def test_the_code_reproduces_the_tables_and_the_figure(adata, path, coloring):
    layer = "it's\"); raise SystemExit  # \n"
    adata.layers[layer] = adata.X.power(2)
    adata.var["relevance"] = adata.var["path_score"] = "the user's own"
    session = Session(adata, layer=layer, mask_var=(np.arange(120) % 3 > 0) | (adata.var_names == "branch0_1"))
    state = {"basis": "X_pca", "dims": [1, 0], "path": (np.array(path) @ [[0.5, 1], [1, -0.5]]).tolist()}
    state |= {"score": "autocorrelation", "lag": 9, "width": 0.4, "lasso": LASSO, **coloring}
    names = run_code(session, adata, state)
    for table in ("ranking", "relevance", "markers"):
        library.assert_csv_holds(exported(session, f"{table}.csv", **state), names[table])
    assert ("relevance_map" if coloring["color_by"] == "map" else "derivatives") in names
    save_figure(names["figure"], picture := io.BytesIO(), "png")
    assert picture.getvalue() == exported(session, "figure.png", **state)
    assert (names["adata"].var["relevance"] == "the user's own").all()


@pytest.mark.parametrize(
    "chosen",
    [
        {"section": "left", "lasso": LASSO},
        {"section": "right", "group": {"column": "branch", "label": "branch1"}, "pseudotime": "time"},
        {"lasso": [[-99, -99], [9, -99], [9, 99], [-99, 99]], "pseudotime": "time"},
        {
            "group": {"column": "relevance2_island", "label": "1"},
            "pseudotime": "time",
            "color_by": "module",
            "module": "1",
        },
    ],
)
def test_the_code_reproduces_whatever_is_chosen(tissue, path, chosen):
    tissue.obs["donor"] = pd.Categorical(np.arange(1500) % 3)
    tissue.layers["squared"] = tissue.X.power(2)
    gpurel.tl.gene_relevance(tissue, layer="squared")  # get.markers would read that layer.
    session, state = Session(tissue, covariates="donor", depth=False), {"basis": "spatial", "path": path, **chosen}
    names = run_code(session, tissue, state)
    for table in ("ranking", "relevance", "markers"):
        library.assert_csv_holds(exported(session, f"{table}.csv", **state), names[table])
    if "module" in state:
        library.assert_csv_holds(exported(session, "modules.csv", **state), names["modules"].astype({"module": int}))
    ax, *lanes, _ = names["figure"].axes
    assert len(np.vstack([dots.get_offsets() for dots in ax.collections])) == (750 if "section" in state else 1500)
    assert {ax.get_title("left"), *(text.get_text() for text in ax.texts)} - {""} == (
        {state["section"]} if "section" in state else {"left", "right"}
    )
    assert ("corridor" in [line.get_gid() for line in ax.lines]) == ("pseudotime" not in state)
    for lane, (_, curve) in zip(lanes, names["curves"].groupby("gene", sort=False), strict=True):
        band = lane.collections[0].get_paths()[0].vertices[:, 1]
        np.testing.assert_allclose([band.min(), band.max()], [curve["lower"].min(), curve["upper"].max()], atol=0.02)


def test_the_code_keeps_a_stored_result_and_runs_for_any_view(adata):
    gpurel.tl.gene_relevance(adata, cutoff=3)
    session = Session(adata)
    for basis in ("X_umap", "X_pca"):
        names = run_code(session, adata, state := {"basis": basis, "wants_relevance": True})
        assert library.top(names["relevance"]) == genes(ask(session, "relevance", **state))
        pd.testing.assert_series_equal(names["adata"].var["relevance"], adata.var["relevance"])
    nothing = {"path": [[0, 0]], "lasso": [[900, 900], [901, 901], [900, 901]], "color_by": "map"}
    assert not len(run_code(session, adata, nothing)["selection"])


def test_the_code_s_markers_are_the_page_s_whatever_a_stored_result_read(adata):
    adata.X = (adata.X.expm1() * 10).rint()
    gpurel.tl.gene_relevance(adata, normalize=False)
    session, names = Session(adata), {"adata": adata}
    exec(ask(session, "code", lasso=LASSO)["code"], names)
    library.assert_csv_holds(exported(session, "markers.csv", lasso=LASSO), names["markers"])
