"""What each plot shows, against what was planted."""

from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from scipy import sparse

import gpurel
from gpurel import pl
from gpurel.pl._colors import NO_COLOR

from . import drawn


def test_bars_fall_from_the_top(square):
    bars = drawn.bars(pl.global_relevance(square, ["flat", "right", "left"], show=False))
    assert list(bars) == ["left", "right", "flat"]
    assert [bar.get_width() for bar in bars.values()] == pytest.approx([0.6, 0.4, 0], abs=0.03)


def test_bars_give_their_rank_where_they_skip_genes(square):
    assert "(rank 2)" in pl.global_relevance(square, "right", show=False).texts[0].get_text()
    assert not any("rank" in text.get_text() for text in pl.global_relevance(square, show=False).texts)


@pytest.mark.parametrize("smoothing", [None, 2])
def test_cells_have_the_colour_of_their_steepest_gene(square, smoothing):
    ax = pl.relevance_map(square, smoothing=smoothing, show=False)
    (xy, colors), labels = drawn.dots(ax), drawn.labels(ax)
    assert len(xy) == square.n_obs
    assert (colors[xy[:, 0] < 0.5] == labels["left"]).mean() > 0.98
    assert (colors[xy[:, 0] > 0.7] == labels["right"]).mean() > 0.98
    genes = gpurel.get.relevance_map(square, list(labels), smoothing=smoothing or 0).map(labels).to_numpy()
    np.testing.assert_array_equal(colors[xy[:, 0].argsort()], genes[square.obsm["X_umap"][:, 0].argsort()])
    anchors = {text.get_text(): text.xy[0] for text in ax.texts}
    assert anchors["left"] < 0.6 < anchors["right"]


@pytest.mark.parametrize(("method", "smoothing"), [("regression", 0), ("paper", 2)])
def test_the_table_and_the_plot_give_one_map_by_default(method, smoothing):
    adata = gpurel.datasets.branching(1500, 100).to_anndata()
    gpurel.tl.gene_relevance(adata, method=method, backend="cpu")
    table, palette = gpurel.get.relevance_map(adata), pl.distinct_colors(10)
    assert table.equals(gpurel.get.relevance_map(adata, smoothing=smoothing))
    assert not table.equals(gpurel.get.relevance_map(adata, smoothing=2 - smoothing))
    xy, colors = drawn.dots(pl.relevance_map(adata, palette=palette, show=False))
    expected = np.append(palette, NO_COLOR)[table.cat.codes]
    np.testing.assert_array_equal(colors[np.lexsort(xy.T)], expected[np.lexsort(adata.obsm["X_umap"].T)])


def test_the_table_and_the_plot_warn_of_a_small_group_in_the_same_words(square):
    square.obs["kind"] = ["rare"] * 2 + ["common"] * (square.n_obs - 2)
    with pytest.warns(UserWarning, match="'rare' has 2") as of_table:
        gpurel.get.relevance(square, "kind")
    with pytest.warns(UserWarning, match="'rare' has 2") as of_plot:
        pl.regions(square, "kind", show=False)
    assert [str(found.message) for found in of_table] == [str(found.message) for found in of_plot]


def test_smoothing_takes_votes_over_the_graph(square):
    leftmost = np.argsort(square.obsm["X_umap"][:, 0])[:5]
    rows = np.tile(leftmost, square.n_obs)
    square.obsp["distances"] = sparse.csr_matrix(
        (np.ones(len(rows)), rows, np.arange(square.n_obs + 1) * 5), (3000, 3000)
    )
    assert {"left", "right"} <= set(drawn.labels(pl.relevance_map(square, smoothing=0, show=False)))
    assert set(drawn.labels(pl.relevance_map(square, smoothing=1, show=False))) == {"left"}


def test_cells_without_a_gene_are_grey(square):
    with pytest.warns(UserWarning, match="Not on the map.*flat"):
        ax = pl.relevance_map(square, "flat", show=False)
    assert set(drawn.dots(ax)[1]) == {NO_COLOR}
    assert not drawn.labels(ax)


@pytest.mark.parametrize("seed", range(3))
def test_a_gene_of_one_small_region_is_on_the_default_map(seed):
    adata = gpurel.datasets.branching(10_000, 200, seed=seed).to_anndata()
    gpurel.tl.gene_relevance(adata)
    names = [name for name in drawn.labels(pl.relevance_map(adata, show=False)) if name.startswith("island")]
    assert names
    assert not set(names) & set(adata.var["relevance"].nlargest(30).index)


