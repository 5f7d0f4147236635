"""A panel for each gene module."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._anndata import StoredPath, load_modules
from .._checks import check_count, suggest
from .._messages import say
from ._cells import check_size, draw_values
from ._colors import EXPRESSION_CMAP, distinct_colors, robust_scale
from ._docs import doc_plot
from ._figure import (
    INK,
    NORMAL,
    SMALL,
    PlotResult,
    add_colorbar,
    one_or_all,
    panel_axes,
    set_title,
    show_or_return,
    style_axes,
    top_right,
)
from ._panels import check_panels, plane_of
from ._path_panels import POSITION
from ._plane import Plane
from ._text import shortened

_MOST_UNASKED = 12
_CURVE_POINTS = 400


@doc_plot
def gene_modules(
    adata: AnnData,
    key: str = "relevance",
    modules: Any = None,
    *,
    n_genes: int = 4,
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    cmap: Any = None,
    size: float | None = None,
    ncols: int = 4,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw each module's score over the embedding or along the path, under the names of its leading genes.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_modules`.
    key
        The result whose genes were grouped: "relevance", "path", or another `key_added`.
    modules
        One module or several, such as `[1, 4]`. By default all, up to the 12 largest.
    n_genes
        How many leading genes each title names.
    {gene_symbols, dimensions, cmap, size, ncols, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes: a list if there are several.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.tl.gene_modules(adata)
    >>> first, second = gpurel.pl.gene_modules(adata, modules=[1, 2], show=False)
    """
    check_size(size)
    n_genes, cmap = check_count("n_genes", n_genes, 1), colormaps.get_cmap(cmap or EXPRESSION_CMAP)
    stored = load_modules(adata, key, gene_symbols)
    members = dict(list(stored.table.groupby("module", observed=True)["gene"]))
    chosen = _choose(list(members), modules)
    scores = [stored.scores(name) for name in chosen]
    if isinstance(stored.source, StoredPath):
        positions = stored.source.positions
        axes = panel_axes(ax, len(chosen), ncols, (2.7, 2.2), margin=0.2)
        _draw_trends(axes, positions, scores)
    else:
        plane = plane_of(stored.source, dimensions)
        width, height = plane.size(2.6)
        axes = panel_axes(ax, len(chosen), ncols, (width, height + 0.3), margin=0.9)
        _draw_patterns(axes, plane, scores, cmap, size)
    for panel, name in zip(axes, chosen, strict=True):
        leading = ", ".join(shortened(gene, 20) for gene in members[name][:n_genes])
        set_title(panel, f"Module {name} ({len(members[name]):,} genes)\n{leading}", NORMAL)
    return show_or_return(one_or_all(axes), show, return_fig)


def _choose(known: list[str], modules: Any) -> list[str]:
    if not known:
        raise ValueError("None of the modules' genes is left. Pass the whole AnnData.")
    if modules is None:
        if len(known) > _MOST_UNASKED:
            say(f"The {_MOST_UNASKED} largest of {len(known)} modules are shown. Choose others with modules=.")
        return known[:_MOST_UNASKED]
    chosen = [str(name) for name in np.ravel(modules)]
    for name in chosen or [""]:
        if name not in known:
            raise ValueError(f"There is no module {name!r}. {suggest('', known)}")
    check_panels(len(chosen))
    return chosen


def _draw_patterns(axes: list[Axes], plane: Plane, scores: list[np.ndarray], cmap: Any, size: float | None) -> None:
    """Each module has its own scale, so the one bar reads only low and high."""
    for ax, values in zip(axes, scores, strict=True):
        colors = robust_scale(cmap, values)
        draw_values(ax, plane, values, colors, size)
        plane.frame(ax, named=False)
    add_colorbar(top_right(axes), colors, "Module score").set_ticks(colors.get_clim(), labels=["low", "high"])


def _draw_trends(axes: list[Axes], positions: np.ndarray, scores: list[np.ndarray]) -> None:
    order = np.argsort(positions)[: np.count_nonzero(~np.isnan(positions))]
    cells = order[np.linspace(0, len(order) - 1, _CURVE_POINTS).astype(int)]
    for ax, values in zip(axes, scores, strict=True):
        ax.plot(positions[cells], values[cells], color=distinct_colors(1)[0], linewidth=1.8)
        ax.set_xticks([0, 0.5, 1], labels=["start", "0.5", "end"])
        ax.set_xlabel(POSITION, fontsize=SMALL, color=INK)
        style_axes(ax)
    axes[0].set_ylabel("Module score", fontsize=SMALL, color=INK)
