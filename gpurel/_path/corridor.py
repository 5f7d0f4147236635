"""The cells near a drawn path, and how near they need to be."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, move, to_host_together
from .._kernels import backend_of
from .axis import Axis
from .line import arc_lengths, resample

N_POSITIONS = 512
"""A cell takes the position of the nearest of so many points along the path."""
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
    line = _Line(corners)
    return line.projection(coords, *line.search(coords))


class _Line:
    """A path's points, in the frame in which it has the length 1."""

    def __init__(self, corners: np.ndarray) -> None:
        points, self.length = resample(corners, N_POSITIONS), arc_lengths(corners)[-1]
        self._centre = points.mean(axis=0)
        self._landmarks = self._scaled(points.T)

    def search(self, coords: Array) -> list[np.ndarray]:
        """Per cell, on the host: its nearest point and the squared distance. The search runs where `coords` lie."""
        backend = backend_of(coords)
        places = backend.place_cells(coords, self._centre, np.full(len(coords), self.length))[0]
        found = backend.nearest_landmarks(places, move(self._landmarks, backend.xp), 1)
        return [part[:, 0] for part in to_host_together(*found)]

    def projection(self, coords: np.ndarray, nearest: np.ndarray, squares: np.ndarray, cells: Any = None) -> Projection:
        """From what `search` found for all cells of `coords`, or for these."""
        landmarks, overshoots = self._landmarks, np.zeros(len(nearest), np.float32)
        # The direction at an end is taken over many points, since a hand wobbles.
        for end, inner in ((0, N_POSITIONS // 32), (N_POSITIONS - 1, N_POSITIONS - 1 - N_POSITIONS // 32)):
            outward, at_end = landmarks[:, end] - landmarks[:, inner], np.flatnonzero(nearest == end)
            places = self._scaled(coords[:, at_end if cells is None else cells[at_end]])
            overshoots[at_end] = outward @ (places - landmarks[:, end, None]) / (np.linalg.norm(outward) or 1)
        return Projection(nearest / (N_POSITIONS - 1), np.sqrt(squares) * self.length, overshoots)

    def _scaled(self, coords: np.ndarray) -> np.ndarray:
        return ((coords - self._centre[:, None]) / self.length).astype(np.float32, order="C")


class Corridors:
    """The corridors of any paths among some `cells`, whose `coords` are dims × cells, and may be `on_device` too."""

    def __init__(self, cells: np.ndarray, coords: np.ndarray, diagonal: float, on_device: Array | None) -> None:
        self._cells, self._coords, self._diagonal, self._on_device = cells, coords, diagonal, on_device

    def along(self, corners: np.ndarray, width: float | None, max_cells: int | None) -> tuple[Axis, float]:
        """The cells within `width` of the path, or a sample of at most `max_cells`, and the distance of the nearest."""
        length = arc_lengths(corners)[-1]
        usual = min(USUAL_WIDTH * self._diagonal, _WIDEST * length)
        found, projection, rate = self._search(corners, width or usual, max_cells)
        if width is None:
            width = usual
            if np.count_nonzero(is_inside(projection, usual)) < _ENOUGH_CELLS * rate:
                found, projection, rate = self._search(corners, _WIDEST_IF_SCANT * length, max_cells)
                width = _widened(np.sort(projection.distances[is_inside(projection, np.inf)]), usual, length, rate)
        inside = np.flatnonzero(is_inside(projection, width))
        if max_cells is not None and len(inside) > max_cells:
            inside = np.sort(inside[np.argpartition(self._lots[found[inside]], max_cells)[:max_cells]])
        axis = Axis(self._cells[found[inside]], projection.positions[inside], corners, float(width))
        return axis, float((projection if len(found) else project(self._coords, corners)).distances.min())

    def count_near(self, corners: np.ndarray) -> int:
        """How many cells lie within the usual width of the path."""
        width = USUAL_WIDTH * self._diagonal
        return int(is_inside(self._search(corners, width, None)[1], width).sum())

    def _search(self, corners: np.ndarray, reach: float, max_cells: int | None) -> tuple[np.ndarray, Projection, float]:
        """The cells in a box around the path, or a sample of them; their projection; and the share that was sampled."""
        if self._on_device is not None and max_cells is None:  # A GPU projects all cells before a host has boxed them.
            line = _Line(corners)
            nearest, squares = line.search(self._on_device)
            found = np.flatnonzero(
                squares <= max(np.float32(min(1.001 * reach / line.length, 1e18) ** 2), squares.min())
            )
            return found, line.projection(self._coords, nearest[found], squares[found], found), 1.0
        is_in_box, rate = np.ones(len(self._cells), bool), 1.0
        for values, low, high in zip(self._coords, corners.min(axis=0), corners.max(axis=0), strict=True):
            is_in_box &= (values >= low - reach) & (values <= high + reach)
        if max_cells is not None:
            rate = min(1, _SEARCHED_PER_KEPT * max_cells / max(int(np.count_nonzero(is_in_box)), 1))
            is_in_box &= self._lots <= rate
        found = np.flatnonzero(is_in_box)
        return found, project(self._coords.take(found, axis=1), corners), rate

    @cached_property
    def _lots(self) -> np.ndarray:
        """Samples take the cells with the lowest lots, so that a growing path keeps most of its cells."""
        return np.random.default_rng(0).random(len(self._cells), np.float32)


def is_inside(projection: Projection, width: float) -> np.ndarray:
    return (projection.distances <= width) & (projection.overshoots <= OVERSHOOT)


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
