"""The k nearest neighbours, by three metrics that all reduce to the Euclidean."""

from typing import Literal

import numpy as np

from .._arrays import Array, Container, namespace
from .._checks import check_choice, check_count
from .._data import Matrix, dense_rows
from .._kernels import Backend, BackendName
from .graph import DEFAULT_NEIGHBORS, MAX_NEIGHBORS

_MOST_FEATURES_AT_SCALE, _MOST_VALUES = 256, 2**29


def nearest_neighbors(
    data: Container,
    k: int = DEFAULT_NEIGHBORS,
    metric: Literal["euclidean", "cosine", "rankcor"] = "euclidean",
    *,
    exact: bool | None = None,
    backend: BackendName = "auto",
) -> Array:
    """Find each cell's nearest other cells.

    Parameters
    ----------
    data
        Cells × features, usually principal components. It is made dense.
    k
        How many, up to 128. With no more than `k` cells, each gets all the others.
    metric
        "euclidean", "cosine" or "rankcor", which is Spearman's rank correlation, as in the gene relevance paper.
    exact
        By default the search is exact up to 100,000 cells on the CPU and 2,000,000 on a GPU, and approximate above.
        A GPU without cuML always searches exactly.
    backend
        "auto" takes the GPU where CuPy has one, else the CPU.

    Returns
    -------
    Cells × k indices, int32, nearest first; a CuPy array on the GPU backend. Which of more than `k` identical cells
    are listed may differ between backends.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.nearest_neighbors([[0.0], [1.0], [3.0]], k=1, backend="cpu").ravel().tolist()
    [1, 0, 1]
    """
    check_choice("metric", metric, ("euclidean", "cosine", "rankcor"))
    k = check_count("k", k, 1, MAX_NEIGHBORS)
    matrix = Matrix.of(Matrix(data, "data"), False, backend)
    if matrix.n_genes > _MOST_FEATURES_AT_SCALE and matrix.n_cells * matrix.n_genes > _MOST_VALUES:
        raise ValueError(
            f"data is {matrix.n_cells:,} × {matrix.n_genes:,}, too large to search as it is. "
            "Pass its principal components."
        )
    parts = dense_rows(matrix, np.arange(matrix.n_genes))
    if metric == "rankcor":
        parts = map(_centred_ranks, parts)
    if metric != "euclidean":
        parts = map(_directions, parts)
    return search(matrix.backend.xp.concatenate(list(parts)), k, matrix.backend, exact)


def search(points: Array, k: int, backend: Backend, exact: bool | None = None) -> Array:
    if len(points) < 2:
        raise ValueError("A single cell has no neighbours. Pass at least two.")
    exact = len(points) <= backend.EXACT_SEARCH_CELLS if exact is None else exact
    return backend.nearest_rows(points, min(k, len(points) - 1), exact)


def _centred_ranks(rows: Array) -> Array:
    """Twice the ranks along each row, less their mean. Equal values share a rank."""
    xp = namespace(rows)
    order = xp.argsort(rows, axis=1)
    ordered = xp.take_along_axis(rows, order, axis=1)
    opens = xp.ones(rows.shape, bool)
    opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    edges = xp.concatenate([xp.flatnonzero(opens), xp.full(1, rows.size, np.int64)])
    run_ranks = 2 * (edges[:-1] % rows.shape[1]) + xp.diff(edges) - rows.shape[1]
    ranks = xp.empty_like(rows)
    ranks[xp.arange(len(rows))[:, None], order] = run_ranks[xp.cumsum(opens).reshape(rows.shape) - 1]
    return ranks


def _directions(rows: Array) -> Array:
    """Unit vectors. Rows of zeros point along an added axis, at right angles to all others."""
    xp = namespace(rows)
    lengths = xp.sqrt(xp.square(rows).sum(axis=1, keepdims=True))
    return xp.concatenate([rows / xp.where(lengths > 0, lengths, 1), (lengths == 0).astype(rows.dtype)], axis=1)
