"""The four plots of gene relevance in Angerer et al. (2020)."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import load_relevance
from .._checks import check_choice
from .._kernels import BackendName
from ._cells import check_size
from ._charts import text_width
from ._docs import doc_plot
from ._figure import PlotResult, axes_or_new, one_or_all, panel_axes, set_title, show_or_return
from ._genes import choose_genes, gene_colors, warn_if_alike
from ._hexagons import Hexagons
from ._panels import LEGEND_PLACES, ArrowPanels, check_panels, draw_local, draw_map, draw_ranking, map_codes, plane_of


@doc_plot
def global_relevance(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 15,
    key: str = "relevance",
    gene_symbols: str | None = None,
    palette: Any = None,
    title: str = "Global relevance",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw genes' global relevance as bars, the highest first, in the colours that they have on the map.

    Parameters
    ----------
    {adata, genes, n_genes, key, gene_symbols, palette, title, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> ax = gpurel.pl.global_relevance(adata, n_genes=5, show=False)
    """
    stored = load_relevance(adata, key, gene_symbols=gene_symbols)
    chosen = choose_genes(stored, genes, n_genes)
    colors = gene_colors(stored, chosen, palette)
    ax = axes_or_new(ax, (3.2 + text_width(stored.names[chosen]), 0.9 + 0.22 * len(chosen)))
    draw_ranking(ax, stored, chosen, colors)
    set_title(ax, title)
    return show_or_return(ax, show, return_fig)


@doc_plot
def relevance_map(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 10,
    smoothing: int | None = None,
    key: str = "relevance",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    palette: Any = None,
    legend_loc: str | None = "on data",
    size: float | None = None,
    title: str = "Relevance map",
    backend: BackendName = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Colour each cell by its most relevant gene of a set. Cells in which none of them changes are grey.

    Parameters
    ----------
    {adata}
    genes
        The genes on the map. By default `n_genes` of them: the most relevant overall, and those that are the most
        relevant in some region, however small.
    {n_genes, smoothing, key, gene_symbols, dimensions, palette}
    legend_loc
        Where the genes are named: "on data", "right margin", or "none".
    {size, title, backend, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> ax = gpurel.pl.relevance_map(adata, legend_loc="right margin", show=False)
    """
    check_choice("legend_loc", legend_loc := legend_loc or "none", LEGEND_PLACES)
    check_size(size)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    plane = plane_of(stored, dimensions)
    chosen = choose_genes(stored, genes, n_genes, for_map=True)
    names, colors = stored.names[chosen], gene_colors(stored, chosen, palette)
    codes = map_codes(stored, chosen, smoothing, named=genes is not None)
    if palette is None:
        warn_if_alike(names, colors)
    width, height = plane.size(4.8)
    ax = axes_or_new(ax, (width + (legend_loc == "right margin") * (0.5 + text_width(names)), height))
    draw_map(ax, plane, codes, names, colors, legend_loc, size)
    set_title(ax, title)
    return show_or_return(ax, show, return_fig)


@doc_plot
def local_relevance(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 4,
    gridsize: int | None = None,
    key: str = "relevance",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    cmap: Any = None,
    vmax: float = 1,
    ncols: int = 4,
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Show where genes are relevant, in one panel for each gene.

    A hexagon's colour is the share of its cells that have the gene among their top genes. Hexagons with fewer cells
    are paler.

    Parameters
    ----------
    {adata, genes, n_genes}
    gridsize
        The number of hexagons along the longer side. By default, more for more cells.
    {key, gene_symbols, dimensions, cmap, vmax, ncols, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes: a list if there are several.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> left, right = gpurel.pl.local_relevance(adata, n_genes=2, show=False)
    """
    stored = load_relevance(adata, key, gene_symbols=gene_symbols)
    plane, chosen = plane_of(stored, dimensions), choose_genes(stored, genes, n_genes)
    check_panels(len(chosen))
    hexagons = Hexagons(plane, gridsize, cmap, vmax)
    axes = panel_axes(ax, len(chosen), ncols, plane.size(2.6), margin=1.2)
    draw_local(axes, stored, chosen, hexagons)
    return show_or_return(one_or_all(axes), show, return_fig)


@doc_plot
def differential_map(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 1,
    gridsize: int = 22,
    key: str = "relevance",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    cmap: Any = None,
    size: float | None = None,
    ncols: int = 3,
    backend: BackendName = "auto",
    ax: Axes | Sequence[Axes] | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Colour cells by a gene's expression, and draw arrows in the direction in which it rises.

    Each gene has a panel. An arrow is the mean derivative of the cells around it. Lengths can be compared within a
    panel, but not between panels.

    Parameters
    ----------
    {adata, genes, n_genes}
    gridsize
        The number of arrows along the longer side.
    {key, gene_symbols, dimensions, cmap, size, ncols, backend, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes: a list if there are several.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> ax = gpurel.pl.differential_map(adata, show=False)
    """
    check_size(size)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    plane, chosen = plane_of(stored, dimensions), choose_genes(stored, genes, n_genes)
    check_panels(len(chosen))
    gradients = ArrowPanels(stored, plane, chosen, gridsize, cmap)
    width, height = plane.size(4.2 if len(chosen) == 1 else 3.3)
    axes = panel_axes(ax, len(chosen), ncols, (width + 0.7, height), margin=0)
    gradients.draw(axes, size)
    return show_or_return(one_or_all(axes), show, return_fig)
