"""Gene relevance for an AnnData."""

import warnings
from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from .. import _anndata, _relevance
from .._data import Normalize
from .._data.memory import parse_limit
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._relevance.compute import RELEVANCE_PARAMS
from .._sums import Depth


@doc_params(**SHARED, **RELEVANCE_PARAMS)
def gene_relevance(
    adata: AnnData,
    basis: str | None = None,
    *,
    method: _relevance.Method = "regression",
    cutoff: int | None = None,
    dims: int | Sequence[int] | None = None,
    weights: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    neighbors_key: str | None = None,
    key_added: str = "relevance",
    backend: BackendName = "auto",
    smooth: bool = True,
    n_tiles: int = 1024,
    normalize: Normalize = "auto",
    covariates: str | Sequence[str] | None = None,
    depth: Depth = "auto",
    library_key: str | None = "auto",
    independent: bool | None = None,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that drive an embedding, and where (Angerer et al. 2020).

    Read the result with `gpurel.get` and `gpurel.pl`.

    Parameters
    ----------
    {adata, basis, method, cutoff, dims}
    weights
        Each dimension's factor in the norms. By default a diffusion map's eigenvalues, and otherwise 1.
    {layer, use_raw, mask_var}
    neighbors_key
        The graph, as `scanpy.pp.neighbors` names it. By default the usual one; without it, neighbours are searched for
        in `obsm["X_pca"]`, or else in components of the matrix. The regression needs them only to smooth a map.
    {key_added, backend, smooth, n_tiles, normalize, covariates, depth, library_key, independent}
    {memory_limit, progress, copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes these fields:

    `var["relevance"]`
        The share of cells that have the gene among their top genes.
    `var["relevance_pvalue"]`, `var["relevance_fdr"]`
        Whether the gene varies along the embedding at all, beyond depth and covariates.
    `var["relevance_explained"]`
        The share of the gene's variance that the embedding explains, less noise.
    `obs["relevance_island"]`
        The separate piece of the embedding that the cell lies in, from "1" for the largest. `gpurel.get.markers` tells
        what sets each apart.
    `obsm["relevance_top_genes"]`, `obsm["relevance_top_norms"]`
        Each cell's top genes, best first, and their norms.
    `uns["relevance"]`
        The settings and the fit. A few more fields that start with "relevance_" tie it to the cells and genes.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> bool(adata.var.nlargest(10, "relevance")["driver"].all())
    True
    """
    _anndata.check_writable(adata, key_added, _anndata.StoredRelevance.TOOL, copy)
    adata = adata.copy() if copy else adata
    expression = _anndata.find_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize)
    embedding = _anndata.find_embedding(adata, basis, dims, use_z=True)
    sections, table = _anndata.find_sections(adata, library_key, embedding), _anndata.find_covariates(adata, covariates)
    independent = embedding.is_independent(independent)
    result = _relevance.gene_relevance(
        expression.matrix,
        embedding.coords,
        method,
        _anndata.find_graph(adata, neighbors_key, backend),
        cutoff,
        embedding.weights if weights is None else weights,
        backend,
        smooth=smooth,
        n_tiles=n_tiles,
        covariates=table,
        depth=depth,
        library_key=sections,
        independent=independent,
        memory_limit=memory_limit,
        progress=progress,
    )
    params = {
        "neighbors_key": neighbors_key,
        "smooth": smooth,
        "n_tiles": n_tiles,
        "memory_limit": parse_limit(memory_limit),
        "covariates": None if table is None else table.columns.to_numpy(object),
        "library_key": None if sections is None else _anndata.section_column(adata, library_key, embedding),
        "independent": bool(independent),
    }
    _anndata.store_relevance(key_added, result, expression, embedding, params)
    if 2 * int((result.top_genes[:, 0] >= 0).sum()) < result.n_placed:
        warnings.warn(
            "In most cells no gene changes by more than noise, so relevance says little. Check that "
            "the embedding belongs to these cells. gpurel.get.markers lists the genes that set islands apart.",
            stacklevel=2,
        )
    return adata if copy else None
