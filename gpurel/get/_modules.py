"""The table of gene modules."""

import pandas as pd
from anndata import AnnData

from .._anndata import load_modules
from .._checks import check_count
from .._docs import SHARED, doc_params


@doc_params(**SHARED)
def gene_modules(
    adata: AnnData, key: str = "relevance", *, n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """The genes of each module, the leading ones first.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_modules`.
    key
        The result whose genes were grouped: "relevance", "path", or another `key_added`.
    n_genes
        How many genes to list for each module. By default all.
    {gene_symbols}

    Returns
    -------
    A row per gene that is in a module: module, gene, its correlation with the module's score over the cells, and
    the module's n_genes. The cells' scores are in `obsm["relevance_module_scores"]`.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.tl.gene_modules(adata)
    >>> gpurel.get.gene_modules(adata, n_genes=3).columns.tolist()
    ['module', 'gene', 'correlation', 'n_genes']
    """
    table = load_modules(adata, key, gene_symbols).table
    modules = table.groupby("module", observed=True)["gene"]
    table = table.assign(n_genes=modules.transform("size"))
    if n_genes is None:
        return table
    return table[modules.cumcount() < check_count("n_genes", n_genes, 1)].reset_index(drop=True)
