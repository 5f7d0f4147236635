"""The steps between the coordinates and the groups, and between the ranks and the shares."""

import cupy
import numpy as np

from ..._arrays import Array, move, to_host
from ..interface import CellStats, Extent
from .launch import Kernel, thread_each

_measure_extent = Kernel("cells.cu", "measure_extent")
_place_cells = Kernel("cells.cu", "place_cells")
_measure_along = Kernel("cells.cu", "measure_along")
_sample_evenly = Kernel("cells.cu", "sample_evenly")
_find_equal_rows = Kernel("cells.cu", "find_equal_rows")
_share_blends = Kernel("cells.cu", "share_blends")
_append_depth = Kernel("cells.cu", "append_depth")
_count_genes = Kernel("cells.cu", "count_genes")

_EXTENT_BLOCKS, _MOST_COUNTING_BLOCKS, _COUNTED_GENES = 160, 768, 8192


def measure_extent(coords: Array, n_sampled: int) -> Extent:
    (n_dims, n_cells), n_blocks = coords.shape, _EXTENT_BLOCKS
    found = cupy.empty((n_dims, 3 * n_blocks + n_sampled), np.float64)
    _measure_extent((), (n_blocks, n_dims), move(coords, cupy), n_cells, n_sampled, found)
    on_host = to_host(found)
    lows, highs, totals = on_host[:, : 3 * n_blocks].reshape(n_dims, 3, n_blocks).swapaxes(0, 1)
    with np.errstate(invalid="ignore", over="ignore"):
        return Extent(lows.min(axis=1), highs.max(axis=1), totals.sum(axis=1) / n_cells, on_host[:, 3 * n_blocks :])


def place_cells(coords: Array, centre: np.ndarray, units: np.ndarray) -> tuple[Array, Array]:
    (n_dims, n_cells), frame = coords.shape, cupy.asarray(np.concatenate([centre, units]))
    by_dim, by_cell = cupy.empty((n_dims, n_cells), np.float32), cupy.empty((n_cells, n_dims), np.float32)
    _place_cells((), thread_each(n_cells), move(coords, cupy), n_dims, n_cells, frame, by_dim, by_cell)
    return by_dim, by_cell


def measure_along(positions: Array, direction: np.ndarray) -> Array:
    along = cupy.empty(positions.shape[1], np.float64)
    _measure_along((), thread_each(len(along)), positions, *positions.shape, cupy.asarray(direction), along)
    return along


def sample_evenly(positions: Array, order: Array, size: int) -> np.ndarray:
    sample = cupy.empty((len(positions), size), np.float32)
    _sample_evenly((), thread_each(size), positions, *positions.shape, order, len(order), size, sample)
    return to_host(sample)


def has_equal_rows(cells: CellStats, fewest_values: int) -> bool:
    n_cells = len(cells.hashes)
    bits = (3 * n_cells // 2).bit_length()
    table = cupy.zeros(2**bits + 1, np.uint64)
    _find_equal_rows((), thread_each(n_cells), cells.hashes, cells.n_detected, n_cells, fewest_values, bits, table)
    return bool(table[-1])


def share_blends(nearest: Array, squares: Array) -> tuple[Array, Array]:
    labels = cupy.empty(len(nearest), np.int32)
    _share_blends((), thread_each(len(labels)), nearest, len(labels), squares, labels)
    return labels, squares


def append_depth(regressors: Array, n_detected: Array, typical: float) -> Array:
    found = cupy.empty((len(regressors), regressors.shape[1] + 2), np.float32)
    arguments = regressors, *regressors.shape, n_detected, np.float32(typical), found
    _append_depth((), thread_each(found.size), *arguments)
    return found


def count_genes(top_genes: Array, cells: Array | None, n_genes: int) -> Array:
    n_cells, counts = len(top_genes if cells is None else cells), cupy.zeros(n_genes, np.uint64)
    grid = min(thread_each(n_cells), _MOST_COUNTING_BLOCKS), -(-n_genes // _COUNTED_GENES)
    cells = None if cells is None else move(cells, cupy, np.int64)
    _count_genes((), grid, move(top_genes, cupy, np.int32), top_genes.shape[1], cells, n_cells, n_genes, counts)
    return counts.view(np.int64)
