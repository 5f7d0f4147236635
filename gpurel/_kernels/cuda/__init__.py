"""The primitives of `Backend` as CUDA kernels, compiled by CuPy on first use and launched on its current stream.

No kernel adds floats atomically, so runs repeat exactly.
"""

import cupy as xp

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
from .launch import PYRAMID_BYTES, SWEEP_BYTES, WORKSPACE_BYTES, sweep
from .neighbors import nearest_rows
from .pooling import pool_sums
from .ranks import rank_blends, rank_dense
from .reading import densify, extract, median_of_positive, scan, sort_indices, widen_indptr
from .slopes import fit_slopes, quantise, summarise
from .smoothing import smooth
from .sums import add_moments, add_sums, list_members
from .windows import lay_windows

NAME = "gpu"
SUMMED_TYPES: tuple[type, ...] = (xp.float32, xp.float64)
SUMS_BY_GENE = False
EXACT_SEARCH_CELLS = 2_000_000
