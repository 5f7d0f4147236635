"""From the tiles' moments to summaries and slopes, a vector of genes at a time.

The pyramid holds, for each node of the tree, a vector each of the genes' mean (less the first tile's), variance,
and covariance with every dimension. It is small enough to stay in cache while all windows are fitted.
"""

from typing import Any

import numpy as np

from ..._data import Array
from ..host import inlined, kernel, run
from ..interface import Moments, Summary, Tree, Windows
from .launch import constant, scratch
from .simd import LANES, if_greater, lanes_at_least, load, maximum, narrow, prefetch, spread, sqrt, store, widen

_WEIGHTLESS = 1e-9


def summarise(moments: Moments, tree: Tree, weights: Array) -> Summary:
    _, n_dims, width = moments.cross.shape
    sums = np.empty((6 + n_dims, width), np.float64)
    run(_summarise, width // LANES, moments, tree, weights, sums, grain=4)
    return Summary.of_rows(sums)


def fit_slopes(moments: Moments, tree: Tree, windows: Windows, doubt: Array) -> None:
    _, n_dims, width = moments.cross.shape
    # A window's last members are padding, or mark its edge.
    counting = (windows.terms[..., 0] > _WEIGHTLESS).any(axis=0)
    n_members = counting.shape[1] - counting[:, ::-1].argmax(axis=1)
    run(_fit_slopes, width // LANES, moments, tree, windows, n_members, doubt, constant(n_dims))


@kernel
def _build_pyramid(moments: Moments, tree: Tree, first_gene: int, pyramid: Array) -> None:
    mean, scatter, cross = moments
    n_tiles, n_dims, width = cross.shape
    stride = (2 + n_dims) * LANES
    origin = load(mean, first_gene)
    for tile in range(n_tiles):
        at, per_cell = tile * width + first_gene, 1 / tree.counts[tile]
        prefetch(mean, at + 8 * width)
        prefetch(mean, at + 8 * width + 8)
        prefetch(scatter, at + 8 * width)
        store(pyramid, tile * stride, narrow(load(mean, at) - origin))
        store(pyramid, tile * stride + LANES, load(scatter, at) * per_cell)
        for dim in range(n_dims):
            at = (tile * n_dims + dim) * width + first_gene
            prefetch(cross, at + 8 * n_dims * width)
            store(pyramid, tile * stride + (2 + dim) * LANES, load(cross, at) * per_cell)

    for node in range(n_tiles, len(tree.counts)):
        left, right = tree.children[node - n_tiles, 0], tree.children[node - n_tiles, 1]
        share = tree.counts[right] / tree.counts[node]
        gap = load(pyramid, right * stride) - load(pyramid, left * stride)
        for row in range(2 + n_dims):
            own = load(pyramid, left * stride + row * LANES)
            merged = own + (load(pyramid, right * stride + row * LANES) - own) * share
            if row > 0:
                other_gap = gap if row == 1 else spread(tree.centres[right, row - 2] - tree.centres[left, row - 2])
                merged += gap * other_gap * (share * (1 - share))
            store(pyramid, node * stride + row * LANES, merged)


@kernel
def _summarise(start: int, stop: int, moments: Moments, tree: Tree, weights: Array, sums: Array) -> None:
    n_tiles, n_dims, width = moments.cross.shape
    stride = (2 + n_dims) * LANES
    root = (len(tree.counts) - 1) * stride
    pyramid = scratch(root + stride, np.float32)
    for first in range(start * LANES, stop * LANES, LANES):
        _build_pyramid(moments, tree, first, pyramid)
        mean, variance = widen(load(pyramid, root)), widen(load(pyramid, root + LANES))
        contrast = diagonal = skew = fourth = widen(spread(0))
        for tile in range(n_tiles):
            z = widen(load(pyramid, tile * stride)) - mean
            squares = (widen(load(pyramid, tile * stride + LANES)) + z * z) * tree.counts[tile]
            diagonal += squares * weights[0, tile]
            skew += squares * z * tree.counts[tile]
            fourth += (squares - variance * tree.counts[tile]) * (squares - variance * tree.counts[tile])
        for merge in range(n_tiles - 1):
            left, right = tree.children[merge, 0], tree.children[merge, 1]
            gap = widen(load(pyramid, right * stride) - load(pyramid, left * stride))
            contrast += gap * gap * weights[0, n_tiles + merge]
        store(sums, first, mean + load(moments.mean, first))
        store(sums, width + first, contrast)
        store(sums, 2 * width + first, diagonal)
        store(sums, 3 * width + first, skew)
        per_square = 1 / (variance * tree.counts[-1])
        heaviness = maximum(skew * skew * per_square * per_square / variance, fourth * per_square / variance - 2)
        store(sums, 4 * width + first, widen(_peak(pyramid, stride, sqrt(narrow(heaviness)), weights)))
        for row in range(1 + n_dims):
            store(sums, (5 + row) * width + first, widen(load(pyramid, root + (1 + row) * LANES)))


@inlined
def _peak(pyramid: Array, stride: int, heaviness: Any, weights: Array) -> Any:
    """0 for a constant gene, whose scores are NaN."""
    root = (weights.shape[1] - 1) * stride
    mean, per_deviation, peak = load(pyramid, root), 1 / sqrt(load(pyramid, root + LANES)), spread(0)
    for node in range(weights.shape[1]):
        gap = (load(pyramid, node * stride) - mean) * per_deviation
        gap = maximum(gap, gap * -1)
        peak = maximum(gap * (2 * weights[1, node]) / (1 + sqrt(1 + heaviness * gap * (2 / 3))), peak)
    return peak


@kernel
def _fit_slopes(
    start: int,
    stop: int,
    moments: Moments,
    tree: Tree,
    windows: Windows,
    n_members: Array,
    doubt: Array,
    dims: tuple[int, ...],
) -> None:
    """Most slopes fail even against the plain standard error, so all else waits until one passes."""
    slopes, n_dims = moments.cross, len(dims)
    n_tiles, n_windows, _ = windows.members.shape
    pyramid = scratch(len(tree.counts) * (2 + n_dims) * LANES, np.float32)
    covariance, best = scratch(n_dims * LANES, np.float32), scratch(n_dims * LANES, np.float32)
    # Per window: the slope, then how far others may stray.
    fits = scratch(n_windows * (n_dims + 1) * LANES, np.float32)
    for first in range(start * LANES, stop * LANES, LANES):
        _build_pyramid(moments, tree, first, pyramid)
        origin = narrow(load(moments.mean, first))
        for tile in range(n_tiles):
            level = load(pyramid, tile * (2 + n_dims) * LANES)
            rounding = level * level * 1e-12 + origin * origin * 1e-20
            steepest, growing, n_fits, n_agreed = spread(0), spread(1), 0, 1
            for dim in range(n_dims):
                store(best, dim * LANES, spread(0))
            for window in range(n_windows):
                if windows.limits[tile, window, 1] == 0:
                    continue
                place, fit = (tile, window, n_members[window]), n_fits * (n_dims + 1) * LANES
                mean, variance = _window_moments(pyramid, windows, place, level, dims, covariance)
                explained, square = _solve(windows.inverse, tile, window, covariance, dims, fits, fit)
                residual = maximum(variance - explained, 0)
                store(fits, fit + n_dims * LANES, residual * windows.limits[tile, window, 2])
                n_fits += 1
                leverage = windows.limits[tile, window, 0]
                doubted = residual * load(doubt, first) * windows.limits[tile, window, 1]
                alive = if_greater(variance, rounding, growing, 0)
                if not lanes_at_least(if_greater(explained, doubted * leverage, alive, 0), 1):
                    continue

                while n_agreed < n_fits:
                    growing = _agree(fits, n_agreed, dims, growing)
                    n_agreed += 1
                noise = maximum(variance * leverage, _levered_variance(pyramid, windows, place, level + mean, dims))
                # Where nothing varies this is NaN, which is greater than nothing.
                kept = 1 - sqrt(doubted / variance * (noise / explained))
                steepness = if_greater(variance, rounding, sqrt(square) * kept * growing, 0)
                for dim in range(n_dims):
                    slope = load(fits, fit + dim * LANES) * kept
                    store(best, dim * LANES, if_greater(steepness, steepest, slope, load(best, dim * LANES)))
                steepest = maximum(steepness, steepest)
            for dim in range(n_dims):
                store(slopes, (tile * n_dims + dim) * slopes.shape[2] + first, load(best, dim * LANES))


@inlined
def _window_moments(
    pyramid: Array, windows: Windows, place: tuple[int, int, int], level: Any, dims: tuple[int, ...], covariance: Array
) -> tuple[Any, Any]:
    """Fill `covariance`, and return the mean, less `level`, and the variance."""
    (tile, window, n_members), terms = place, windows.terms
    mean = square = spread(0)
    # Two dimensions at a time, which is all of them in the usual case.
    for first in range(0, len(dims), 2):
        second = min(first + 1, len(dims) - 1)
        within_first = within_second = between_first = between_second = spread(0)
        for member in range(n_members):
            node = windows.members[tile, window, member] * (2 + len(dims)) * LANES
            weight, gap = terms[tile, window, member, 0], load(pyramid, node) - level
            within_first += load(pyramid, node + (2 + first) * LANES) * weight
            within_second += load(pyramid, node + (2 + second) * LANES) * weight
            between_first += gap * terms[tile, window, member, 2 + first]
            between_second += gap * terms[tile, window, member, 2 + second]
            if first == 0:
                mean += gap * weight
                square += (load(pyramid, node + LANES) + gap * gap) * weight
        store(covariance, first * LANES, within_first + between_first)
        store(covariance, second * LANES, within_second + between_second)
    return mean, square - mean * mean


@inlined
def _levered_variance(
    pyramid: Array, windows: Windows, place: tuple[int, int, int], mean: Any, dims: tuple[int, ...]
) -> Any:
    """The members' squares about the window's mean, each times its leverage."""
    (tile, window, n_members), squares = place, spread(0)
    for member in range(n_members):
        node = windows.members[tile, window, member] * (2 + len(dims)) * LANES
        gap = load(pyramid, node) - mean
        squares += (load(pyramid, node + LANES) + gap * gap) * windows.terms[tile, window, member, 1]
    return squares


@inlined
def _solve(
    inverse: Array, tile: int, window: int, covariance: Array, dims: tuple[int, ...], fits: Array, fit: int
) -> tuple[Any, Any]:
    """Store the slope. Return the variance that it explains, and its squared length."""
    explained = square = spread(0)
    for dim in range(len(dims)):
        slope = spread(0)
        for other in range(len(dims)):
            slope += load(covariance, other * LANES) * inverse[tile, window, dim, other]
        store(fits, fit + dim * LANES, slope)
        explained += slope * load(covariance, dim * LANES)
        square += slope * slope
    return explained, square


@inlined
def _agree(fits: Array, n_smaller: int, dims: tuple[int, ...], growing: Any) -> Any:
    """Clear the lanes whose newest slope strays too far from a smaller window's."""
    stride = (len(dims) + 1) * LANES
    for smaller in range(n_smaller):
        square = spread(0)
        for dim in range(len(dims)):
            step = load(fits, n_smaller * stride + dim * LANES) - load(fits, smaller * stride + dim * LANES)
            square += step * step
        growing = if_greater(square, load(fits, smaller * stride + len(dims) * LANES), 0, growing)
    return growing
