"""The difference between conditions, on the embedding."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap

from .._anndata import StoredConditions, load_conditions
from .._checks import check_count
from .._relevance.bins import HexBins, hex_bins
from ._colors import EXPRESSION_CMAP, color_scale, group_colors
from ._docs import doc_plot
from ._figure import (
    INK,
    NORMAL,
    SMALL,
    VERBATIM,
    PlotResult,
    add_colorbar,
    panel_axes,
    set_title,
    show_or_return,
    top_right,
)
from ._genes import named_genes
from ._hexagons import Hexagons
from ._panels import check_panels, plane_of
from ._plane import Plane

_GREYS = LinearSegmentedColormap.from_list("reference", ["#f7f7f7", "#555555"])
"""For expression, since blue and red stand for differences here."""


@doc_plot
def compare_conditions(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 4,
    gridsize: int | None = None,
    key: str = "conditions",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    cmap: Any = None,
    vmax: float | None = None,
    ax: Any = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw each gene's expression in the reference, and below it each condition's difference from that.

    A black line surrounds the region that stands out, if one does. Hexagons in which the conditions were not compared
    are empty. If only overall shifts were tested, as when each section has one condition, each row shows its
    condition's own expression, on one scale. A result stored by the first release shows each one's local relevance.

    Parameters
    ----------
    adata
        After `gpurel.tl.compare_conditions`.
    genes
        The genes to show. By default the first `n_genes` of `gpurel.get.compare_conditions`; titles then mark those
        that are not significant.
    {n_genes}
    gridsize
        The number of hexagons along the longer side. By default, that of the comparison.
    {key, gene_symbols, dimensions}
    cmap
        The colour map of the differences.
    vmax
        The difference at both ends of the colour scale. By default each gene has its own. For expression, the top.
    {ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise a list of the axes, row by row.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> adata.obs["condition"] = ["control", "treated"] * 500
    >>> gpurel.tl.compare_conditions(adata, "condition")
    >>> control, treated = gpurel.pl.compare_conditions(adata, adata.var["driver"].idxmax(), show=False)
    """
    stored = load_conditions(adata, key, gene_symbols=gene_symbols)
    if genes is None:
        chosen, titles = _most_different(stored, check_count("n_genes", n_genes, 1))
    else:
        chosen = named_genes(stored, genes)
        titles = list(stored.names[chosen])
    if (stored.conditions.codes < 0).all():
        raise ValueError("None of these cells took part in the comparison. Pass the whole AnnData.")
    names = stored.conditions.categories
    check_panels(len(chosen) * len(names))
    gridsize = check_count("gridsize", max(2, int(stored.params["gridsize"])) if gridsize is None else gridsize, 2, 500)
    if stored.has_maps and vmax is not None and not 0 < vmax < np.inf:
        raise ValueError(f"vmax is the largest difference to tell apart, above 0, not {vmax!r}.")
    draw = _draw_expression if stored.is_one_place else _draw_differences if stored.has_maps else _draw_relevance
    axes = draw(stored, chosen, dimensions, gridsize, cmap, vmax, ax)
    for panel, title in zip(axes, titles, strict=False):
        set_title(panel, title)
    colors = group_colors(adata, str(stored.params["condition"]), names)
    for row, (panel, name, color) in enumerate(zip(axes[:: len(chosen)], names, colors, strict=True)):
        label = f"{name} − {names[0]}" if row and draw is _draw_differences else name
        panel.set_ylabel(label, fontsize=NORMAL + 1, color=INK, labelpad=6, **VERBATIM)
        panel.spines["left"].set(color=color, linewidth=3, capstyle="butt")
    return show_or_return(axes, show, return_fig)


def _lay_out(
    stored: StoredConditions, n_genes: int, dimensions: Any, gridsize: int, ax: Any
) -> tuple[Plane, np.ndarray, HexBins, list[Axes]]:
    """The plane, the mask of the cells that are drawn, their hexagons, and a row of panels for each condition."""
    plane = plane_of(stored, dimensions)
    cells = (stored.conditions.codes >= 0) & ~np.isnan(plane.xy[:, 0])
    bins, (width, height) = hex_bins(plane.xy[cells], int(gridsize * plane.zoom**2)), plane.size(2.3)
    n_panels = n_genes * len(stored.conditions.categories)
    return plane, cells, bins, panel_axes(ax, n_panels, n_genes, (width + 0.7, height), margin=0.3)


