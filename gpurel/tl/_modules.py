"""Gene modules for an AnnData."""

from numbers import Real

from anndata import AnnData

from .. import _anndata
from .._checks import check_count
from .._docs import SHARED, doc_params


@doc_params(**SHARED)
def gene_modules(
    adata: AnnData, key: str = "relevance", *, min_correlation: float = 0.7, min_genes: int = 5, copy: bool = False
) -> AnnData | None:
    """Group the genes that have a like pattern over the embedding, or a like trend along a path.

    The number of modules is found, and genes that fit none stay out. Only the stored result is read, not the matrix.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance` or `gpurel.tl.path_ranking`.
    key
        The result whose genes to group: "relevance", "path", or another `key_added`.
    min_correlation
        How alike the patterns in a module must be, noise aside. Higher values give more and smaller modules.
    min_genes
        The size of the smallest module.
    {copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes these fields, whose names start with `key`:

    `var["relevance_module"]`
        The gene's module, from "1" for the largest, or NaN.
    `obsm["relevance_module_scores"]`
        A column per module: its genes' mean pattern at the cell's place, in standard deviations over the cells.
    `uns["relevance_modules"]`
        The settings, and what `gpurel.get.gene_modules` lists.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.tl.gene_modules(adata)
    >>> bool(adata.var.dropna(subset="relevance_module")["driver"].all())
    True
    """
    if not isinstance(min_correlation, Real) or not 0 < min_correlation < 1:
        raise ValueError(f"min_correlation must lie between 0 and 1, not {min_correlation!r}.")
    min_genes = check_count("min_genes", min_genes, 2, 1000)
    _anndata.check_modules_writable(adata, key, copy)
    adata = adata.copy() if copy else adata
    _anndata.store_modules(adata, key, float(min_correlation), min_genes)
    return adata if copy else None
