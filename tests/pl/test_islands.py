"""The pictures of islands and markers."""

import numpy as np
import pytest
from matplotlib.collections import PathCollection

import gpurel
from gpurel import pl
from tests.markers.test_islands import archipelago

from . import drawn
from .test_habits import assert_legible

pytestmark = pytest.mark.filterwarnings("ignore:In most cells no gene")


def words(figure):
    return " ".join(text.get_text() for text in drawn.texts(figure))


def test_the_overview_tells_both_what_sets_islands_apart_and_what_changes_within(branching):
    *_, islands, dots = pl.overview(branching, color="branch", show=False)
    (small,) = (text for text in islands.texts if text.get_text().startswith("2: island_"))
    assert branching.obs["branch"].iloc[np.square(branching.obsm["X_umap"] - small.xy).sum(axis=1).argmin()] == "island"
    assert drawn.ticks(dots.yaxis)[1] == f"2 ({(branching.obs['branch'] == 'island').sum()} cells)"
    assert drawn.ticks(dots.xaxis)[-1].startswith("island")
    assert all(heading in words(dots.figure.figure) for heading in ("sets the islands apart", "changes within"))
    assert_legible(dots.figure.figure)


def test_one_piece_has_no_islands_to_show(square):
    assert "island" not in words(pl.overview(square, return_fig=True))


@pytest.mark.parametrize("n_islands", [3, 24])
def test_islands_in_which_nothing_changes_still_have_an_overview(n_islands):
    adata = archipelago([100] * n_islands, 3 * n_islands)
    adata.X = (np.arange(adata.n_vars) // 3 + 1 == adata.obs["truth"].astype(int).to_numpy()[:, None]) * np.float32(1.5)
    gpurel.tl.gene_relevance(adata)
    adata.uns["relevance"]["genes"]["relevance"][:] = 0
    _, dots = pl.overview(adata, show=False)
    assert len(drawn.ticks(dots.yaxis)) == min(n_islands, 20)
    assert "no gene rises or falls" in words(dots.figure.figure)
    assert ("first 20 of 24" in dots.get_ylabel()) == (n_islands > 20)
    assert_legible(dots.figure.figure)


@pytest.mark.parametrize("options", [{}, {"groupby": "truth"}])
def test_dots_show_each_group_s_share_and_mean(options):
    adata = archipelago([300, 200, 100])
    gpurel.tl.gene_relevance(adata)
    ax = pl.markers(adata, n_genes=2, cmap="gray", show=False, **options)
    genes, dots = drawn.ticks(ax.xaxis), drawn.first(ax, PathCollection)
    assert [int(gene) // 3 for gene in genes] == [0, 0, 1, 1, 2, 2]
    groups = adata.to_df()[genes].groupby(adata.obs["truth"])
    shares, means = groups.agg(lambda x: (x > 0).mean()).to_numpy(), groups.mean().to_numpy()
    x, y = np.asarray(dots.get_offsets(), int).T
    np.testing.assert_allclose(dots.get_sizes() / dots.get_sizes().max(), shares[y, x] / shares.max())
    np.testing.assert_allclose(dots.get_facecolors()[:, 0], (means / means.max(axis=0))[y, x], atol=0.01)
    assert_legible(ax.figure)


def test_a_selection_is_drawn_beside_the_other_cells():
    adata = archipelago([300, 200])
    ax = pl.markers(adata, cells=adata.obs["truth"] == "2", show=False)
    assert (drawn.ticks(ax.yaxis), set(drawn.ticks(ax.xaxis))) == (["selection", "others"], {"3", "4", "5"})
    with pytest.raises(ValueError, match="No gene is significantly higher"):
        pl.markers(adata, cells=slice(0, None, 2))


def test_every_plot_lays_sections_side_by_side(square):
    square.obs["section"] = np.where(np.arange(square.n_obs) % 2, "a", "b")
    square.obsm["spatial"][:40] = np.nan
    gpurel.tl.gene_relevance(square, "spatial", cutoff=1)
    by_section, _, on_map, local, arrows = pl.overview(square, "left", color="section", show=False)
    xy, colors = drawn.dots(by_section)
    first, second = (xy[colors == color, 0] for color in drawn.labels(by_section).values())
    assert len(xy) == square.n_obs - 40
    assert first.max() < second.min() or second.max() < first.min()
    for places in drawn.dots(on_map)[0], drawn.hexagons(local)[0], drawn.arrows(arrows)[0]:
        assert places[:, 0].min() < xy[:, 0].mean() < places[:, 0].max()
    assert np.median(drawn.arrows(arrows)[1][:, 0]) > 0.9
    assert_legible(arrows.figure.figure)
