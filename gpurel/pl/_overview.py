"""One figure that tells what sets the islands apart, and what changes within them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import Markers, StoredRelevance, island_markers, load_relevance
from .._checks import check_count
from .._kernels import BackendName
from ._cells import draw_measure
from ._colors import CellLabels, CellValues, cell_colors, pale_colors
from ._docs import doc_plot
from ._figure import INK, SMALL, PlotResult, show_or_return
from ._genes import choose_genes, gene_colors, warn_if_alike
from ._hexagons import Hexagons
from ._islands import draw_dots, draw_islands, marker_columns, outline_islands
from ._labels import count_codes
from ._overview_layout import OverviewLayout
from ._panels import ArrowPanels, draw_local, draw_map, draw_ranking, map_codes, plane_of
from ._plane import Plane

_N_LEADERS = 6
"""This many of the most relevant genes get a bar even if they are not on the map."""
_MOST_ISLANDS, _MOST_MARKERS = 20, 21


@doc_plot
def overview(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 10,
    n_panels: int = 4,
    color: str | None = None,
    smoothing: int | None = None,
    key: str = "relevance",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    palette: Any = None,
    backend: BackendName = "auto",
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw what sets the embedding's islands apart, and below that what changes within them.

    The upper part has the islands and their markers, and is left out for an embedding in one piece. The lower part has
    global relevance, the map, local relevance and the arrows, as in Fig. 2 of Angerer et al. (2020).

    Parameters
    ----------
    {adata}
    genes
        The genes on the map. By default `n_genes` of them: the most relevant overall, and those that are the most
        relevant in some region, however small.
    {n_genes}
    n_panels
        How many genes get panels of their own: the first of `genes`, or those with the most cells on the map.
    color
        A column of `adata.obs`, such as cell types or total counts, or a gene, to show in a panel before the others.
    {smoothing, key, gene_symbols, dimensions, palette, backend, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise a list of the axes: that of `color`, those of
    relevance row by row, and last those of the islands.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> figure = gpurel.pl.overview(adata, n_panels=2, color="branch", return_fig=True)
    """
    n_panels = check_count("n_panels", n_panels, 1, 8)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    plane, colored = plane_of(stored, dimensions), None if color is None else cell_colors(stored, color)
    between = _Between(island_markers(stored)) if stored.has_islands else None
    has_within = between is None or genes is not None or stored.table["relevance"].any()
    within = _Within(stored, plane, genes, n_genes, n_panels, smoothing, palette) if has_within else None

    layout = OverviewLayout(plane, color, between.names if between else None, within.names if within else None)
    if colored is not None:
        _draw_color(layout.color[0], plane, colored, within.colors if within else [])
    if between is not None:
        between.draw(layout.between, plane)
    if within is not None:
        within.draw(layout.within, layout.local, layout.arrows, outlined=between is not None)
    layout.add_headings()
    axes = [*layout.color, *layout.within, *layout.local, *layout.arrows, *layout.between]
    return show_or_return(axes, show, return_fig)


def _draw_color(ax: Axes, plane: Plane, colored: CellLabels | CellValues, taken: list[str]) -> None:
    if isinstance(colored, CellValues):
        draw_measure(ax, plane, colored)
        plane.frame(ax)
    else:
        place = "on data" if len(colored.names) <= 20 else "right margin"
        draw_map(ax, plane, colored.codes, colored.names, pale_colors(colored, taken), place, None)


class _Between:
    """The largest islands, and their markers."""

    def __init__(self, markers: Markers) -> None:
        self._markers, shown = markers, slice(_MOST_ISLANDS)
        self._rows = [
            f"{name} ({n:,} cells)" for name, n in zip(markers.groups[shown], markers.n_cells[shown], strict=True)
        ]
        self._genes = marker_columns(markers, min(_MOST_MARKERS // len(self._rows), 8), len(self._rows))
        self.names = self._rows, list(markers.genes[self._genes])

    def draw(self, axes: list[Axes], plane: Plane) -> None:
        (on_map, dots), markers, n_rows = axes, self._markers, len(self._rows)
        assert plane.islands is not None
        draw_islands(on_map, plane, plane.islands, markers, n_rows)
        means, shares = (part[:n_rows, self._genes] for part in (markers.effects.mean_in, markers.effects.share_in))
        draw_dots(dots, *self.names, means, shares)
        if n_rows < len(markers.groups):
            dots.set_ylabel(f"The first {n_rows} of {len(markers.groups)} islands", fontsize=SMALL, color=INK)
        if not len(self._genes):
            dots.set_xlabel("No gene is significantly higher in any island", fontsize=SMALL, color=INK)


class _Within:
    """The genes that change along the embedding, and where."""

    def __init__(
        self,
        stored: StoredRelevance,
        plane: Plane,
        genes: Any,
        n_genes: int,
        n_panels: int,
        smoothing: int | None,
        palette: Any,
    ) -> None:
        mapped = choose_genes(stored, genes, n_genes, for_map=True)
        self._stored, self._plane, self._mapped = stored, plane, mapped
        self.colors = gene_colors(stored, mapped, palette)
        self._codes = map_codes(stored, mapped, smoothing, named=genes is not None)
        if palette is None:
            warn_if_alike(stored.names[mapped], self.colors)
        areas = count_codes(self._codes, len(mapped))
        self._detailed, self._leaders = mapped[:n_panels], mapped[:0]
        if genes is None:
            self._detailed = mapped[np.argsort(-areas, kind="stable")[:n_panels]]
            self._leaders = np.setdiff1d(stored.leading_genes(_N_LEADERS), mapped)
        self._ranked, self._off_map = (np.append(some, self._leaders) for some in (mapped, mapped[areas == 0]))
        self._arrows = ArrowPanels(stored, plane, self._detailed, gridsize=15)
        self.names = list(stored.names[self._ranked]), list(stored.names[self._detailed])

    def draw(self, axes: list[Axes], local: list[Axes], arrows: list[Axes], outlined: bool) -> None:
        (ranking, on_map), stored, plane = axes, self._stored, self._plane
        draw_ranking(ranking, stored, self._ranked, self.colors + gene_colors(stored, self._leaders), self._off_map)
        if outlined:
            outline_islands(on_map, plane)
        draw_map(on_map, plane, self._codes, stored.names[self._mapped], self.colors, "on data", None)
        draw_local(local, stored, self._detailed, Hexagons(plane, None))
        self._arrows.draw(arrows, one_colorbar=True)
