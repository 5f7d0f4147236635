"""Telling host arrays from device arrays, and moving between them, without importing CuPy for those who lack it."""

from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or a CuPy array."""


def on_device(array: object) -> bool:
    """Whether this is a CuPy array or sparse matrix, or one of anndata's views of them."""
    return any(base.__module__.startswith("cupy") for base in type(array).__mro__)


def is_sparse(matrix: object) -> bool:
    """Whether this is a SciPy or CuPy sparse matrix or array."""
    return hasattr(matrix, "tocsr")


def namespace(array: object) -> ModuleType:
    return import_module("cupy") if on_device(array) else np


def sparse_namespace(array: object) -> ModuleType:
    return import_module("cupyx.scipy.sparse" if on_device(array) else "scipy.sparse")


def to_host(array: Any) -> np.ndarray:
    return array.get() if on_device(array) else np.asarray(array)


def move(array: Any, xp: ModuleType, dtype: Any = None) -> Array:
    """A C-contiguous array in `xp`, copied only if it must be."""
    if xp is np or not on_device(array):
        array = to_host(array)
    return xp.asarray(array, dtype=dtype, order="C")


def slices(size: int, step: int) -> list[slice]:
    """They cover `range(size)`, with `step` items each, or at least one."""
    step = max(1, step)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def column_bounds(points: Array) -> np.ndarray:
    """2 × columns, on the host: the lowest and the highest. A column at a time is far quicker than `min(axis=0)`."""
    return np.array([(float(column.min()), float(column.max())) for column in points.T]).T
