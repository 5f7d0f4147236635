"""Cells that are in the data twice. Their noise repeats at one place, and would pass for a pattern."""

import numpy as np

from .._data import Array, Block, move, namespace, to_host
from .._kernels import Backend
from .._kernels.source import Source

_FEWEST_VALUES = 5
"""Rows with fewer non-zero values can be equal by chance."""


def find_copies(source: Source, places: Array, order: Array) -> np.ndarray:
    """All but one of each set of cells with the same place and the same row.

    In `order`, cells at one place follow each other. Only their rows are read, which in most embeddings is none.
    """
    xp = source.backend.xp
    along = places[0][order]
    steps = xp.flatnonzero(along[1:] == along[:-1])
    steps = steps[(places[:, order[steps]] == places[:, order[steps + 1]]).all(axis=0)]
    if not len(steps):
        return np.zeros(0, np.int64)
    cells = np.unique(to_host(xp.concatenate([order[steps], order[steps + 1]])))
    prints = np.concatenate(
        [part for rows in source.cell_blocks(cells) for part in _in_parts(rows, source.backend)], axis=1
    )

    keys = np.concatenate([prints, to_host(places[:, move(cells, xp)]).view(np.uint32)])
    sorting = np.lexsort(keys)
    repeats = sorting[1:][(keys[:, sorting[1:]] == keys[:, sorting[:-1]]).all(axis=0)]
    return cells[repeats[prints[1, repeats] >= _FEWEST_VALUES]]


def _in_parts(block: Block, backend: Backend) -> list[np.ndarray]:
    """Fingerprints take several times the memory of their block."""
    cell_bytes = 32 * (1 + len(block.values) // block.n_cells)
    return backend.sweep(lambda cells: _fingerprints(block.lines(cells.start, cells.stop)), block.n_cells, cell_bytes)


def _fingerprints(block: Block) -> np.ndarray:
    """2 × cells, uint64: a hash of each row, whatever zeros it stores, and its number of non-zero values."""
    xp = namespace(block.values)
    genes = xp.arange(len(block.values)) % block.n_genes if block.indices is None else block.indices
    mixed = block.values.astype(np.float64).view(np.uint64) + genes.astype(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    sums, stored = xp.zeros((2, len(mixed) + 1), np.uint64), block.values != 0
    sums[0, 1:], sums[1, 1:] = xp.cumsum(mixed * stored), xp.cumsum(stored)
    return to_host(xp.diff(sums[:, block.indptr], axis=1))
