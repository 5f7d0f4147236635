"""The panels of the relevance plots. Each is computed before it is drawn, so an error leaves no half-made figure."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._anndata import StoredRanks, StoredRelevance, StoredResult
from .._checks import check_count, placed_cells
from .._relevance.leaders import relabelled
from ._arrows import ArrowGrid
from ._cells import draw_categories, draw_values
from ._charts import draw_bars
from ._colors import EXPRESSION_CMAP, robust_scale
from ._figure import INK, MUTED, SMALL, add_colorbar, dot_legend, set_title, top_right
from ._hexagons import Hexagons
from ._labels import count_codes, label_regions
from ._plane import Plane
from ._text import shortened

LEGEND_PLACES = ("on data", "right margin", "none")
_MAX_PANELS = 100
_ARROW_KEY = "Arrows point to where the gene rises;\nlonger ones, more steeply"


def plane_of(stored: StoredResult, dimensions: Any = None) -> Plane:
    """Sections lie side by side. A cell far from all others is left out, as it would shrink them to a dot."""
    plane = Plane.of(stored.coords, stored.axis_labels, dimensions, stored.y_down)
    sections = getattr(stored, "sections", None)
    codes = np.zeros(len(plane.xy), np.int8) if sections is None else sections.codes
    for code in np.flatnonzero(count_codes(codes, codes.max() + 1)):
        cells = np.flatnonzero(codes == code)
        plane.xy[cells[~placed_cells(stored.coords[cells])]] = np.nan
    if np.isnan(plane.xy[codes >= 0, 0]).all():
        raise ValueError("None of these cells has coordinates. Select others.")
    if isinstance(stored, StoredRelevance) and stored.islands is not None:
        plane = replace(plane, islands=stored.islands.labels.codes)
    return plane if sections is None else plane.side_by_side(sections)


def check_panels(count: int) -> None:
    if count > _MAX_PANELS:
        raise ValueError(f"That would be {count:,} panels, and at most {_MAX_PANELS} fit a figure. Choose fewer.")


def draw_ranking(ax: Axes, stored: StoredRelevance, genes: np.ndarray, colors: list[str], off_map: Any = ()) -> None:
    """Draw global relevance as bars, the highest first. The genes in `off_map` get hollow bars."""
    relevance = stored.table["relevance"].to_numpy()
    ranks = np.argsort(np.argsort(-relevance, kind="stable")) + 1
    order = np.argsort(ranks[genes])
    genes, colors = genes[order], [colors[index] for index in order]
    # A bar shows its gene's rank if genes that rank higher are left out.
    notes = [
        "" if rank == row or not relevance[gene] else f"rank {rank:,}"
        for row, (gene, rank) in enumerate(zip(genes, ranks[genes], strict=True), 1)
    ]
    label = f"Cells with the gene in their top {int(stored.params['cutoff'])}"
    draw_bars(ax, stored.names[genes], relevance[genes], colors, notes, np.isin(genes, off_map))
    ax.set_xlabel(label + "\nHollow: not on the map" * bool(len(off_map)), fontsize=SMALL, color=INK)


def map_codes(stored: StoredRelevance, genes: np.ndarray, smoothing: int | None, named: bool) -> np.ndarray:
    """Each cell's most relevant gene as an index into `genes`, or -1. Warns of `named` genes that get no cell."""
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
    """Draw cells in the colours of their genes or categories, and name those."""
    draw_categories(ax, plane, codes, colors, size)
    plane.frame(ax)
    if legend_loc == "on data":
        label_regions(ax, plane, codes, list(map(shortened, names)), colors)
    elif legend_loc == "right margin":
        dot_legend(ax, names, colors)


def draw_local(axes: list[Axes], stored: StoredRanks, genes: np.ndarray, hexagons: Hexagons) -> None:
    """Draw each gene's local relevance in a panel of its own, with one shared legend."""
    for ax, gene in zip(axes, genes, strict=True):
        hexagons.draw(ax, stored.is_relevant(gene))
        set_title(ax, stored.names[gene])
    hexagons.draw_legend(top_right(axes))


class ArrowPanels:
    """Panels with some genes' expression, and arrows in the direction in which it rises."""

    def __init__(
        self, stored: StoredRelevance, plane: Plane, genes: np.ndarray, gridsize: int, cmap: Any = None
    ) -> None:
        self._cmap = colormaps.get_cmap(cmap or EXPRESSION_CMAP)
        self._plane, self._names = plane, stored.names[genes]
        self._arrows = ArrowGrid(plane, int(plane.zoom * check_count("gridsize", gridsize, 2, 100)))
        self._derivatives = stored.derivatives(genes, self._arrows.cells)
        self._expression = [stored.expression(gene).astype(np.float32) for gene in genes]

    def draw(self, axes: list[Axes], size: float | None = None, one_colorbar: bool = False) -> None:
        """Each gene has its own colour scale. With `one_colorbar` they share a bar that reads only low and high."""
        for column, (ax, values) in enumerate(zip(axes, self._expression, strict=True)):
            colors = robust_scale(self._cmap, values[self._plane.placed])
            draw_values(ax, self._plane, values, colors, size)
            self._arrows.draw(ax, self._derivatives[:, column])
            self._plane.frame(ax, named=False)
            set_title(ax, self._names[column])
            if not one_colorbar:
                beyond = np.nanmax(values[self._plane.placed]) > colors.get_clim()[1]
                add_colorbar(ax, colors, "Expression", extend="max" if beyond else "neither")
                ax.set_xlabel(_ARROW_KEY, fontsize=SMALL, color=MUTED)
        if one_colorbar:
            bar = add_colorbar(axes[-1], colors, "Expression")
            bar.set_ticks(colors.get_clim(), labels=["low", "high"])
