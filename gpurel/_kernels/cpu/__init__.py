"""The primitives of `Backend` in NumPy and Numba."""

import numpy as xp

from .anchors import nearest_anchors
from .differences import medians, rank_sparse_medians
from .launch import SWEEP_BYTES, sweep
from .moments import add_moments
from .neighbors import nearest_rows
from .ranks import rank_blends, rank_dense
from .reading import densify, inspect
from .slopes import fit_slopes, summarise
from .smoothing import smooth

NAME = "cpu"
WORKSPACE_BYTES = 2**27
EXACT_SEARCH_CELLS = 100_000
