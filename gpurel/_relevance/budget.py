"""The memory that a run needs whatever its blocks are, and what that leaves for them."""

from math import ceil
from typing import NamedTuple

import numpy as np

from .._data import Matrix
from .._data.memory import VALUE_BYTES, free_memory, parse_limit
from .._kernels.interface import GENE_PADDING, padded
from .._neighbors.graph import DEFAULT_NEIGHBORS
from .._sums import Covariates
from .._sums.groups import N_DEPTH_REGRESSORS
from .sections import Sections
from .tiles import tiles_per_section

_FEWEST_BLOCK_VALUES = 2**16


class Budget(NamedTuple):
    block_bytes: int
    n_dense: int
    """How many genes Eq. 2 makes dense at a time."""


def plan_memory(
    matrix: Matrix,
    n_dims: int,
    sections: Sections,
    covariates: Covariates,
    n_tiles: int,
    cutoff: int,
    dense_genes: int,
    memory_limit: int | str | None,
) -> Budget:
    """Beside the inputs and any search for neighbours. docs/scale.md gives the same formulas."""
    n_cells, width = matrix.n_cells, padded(matrix.n_genes)
    n_regressors, n_levels = n_dims + len(covariates.names) + N_DEPTH_REGRESSORS, covariates.n_levels
    per_cell = n_cells * (80 + 12 * n_dims + 16 * n_regressors + 8 * cutoff + 40 * (sections.of_cell is not None))
    n_sections = 1 if sections.names is None else len(sections.names)
    n_tiles = min(n_sections * tiles_per_section(n_tiles, n_sections, n_cells), n_cells)
    # Each tile has sums for every gene, and windows. A label with many levels needs the sums twice.
    sums = n_tiles * (width * (16 + 4 * n_dims + 4 * n_regressors) + 1000 * (1 + n_regressors) ** 2)
    pyramid = min(n_tiles // n_sections * width * 8 * (2 + n_regressors), matrix.backend.PYRAMID_BYTES)
    sums += (
        pyramid + bool(n_levels) * sums + n_levels * (32 * width + 24 * n_tiles * (2 + n_regressors) + 64 * n_levels)
    )
    least = VALUE_BYTES * max(matrix.storage.line_length, min(_FEWEST_BLOCK_VALUES, n_cells * matrix.n_genes))
    if not dense_genes:
        return Budget(_block_bytes(matrix, per_cell + sums, least, memory_limit), 0)

    # A vector of genes: their values, their derivatives, and on a GPU those smoothed.
    vector, least = GENE_PADDING * n_cells * 8 * (1 + n_dims), max(least, VALUE_BYTES * n_cells)
    left = _block_bytes(matrix, per_cell + max(sums, n_cells * 4 * DEFAULT_NEIGHBORS + vector), least, memory_limit)
    wanted = min(width, max(dense_genes, matrix.backend.WORKSPACE_BYTES // (4 * n_cells * n_dims)))
    n_further = min(wanted // GENE_PADDING - 1, (left - least) // 2 // vector)
    return Budget(left - n_further * vector, GENE_PADDING * (1 + n_further))


def _block_bytes(matrix: Matrix, fixed: int, least: int, memory_limit: int | str | None) -> int:
    """What is left of the limit, or half of what is left of the free memory. Refuses a run that cannot fit."""
    backend = matrix.backend
    limit, free = parse_limit(memory_limit), free_memory(backend.xp)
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
    left = (free - fixed) // 2 if limit is None else limit - fixed
    return max(least, left if backend.xp is np else int(min(left, matrix.room_on_host)))
