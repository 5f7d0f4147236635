"""Step 1 of a contrast: each sample's mean in each tile, adjusted for the position, depth and covariates of its cells.

    r(t, s) = y(t, s) − midpoint(t) − β(t)ᵀ offset(t, s)

y is the mean of sample s in tile t, and the midpoint lies halfway between the two conditions' means there. The offset
is the sample's mean of the regressors, less their midpoint. The slopes β are fitted within samples, so that a
difference between samples cannot pass for a slope. A "side" is the reference (0) or the condition (1).
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, to_host
from .._kernels import Backend
from .._sums import Sums

_ROUNDING = 1e-5
"""Relative: what float32 sums cannot resolve."""


class TileMeans(NamedTuple):
    """Tiles × genes, over the two conditions."""

    levels: np.ndarray
    """Midway between the conditions."""
    differences: np.ndarray
    variances: np.ndarray
    """Of a cell, pooled over both conditions."""
    n_expressing: np.ndarray


class TileFit:
    """What step 1 needs to know of the cells. It is the same for every gene.

    `moments` are tiles × all samples × those of `Sums`. The `chosen` samples take part, each on its `side`.
    """

    def __init__(self, moments: np.ndarray, chosen: np.ndarray, side: np.ndarray) -> None:
        self._chosen = slice(None) if len(chosen) == moments.shape[1] else chosen  # A slice copies nothing.
        moments = moments[:, self._chosen]
        counts, totals, products = moments[..., 0, 0], moments[..., 0, 1:], moments[..., 1:, 1:]
        self._counts = counts

        self.on_side = np.eye(2)[:, side]
        """Sides × samples: 1 where the sample is on that side, else 0."""
        self.n_cells = counts @ self.on_side.T
        """Tiles × sides."""
        self.shares = counts / self.n_cells[:, side].clip(1)
        """Tiles × samples: the sample's share of its side's cells."""
        self.midpoint_weights = (self.shares / 2).T.astype(np.float32, order="C")
        """Samples × tiles: the weight of y in the midpoint."""
        self.mean_variances = (1 / counts.clip(1)).T.astype(np.float32, order="C")
        """Samples × tiles: the variance of y, if that of a cell is 1."""

        centres = totals / counts[..., None].clip(1)
        self.offsets = centres - (self.shares[:, None] / 2) @ centres
        """Tiles × samples × regressors."""
        self.slope_covariances = _inverse_scatter(products.sum(axis=1), totals.swapaxes(1, 2) @ centres)
        """Tiles × regressors × regressors: the covariance of β, if the variance of a cell is 1."""
        n_slopes = np.count_nonzero(self.slope_covariances.diagonal(axis1=1, axis2=2), axis=1)
        self._dof = (self.n_cells.sum(axis=1) - 2 - n_slopes).clip(1)

    def adjust(self, sums: Sums, backend: Backend) -> tuple[Array, TileMeans, np.ndarray]:
        """r as tiles × samples × genes; the tiles' means; and the variance of a cell as sides × tiles × genes."""
        xp, n_tiles = backend.xp, len(self._counts)
        chosen = self._chosen if isinstance(self._chosen, slice) else move(self._chosen, xp)
        n_expressing, mean, scatter, cross = (
            part.reshape(n_tiles, len(part) // n_tiles, *part.shape[1:]) for part in sums[1:]
        )
        # Tiles × sides × samples. A product with these averages or sums the samples of each side.
        shares = move(self.shares[:, None] * self.on_side, xp, mean.dtype)
        counts = move(self._counts[:, None] * self.on_side, xp, mean.dtype)
        on_side, offsets = move(self.on_side, xp, np.float32), move(self.offsets, xp, np.float32)
        slope_covariances = move(self.slope_covariances, xp, np.float32)
        adjusted = xp.empty((*self._counts.shape, mean.shape[2]), np.float32)

        def adjust_tiles(tiles: slice) -> Array:
            """Fills in `adjusted`, and returns five rows for each tile."""
            y, r, crossed = mean[tiles, chosen], adjusted[tiles], cross[tiles, chosen].sum(axis=1)
            slopes = slope_covariances[tiles] @ crossed
            midpoints = (shares[tiles] @ y).mean(axis=1, keepdims=True)
            xp.subtract(y - midpoints, offsets[tiles] @ slopes, out=r)
            side_means = shares[tiles] @ r
            differences = side_means[:, 1:] - side_means[:, :1]

            # Each side's sum of squares: within its samples, less the share that the slopes explain, and between them.
            within = on_side @ scatter[tiles, chosen]
            total = xp.maximum(within.sum(axis=1, keepdims=True), 1e-30)
            explained = (slopes * crossed).sum(axis=1, keepdims=True) / total
            within *= (1 - explained).clip(_ROUNDING, 1)
            between = counts[tiles] @ (r * r) - counts[tiles].sum(axis=2, keepdims=True) * side_means * side_means
            expressing = n_expressing[tiles, chosen].sum(axis=1, keepdims=True)
            return xp.concatenate([midpoints, differences, expressing, within + between.clip(0, None)], axis=1)

        rows = to_host(xp.concatenate(backend.sweep(adjust_tiles, n_tiles, 4 * adjusted[0].nbytes)))
        rows = rows.astype(np.float32).swapaxes(0, 1)
        (midpoints, differences, expressing), side_squares = rows[:3], rows[3:]
        floor = np.square(np.float32(_ROUNDING) * midpoints)
        pooled = np.maximum(side_squares.sum(axis=0) / self._dof[:, None].astype(np.float32), floor)
        side_variances = side_squares / (self.n_cells.T[..., None] - 1).clip(1).astype(np.float32)
        return adjusted, TileMeans(midpoints, differences, pooled, expressing), side_variances


def _inverse_scatter(squares: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Per tile: the inverse of the regressors' scatter within samples. One that does not vary there gets no slope."""
    scatter = squares - between
    total, within = (part.diagonal(axis1=1, axis2=2) for part in (squares, scatter))
    scales = (within > 1e-9 * total) / np.sqrt(within.clip(1e-30))
    scales = scales[:, :, None] * scales[:, None]
    return np.linalg.pinv(scatter * scales, 1e-4, hermitian=True) * scales if scatter.size else scatter
