"""The pictures of Angerer et al. (2020), one by one."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import load_relevance
from .._checks import check_choice
from .._kernels import BackendName
from ._cells import check_size
from ._charts import room_for
from ._figure import Drawn, axes_or_new, finish, one_or_all, panels, set_title
from ._genes import choose_genes, gene_colors, warn_if_alike
from ._hexagons import Hexagons
from ._panels import LEGEND_PLACES, Gradients, check_panels, draw_local, draw_map, draw_ranking, map_codes, plane_of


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
) -> Drawn:
    """Draw genes' global relevance as bars, the highest first, in the colours that they have on the map.

    Parameters
    ----------
    genes
        By default, the `n_genes` most relevant.

    The other parameters and the result are as for `relevance_map`.
    """
    stored = load_relevance(adata, key, gene_symbols=gene_symbols)
    chosen = choose_genes(stored, genes, n_genes)
    colors = gene_colors(stored, chosen, palette)
    ax = axes_or_new(ax, (3.2 + room_for(stored.names[chosen]), 0.9 + 0.22 * len(chosen)))
    draw_ranking(ax, stored, chosen, colors)
    set_title(ax, title)
    return finish(ax, show, return_fig)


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
) -> Drawn:
    """Colour each cell by its most relevant gene of a set. Cells in which none of them changes are grey.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance`.
    genes
        By default `n_genes` of them: the leaders overall, and those that lead in some region, however small.
    smoothing
        How often each cell takes the gene that most of its neighbours have. With less, smaller regions survive.
        By default 2, or 0 for the method "regression", whose derivatives are smooth already.
    key
        The `key_added` of the result.
    gene_symbols
        A column of `adata.var` with the names to take and show.
    dimensions
        Which one or two of the analysed dimensions to show, counted from 0.
    palette
        A colour for each gene, or a dict for some. By default a gene has one colour in all plots of a result.
    legend_loc
        "on data", "right margin", or "none".
    size
        The area of a cell's dot, in square points.
    backend
        Where the derivatives are worked out.
    ax
        Draw here, and not in a new figure.
    show
        Whether to show the figure. By default, as `scanpy.settings.autoshow` says.
    return_fig
        Return the figure, without showing it.

    Returns
    -------
    None if the figure was shown, and otherwise the axes.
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
    ax = axes_or_new(ax, (width + (legend_loc == "right margin") * (0.5 + room_for(names)), height))
    draw_map(ax, plane, codes, names, colors, legend_loc, size)
    set_title(ax, title)
    return finish(ax, show, return_fig)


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
) -> Drawn:
    """Show where genes are relevant, a panel each.

    A hexagon's colour is the share of its cells that have the gene among their top genes. It is the paler the
    fewer cells it holds.

    Parameters
    ----------
    genes
        By default, the `n_genes` most relevant.
    gridsize
        Hexagons along the longer side. By default, more for more cells.
    cmap
        A matplotlib colour map.
    vmax
        The share at the top of the colour scale. The methods "paper" and "destiny" often need a lower one.
    ncols
        Panels in a row.
    ax
        One for each gene.

    The other parameters and the result are as for `relevance_map`; several panels give a list of axes.
    """
    stored = load_relevance(adata, key, gene_symbols=gene_symbols)
    plane, chosen = plane_of(stored, dimensions), choose_genes(stored, genes, n_genes)
    check_panels(len(chosen))
    hexagons = Hexagons(plane, gridsize, cmap, vmax)
    axes = panels(ax, len(chosen), ncols, plane.size(2.6), margin=1.2)
    draw_local(axes, stored, chosen, hexagons)
    return finish(one_or_all(axes), show, return_fig)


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
) -> Drawn:
    """Draw arrows towards rising expression over the expression itself, a panel a gene.

    An arrow is the mean derivative of the cells around it. Lengths compare within a panel, not between panels.

    Parameters
    ----------
    genes
        By default, the `n_genes` most relevant.
    gridsize
        Arrows along the longer side.

    The other parameters and the result are as for `relevance_map` and `local_relevance`.
    """
    check_size(size)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    plane, chosen = plane_of(stored, dimensions), choose_genes(stored, genes, n_genes)
    check_panels(len(chosen))
    gradients = Gradients(stored, plane, chosen, gridsize, cmap)
    width, height = plane.size(4.2 if len(chosen) == 1 else 3.3)
    axes = panels(ax, len(chosen), ncols, (width + 0.7, height), margin=0)
    gradients.draw(axes, size)
    return finish(one_or_all(axes), show, return_fig)
