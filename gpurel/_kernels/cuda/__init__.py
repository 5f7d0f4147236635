"""The primitives of `Backend` as CUDA kernels, compiled by CuPy on first use and launched on its current stream.

No kernel adds floats atomically, so runs repeat exactly.
"""

import cupy as xp

from .anchors import nearest_anchors
from .differences import medians, rank_sparse_medians
from .launch import SWEEP_BYTES, WORKSPACE_BYTES, sweep
from .moments import add_moments
from .neighbors import nearest_rows
from .ranks import rank_blends, rank_dense
from .reading import densify, inspect
from .slopes import fit_slopes, summarise
from .smoothing import smooth

NAME = "gpu"
EXACT_SEARCH_CELLS = 2_000_000
