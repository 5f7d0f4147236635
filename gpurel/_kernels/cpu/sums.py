"""The one pass over X.

While a group is summed, each gene has a slot of whole vectors of 8: the number of values that are not 0, Σ (x − pivot),
Σ (x − pivot)², the pivot, and Σ x z for each regressor. The pivot is the gene's value in the group's first cell. It
keeps float32 from losing the variance of a gene with a large mean.
"""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..block import Block
from ..interface import CELLS_PER_RUN, Members, Sums
from ..jit import inlined, kernel, reordering
from ..threads import run
from .launch import constant, scratch
from .simd import load8, prefetch, store

_COUNT, _SUM, _SQUARES, _PIVOT, _CROSS = range(5)
_MERGED_GENES = 128
_PANEL_GENES, _PANEL_CELLS = 8, 2**14
"""Where lines are genes: so many genes' slots and cells' regressors stay in cache together."""


def list_members(labels: Array, n_groups: int) -> Members:
    members = Members(np.empty(len(labels), np.int64), np.zeros(n_groups + 1, np.int64))
    _sort_by_counting(labels.astype(np.int32, copy=False), *members)
    return members


@kernel
def _sort_by_counting(labels: Array, order: Array, starts: Array) -> None:
    """The label -1 indexes the last entry of `starts`, which belongs to the cells of no group."""
    for label in labels:
        starts[label] += 1
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for cell in range(len(labels) - 1, -1, -1):
        starts[labels[cell]] -= 1
        order[starts[labels[cell]]] = cell


