"""Hexagonal bins over two dimensions of an embedding, on the host."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_count

_ROW_SPACING = np.sqrt(3) / 2
"""In widths of a hexagon."""


@dataclass(frozen=True, eq=False)
class HexBins:
    """The hexagons that hold a cell. They are regular in the embedding's units, and stand on a corner."""

    of_cell: np.ndarray
    """Each cell's bin."""
    centres: np.ndarray
    """Bins × 2."""
    width: float
    """Between opposite sides, and so between neighbouring centres."""

    def __len__(self) -> int:
        return len(self.centres)

    def corners(self) -> np.ndarray:
        """Bins × 6 × 2: the outlines."""
        angles = np.pi / 6 + np.arange(6) * np.pi / 3
        return self.centres[:, None] + self.width / np.sqrt(3) * np.column_stack([np.cos(angles), np.sin(angles)])

    def outline(self, chosen: np.ndarray) -> np.ndarray:
        """Sides × 2 × 2: the ends of those sides of the `chosen` bins (a mask) that no two of them share."""
        corners = self.corners()[chosen]
        sides = np.stack([corners, np.roll(corners, 1, axis=1)], axis=2).reshape(-1, 2, 2)
        middles = np.rint((sides.mean(axis=1) - self.centres[0]) / self.width * [4, 2 / _ROW_SPACING])
        _, first, counts = np.unique(middles, axis=0, return_index=True, return_counts=True)
        return sides[first[counts == 1]]

    def counts(self, cells: Any = slice(None)) -> np.ndarray:
        """Per bin: how many of these cells (a mask or indices; by default all) it holds."""
        return np.bincount(self.of_cell[cells], minlength=len(self))

    def means(self, values: np.ndarray, cells: Any = slice(None)) -> np.ndarray:
        """Per bin: the mean over these cells of `values`, which has one entry for every cell. NaN without cells."""
        counts = self.counts(cells)
        sums = np.bincount(self.of_cell[cells], values[cells], minlength=len(self))
        return np.divide(sums, counts, out=np.full(len(self), np.nan), where=counts > 0)


def hex_bins(coords: np.ndarray, gridsize: int = 30) -> HexBins:
    """Bin cells × 2 coordinates, with `gridsize` hexagons along the longer side.

    Further dimensions are ignored, and a single one gives a row of bins.
    """
    gridsize = check_count("gridsize", gridsize, 1, 2000)
    x = coords[:, 0].astype(np.float64)
    y = coords[:, 1].astype(np.float64) if coords.shape[1] > 1 else np.zeros_like(x)
    origin = np.array([x.min(), y.min()])
    width = float(max(np.ptp(x), np.ptp(y))) / gridsize or 1.0
    x, y = (x - origin[0]) / width, (y - origin[1]) / (2 * _ROW_SPACING * width)

    # Even and odd rows each form a rectangular lattice; a cell takes the nearer of its two closest points.
    to_even = (x - np.rint(x)) ** 2 + 3 * (y - np.rint(y)) ** 2
    to_odd = (x - np.floor(x) - 0.5) ** 2 + 3 * (y - np.floor(y) - 0.5) ** 2
    odd = to_odd < to_even
    shift = np.where(odd, 0, 0.5)
    places = (2 * (y + shift).astype(np.int64) + odd) * (gridsize + 2) + (x + shift).astype(np.int64)

    occupied = np.bincount(places) > 0
    rows, columns = np.divmod(np.flatnonzero(occupied), gridsize + 2)
    centres = origin + width * np.column_stack([columns + rows % 2 / 2, rows * _ROW_SPACING])
    return HexBins((np.cumsum(occupied) - 1)[places], centres, width)