@pytest.mark.filterwarnings("ignore:The colours of")
def test_a_gene_keeps_its_colour(branching):
    usual = drawn.labels(pl.relevance_map(branching, show=False))
    bars = drawn.bars(pl.global_relevance(branching, n_genes=70, show=False))
    colors = {name: to_hex(bar.get_facecolor()) for name, bar in bars.items()}
    assert len(set(colors.values())) == len(colors)
    chosen = drawn.labels(pl.relevance_map(branching, [list(bars)[40], *list(usual)[:2]], show=False))
    in_overview = drawn.labels(pl.overview(branching, n_genes=5, show=False)[1])
    assert len(chosen) == 3
    for labels in (usual, chosen, in_overview):
        assert labels.items() <= colors.items()


def test_colours_that_look_alike_come_with_a_way_out(branching, recwarn):
    with pytest.warns(UserWarning, match=r"look alike.*distinct_colors\(\d+\)"):
        pl.relevance_map(branching, n_genes=80, legend_loc=None, show=False)
    pl.relevance_map(branching, n_genes=20, legend_loc=None, show=False)
    assert not recwarn


def test_palette_sets_all_colours_or_some(square):
    both = drawn.labels(pl.relevance_map(square, ["right", "left"], palette=["red", "blue"], show=False))
    assert both == {"right": "#ff0000", "left": "#0000ff"}
    usual = drawn.labels(pl.relevance_map(square, show=False))
    assert drawn.labels(pl.relevance_map(square, palette={"left": "k"}, show=False)) == {**usual, "left": "#000000"}


def test_hexagons_are_coloured_by_relevance(square):
    left, right = pl.local_relevance(square, ["left", "right"], cmap="gray", show=False)
    assert (left.get_title(), right.get_title()) == ("left", "right")
    for ax, (west, east) in (left, (1, 0)), (right, (0, 1)):
        centres, rgba = drawn.hexagons(ax)
        assert rgba[centres[:, 0] < 0.5, 0].mean() == pytest.approx(west, abs=0.02)
        assert rgba[centres[:, 0] > 0.7, 0].mean() == pytest.approx(east, abs=0.02)
        bins = np.square(square.obsm["X_umap"][:, None] - centres).sum(axis=2).argmin(axis=1)
        relevant = square.var_names[square.obsm["relevance_top_genes"][:, 0]] == ax.get_title()
        np.testing.assert_allclose(rgba[:, 0], np.bincount(bins, relevant) / np.bincount(bins), atol=0.005)
    (key,) = right.child_axes
    assert (key.get_xlabel(), key.get_ylabel()) == ("Cells", "Local relevance")


def test_hexagons_fade_with_fewer_cells(branching):
    centres, rgba = drawn.hexagons(pl.local_relevance(branching, n_genes=1, show=False))
    counts = np.bincount(np.square(branching.obsm["X_umap"][:, None] - centres).sum(axis=2).argmin(axis=1))
    alphas = rgba[np.argsort(counts), 3]
    assert (np.diff(alphas) >= 0).all()
    assert 0 < alphas[0] < 0.5 < alphas[-1] == 1


@pytest.mark.parametrize("method", ["regression", "paper"])
def test_arrows_point_towards_rising_expression(square, method):
    gpurel.tl.gene_relevance(square, method=method)
    axes = pl.differential_map(square, ["left", "right", "$up$"], gridsize=10, show=False)
    for ax, rising in zip(axes, [(1, 0), (-1, 0), (0, 1)], strict=True):
        assert np.median(drawn.arrows(ax)[1] @ rising) > 0.9


def test_arrows_lie_over_the_expression_and_only_where_it_changes(square):
    ax, flat = pl.differential_map(square, ["left", "flat"], show=False)
    assert 0.5 < drawn.arrows(ax)[0][:, 0].max() < 0.75
    cells = drawn.first(ax, PathCollection)
    # The colour is the local mean, and a tile is about 1 / 32 wide.
    np.testing.assert_allclose(cells.get_array(), 8 * np.minimum(cells.get_offsets()[:, 0], 0.6), atol=8 / 32)
    assert len(flat.collections) == 1


def test_y_points_down_on_tissue_and_arrows_follow(square):
    ax = pl.differential_map(square, "$up$", key="_tissue", show=False)
    assert drawn.arrows(ax)[1][:, 1].max() < -0.9
    assert all(ax.yaxis_inverted() for ax in pl.overview(square, key="_tissue", show=False)[1:])
    assert not any(ax.yaxis_inverted() for ax in pl.overview(square, show=False)[1:])


def test_dimensions_choose_the_view_and_the_arrows(square):
    square.obsm["X_cube"] = np.column_stack([np.random.default_rng(1).random(square.n_obs), square.obsm["X_umap"]])
    gpurel.tl.gene_relevance(square, basis="cube", dims=3)
    ax = pl.relevance_map(square, dimensions=(2, 1), show=False)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("cube3", "cube2")
    assert np.median(drawn.arrows(pl.differential_map(square, "left", dimensions=(2, 1), show=False))[1][:, 1]) > 0.95


