"""Cells that are in the data twice. Their noise repeats at one place, and would pass for a pattern."""

import numpy as np

from .._arrays import Array, namespace
from .._kernels.interface import CellStats

_FEWEST_VALUES = 5
"""Rows with fewer non-zero values can be equal by chance."""


def has_equal_rows(cells: CellStats) -> bool:
    hashes = namespace(cells.hashes).sort(cells.hashes[cells.n_detected >= _FEWEST_VALUES])
    return bool((hashes[1:] == hashes[:-1]).any())


def find_copies(cells: CellStats | None, positions: Array, order: Array) -> Array:
    """All but the first in `order` of each set of cells with the same position and the same row."""
    xp = namespace(order)
    if cells is None or not has_equal_rows(cells):
        return order[:0]
    # Cells at one position follow each other in `order`, and a stable sort keeps them so.
    order = order[cells.n_detected[order] >= _FEWEST_VALUES]
    order = order[xp.argsort(cells.hashes[order], kind="stable")]
    earlier, later = order[:-1], order[1:]
    is_copy = (cells.hashes[earlier] == cells.hashes[later]) & (positions[:, earlier] == positions[:, later]).all(
        axis=0
    )
    return later[is_copy].astype(np.int64)
