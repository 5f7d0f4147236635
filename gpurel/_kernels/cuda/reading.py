"""Checking a block, and making some of its genes dense."""

import cupy
import numpy as np

from ..._data import Array, Block
from ..interface import Findings, padded
from .launch import INDEX_TYPES, VALUE_TYPES, Kernel, block_arrays, block_types, thread_each, warp_each

_inspect = Kernel("reading.cu", "inspect", (VALUE_TYPES, INDEX_TYPES))
_densify = Kernel("reading.cu", "densify", (VALUE_TYPES, INDEX_TYPES))

_MOST_BLOCKS = 4096
"""Enough to fill any GPU, with few atomic operations."""


def inspect(block: Block) -> Findings:
    found = cupy.zeros(3, np.uint32)
    arrays = block_arrays(block)
    grid = min(warp_each(block.n_lines), _MOST_BLOCKS)
    _inspect(block_types(block), grid, *arrays, block.n_lines, block.line_length, found)
    largest, out_of_range, out_of_order = found.get()
    return Findings(float(largest.view(np.float32)), not out_of_range, not out_of_order)


def densify(block: Block, genes: Array) -> Array:
    dense = cupy.empty((block.n_cells, padded(len(genes))), block.values.dtype)
    arrays = block_arrays(block)
    _densify(
        block_types(block), thread_each(dense.size), *arrays, block.n_cells, genes, len(genes), dense.shape[1], dense
    )
    return dense
