"""The one pass over X."""

import cupy
import numpy as np

from ..._arrays import Array
from ..block import Block
from ..interface import CELLS_PER_RUN, Members, Sums
from .launch import INDEX_TYPES, THREADS, VALUE_TYPES, Kernel, block_arrays, block_types, value_type

_add_moments = Kernel("sums.cu", "add_moments")
_add_sums = Kernel("sums.cu", "add_sums", (VALUE_TYPES, INDEX_TYPES, VALUE_TYPES))

SHARED_BYTES = 2**15 + 2**12
"""For a block's sums. With the kernel's own arrays, that stays under the 48 KB that every GPU grants unasked."""


def add_moments(members: Members, regressors: Array, moments: Array) -> None:
    _add_moments((), len(moments), *members, regressors, moments.shape[1], moments)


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
    n_groups, n_regressors, width = sums.cross.shape
    gene_of = None
    if len(columns) < block.n_genes:
        gene_of = cupy.full(block.n_genes, -1, np.int32)
        gene_of[columns] = cupy.arange(len(columns), dtype=np.int32)
    gene_bytes, row_bytes = sums.mean.itemsize * (4 + n_regressors), sums.mean.itemsize * n_regressors * THREADS
    n_panels = -(-len(columns) // ((SHARED_BYTES - row_bytes) // gene_bytes))
    panel_width = -(-len(columns) // n_panels)
    _add_sums(
        (*block_types(block), value_type(sums.mean)),
        (n_groups, -(-len(columns) // panel_width)),
        *(*block_arrays(block), factors, block.n_genes, columns, gene_of, len(columns), panel_width, first_gene),
        *(*members, CELLS_PER_RUN, regressors, n_regressors, before, width, *sums),
        shared_bytes=panel_width * gene_bytes + row_bytes,
    )
