"""The cells near a drawn path, and how near they need to be."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, namespace, on_device, to_host, to_host_together
from .._kernels import backend_of
from .axis import Axis
from .line import arc_lengths, resample
from .stretches import Stretches

N_POSITIONS = 512
"""A cell takes the position of the nearest of so many points along the path."""
_ENDS = 0, N_POSITIONS - 1
USUAL_WIDTH = 0.04
"""Of the diagonal of the cells' bounding box."""
_ENOUGH_CELLS, _SCANT_CELLS = 1500, 100
_WIDEST, _WIDEST_IF_SCANT = 0.25, 0.5
"""Of the path's length."""
_GROWTH = 1.15
OVERSHOOT = 0.05
"""Of the path's length. Cells that lie farther beyond an end would all pile up there, so they are left out."""
_SEARCHED_PER_KEPT = 16


class Projection(NamedTuple):
    """Per cell, from its nearest point on a line."""

    positions: np.ndarray
    distances: np.ndarray
    overshoots: np.ndarray
    """How far it lies beyond an end, as a share of the line's length."""


def project(coords: np.ndarray, corners: np.ndarray) -> Projection:
    """For dims × cells."""
    found = _Search(coords, corners)
    overshoots = np.select([found.nearest == end for end in _ENDS], [found.beyond(end) for end in _ENDS])
    return Projection(found.nearest / (N_POSITIONS - 1), np.sqrt(found.squares) * found.length, overshoots)


