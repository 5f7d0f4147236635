"""Medians of difference quotients (Eq. 2)."""

import cupy
import numpy as np

from ..._data import Array, Block
from ..interface import Ranks, Stencil
from ..networks import MAX_NEIGHBORS, network_size
from .launch import INDEX_TYPES, VALUE_TYPES, Kernel, block_arrays, block_types, value_type, warp_each
from .ranks import launch_ranking

_SLOTS = tuple(sorted({network_size(k + 1) for k in range(MAX_NEIGHBORS)}))
_medians = Kernel("differences.cu", "medians", (VALUE_TYPES, _SLOTS), selects_medians=True)
_rank_sparse = Kernel("differences.cu", "rank_sparse_medians", (VALUE_TYPES, INDEX_TYPES, _SLOTS), selects_medians=True)


def medians(dense: Array, stencil: Stencil, stand_in: float | None, by_cell: bool) -> Array:
    out = cupy.empty((len(stencil.cells), len(stencil.coords), dense.shape[1]), np.float32)
    parameters = value_type(dense), network_size(stencil.neighbors.shape[1])
    variant = np.bool_(stand_in is not None), np.float64(stand_in or 0), np.bool_(by_cell)
    _medians(parameters, warp_each(len(out)), dense, dense.shape[1], *_with_sizes(stencil), *variant, out)
    return out


def rank_sparse_medians(block: Block, first_gene: int, stencil: Stencil, weights: Array, ranks: Ranks) -> None:
    parameters = *block_types(block), network_size(stencil.neighbors.shape[1])
    arguments = *block_arrays(block), first_gene, *_with_sizes(stencil)
    launch_ranking(_rank_sparse, parameters, len(stencil.cells), *arguments, weights=weights, ranks=ranks)


def _with_sizes(stencil: Stencil) -> tuple[Array, ...]:
    cells, neighbors, coords = stencil
    return cells, len(cells), neighbors, neighbors.shape[1], coords, *coords.shape