def add_moments(members: Members, regressors: Array, moments: Array) -> None:
    run(
        _add_moments, len(moments), *members, regressors, moments, grain=max(1, 2**16 * len(moments) // len(regressors))
    )


@kernel
def _add_moments(start: int, stop: int, order: Array, starts: Array, regressors: Array, moments: Array) -> None:
    size = moments.shape[1]
    z = np.ones(size)
    for group in range(start, stop):
        own = moments[group]
        for visit in range(starts[group], starts[group + 1]):
            prefetch(regressors, order[min(visit + 16, len(order) - 1)] * (size - 1))
            for i in range(1, size):
                z[i] = regressors[order[visit], i - 1]
            for i in range(size):
                for j in range(size):
                    own[i, j] += z[i] * z[j]


def add_sums(
    block: Block,
    columns: Array,
    first_gene: int,
    factors: Array | None,
    members: Members,
    regressors: Array,
    before: Array,
    sums: Sums,
) -> None:
    vectors = constant(-(-(_CROSS + regressors.shape[1]) // 8))
    centres = sums.centres
    # An empty array stands for no factors, so that one compiled kernel serves both cases.
    lines = block.values, block.indices, block.indptr, np.zeros(0, np.float32) if factors is None else factors
    if not block.by_gene:
        target = regressors, centres, before, vectors, sums, first_gene
        run(_add_cells, len(before), *lines, columns, block.n_genes, *members, *target)
        return
    counts = np.diff(members.starts)
    labels = np.full(block.n_cells, len(counts), np.int32)  # Cells of no group add to a spare one.
    labels[members.order[: members.starts[-1]]] = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    target = regressors, centres, before, vectors, sums, first_gene
    run(_add_genes, len(columns), *lines, columns, labels, *target, grain=_PANEL_GENES)


@kernel
def _add_cells(
    start: int,
    stop: int,
    values: Array,
    indices: Any,
    indptr: Array,
    factors: Array,
    columns: Array,
    n_columns: int,
    order: Array,
    starts: Array,
    regressors: Array,
    centres: Array,
    before: Array,
    vectors: tuple[int, ...],
    sums: Sums,
    first_gene: int,
) -> None:
    """A group at a time, so that its slots stay in cache. All columns between the chosen ones have a slot."""
    low, high, size = columns[0], columns[-1] + 1, 8 * len(vectors)
    slots, terms = scratch(size * (high - low), sums.mean.dtype), _unit_terms(size, sums.mean.dtype)
    row, genes = np.empty(high - low, sums.mean.dtype), np.empty(high - low, np.uint32)
    slot_of, fields = (columns - low) * size, np.zeros((_CROSS + 1, _MERGED_GENES), sums.mean.dtype)
    for group in range(start, stop):
        if starts[group] < starts[group + 1] and before[group, 0, 0]:
            _move_centre(sums, group, first_gene, len(columns), before, centres)
        for first in range(starts[group], starts[group + 1], CELLS_PER_RUN):
            last = min(first + CELLS_PER_RUN, starts[group + 1])
            for visit in range(first, last):
                cell, later = order[visit], order[min(visit + 8, len(order) - 1)]
                prefetch(indptr, later)
                prefetch(factors, later)
                prefetch(regressors, later * regressors.shape[1])
                begin, end = _find_span(indices, indptr[cell], indptr[cell + 1], low, high, n_columns)
                length = _read_line(values, indices, begin, end, low, row, genes)
                if len(factors):
                    normalize(row, length, factors[cell])
                if visit == first:
                    for at in range(length):
                        slots[size * genes[at] + _PIVOT] = row[at]
                for i in range(regressors.shape[1]):
                    terms[24 + _CROSS + i] = regressors[cell, i] - centres[group, i]
                # Rows are visited out of order. Fetching a later one bit by bit hides the wait behind the additions.
                ahead = indptr[order[min(visit + 2, len(order) - 1)]] + (begin - indptr[cell])
                for part in range(0, length, 16):
                    prefetch(values, ahead + part)
                    if indices is not None:
                        prefetch(indices, ahead + part)
                    _add_values(row, genes, part, min(part + 16, length), terms, vectors, slots)
            n_seen = before[group, 0, 0] + first - starts[group]
            _merge(slots, slot_of, fields, last - first, n_seen, sums, group, first_gene)


@kernel
def _unit_terms(size: int, dtype: Any) -> Array:
    """Three vectors that pick the count, both sums and the squares. A cell's own terms, 1 and then z, follow them."""
    terms = scratch(24 + size, dtype)
    terms[_COUNT] = terms[8 + _SUM] = terms[8 + _SQUARES] = terms[16 + _SQUARES] = terms[24 + _SUM] = 1
    return terms


@inlined
def _find_span(indices: Any, begin: int, end: int, low: int, high: int, size: int) -> tuple[int, int]:
    """The offsets of the positions from `low` up to `high`, in a line of `size` positions."""
    if indices is None:
        return begin + low, begin + high
    begin = _first_from(indices, begin, end, low) if low else begin
    return begin, _first_from(indices, begin, end, high) if high < size else end


@inlined
def _first_from(indices: Array, begin: int, end: int, position: int) -> int:
    while begin < end:
        middle = (begin + end) // 2
        begin, end = (middle + 1, end) if indices[middle] < position else (begin, middle)
    return begin


@inlined
def _read_line(values: Array, indices: Any, begin: int, end: int, low: int, line: Array, positions: Array) -> Any:
    """Copy values, and their positions counted from `low`. Returns how many; a dense line's zeros are left out."""
    first, length = np.uint64(begin), np.uint64(0)
    if indices is None:
        for at in range(np.uint64(end - begin)):
            line[length], positions[length] = values[first + at], at
            length += np.uint64(values[first + at] != 0)
        return np.int64(length)
    for at in range(np.uint64(end - begin)):
        line[at], positions[at] = values[first + at], indices[first + at] - low
    return end - begin


@inlined
def normalize(row: Array, length: int, factor: Any) -> None:
    for at in range(np.uint64(length)):
        row[at] = _log1p(np.float32(row[at]) * factor)


@inlined
def _log1p(y: Any) -> Any:
    """For y ≥ 0, to float32's precision. Unlike the C library's, this compiles to vector instructions.

    With 1 + y = m 2^e and m within √2 of 1, log m is 2 artanh((m − 1) / (m + 1)), whose series is short.
    """
    one = np.float32(1)
    whole = one + y
    bits = np.float32(whole).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    m = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    s = (m - one) / (m + one)
    square = s * s
    series = np.float32(2 / 5) + square * (np.float32(2 / 7) + square * np.float32(2 / 9))
    series = np.float32(2) + square * (np.float32(2 / 3) + square * series)
    lost_in_rounding = (y - (whole - one)) / whole
    return np.float32(exponent) * np.float32(np.log(2)) + (s * series + lost_in_rounding)


@inlined
def _add_values(
    row: Array, genes: Array, begin: int, end: int, terms: Array, vectors: tuple[int, ...], slots: Array
) -> None:
    count, pivoted, squared, own = load8(terms, 0), load8(terms, 8), load8(terms, 16), load8(terms, 24)
    for at in range(np.uint64(begin), np.uint64(end)):
        x, slot = row[at], 8 * len(vectors) * np.int64(genes[at])
        if x != 0:
            shifted = x - pivoted * slots[np.uint64(slot + _PIVOT)]
            store(slots, slot, load8(slots, slot) + (count + (own + squared * shifted) * shifted))
            for part in range(8, 8 * len(vectors), 8):
                store(slots, slot + part, load8(slots, slot + part) + load8(terms, 24 + part) * x)


@kernel
def _add_genes(
    start: int,
    stop: int,
    values: Array,
    indices: Any,
    indptr: Array,
    factors: Array,
    columns: Array,
    labels: Array,
    regressors: Array,
    centres: Array,
    before: Array,
    vectors: tuple[int, ...],
    sums: Sums,
    first_gene: int,
) -> None:
    """A few genes at a time, for all groups. Float64 slots need no pivot, and z is centred at the end."""
    size, n_groups, n_cells = 8 * len(vectors), len(before), len(labels)
    per_gene = size * (n_groups + 3)  # Not a power of two, so that a group's slots do not share a cache set.
    slots, slot_of = scratch(_PANEL_GENES * per_gene, np.float64), np.arange(_PANEL_GENES) * per_gene
    line, cells = np.empty(_PANEL_CELLS, sums.mean.dtype), np.empty(_PANEL_CELLS, np.uint32)
    fields = np.zeros((_CROSS + 1, _PANEL_GENES))
    for first in range(start, stop, _PANEL_GENES):
        panel = columns[first : min(first + _PANEL_GENES, stop)]
        for low in range(0, n_cells, _PANEL_CELLS):
            high = min(low + _PANEL_CELLS, n_cells)
            for gene, column in enumerate(panel):
                begin, end = _find_span(indices, indptr[column], indptr[column + 1], low, high, n_cells)
                length = _read_line(values, indices, begin, end, low, line, cells)
                if len(factors):
                    for at in range(length):
                        line[at] *= factors[low + cells[at]]
                    normalize(line, length, np.float32(1))
                _add_column(line, cells, length, labels[low:], regressors[low:], size, slots[slot_of[gene] :])

        for group in range(n_groups):
            own = slots[group * size :]
            for slot in slot_of:
                for i in range(centres.shape[1]):
                    own[slot + _CROSS + i] -= own[slot + _SUM] * centres[group, i]
            if sums.moments[group, 0, 0]:
                _merge(
                    own, slot_of[: len(panel)], fields, sums.moments[group, 0, 0], 0.0, sums, group, first_gene + first
                )


@reordering
def _add_column(
    line: Array, cells: Array, length: int, labels: Array, regressors: Array, size: int, slots: Array
) -> None:
    for at in range(np.uint64(length)):
        x, cell = np.float64(line[at]), cells[at]
        slot = np.uint64(size * labels[cell])
        slots[slot + np.uint64(_COUNT)] += x != 0
        slots[slot + np.uint64(_SUM)] += x
        slots[slot + np.uint64(_SQUARES)] += x * x
        for i in range(np.uint64(regressors.shape[1])):
            slots[slot + np.uint64(_CROSS) + i] += x * regressors[cell, i]


@inlined
def _move_centre(sums: Sums, group: int, first_gene: int, n_genes: int, before: Array, centres: Array) -> None:
    """Let `cross`, which is Σ x z over the cells so far, count z from the group's new mean."""
    means = sums.mean[group, first_gene:]
    for i in range(centres.shape[1]):
        shift, cross = before[group, 0, 1 + i] - before[group, 0, 0] * centres[group, i], sums.cross[group, i]
        for gene in range(np.uint64(n_genes)):
            cross[np.uint64(first_gene) + gene] += means[gene] * shift


@inlined
def _merge(
    slots: Array, slot_of: Array, fields: Array, n_new: Any, n_seen: Any, sums: Sums, group: int, first_gene: int
) -> None:
    """Merge the slots of `n_new` cells into sums over `n_seen` (Chan et al. 1979), and empty them.

    Some genes at a time go into the rows of `fields`, so that the arithmetic runs on whole vectors. Its last row is 0.
    """
    number = fields.dtype.type
    size, per_cell, share, earlier = number(n_new), number(1 / n_new), number(n_new / (n_new + n_seen)), number(n_seen)
    for first in range(0, len(slot_of), fields.shape[1]):
        length, at = np.uint64(min(fields.shape[1], len(slot_of) - first)), first_gene + first
        places = slot_of[first:]
        for gene in range(length):
            slot = np.uint64(places[gene])
            for field in range(np.uint64(_CROSS)):
                fields[field, gene] = slots[slot + field]
        for i in range(sums.cross.shape[1]):
            cross, own = sums.cross[group, i, at:], slots[_CROSS + i :]
            for gene in range(length):
                cross[gene] = own[np.uint64(places[gene])] + (cross[gene] if n_seen else np.float32(0))
        for gene in range(length):
            for part in range(0, _CROSS + sums.cross.shape[1], 8):
                store(slots, places[gene] + part, load8(fields, _CROSS * fields.shape[1]))

        counts, totals, squares, pivots = fields[_COUNT], fields[_SUM], fields[_SQUARES], fields[_PIVOT]
        for gene in range(length):
            # The zeros were left out, and each is −pivot.
            pivot, left_out = pivots[gene], (size - counts[gene]) * pivots[gene]
            total = totals[gene] - left_out
            squares[gene] = max(number(0), squares[gene] + left_out * pivot - total * total * per_cell)
            totals[gene] = pivot + total * per_cell
        n_expressing, means, scatters = sums.n_expressing[group, at:], sums.mean[group, at:], sums.scatter[group, at:]
        if n_seen:
            for gene in range(length):
                gap = totals[gene] - means[gene]
                n_expressing[gene] += counts[gene]
                means[gene] += gap * share
                scatters[gene] += squares[gene] + gap * gap * earlier * share
        else:  # Reading a fresh page before writing it would fault twice.
            for gene in range(length):
                n_expressing[gene], means[gene], scatters[gene] = counts[gene], totals[gene], squares[gene]
