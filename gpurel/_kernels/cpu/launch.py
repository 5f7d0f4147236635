"""What the CPU's kernels are launched with: sizes that are known when compiling, and aligned memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arrays import allocate, slices
from ..jit import helper
from ..threads import Result, on_threads

SWEEP_BYTES = 2**21


def sweep(work: Callable[[slice], Result], size: int, item_bytes: int) -> list[Result]:
    return on_threads(work, slices(size, SWEEP_BYTES // item_bytes))


def constant(count: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so a kernel knows `len(constant(n))` when it is compiled."""
    return (0,) * count


def aligned(shape: tuple[int, ...], dtype: Any, zeroed: bool = False) -> np.ndarray:
    return allocate(np, (shape, dtype), zeroed=zeroed)[0]


@helper
def scratch(size: int, dtype: Any) -> np.ndarray:
    """Aligned zeros inside a kernel."""
    spare = np.zeros(size + 16, dtype)
    start = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[start : start + size]
