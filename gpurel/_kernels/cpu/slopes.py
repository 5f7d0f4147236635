"""From the tiles' sums to slopes, a vector of genes at a time.

The pyramid holds, for each node of the tree, a vector each of the genes' mean (less the first tile's), variance, and
covariance with every regressor. It is small enough to stay in cache while all windows are fitted.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ..interface import Sums, Tree, Windows
from ..jit import inlined, kernel
from ..threads import run
from .launch import constant, scratch
from .simd import LANES, if_greater, lanes_at_least, load, maximum, narrow, prefetch, spread, sqrt, store

_MEAN, _VARIANCE, _COVARIANCE = 0, LANES, 2 * LANES
"""Offsets within a node of the pyramid."""
_WEIGHTLESS = 1e-9


class _Work(NamedTuple):
    """A thread's memory for one vector of genes."""

    pyramid: Array
    covariance: Array  # With each regressor, in one window
    fits: Array  # Per window: the slope, then how far others may stray from it
    slopes: Array  # tiles × dims


def quantise(table: Array, columns: Array) -> tuple[Array, Array]:
    chosen = table.take(columns, axis=1)
    low, high = chosen.min(axis=0), chosen.max(axis=0)
    return ((chosen - low) * (255 / np.where(high > low, high - low, 1)) + 0.5).astype(np.uint8), np.stack([low, high])


