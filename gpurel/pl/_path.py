"""Plots of a path ranking, and of a comparison of two paths."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import StoredPathComparison, load_path_ranking
from .._checks import check_count
from .._kernels import BackendName
from ._charts import text_width
from ._colors import cell_colors
from ._docs import doc_plot
from ._figure import PlotResult, axes_or_new, new_figure, one_or_all, panel_axes, set_title, show_or_return
from ._panels import check_panels, plane_of
from ._path_curves import MAX_NAMED_ROWS, ComparedCurves, GenePanels, HeatMap
from ._path_panels import draw_arms, draw_stored_path

_ROW_INCHES = 0.16


@doc_plot
def path(
    adata: AnnData,
    *,
    color: str | None = None,
    key: str = "path",
    dimensions: Sequence[int] | None = None,
    size: float | None = None,
    title: str = "Path",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw the path on the embedding, from a dot to an arrowhead, with its corridor and the cells that were used.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    {color, key, dimensions, size, title, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.path_ranking(adata, ["branch0", "branch1"], groupby="branch")
    >>> ax = gpurel.pl.path(adata, color="branch", show=False)
    """
    stored = load_path_ranking(adata, key)
    plane, colored = plane_of(stored, dimensions), None if color is None else cell_colors(stored, color)
    width, height = plane.size(4.2)
    ax = axes_or_new(ax, (width + (0.9 if color is None else 2), height))
    draw_stored_path(ax, plane, stored, colored, size)
    set_title(ax, title)
    return show_or_return(ax, show, return_fig)


@doc_plot
def path_profiles(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 8,
    ncols: int = 4,
    key: str = "path",
    gene_symbols: str | None = None,
    backend: BackendName = "auto",
    ax: Any = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw each gene's curve and its 95% band over the cells' values, with a mark at its onset. Titles give the scores.

    For SlowMoMan's scores, the values that were scored are drawn in grey, and smoothed in blue.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    {genes, n_genes, ncols, key, gene_symbols, backend, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes: a list if there are several.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.path_ranking(adata, ["branch0", "branch1"], groupby="branch")
    >>> best, second = gpurel.pl.path_profiles(adata, n_genes=2, show=False)
    """
    stored = load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    chosen = stored.choose_genes(genes, n_genes)
    check_panels(len(chosen))
    panels = GenePanels(stored, chosen)
    axes = panel_axes(ax, len(chosen), ncols, (2.5, 1.8), margin=0.2)
    panels.draw(axes)
    return show_or_return(one_or_all(axes), show, return_fig)


@doc_plot
def path_heatmap(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 30,
    key: str = "path",
    gene_symbols: str | None = None,
    cmap: Any = "magma",
    title: str | None = None,
    backend: BackendName = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw genes' curves as rows, each scaled to its own range, in the order of their onsets.

    Genes that are switched off come first, and then those that are switched on. SlowMoMan's scores have no onsets, so
    their genes go by peak. With more than 100 genes, the rows are not named.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    {genes, n_genes, key, gene_symbols, cmap, title, backend, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.path_ranking(adata, ["branch0", "branch1"], groupby="branch")
    >>> ax = gpurel.pl.path_heatmap(adata, n_genes=10, show=False)
    """
    stored = load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    chosen = stored.choose_genes(genes, n_genes)
    heat_map = HeatMap(stored, chosen)
    ax = axes_or_new(ax, (5 + text_width(stored.names[chosen]), _heat_map_height(len(chosen))))
    heat_map.draw(ax, cmap)
    set_title(ax, heat_map.title if title is None else title)
    return show_or_return(ax, show, return_fig)


@doc_plot
def path_overview(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 25,
    n_panels: int = 4,
    color: str | None = None,
    key: str = "path",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    cmap: Any = "magma",
    backend: BackendName = "auto",
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw the path, the heat map and the first genes' curves together.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    {genes, n_genes}
    n_panels
        How many of the heat map's genes also get a panel with their profile.
    {color, key, gene_symbols, dimensions, cmap, backend, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise a list of the axes, row by row.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.path_ranking(adata, ["branch0", "branch1"], groupby="branch")
    >>> figure = gpurel.pl.path_overview(adata, n_genes=10, n_panels=2, return_fig=True)
    """
    stored = load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    chosen = stored.choose_genes(genes, n_genes)
    n_panels = min(check_count("n_panels", n_panels, 1, 6), len(chosen))
    plane = plane_of(stored, dimensions) if "basis" in stored.params else None
    colored = None if color is None else cell_colors(stored, color)
    heat_map, panels = HeatMap(stored, chosen), GenePanels(stored, chosen[:n_panels])

    heights = [max(_heat_map_height(len(chosen)), 4), 2]
    figure: Any = new_figure((11 if color is None else 12.5, sum(heights)))
    top, bottom = figure.subfigures(2, 1, height_ratios=heights)
    parts = [top] if plane is None else top.subfigures(1, 2, width_ratios=[1.2 if color is None else 1.5, 1])
    above, lines = [part.add_subplot() for part in parts], list(bottom.subplots(1, n_panels, squeeze=False)[0])
    if plane is not None:
        draw_stored_path(above[0], plane, stored, colored)
        set_title(above[0], "Path")
    heat_map.draw(above[-1], cmap)
    set_title(above[-1], heat_map.title)
    panels.draw(lines)
    return show_or_return([*above, *lines], show, return_fig)


@doc_plot
def compare_paths(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 6,
    ncols: int = 3,
    key: str = "path_comparison",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    ax: Any = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw both groups' curves and 95% bands for each gene, with a mark where they part. Titles give the FDR.

    A new figure also shows the two groups' cells on the embedding. The bands count cells, also if samples were tested.

    Parameters
    ----------
    adata
        After `gpurel.tl.compare_paths`.
    {genes, n_genes, ncols, key, gene_symbols, dimensions, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the genes' axes: a list if there are several.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.compare_paths(adata, "time", condition="branch", groups=["branch0", "branch1"])
    >>> best, second = gpurel.pl.compare_paths(adata, n_genes=2, show=False)
    """
    stored = StoredPathComparison(adata, key, gene_symbols)
    chosen = stored.choose_genes(genes, n_genes)
    check_panels(len(chosen))
    panels = ComparedCurves(stored, chosen)
    if ax is None and "basis" in stored.params:
        plane, ncols = plane_of(stored, dimensions), min(check_count("ncols", ncols, 1), len(chosen))
        nrows, widths = -(-len(chosen) // ncols), [3.6, 2.5 * ncols + 1.2]
        figure: Any = new_figure((sum(widths), max(1.9 * nrows, 3)))
        left, right = figure.subfigures(1, 2, width_ratios=widths)
        draw_arms(left.add_subplot(), plane, stored, panels.colors)
        grid = right.add_gridspec(nrows, ncols)
        ax = [right.add_subplot(grid[panel]) for panel in range(len(chosen))]
    axes = panel_axes(ax, len(chosen), ncols, (2.5, 1.8), margin=1.2)
    panels.draw(axes)
    return show_or_return(one_or_all(axes), show, return_fig)


def _heat_map_height(n_genes: int) -> float:
    return max(2.2, 0.9 + _ROW_INCHES * n_genes) if n_genes <= MAX_NAMED_ROWS else 6
