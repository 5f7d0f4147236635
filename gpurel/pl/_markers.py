"""The dot plot of markers."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._anndata import find_genes, find_markers
from .._checks import check_count
from .._data import Normalize
from .._kernels import BackendName
from ._charts import text_width
from ._docs import doc_plot
from ._figure import PlotResult, axes_or_new, set_title, show_or_return
from ._islands import draw_dots, marker_columns

_MOST_COLUMNS = 300
_INCHES_PER_DOT = 0.21


@doc_plot
def markers(
    adata: AnnData,
    groupby: str | None = None,
    genes: Any = None,
    *,
    cells: Any = None,
    n_genes: int | None = None,
    key: str = "relevance",
    gene_symbols: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    normalize: Normalize = "auto",
    cmap: Any = None,
    title: str = "",
    backend: BackendName = "auto",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw the markers of the islands, of any groups or of a selection as dots. `gpurel.get.markers` has the numbers.

    A dot's area is the share of the group's cells that express the gene. Its colour is their mean, on a scale that ends
    at the gene's highest.

    Parameters
    ----------
    adata
        For the islands, after `gpurel.tl.gene_relevance`.
    groupby
        A column of `adata.obs` with the groups. By default, the islands.
    genes
        The genes to show. By default, each group in turn adds its best significant markers.
    cells
        A selection. Alone, it is compared with all other cells; with `groupby`, only its cells are used.
    n_genes
        How many genes each group adds. By default from 15 for a selection down to 1 for many groups.
    {key, gene_symbols}
    layer, use_raw, normalize
        The matrix to read for `groupby` or `cells`, as in `gpurel.get.markers`.
    {cmap, title, backend, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> ax = gpurel.pl.markers(adata, "branch", show=False)
    """
    n_genes = None if n_genes is None else check_count("n_genes", n_genes, 1)
    cmap = cmap and colormaps.get_cmap(cmap)
    reading = {"layer": layer, "use_raw": use_raw, "normalize": normalize}
    found = find_markers(adata, groupby, cells, key, gene_symbols, reading, backend)
    if genes is None:
        chosen = marker_columns(
            found, n_genes or int(np.clip(40 // len(found.groups), 1, 5 if len(found.groups) > 1 else 15))
        )
        chosen = chosen if n_genes else chosen[:_MOST_COLUMNS]
    else:
        chosen = find_genes(found.genes, genes)
    if not len(chosen):
        raise ValueError("No gene is significantly higher in any of these groups. Name the genes to show.")
    if len(chosen) > _MOST_COLUMNS:
        raise ValueError(f"That would be {len(chosen):,} genes, and at most {_MOST_COLUMNS} fit. Choose fewer.")

    rows, effects, names = list(map(str, found.groups)), found.effects, list(found.genes[chosen])
    means, shares = effects.mean_in, effects.share_in
    if len(rows) == 1:
        rows, means, shares = (
            [*rows, "others"],
            np.vstack([means, effects.mean_out]),
            np.vstack([shares, effects.share_out]),
        )
    width = max(_INCHES_PER_DOT * len(names), 1) + text_width(rows) + 2.2
    ax = axes_or_new(ax, (width, max(_INCHES_PER_DOT * len(rows), 1.3) + text_width(names) + 0.6))
    draw_dots(ax, rows, names, means[:, chosen], shares[:, chosen], cmap)
    set_title(ax, title)
    return show_or_return(ax, show, return_fig)
