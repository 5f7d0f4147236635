"""The memory that a run needs whatever its blocks are, and what that leaves for them."""

from math import ceil
from typing import Any

import numpy as np

from ..backends import Backend
from ..backends.interface import GENE_PADDING, padded
from ..blocks import Matrix
from ..blocks.memory import VALUE_BYTES, free_memory, parse_limit
from ..neighbors.graph import DEFAULT_NEIGHBORS

_FEWEST_BLOCK_VALUES = 2**16
_AMPLE_GENES = 64


def fixed_bytes(matrix: Matrix, n_dims: int, n_tiles: int, cutoff: int, method: str, backend: Backend) -> int:
    """Beside the inputs, the blocks and any search for neighbours. docs/scale.md gives the same formula."""
    n_cells, width = matrix.n_cells, padded(matrix.n_genes)
    per_cell = n_cells * (80 + 20 * n_dims + 8 * cutoff)
    # Each tile has sums for every gene, and windows.
    sums = min(n_tiles, n_cells) * (width * (16 + 4 * n_dims) + 1000 * (3 + n_dims) ** 2)
    if method == "regression":
        return per_cell + sums
    dense = min(width, dense_genes(n_cells, n_dims, backend)) * _dense_gene_bytes(n_cells, n_dims)
    return per_cell + max(sums, n_cells * 4 * DEFAULT_NEIGHBORS + dense)


def ample_values(matrix: Matrix, n_tiles: int) -> int:
    """For a block of cells. Merging its sums takes as long for few cells as for many, and longer if genes are many."""
    return 0 if matrix.by_gene else n_tiles * matrix.n_genes


def dense_genes(n_cells: int, n_dims: int, backend: Backend, spare_bytes: int = 0) -> int:
    """How many genes Eq. 2 takes at a time. Each time costs as much per cell as a vector or two of genes do."""
    wanted = min(_AMPLE_GENES, spare_bytes // _dense_gene_bytes(n_cells, n_dims))
    fitting = backend.WORKSPACE_BYTES // (4 * n_cells * n_dims)
    return max(1, max(wanted, fitting) // GENE_PADDING) * GENE_PADDING


def _dense_gene_bytes(n_cells: int, n_dims: int) -> int:
    """Its values, their derivatives, and those smoothed."""
    return 8 * n_cells * (1 + n_dims)


def room_for_blocks(matrix: Matrix, fixed: int, method: str, memory_limit: Any, backend: Backend) -> int:
    """Bytes: what is left of the limit, or half of what is left of the free memory. Refuses a run that cannot fit."""
    limit, free = parse_limit(memory_limit), free_memory(backend.xp)
    longest_line = max(matrix.store.line_length, 0 if method == "regression" else matrix.n_cells)
    least = VALUE_BYTES * max(longest_line, min(_FEWEST_BLOCK_VALUES, matrix.n_cells * matrix.n_genes))
    if fixed + least > (free if limit is None else limit):
        if limit is not None:
            cause = f"memory_limit is {limit:,} bytes. Raise it"
        elif backend.xp is np:
            cause = f"{free / 1e6:,.0f} MB are free. Ask for more memory"
        else:
            cause = f'the GPU has {free / 1e6:,.0f} MB free. Pass backend="cpu"'
        raise MemoryError(
            f"{matrix.n_cells:,} cells × {matrix.n_genes:,} genes need {ceil((fixed + least) / 1e6):,} MB beside "
            f"{matrix.name}, but {cause}; or analyse fewer genes or cells, or lower n_tiles or cutoff."
        )
    room = (free - fixed) // 2 if limit is None else limit - fixed
    # Blocks for a GPU pass through the host.
    return max(least, room if backend.xp is np else min(room, free_memory(np) // 2))
