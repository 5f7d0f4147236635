"""The four pictures of a result. Each is worked out first and drawn later, so an error leaves no half-made figure."""

import warnings
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._anndata import StoredRanks, StoredRelevance, StoredResult
from .._checks import check_count
from .._relevance.leaders import relabelled
from ._arrows import ArrowGrid
from ._cells import draw_categories, draw_values
from ._charts import draw_bars
from ._colors import EXPRESSION_SHADES, shades
from ._figure import INK, SMALL, color_key, dot_legend, set_title, top_right
from ._hexagons import Hexagons
from ._labels import count_codes, label_regions
from ._plane import Plane

LEGEND_PLACES = ("on data", "right margin", "none")
_MAX_PANELS = 100


def plane_of(stored: StoredResult, dimensions: Any = None) -> Plane:
    return Plane.of(stored.coords, stored.axis_labels, dimensions, stored.y_down)


def check_panels(count: int) -> None:
    if count > _MAX_PANELS:
        raise ValueError(f"That would be {count:,} panels, and at most {_MAX_PANELS} fit a figure. Choose fewer.")


def draw_ranking(ax: Axes, stored: StoredRelevance, genes: np.ndarray, colors: list[str], off_map: Any = ()) -> None:
    """Bars, the most relevant gene first. Those of the genes `off_map` are hollow."""
    relevance = stored.table["relevance"].to_numpy()
    ranks = np.argsort(np.argsort(-relevance, kind="stable")) + 1
    order = np.argsort(ranks[genes])
    genes, colors = genes[order], [colors[place] for place in order]
    # Where the bars skip genes, they say so.
    notes = [
        "" if rank == row or not relevance[gene] else f"rank {rank:,}"
        for row, (gene, rank) in enumerate(zip(genes, ranks[genes], strict=True), 1)
    ]
    label = f"Cells with the gene in their top {int(stored.params['cutoff'])}"
    draw_bars(ax, stored.names[genes], relevance[genes], colors, notes, np.isin(genes, off_map))
    ax.set_xlabel(label + "\nHollow: not on the map" * bool(len(off_map)), fontsize=SMALL, color=INK)


def map_codes(stored: StoredRelevance, genes: np.ndarray, smoothing: int | None, named: bool) -> np.ndarray:
    """Each cell's most relevant gene as a place in `genes`, or -1. Genes that the user `named` are missed aloud."""
    codes = relabelled(stored.relevance_map(genes, smoothing), genes, np.arange(len(genes)), len(stored.names))
    if named and len(absent := genes[count_codes(codes, len(genes)) == 0]):
        warnings.warn(
            f"Not on the map, as nowhere the most relevant of these genes: {', '.join(stored.names[absent])}. "
            "Try fewer genes or less smoothing, or see gpurel.pl.local_relevance.",
            stacklevel=3,
        )
    return codes


def draw_map(
    ax: Axes, plane: Plane, codes: np.ndarray, names: Any, colors: list[str], legend_loc: str, size: float | None
) -> None:
    """Cells in the colours of their genes or categories."""
    draw_categories(ax, plane, codes, colors, size)
    plane.frame(ax)
    if legend_loc == "on data":
        label_regions(ax, plane, codes, names, colors)
    elif legend_loc == "right margin":
        dot_legend(ax, names, colors)


def draw_local(axes: list[Axes], stored: StoredRanks, genes: np.ndarray, hexagons: Hexagons) -> None:
    """A panel a gene, and one key."""
    for ax, gene in zip(axes, genes, strict=True):
        hexagons.draw(ax, stored.is_relevant(gene))
        set_title(ax, stored.names[gene])
    hexagons.draw_key(top_right(axes))


class Gradients:
    """Some genes' expression, and its direction of rise."""

    def __init__(
        self, stored: StoredRelevance, plane: Plane, genes: np.ndarray, gridsize: int, cmap: Any = None
    ) -> None:
        self._cmap = colormaps.get_cmap(cmap or EXPRESSION_SHADES)
        self._plane, self._names = plane, stored.names[genes]
        self._arrows = ArrowGrid(plane, check_count("gridsize", gridsize, 2, 100))
        self._derivatives = stored.derivatives(genes, self._arrows.cells)
        self._expression = [stored.expression(gene).astype(np.float32) for gene in genes]

    def draw(self, axes: list[Axes], size: float | None = None, one_key: bool = False) -> None:
        """A panel a gene, each with its own scale. `one_key` saves room with a key that shows no numbers."""
        for place, (ax, values) in enumerate(zip(axes, self._expression, strict=True)):
            low, high = values.min(), values.max()
            # A few extreme cells would leave all others pale.
            top = np.quantile(values[values > low], 0.99) if high > low else high
            colors = shades(self._cmap, low, top)
            draw_values(ax, self._plane, values, colors, size)
            self._arrows.draw(ax, self._derivatives[:, place])
            self._plane.frame(ax, named=False)
            set_title(ax, self._names[place])
            if not one_key:
                color_key(ax, colors, "Expression", extend="max" if top < high else "neither")
        if one_key:
            key = color_key(axes[-1], colors, "Expression")
            key.set_ticks(colors.get_clim(), labels=["low", "high"])
