"""The regression's windows."""

import cupy

from ..._arrays import allocate, move_together
from ..interface import MEMBERS, Tree, WindowPlan, Windows
from .launch import Kernel

_lay_windows = Kernel("windows.cu", "lay_windows")


def lay_windows(tree: Tree, plan: WindowPlan, n_covariates: int) -> Windows:
    (n_dims, n_tiles), size = plan.landmarks.shape, len(plan.landmarks) + n_covariates
    windows = Windows._make(allocate(cupy, *plan.layouts(n_covariates)))
    *arrays, spread_floor, agreement = plan
    arguments = *tree[1:], tree.centres.shape[1], n_dims, size, *move_together(cupy, *arrays), spread_floor, agreement
    _lay_windows((), (n_tiles, len(plan.edges)), *arguments, *windows, shared_bytes=8 * size * (5 * size + MEMBERS))
    return windows
