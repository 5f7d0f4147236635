"""Each row's nearest others: by cuML where it works, and otherwise with all rows as landmarks."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from math import isqrt
from typing import Any

import cupy
import numpy as np

from ..._arrays import Array, move
from .landmarks import nearest_landmarks
from .launch import INDEX_TYPES, VALUE_TYPES, Kernel, index_type, value_type, warp_each

_SPARE_CANDIDATES = 8
"""Searches round their distances, so a few more are fetched and then measured exactly."""

_keep_nearest = Kernel("neighbors.cu", "keep_nearest", (VALUE_TYPES, INDEX_TYPES))


def nearest_rows(points: Array, k: int, exact: bool) -> Array:
    n_rows, n_candidates = len(points), min(len(points), k + 1 + _SPARE_CANDIDATES)
    centred = move(points - points.mean(axis=0, dtype=np.float64).astype(points.dtype), cupy, np.float32)
    if (search := _cuml_search()) is not None:
        candidates = _ask_cuml(search, centred, n_candidates, exact)
    else:
        by_dim = cupy.ascontiguousarray(centred.T)
        candidates = nearest_landmarks(by_dim, by_dim, n_candidates)[0]
    nearest, types = cupy.empty((n_rows, k), np.int32), (value_type(points), index_type(candidates))
    _keep_nearest(types, warp_each(n_rows), move(points, cupy), *points.shape, candidates, n_candidates, k, nearest)
    return nearest


def _cuml_search() -> Any:
    """cuML's class for the search, or None if cuML is absent or does not load."""
    if find_spec("cuml") is None:
        return None
    try:
        # Within `cupy.cuda.using_allocator`, cuML's import fails. That setting does not reach another thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_import_cuml).result().NearestNeighbors
    except Exception as error:  # A mismatch of drivers or libraries raises errors of many kinds.
        warnings.warn(
            f"cuML is installed but does not load ({type(error).__name__}: {error}), so gpurel's own exact search "
            "runs, which is slower for many cells. Install a cuML that fits this CUDA and CuPy, or remove it.",
            stacklevel=2,
        )
        return None


def _import_cuml() -> Any:
    """Importing cuML makes RMM, without a pool, CuPy's allocator for the whole process. This undoes that."""
    allocator = cupy.cuda.get_allocator()
    try:
        return import_module("cuml.neighbors")
    finally:
        cupy.cuda.set_allocator(allocator)


def _ask_cuml(search: Any, points: Array, k: int, exact: bool) -> Array:
    """About the `k` nearest rows to each, itself included, in any order. Some entries may be no index."""
    n_lists = isqrt(len(points))
    approximate = {"algorithm": "ivfflat", "algo_params": {"nlist": n_lists, "nprobe": min(n_lists, 32)}}
    candidates = cupy.empty((len(points), k), np.int64)
    # cuML works on a stream of its own, which waits for CuPy's default stream but not for a user's.
    cupy.cuda.get_current_stream().synchronize()
    cupy.get_default_memory_pool().free_all_blocks()  # cuML allocates through RMM, which cannot use them.
    with cupy.cuda.Stream.null as stream:
        index = search(n_neighbors=k, output_type="cupy", **({"algorithm": "brute"} if exact else approximate))
        candidates[...] = index.fit(points).kneighbors(points, return_distance=False)
        stream.synchronize()
    return candidates
