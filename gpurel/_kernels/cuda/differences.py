"""Medians of difference quotients (Eq. 2)."""

import cupy
import numpy as np

from ..._arrays import Array
from ..block import Block
from ..interface import Neighborhoods, Ranks
from ..networks import MAX_NEIGHBORS, network_size
from .launch import FLAGS, INDEX_TYPES, VALUE_TYPES, Kernel, block_arrays, block_types, value_type, warp_each
from .ranks import KEY_BYTES

_SLOTS = (4, 20, 48, 64, MAX_NEIGHBORS)
_medians = Kernel("differences.cu", "medians", (VALUE_TYPES, FLAGS, _SLOTS), selects_medians=True)
_rank_sparse = Kernel("differences.cu", "rank_sparse_medians", (VALUE_TYPES, INDEX_TYPES, _SLOTS), selects_medians=True)


def medians(dense: Array, neighborhoods: Neighborhoods, stand_in: float | None, by_cell: bool) -> Array:
    out = cupy.empty((len(neighborhoods.cells), len(neighborhoods.coords), dense.shape[1]), np.float32)
    parameters = value_type(dense), FLAGS[stand_in is not None], network_size(neighborhoods.neighbors.shape[1])
    arguments = dense, dense.shape[1], *_with_sizes(neighborhoods), float(stand_in or 0), by_cell, out
    _medians(parameters, warp_each(len(out)), *arguments)
    return out


def rank_sparse_medians(
    block: Block, first_gene: int, neighborhoods: Neighborhoods, weights: Array, ranks: Ranks
) -> None:
    parameters, cutoff = (*block_types(block), network_size(neighborhoods.neighbors.shape[1])), ranks.genes.shape[1]
    arguments = *block_arrays(block), first_gene, *_with_sizes(neighborhoods), weights, cutoff, *ranks
    _rank_sparse(parameters, len(neighborhoods.cells), *arguments, shared_bytes=cutoff * KEY_BYTES)


def _with_sizes(neighborhoods: Neighborhoods) -> tuple[Array, ...]:
    cells, neighbors, coords = neighborhoods
    return cells, len(cells), neighbors, neighbors.shape[1], coords, *coords.shape
