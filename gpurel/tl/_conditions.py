"""Gene relevance between conditions, for an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _anndata, _relevance
from .._arrays import to_host
from .._checks import check_coords
from .._data import Matrix, Normalize, take_cells
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._relevance.bins import hex_bins
from .._relevance.comparison import contrast_conditions
from .._relevance.compute import RELEVANCE_PARAMS


@doc_params(**SHARED, **RELEVANCE_PARAMS)
def compare_conditions(
    adata: AnnData,
    condition: str,
    *,
    basis: str = "umap",
    groups: Sequence[Any] | None = None,
    reference: Any = None,
    gridsize: int | None = None,
    method: _relevance.Method = "regression",
    cutoff: int | None = None,
    dims: int | Sequence[int] | None = None,
    weights: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    key_added: str = "conditions",
    backend: BackendName = "auto",
    progress: bool | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Compute gene relevance for each condition from its own cells, and test which genes' gradients differ.

    The conditions must mix on the embedding. Read the result with `gpurel.get.compare_conditions`.

    Parameters
    ----------
    adata
        With all conditions on one embedding. One condition's rows of the matrix are in memory at a time.
    condition
        The column of `obs` that holds them.
    {basis}
    groups
        The conditions to compare. By default all.
    reference
        The one that each other is compared with. By default the first.
    gridsize
        How many shared bins lie along the embedding. By default 6 to 30, by the size of the smallest condition.
    {method, cutoff, dims}
    weights
        Each dimension's factor in the norms. By default a diffusion map's eigenvalues, and otherwise 1.
    {layer, use_raw, mask_var, normalize, key_added, backend, progress, copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes `uns["conditions"]`, with the tests, and each cell's condition
    and top genes in `obsm["conditions_codes"]` and `obsm["conditions_top_genes"]`.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(2000, 100).to_anndata()
    >>> adata.obs["batch"] = ["a", "b"] * 1000
    >>> gpurel.tl.compare_conditions(adata, "batch")
    >>> int(gpurel.get.compare_conditions(adata)["significant"].sum())
    0
    """
    _anndata.check_writable(adata, key_added, _anndata.StoredConditions.TOOL, copy)
    adata = adata.copy() if copy else adata
    expression = _anndata.find_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize)
    embedding = _anndata.find_embedding(adata, basis, dims)
    labels = _anndata.find_conditions(adata, condition, groups, reference)
    members = [np.flatnonzero(labels.codes == code) for code in range(len(labels.categories))]
    if gridsize is None:
        gridsize = int(np.clip(np.sqrt(min(map(len, members))) / 2, 6, 30))
    coords = check_coords(embedding.coords, adata.n_obs, np).T
    bins, matrix = hex_bins(coords, gridsize), Matrix.of(expression.matrix, False, backend)

    def rank(cells: np.ndarray) -> np.ndarray:
        result = _relevance.gene_relevance(
            take_cells(matrix, cells).matrix(),
            coords[cells],
            method,
            _anndata.find_component_neighbors(adata, backend, cells),
            cutoff,
            embedding.weights if weights is None else weights,
            backend,
            progress=progress,
        )
        return to_host(result.top_genes)

    ranks = np.concatenate([rank(cells) for cells in members])
    top_genes = np.full((adata.n_obs, ranks.shape[1]), -1, np.int32)
    top_genes[np.concatenate(members)] = ranks
    contrasts = [contrast_conditions(matrix, coords, top_genes, cells, members[0], bins) for cells in members[1:]]
    params = {"condition": condition, "gridsize": gridsize, "method": method, "cutoff": ranks.shape[1]}
    _anndata.store_conditions(key_added, labels, top_genes, contrasts, expression, embedding, params)
    return adata if copy else None
