"""Scanning a block, and taking some of its genes."""

from dataclasses import replace

import cupy
import numpy as np

from ..._arrays import Array, allocate, move, to_host
from ..block import Block
from ..interface import CELL_STAT_TYPES, CellStats, Scan, genes_of_columns, padded
from .launch import (
    INDEX_TYPES,
    VALUE_TYPES,
    Kernel,
    block_arrays,
    block_types,
    index_type,
    thread_each,
    value_type,
    warp_each,
)

_widen_indptr = Kernel("reading.cu", "widen_indptr", (INDEX_TYPES,))
_scan = Kernel("reading.cu", "scan", (VALUE_TYPES, INDEX_TYPES))
_sort_indices = Kernel("reading.cu", "sort_indices", (VALUE_TYPES, INDEX_TYPES))
_median_of_positive = Kernel("reading.cu", "median_of_positive")
_count_chosen = Kernel("reading.cu", "count_chosen", (INDEX_TYPES,))
_extract = Kernel("reading.cu", "extract", (VALUE_TYPES, INDEX_TYPES, VALUE_TYPES))
_densify = Kernel("reading.cu", "densify", (VALUE_TYPES, INDEX_TYPES))

_MOST_BLOCKS = 4096
"""Enough to fill any GPU, with few atomic operations."""
SORTING_BYTES = 40 * 2**10


def widen_indptr(indptr: Array) -> tuple[Array, int | None]:
    indptr = move(indptr, cupy, np.int32 if indptr.dtype == np.int32 else np.int64)
    wide, found = allocate(cupy, (indptr.shape, np.int64), ((2,), np.int64), zeroed=True)
    _widen_indptr((index_type(indptr),), thread_each(len(indptr)), indptr, len(indptr), wide, found)
    falls, last = to_host(found).tolist()
    return wide, None if falls else last


def scan(block: Block) -> Scan:
    per_cell = (((block.n_cells,), dtype) for dtype in CELL_STAT_TYPES)
    *cells, found = allocate(cupy, *per_cell, ((4,), np.uint32), zeroed=True)
    grid = min(warp_each(block.n_cells), _MOST_BLOCKS)
    _scan(block_types(block), grid, *block_arrays(block), block.n_cells, block.n_genes, *cells, found)
    largest, out_of_range, out_of_order, negative = to_host(found)
    return Scan(CellStats(*cells), not out_of_range, not out_of_order, bool(negative), float(largest.view(np.float32)))


def sort_indices(block: Block) -> Block:
    values, indices, _ = block_arrays(block)
    copy = replace(block, values=cupy.empty_like(values), indices=cupy.empty_like(indices))
    item_bytes = values.itemsize + indices.itemsize
    # Room for a row of four times the mean length. More would leave a processor fewer blocks.
    capacity = min(padded(4 * len(values) // block.n_lines), SORTING_BYTES // item_bytes // 2 * 2)
    arguments = *block_arrays(block), capacity, copy.values, copy.indices
    _sort_indices(block_types(block), block.n_lines, *arguments, shared_bytes=capacity * item_bytes)
    return copy


def median_of_positive(totals: Array) -> float | None:
    median = cupy.empty((), np.float64)
    _median_of_positive((), 1, cupy.sort(totals), len(totals), median)
    return float(median) or None


def extract(block: Block, columns: np.ndarray, factors: Array | None) -> Block:
    (old_values, old_indices, indptr), grid = block_arrays(block), warp_each(block.n_cells)
    gene_of, indices, n_values = None, None, len(old_values)
    if len(columns) < block.n_genes:
        gene_of, counts = cupy.asarray(genes_of_columns(columns, block.n_genes)), cupy.empty_like(indptr)
        _count_chosen((index_type(old_indices),), grid, old_indices, indptr, block.n_cells, gene_of, counts)
        indptr = cupy.cumsum(counts)
        indices = cupy.empty(n_values := int(indptr[-1]), np.int32)
    values = cupy.empty(n_values, old_values.dtype if factors is None else np.float32)
    arguments = *block_arrays(block), block.n_cells, gene_of, factors, values, indices, indptr
    _extract((*block_types(block), value_type(values)), grid, *arguments)
    indices = block.indices if indices is None else indices
    return Block(values, indices, indptr, len(columns), first_cell=block.first_cell)


def densify(block: Block, genes: Array) -> Array:
    dense = cupy.empty((block.n_cells, padded(len(genes))), block.values.dtype)
    arrays = block_arrays(block)
    _densify(
        block_types(block), thread_each(dense.size), *arrays, block.n_cells, genes, len(genes), dense.shape[1], dense
    )
    return dense
