"""The primitives of `Backend` in NumPy and Numba."""

import numpy as xp

from .cells import (
    append_depth,
    count_genes,
    has_equal_rows,
    measure_along,
    measure_extent,
    place_cells,
    sample_evenly,
    share_blends,
)
from .differences import medians, rank_sparse_medians
from .landmarks import nearest_landmarks
from .launch import SWEEP_BYTES, sweep
from .neighbors import nearest_rows
from .pooling import pool_sums
from .ranks import rank_blends, rank_dense
from .reading import densify, extract, median_of_positive, scan, sort_indices, widen_indptr
from .slopes import fit_slopes, quantise
from .smoothing import smooth
from .summary import summarise
from .sums import add_moments, add_sums, list_members
from .windows import lay_windows

NAME = "cpu"
SUMMED_TYPES: tuple[type, ...] = (xp.float32, xp.float64, xp.int32, xp.int64)
SUMS_BY_GENE = True
WORKSPACE_BYTES = 2**27
PYRAMID_BYTES = 0
EXACT_SEARCH_CELLS = 100_000
