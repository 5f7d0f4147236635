"""Tables of gene relevance."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._checks import check_count
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._relevance.leaders import relabelled

_MOST_UNASKED_ROWS = 10**7


@doc_params(**SHARED)
def relevance(
    adata: AnnData,
    groupby: str | None = None,
    *,
    cells: Any = None,
    key: str = "relevance",
    n_genes: int | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Genes by relevance, best first: in all cells, in a selection, or in each group.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance`. In a subset, relevance is that of the cells that are left.
    groupby
        A column of `obs`. Cells without a label are left out.
    {cells, key}
    n_genes
        How many genes to list, for each group. By default all.
    {gene_symbols}

    Returns
    -------
    The columns gene and relevance; pvalue and fdr, on whether the gene varies along the embedding; explained, the share
    of its variance that the embedding explains, which also breaks ties; and n_expressing, the cells that express it.

    For a selection or groups, those last four still describe all cells, and have "overall_" in front. A gene is
    relevant where it changes, which need not be where it is high: level says whether it is "higher", "alike" or "lower"
    at these cells' places, by mean_here and mean_elsewhere. `groupby` adds group, in front, and its n_cells. If the
    groups are the sections that were fitted, each has its own pvalue, fdr and explained too.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.get.relevance(adata, "branch", n_genes=3).groupby("group", observed=True).size().max().item()
    3
    """
    stored = _anndata.load_relevance(adata, key, gene_symbols=gene_symbols)
    n_genes = None if n_genes is None else check_count("n_genes", n_genes, 1)
    groups, members = _anndata.find_regions(adata, groupby, cells)
    is_by_section = groupby is not None and cells is None and groupby == stored.params.get("library_key")

    def ranked(some: np.ndarray) -> pd.DataFrame:
        table = stored.table.assign(relevance=stored.local_relevance(some))
        ties = table["explained"]
        if groupby is not None or cells is not None:
            parts = [table.iloc[:, :2], stored.levels(some), table.iloc[:, 2:].add_prefix("overall_")]
            if (
                is_by_section
                and stored.sections is not None
                and len(own := stored.sections[some].dropna().unique()) == 1
            ):
                parts.insert(1, stored.section_tests(own[0]).reset_index(drop=True))
                ties = parts[1]["explained"]
            table = pd.concat(parts, axis=1)
        return table.iloc[np.lexsort([-ties, -table["relevance"]])[:n_genes]].reset_index(drop=True)

    if groupby is None:
        return ranked(members[0])
    if stored.placed is not None:  # A group may have had no coordinates at all.
        has_places = [stored.placed[some].any() for some in members]
        groups, members = pd.CategoricalDtype(groups.categories[has_places]), list(compress(members, has_places))
    table = pd.concat([ranked(some).assign(n_cells=len(some)) for some in members], ignore_index=True)
    codes = np.arange(len(members)).repeat(len(table) // len(members))
    table.insert(0, "group", pd.Categorical.from_codes(codes, dtype=groups))
    return table


@doc_params(**SHARED)
def derivatives(
    adata: AnnData,
    genes: Any = None,
    *,
    cells: Any = None,
    key: str = "relevance",
    gene_symbols: str | None = None,
    backend: BackendName = "auto",
) -> pd.DataFrame:
    """How fast genes rise along each axis of the embedding, in each cell.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance`.
    genes
        One name or several. By default all, if that makes no more than ten million rows.
    {cells, key, gene_symbols, backend}

    Returns
    -------
    A row per gene and cell, in the order asked for: cell, gene, a column per axis (such as d_UMAP1; NaN where
    undefined), and norm, which carries the weights and is what genes are ranked by.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.get.derivatives(adata, adata.var_names[0]).columns.tolist()
    ['cell', 'gene', 'd_UMAP1', 'd_UMAP2', 'norm']
    """
    stored = _anndata.load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    numbers, chosen = stored.find_genes(genes), _anndata.find_cells(adata, cells)
    if genes is None and len(numbers) * len(chosen) > _MOST_UNASKED_ROWS:
        raise ValueError(f"All genes would make {len(numbers) * len(chosen):,} rows. Name some genes, or select cells.")
    slopes = stored.derivatives(numbers, chosen).transpose(1, 0, 2).reshape(len(numbers) * len(chosen), -1)
    table = pd.DataFrame(slopes, columns=[f"d_{label}" for label in stored.axis_labels])
    table.insert(0, "cell", adata.obs_names[np.tile(chosen, len(numbers))])
    table.insert(1, "gene", _gene_labels(stored.names, numbers, numbers.repeat(len(chosen))))
    table["norm"] = stored.norms(slopes)
    return table


@doc_params(**SHARED)
def relevance_map(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 10,
    smoothing: int | None = None,
    key: str = "relevance",
    gene_symbols: str | None = None,
    backend: BackendName = "auto",
) -> pd.Series:
    """Each cell's most relevant gene of a set, as a categorical that can go into `obs`. NaN where none has a slope.

    This is the map that `gpurel.pl.relevance_map` draws.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance`.
    genes
        The set. By default the leaders overall, and those that lead in some region, however small.
    n_genes
        How many genes to choose if `genes` is not given.
    smoothing
        How many times each cell takes the label that most of its neighbours have.
        By default 2, or 0 for the method "regression", whose derivatives are smooth already.
    {key, gene_symbols, backend}

    Returns
    -------
    A label for each cell, with the genes as its categories.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.get.relevance_map(adata, n_genes=5).cat.categories.size
    5
    """
    stored = _anndata.load_relevance(adata, key, gene_symbols=gene_symbols, backend=backend)
    numbers = stored.map_genes(n_genes) if genes is None else stored.find_genes(genes)
    labels = stored.relevance_map(numbers, smoothing) if len(numbers) else np.full(adata.n_obs, -1)
    return pd.Series(_gene_labels(stored.names, numbers, labels), adata.obs_names, name=f"{key}_map")


def _gene_labels(names: pd.Index, genes: np.ndarray, labels: np.ndarray) -> pd.Categorical:
    """`labels`, which are among `genes` or -1, by name."""
    codes, categories = names[genes].factorize()
    return pd.Categorical.from_codes(relabelled(labels, genes, codes, len(names)), categories)
