"""Checking a block, and making some of its genes dense."""

from typing import Any

import numpy as np

from ..._data import Array, Block
from ..host import inlined, kernel, run
from ..interface import Findings, padded
from .launch import aligned
from .simd import prefetch


def inspect(block: Block) -> Findings:
    # Without their signs, floats order as their bits do, NaN last. Integer maxima vectorise.
    bits = block.values.view(f"u{block.values.itemsize}")
    indices = None if block.indices is None else block.indices.view(f"u{block.indices.itemsize}")
    no_sign = bits.dtype.type(np.iinfo(bits.dtype).max >> 1)
    found = run(_inspect, block.n_lines, bits, indices, block.indptr, no_sign, grain=256)
    largest, last_index, n_descents = map(max, zip(*found, strict=True))
    return Findings(
        float(bits.dtype.type(largest).view(block.values.dtype)), last_index < block.line_length, not n_descents
    )


@kernel
def _inspect(start: int, stop: int, bits: Array, indices: Any, indptr: Array, no_sign: Any) -> tuple[Any, Any, int]:
    begin, end = indptr[start], indptr[stop]
    largest = bits.dtype.type(0)
    for at in range(np.uint64(begin), np.uint64(end)):
        largest = max(largest, bits.dtype.type(bits[at] & no_sign))
    if indices is None or begin == end:
        return largest, np.uint64(0), 0
    last_index, n_descents, one = indices[begin], 0, np.uint64(1)
    for at in range(np.uint64(begin + 1), np.uint64(end)):
        last_index = max(last_index, indices[at])
        n_descents += indices[at] <= indices[at - one]
    for line in range(start, stop):
        at = indptr[line]
        if begin < at < indptr[line + 1]:
            n_descents -= indices[at] <= indices[at - 1]
    return largest, np.uint64(last_index), n_descents


def densify(block: Block, genes: Array) -> Array:
    dense = aligned((block.n_cells, padded(len(genes))), block.values.dtype, np.zeros)
    if block.indices is None:
        unbroken = genes[-1] - genes[0] == len(genes) - 1
        columns = slice(genes[0], genes[-1] + 1) if unbroken else genes
        dense[:, : len(genes)] = block.values.reshape(block.n_cells, -1)[:, columns]
        return dense
    column_of = np.full(block.n_genes, -1, np.int32)
    column_of[genes] = np.arange(len(genes))
    arrays = block.values, block.indices, block.indptr
    run(_densify, block.n_cells, *arrays, genes[0], genes[-1], column_of, dense, grain=256)
    return dense


@kernel
def _densify(
    start: int,
    stop: int,
    values: Array,
    indices: Array,
    indptr: Array,
    first: int,
    last: int,
    column_of: Array,
    dense: Array,
) -> None:
    # Starting where an even row would have the first gene touches fewer cache lines than a binary search.
    share = first / len(column_of)
    for cell in range(start, stop):
        ahead = _at_share(indptr, min(cell + 8, stop - 1), share)
        for offset in (-16, 0, 16):
            prefetch(indices, ahead + offset)
            prefetch(values, ahead + offset)
        at = _at_share(indptr, cell, share)
        while at > indptr[cell] and indices[at - 1] >= first:
            at -= 1
        while at < indptr[cell + 1] and indices[at] <= last:
            column = column_of[indices[at]]
            if column >= 0:
                dense[cell, column] = values[at]
            at += 1


@inlined
def _at_share(indptr: Array, cell: int, share: float) -> int:
    return indptr[cell] + int(share * (indptr[cell + 1] - indptr[cell]))


@inlined
def prefetch_row(values: Array, indices: Any, indptr: Array, cell: int) -> None:
    """Rows are visited out of order and are too short for the processor to catch on. Long ones need only a start."""
    for at in range(indptr[cell], min(indptr[cell + 1], indptr[cell] + 512), 16):
        prefetch(values, at)
        if indices is not None:
            prefetch(indices, at)
