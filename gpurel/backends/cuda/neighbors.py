"""Each row's nearest others: by cuML where it is installed, and otherwise with all rows as anchors."""

from importlib.util import find_spec
from math import isqrt

import cupy
import numpy as np

from ...blocks import Array, move
from .search import nearest_anchors

_SPARE_CANDIDATES = 8
"""Searches round their distances, so a few more are fetched and then measured exactly."""
_MEASURED_BYTES = 2**26


def nearest_rows(points: Array, k: int, exact: bool) -> Array:
    n_rows = len(points)
    centred = move(points - points.mean(axis=0, dtype=np.float64).astype(points.dtype), cupy, np.float32)
    candidates = _candidates(centred, min(n_rows, k + 1 + _SPARE_CANDIDATES), exact)

    neighbors = cupy.empty((n_rows, k), np.int32)
    step = max(1, _MEASURED_BYTES // (points[0].nbytes * candidates.shape[1]))
    for start in range(0, n_rows, step):
        some = cupy.sort(candidates[start : start + step], axis=1)
        steps = cupy.take(points, some, axis=0) - points[start : start + step, None]
        squares = cupy.einsum("ckf,ckf->ck", *[steps.astype(np.float64, copy=False)] * 2)
        # Self goes by its index: identical rows are at distance 0 too.
        some[some == cupy.arange(start, start + len(some))[:, None]] = -1
        squares[some < 0] = np.inf
        nearest = cupy.argsort(squares, axis=1, kind="stable")[:, :k]
        neighbors[start : start + step] = cupy.take_along_axis(some, nearest, axis=1)
    return neighbors


def _candidates(points: Array, k: int, exact: bool) -> Array:
    """About the `k` nearest rows to each, itself included, in any order."""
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
