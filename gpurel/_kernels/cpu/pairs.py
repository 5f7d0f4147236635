"""Comparing every row of one group with every row of another, to improve the nearest neighbours of both.

Float32 products, six rows by two vectors at a time, give a lower bound on each squared distance. The few pairs that
it cannot rule out are measured in float64, so rounding never decides which neighbour is kept.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._arrays import Array
from ..jit import inlined, kernel
from .launch import scratch
from .simd import LANES, first_lane, lanes_at_least, load, maximum, narrow, prefetch, spread, store, total, widen

_ROWS, _PANEL = 6, 2 * LANES


class Nearest(NamedTuple):
    """Each row's nearest so far, nearest first.

    A key is a squared distance's float64 bits with those of `mask` replaced by the other row, so ties go to the lower.
    """

    keys: Array  # rows × k, int64
    mask: int

    @classmethod
    def none(cls, n_rows: int, k: int) -> Self:
        mask = (1 << n_rows.bit_length()) - 1
        return cls(np.full((n_rows, k), np.float64(1e300).view(np.int64) | mask), mask)

    def rows(self) -> Array:
        """Rows × k, int32, -1 where there is none."""
        rows = np.bitwise_and(self.keys, self.mask, dtype=np.int32, casting="unsafe")
        rows[rows == self.mask] = -1
        return rows

    def reach(self, rows: Array) -> Array:
        """How far from these rows a neighbour may yet be."""
        return np.sqrt((self.keys[rows, -1] | self.mask).view(np.float64))


def rounding(width: int) -> float:
    """More than float32's error in a product of two rows, as a share of their squared norms."""
    return (width + 16) * 2.0**-22


_rounding = inlined(rounding)


@kernel
def compare(points: Array, n_features: int, these: Array, those: Array, within: bool, nearest: Nearest) -> int:
    """Offer each pair to both its rows, and count the offers taken. With `within`, the two groups are the same.

    The rows of `points` are padded with zeros to whole vectors. `those` are turned, which costs more than `these` do.
    """
    width, n_rows = points.shape[1], len(these) + _ROWS
    rows, norms, bars = scratch(n_rows * width, np.float32), scratch(n_rows, np.float32), scratch(n_rows, np.float32)
    panel, turning = scratch(_PANEL * width, np.float32), scratch(_PANEL * width, np.float32)
    panel_norms, panel_bars = scratch(_PANEL, np.float32), scratch(_PANEL, np.float32)
    products = scratch(_ROWS * _PANEL, np.float32)
    _gather(points, these, 0, len(these), those[0], nearest, rows, norms, bars)
    n_taken = 0
    for first in range(0, len(those), _PANEL):
        n_lanes = min(_PANEL, len(those) - first)
        _gather(points, those, first, n_lanes, those[0], nearest, turning, panel_norms, panel_bars)
        for feature in range(n_features):
            for lane in range(_PANEL):
                panel[np.uint64(feature * _PANEL + lane)] = -2 * turning[np.uint64(lane * width + feature)]

        last = first + n_lanes if within else len(these)
        for top in range(0, last, _ROWS):
            _multiply(rows, top * width, width, panel, panel_norms, n_features, products)
            for row in range(top, min(top + _ROWS, last)):
                lanes = _near_lanes(products, (row - top) * _PANEL, norms[row], bars[row], panel_bars)
                lanes &= (1 << n_lanes) - 1
                if within and row >= first:
                    lanes &= -2 << (row - first)
                while lanes:
                    lane = first_lane(lanes)
                    lanes &= lanes - 1
                    this, that = these[row], those[first + lane]
                    square = _squared_distance(points, this, that)
                    n_taken += _offer(nearest, this, that, square) + _offer(nearest, that, this, square)
                    bars[row], panel_bars[lane] = _bar(nearest, this), _bar(nearest, that)
                    if within:
                        bars[first + lane] = panel_bars[lane]
    return n_taken


@inlined
def _gather(
    points: Array,
    chosen: Array,
    first: int,
    count: int,
    origin: int,
    nearest: Nearest,
    rows: Array,
    norms: Array,
    bars: Array,
) -> None:
    """Rows less a near `origin`, and their squared norms less all that float32 can be wrong by."""
    width, k = points.shape[1], nearest.keys.shape[1]
    for place in range(count):
        row, ahead = chosen[first + place], chosen[min(first + place + 8, len(chosen) - 1)]
        prefetch(nearest.keys, ahead * k + k - 1)
        squares = spread(0)
        for at in range(0, width, LANES):
            prefetch(points, ahead * width + at)
            step = narrow(load(points, row * width + at) - load(points, origin * width + at))
            store(rows, place * width + at, step)
            squares += step * step
        norms[place], bars[place] = total(squares) * (1 - _rounding(width)), _bar(nearest, row)


@inlined
def _multiply(rows: Array, at: int, width: int, panel: Array, start: Array, n_features: int, products: Array) -> None:
    low, high = load(start, 0), load(start, LANES)
    lows, highs = (low, low, low, low, low, low), (high, high, high, high, high, high)
    for feature in range(n_features):
        lows = _add_products(lows, load(panel, feature * _PANEL), rows, at + feature, width)
        highs = _add_products(highs, load(panel, feature * _PANEL + LANES), rows, at + feature, width)
    for row in range(_ROWS):
        store(products, row * _PANEL, lows[row])
        store(products, row * _PANEL + LANES, highs[row])


@inlined
def _add_products(sums: Any, vector: Any, rows: Array, at: int, width: int) -> Any:
    """Written out, so that the sums stay in registers."""
    return (
        sums[0] + vector * rows[np.uint64(at)],
        sums[1] + vector * rows[np.uint64(at + width)],
        sums[2] + vector * rows[np.uint64(at + 2 * width)],
        sums[3] + vector * rows[np.uint64(at + 3 * width)],
        sums[4] + vector * rows[np.uint64(at + 4 * width)],
        sums[5] + vector * rows[np.uint64(at + 5 * width)],
    )


@inlined
def _near_lanes(products: Array, at: int, norm: float, bar: float, panel_bars: Array) -> int:
    low = lanes_at_least(maximum(load(panel_bars, 0), bar), load(products, at) + norm)
    return low | lanes_at_least(maximum(load(panel_bars, LANES), bar), load(products, at + LANES) + norm) << LANES


@inlined
def _bar(nearest: Nearest, row: int) -> float:
    """What a pair must beat. A row with k twins is done: it would otherwise meet every further twin."""
    key = nearest.keys[row, nearest.keys.shape[1] - 1]
    return np.int64(key | nearest.mask).view(np.float64) * (1 + 2.0**-22) + 1e-35 if key > nearest.mask else -np.inf


@inlined
def _squared_distance(points: Array, this: int, that: int) -> float:
    width, squares = points.shape[1], widen(spread(0))
    for at in range(0, width, LANES):
        step = widen(load(points, this * width + at)) - widen(load(points, that * width + at))
        squares += step * step
    return total(squares)


@inlined
def _offer(nearest: Nearest, row: int, other: int, square: float) -> int:
    keys, key = nearest.keys, np.float64(square).view(np.int64) & ~nearest.mask | other
    last = np.uint64(keys.shape[1] - 1)
    if key >= keys[row, last]:
        return 0
    n_known, before = 0, 0
    for slot in range(last):
        n_known += keys[row, slot] == key
    if n_known:
        return 0
    for slot in range(np.uint64(keys.shape[1])):
        keys[row, slot], before = min(keys[row, slot], max(before, key)), keys[row, slot]
    return 1
