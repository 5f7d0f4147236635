"""A sliding window over the cells."""

from math import isqrt

import cupy
import numpy as np

from ..._arrays import Array
from ..interface import N_WAVES, Waves
from .launch import Kernel, thread_each

_slide = Kernel("smoothing.cu", "slide", ((N_WAVES,),))
_carry = Kernel("smoothing.cu", "carry")


def smooth(derivatives: Array, orders: Array, waves: Waves) -> Array:
    n_cells, n_dims, width = derivatives.shape
    n_columns, length = n_dims * width, isqrt(n_cells)  # Steps within and across stretches balance at the root.
    n_stretches = -(-(n_cells + waves.last) // length)
    sums = cupy.empty((n_stretches, 2 * N_WAVES + 1, n_columns), np.float32)
    turns = cupy.asarray(np.exp(-1j * length * waves.frequencies).view(np.float64))
    factors = cupy.asarray((waves.coefficients() - [1, 0, 0, 0, 0, 0]).astype(np.float32))
    window = waves.first, waves.last, length, factors, waves.totals.astype(np.float32)
    grid, arguments = thread_each(n_stretches * n_columns), (derivatives, n_cells, n_columns, width, orders, *window)

    out = cupy.empty_like(derivatives)
    _slide((N_WAVES,), grid, *arguments, sums, None)
    _carry((), (thread_each(n_columns), N_WAVES + 1), sums, n_stretches, N_WAVES, n_columns, turns)
    _slide((N_WAVES,), grid, *arguments, sums, out)
    return out
