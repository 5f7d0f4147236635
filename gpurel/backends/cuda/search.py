"""Nearest points: by cuML among all cells where it is installed, and otherwise by one exact kernel."""

from importlib.util import find_spec
from math import isqrt

import cupy
import numpy as np

from ...blocks import Array
from .launch import Kernel, thread_each

_KEPT, _BATCH = (3, 16, 32, 64, 144), 32
_nearest_anchors = Kernel("search.cu", "nearest_anchors", (_KEPT,))

_POINTS_PER_LAUNCH = 2**20
"""Fills a GPU several times over, and keeps a search of many millions from being one endless kernel."""


def nearest_anchors(points: Array, anchors: Array, k: int) -> tuple[Array, Array]:
    n_dims, n_points = points.shape
    batches = cupy.full((n_dims, -(-anchors.shape[1] // _BATCH) * _BATCH), np.inf, np.float32)
    batches[:, : anchors.shape[1]] = anchors
    nearest, squares = cupy.empty((n_points, k), np.int32), cupy.empty((n_points, k), np.float32)
    kept = next(size for size in _KEPT if size >= k)
    for start in range(0, n_points, _POINTS_PER_LAUNCH):
        stop = min(start + _POINTS_PER_LAUNCH, n_points)
        arguments = points, n_points, start, stop, batches, batches.shape[1], n_dims, k, nearest, squares
        _nearest_anchors((kept,), thread_each(stop - start), *arguments)
    return nearest, squares


def neighbor_candidates(points: Array, k: int, exact: bool) -> Array:
    if find_spec("cuml") is None:
        by_dim = cupy.ascontiguousarray(points.T)
        return nearest_anchors(by_dim, by_dim, k)[0]

    # Imported last of all, since it makes RMM CuPy's allocator for the whole process.
    from cuml.neighbors import NearestNeighbors

    n_lists = isqrt(len(points))
    approximate = {"algorithm": "ivfflat", "algo_params": {"nlist": n_lists, "nprobe": min(n_lists, 32)}}
    index = NearestNeighbors(n_neighbors=k, output_type="cupy", **({"algorithm": "brute"} if exact else approximate))
    found = index.fit(points).kneighbors(points, return_distance=False)
    # Lists with too few cells leave markers that are no index.
    return cupy.where((found >= 0) & (found < len(points)), found, -1)
