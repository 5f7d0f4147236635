"""Medians of difference quotients (Eq. 2), a vector of genes at a time.

Quotients that are left out are replaced by −∞ and +∞ in turn, which keeps the median of the rest in the middle.
"""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..block import Block
from ..interface import Neighborhoods, Ranks, padded
from ..jit import inlined, kernel
from ..networks import network_size
from ..threads import run
from .launch import aligned, constant, scratch
from .ranks import add_square, offer_row, prefetch_ranks
from .reading import prefetch_row
from .simd import LANES, if_equal, if_greater, load, middle_pair, narrow, prefetch, spread, sqrt, store

_ROWS_AHEAD = 4


@inlined
def _prefetch_steps(neighborhoods: Neighborhoods, visit: int, stop: int) -> None:
    neighbors, coords = neighborhoods.neighbors, neighborhoods.coords
    following, later = neighborhoods.cells[min(visit + 1, stop - 1)], neighborhoods.cells[min(visit + 4, stop - 1)]
    for slot in range(neighbors.shape[1]):
        prefetch(neighbors, later * neighbors.shape[1] + slot)
        for dim in range(len(coords)):
            prefetch(coords, dim * coords.shape[1] + neighbors[following, slot])


@inlined
def _invert_steps(neighborhoods: Neighborhoods, cell: int, slots: tuple[int, ...], steps: Array) -> None:
    """Per dimension and slot: 1 / Δs and 0, or where there is no neighbour or no step, 0 and a filler.

    After the slots come the number of steps, and the filler that is next.
    """
    neighbors, coords = neighborhoods.neighbors, neighborhoods.coords
    for dim in range(len(coords)):
        filler, n_steps = -np.inf, 0
        for slot in range(len(slots)):
            neighbor = neighbors[cell, slot] if slot < neighbors.shape[1] else -1
            step = coords[dim, neighbor] - coords[dim, cell] if neighbor >= 0 else 0.0
            if step != 0:
                steps[dim, slot, 0], steps[dim, slot, 1], n_steps = 1 / step, 0, n_steps + 1
            else:
                steps[dim, slot, 0], steps[dim, slot, 1], filler = 0, filler, -filler
        steps[dim, len(slots), 0], steps[dim, len(slots), 1] = n_steps, filler


@inlined
def _median(changes: Array, steps: Array, dim: int, slots: tuple[int, ...], destiny: bool, work: Array) -> Any:
    """The median over slots of `changes` / Δs; NaN where too few quotients are left."""
    n_kept, filler = spread(steps[dim, len(slots), 0]), spread(steps[dim, len(slots), 1])
    for slot in range(len(slots)):
        quotient = load(changes, slot * LANES) * steps[dim, slot, 0] + steps[dim, slot, 1]
        store(work, slot * LANES, if_equal(quotient, 0, filler, quotient) if destiny else quotient)
        if destiny:
            filler = if_equal(quotient, 0, filler * -1, filler)
            n_kept = if_equal(quotient, 0, n_kept - 1, n_kept)
    low, high = middle_pair(work, slots)
    return if_greater(n_kept, 1 if destiny else 0, if_greater(filler, 0, high, (low + high) * 0.5), np.nan)


def medians(dense: Array, neighborhoods: Neighborhoods, stand_in: float | None, by_cell: bool) -> Array:
    out = aligned((len(neighborhoods.cells), len(neighborhoods.coords), dense.shape[1]), np.float32)
    slots = constant(network_size(neighborhoods.neighbors.shape[1]))
    run(_medians, len(neighborhoods.cells), dense, neighborhoods, stand_in, by_cell, slots, out, grain=256)
    return out


@kernel
def _medians(
    start: int,
    stop: int,
    dense: Array,
    neighborhoods: Neighborhoods,
    stand_in: float | None,
    by_cell: bool,
    slots: tuple[int, ...],
    out: Array,
) -> None:
    _, n_dims, width = out.shape
    neighbors = neighborhoods.neighbors
    changes, work = scratch(len(slots) * LANES, np.float32), scratch(len(slots) * LANES, np.float32)
    steps = np.empty((n_dims, len(slots) + 1, 2), np.float32)
    for visit in range(start, stop):
        cell, following = neighborhoods.cells[visit], neighborhoods.cells[min(visit + 1, stop - 1)]
        _prefetch_steps(neighborhoods, visit, stop)
        _invert_steps(neighborhoods, cell, slots, steps)
        for first in range(0, width, LANES):
            prefetch(dense, following * width + first)
            x = load(dense, cell * width + first)
            own = x if stand_in is None else if_equal(x, 0, stand_in, x)
            for slot in range(neighbors.shape[1]):
                prefetch(dense, neighbors[following, slot] * width + first)
                store(changes, slot * LANES, narrow(load(dense, max(neighbors[cell, slot], 0) * width + first) - own))
            for dim in range(n_dims):
                prefetch(out, ((following if by_cell else visit + 1) * n_dims + dim) * width + first)
                median = _median(changes, steps, dim, slots, stand_in is not None, work)
                if stand_in is None:
                    median = if_equal(narrow(x), 0, np.nan, median)
                store(out, ((cell if by_cell else visit) * n_dims + dim) * width + first, median)


