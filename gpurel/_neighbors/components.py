"""Neighbours for users who bring no graph: in the principal components of X, found block by block."""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array, move, namespace
from .._data import Matrix, dense_rows
from .graph import DEFAULT_NEIGHBORS
from .search import search

N_COMPONENTS = 50
_MOST_GENES = 2000
"""The components come from the genes of highest variance, which bounds the covariance matrix."""


def expression_neighbors(matrix: Matrix, means: np.ndarray, variances: np.ndarray) -> Array:
    genes = np.sort(np.argsort(-variances, kind="stable")[:_MOST_GENES])
    return search(_components(matrix, genes, means), DEFAULT_NEIGHBORS, matrix.backend)


def _components(matrix: Matrix, genes: np.ndarray, means: np.ndarray) -> Array:
    xp, n_cells = matrix.backend.xp, matrix.n_cells
    if min(n_cells, len(genes)) <= N_COMPONENTS:
        return xp.concatenate(list(dense_rows(matrix, genes)))
    centre = move(means[genes], xp)

    def centred() -> Iterator[Array]:
        for rows in dense_rows(matrix, genes):
            rows -= centre.astype(rows.dtype)
            yield rows.astype(np.float32, copy=False)

    if n_cells < len(genes):  # The cells' products are the smaller matrix, and have the same eigenvalues.
        rows = xp.concatenate(list(centred()))
        squares, directions = _leading((rows @ rows.T).astype(np.float64))
        return directions * xp.sqrt(xp.maximum(squares, 0)).astype(np.float32)
    scatter = xp.zeros((len(genes), len(genes)), np.float64)
    for rows in centred():
        scatter += rows.T @ rows
    axes = _leading(scatter)[1]
    return xp.concatenate([rows @ axes for rows in centred()])


def _leading(products: Array) -> tuple[Array, Array]:
    """The highest eigenvalues, and their vectors in float32."""
    xp = namespace(products)
    values, vectors = xp.linalg.eigh(products)
    return values[-N_COMPONENTS:], move(vectors[:, -N_COMPONENTS:], xp, np.float32)
