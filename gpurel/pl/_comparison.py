"""Relevance between regions, and between runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from .. import get
from .._anndata import find_regions, load_relevance
from .._checks import check_count
from ._charts import draw_heat_map, mark_rows
from ._colors import group_colors
from ._docs import doc_plot
from ._figure import PlotResult, percent, set_title, show_or_return
from ._genes import named_genes

_MAX_COLUMNS = 300


@doc_plot
def regions(
    adata: AnnData,
    groupby: str | None = None,
    genes: Any = None,
    *,
    cells: Any = None,
    n_genes: int = 3,
    key: str = "relevance",
    gene_symbols: str | None = None,
    cmap: Any = None,
    title: str = "",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw local relevance as a heat map, a row for each group of cells. `gpurel.get.relevance` has the numbers.

    Parameters
    ----------
    {adata}
    groupby
        The column of `adata.obs` with the groups. Cells without a label are left out.
    genes
        The genes to show. By default, each group in turn adds its most relevant of those not yet shown.
    cells
        Use only these cells: a mask, indices, names, or a boolean column of `obs`. Without `groupby` they make one row.
    n_genes
        How many genes each group adds if `genes` is not given. A single row gets at least 15.
    {key, gene_symbols, cmap, title, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> ax = gpurel.pl.regions(adata, "branch", cells=adata.obs["branch"] != "island", show=False)
    """
    if groupby is None and cells is None:
        raise ValueError("Say which regions to show: a column of adata.obs as groupby, or a selection as cells.")
    n_genes = check_count("n_genes", n_genes, 1)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols)
    chosen = None if genes is None else named_genes(stored, genes)
    groups, members = find_regions(adata, groupby, cells)
    names = list(map(str, groups.categories))
    shares = np.array([stored.local_relevance(some) for some in members])
    if chosen is None:
        chosen = _top_genes_per_group(shares, n_genes if len(shares) > 1 else max(n_genes, 15))
    if len(chosen) > _MAX_COLUMNS:
        raise ValueError(f"That would be {len(chosen):,} genes, and at most {_MAX_COLUMNS} fit. Choose fewer.")
    table = pd.DataFrame(shares[:, chosen], names, stored.names[chosen])
    ax = draw_heat_map(ax, table, "Local relevance", cmap, ticks=[0, 0.5, 1], format=FuncFormatter(percent))
    if groupby is not None:
        mark_rows(ax, group_colors(adata, groupby, names))
    set_title(ax, title)
    return show_or_return(ax, show, return_fig)


@doc_plot
def overlap(
    adata: AnnData,
    keys: Sequence[str] | None = None,
    *,
    p: float = 0.9,
    cmap: Any = None,
    title: str = "",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> PlotResult:
    """Draw how alike the rankings of several runs are, by their rank-biased overlap (`gpurel.get.overlap`).

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance` with a different `key_added` for each run.
    keys
        The runs to compare, by those keys. By default all.
    p
        How much weight the lower ranks get. With 0.9, the first ten ranks carry 86% of it.
    {cmap, title, ax, show, return_fig}

    Returns
    -------
    The figure with `return_fig`, None if it was shown, and otherwise the axes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.tl.gene_relevance(adata, cutoff=3, key_added="top3")
    >>> ax = gpurel.pl.overlap(adata, ["relevance", "top3"], show=False)
    """
    ax = draw_heat_map(ax, get.overlap(adata, keys, p=p), f"Rank-biased overlap\n(p = {p:g})", cmap, numbers=True)
    set_title(ax, title)
    return show_or_return(ax, show, return_fig)


def _top_genes_per_group(shares: np.ndarray, n_genes: int) -> np.ndarray:
    """Each row of groups × genes adds its best new genes. A tie goes to the gene that is less relevant elsewhere."""
    taken: list[int] = []
    everywhere = shares.sum(axis=0)
    for row in shares:
        order = np.lexsort((everywhere, -row))
        taken += list(order[(row[order] > 0) & ~np.isin(order, taken)][:n_genes])
    if not taken:
        raise ValueError("No gene is relevant in these cells. Select others, or name the genes to show.")
    return np.array(taken)