class _Search:
    """Each cell's nearest point on a path, in the frame in which that has the length 1. It runs where `coords` lie."""

    def __init__(self, coords: Array, corners: np.ndarray) -> None:
        self._backend, self.length = backend_of(coords), arc_lengths(corners)[-1]
        points, centre = resample(corners, N_POSITIONS), corners.mean(axis=0)
        self._points = ((points - centre).T / self.length).astype(np.float32, order="C")
        self._places = self._backend.place_cells(coords, centre, np.full(len(coords), self.length))[0]
        found = self._backend.nearest_landmarks(self._places, move(self._points, self._backend.xp), 1)
        self.nearest, self.squares = (part[:, 0] for part in found)

    def beyond(self, end: int) -> Array:
        """How far each cell lies beyond the point at one of the `_ENDS`."""
        # The direction at an end is taken over many points, since a hand wobbles.
        outward = self._points[:, end] - self._points[:, end + (-1 if end else 1) * (N_POSITIONS // 32)]
        outward /= np.linalg.norm(outward) or 1
        return self._backend.measure_along(self._places, outward) - float(outward @ self._points[:, end])

    def within(self, width: float) -> Array:
        """Per cell: its nearest point, or -1 if it lies outside a corridor of this width."""
        is_inside = self.squares <= np.float32(min(width / self.length, 1e18) ** 2)
        if width > OVERSHOOT * self.length:  # In a narrower corridor, no cell can lie too far beyond an end.
            for end in _ENDS:
                is_inside &= (self.nearest != end) | (self.beyond(end) <= OVERSHOOT)
        return self._backend.xp.where(is_inside, self.nearest, np.int32(-1))


@dataclass(eq=False)
class Corridor:
    """The cells near a drawn path. They stay where they were found, which may be a GPU, until the host needs them."""

    searched: np.ndarray | None
    """Ascending cells, or None for all."""
    points: Array
    """Per searched cell: its nearest point of the path, or -1 if it lies outside."""
    counts: np.ndarray
    """The cells at each point."""
    corners: np.ndarray
    width: float
    least_distance: float
    """From the path to the nearest cell. If that is within the usual width, any bound up to that width may stand in."""

    @cached_property
    def axis(self) -> Axis:
        inside = np.flatnonzero((points := to_host(self.points)) >= 0)
        cells = inside if self.searched is None else self.searched[inside]
        return Axis(cells, points[inside] / (N_POSITIONS - 1), self.corners, self.width)

    def stretches(self) -> tuple[Stretches, Array]:
        """`Stretches.cut` from the counts alone, and each searched cell's stretch or -1."""
        occupied, xp = np.flatnonzero(self.counts), namespace(self.points)
        stretches, firsts = Stretches.of_places(occupied / (N_POSITIONS - 1), self.counts[occupied])
        of_point = occupied[firsts].searchsorted(np.arange(N_POSITIONS + 1), "right") - 1
        of_point[-1] = -1  # The cells outside have the point -1, and so take this last entry.
        return stretches, move(of_point, xp, np.int32).take(self.points)


class Corridors:
    """The corridors of any paths among some `cells`, or all, whose `coords` are dims × cells."""

    def __init__(self, cells: np.ndarray | None, coords: Array, diagonal: float) -> None:
        self._cells, self._coords, self._diagonal = cells, coords, diagonal

    def along(self, corners: np.ndarray, width: float | None, max_cells: int | None = None) -> Corridor:
        """The cells within `width` of the path, or a sample of at most `max_cells`."""
        length = arc_lengths(corners)[-1]
        usual = min(USUAL_WIDTH * self._diagonal, _WIDEST * length)
        found, search, rate = self._search(corners, width or usual, max_cells)
        corridor = self._corridor(found, search, corners, width or usual)
        if width is None and corridor.counts.sum() < _ENOUGH_CELLS * rate:
            if found is not None:
                found, search, rate = self._search(corners, _WIDEST_IF_SCANT * length, max_cells)
            squares = to_host(search.squares[search.within(np.inf) >= 0])
            width = _widened(np.sqrt(np.sort(squares)) * length, usual, length, rate)
            corridor = self._corridor(found, search, corners, width)
        if max_cells is None or found is None or corridor.counts.sum() <= max_cells:
            return corridor
        inside = np.flatnonzero(corridor.points >= 0)
        kept = np.sort(inside[np.argpartition(self._lots[found[inside]], max_cells)[:max_cells]])
        counts = np.bincount(corridor.points[kept], minlength=N_POSITIONS)
        return replace(corridor, searched=self._in_matrix(found[kept]), points=corridor.points[kept], counts=counts)

    def count_near(self, corners: np.ndarray) -> int:
        """How many cells lie within the usual width of the path."""
        width = USUAL_WIDTH * self._diagonal
        return int(np.count_nonzero(self._search(corners, width, None)[1].within(width) >= 0))

    def _corridor(self, found: np.ndarray | None, search: _Search, corners: np.ndarray, width: float) -> Corridor:
        points, square = search.within(width), (min(width, USUAL_WIDTH * self._diagonal) / search.length) ** 2
        if width > USUAL_WIDTH * self._diagonal and len(points):
            square = search.squares.min()
        counts, square = to_host_together(backend_of(points).count_genes(points[:, None], None, N_POSITIONS), square)
        if not counts.any():
            square = _Search(self._coords, corners).squares.min()
        least_distance = float(square) ** 0.5 * search.length
        return Corridor(self._in_matrix(found), points, counts, corners, float(width), least_distance)

    def _search(
        self, corners: np.ndarray, reach: float, max_cells: int | None
    ) -> tuple[np.ndarray | None, _Search, float]:
        """The cells in a box around the path, or a sample of them; their search; and the share that was sampled."""
        if on_device(self._coords):  # A GPU searches all cells before a host has boxed them.
            return None, _Search(self._coords, corners), 1.0
        is_in_box, rate = np.ones(self._coords.shape[1], bool), 1.0
        for values, low, high in zip(self._coords, corners.min(axis=0), corners.max(axis=0), strict=True):
            is_in_box &= (values >= low - reach) & (values <= high + reach)
        if max_cells is not None:
            rate = min(1, _SEARCHED_PER_KEPT * max_cells / max(int(np.count_nonzero(is_in_box)), 1))
            is_in_box &= self._lots <= rate
        found = np.flatnonzero(is_in_box)
        return found, _Search(self._coords.take(found, axis=1), corners), rate

    def _in_matrix(self, found: np.ndarray | None) -> np.ndarray | None:
        """From columns of `coords` to cells of the matrix. None stands for all."""
        return self._cells if found is None else found if self._cells is None else self._cells[found]

    @cached_property
    def _lots(self) -> np.ndarray:
        """Samples take the cells with the lowest lots, so that a growing path keeps most of its cells."""
        return np.random.default_rng(0).random(len(self._coords[0]), np.float32)


def _widened(distances: np.ndarray, width: float, length: float, rate: float) -> float:
    """Widen a corridor until it has enough cells, or they thin out as at the edge of a branch. `distances` ascend."""
    while (n_cells := np.searchsorted(distances, width, "right")) < _ENOUGH_CELLS * rate:
        is_scant = n_cells < _SCANT_CELLS * rate
        wider = min(_GROWTH * width, (_WIDEST_IF_SCANT if is_scant else _WIDEST) * length)
        # In an even sheet of cells, their number grows as the width does. Half of that marks an edge.
        gained = np.searchsorted(distances, _GROWTH**2 * width, "right") - n_cells
        if wider <= width or (not is_scant and gained < n_cells * (_GROWTH**2 - 1) / 2):
            break
        width = wider
    return width
