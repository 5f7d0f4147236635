"""Scanning a block, and taking some of its genes."""

from typing import Any

import numba
import numpy as np

from ..._arrays import Array, slices
from ..block import Block, float_type
from ..interface import CellStats, Scan, genes_of_columns, padded
from ..jit import inlined, kernel, reordering
from ..threads import on_threads, run
from .launch import aligned
from .simd import prefetch
from .sums import normalize


def widen_indptr(indptr: Array) -> tuple[Array, int | None]:
    indptr = indptr.astype(np.int64)
    return indptr, None if indptr[0] or (indptr[1:] < indptr[:-1]).any() else int(indptr[-1])


def sort_indices(block: Block) -> Block:
    return block.summed().to(np)


def median_of_positive(totals: Array) -> float | None:
    positive = totals[totals > 0]
    return float(np.median(positive, overwrite_input=True)) if len(positive) else None


def scan(block: Block) -> Scan:
    indices = None if block.indices is None else block.indices.view(f"u{block.indices.itemsize}")
    arrays = block.values, indices, block.indptr, block.line_length
    if block.by_gene:  # Any gene may add to any cell, so each thread has statistics of its own.
        shares = slices(block.n_lines, -(-block.n_lines // numba.get_num_threads()))
        parts = [(genes.start, genes.stop, *arrays, CellStats.zeros(block.n_cells, np)) for genes in shares]
        found = on_threads(lambda arguments: _scan_genes(*arguments), parts)
        cells = CellStats._make(map(sum, zip(*(part[-1] for part in parts), strict=True)))
    else:
        cells = CellStats.zeros(block.n_cells, np)
        found = run(_scan_cells, block.n_lines, *arrays, cells, grain=256)
    out_of_range, out_of_order, negative = np.any(found, axis=0).tolist()
    return Scan(cells, not out_of_range, not out_of_order, negative, float(cells.totals.max(initial=0)))


@kernel
def _scan_cells(
    start: int, stop: int, values: Array, indices: Any, indptr: Array, n_genes: int, cells: CellStats
) -> tuple[bool, bool, bool]:
    out_of_range = out_of_order = has_negatives = False
    for cell in range(start, stop):
        begin, end = np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])
        outside, unordered = _check_indices(indices, begin, end, n_genes)
        total, n_detected, n_negative, hashed = _scan_row(values, indices, begin, end)
        cells.totals[cell], cells.n_detected[cell], cells.hashes[cell] = total, n_detected, hashed
        out_of_range, out_of_order = out_of_range | outside, out_of_order | unordered
        has_negatives |= n_negative > 0
    return out_of_range, out_of_order, has_negatives


@kernel
def _scan_genes(
    start: int, stop: int, values: Array, indices: Any, indptr: Array, n_cells: int, cells: CellStats
) -> tuple[bool, bool, bool]:
    out_of_order = has_negatives = False
    for gene in range(start, stop):
        begin, end = np.uint64(indptr[gene]), np.uint64(indptr[gene + 1])
        outside, unordered = _check_indices(indices, begin, end, n_cells)
        if outside:
            return True, False, False
        out_of_order |= unordered
        for at in range(begin, end):
            x, cell = values[at], at - begin if indices is None else indices[at]
            cells.totals[cell] += abs(x)
            cells.n_detected[cell] += x != 0
            cells.hashes[cell] += _hash(x, gene)
            has_negatives |= x < 0
    return False, out_of_order, has_negatives


@inlined
def _check_indices(indices: Any, begin: Any, end: Any, size: int) -> tuple[Any, Any]:
    """Whether a line's indices, read as unsigned, leave the range, and whether they fail to ascend."""
    if indices is None or begin == end:
        return False, False
    one, highest, n_descents = np.uint64(1), indices[begin], np.int32(0)
    for at in range(begin + one, end):
        highest = max(highest, indices[at])
        n_descents = np.int32(n_descents + np.int32(indices[at] <= indices[at - one]))
    return np.uint64(highest) >= np.uint64(size), n_descents > 0


@reordering
def _scan_row(values: Array, indices: Any, begin: Any, end: Any) -> tuple[Any, Any, Any, Any]:
    total, n_detected, n_negative, hashed = np.float32(0), np.int32(0), np.int32(0), np.uint64(0)
    for at in range(begin, end):
        x = values[at]
        total += abs(np.float32(x))
        n_detected, n_negative = np.int32(n_detected + np.int32(x != 0)), np.int32(n_negative + np.int32(x < 0))
        hashed += _hash(x, at - begin if indices is None else indices[at])
    return total, n_detected, n_negative, hashed


@inlined
def _hash(x: Any, gene: Any) -> Any:
    """A value's part of its cell's hash: 0 for a zero."""
    mixed = np.uint32(np.float32(x).view(np.uint32) + np.uint32(np.uint32(gene) * np.uint32(0x9E3779B1)))
    mixed = np.uint32((mixed ^ (mixed >> np.uint32(15))) if x != 0 else np.uint32(0))
    return np.uint64(mixed) * np.uint64(mixed)


def extract(block: Block, columns: np.ndarray, factors: Array | None) -> Block:
    assert block.indices is not None
    indices, indptr, gene_of = block.indices, block.indptr, None
    if len(columns) < block.n_genes:
        gene_of, indptr = genes_of_columns(columns, block.n_genes), np.zeros_like(indptr)
        run(_count_chosen, block.n_cells, indices, block.indptr, gene_of, indptr[1:], grain=1024)
        indices = np.empty(np.cumsum(indptr, out=indptr)[-1], np.int32)
    values = np.empty(len(indices), float_type(block.values.dtype) if factors is None else np.float32)
    arrays = block.values, block.indices, block.indptr, gene_of, factors, values, indices, indptr
    run(_extract, block.n_cells, *arrays, grain=1024)
    return Block(values, indices, indptr, len(columns), first_cell=block.first_cell)


@kernel
def _count_chosen(start: int, stop: int, indices: Array, indptr: Array, gene_of: Array, counts: Array) -> None:
    for cell in range(start, stop):
        count = 0
        for at in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            count += gene_of[np.uint64(indices[at])] >= 0
        counts[cell] = count


@kernel
def _extract(
    start: int,
    stop: int,
    values: Array,
    indices: Array,
    indptr: Array,
    gene_of: Any,
    factors: Any,
    new_values: Array,
    new_indices: Array,
    new_indptr: Array,
) -> None:
    one = np.uint64(1)
    for cell in range(start, stop):
        at, to, end = np.uint64(indptr[cell]), np.uint64(new_indptr[cell]), np.uint64(new_indptr[cell + 1])
        if gene_of is None:
            for own in range(to, end):
                new_values[own] = values[own]
        else:
            while to < end:  # Without a branch: a value that is not chosen is overwritten by the next.
                gene = gene_of[np.uint64(indices[at])]
                new_values[to], new_indices[to] = values[at], gene
                at, to = at + one, to + np.uint64(gene >= 0)
        if factors is not None:
            normalize(new_values[new_indptr[cell] :], new_indptr[cell + 1] - new_indptr[cell], factors[cell])


def densify(block: Block, genes: Array) -> Array:
    dense = aligned((block.n_cells, padded(len(genes))), block.values.dtype, zeroed=True)
    if block.indices is None:
        unbroken = genes[-1] - genes[0] == len(genes) - 1
        columns = slice(genes[0], genes[-1] + 1) if unbroken else genes
        dense[:, : len(genes)] = block.values.reshape(block.n_cells, -1)[:, columns]
        return dense
    column_of = genes_of_columns(genes, block.n_genes)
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
