"""Gene relevance for an AnnData."""

import warnings
from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from .. import _anndata, _relevance
from .._data.memory import parse_limit
from .._kernels import BackendName


def gene_relevance(
    adata: AnnData,
    basis: str = "umap",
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
    normalize: bool | float = False,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that drive an embedding, and where (Angerer et al. 2020).

    Writes `var["relevance"]`, `var["relevance_pvalue"]`, `var["relevance_fdr"]`, `obsm["relevance_top_genes"]`,
    `obsm["relevance_top_norms"]` and `uns["relevance"]`. Read them with `gpurel.get` and `gpurel.pl`.

    Parameters
    ----------
    adata
        With normalised, usually logarithmic expression, in memory, on a GPU, on disk or in Dask.
    basis
        The embedding in `obsm`, with or without "X_" in front.
    method, cutoff, backend, smooth, n_tiles, normalize, memory_limit, progress
        As in `gpurel.gene_relevance`. Cells' totals are over all genes, whatever `mask_var` is. Plots that read
        the matrix again keep to the same `memory_limit`.
    dims
        How many leading dimensions to use, 2 by default; or their columns, counted from 0. A diffusion map's
        leading dimensions begin at column 1.
    weights
        Each dimension's factor in the norms. By default a diffusion map's eigenvalues, and otherwise 1.
    layer, use_raw
        The matrix to read. By default `.raw` if there is one, and otherwise `X`.
    mask_var
        The genes to analyse: a boolean array, or such a column of `var`. The others get NaN.
    neighbors_key
        The graph, as `scanpy.pp.neighbors` names it. By default the usual one; without it, neighbours are searched for
        in `obsm["X_pca"]`, or else in components of the matrix. The regression needs them only for maps.
    key_added
        Takes the place of "relevance" in all that is written.
    copy
        Whether to return a changed copy and leave `adata` alone.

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
    expression.warn_of_counts()
    embedding = _anndata.find_embedding(adata, basis, dims)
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
        memory_limit=memory_limit,
        progress=progress,
    )
    params = {
        "neighbors_key": neighbors_key,
        "smooth": smooth,
        "n_tiles": n_tiles,
        "memory_limit": parse_limit(memory_limit),
    }
    _anndata.store_relevance(key_added, result, expression, embedding, params)
    if 2 * int((result.top_genes[:, 0] < 0).sum()) > result.n_cells:
        warnings.warn(
            "In most cells no gene changes by more than noise, so relevance says little. Check that "
            f"the embedding belongs to these cells. Genes that only set islands apart show in var['{key_added}_fdr'].",
            stacklevel=2,
        )
    return adata if copy else None