def test_one_dimension_is_a_strip_with_level_arrows(square):
    gpurel.tl.gene_relevance(square, dims=1)
    places, directions = drawn.arrows(pl.differential_map(square, "right", gridsize=8, show=False))
    np.testing.assert_allclose(directions, np.tile([-1, 0], (len(places), 1)), atol=1e-6)
    assert np.ptp(places[:, 1]) > 0.15
    assert pl.relevance_map(square, show=False).get_ylabel() == ""


def test_overview_marks_the_leaders_that_are_not_on_its_map(branching):
    ranking, on_map, *panels, _, _ = pl.overview(branching, n_genes=3, n_panels=2, show=False)
    bars, mapped = drawn.bars(ranking), set(drawn.labels(on_map))
    assert set(branching.var["relevance"].nlargest(5).index) <= set(bars)
    assert {name for name, bar in bars.items() if bar.get_facecolor()[3]} == mapped
    titles = [ax.get_title() for ax in panels]
    assert titles[:2] == titles[2:]
    assert set(titles) < mapped


def test_regions_show_each_groups_share(square):
    square.uns["side_colors"] = ["black", "red", "blue"]
    ax = pl.regions(square, "side", n_genes=1, show=False)
    assert (drawn.ticks(ax.yaxis), drawn.ticks(ax.xaxis)) == (["_west", "$east$"], ["left", "right"])
    np.testing.assert_allclose(drawn.heat(ax), np.eye(2), atol=0.05)
    assert list(drawn.dots(ax)[1]) == ["#ff0000", "#0000ff"]
    labels = drawn.labels(pl.overview(square, color="side", show=False)[0])
    assert labels == {"_west": "#ff8080", "$east$": "#8080ff"}


def test_regions_take_a_selection(square):
    ax = pl.regions(square, genes=["left", "right"], cells=square.obsm["X_umap"][:, 0] > 0.7, show=False)
    np.testing.assert_allclose(drawn.heat(ax), [[0, 1]], atol=0.02)


def test_conditions_show_the_difference_that_is_tested(square):
    control, treated = pl.compare_conditions(square, n_genes=1, vmax=5, show=False)
    assert (control.get_title(), control.get_ylabel()) == ("_induced", "control")
    assert treated.get_ylabel() == "treated − control"
    heights = drawn.hexagons(treated)[0][:, 1]
    np.testing.assert_allclose(control.collections[0].get_array(), 0, atol=0.1)
    np.testing.assert_allclose(treated.collections[0].get_array(), 4 * heights.clip(0, 1), atol=0.7)
    assert treated.collections[0].get_clim() == (-5, 5)
    assert np.mean(treated.collections[1].get_segments(), axis=(0, 1))[1] > 0.6


def test_conditions_of_format_1_show_their_relevance():
    adata = anndata.read_h5ad(Path(__file__).parents[1] / "annotated" / "format_1.h5ad")
    axes = pl.compare_conditions(adata, ["up", "flat"], cmap="gray", show=False)
    assert [round(drawn.hexagons(ax)[1][:, 0].mean()) for ax in axes] == [1, 0, 1, 0]


def test_conditions_that_do_not_differ_say_so(square):
    control = square[square.obs["condition"] == "control"].copy()
    control.obs["half"] = np.random.default_rng(0).choice(["a", "b"], control.n_obs)
    gpurel.tl.compare_conditions(control, "half")
    with pytest.warns(UserWarning, match="No gene differs"):
        axes = pl.compare_conditions(control, n_genes=1, show=False)
    assert axes[0].get_title().endswith("(not significant)")


def test_overlap_shows_the_table(square):
    _, ax = plt.subplots()
    pl.overlap(square, p=0.8, ax=ax, show=False)
    table = gpurel.get.overlap(square, p=0.8)
    np.testing.assert_array_equal(drawn.heat(ax), table)
    assert drawn.ticks(ax.xaxis) == drawn.ticks(ax.yaxis) == ["relevance", "_tissue"]
    assert [text.get_text() for text in ax.texts] == [f"{value:.2f}" for value in table.to_numpy().flat]


def test_vmax_stretches_the_colours_and_their_key(square):
    full, half = (pl.local_relevance(square, "left", cmap="gray", vmax=vmax, show=False) for vmax in (1, 0.5))
    expected = np.minimum(2 * drawn.hexagons(full)[1][:, 0], 1)
    np.testing.assert_allclose(drawn.hexagons(half)[1][:, 0], expected, atol=0.01)
    assert drawn.ticks(half.child_axes[0].yaxis) == ["0%", "25%", "50%"]
