"""The one pass over X."""

from typing import Any

import numpy as np

from ...blocks import Array, Block
from ..interface import Groups, Moments
from .launch import constant, inlined, kernel, run, scratch
from .reading import prefetch_row
from .simd import four, load4, prefetch, store


def add_moments(block: Block, groups: Groups, places: Array, centres: Array, seen: Array, to: Moments) -> None:
    # A gene's sums are x, x², then x·s per dimension, padded to whole vectors of four.
    quads = constant((len(places) + 5) // 4)
    arrays = block.values, block.indices, block.indptr, block.first_cell, block.first_gene, block.n_genes
    run(_add_moments, len(seen), *arrays, *groups, places, centres, seen, quads, *to, grain=16)


@kernel
def _add_moments(
    start: int,
    stop: int,
    values: Array,
    indices: Any,
    indptr: Array,
    first_cell: int,
    first_gene: int,
    n_genes: int,
    order: Array,
    starts: Array,
    places: Array,
    centres: Array,
    seen: Array,
    quads: tuple[int, ...],
    mean: Array,
    scatter: Array,
    cross: Array,
) -> None:
    stride = 4 * len(quads)
    sums, offset = scratch(stride * n_genes, np.float64), scratch(stride, np.float64)
    for tile in range(start, stop):
        for visit in range(starts[tile], starts[tile + 1]):
            far = order[min(visit + 8, len(order) - 1)]
            prefetch(indptr, far)
            prefetch_row(values, indices, indptr, order[min(visit + 2, len(order) - 1)])
            cell = order[visit]
            for dim in range(len(places)):
                prefetch(places, dim * places.shape[1] + first_cell + far)
                offset[2 + dim] = places[dim, first_cell + cell] - centres[tile, dim]
            _add_row(values, indices, indptr[cell], indptr[cell + 1], offset, quads, sums)

        count = starts[tile + 1] - starts[tile]
        if count:
            _merge(sums, quads, count, seen[tile], tile, first_gene, mean, scatter, cross)
            for at in range(len(sums)):
                sums[at] = 0


@inlined
def _add_row(
    values: Array, indices: Any, begin: int, end: int, offset: Array, quads: tuple[int, ...], sums: Array
) -> None:
    base, unit = four(1, 0, offset[2], offset[3]), four(0, 1, 0, 0)
    for at in range(np.uint64(begin), np.uint64(end)):
        x = np.float64(values[at])
        slot = 4 * len(quads) * (np.int64(at) - begin if indices is None else indices[at])
        store(sums, slot, load4(sums, slot) + (base + unit * x) * x)
        for quad in range(4, 4 * len(quads), 4):
            store(sums, slot + quad, load4(sums, slot + quad) + load4(offset, quad) * x)


@inlined
def _merge(
    sums: Array,
    quads: tuple[int, ...],
    count: int,
    seen: int,
    tile: int,
    first_gene: int,
    mean: Array,
    scatter: Array,
    cross: Array,
) -> None:
    stride = 4 * len(quads)
    share = count / (count + seen)
    means, scatters = mean[tile, first_gene:], scatter[tile, first_gene:]
    for gene in range(len(sums) // stride):
        own_mean = sums[stride * gene] / count
        own_scatter = max(0.0, sums[stride * gene + 1] - own_mean * sums[stride * gene])
        if seen:
            gap = own_mean - means[gene]
            means[gene] += gap * share
            scatters[gene] += own_scatter + gap * gap * seen * share
        else:  # Reading a fresh page before writing it would fault twice.
            means[gene], scatters[gene] = own_mean, own_scatter
    for dim in range(cross.shape[1]):
        crosses, terms = cross[tile, dim, first_gene:], sums[2 + dim :]
        for gene in range(len(sums) // stride):
            crosses[gene] = terms[stride * gene] + (crosses[gene] if seen else 0)
