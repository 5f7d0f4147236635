"""The one pass over X."""

from ..._data import Array, Block
from ..interface import Groups, Moments
from .launch import DIMS, INDEX_TYPES, VALUE_TYPES, Kernel, block_arrays, block_types

_add_moments = Kernel("moments.cu", "add_moments", (VALUE_TYPES, INDEX_TYPES, DIMS))

_SHARED_BYTES = 2**15
"""For a block's sums. With the kernel's own arrays, that stays under the 48 KB that every GPU grants unasked."""


def add_moments(block: Block, groups: Groups, places: Array, centres: Array, seen: Array, to: Moments) -> None:
    n_tiles, n_dims, width = to.cross.shape
    gene_bytes = 8 * (2 + n_dims)
    panel_width = min(block.n_genes, _SHARED_BYTES // gene_bytes)
    _add_moments(
        (*block_types(block), n_dims),
        (n_tiles, -(-block.n_genes // panel_width)),
        *(*block_arrays(block), block.first_cell, block.first_gene, block.n_genes, panel_width),
        *(*groups, places, places.shape[1], centres, seen, width, *to),
        shared_bytes=panel_width * gene_bytes,
    )
