"""Each row's nearest others: from all pairs that could be near, or from those that share a leaf of some tree.

Groups that are compared at the same time share no row. So threads need no locks, and their number changes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._arrays import Array
from ..interface import padded
from ..threads import on_threads
from .launch import aligned
from .pairs import Nearest, compare, rounding
from .trees import Forest

_MOST_TREES = 32
_SETTLED = 0.003
"""No further tree is grown once one has changed less than this share of the neighbours."""


def nearest_rows(points: Array, k: int, exact: bool) -> Array:
    search = _Search(points, k)
    forest = Forest(search.points)
    if exact:
        search.compare_all(forest.grow())
    else:
        for _ in range(_MOST_TREES):
            if sum(on_threads(search.compare_within, forest.grow())) < _SETTLED * len(points) * k:
                break
    return search.nearest.rows()


class _Group(NamedTuple):
    rows: Array
    centre: Array
    offsets: Array  # Of the rows from the centre
    radius: float
    reach: float  # No row's neighbour can be farther from it


class _Search:
    def __init__(self, points: Array, k: int) -> None:
        n_rows, self._n_features = points.shape
        self.points = aligned((n_rows, padded(self._n_features)), points.dtype, zeroed=True)
        self.points[:, : self._n_features] = points
        self.nearest = Nearest.none(n_rows, k)

    def compare_within(self, rows: Array) -> int:
        return compare(self.points, self._n_features, rows, rows, True, self.nearest)

    def compare_all(self, leaves: Sequence[Array]) -> None:
        """In turn t, leaf i meets leaf i XOR t: siblings first, then cousins, so that far leaves can be ruled out."""
        on_threads(self.compare_within, leaves)
        groups = [self._describe(rows) for rows in leaves]
        for turn in range(1, 1 << (len(groups) - 1).bit_length()):
            pairs = [(group, groups[i ^ turn]) for i, group in enumerate(groups) if i < i ^ turn < len(groups)]
            on_threads(lambda pair: self._meet(*pair), pairs)

    def _describe(self, rows: Array) -> _Group:
        offsets = self.points[rows]
        centre = offsets.mean(axis=0)
        offsets -= centre
        radius = np.sqrt(np.einsum("rf,rf->r", offsets, offsets, dtype=np.float64).max())
        return _Group(rows, centre, offsets, radius, self.nearest.reach(rows).max())

    def _meet(self, first: _Group, second: _Group) -> None:
        """Compare the pairs in which either row reaches the other group, as seen along the line through both."""
        axis = second.centre.astype(np.float64) - first.centre
        gap, radii = np.linalg.norm(axis), first.radius + second.radius
        sure_gap = gap - rounding(len(axis)) * (gap + radii)
        if sure_gap - radii > max(first.reach, second.reach):
            return
        axis = (axis / (gap or 1)).astype(self.points.dtype)
        own, other = np.einsum("rf,f->r", first.offsets, axis), np.einsum("rf,f->r", second.offsets, axis)
        reaching = sure_gap + other.min() - own <= self.nearest.reach(first.rows)
        reaching_back = sure_gap + other - own.max() <= self.nearest.reach(second.rows)
        self._compare(first.rows[reaching], second.rows)
        self._compare(first.rows[~reaching], second.rows[reaching_back])

    def _compare(self, *groups: Array) -> None:
        fewer, more = sorted(groups, key=len)
        if len(fewer):
            compare(self.points, self._n_features, more, fewer, False, self.nearest)
