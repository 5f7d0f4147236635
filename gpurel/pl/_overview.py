"""All four plots of gene relevance in one figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import load_relevance
from .._checks import check_count
from .._kernels import BackendName
from ._cells import draw_measure
from ._charts import text_width
from ._colors import CellValues, cell_colors, paled
from ._docs import doc_plot
from ._figure import INK, LARGE, VERBATIM, PlotResult, new_figure, show_or_return
from ._genes import choose_genes, gene_colors, warn_if_alike
from ._hexagons import Hexagons
from ._labels import count_codes
from ._panels import ArrowPanels, draw_local, draw_map, draw_ranking, map_codes, plane_of
from ._plane import Plane
from ._text import shortened

_N_LEADERS = 6
"""This many of the most relevant genes get a bar even if they are not on the map."""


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
    """Draw global relevance, the map, local relevance and the arrows together, as in Fig. 2 of Angerer et al. (2020).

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
    The figure with `return_fig`, None if it was shown, and otherwise a list of the axes, row by row.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> figure = gpurel.pl.overview(adata, n_panels=2, color="branch", return_fig=True)
    """
    n_panels = check_count("n_panels", n_panels, 1, 8)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    plane = plane_of(stored, dimensions)
    mapped = choose_genes(stored, genes, n_genes, for_map=True)
    names, colors = stored.names[mapped], gene_colors(stored, mapped, palette)
    labelled = None if color is None else cell_colors(stored, color)
    codes = map_codes(stored, mapped, smoothing, named=genes is not None)
    if palette is None:
        warn_if_alike(names, colors)
    areas = count_codes(codes, len(mapped))
    detailed, leaders = mapped[:n_panels], mapped[:0]
    if genes is None:
        detailed = mapped[np.argsort(-areas, kind="stable")[:n_panels]]
        leaders = np.setdiff1d(stored.leading_genes(_N_LEADERS), mapped)
    gradients = ArrowPanels(stored, plane, detailed, gridsize=15)

    top, local, arrows = _lay_out(plane, len(detailed), stored.names[np.append(mapped, leaders)], color)
    if isinstance(labelled, CellValues):
        draw_measure(top[0], plane, labelled)
        plane.frame(top[0])
    elif labelled is not None:
        place = "on data" if len(labelled.names) <= 20 else "right margin"
        draw_map(top[0], plane, labelled.codes, labelled.names, paled(labelled.colors), place, None)
    ranked, off_map = np.append(mapped, leaders), np.append(mapped[areas == 0], leaders)
    draw_ranking(top[-2], stored, ranked, colors + gene_colors(stored, leaders), off_map)
    draw_map(top[-1], plane, codes, names, colors, "on data", None)
    draw_local(local, stored, detailed, Hexagons(plane, None))
    gradients.draw(arrows, one_colorbar=True)
    _add_headings(top, local, arrows, color)
    return show_or_return([*top, *local, *arrows], show, return_fig)


def _lay_out(plane: Plane, n_panels: int, bars: Any, color: str | None) -> tuple[list[Axes], list[Axes], list[Axes]]:
    """The axes of the three rows."""
    shares = [1, 1.45] if color is None else [1.4, 1, 1.4]
    width = max(2.4 * n_panels + 1.3, 9 if color is None else 12.5)
    shares[-2] += max(text_width(bars) - 1, 0) / 3
    width += max(text_width(bars) - 1, 0)
    across, up = plane.bounds[1] - plane.bounds[0]
    map_height = min((width * shares[-1] / sum(shares) - 0.3) * up / across, 4.2) + 0.6
    panel_height = min(((width - 1.3) / n_panels - 0.12) * up / across, 2.8)
    heights = [max(map_height, 0.18 * len(bars) + 0.9, 2.5), 2 * (max(panel_height, 1.3) + 0.7)]
    upper, lower = new_figure((width, sum(heights))).subfigures(2, 1, height_ratios=heights, squeeze=False).flat
    top = list(upper.subplots(1, len(shares), width_ratios=shares))
    local, arrows = map(list, lower.subplots(2, n_panels, squeeze=False))
    for ax in top:
        ax.set_anchor("N")
    return top, local, arrows


def _add_headings(top: list[Axes], local: list[Axes], arrows: list[Axes], color: str | None) -> None:
    above_titles = 10 + 13 * max(ax.get_title().count("\n") + 1 for ax in local + arrows)
    headings = ["Global relevance", "Relevance map", "Local relevance", "Arrows point to where the gene rises"]
    headings = headings if color is None else [shortened(color), *headings]
    for letter, ax, heading in zip("abcde", [*top, local[0], arrows[0]], headings, strict=False):
        _add_heading(ax, letter, heading, lift=7 if ax in top else above_titles)


def _add_heading(ax: Axes, letter: str, heading: str, lift: float) -> None:
    """Write `lift` points above the axes. The layout ignores the heading, so a long one cannot shrink its panel."""
    style: dict[str, Any] = {"fontsize": LARGE + 0.5, "fontweight": "bold", "color": INK, **VERBATIM}
    for text, indent in (letter, 0), (heading, 14):
        ax.annotate(
            text,
            (0, 1),
            (indent, lift),
            xycoords="axes fraction",
            textcoords="offset points",
            in_layout=not indent,
            **style,
        )
