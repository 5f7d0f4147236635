"""Sequencing depth as a regressor.

Normalising does not remove depth: in a shallow cell most genes are 0, whatever they are divided by. So every gene
follows an embedding along which depth changes. Depth is measured by the number of genes that a cell detects, which
counts, their logarithms and even scaled values all still show.
"""

from typing import Literal, TypeAlias

import numpy as np

from .._arrays import is_sparse, namespace, to_host
from .._data import Matrix

Depth: TypeAlias = bool | Literal["auto"]

_FEWEST_GENES = 50
"""Fewer are a panel of markers. How many of those a cell detects tells its type."""
_FULLEST = 0.99
"""In a matrix with a larger share of detected values, their number tells nothing."""
_FEWEST_ROWS = 16


def typical_depth(matrix: Matrix, depth: Depth) -> float | None:
    """About how many genes a cell detects, for `Groups.typical_depth`; or None if depth is not to be fitted.

    For a scaled matrix this takes two passes, whose counts the matrix keeps for the pass that sums.
    """
    if not isinstance(depth, bool | np.bool_) and depth != "auto":
        raise ValueError(f'depth must be True, False or "auto", not {depth!r}. Other measures of it are covariates.')
    if not depth or (depth == "auto" and matrix.n_columns < _FEWEST_GENES):
        return None
    filled = _detected_share(matrix)
    if depth == "auto" and filled >= _FULLEST:
        return None
    # Only rounding depends on this number. As a power of two, it is the same for all containers.
    return 2.0 ** round(np.log2(max(filled * matrix.n_columns, 1)))


def _detected_share(matrix: Matrix) -> float:
    """Roughly, of all values. For a scaled matrix, this also counts each cell's."""
    storage = matrix.storage
    if storage.sparse and storage.exact_offsets:
        n_stored = storage.offsets[-1] if storage.whole is None else len(storage.whole.values)
        if (filled := n_stored / matrix.n_cells / matrix.n_columns) < _FULLEST:
            return filled
    sample = matrix.sample
    filled = np.count_nonzero(sample.values) / sample.n_cells / sample.n_genes
    if filled < _FULLEST or sample.n_cells < _FEWEST_ROWS or not (sample.values < 0).any():
        return filled
    rows = sample.matrix()
    rows = rows.toarray() if is_sparse(rows) else rows
    if (above := (rows > rows.min(axis=0)).mean()) >= 0.7:
        return filled
    matrix.count_as_detected(_above_floors(matrix))
    return above


def _above_floors(matrix: Matrix) -> np.ndarray:
    """Per cell: how many values are above their gene's lowest, which is what scaling has made of 0. Two passes."""
    floors, counts = np.full(matrix.n_columns, np.inf), np.zeros(matrix.n_cells, np.int32)
    for counting in (False, True):
        for block in matrix.stored_blocks():
            values, genes = (
                block.checked(matrix.name).matrix(),
                slice(block.first_gene, block.first_gene + block.n_genes),
            )
            values = values.toarray() if is_sparse(values) else values
            if counting:
                above = values > namespace(values).asarray(floors[genes], values.dtype)
                counts[block.cells] += to_host(above.sum(axis=1, dtype=np.int32))
            else:
                floors[genes] = np.minimum(floors[genes], to_host(values.min(axis=0)))
    return counts
