"""Plots of a path ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._anndata import StoredPath, load_path_ranking
from .._checks import check_count
from .._kernels import BackendName
from ._charts import room_for
from ._colors import cell_labels
from ._figure import Drawn, axes_or_new, finish, new_figure, one_or_all, panels, set_title
from ._panels import check_panels, plane_of
from ._path_panels import MAX_NAMED_ROWS, ProfilePanels, draw_path

_ROW_INCHES = 0.16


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
) -> Drawn:
    """Draw the path, from a dot to an arrowhead, with the cells that it uses outlined (a sample, beyond 1,500).

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    color
        A column of `adata.obs` with labels. By default the path's cells show their position, and the others are grey.

    The other parameters and the result are as for `relevance_map`.
    """
    stored = load_path_ranking(adata, key)
    plane, labelled = plane_of(stored, dimensions), None if color is None else cell_labels(adata, color)
    width, height = plane.size(4.2)
    ax = axes_or_new(ax, (width + (0.9 if color is None else 2), height))
    draw_path(ax, plane, stored.points, stored.members, labelled, size)
    set_title(ax, title)
    return finish(ax, show, return_fig)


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
) -> Drawn:
    """Draw genes' values along the path, in grey as they were scored and in blue smoothed. Titles give the scores.

    Parameters
    ----------
    genes
        By default, the `n_genes` best.
    ncols
        Panels in a row.
    ax
        One for each gene.

    The other parameters and the result are as for `relevance_map`.
    """
    stored = load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    chosen = stored.choose_genes(genes, n_genes)
    check_panels(len(chosen))
    profiles = _profiles(stored, chosen)
    axes = panels(ax, len(chosen), ncols, (2.5, 1.8), margin=0.2)
    profiles.draw_lines(axes)
    return finish(one_or_all(axes), show, return_fig)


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
) -> Drawn:
    """Draw genes' smoothed profiles as rows, each scaled to its own range, in the order of their peaks.

    Parameters
    ----------
    genes
        By default, the `n_genes` best. More than 100 are not named.
    cmap
        A matplotlib colour map.

    The other parameters and the result are as for `relevance_map`.
    """
    stored = load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    chosen = stored.choose_genes(genes, n_genes)
    profiles = _profiles(stored, chosen)
    ax = axes_or_new(ax, (5 + room_for(stored.names[chosen]), _heat_map_height(len(chosen))))
    profiles.draw_heat_map(ax, cmap)
    set_title(ax, title)
    return finish(ax, show, return_fig)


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
) -> Drawn:
    """Draw the path, the heat map and the first genes' profiles together.

    Parameters
    ----------
    genes
        Those in the heat map. By default, the `n_genes` best.
    n_panels
        How many of them get a panel for their profile.

    The other parameters are as for `path` and `path_heatmap`. The axes are listed row by row.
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
    return finish([left, right, *lines], show, return_fig)


def _profiles(stored: StoredPath, genes: np.ndarray) -> ProfilePanels:
    return ProfilePanels(stored.table.iloc[genes], stored.profiles(genes).to_numpy())


def _heat_map_height(n_genes: int) -> float:
    return max(2.2, 0.9 + _ROW_INCHES * n_genes) if n_genes <= MAX_NAMED_ROWS else 6
