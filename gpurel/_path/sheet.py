"""The cells that a path may run through."""

from functools import cached_property
from types import ModuleType
from typing import Any, Self

import numpy as np

from .._arrays import Array, move, to_host, to_host_together
from .._checks import (
    as_array,
    check_coords,
    check_selection,
    convert_coords,
    count_outermost,
    placed_bounds,
    placed_cells,
)
from .._kernels import Backend
from .._messages import say
from .corridor import Corridors
from .locate import FAR_SHARE, Locator

_STRAYS = 0.001
"""This share of the cells on each side, and at least two, do not count for the size of the embedding."""


class Sheet:
    """Some `cells`, ascending and on the host, or None for all; with their `coords`: dims × cells, on either side."""

    def __init__(self, cells: np.ndarray | None, coords: Array) -> None:
        self._cells, self.coords, self.n_cells = cells, coords, coords.shape[1]
        self._locator: Locator | None = None

    @classmethod
    def of(cls, coords: Any, n_cells: int, chosen: Any, xp: ModuleType = np) -> Self:
        """The `chosen` cells, less those without coordinates and those that lie absurdly far from the rest."""
        coords = as_array(coords)
        if chosen is None and (whole := cls._of_all(coords, n_cells, xp)) is not None:
            return whole
        if coords.dtype.kind == "f" and coords.size == n_cells:  # A pseudotime is infinite off the root's island.
            coords = move(coords, xp)
            coords = xp.where(xp.isinf(coords), np.nan, coords)
        coords = check_coords(move(coords, xp), n_cells, xp, missing_ok=True)
        is_placed = placed_cells(coords.T)
        is_used, n_chosen = np.ones(n_cells, bool) if is_placed.all() else to_host(is_placed), n_cells
        if chosen is not None:
            is_chosen = np.zeros(n_cells, bool)
            is_chosen[check_selection(chosen, n_cells, "cells", np)] = True
            is_used, n_chosen = is_used & is_chosen, int(np.count_nonzero(is_chosen))
        if not len(cells := np.flatnonzero(is_used)):
            raise ValueError("None of the chosen cells has coordinates or a pseudotime. Choose other cells.")
        if len(cells) < n_chosen:
            say(f"Left out of the path: {n_chosen - len(cells):,} cells with no position, or one far from all others.")
        return cls(cells, coords if len(cells) == n_cells else coords.take(move(cells, xp), axis=1))

    @classmethod
    def _of_all(cls, given: Array, n_cells: int, xp: ModuleType) -> Self | None:
        """All cells, unless some must be left out. One sort of each axis tells that, and gives the `bounds` too."""
        sheet = cls(None, convert_coords(given, n_cells, xp))
        from_ends = [0, count_outermost(n_cells), _count_strays(n_cells)]
        n_sent = max(from_ends) + 1
        ordered = [xp.sort(values) for values in sheet.coords]
        ends = np.array(to_host_together(*(one[:n_sent] for one in ordered), *(one[-n_sent:] for one in ordered)))
        lows, highs = ends[: len(ordered)], ends[len(ordered) :, ::-1]
        extremes, inner, sheet.bounds = np.array([lows, highs]).transpose(2, 0, 1)[from_ends]
        if not np.isfinite(extremes).all():  # NaN sorts last.
            return None
        lowest, highest = placed_bounds(*inner)
        return sheet if (lowest <= extremes[0]).all() and (extremes[1] <= highest).all() else None

    def where(self, mask: np.ndarray) -> Self:
        return type(self)(self.cells[mask], self.host_coords.compress(mask, axis=1))

    @property
    def n_dims(self) -> int:
        return len(self.coords)

    @cached_property
    def cells(self) -> np.ndarray:
        return np.arange(self.n_cells) if self._cells is None else self._cells

    @cached_property
    def host_coords(self) -> np.ndarray:
        return to_host(self.coords)

    @cached_property
    def bounds(self) -> np.ndarray:
        """2 × dims: the lowest and the highest coordinates, but for a few strays."""
        n_strays = _count_strays(self.n_cells)
        return np.sort(self.host_coords, axis=1)[:, [n_strays, -1 - n_strays]].T

    @cached_property
    def diagonal(self) -> float:
        if not (diagonal := float(np.linalg.norm(self.bounds[1] - self.bounds[0]))):
            raise ValueError("All cells lie at one point of the embedding, so no path runs through them. Check coords.")
        return diagonal

    @property
    def spacing(self) -> float:
        """About how far apart evenly spread cells would be, as a share of the diagonal."""
        return self.n_cells ** (-1 / self.n_dims)

    @property
    def far(self) -> float:
        """A point with no cell within this distance lies in empty space."""
        return max(FAR_SHARE, self.spacing) * self.diagonal

    @cached_property
    def corridors(self) -> Corridors:
        return Corridors(self._cells, self.coords, self.diagonal)

    def locator(self, backend: Backend, index: bool) -> Locator:
        """It numbers the cells from 0, as `coords` does."""
        self._locator = self._locator or Locator(move(self.coords, backend.xp), backend, index)
        return self._locator


def _count_strays(n_cells: int) -> int:
    return max(2, int(_STRAYS * (n_cells - 1))) if n_cells > 50 else 0


def require_near(distances: np.ndarray, extent: Sheet | Locator) -> None:
    """Refuse a path whose points, at these `distances` from the cells, never come near them or are mostly far off."""
    shares = distances / extent.diagonal
    if (
        shares.min() > max(0.05, extent.spacing / 2)
        or (shares.max() > 0.5 and np.median(shares) > 0.5)
        or shares.max() > 1e6
    ):
        spans = " × ".join(f"[{low:.6g}, {high:.6g}]" for low, high in extent.bounds.T)
        raise ValueError(
            f"The path lies far from the cells, which span {spans}. Draw it through them, or check that it was "
            "made for this embedding."
        )


def require_within(points: np.ndarray, extent: Sheet | Locator) -> None:
    """The same by the bounding box alone, before any search."""
    require_near(np.linalg.norm(points - points.clip(*extent.bounds), axis=1), extent)
