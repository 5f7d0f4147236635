"""From the tiles' sums to the `Summary` of each gene, a vector of genes at a time.

The tiles' sums are copied once into a table that stays in cache. Genes are scaled to a variance of 1 there, so that
float32 holds their fourth powers.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import Array
from ..interface import N_SUMMARY_ROWS, Sums, Tree
from ..jit import inlined, kernel
from ..threads import run
from .launch import scratch
from .simd import LANES, if_greater, lanes_at_least, load, maximum, narrow, prefetch, spread, sqrt, store, widen

_AHEAD = 12
"""Tiles to prefetch: a gene's sums lie a whole row apart."""


class _Layout(NamedTuple):
    """The tree in float32."""

    children: Array
    counts: Array
    shares: Array  # Per merge: the right child's share of the cells
    offsets: Array  # tiles × regressors: the tile's mean of z, less that of all cells
    scatters: Array  # tiles × covariates × covariates: Σ c cᵀ about the tile's mean


def summarise(sums: Sums, tree: Tree, n_dims: int, precisions: Array, weights: Array) -> tuple[Array, None]:
    n_tiles, counts = len(sums.mean), tree.counts
    parts = (
        counts,
        counts[tree.children[:, 1]] / counts[n_tiles:],
        tree.centres[:n_tiles] - tree.centres[-1],
        tree.covariances[:n_tiles, n_dims:, n_dims:] * counts[:n_tiles, None, None],
    )
    layout = _Layout(tree.children, *(part.astype(np.float32) for part in parts))
    rows = np.empty((len(precisions), N_SUMMARY_ROWS + n_dims, sums.mean.shape[1]), np.float64)
    run(_summarise, rows.shape[2] // LANES, sums, layout, precisions, weights, rows, grain=4)
    return rows, None


@kernel
def _summarise(
    start: int, stop: int, sums: Sums, tree: _Layout, precisions: Array, weights: Array, rows: Array
) -> None:
    (n_tiles, n_regressors, width), n_covariates = sums.cross.shape, precisions.shape[1]
    n_dims, per_cell = n_regressors - n_covariates, 1 / tree.counts[-1]
    table, covariance = (
        scratch(n_tiles * (2 + n_covariates) * LANES, np.float32),
        scratch(n_regressors * LANES, np.float64),
    )
    beta, means = scratch(n_covariates * LANES, np.float32), scratch(len(tree.counts) * LANES, np.float32)
    squares = scratch(n_tiles * LANES, np.float32)
    for first in range(start * LANES, stop * LANES, LANES):
        mean, variance, n_expressing = _gather(sums, tree, first, n_dims, table, covariance)
        scale = if_greater(variance, 0, 1 / sqrt(variance), 0)
        for adjustment in range(len(precisions)):
            left, n_fitted = variance, 0
            for i in range(n_covariates):
                own = spread(0)
                for j in range(n_covariates):
                    own += narrow(load(covariance, (n_dims + j) * LANES)) * precisions[adjustment, i, j]
                store(beta, i * LANES, own)
                left -= own * narrow(load(covariance, (n_dims + i) * LANES))
                n_fitted = i + 1 if precisions[adjustment, i, i] else n_fitted
            _residuals(table, tree, mean, scale, beta, n_fitted, means, squares)
            left = maximum(left, 0)
            share = left * scale * scale

            diagonal = skew = fourth = contrast = between = spread(0)
            for tile in range(n_tiles):
                square, count = load(squares, tile * LANES), tree.counts[tile]
                diagonal += square * weights[0, tile]
                skew += square * (load(means, tile * LANES) * count)
                fourth += (square - share * count) * (square - share * count)
            for merge in range(n_tiles - 1):
                lower = load(means, tree.children[merge, 0] * LANES)
                gap = load(means, tree.children[merge, 1] * LANES) - lower
                store(means, (n_tiles + merge) * LANES, lower + gap * tree.shares[merge])
                contrast += gap * gap * weights[0, n_tiles + merge]
                between += gap * gap * weights[1, n_tiles + merge]
            skewness, kurtosis = skew * per_cell / (share * sqrt(share)), fourth * per_cell / (share * share) - 2
            peak, peak_cells = _find_peak(
                means, share, sqrt(maximum(skewness * skewness, kurtosis)), weights[2], tree.counts
            )

            out, unit = rows[adjustment], widen(variance)
            found = (
                widen(mean) + widen(load(sums.mean, first)),
                unit,
                widen(left),
                widen(contrast) * unit,
                widen(between) * unit,
                widen(diagonal) * unit,
                widen(skew) * unit * widen(sqrt(variance)),
                widen(peak),
                widen(peak_cells),
                widen(n_expressing),
            )
            for row in range(len(found)):
                store(out, row * width + first, found[row])
            for dim in range(n_dims):
                store(out, (N_SUMMARY_ROWS + dim) * width + first, load(covariance, dim * LANES))


@inlined
def _gather(
    sums: Sums, tree: _Layout, first: int, n_dims: int, table: Array, covariance: Array
) -> tuple[Any, Any, Any]:
    """Fill the table with each tile's mean (less the first tile's), scatter and products with the covariates.

    Also fills the `covariance` over all cells, and returns the mean (less the same), variance and expressing cells.
    """
    n_tiles, n_regressors, width = sums.cross.shape
    stride, origin, per_cell = (2 + n_regressors - n_dims) * LANES, load(sums.mean, first), 1 / tree.counts[-1]
    n_expressing, total = spread(0), widen(spread(0))
    for i in range(n_regressors):
        store(covariance, i * LANES, total)
    for tile in range(n_tiles):
        at = tile * width + first
        prefetch(sums.n_expressing, at + _AHEAD * width)
        prefetch(sums.mean, at + _AHEAD * width)
        prefetch(sums.scatter, at + _AHEAD * width)
        mean, share = narrow(load(sums.mean, at) - origin), tree.counts[tile] * per_cell
        store(table, tile * stride, mean)
        store(table, tile * stride + LANES, load(sums.scatter, at))
        total += widen(mean * share)
        n_expressing += load(sums.n_expressing, at)
        for i in range(n_regressors):
            at = (tile * n_regressors + i) * width + first
            prefetch(sums.cross, at + _AHEAD * n_regressors * width)
            cross = load(sums.cross, at)
            if i >= n_dims:
                store(table, tile * stride + (2 + i - n_dims) * LANES, cross)
            part = cross * per_cell + mean * (share * tree.offsets[tile, i])
            store(covariance, i * LANES, load(covariance, i * LANES) + widen(part))
    mean, variance = narrow(total), widen(spread(0))
    for tile in range(n_tiles):
        gap = load(table, tile * stride) - mean
        variance += widen(load(table, tile * stride + LANES) + gap * gap * tree.counts[tile])
    return mean, narrow(variance * per_cell), n_expressing


@inlined
def _residuals(
    table: Array, tree: _Layout, mean: Any, scale: Any, beta: Array, n_fitted: int, means: Array, squares: Array
) -> None:
    """Fill each tile's mean of r = scale × (x − mean − βᵀc) and its Σ r². Only the first `n_fitted` of β are not 0."""
    (n_tiles, n_regressors), n_covariates = tree.offsets.shape, tree.scatters.shape[1]
    stride = (2 + n_covariates) * LANES
    for tile in range(n_tiles):
        gap, scatter = load(table, tile * stride) - mean, load(table, tile * stride + LANES)
        for i in range(n_fitted):
            own = load(beta, i * LANES)
            half = own * (tree.scatters[tile, i, i] / np.float32(2)) - load(table, tile * stride + (2 + i) * LANES)
            for j in range(i):
                half += load(beta, j * LANES) * tree.scatters[tile, i, j]
            gap -= own * tree.offsets[tile, n_regressors - n_covariates + i]
            scatter += (own + own) * half
        gap *= scale
        store(means, tile * LANES, gap)
        store(squares, tile * LANES, maximum(scatter, 0) * scale * scale + gap * gap * tree.counts[tile])


@inlined
def _find_peak(means: Array, variance: Any, skewness: Any, weights: Array, counts: Array) -> tuple[Any, Any]:
    """The highest score and its node's cells; 0 for a constant gene, whose scores are NaN.

    A mean that is g deviations off, or z standard errors, scores as 2z / (1 + √(1 + 2 g skewness / 3)), after
    Bernstein's inequality. It beats the peak so far if z × weight exceeds peak × (weight + peak × skewness / 6).
    """
    per_deviation = 1 / sqrt(variance)
    peak = peak_cells = bend = spread(0)
    for node in range(len(counts)):
        gap, weight = load(means, node * LANES) * per_deviation, weights[node]
        gap = maximum(gap, gap * -1)
        if weight and lanes_at_least((gap * weight - peak) * weight, bend):
            score = gap * (2 * weight) / (1 + sqrt(1 + skewness * gap * (2 / 3)))
            peak, peak_cells = maximum(score, peak), if_greater(score, peak, counts[node], peak_cells)
            bend = peak * peak * skewness * (1 / 6)
    return peak, peak_cells
