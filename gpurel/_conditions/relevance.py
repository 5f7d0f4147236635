"""Gene relevance within each condition. It describes, and is not tested."""

from collections.abc import Callable, Iterator

import numpy as np

from .._data import Matrix, take_cells
from .._relevance.landmarks import order_along_slant

_MOST_PER_CONDITION, _MOST_IN_ALL = 10_000, 40_000
"""Of the cells that are ranked. Their rows are held in memory, and shares of so many are settled to about 0.5%."""


def rank_conditions(
    rank: Callable[[Matrix, np.ndarray], np.ndarray],
    matrix: Matrix,
    coords: np.ndarray,
    conditions: np.ndarray,
    tiles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's top genes among its own condition's cells, or -1; and 2 × genes × comparisons, their relevance.

    `rank` gives the top genes of some cells, from their rows and their indices. The relevance, in the condition and
    then in the reference, is over as many cells of each in every tile.
    """
    n_conditions = int(conditions.max()) + 1
    n_most = min(_MOST_PER_CONDITION, _MOST_IN_ALL // n_conditions)
    chosen = [_spread(np.flatnonzero(conditions == code), coords, n_most) for code in range(n_conditions)]
    ranks = list(map(rank, _rows_of(matrix, chosen), chosen))
    top_genes = np.full((len(conditions), ranks[0].shape[1]), -1, np.int32)
    top_genes[np.concatenate(chosen)] = np.concatenate(ranks)
    counts = [np.bincount(tiles[cells], minlength=tiles.max() + 1) for cells in chosen]

    def relevance(own: int, other: int) -> np.ndarray:
        shared, own_tiles = np.minimum(counts[own], counts[other]), tiles[chosen[own]]
        weights = np.repeat(shared[own_tiles] / counts[own][own_tiles], top_genes.shape[1])
        return np.bincount(ranks[own].ravel() + 1, weights, matrix.n_genes + 1)[1:] / max(shared.sum(), 1)

    return top_genes, np.array([(relevance(i, 0), relevance(0, i)) for i in range(1, n_conditions)]).transpose(1, 2, 0)


def _rows_of(matrix: Matrix, chosen: list[np.ndarray]) -> Iterator[Matrix]:
    """A matrix in memory for each set of cells, from one pass."""
    # Counts are normalised far sooner as they are summed, but that takes all of a cell's genes.
    total = matrix.total if matrix.genes is None else None
    source = Matrix.of(Matrix(matrix.storage.container, matrix.name), False, matrix.backend_name) if total else matrix
    rows, start = take_cells(source, np.concatenate(chosen)), 0
    for cells in chosen:
        yield Matrix(
            rows.lines(start, start + len(cells)).matrix(),
            matrix.name,
            normalize=total or False,
            n_embedded=matrix.n_embedded,
        )
        start += len(cells)


def _spread(cells: np.ndarray, coords: np.ndarray, n_most: int) -> np.ndarray:
    """At most so many of these cells, evenly over the embedding, whatever their order."""
    if len(cells) <= n_most:
        return cells
    return np.sort(cells[order_along_slant(coords[cells].T)[np.arange(n_most) * len(cells) // n_most]])
