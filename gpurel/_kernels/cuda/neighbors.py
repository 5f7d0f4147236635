"""Each row's nearest others: by cuML where it is installed, and otherwise with all rows as landmarks."""

from importlib.util import find_spec
from math import isqrt

import cupy
import numpy as np

from ..._arrays import Array, move
from .landmarks import nearest_landmarks
from .launch import sweep

_SPARE_CANDIDATES = 8
"""Searches round their distances, so a few more are fetched and then measured exactly."""


def nearest_rows(points: Array, k: int, exact: bool) -> Array:
    n_rows = len(points)
    centred = move(points - points.mean(axis=0, dtype=np.float64).astype(points.dtype), cupy, np.float32)
    candidates = _candidates(centred, min(n_rows, k + 1 + _SPARE_CANDIDATES), exact)

    def measured(rows: slice) -> Array:
        some = cupy.sort(candidates[rows], axis=1)
        steps = cupy.take(points, some, axis=0) - points[rows, None]
        squares = cupy.einsum("ckf,ckf->ck", *[steps.astype(np.float64, copy=False)] * 2)
        # Self goes by its index: identical rows are at distance 0 too.
        some[some == cupy.arange(rows.start, rows.stop)[:, None]] = -1
        squares[some < 0] = np.inf
        nearest = cupy.argsort(squares, axis=1, kind="stable")[:, :k]
        return cupy.take_along_axis(some, nearest, axis=1).astype(np.int32)

    return cupy.concatenate(sweep(measured, n_rows, points[0].nbytes * candidates.shape[1]))


def _candidates(points: Array, k: int, exact: bool) -> Array:
    """About the `k` nearest rows to each, itself included, in any order."""
    if find_spec("cuml") is None:
        by_dim = cupy.ascontiguousarray(points.T)
        return nearest_landmarks(by_dim, by_dim, k)[0]

    # Imported last of all, since it makes RMM CuPy's allocator for the whole process.
    from cuml.neighbors import NearestNeighbors

    n_lists = isqrt(len(points))
    approximate = {"algorithm": "ivfflat", "algo_params": {"nlist": n_lists, "nprobe": min(n_lists, 32)}}
    index = NearestNeighbors(n_neighbors=k, output_type="cupy", **({"algorithm": "brute"} if exact else approximate))
    found = index.fit(points).kneighbors(points, return_distance=False)
    # Lists with too few cells leave markers that are no index.
    return cupy.where((found >= 0) & (found < len(points)), found, -1)
