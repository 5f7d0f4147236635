"""The one pass over X."""

from typing import Any

import numpy as np

from ..._data import Array, Block
from ..host import inlined, kernel, run
from ..interface import Groups, Moments
from .launch import constant, scratch
from .reading import prefetch_row
from .simd import four, load4, prefetch, store

_PANEL_GENES, _PANEL_CELLS = 16, 2**15
"""Where lines are genes: so many genes' sums and cells' places stay in cache together."""


def add_moments(block: Block, groups: Groups, places: Array, centres: Array, seen: Array, to: Moments) -> None:
    # A gene's sums are x, x², then x·s per dimension, padded to whole vectors of four.
    quads = constant((len(places) + 5) // 4)
    if block.by_gene:
        tile_of = np.full(block.n_cells, len(seen), np.int16)  # Cells of no tile add to a spare one.
        tile_of[groups.order[: groups.starts[-1]]] = np.repeat(
            np.arange(len(seen), dtype=np.int16), np.diff(groups.starts)
        )
        lines = block.values, block.indices, block.indptr, block.first_gene
        run(_add_genes, block.n_genes, *lines, tile_of, groups.starts, places, centres, quads, *to, grain=8)
        return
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


@kernel
def _add_genes(
    start: int,
    stop: int,
    values: Array,
    indices: Any,
    indptr: Array,
    first_gene: int,
    tile_of: Array,
    starts: Array,
    places: Array,
    centres: Array,
    quads: tuple[int, ...],
    mean: Array,
    scatter: Array,
    cross: Array,
) -> None:
    stride, n_tiles, n_cells = 4 * len(quads), len(starts) - 1, len(tile_of)
    per_gene = stride * (n_tiles + 2)  # Not a power of two, so that a tile's sums do not share a cache set.
    sums, of_tile = scratch(_PANEL_GENES * per_gene, np.float64), scratch(_PANEL_GENES * stride, np.float64)
    for first in range(start, stop, _PANEL_GENES):
        n_genes = min(_PANEL_GENES, stop - first)
        done = indptr[first : first + n_genes].copy()
        for cell in range(0, n_cells, _PANEL_CELLS):
            for gene in range(n_genes):
                line = indptr[first + gene], indptr[first + gene + 1]
                until, own = min(cell + _PANEL_CELLS, n_cells), sums[gene * per_gene :]
                done[gene] = _add_column(values, indices, line, done[gene], until, tile_of, places, quads, own)

        for tile in range(n_tiles):
            for gene in range(n_genes):
                at = gene * per_gene + tile * stride
                for term in range(stride):
                    of_tile[gene * stride + term], sums[at + term] = sums[at + term], 0
                for dim in range(len(places)):
                    of_tile[gene * stride + 2 + dim] -= of_tile[gene * stride] * centres[tile, dim]
            count = starts[tile + 1] - starts[tile]
            if count:
                _merge(of_tile[: n_genes * stride], quads, count, 0, tile, first_gene + first, mean, scatter, cross)


@inlined
def _add_column(
    values: Array,
    indices: Any,
    line: tuple[int, int],
    done: int,
    until: int,
    tile_of: Array,
    places: Array,
    quads: tuple[int, ...],
    sums: Array,
) -> Any:
    """Add a gene's values from the offset `done` up to the cell `until`, and return the offset reached."""
    second = min(1, len(places) - 1)
    for at in range(np.uint64(done), np.uint64(line[1])):
        cell = np.uint64(np.int64(at) - line[0] if indices is None else indices[at])
        if cell >= np.uint64(until):
            return np.int64(at)
        x, slot = np.float64(values[at]), 4 * len(quads) * tile_of[cell]
        store(sums, slot, load4(sums, slot) + four(1, x, places[0, cell], places[second, cell]) * x)
        if len(quads) > 1:
            for dim in range(2, len(places)):
                sums[slot + 2 + dim] += x * places[dim, cell]
    return line[1]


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
