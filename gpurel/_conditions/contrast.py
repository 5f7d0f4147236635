"""Answer: from the sums per tile and sample to the differences between a condition and the reference.

With y(t, s) the mean of sample s in tile t, and z its mean position, depth and covariates:

1. r(t, s) = y − β(t)ᵀz, less the midpoint of the two conditions in that tile. β is fitted within samples.
2. A sample's value in a region is the mean of r over its tiles. Tile t weighs n₀n₁ / (n₀ + n₁) in both conditions, if
   they have n₀ and n₁ cells there. So a change of abundance is no difference, and unshared tiles do not count.
3. The linear model on samples is fitted to the values over all tiles, for the overall shift; and for each region to
   the value inside less the value outside, which takes off what a sample adds everywhere.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, to_host
from .._kernels import Backend
from .._stats.moderated import SampleModel
from .._sums import Sums

FEWEST_CELLS = 30
"""Of each condition, in the tiles that they share."""
_FEWEST_IN_REGION, _FEWEST_IN_TILE = 10, 3
_CELLS_WORTH_A_SAMPLE = 50
"""A sample with n cells weighs 1 / (1 / n + 1 / this): many cells do not make it more than one replicate."""
_ROUNDING = 1e-5
"""Relative: what float32 sums cannot resolve."""


class Estimates(NamedTuple):
    """Tests × genes."""

    effects: np.ndarray
    sampling: np.ndarray
    """The variance of the effect that comes from the sampling of cells."""
    residual: np.ndarray
    """The residual variance between samples."""
    expected: np.ndarray
    """What that would be if samples did not differ at all."""


class TileMeans(NamedTuple):
    """Tiles × genes, over the two conditions."""

    levels: np.ndarray
    """Midway between the conditions."""
    differences: np.ndarray
    variances: np.ndarray
    """Of a cell, pooled over both conditions."""
    n_expressing: np.ndarray


class Contrast:
    """A condition against the reference: all that is settled without any gene.

    `moments` are tiles × samples × those of `Sums`. `chosen` and `design` are those of `Samples.design`.
    """

    def __init__(
        self, moments: np.ndarray, chosen: np.ndarray, design: np.ndarray, members: np.ndarray, on_samples: bool
    ) -> None:
        self.on_samples = on_samples
        self._chosen = slice(None) if len(chosen) == moments.shape[1] else chosen
        moments, treated = moments[:, self._chosen], design[:, -1].astype(np.intp)
        self._counts = counts = moments[..., 0, 0]
        self._sides = np.eye(2)[:, treated]
        self.n_cells = counts @ self._sides.T
        """Tiles × 2: of the reference and of the condition."""
        is_shared = self.n_cells.min(axis=1) >= _FEWEST_IN_TILE
        self.n_shared = self.n_cells.min(axis=1) * is_shared
        self.tile_weights = self.n_cells.prod(axis=1) / self.n_cells.sum(axis=1).clip(1) * is_shared
        self._shares = counts / self.n_cells[:, treated].clip(1)
        self._midpoint, self._per_cell = (
            part.T.astype(np.float32, order="C") for part in (self._shares / 2, 1 / counts.clip(1))
        )
        """Samples × tiles: each mean's part in its tile's midpoint, and its variance if a cell's is 1."""

        centres = moments[..., 0, 1:] / counts[..., None].clip(1)
        self._offsets = centres - (self._shares[:, None] / 2) @ centres
        self._precision = _precision(moments[..., 1:, 1:].sum(axis=1), moments[..., 0, 1:].swapaxes(1, 2) @ centres)
        n_slopes = np.count_nonzero(self._precision.diagonal(axis1=1, axis2=2), axis=1)
        self._dof = (self.n_cells.sum(axis=1) - 2 - n_slopes).clip(1)

        sizes = members @ self.n_shared
        regions = np.flatnonzero(np.minimum(sizes, self.n_shared.sum() - sizes) >= _FEWEST_IN_REGION)
        self._lay_tests(np.append(-1, regions), np.vstack([np.ones(len(counts), bool), members[regions]]), design)

    def _lay_tests(self, regions: np.ndarray, members: np.ndarray, design: np.ndarray) -> None:
        """Fit the model for each region, and keep those in which it can be tested."""
        weighted = (self.tile_weights[:, None] * self._shares).T
        inside, outside = members @ weighted.T, ~members @ weighted.T
        is_present = (inside > 0) & ((outside > 0) | (regions < 0)[:, None])
        inside, outside = (is_present / np.maximum(part, 1e-30) for part in (inside, outside))
        noise = (weighted**2 * self._per_cell).T
        variances = inside**2 * (members @ noise) + outside**2 * (~members @ noise)
        model = SampleModel(design, is_present / (variances + 1 / _CELLS_WORTH_A_SAMPLE))
        kept = model.is_estimable & ((model.dof > 0) | (not self.on_samples))
        self.is_testable = kept[0] and self.n_shared.sum() >= FEWEST_CELLS
        kept[0] = True
        self.regions, self.inside = regions[kept], members[kept]
        """Each test's region and its tiles. The first test is the overall shift, whose region is -1."""

        self.dof = model.dof[kept] if self.on_samples else 2 * self.inside @ self.n_shared - 2

        def single(part: np.ndarray) -> np.ndarray:
            return part[kept].astype(np.float32)

        self._basis, self._scale, roots = single(model.basis), model.scale[kept], np.sqrt(single(model.weights))
        factors = np.where(self.inside[:, None], single(inside)[..., None], -single(outside)[..., None])
        factors *= weighted
        self._follow_effects(factors * single(model.contrast)[..., None])
        self._factors = factors * roots[..., None]
        """Tests × samples × tiles: from r to the samples' weighted values."""
        self._follow_residuals(roots, 1 - single(model.leverages))

    def _follow_effects(self, factors: np.ndarray) -> None:
        """How much the variances of cells, of β and of samples add to that of an effect, which is Σ `factors` × r."""
        factors -= self._midpoint * factors.sum(axis=1, keepdims=True)
        self._from_cells = self._sides.astype(np.float32) @ (factors * factors * self._per_cell)
        leaning = factors.transpose(2, 0, 1) @ self._offsets
        self._from_slopes = ((leaning @ self._precision) * leaning).sum(axis=2).T
        self.effect_per_sample = np.square(factors @ self.inside[..., None].astype(np.float32)).sum(axis=1)

    def _follow_residuals(self, roots: np.ndarray, free: np.ndarray) -> None:
        """How much they add to the residual variance. A sample that fills a tile pulls the midpoint along."""
        factors, midpoint, dof = self._factors, self._midpoint, self.dof[:, None].clip(1).astype(np.float32)
        left = factors - self._basis.swapaxes(1, 2) @ (self._basis @ factors)
        # Errors in β scatter the samples as far as their regressors differ within a condition.
        apart = self._offsets - self._sides.T @ ((self._shares[:, None] * self._sides) @ self._offsets)
        per_mean = self._per_cell + ((apart @ self._precision) * apart).sum(axis=2).T.astype(np.float32)
        squares = factors * (factors * free[..., None] * per_mean - left * (2 * midpoint * self._per_cell))
        squares += left * left * (midpoint * midpoint * self._per_cell).sum(axis=0)
        self._residual_per_cell = squares.sum(axis=1).clip(0) / dof
        left *= self.inside[:, None]
        squares = roots * roots * free + (
            left * (left @ (midpoint.T @ midpoint) - 2 * roots[..., None] * midpoint)
        ).sum(axis=2)
        self.residual_per_sample = squares.sum(axis=1, keepdims=True).clip(1e-6) / dof

    def estimate(self, sums: Sums, backend: Backend) -> tuple[Estimates, TileMeans]:
        """For the padded genes of `sums`, whose groups run over the tiles and within those over the samples."""
        xp = backend.xp
        residuals, tiles, own_variances = self._adjust(sums, backend)
        factors, basis = move(self._factors.swapaxes(0, 1), xp, np.float32), move(self._basis, xp, np.float32)

        def fit(genes: slice) -> Array:
            values = (factors @ residuals[..., genes].swapaxes(0, 1)).swapaxes(0, 1)
            fitted = basis @ values
            values *= values
            return xp.stack([fitted[:, -1], values.sum(axis=1) - (fitted * fitted).sum(axis=1)])

        # Narrower than this, the matrix products would be slow.
        gene_bytes = min(4 * factors.shape[0] * factors.shape[1], backend.SWEEP_BYTES // 64)
        effects, squares = to_host(xp.concatenate(backend.sweep(fit, residuals.shape[2], gene_bytes), axis=2))

        def product(factors: np.ndarray, variances: np.ndarray) -> np.ndarray:
            return factors.reshape(len(factors), -1).astype(np.float32) @ variances.reshape(-1, variances.shape[-1])

        # Either estimate alone would make a rare gene look certain where one condition has far fewer cells.
        sampling = np.maximum(
            product(self._from_cells.sum(axis=1), tiles.variances), product(self._from_cells, own_variances)
        )
        sampling += product(self._from_slopes, tiles.variances)
        effects *= self._scale[:, None]
        squares /= self.dof[:, None].clip(1)
        return Estimates(effects, sampling, squares.clip(0), product(self._residual_per_cell, tiles.variances)), tiles

    def _adjust(self, sums: Sums, backend: Backend) -> tuple[Array, TileMeans, np.ndarray]:
        """Step 1: r as tiles × samples × genes; the tiles' means; and 2 × tiles × genes, each condition's variances."""
        xp, n_tiles = backend.xp, len(self._counts)
        chosen = self._chosen if isinstance(self._chosen, slice) else move(self._chosen, xp)
        n_expressing, mean, scatter, cross = (
            part.reshape(n_tiles, len(part) // n_tiles, *part.shape[1:]) for part in sums[1:]
        )
        shares, counts = (move(part[:, None] * self._sides, xp, mean.dtype) for part in (self._shares, self._counts))
        sides, offsets, precision = (
            move(part, xp, np.float32) for part in (self._sides, self._offsets, self._precision)
        )
        residuals = xp.empty((*self._counts.shape, mean.shape[2]), np.float32)

        def adjust(tiles: slice) -> Array:
            means, crossed = mean[tiles, chosen], cross[tiles, chosen].sum(axis=1)
            slopes, levels = precision[tiles] @ crossed, (shares[tiles] @ means).mean(axis=1, keepdims=True)
            own = residuals[tiles]
            xp.subtract(means - levels, offsets[tiles] @ slopes, out=own)
            by_side = shares[tiles] @ own
            within = sides @ scatter[tiles, chosen]
            total = within.sum(axis=1, keepdims=True)
            within *= (1 - (slopes * crossed).sum(axis=1, keepdims=True) / xp.maximum(total, 1e-30)).clip(_ROUNDING, 1)
            between = counts[tiles] @ (own * own) - counts[tiles].sum(axis=2, keepdims=True) * by_side * by_side
            expressing = n_expressing[tiles, chosen].sum(axis=1, keepdims=True)
            return xp.concatenate(
                [levels, by_side[:, 1:] - by_side[:, :1], expressing, within + between.clip(0, None)], axis=1
            )

        found = to_host(xp.concatenate(backend.sweep(adjust, n_tiles, 4 * residuals[0].nbytes)))
        levels, differences, expressing, *_ = found = found.astype(np.float32).swapaxes(0, 1)
        squares, floor = found[3:], np.square(np.float32(_ROUNDING) * levels)
        variances = np.maximum(squares.sum(axis=0) / self._dof[:, None].astype(np.float32), floor)
        own = squares / (self.n_cells.T[..., None] - 1).clip(1).astype(np.float32)
        return residuals, TileMeans(levels, differences, variances, expressing), own


def _precision(squares: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Per tile: the inverse of the regressors' scatter within samples. One that does not vary there gets no slope."""
    scatter = squares - between
    total, within = (part.diagonal(axis1=1, axis2=2) for part in (squares, scatter))
    scales = (within > 1e-9 * total) / np.sqrt(within.clip(1e-30))
    scales = scales[:, :, None] * scales[:, None]
    return np.linalg.pinv(scatter * scales, 1e-4, hermitian=True) * scales if scatter.size else scatter