def fit_slopes(sums: Sums, tree: Tree, pyramid: Array | None, windows: Windows, strictness: Array) -> Array:
    # A window's last members are padding, or mark its edge.
    counting = windows.terms[..., 0].max(axis=0) > _WEIGHTLESS
    n_members = counting.shape[1] - counting[:, ::-1].argmax(axis=1)
    sizes = constant(windows.inverse.shape[-1]), constant(windows.sweeps.shape[-1])
    steepest = np.zeros(len(strictness), np.float32)
    run(_fit_slopes, len(steepest) // LANES, sums, tree, windows, n_members, strictness, *sizes, steepest)
    return steepest > 0


@inlined
def _build_pyramid(sums: Sums, tree: Tree, first_gene: int, n_regressors: int, pyramid: Array) -> None:
    n_tiles, n_summed, width = sums.cross.shape
    stride = (2 + n_regressors) * LANES
    origin = load(sums.mean, first_gene)
    for tile in range(n_tiles):
        at, per_cell = tile * width + first_gene, 1 / tree.counts[tile]
        prefetch(sums.mean, at + 8 * width)
        prefetch(sums.scatter, at + 8 * width)
        store(pyramid, tile * stride + _MEAN, narrow(load(sums.mean, at) - origin))
        store(pyramid, tile * stride + _VARIANCE, load(sums.scatter, at) * per_cell)
        for i in range(n_regressors):
            at = (tile * n_summed + i) * width + first_gene
            prefetch(sums.cross, at + 8 * n_summed * width)
            store(pyramid, tile * stride + _COVARIANCE + i * LANES, load(sums.cross, at) * per_cell)

    for node in range(n_tiles, len(tree.counts)):
        left, right = tree.children[node - n_tiles, 0], tree.children[node - n_tiles, 1]
        share = tree.counts[right] / tree.counts[node]
        gap = load(pyramid, right * stride) - load(pyramid, left * stride)
        for row in range(2 + n_regressors):
            own = load(pyramid, left * stride + row * LANES)
            merged = own + (load(pyramid, right * stride + row * LANES) - own) * share
            if row > 0:
                other_gap = gap if row == 1 else spread(tree.centres[right, row - 2] - tree.centres[left, row - 2])
                merged += gap * other_gap * (share * (1 - share))
            store(pyramid, node * stride + row * LANES, merged)


@kernel
def _fit_slopes(
    start: int,
    stop: int,
    sums: Sums,
    tree: Tree,
    windows: Windows,
    n_members: Array,
    strictness: Array,
    dims: tuple[int, ...],
    regressors: tuple[int, ...],
    steepest_of_all: Array,
) -> None:
    (n_tiles, n_windows, _), n_dims = windows.members.shape, len(dims)
    work = _Work(
        scratch(len(tree.counts) * (2 + len(regressors)) * LANES, np.float32),
        scratch(len(regressors) * LANES, np.float32),
        scratch(n_windows * (n_dims + 1) * LANES, np.float32),
        scratch(n_tiles * n_dims * LANES, np.float32),
    )
    for first in range(start * LANES, stop * LANES, LANES):
        _build_pyramid(sums, tree, first, len(regressors), work.pyramid)
        genes = narrow(load(sums.mean, first)), load(strictness, first)
        steepest = _fit_tiles(windows, n_members, genes, dims, regressors, work)
        store(steepest_of_all, first, steepest)
        for tile in range(n_tiles):
            for dim in range(n_dims):
                at = (tile * sums.cross.shape[1] + dim) * sums.cross.shape[2] + first
                store(sums.cross, at, load(work.slopes, (tile * n_dims + dim) * LANES))


@inlined
def _fit_tiles(
    windows: Windows,
    n_members: Array,
    genes: tuple[Any, Any],
    dims: tuple[int, ...],
    regressors: tuple[int, ...],
    work: _Work,
) -> Any:
    """Fill the slopes of `genes`, which are their first tile's means and their strictness. Returns their steepest.

    Most slopes fail even against the plain standard error, so all else waits until one passes.
    """
    (origin, strictness), (pyramid, covariance, fits, slopes) = genes, work
    (n_tiles, n_windows, _), n_dims, stride = windows.members.shape, len(dims), (2 + len(regressors)) * LANES
    steepest_of_all = spread(0)
    for tile in range(n_tiles):
        level, best = load(pyramid, tile * stride), tile * n_dims * LANES
        rounding = level * level * 1e-12 + origin * origin * 1e-20
        steepest, growing, n_fits, n_agreed = spread(0), spread(1), 0, 1
        for dim in range(n_dims):
            store(slopes, best + dim * LANES, spread(0))
        for window in range(n_windows):
            limits = windows.limits[tile, window]
            if limits[1] == 0:
                continue
            place, fit = (tile, window, n_members[window]), n_fits * (n_dims + 1) * LANES
            mean, variance = _window_moments(pyramid, windows, place, level, regressors, covariance)
            by_covariates = _sweep(windows.sweeps, tile, window, dims, regressors, covariance)
            explained = _solve(windows.inverse, tile, window, covariance, dims, fits, fit)
            residual = maximum(variance - by_covariates - explained, by_covariates * 1e-5)
            store(fits, fit + n_dims * LANES, residual * limits[2])
            n_fits += 1
            critical = residual * strictness * limits[1]
            alive = if_greater(variance, rounding, growing, 0)
            if not lanes_at_least(if_greater(explained, critical * limits[0], alive, 0), 1):
                continue

            while n_agreed < n_fits:
                growing = _agree(fits, n_agreed, dims, growing)
                n_agreed += 1
            noise = maximum(variance * limits[0], _levered_variance(pyramid, stride, windows, place, level + mean))
            # Where nothing varies this is NaN, which is greater than nothing.
            kept = 1 - sqrt(critical / variance * (noise / explained))
            length = _drop_unclear(fits, fit, residual, limits, dims, covariance)
            steepness = if_greater(variance, rounding, length * kept * growing, 0)
            for dim in range(n_dims):
                slope, at = load(covariance, dim * LANES) * kept, best + dim * LANES
                store(slopes, at, if_greater(steepness, steepest, slope, load(slopes, at)))
            steepest = maximum(steepness, steepest)
        steepest_of_all = maximum(steepest, steepest_of_all)
    return steepest_of_all


@inlined
def _window_moments(
    pyramid: Array,
    windows: Windows,
    place: tuple[int, int, int],
    level: Any,
    regressors: tuple[int, ...],
    covariance: Array,
) -> tuple[Any, Any]:
    """Fill `covariance`, and return the mean, less `level`, and the variance."""
    tile, window, n_members = place
    members, terms, count = windows.members[tile, window], windows.terms[tile, window], len(regressors)
    mean = square = spread(0)
    # Three regressors at a time fit the registers, and are all of them in the usual case.
    for i in range(0, count, 3):
        j, k = min(i + 1, count - 1), min(i + 2, count - 1)
        # What lies within members and between them is summed apart, so that no addition waits for another.
        with_i = with_j = with_k = along_i = along_j = along_k = spread(0)
        for member in range(np.uint64(n_members)):
            node = members[member] * (2 + count) * LANES
            weight, gap = terms[member, 0], load(pyramid, node) - level
            with_i += load(pyramid, node + (2 + i) * LANES) * weight
            with_j += load(pyramid, node + (2 + j) * LANES) * weight
            with_k += load(pyramid, node + (2 + k) * LANES) * weight
            along_i += gap * terms[member, 2 + i]
            along_j += gap * terms[member, 2 + j]
            along_k += gap * terms[member, 2 + k]
            if i == 0:
                mean += gap * weight
                square += (load(pyramid, node + _VARIANCE) + gap * gap) * weight
        store(covariance, k * LANES, with_k + along_k)
        store(covariance, j * LANES, with_j + along_j)
        store(covariance, i * LANES, with_i + along_i)
    return mean, square - mean * mean


@inlined
def _sweep(
    sweeps: Array, tile: int, window: int, dims: tuple[int, ...], regressors: tuple[int, ...], covariance: Array
) -> Any:
    """Take the covariates out of `covariance`, one by one. Returns the variance that they explain."""
    explained = spread(0)
    for own in range(len(dims), len(regressors)):
        part = load(covariance, own * LANES) * sweeps[tile, window, own - len(dims), own]
        explained += part * part
        for other in range(len(regressors)):
            if other < len(dims) or other > own:
                rest = load(covariance, other * LANES) - part * sweeps[tile, window, own - len(dims), other]
                store(covariance, other * LANES, rest)
    return explained


@inlined
def _levered_variance(pyramid: Array, stride: int, windows: Windows, place: tuple[int, int, int], mean: Any) -> Any:
    """The members' squares about the window's mean, each times its leverage."""
    (tile, window, n_members), squares = place, spread(0)
    for member in range(n_members):
        node = windows.members[tile, window, member] * stride
        gap = load(pyramid, node) - mean
        squares += (load(pyramid, node + _VARIANCE) + gap * gap) * windows.terms[tile, window, member, 1]
    return squares


@inlined
def _solve(
    inverse: Array, tile: int, window: int, covariance: Array, dims: tuple[int, ...], fits: Array, fit: int
) -> Any:
    """Store the slope, and return the variance that it explains."""
    explained = spread(0)
    for dim in range(len(dims)):
        slope = spread(0)
        for other in range(len(dims)):
            slope += load(covariance, other * LANES) * inverse[tile, window, dim, other]
        store(fits, fit + dim * LANES, slope)
        explained += slope * load(covariance, dim * LANES)
    return explained


@inlined
def _drop_unclear(fits: Array, fit: int, residual: Any, limits: Array, dims: tuple[int, ...], out: Array) -> Any:
    """Copy a slope without the components that are below their own limits, and return its length."""
    square = spread(0)
    for dim in range(len(dims)):
        slope = load(fits, fit + dim * LANES)
        slope = if_greater(residual * limits[3 + dim], slope * slope, 0, slope)
        store(out, dim * LANES, slope)
        square += slope * slope
    return sqrt(square)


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
