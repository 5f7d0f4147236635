"""Zarr reads a lost chunk as zeros, and also writes no file for a chunk of zeros. These checks tell the two apart."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from .._arrays import is_instance, slices
from .._kernels.block import Block

_FEWEST_EXPECTED = 50
"""A chunk is lost if, as full as the others, it would hold this many values."""
_SHORTEST_RUN, _STEP = 256, 64


def missing_chunks(array: Any, values: np.ndarray, first: int) -> Iterator[slice]:
    """The chunks without a file among those of a vector that gave these `values`, from position `first` on.

    Zarr reads those as zeros, so the store is asked only where there are nothing but zeros.
    """
    if not is_instance(array, "zarr", "Array") or not len(values):
        return
    chunk = array.chunks[0]
    starts = np.arange(first - first % chunk, first + len(values), chunk)
    for start in starts[values[np.maximum(starts - first, 0)] == 0].tolist():
        span = slice(start, min(start + chunk, array.shape[0]))
        is_blank = not values[max(start - first, 0) : span.stop - first].any() and not array[span].any()
        if is_blank and array.nchunks_initialized < array.nchunks:
            yield span


def check_dense(array: Any, name: str) -> None:
    """This reads the array only if some chunk has no file."""
    if not is_instance(array, "zarr", "Array") or array.ndim != 2 or array.nchunks_initialized >= array.nchunks:
        return
    chunks = (array[place] for place in product(*map(slices, array.shape, array.chunks)))
    sizes, counts = np.array([(chunk.size, np.count_nonzero(chunk)) for chunk in chunks]).T
    if (
        not counts.any()
        or sizes[counts == 0].max(initial=0) * counts.sum() / sizes[counts > 0].sum() >= _FEWEST_EXPECTED
    ):
        raise OSError(
            f"{name} is damaged: a chunk of its Zarr array is missing. Copy or write it anew. If that part truly holds "
            "only zeros, store the matrix as a sparse one, or load it into memory."
        )


def check_lazily_read(block: Block, name: str) -> None:
    """Dask hides the files of a sparse matrix, but a lost chunk leaves a long run of zeros in its values or indices."""
    if block.indices is None or not isinstance(block.values, np.ndarray):
        return
    for part in (block.values, block.indices):
        is_zero = part[::_STEP] == 0
        for start in _STEP * np.flatnonzero(is_zero[:-3] & is_zero[1:-2] & is_zero[2:-1] & is_zero[3:]):
            run = start + np.arange(_SHORTEST_RUN - _STEP)
            # Indices are rightly all 0 if each is in a line of its own.
            if not part[run].any() and not np.diff(np.searchsorted(block.indptr, run, "right")).all():
                raise OSError(
                    f"{name} is damaged: it stores a long run of zeros, as when a chunk of a Zarr store is missing. "
                    "Copy or write it anew, after `eliminate_zeros()` if those zeros are real."
                )
