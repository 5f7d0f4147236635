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
    sums = cupy.empty((n_stretches, 2 * N_WAVES + 1, n_columns), np.float64)
    turns = cupy.asarray(np.exp(-1j * length * waves.frequencies).view(np.float64))
    window = waves.first, waves.last, length, cupy.asarray(waves.coefficients()), waves.totals
    slide = (
        (N_WAVES,),
        thread_each(n_stretches * n_columns),
        derivatives,
        n_cells,
        n_columns,
        width,
        orders,
        *window,
        sums,
    )

    out = cupy.empty_like(derivatives)
    _slide(*slide, None)
    _carry((), (thread_each(n_columns), N_WAVES + 1), sums, n_stretches, N_WAVES, n_columns, turns)
    _slide(*slide, out)
    return out
