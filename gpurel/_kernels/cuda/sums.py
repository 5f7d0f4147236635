"""The one pass over X."""

import cupy
import numpy as np

from ..._arrays import Array, allocate, move_together
from ..block import Block
from ..interface import CELLS_PER_RUN, Members, Sums, genes_of_columns
from .launch import INDEX_TYPES, VALUE_TYPES, Kernel, block_arrays, block_types, thread_each, value_type, warp_each

_find_starts = Kernel("sums.cu", "find_starts")
_add_moments = Kernel("sums.cu", "add_moments")
_add_sums = Kernel(
    "sums.cu", "add_sums", (VALUE_TYPES, INDEX_TYPES, VALUE_TYPES, (1, 0, 2, 7), (4, 2, 2, 1)), threads=256
)
_merge_shares = Kernel("sums.cu", "merge_shares", (VALUE_TYPES,))

_ENTRIES = 8
_WANTED_BLOCKS, _SMALLEST_SHARE = 1024, 128


def list_members(labels: Array, n_groups: int) -> Members:
    keys = labels.astype(np.int32, copy=False).view(np.uint32)
    order, starts = cupy.argsort(keys), cupy.empty(n_groups + 1, np.int64)
    _find_starts((), warp_each(n_groups + 1), keys, order, len(order), n_groups, starts)
    return Members(order, starts)


def add_moments(members: Members, regressors: Array, moments: Array) -> None:
    n_groups, size, _ = moments.shape
    _add_moments((), (n_groups, size, -(-size // _ENTRIES)), *members, regressors, size, moments)


def add_sums(
    block: Block,
    columns: np.ndarray,
    first_gene: int,
    factors: Array | None,
    members: Members,
    regressors: Array,
    before: Array,
    sums: Sums,
) -> None:
    (n_groups, n_regressors, width), n_genes, n_cells = sums.cross.shape, len(columns), block.n_cells
    n_quads = -(-n_regressors // 4)
    per_thread = _genes_per_thread(sums.mean.itemsize, n_quads)
    panel_width = -(-n_genes // -(-n_genes // (per_thread * _add_sums.threads)))
    n_panels = -(-n_genes // panel_width)

    share_size = max(_SMALLEST_SHARE, -(-n_cells * n_panels // _WANTED_BLOCKS))
    n_spares = (n_cells - 1) // share_size
    spares = allocate(cupy, *(((n_spares, *part.shape[1:-1], n_genes), part.dtype) for part in sums[1:]))
    targets = share_size, n_regressors, before, first_gene, width, *sums[1:], n_genes, *spares
    _add_sums(
        (*block_types(block), value_type(sums.mean), n_quads, per_thread),
        (n_groups + n_spares) * n_panels,
        *(*block_arrays(block), factors, block.n_genes, *_both_ways(columns, block.n_genes), n_genes, panel_width),
        *(CELLS_PER_RUN, regressors, sums.moments, *members, n_groups, *targets),
    )
    if n_spares:
        _merge_shares((value_type(sums.mean),), (n_groups, thread_each(n_genes)), members.starts, n_genes, *targets)


def _genes_per_thread(itemsize: int, n_quads: int) -> int:
    """As many as one load of 16 bytes brings, while their sums take at most 64 registers."""
    return next(count for count in (4, 2, 1) if count * itemsize * max(4, 1 + n_quads) <= 64)


def _both_ways(columns: np.ndarray, n_columns: int) -> list[Array] | list[None]:
    """Each chosen gene's column, and each column's gene or -1. Nothing if all are chosen."""
    if len(columns) == n_columns:
        return [None, None]
    return move_together(cupy, columns.astype(np.int32), genes_of_columns(columns, n_columns))