def _draw_expression(
    stored: StoredConditions, genes: np.ndarray, dimensions: Any, gridsize: int, cmap: Any, vmax: float | None, ax: Any
) -> list[Axes]:
    names, cmap = stored.conditions.categories, color_scale(cmap or EXPRESSION_CMAP, 0, 1).cmap
    expression = [stored.expression(gene) for gene in genes]
    plane, cells, bins, axes = _lay_out(stored, len(genes), dimensions, gridsize, ax)
    for column, (gene, values) in enumerate(zip(genes, expression, strict=True)):
        levels = [bins.means(values[cells], stored.conditions.codes[cells] == code) for code in range(len(names))]
        colors = color_scale(cmap, np.nanmin(levels, initial=0), vmax or np.nanmax(levels, initial=1e-9))
        for panel, name, level in zip(axes[column :: len(genes)], names, levels, strict=True):
            _draw_hexagons(panel, plane, bins, level, colors, "Expression")
            if name != names[0]:
                shift = stored.gene_map(gene, name).difference[cells][0]
                panel.set_xlabel(f"Overall shift: {shift:+.2g}", fontsize=SMALL, color=INK)
    return axes


def _draw_differences(
    stored: StoredConditions, genes: np.ndarray, dimensions: Any, gridsize: int, cmap: Any, vmax: float | None, ax: Any
) -> list[Axes]:
    names, cmap = stored.conditions.categories[1:], color_scale(cmap or "RdBu_r", -1, 1).cmap
    plane, cells, bins, axes = _lay_out(stored, len(genes), dimensions, gridsize, ax)

    def means(values: np.ndarray) -> np.ndarray:
        return bins.means(values[cells], ~np.isnan(values[cells]))

    for column, gene in enumerate(genes):
        top, *below = axes[column :: len(genes)]
        maps = [stored.gene_map(gene, name) for name in names]
        level = np.ma.masked_invalid([means(found.reference) for found in maps]).mean(axis=0).filled(np.nan)
        colors = color_scale(_GREYS, np.nanmin(level, initial=0), np.nanmax(level, initial=1e-9))
        _draw_hexagons(top, plane, bins, level, colors, "Expression")
        differences = [means(found.difference) for found in maps]
        # Stretched over the whole scale, mere noise on a strong pattern would look like a difference.
        pattern = np.nanmax(level, initial=-np.inf) - np.nanmin(level, initial=np.inf)
        limit = vmax or max(1.15 * np.nanmax(np.abs(differences), initial=1e-9), pattern / 3)
        for panel, found, difference in zip(below, maps, differences, strict=True):
            _draw_hexagons(panel, plane, bins, difference, color_scale(cmap, -limit, limit), "Difference")
            panel.add_collection(
                LineCollection(list(bins.outline(means(found.in_region) >= 0.5)), colors=INK, linewidths=1.2)
            )
    return axes


def _draw_hexagons(
    ax: Axes, plane: Plane, bins: HexBins, values: np.ndarray, colors: ScalarMappable, label: str
) -> None:
    """Hexagons whose value is NaN are left empty."""
    corners = bins.corners()
    hexagons = PolyCollection(list(corners), array=values, cmap=colors.cmap, norm=colors.norm)
    hexagons.set(edgecolor="#d8d8d8", linewidth=0.25, rasterized=len(bins) > 1500)
    ax.add_collection(hexagons)
    plane.frame(ax, named=False)
    ends = np.vstack([*plane.bounds, *corners])
    ax.set(xlim=(ends[:, 0].min(), ends[:, 0].max()), ylim=(ends[:, 1].min(), ends[:, 1].max()))
    ax.yaxis.set_inverted(plane.y_down)
    add_colorbar(ax, colors, label)


def _draw_relevance(
    stored: StoredConditions, genes: np.ndarray, dimensions: Any, gridsize: int, cmap: Any, vmax: float | None, ax: Any
) -> list[Axes]:
    plane, n_rows = plane_of(stored, dimensions), len(stored.conditions.categories)
    hexagons = Hexagons(plane, gridsize, cmap, 1 if vmax is None else vmax, n_rows)
    axes = panel_axes(ax, len(genes) * n_rows, len(genes), plane.size(2.5), margin=1.5)
    for column, gene in enumerate(genes):
        for code, panel in enumerate(axes[column :: len(genes)]):
            hexagons.draw(panel, stored.is_relevant(gene), stored.conditions.codes == code)
    hexagons.draw_legend(top_right(axes))
    return axes


def _most_different(stored: StoredConditions, n_genes: int) -> tuple[np.ndarray, list[str]]:
    """The genes to show and their titles. Significant genes come first, and each condition adds one in turn."""
    table = stored.table
    table = table.assign(turn=table.groupby("condition").cumcount().to_numpy())
    table = table.sort_values(["significant", "turn"], ascending=[False, True], kind="stable")
    table = table[~table.index.duplicated()][:n_genes]
    if table.empty:
        raise ValueError("No gene could be compared, as none varies where the conditions meet. Name the genes to show.")
    if not table["significant"].any():
        warnings.warn("No gene differs significantly between the conditions. The closest are shown.", stacklevel=3)
    titles = table["gene"].where(table["significant"], table["gene"] + " (not significant)")
    return table.index.to_numpy(), list(titles)
