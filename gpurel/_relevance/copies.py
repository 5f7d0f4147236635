"""Cells that are in the data twice. Their noise repeats at one place, and would pass for a pattern."""

import numpy as np

from .._arrays import Array, namespace
from .._kernels import backend_of
from .._kernels.interface import CellStats

_FEWEST_VALUES = 5
"""Rows with fewer non-zero values can be equal by chance."""
MOST_APART = 0.1
"""An embedding puts copies beside each other, and not at one point. This is in positions, which run from −1 to 1."""
_FEWEST_VALUES_APART, _MOST_ALIKE = 20, 10
"""Rows that lie apart need this many values to be copies. More than so many equal rows are a region of one value."""


def has_equal_rows(cells: CellStats) -> bool:
    return backend_of(cells.hashes).has_equal_rows(cells, _FEWEST_VALUES)


def find_copies(cells: CellStats | None, positions: Array, order: Array, most_apart: float) -> Array:
    """All but the first in `order` of each set of cells with the same row at about the same position."""
    xp = namespace(order)
    if cells is None or not has_equal_rows(cells):
        return order[:0]
    # Cells at one position follow each other in `order`, and a stable sort keeps them so.
    order = order[cells.n_detected[order] >= _FEWEST_VALUES]
    order = order[xp.argsort(cells.hashes[order], kind="stable")]
    hashes, earlier, later = cells.hashes[order], order[:-1], order[1:]
    n_alike = xp.searchsorted(hashes, hashes[1:], side="right") - xp.searchsorted(hashes, hashes[1:])
    reach = most_apart * ((cells.n_detected[later] >= _FEWEST_VALUES_APART) & (n_alike <= _MOST_ALIKE))
    is_near = xp.abs(positions[:, earlier] - positions[:, later]).max(axis=0) <= reach
    return later[(hashes[:-1] == hashes[1:]) & is_near].astype(np.int64)
