"""A sliding window in constant time a step: each wave's sum turns by its frequency, gains a cell and loses one."""

import numpy as np

from ...blocks import Array
from ..interface import Waves
from .launch import aligned, kernel, run, scratch
from .simd import LANES, if_equal, if_greater, load, narrow, prefetch, spread, store, widen


def smooth(derivatives: Array, orders: Array, waves: Waves) -> Array:
    _, n_dims, width = derivatives.shape
    out = aligned(derivatives.shape, np.float32)
    arguments = derivatives, orders, waves.first, waves.last, waves.coefficients(), waves.totals, out
    run(_smooth, n_dims * width // LANES, *arguments)
    return out


@kernel
def _smooth(
    start: int, stop: int, values: Array, orders: Array, first: int, last: int, waves: Array, totals: Array, out: Array
) -> None:
    n_cells, n_dims, width = values.shape
    stride = n_dims * width
    for column in range(start * LANES, stop * LANES, LANES):
        order = orders[column // width]
        sums, n_missing = scratch(2 * len(waves) * LANES, np.float64), widen(spread(0))
        for position in range(-last, n_cells):
            for offset in (first - 1, last):
                prefetch(values, order[min(max(position + offset + 12, 0), n_cells - 1)] * stride + column)
            prefetch(out, order[min(max(position + 12, 0), n_cells - 1)] * stride + column)
            gained = lost = spread(0)
            if position + last < n_cells:
                gained = load(values, order[position + last] * stride + column)
            if position + first > 0:
                lost = load(values, order[position + first - 1] * stride + column)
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
                store(out, order[position] * stride + column, narrow(mean))
