"""Answer: from the sums per tile and sample to the differences between a condition and the reference.

1. r is a sample's adjusted mean in a tile, less the midpoint of the two conditions there (`tile_fit.py`).
2. A sample's value in a region is the mean of r over its tiles. A tile weighs n₀n₁ / (n₀ + n₁) in both conditions, if
   they have n₀ and n₁ cells there. So a change of abundance is no difference, and unshared tiles do not count.
3. The linear model on samples is fitted once for each test. The first test takes the values over all tiles, for the
   overall shift. Each other takes the value inside a region less the value outside, which takes off what a sample adds
   everywhere. A test's effect is the model's coefficient for the condition.

`noise.py` works out how much the effects and the residuals vary by chance, and `verdicts.py` judges them.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, to_host
from .._kernels import Backend
from .._stats.sample_model import SampleModel
from .._sums import Sums
from .noise import effect_noise, residual_noise
from .tile_fit import TileFit, TileMeans

FEWEST_CELLS = 30
"""Of each condition, in the tiles that they share."""
_FEWEST_IN_REGION, _FEWEST_IN_TILE = 10, 3
_CELLS_WORTH_A_SAMPLE = 50
"""A sample with n cells weighs 1 / (1 / n + 1 / this): many cells do not make it more than one replicate."""


class Estimates(NamedTuple):
    """Tests × genes."""

    effects: np.ndarray
    sampling: np.ndarray
    """The variance of the effect that comes from the sampling of cells."""
    residual: np.ndarray
    """The residual variance between samples."""
    expected: np.ndarray
    """What that would be if samples did not differ at all."""


class Contrast:
    """A condition against the reference. The tests are laid out once, and `estimate` applies them to genes.

    `moments` are tiles × samples × those of `Sums`, and `members` are regions × tiles. `chosen` and `design` are those
    of `Samples.design`. Unless `on_samples`, cells are the unit of the tests.
    """

    def __init__(
        self, moments: np.ndarray, chosen: np.ndarray, design: np.ndarray, members: np.ndarray, on_samples: bool
    ) -> None:
        self.on_samples = on_samples
        self._fit = fit = TileFit(moments, chosen, side=design[:, -1].astype(np.intp))
        self.n_cells = fit.n_cells
        """Tiles × 2: of the reference and of the condition."""
        is_shared = self.n_cells.min(axis=1) >= _FEWEST_IN_TILE
        self.n_shared = self.n_cells.min(axis=1) * is_shared
        """Per tile: how many cells of one condition can be matched with one of the other."""
        self.tile_weights = self.n_cells.prod(axis=1) / self.n_cells.sum(axis=1).clip(1) * is_shared

        # Step 2: a sample gets its share of each tile's weight.
        regions, inside = _candidate_tests(members, self.n_shared)
        weights = (self.tile_weights[:, None] * fit.shares).T
        scale_inside, scale_outside, sample_weights = _weigh_samples(weights, inside, fit.mean_variances)

        # Step 3. The overall shift always keeps its place as the first test.
        model = SampleModel(design, sample_weights)
        kept = model.is_estimable & ((model.dof > 0) | (not on_samples))
        self.is_testable = kept[0] and self.n_shared.sum() >= FEWEST_CELLS
        kept[0] = True
        self.regions = regions[kept]
        """Per test: its region's number, or -1 for the overall shift."""
        self.inside = inside[kept]
        """Tests × tiles: whether the tile is in the region."""
        self.dof = model.dof[kept] if on_samples else 2 * self.inside @ self.n_shared - 2

        def of_kept(per_test: np.ndarray) -> np.ndarray:
            return per_test[kept].astype(np.float32)

        self._model = model = SampleModel(design, sample_weights[kept])
        to_values = np.where(self.inside[:, None], of_kept(scale_inside)[..., None], -of_kept(scale_outside)[..., None])
        to_values *= weights
        self.effect_noise = effect_noise(fit, self.inside, to_values * model.contrast.astype(np.float32)[..., None])
        self._factors = to_values * np.sqrt(model.weights, dtype=np.float32)[..., None]
        """Tests × samples × tiles: from r to the samples' values, weighted as the model takes them."""
        self.residual_noise = residual_noise(fit, self.inside, self._factors, model, self.dof)

    def estimate(self, sums: Sums, backend: Backend) -> tuple[Estimates, TileMeans]:
        """For the padded genes of `sums`, whose groups run over the tiles and within those over the samples."""
        adjusted, tiles, side_variances = self._fit.adjust(sums, backend)
        effects, residual = self._fit_samples(adjusted, backend)
        from_cells, from_slopes, _ = self.effect_noise
        # Either estimate alone would make a rare gene look certain where one condition has far fewer cells.
        sampling = np.maximum(_summed(from_cells.sum(axis=1), tiles.variances), _summed(from_cells, side_variances))
        sampling += _summed(from_slopes, tiles.variances)
        return Estimates(effects, sampling, residual, _summed(self.residual_noise.from_cells, tiles.variances)), tiles

    def _fit_samples(self, adjusted: Array, backend: Backend) -> tuple[np.ndarray, np.ndarray]:
        """From r to the effects and the residual variances."""
        xp = backend.xp
        factors, project = move(self._factors.swapaxes(0, 1), xp, np.float32), self._model.projection(xp, np.float32)

        def fit(genes: slice) -> Array:
            return project(factors @ adjusted[..., genes].swapaxes(0, 1))

        # Narrower than this, the matrix products would be slow.
        gene_bytes = min(4 * factors.shape[0] * factors.shape[1], backend.SWEEP_BYTES // 64)
        effects, squares = to_host(xp.concatenate(backend.sweep(fit, adjusted.shape[2], gene_bytes), axis=2))
        effects *= self._model.scale[:, None]
        squares /= self.dof[:, None].clip(1)
        return effects, squares.clip(0)


def _candidate_tests(members: np.ndarray, n_shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Contrast.regions` and `inside`: all tiles, then each region with enough cells both inside and outside."""
    sizes = members @ n_shared
    regions = np.flatnonzero(np.minimum(sizes, n_shared.sum() - sizes) >= _FEWEST_IN_REGION)
    return np.append(-1, regions), np.vstack([np.ones(len(n_shared), bool), members[regions]])


def _weigh_samples(
    weights: np.ndarray, inside: np.ndarray, mean_variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each is tests × samples: what scales a sample's `weights` to a sum of 1 inside, and outside; and its own weight.

    `weights` are samples × tiles. A sample that lacks cells inside a region or outside it gets 0 for all three.
    """
    total_inside, total_outside = inside @ weights.T, ~inside @ weights.T
    is_present = total_inside > 0
    is_present[1:] &= total_outside[1:] > 0  # The overall shift has no outside.
    scale_inside, scale_outside = (is_present / np.maximum(total, 1e-30) for total in (total_inside, total_outside))
    noise = (weights**2 * mean_variances).T
    variances = scale_inside**2 * (inside @ noise) + scale_outside**2 * (~inside @ noise)
    return scale_inside, scale_outside, is_present / (variances + 1 / _CELLS_WORTH_A_SAMPLE)


def _summed(noise: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Tests × genes: Σ noise × variances, over the tiles and over the sides if they have any."""
    return noise.reshape(len(noise), -1).astype(np.float32) @ variances.reshape(-1, variances.shape[-1])
