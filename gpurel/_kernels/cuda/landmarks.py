"""Each point's nearest landmarks, by one exact kernel."""

import cupy
import numpy as np

from ..._arrays import Array, slices
from .launch import Kernel, thread_each

_KEPT, _BATCH = (3, 16, 32, 64, 144), 32
_nearest_landmarks = Kernel("landmarks.cu", "nearest_landmarks", (_KEPT,))

_POINTS_PER_LAUNCH = 2**20
"""Fills a GPU several times over, and keeps a search of many millions from being one endless kernel."""


def nearest_landmarks(points: Array, landmarks: Array, k: int) -> tuple[Array, Array]:
    """Beyond the interface, this takes any number of landmarks, and `k` up to 144."""
    n_dims, n_points = points.shape
    batches: cupy.ndarray = landmarks
    if n_missing := -landmarks.shape[1] % _BATCH:
        batches = cupy.full((n_dims, landmarks.shape[1] + n_missing), np.inf, np.float32)
        batches[:, :-n_missing] = landmarks
    elif not batches.flags.c_contiguous or batches.data.ptr % 16:  # The kernel loads four at a time.
        batches = landmarks.copy()
    nearest, squares = cupy.empty((n_points, k), np.int32), cupy.empty((n_points, k), np.float32)
    kept = next(size for size in _KEPT if size >= k)
    for some in slices(n_points, _POINTS_PER_LAUNCH):
        arguments = points, n_points, some.start, some.stop, batches, batches.shape[1], n_dims, k, nearest, squares
        _nearest_landmarks((kept,), thread_each(some.stop - some.start), *arguments)
    return nearest, squares
