"""Scanning a block, and making some of its genes dense."""

import cupy
import numpy as np

from ..._arrays import Array
from ..block import Block
from ..interface import CellStats, Scan, padded
from .launch import INDEX_TYPES, VALUE_TYPES, Kernel, block_arrays, block_types, thread_each, warp_each

_scan = Kernel("reading.cu", "scan", (VALUE_TYPES, INDEX_TYPES))
_densify = Kernel("reading.cu", "densify", (VALUE_TYPES, INDEX_TYPES))

_MOST_BLOCKS = 4096
"""Enough to fill any GPU, with few atomic operations."""


def scan(block: Block) -> Scan:
    cells, found = CellStats.zeros(block.n_cells, cupy), cupy.zeros(4, np.uint32)
    grid = min(warp_each(block.n_cells), _MOST_BLOCKS)
    _scan(block_types(block), grid, *block_arrays(block), block.n_cells, block.n_genes, *cells, found)
    largest, out_of_range, out_of_order, negative = found.get()
    return Scan(cells, not out_of_range, not out_of_order, bool(negative), float(largest.view(np.float32)))


def densify(block: Block, genes: Array) -> Array:
    dense = cupy.empty((block.n_cells, padded(len(genes))), block.values.dtype)
    arrays = block_arrays(block)
    _densify(
        block_types(block), thread_each(dense.size), *arrays, block.n_cells, genes, len(genes), dense.shape[1], dense
    )
    return dense
