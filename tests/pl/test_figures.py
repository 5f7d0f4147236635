"""What a figure needs to go into a paper: any colouring, long names, editable text, and cells without a place."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array

import gpurel
from gpurel import pl
from gpurel.pl._cells import MAX_MARKERS, draw_categories, draw_values
from gpurel.pl._colors import color_scale
from gpurel.pl._figure import axes_or_new
from gpurel.pl._labels import label_regions
from gpurel.pl._plane import Plane

from . import drawn
from .test_habits import OF_GENES, assert_legible


def shown_values(ax, adata):
    """The number that each cell is coloured by."""
    dots = drawn.first(ax, PathCollection)
    return pd.Series(np.ma.filled(dots.get_array(), np.nan), np.asarray(dots.get_offsets())[:, 0])[
        adata.obsm["X_umap"][:, 0]
    ]


@pytest.mark.parametrize("color", ["total_counts", "score", "right"])
def test_color_takes_numbers_and_genes(square, color):
    rng = np.random.default_rng(0)
    square.obs["total_counts"], square.obs["score"] = rng.poisson(2000, 3000), rng.normal(size=3000)
    gpurel.tl.gene_relevance(square, mask_var=square.var_names != "right")
    ax = pl.overview(square, color=color, show=False)[0]
    np.testing.assert_allclose(shown_values(ax, square), square.obs_vector(color))
    assert ax.child_axes[0].get_ylabel() == color
    assert_legible(ax.figure.figure)


def test_numbered_clusters_are_labels_and_unknown_names_get_a_suggestion(square):
    square.obs["cluster"] = np.arange(3000) % 3
    assert set(drawn.labels(pl.overview(square, color="cluster", show=False)[0])) == {"0", "1", "2"}
    for wrong, right in ("clustr", "cluster"), ("rigt", "right"):
        with pytest.raises(ValueError, match=f"neither a column of adata.obs nor a gene. Did you mean '{right}'"):
            pl.overview(square, color=wrong)


def test_labels_and_genes_have_no_colour_in_common(square):
    by_side, _, by_gene, *_ = pl.overview(square, color="side", show=False)
    sides, genes = (to_rgba_array(list(drawn.labels(ax).values())) for ax in (by_side, by_gene))
    assert np.linalg.norm(sides[:, None] - genes, axis=2).min() > 0.2


def test_every_panel_of_arrows_says_what_they_mean(square):
    assert all("rises" in ax.get_xlabel() for ax in pl.differential_map(square, n_genes=2, show=False))


def test_saved_text_can_be_edited(square):
    figure = pickle.loads(pickle.dumps(pl.global_relevance(square, return_fig=True)))
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    figure.savefig(svg := io.BytesIO(), format="svg")
    assert b"/Type3" not in pdf.getvalue()
    assert b"/FontFile2" in pdf.getvalue()
    assert b">left</text>" in svg.getvalue()


def test_a_page_among_others_follows_the_settings_of_its_file(square):
    ours, plain = io.BytesIO(), io.BytesIO()
    figure = pl.global_relevance(square, return_fig=True)
    figure.canvas.draw()
    figure.set_layout_engine("none")
    for file, save in (ours, figure.savefig), (plain, super(type(figure), figure).savefig):
        with PdfPages(file, metadata={"CreationDate": None}) as pages:
            save(pages, format="pdf")
    assert ours.getvalue() == plain.getvalue()


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        *((name, "HALLMARK_EPITHELIAL_MESENCHYMAL_TRANSITION_AND_MORE_") for name in ("overview", "legend", "regions")),
        *((name, "W" * 150) for name in ("global_relevance", "local_relevance", "differential_map")),
    ],
)
def test_long_names_stay_apart_and_distinct(square, name, stem):
    square.var["symbol"] = [f"{stem}{number}" for number in range(5)]
    figure = OF_GENES[name](square, n_genes=3, gene_symbols="symbol", return_fig=True)
    assert_legible(figure)
    assert {"0", "1"} <= {text.get_text()[-1] for text in drawn.texts(figure) if stem[:5] in text.get_text()}


def test_label_lines_keep_off_other_islands():
    """A small island lies in a bay of a large one, and the nearest free room is across the large one's arm."""
    rng = np.random.default_rng(0)
    ring = rng.uniform(-1, 1, (6000, 2)) * [3, 0.55]
    xy = np.vstack(
        [ring[(abs(ring[:, 1]) > 0.3) | (ring[:, 0] < -0.5)], rng.normal(0, 0.05, (90, 2)), [[0, 2], [0, -2]]]
    )
    islands = (np.hypot(*xy.T) < 0.3).astype(int)
    codes = np.where(islands, np.arange(len(xy)) % 3, -1)

    def n_crossed(plane):
        ax = axes_or_new(None, (6, 4))
        plane.frame(ax)
        label_regions(ax, plane, codes, ["first", "second", "third"], None)
        ax.figure.canvas.draw()
        return sum(abs(line[:, 1]).max() > 0.3 for line in drawn.first(ax, LineCollection).get_segments())

    assert n_crossed(Plane(xy, islands=islands)) == 0 < n_crossed(Plane(xy))


@pytest.mark.parametrize("n_cells", [100, 2 * MAX_MARKERS])
def test_cells_without_a_place_or_a_value_are_not_coloured(n_cells):
    xy = np.random.default_rng(0).random((n_cells, 2))
    values = np.where(xy[:, 0] < 0.5, np.nan, 1)
    xy[::3] = np.nan
    plane, ax = Plane.of(xy, "xy"), axes_or_new(None)
    draw_categories(ax, plane, np.isnan(xy[:, 0]) - 1, ["blue"])
    draw_values(ax, plane, values, color_scale("bwr", 0, 1))
    plane.frame(ax)
    ax.figure.canvas.draw()
    red, green, blue, _ = np.asarray(ax.figure.canvas.buffer_rgba()).T.astype(int)
    assert not (blue - red > 100).any()
    assert np.nonzero(red - green > 100)[0].min() > ax.transData.transform((0.45, 0))[0]


@pytest.mark.parametrize("y_down", [False, True])
@pytest.mark.parametrize("n_sections", [2, 7])
def test_sections_lie_side_by_side_in_reading_order(n_sections, y_down):
    rng = np.random.default_rng(0)
    sections = pd.Categorical.from_codes(np.arange(900) % (n_sections + 1) - 1, [*"abcdefg"[:n_sections], "unused"])
    xy = rng.random((900, 2)) * [2, 1] + 10 * rng.random((n_sections + 1, 2))[sections.codes]
    plane, ax = Plane.of(xy, "xy", y_down=y_down).side_by_side(sections), axes_or_new(None, (8, 6))
    plane.frame(ax)
    assert np.array_equal(np.isnan(plane.xy[:, 0]), sections.isna())
    assert pd.DataFrame(plane.xy - xy).groupby(sections, observed=True).std().max(axis=None) < 1e-9
    on_page = pd.DataFrame(ax.transData.transform(plane.xy)).groupby(sections, observed=True)
    low, high = on_page.min().to_numpy(), on_page.max().to_numpy()
    assert ((low[1:, 0] > high[:-1, 0]) | (high[1:, 1] < low[:-1, 1])).all()
    assert [text.get_text() for text in ax.texts] == list("abcdefg"[:n_sections])
    places = ax.transData.transform([text.get_position() for text in ax.texts])
    assert ((low[:, 0] < places[:, 0]) & (places[:, 0] < high[:, 0]) & (places[:, 1] >= high[:, 1] - 1e-6)).all()
