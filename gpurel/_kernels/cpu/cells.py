"""The steps between the coordinates and the groups, and between the ranks and the shares."""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..interface import CellStats, Extent
from ..jit import kernel
from ..threads import run

_GRAIN = 2**18


def measure_extent(coords: Array, n_sampled: int) -> Extent:
    sample = coords[:, np.arange(n_sampled) * coords.shape[1] // n_sampled]
    with np.errstate(invalid="ignore", over="ignore"):
        return Extent(coords.min(axis=1), coords.max(axis=1), coords.mean(axis=1), sample)


def place_cells(coords: Array, centre: np.ndarray, units: np.ndarray) -> tuple[Array, Array]:
    by_dim, by_cell = np.empty(coords.shape, np.float32), np.empty(coords.shape[::-1], np.float32)
    arrays = (np.ascontiguousarray(array) for array in (coords, centre, units))
    run(_place_cells, len(by_cell), *arrays, by_dim, by_cell, grain=_GRAIN)
    return by_dim, by_cell


@kernel
def _place_cells(
    start: int, stop: int, coords: Array, centre: Array, units: Array, by_dim: Array, by_cell: Array
) -> None:
    for cell in range(np.uint64(start), np.uint64(stop)):
        for dim in range(len(coords)):
            by_dim[dim, cell] = by_cell[cell, dim] = (coords[dim, cell] - centre[dim]) / units[dim]


def measure_along(positions: Array, direction: np.ndarray) -> Array:
    along = np.zeros(positions.shape[1])
    for values, factor in zip(positions, direction, strict=True):
        along += values * factor
    return along


def sample_evenly(positions: Array, order: Array, size: int) -> np.ndarray:
    return positions.take(order[(2 * np.arange(size) + 1) * len(order) // (2 * size)], axis=1)


def has_equal_rows(cells: CellStats, fewest_values: int) -> bool:
    hashes = cells.hashes[cells.n_detected >= fewest_values]
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def share_blends(nearest: Array, squares: Array) -> tuple[Array, Array]:
    labels = np.empty(len(nearest), np.int32)
    run(_share_blends, len(labels), nearest, squares, labels, grain=_GRAIN)
    return labels, squares


@kernel
def _share_blends(start: int, stop: int, nearest: Array, squares: Array, labels: Array) -> None:
    one, tiny = np.float32(1), np.float32(1e-37)
    for cell in range(np.uint64(start), np.uint64(stop)):
        second, third = squares[cell, 0] / (squares[cell, 1] + tiny), squares[cell, 0] / (squares[cell, 2] + tiny)
        first = one / (one + second + third)
        squares[cell, 0], squares[cell, 1], squares[cell, 2] = first, first * second, first * third
        labels[cell] = nearest[cell, 0]


def append_depth(regressors: Array, n_detected: Array, typical: float) -> Array:
    depth = np.log(np.maximum(n_detected, 1).astype(np.float32) / np.float32(typical))
    found = np.empty((len(depth), regressors.shape[1] + 2), np.float32)
    for i, column in enumerate([*regressors.T, depth, depth * depth]):
        found[:, i] = column
    return found


def count_genes(top_genes: Array, cells: Array | None, n_genes: int) -> Array:
    rows, n_cells = np.ascontiguousarray(top_genes, np.int32), len(top_genes if cells is None else cells)
    return np.sum(run(_count_genes, n_cells, rows, cells, n_genes, grain=_GRAIN), axis=0)[:n_genes]


@kernel
def _count_genes(start: int, stop: int, top_genes: Array, cells: Any, n_genes: int) -> Array:
    counts = np.zeros(n_genes + 1, np.int64)  # The last takes -1.
    for visit in range(start, stop):
        cell = visit if cells is None else cells[visit]
        for place in range(top_genes.shape[1]):
            counts[min(np.uint32(top_genes[cell, place]), np.uint32(n_genes))] += 1
    return counts
