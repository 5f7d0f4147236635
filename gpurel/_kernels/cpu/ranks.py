"""Each cell's running list of best genes."""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..interface import Ranks, gene_mask
from ..jit import inlined, kernel
from ..threads import run
from .launch import constant, scratch, sweep
from .simd import LANES, first_lane, if_equal, kth_lowest, lanes_at_least, load, maximum, prefetch, spread, sqrt, store

_TINY = np.finfo(np.float32).tiny


@inlined
def _offer(genes: Array, norms: Array, cell: int, gene: int, norm: float) -> None:
    at = cutoff = genes.shape[1]
    while at > 0 and (norm > norms[cell, at - 1] or (norm == norms[cell, at - 1] and gene < genes[cell, at - 1])):
        if at < cutoff:
            genes[cell, at], norms[cell, at] = genes[cell, at - 1], norms[cell, at - 1]
        at -= 1
    if at < cutoff:
        genes[cell, at], norms[cell, at] = gene, norm


@inlined
def add_square(total: Any, derivative: Any, weight: float) -> Any:
    """One dimension's part of Eq. 3; none where it is undefined."""
    weighted = derivative * weight
    return if_equal(weighted, weighted, total + weighted * weighted, total)


@inlined
def offer_row(ranks: Ranks, cell: int, norms: Array, genes: Array, width: int) -> None:
    """Offer `genes[:width]`, whole vectors of them. `norms` has room for one more vector."""
    cutoff = ranks.norms.shape[1]
    highest = spread(0)
    for first in range(0, width, LANES):
        highest = maximum(highest, load(norms, first))
    bar = max(ranks.norms[cell, cutoff - 1], _TINY)
    if not lanes_at_least(highest, bar):
        return
    bar = max(bar, -kth_lowest(highest * -1, cutoff, norms, width))
    for first in range(0, width, 4 * LANES):
        lanes = 0
        for offset in range(0, min(4 * LANES, width - first), LANES):
            lanes |= lanes_at_least(load(norms, first + offset), bar) << offset
        while lanes:
            at = first + first_lane(lanes)
            lanes &= lanes - 1
            _offer(ranks.genes, ranks.norms, cell, genes[at], norms[at])


@inlined
def prefetch_ranks(ranks: Ranks, cell: int) -> None:
    cutoff = ranks.norms.shape[1]
    for at in (cutoff * cell, cutoff * cell + cutoff - 1):
        prefetch(ranks.genes, at)
        prefetch(ranks.norms, at)


def rank_dense(derivatives: Array, genes: Array, weights: Array, ranks: Ranks) -> None:
    run(_rank_dense, len(derivatives), derivatives, genes, weights, ranks, grain=1024)


@kernel
def _rank_dense(start: int, stop: int, derivatives: Array, genes: Array, weights: Array, ranks: Ranks) -> None:
    _, n_dims, width = derivatives.shape
    norms = scratch(width + LANES, np.float32)
    for cell in range(start, stop):
        for first in range(0, width, LANES):
            squares = spread(0)
            for dim in range(n_dims):
                squares = add_square(squares, load(derivatives, (cell * n_dims + dim) * width + first), weights[dim])
            store(norms, first, sqrt(squares))
        for padding in range(len(genes), width):
            norms[padding] = 0
        offer_row(ranks, cell, norms, genes, width)


def rank_blends(
    slopes: Array, genes: Array, nearest: Array, shares: Array, order: Array, weights: Array, ranks: Ranks
) -> None:
    tables = slopes, _list_slopes(slopes, weights), gene_mask(len(genes)), genes
    arguments = *tables, nearest, shares, order, weights, constant(len(weights)), ranks
    run(_rank_blends, len(order), *arguments, grain=1024)


def _list_slopes(slopes: Array, weights: Array) -> Array:
    """Each landmark's norms, ascending. With the gene in a norm's lowest bits, a plain sort orders both. 0 stays 0."""
    n_landmarks, _, width = slopes.shape
    genes, lists = np.arange(width, dtype=np.uint32), np.empty((n_landmarks, width), np.uint32)

    def fill(some: slice) -> None:
        bits = np.sqrt(np.square(slopes[some] * weights[:, None]).sum(axis=1)).view(np.uint32)
        lists[some] = (bits & ~gene_mask(width) | genes) * (bits > 0)
        lists[some].sort(axis=1)

    sweep(fill, n_landmarks, slopes[0].nbytes)
    return lists


@kernel
def _rank_blends(
    start: int,
    stop: int,
    slopes: Array,
    lists: Array,
    mask: int,
    numbers: Array,
    nearest: Array,
    shares: Array,
    order: Array,
    weights: Array,
    dims: tuple[int, ...],
    ranks: Ranks,
) -> None:
    """Fagin's threshold algorithm: a blend's norm is at most the blend of the norms, so the lists' heads suffice."""
    genes, norms = ranks
    width, cutoff = lists.shape[1], genes.shape[1]
    last_visit = np.zeros(width, np.int64)
    for visit in range(start, stop):
        ahead = order[min(visit + 4, stop - 1)]
        prefetch(nearest, 3 * ahead)
        prefetch(shares, 3 * ahead)
        prefetch_ranks(ranks, ahead)
        cell = order[visit]
        a, b, c = nearest[cell, 0], nearest[cell, 1], nearest[cell, 2]
        share_a, share_b, share_c = shares[cell, 0], shares[cell, 1], shares[cell, 2]
        for depth in range(width - 1, -1, -1):
            entries = lists[a, depth], lists[b, depth], lists[c, depth]
            bound = (
                share_a * _ceiling(entries[0], mask)
                + share_b * _ceiling(entries[1], mask)
                + share_c * _ceiling(entries[2], mask)
            )
            if bound * 1.00001 <= norms[cell, cutoff - 1]:
                break
            for entry in entries:
                gene = entry & mask
                if last_visit[gene] == visit + 1:
                    continue
                last_visit[gene] = visit + 1
                square = np.float32(0)
                for dim in range(len(dims)):
                    blend = share_a * slopes[a, dim, gene] + share_b * slopes[b, dim, gene]
                    blend = (blend + share_c * slopes[c, dim, gene]) * weights[dim]
                    square += blend * blend
                if square:
                    _offer(genes, norms, cell, numbers[gene], np.sqrt(square))


@inlined
def _ceiling(entry: int, mask: int) -> Any:
    return np.uint32(entry | mask if entry else 0).view(np.float32)
