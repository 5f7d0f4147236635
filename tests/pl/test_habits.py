"""What all plots have in common."""

import io
import pickle
from functools import partial
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

import gpurel
from gpurel import pl
from gpurel._anndata import relevance

from . import drawn

OF_GENES = {
    "global_relevance": pl.global_relevance,
    "relevance_map": pl.relevance_map,
    "legend": partial(pl.relevance_map, legend_loc="right margin"),
    "local_relevance": pl.local_relevance,
    "differential_map": pl.differential_map,
    "overview": partial(pl.overview, color="side"),
    "regions": partial(pl.regions, groupby="side"),
    "compare_conditions": pl.compare_conditions,
}
ALL = {**OF_GENES, "overlap": pl.overlap}
every_plot = pytest.mark.parametrize("plot", ALL.values(), ids=ALL)
every_plot_of_genes = pytest.mark.parametrize("plot", OF_GENES.values(), ids=OF_GENES)


def contents(adata):
    return pickle.dumps(
        [adata.X, adata.obs.to_dict(), adata.var.to_dict(), adata.uns, *map(dict, (adata.obsm, adata.obsp, adata.varm))]
    )


def assert_legible(figure):
    boxes = drawn.texts(figure)
    assert len(boxes) > 3
    assert not drawn.overlapping(boxes)
    page = figure.bbox.padded(1)
    assert not [text for text, box in boxes.items() if not (page.contains(*box.min) and page.contains(*box.max))]


@every_plot
def test_nothing_is_written_and_the_pdf_is_small(square, plot):
    before, settings = contents(square), dict(plt.rcParams)
    figure = plot(square, return_fig=True)
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert contents(square) == before
    assert dict(plt.rcParams) == settings
    assert all(dots.get_rasterized() for dots in figure.findobj(PathCollection) if len(dots.get_offsets()) > 100)
    assert pdf.tell() < 50_000 + 100_000 * len(figure.axes)


@every_plot
def test_a_view_stays_a_view(square, plot):
    view = square[::-1]
    plot(view, show=False)
    assert view.is_view


