"""Path ranking for an AnnData."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from .. import _anndata
from .._data import Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._path import Score
from .._path.compute import PATH_PARAMS


@doc_params(**SHARED, **PATH_PARAMS)
def path_ranking(
    adata: AnnData,
    path: Any,
    basis: str | None = None,
    *,
    groupby: str | None = None,
    score: Score = "fft",
    n_points: int = 512,
    lag: int = 22,
    width: float | None = None,
    dims: int | Sequence[int] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    key_added: str = "path",
    backend: BackendName = "auto",
    copy: bool = False,
) -> AnnData | None:
    """Rank genes by how slowly they vary along a path through an embedding, as SlowMoMan does.

    Read the result with `gpurel.get.path` and `gpurel.pl.path_overview`.

    Parameters
    ----------
    {adata}
    path
        Corners × dimensions; a saved path or a table of points, by its file name; what SlowMoMan exported, as a
        string or a file; or with `groupby`, the clusters to pass through.
    basis
        The embedding in `obsm`, with or without "X_". By default that of a saved path, or else "umap".
    groupby
        The column of `obs` that holds the clusters which `path` lists.
    {score, n_points, lag, width, dims, layer, use_raw, mask_var, normalize, key_added, backend, copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes each gene's `var["path_score"]`, `var["path_direction"]` and
    `var["path_peak"]`, each used cell's `obs["path_position"]`, and the path and its settings in `uns["path"]`.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> bool(adata.var.nlargest(3, "path_score")["driver"].all())
    True
    """
    _anndata.check_writable(adata, key_added, _anndata.StoredPath.TOOL, copy)
    adata = adata.copy() if copy else adata
    expression = _anndata.find_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize)
    corners, embedding = _anndata.find_path(adata, path, basis, dims, groupby)
    settings = {"score": score, "n_points": n_points, "lag": lag, "width": width, "backend": backend}
    ranking = _anndata.rank_path(expression, embedding, corners, **settings)
    _anndata.store_path(key_added, ranking, expression, embedding)
    return adata if copy else None
