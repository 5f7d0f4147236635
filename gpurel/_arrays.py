"""Telling host arrays from device arrays, and moving between them, without importing CuPy for those who lack it."""

import math
import sys
from collections.abc import Iterable
from importlib import import_module
from itertools import accumulate
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, DTypeLike

if TYPE_CHECKING:
    import anndata.abc
    import cupy
    import cupyx.scipy.sparse
    import dask.array
    import h5py
    import zarr

Array: TypeAlias = Union[np.ndarray, "cupy.ndarray"]
SparseMatrix: TypeAlias = Union[scipy.sparse.spmatrix, scipy.sparse.sparray, "cupyx.scipy.sparse.spmatrix"]
OnDisk: TypeAlias = Union["h5py.Dataset", "zarr.Array", "anndata.abc.CSRDataset", "anndata.abc.CSCDataset"]
Container: TypeAlias = Union[ArrayLike, Array, SparseMatrix, OnDisk, "dask.array.Array"]
"""All that may hold a matrix of cells × genes."""
Selection: TypeAlias = ArrayLike | Array | slice | None
"""Some cells or genes: a boolean mask, indices or a slice. None stands for all."""

_MOST_PINNED = 2**22


def is_instance(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for the classes of an optional library. If that was never imported, nothing is its instance."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in classes))


def is_sparse(matrix: object) -> bool:
    return scipy.sparse.issparse(matrix) or _is_device_sparse(matrix)


def is_dask(array: object) -> bool:
    return is_instance(array, "dask.array", "Array")


def is_sparse_dataset(matrix: object) -> bool:
    """Whether this is one of anndata's sparse matrices on disk."""
    return is_instance(matrix, "anndata.abc", "CSRDataset", "CSCDataset")


def on_device(array: object) -> bool:
    if type(array) is np.ndarray or (cupy := sys.modules.get("cupy")) is None:
        return False
    return isinstance(array, cupy.ndarray) or _is_device_sparse(array)


def _is_device_sparse(matrix: object) -> bool:
    library = sys.modules.get("cupyx.scipy.sparse")
    return library is not None and library.issparse(matrix)


def namespace(array: object) -> ModuleType:
    """NumPy or CuPy, whichever the array belongs to."""
    return sys.modules["cupy"] if on_device(array) else np


def sparse_namespace(array: object) -> ModuleType:
    return import_module("cupyx.scipy.sparse" if on_device(array) else "scipy.sparse")


def to_host(array: Any) -> np.ndarray:
    return array.get() if on_device(array) else np.asarray(array)


def to_host_together(*arrays: Any) -> list[np.ndarray]:
    """`to_host` for several arrays, with one wait for all the small ones."""
    # Only a copy to pinned memory lets the host go on. A large array is not worth pinning, as CuPy keeps that memory.
    small = {i: array for i, array in enumerate(arrays) if on_device(array) and array.nbytes <= _MOST_PINNED}
    if len(small) < 2:
        return list(map(to_host, arrays))
    *offsets, end = _offsets(array.nbytes for array in small.values())
    pinned = import_module("cupyx").empty_pinned(end + 1, np.uint8)
    sent = {
        i: array.get(out=np.ndarray(array.shape, array.dtype, pinned, offset), blocking=False)
        for (i, array), offset in zip(small.items(), offsets, strict=True)
    }
    sys.modules["cupy"].cuda.get_current_stream().synchronize()
    return [sent[i].copy() if i in sent else to_host(array) for i, array in enumerate(arrays)]


def move(array: Any, xp: ModuleType, dtype: DTypeLike | None = None) -> Array:
    """A C-contiguous array in `xp`, copied only if it must be."""
    if xp is np or not on_device(array):
        array = to_host(array)
    return xp.asarray(array, dtype=dtype, order="C")


def allocate(xp: ModuleType, *layouts: tuple[tuple[int, ...], DTypeLike], zeroed: bool = False) -> list[Array]:
    """Arrays of these shapes and types, each starting on a line of the cache, so that no vector straddles two.

    On a GPU, where each allocation and fill is a call to the driver, they share one buffer, which lives as long as any
    of them.
    """
    new = xp.zeros if zeroed else xp.empty
    if xp is np:
        buffers = [new(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8) for shape, dtype in layouts]
        return [np.ndarray(*layout, one, -one.ctypes.data % 64) for layout, one in zip(layouts, buffers, strict=True)]
    *offsets, end = _offsets(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layouts)
    memory = new(end, np.uint8).data
    return [xp.ndarray(*layout, memory + offset) for layout, offset in zip(layouts, offsets, strict=True)]


def move_together(xp: ModuleType, *arrays: np.ndarray) -> list[Array]:
    """`move` for small arrays on the host, in one copy."""
    if xp is np:
        return [move(array, np) for array in arrays]
    *offsets, end = _offsets(array.nbytes for array in arrays)
    packed, placed = np.empty(end, np.uint8), list(zip(arrays, offsets, strict=True))
    for array, offset in placed:
        np.ndarray(array.shape, array.dtype, packed, offset)[...] = array
    memory = xp.asarray(packed).data
    return [xp.ndarray(array.shape, array.dtype, memory + offset) for array, offset in placed]


def _offsets(sizes: Iterable[int]) -> list[int]:
    """Where arrays of so many bytes start, each on a line of the GPU's cache; and then the end."""
    return [0, *accumulate([-(-size // 128) * 128 for size in sizes])]


def slices(size: int, step: int) -> list[slice]:
    """They cover `range(size)`, with `step` items each, or at least one."""
    step = max(1, step)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def column_bounds(points: Array) -> np.ndarray:
    """2 × columns, on the host: the lowest and the highest. A column at a time is far quicker than `min(axis=0)`."""
    return np.array([(float(column.min()), float(column.max())) for column in points.T]).T