@every_plot
def test_showing_follows_scanpy(square, plot, monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    assert plot(square) is None
    assert isinstance(plot(square, return_fig=True), Figure)
    monkeypatch.setattr(scanpy, "settings", SimpleNamespace(autoshow=False))
    assert all(isinstance(ax, Axes) for ax in np.ravel(plot(square)))
    assert len(shown) == 1


@pytest.mark.parametrize("name", [name for name in OF_GENES if name != "overview"])
def test_given_axes_are_used(square, name):
    _, ax = plt.subplots(2 if name == "compare_conditions" else 1)
    assert list(np.ravel(OF_GENES[name](square, genes="left", ax=ax, show=False))) == list(np.ravel(ax))
    assert len(plt.get_fignums()) == 1


@every_plot_of_genes
@pytest.mark.filterwarnings("ignore:Not on the map")
def test_names_are_plain_text(square, plot):
    names = square.var["symbol"] = ["_x", r"$\nonsense{$", "c", "d", "e"]
    figure = plot(square, genes=names[:2], gene_symbols="symbol", return_fig=True)
    assert set(names[:2]) <= {text.get_text() for text in drawn.texts(figure)}


@every_plot
def test_no_text_overlaps_or_leaves_the_page(square, plot):
    assert_legible(plot(square, return_fig=True))


@pytest.mark.parametrize("dims", [1, 2, 4])
def test_thirteen_features_in_any_number_of_dimensions(dims):
    rng = np.random.default_rng(0)
    coords = rng.normal(size=(1000, dims)) * [1, 3, 1, 1][:dims]
    adata = AnnData(np.tanh(coords @ rng.normal(size=(dims, 13))), {"side": coords[:, 0] > 0}, obsm={"X_umap": coords})
    gpurel.tl.gene_relevance(adata, dims=dims)
    for name in ("global_relevance", "local_relevance", "overview", "regions"):
        assert_legible(ALL[name](adata, return_fig=True))


@pytest.mark.parametrize(("size", "dpi"), [((5, 5), 72), ((4, 3.5), 300), ((9, 4), 100)])
def test_labels_make_way_whatever_size_the_figure_is_given_later(branching, size, dpi):
    ax = pl.relevance_map(branching, n_genes=14, show=False)
    ax.figure.set(size_inches=size, dpi=dpi)
    assert_legible(ax.figure)
    assert sum(text.get_visible() for text in ax.texts) >= 10


def test_labels_without_room_are_counted(branching):
    ax = pl.relevance_map(branching, n_genes=20, ax=plt.subplots(figsize=(2, 2))[1], show=False)
    with pytest.warns(UserWarning, match="no room for .* larger figure"):
        assert not drawn.overlapping(drawn.texts(ax.figure))


@pytest.mark.parametrize("method", ["regression", "paper"])
def test_overview_analyses_and_searches_at_most_once(square, method, monkeypatch):
    del square.obsm["X_pca"]
    gpurel.tl.gene_relevance(square, method=method)
    calls = []

    def counted(function, *args, **options):
        calls.append(function.__name__)
        return function(*args, **options)

    for name in ("analyse", "expression_neighbors"):
        monkeypatch.setattr(relevance, name, partial(counted, getattr(relevance, name)))
    pl.overview(square, smoothing=3, show=False)
    assert calls == ["analyse", "expression_neighbors"][method == "regression" :]


def test_the_backends_draw_the_same_map(square, backend):
    few = square[:300].copy()
    gpurel.tl.gene_relevance(few, n_tiles=16, backend="cpu")
    on_cpu, on_other = (pl.overview(few, backend=name, show=False) for name in ("cpu", backend))
    assert (drawn.dots(on_cpu[1])[1] == drawn.dots(on_other[1])[1]).mean() > 0.99
    np.testing.assert_allclose(drawn.arrows(on_cpu[-1])[1], drawn.arrows(on_other[-1])[1], atol=1e-2)


@every_plot
def test_a_plot_before_the_analysis_says_what_to_run(square, plot):
    square.uns.clear()
    with pytest.raises(ValueError, match=r"Run gpurel\.tl\.(gene_relevance|compare_conditions)"):
        plot(square)


@every_plot_of_genes
@pytest.mark.parametrize(("genes", "message"), [("lefd", "Did you mean 'left'"), ([], "Select at least one")])
def test_bad_genes_leave_no_figure(square, plot, genes, message):
    with pytest.raises(ValueError, match=message):
        plot(square, genes=genes)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("plot", "options", "message"),
    [
        (pl.regions, {}, "groupby, or a selection"),
        (pl.regions, {"groupby": "sides"}, "Did you mean 'side'"),
        (pl.regions, {"cells": []}, "Select at least one"),
        (pl.regions, {"groupby": "side", "cmap": "no such"}, "no such"),
        (pl.relevance_map, {"dimensions": (0, 2)}, "from 0 to 1"),
        (pl.relevance_map, {"dimensions": (1, 1)}, "different"),
        (pl.relevance_map, {"legend_loc": "right"}, "right margin"),
        (pl.relevance_map, {"palette": ["red"]}, "at least 3 colours"),
        (pl.relevance_map, {"smoothing": -1}, "at least 0"),
        (pl.relevance_map, {"size": 0}, "square points"),
        (pl.differential_map, {"size": -1}, "square points"),
        (pl.differential_map, {"cmap": "no such"}, "no such"),
        (pl.local_relevance, {"gridsize": 0}, "gridsize"),
        (pl.local_relevance, {"ax": []}, "3 panels"),
        (pl.global_relevance, {"n_genes": 0}, "at least 1"),
        (pl.overlap, {"keys": ["relevance"]}, "two results"),
    ],
)
def test_bad_arguments_name_the_way_out(square, plot, options, message):
    with pytest.raises(ValueError, match=message):
        plot(square, **options)
    assert not plt.get_fignums()


def test_tiny_groups_and_missing_labels_are_pointed_out(square):
    square.obs["group"] = ["pair", "pair", None, *["rest"] * (square.n_obs - 3)]
    with pytest.warns(UserWarning, match="have no label"), pytest.warns(UserWarning, match="'pair' has 2.*merge"):
        ax = pl.regions(square, "group", show=False)
    assert drawn.ticks(ax.yaxis) == ["pair", "rest"]


def test_a_result_without_relevant_genes_says_so(square):
    square.X[:] = 1
    gpurel.tl.gene_relevance(square)
    for plot in (pl.global_relevance, pl.overview, ALL["regions"]):
        with pytest.raises(ValueError, match="No gene is relevant"):
            plot(square)
