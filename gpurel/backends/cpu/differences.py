"""Medians of difference quotients (Eq. 2), a vector of genes at a time.

Quotients that are left out are replaced by −∞ and +∞ in turn, which keeps the median of the rest in the middle.
"""

from typing import Any

import numpy as np

from ...blocks import Array, Block
from ..interface import Ranks, Stencil, padded
from ..networks import network_size
from .launch import constant, inlined, kernel, run, scratch
from .ranks import add_square, offer_lanes
from .reading import prefetch_row
from .simd import LANES, if_equal, if_greater, load, middle_pair, narrow, prefetch, spread, store


@inlined
def _invert_steps(stencil: Stencil, cell: int, slots: tuple[int, ...], inverses: Array) -> None:
    """1 / Δs per dimension and slot, or 0 where there is no neighbour or no step."""
    neighbors, coords = stencil.neighbors, stencil.coords
    for dim in range(len(coords)):
        for slot in range(neighbors.shape[1]):
            neighbor = neighbors[cell, slot]
            step = coords[dim, neighbor] - coords[dim, cell] if neighbor >= 0 else 0.0
            inverses[dim * len(slots) + slot] = 1 / step if step != 0 else 0.0


@inlined
def _median(
    changes: Array, at: int, stride: int, inverses: Array, dim: int, slots: tuple[int, ...], destiny: bool, work: Array
) -> Any:
    """The median over slots of `changes[at + slot * stride]` / Δs; NaN where too few quotients are left."""
    filler, n_kept = spread(-np.inf), spread(0)
    for slot in range(len(slots)):
        change, inverse = load(changes, at + slot * stride), inverses[dim * len(slots) + slot]
        quotient = change * inverse
        decisive = quotient if destiny else spread(inverse)
        store(work, slot * LANES, if_equal(decisive, 0, filler, quotient))
        filler = if_equal(decisive, 0, filler * -1, filler)
        n_kept = if_equal(decisive, 0, n_kept, n_kept + 1)
    low, high = middle_pair(work, slots)
    return if_greater(n_kept, 1 if destiny else 0, if_greater(filler, 0, high, (low + high) * 0.5), np.nan)


def medians(dense: Array, stencil: Stencil, stand_in: float | None, by_cell: bool) -> Array:
    out = np.empty((len(stencil.cells), len(stencil.coords), dense.shape[1]), np.float32)
    slots = constant(network_size(stencil.neighbors.shape[1]))
    run(_medians, len(stencil.cells), dense, stencil, stand_in, by_cell, slots, out, grain=256)
    return out


@kernel
def _medians(
    start: int,
    stop: int,
    dense: Array,
    stencil: Stencil,
    stand_in: float | None,
    by_cell: bool,
    slots: tuple[int, ...],
    out: Array,
) -> None:
    _, n_dims, width = out.shape
    neighbors = stencil.neighbors
    changes, work = scratch(len(slots) * LANES, np.float32), scratch(len(slots) * LANES, np.float32)
    inverses = scratch(n_dims * len(slots), np.float32)
    for visit in range(start, stop):
        cell, following = stencil.cells[visit], stencil.cells[min(visit + 1, stop - 1)]
        _invert_steps(stencil, cell, slots, inverses)
        for first in range(0, width, LANES):
            x = load(dense, cell * width + first)
            own = x if stand_in is None else if_equal(x, 0, stand_in, x)
            for slot in range(neighbors.shape[1]):
                prefetch(dense, neighbors[following, slot] * width + first)
                store(changes, slot * LANES, narrow(load(dense, max(neighbors[cell, slot], 0) * width + first) - own))
            for dim in range(n_dims):
                median = _median(changes, 0, LANES, inverses, dim, slots, stand_in is not None, work)
                if stand_in is None:
                    median = if_equal(narrow(x), 0, np.nan, median)
                store(out, ((cell if by_cell else visit) * n_dims + dim) * width + first, median)


def rank_sparse_medians(block: Block, first_gene: int, stencil: Stencil, weights: Array, ranks: Ranks) -> None:
    slots = constant(network_size(stencil.neighbors.shape[1]))
    longest = padded(int(np.diff(block.indptr).max()) + 1)
    arrays = block.values, block.indices, block.indptr, first_gene, block.n_genes, longest
    run(_rank_sparse_medians, len(stencil.cells), *arrays, stencil, slots, weights, ranks, grain=64)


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
    stencil: Stencil,
    slots: tuple[int, ...],
    weights: Array,
    ranks: Ranks,
) -> None:
    neighbors = stencil.neighbors
    k = neighbors.shape[1]
    # A neighbour's row is scattered over the cell's own genes, which count from 1: the others all land on place 0.
    place_of = np.zeros(n_genes, np.uint32)
    genes, own = np.zeros(longest + LANES, np.int32), scratch(longest + LANES, values.dtype)
    theirs = scratch(longest + LANES, values.dtype)
    changes = scratch(len(slots) * longest, np.float32)
    work, inverses = scratch(len(slots) * LANES, np.float32), scratch(len(weights) * len(slots), np.float32)
    for visit in range(start, stop):
        cell, following = stencil.cells[visit], stencil.cells[min(visit + 1, stop - 1)]
        n_own = 0
        for at in range(indptr[cell], indptr[cell + 1]):
            if values[at] != 0:
                genes[n_own], own[n_own] = first_gene + indices[at], values[at]
                n_own += 1
                place_of[indices[at]] = n_own
        width = -(-n_own // LANES) * LANES
        for place in range(n_own, width):
            genes[place] = -1

        prefetch_row(values, indices, indptr, following)
        for slot in range(k):
            prefetch(indptr, neighbors[following, slot])
            upcoming = neighbors[cell, slot + 2] if slot + 2 < k else neighbors[following, (slot + 2) % k]
            prefetch_row(values, indices, indptr, max(upcoming, 0))
            neighbor = neighbors[cell, slot]
            if neighbor >= 0:
                for at in range(np.uint64(indptr[neighbor]), np.uint64(indptr[neighbor + 1])):
                    theirs[place_of[np.uint64(indices[at])]] = values[at]
            for first in range(0, width, LANES):
                x = load(own, first)
                store(changes, slot * width + first, narrow(load(theirs, first + 1) - x))
                store(theirs, first + 1, x * 0)

        _invert_steps(stencil, cell, slots, inverses)
        for first in range(0, width, LANES):
            squares = spread(0)
            for dim in range(len(weights)):
                median = _median(changes, first, width, inverses, dim, slots, False, work)
                squares = add_square(squares, median, weights[dim])
            offer_lanes(ranks, cell, squares, genes, first, work)
        for place in range(n_own):
            place_of[genes[place] - first_gene] = 0
