"""What the CPU's kernels are launched with: sizes that are known when compiling, and aligned memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays import slices
from ..jit import helper
from ..threads import Result, on_threads

SWEEP_BYTES = 2**21


def sweep(work: Callable[[slice], Result], size: int, item_bytes: int) -> list[Result]:
    return on_threads(work, slices(size, SWEEP_BYTES // item_bytes))


def constant(count: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so a kernel knows `len(constant(n))` when it is compiled."""
    return (0,) * count


def aligned(shape: tuple[int, ...], dtype: Any, allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = allocate(size + 16, dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :][:size].reshape(shape)


@helper
def scratch(size: int, dtype: Any) -> np.ndarray:
    """Aligned zeros inside a kernel."""
    spare = np.zeros(size + 16, dtype)
    start = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[start : start + size]
