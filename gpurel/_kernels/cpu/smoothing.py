"""A sliding window in constant time a step: each wave's sum turns by its frequency, gains a cell and loses one."""

import numpy as np

from ..._arrays import Array
from ..interface import Waves
from ..jit import kernel
from ..threads import run
from .launch import scratch
from .simd import LANES, if_equal, if_greater, load, narrow, prefetch, spread, store, widen


def smooth(derivatives: Array, orders: Array, waves: Waves) -> Array:
    _, n_dims, width = derivatives.shape
    arguments = derivatives, orders, waves.first, waves.last, waves.coefficients(), waves.totals
    run(_smooth, n_dims * width // LANES, *arguments)
    return derivatives


@kernel
def _smooth(
    start: int, stop: int, values: Array, orders: Array, first: int, last: int, waves: Array, totals: Array
) -> None:
    n_cells, n_dims, width = values.shape
    stride, n_inside = n_dims * width, last - first + 1
    for column in range(start * LANES, stop * LANES, LANES):
        order = orders[column // width]
        sums, n_missing = scratch(2 * len(waves) * LANES, np.float64), widen(spread(0))
        # The values in the window, as a ring: where they came from may be overwritten before they are lost.
        inside, oldest = scratch(n_inside * LANES, np.float32), 0
        for position in range(-last, n_cells):
            prefetch(values, order[min(position + last + 16, n_cells - 1)] * stride + column)
            prefetch(values, order[min(max(position + 16, 0), n_cells - 1)] * stride + column)
            gained, lost = spread(0), load(inside, oldest * LANES)
            if position + last < n_cells:
                gained = load(values, order[position + last] * stride + column)
            store(inside, oldest * LANES, gained)
            oldest = oldest + 1 if oldest + 1 < n_inside else 0
            n_missing += widen(if_equal(gained, gained, 0, 1) - if_equal(lost, lost, 0, 1))
            gain, loss = widen(if_equal(gained, gained, gained, 0)), widen(if_equal(lost, lost, lost, 0))

            total = widen(spread(0))
            for wave in range(len(waves)):
                at = 2 * wave * LANES
                real, imaginary = load(sums, at), load(sums, at + LANES)
                cosine, sine = waves[wave, 0], waves[wave, 1]
                turned = gain * waves[wave, 2] - loss * waves[wave, 4] + real * cosine - imaginary * sine
                store(sums, at, turned)
                store(
                    sums, at + LANES, gain * waves[wave, 3] - loss * waves[wave, 5] + real * sine + imaginary * cosine
                )
                total += turned
            if position >= 0:
                mean = if_greater(n_missing, 0, np.nan, total * (1 / totals[position]))
                store(values, order[position] * stride + column, narrow(mean))