def rank_sparse_medians(
    block: Block, first_gene: int, neighborhoods: Neighborhoods, weights: Array, ranks: Ranks
) -> None:
    slots = constant(network_size(neighborhoods.neighbors.shape[1]))
    longest = padded(int(np.diff(block.indptr).max()) + 1)
    arrays = block.values, block.indices, block.indptr, first_gene, block.n_genes, longest
    run(_rank_sparse_medians, len(neighborhoods.cells), *arrays, neighborhoods, slots, weights, ranks, grain=64)


@kernel
def _rank_sparse_medians(
    start: int,
    stop: int,
    values: Array,
    indices: Array,
    indptr: Array,
    first_gene: int,
    n_genes: int,
    longest: int,
    neighborhoods: Neighborhoods,
    slots: tuple[int, ...],
    weights: Array,
    ranks: Ranks,
) -> None:
    neighbors = neighborhoods.neighbors
    k = neighbors.shape[1]
    # A neighbour's row is scattered over the cell's own genes, which start at place LANES: all others land on place 0.
    place_of = np.zeros(n_genes, np.uint32)
    genes, own = np.zeros(longest + LANES, np.int32), scratch(longest + LANES, values.dtype)
    norms = scratch(longest + LANES, np.float32)
    theirs, changes = scratch(k * (longest + LANES), values.dtype), scratch(len(slots) * LANES, np.float32)
    work, steps = scratch(len(slots) * LANES, np.float32), np.empty((len(weights), len(slots) + 1, 2), np.float32)
    for visit in range(start, stop):
        cell, following = neighborhoods.cells[visit], neighborhoods.cells[min(visit + 1, stop - 1)]
        n_own = _list_own_genes(values, indices, indptr, cell, first_gene, genes, own, place_of)
        width = -(-n_own // LANES) * LANES
        stride = LANES + width

        prefetch_row(values, indices, indptr, following)
        prefetch_ranks(ranks, cell)
        _prefetch_steps(neighborhoods, visit, stop)
        for slot in range(k):
            prefetch(indptr, neighbors[following, slot])
            later = slot + _ROWS_AHEAD
            upcoming = neighbors[cell, later] if later < k else neighbors[following, later % k]
            neighbor, ahead = neighbors[cell, slot], indptr[max(upcoming, 0)]
            if neighbor >= 0:
                _scatter(
                    values, indices, indptr[neighbor], indptr[neighbor + 1], ahead, place_of, theirs, slot * stride
                )

        _invert_steps(neighborhoods, cell, slots, steps)
        for slot in range(k):
            theirs[slot * stride] = 0
        for first in range(0, width, LANES):
            x, squares = load(own, first), spread(0)
            for slot in range(k):
                store(changes, slot * LANES, narrow(load(theirs, slot * stride + LANES + first) - x))
                store(theirs, slot * stride + LANES + first, x * 0)
            for dim in range(len(weights)):
                median = _median(changes, steps, dim, slots, False, work)
                squares = add_square(squares, median, weights[dim])
            store(norms, first, sqrt(squares))
        for padding in range(n_own, width):
            norms[padding] = 0
        offer_row(ranks, cell, norms, genes, width)
        for place in range(n_own):
            place_of[genes[place] - first_gene] = 0


@inlined
def _scatter(
    values: Array, indices: Array, begin: int, end: int, ahead: int, place_of: Array, theirs: Array, first: int
) -> None:
    """In runs of a fixed length, of which the last overlaps. Each fetches a line of the row that starts `ahead`."""
    if end - begin < LANES:
        for at in range(begin, end):
            theirs[first + place_of[indices[at]]] = values[at]
        return
    for done in range(0, end - begin, LANES):
        prefetch(values, ahead + done)
        prefetch(indices, ahead + done)
        start = np.uint64(min(begin + done, end - LANES))
        for offset in range(np.uint64(LANES)):
            theirs[np.uint64(first) + place_of[np.uint64(indices[start + offset])]] = values[start + offset]


@inlined
def _list_own_genes(
    values: Array, indices: Array, indptr: Array, cell: int, first_gene: int, genes: Array, own: Array, place_of: Array
) -> int:
    n_own = 0
    for at in range(indptr[cell], indptr[cell + 1]):
        if values[at] != 0:
            genes[n_own], own[n_own] = first_gene + indices[at], values[at]
            place_of[indices[at]] = LANES + n_own
            n_own += 1
    return n_own
