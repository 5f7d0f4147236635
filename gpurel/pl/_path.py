"""Plots of a path ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import StoredPath, load_path_ranking
from .._checks import check_count
from .._kernels import BackendName
from ._charts import text_width
from ._colors import cell_labels
from ._docs import doc_plot
from ._figure import PlotResult, axes_or_new, new_figure, one_or_all, panel_axes, set_title, show_or_return
from ._panels import check_panels, plane_of
from ._path_panels import MAX_NAMED_ROWS, ProfilePanels, draw_path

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
    """Draw the path on the embedding, from a dot to an arrowhead, and outline up to 1,500 of its cells.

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
    plane, labelled = plane_of(stored, dimensions), None if color is None else cell_labels(adata, color)
    width, height = plane.size(4.2)
    ax = axes_or_new(ax, (width + (0.9 if color is None else 2), height))
    draw_path(ax, plane, stored.points, stored.members, labelled, size)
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
    """Draw genes' values along the path, in grey as they were scored and in blue smoothed. Titles give the scores.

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
    profiles = _profiles(stored, chosen)
    axes = panel_axes(ax, len(chosen), ncols, (2.5, 1.8), margin=0.2)
    profiles.draw_lines(axes)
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
    title: str = "Genes by their peak",
    backend: BackendName = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw genes' smoothed profiles as rows, each scaled to its own range, in the order of their peaks.

    With more than 100 genes, the rows are not named.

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
    profiles = _profiles(stored, chosen)
    ax = axes_or_new(ax, (5 + text_width(stored.names[chosen]), _heat_map_height(len(chosen))))
    profiles.draw_heat_map(ax, cmap)
    set_title(ax, title)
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
    """Draw the path, the heat map and the first genes' profiles together.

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
    plane, labelled = plane_of(stored, dimensions), None if color is None else cell_labels(adata, color)
    profiles = _profiles(stored, chosen)

    heights = [max(_heat_map_height(len(chosen)), 4), 2]
    figure: Any = new_figure((11 if color is None else 12.5, sum(heights)))
    top, bottom = figure.subfigures(2, 1, height_ratios=heights)
    left, right = (part.add_subplot() for part in top.subfigures(1, 2, width_ratios=[1.2 if color is None else 1.5, 1]))
    lines = list(bottom.subplots(1, n_panels, squeeze=False)[0])
    draw_path(left, plane, stored.points, stored.members, labelled)
    set_title(left, "Path")
    profiles.draw_heat_map(right, cmap)
    set_title(right, "Genes by their peak")
    profiles.draw_lines(lines)
    return show_or_return([left, right, *lines], show, return_fig)


def _profiles(stored: StoredPath, genes: np.ndarray) -> ProfilePanels:
    return ProfilePanels(stored.table.iloc[genes], stored.profiles(genes).to_numpy())


def _heat_map_height(n_genes: int) -> float:
    return max(2.2, 0.9 + _ROW_INCHES * n_genes) if n_genes <= MAX_NAMED_ROWS else 6
