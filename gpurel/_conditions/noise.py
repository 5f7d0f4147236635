"""How much noise reaches a contrast's effects and residuals. `tile_fit.py` defines y, r, β and the midpoint.

Both are linear in the means y, so their variances follow from their factors, without any gene. Noise has three sources:
the cells that were sampled, the error of β, and a sample that is shifted throughout the region. Each is given here for
a variance of 1, of a cell or of that shift. `inside` is tests × tiles, and marks each test's region.
"""

from typing import NamedTuple

import numpy as np

from .._stats.sample_model import SampleModel
from .tile_fit import TileFit


class EffectNoise(NamedTuple):
    """What each source adds to the variance of an effect."""

    from_cells: np.ndarray
    """Tests × sides × tiles."""
    from_slopes: np.ndarray
    """Tests × tiles."""
    from_samples: np.ndarray
    """Tests × 1."""


class ResidualNoise(NamedTuple):
    """What each source adds to the residual variance between samples."""

    from_cells: np.ndarray
    """Tests × tiles. It includes the error of β."""
    from_samples: np.ndarray
    """Tests × 1."""


def effect_noise(fit: TileFit, inside: np.ndarray, factors: np.ndarray) -> EffectNoise:
    """An effect is Σ `factors` × r. They are tests × samples × tiles, and are overwritten to save memory."""
    # Each y also enters every r of its tile through the midpoint. With that, these are the factors on y.
    factors -= fit.midpoint_weights * factors.sum(axis=1, keepdims=True)
    on_slopes = factors.transpose(2, 0, 1) @ fit.offsets
    on_shifts = factors @ inside[..., None].astype(np.float32)
    return EffectNoise(
        from_cells=fit.on_side.astype(np.float32) @ (factors * factors * fit.mean_variances),
        from_slopes=_slope_variances(fit, on_slopes),
        from_samples=np.square(on_shifts).sum(axis=1),
    )


def residual_noise(
    fit: TileFit, inside: np.ndarray, factors: np.ndarray, model: SampleModel, dof: np.ndarray
) -> ResidualNoise:
    """A sample's weighted value is Σ `factors` × r over the tiles.

    An error in y moves its own sample's value, and through the midpoint it moves all samples' values the other way. So
    its squared residual has three terms: own² − 2 × own × shared + shared².
    """
    midpoint, variances, dof = fit.midpoint_weights, fit.mean_variances, dof[:, None].clip(1).astype(np.float32)
    # What the model leaves of a change in one sample, and of a change in all samples of one tile.
    own, shared = (1 - model.leverages).astype(np.float32), model.residuals(factors)

    # Errors in β scatter the samples as far as their regressors differ within a side.
    side_offsets = (fit.shares[:, None] * fit.on_side) @ fit.offsets
    with_slopes = variances + _slope_variances(fit, fit.offsets - fit.on_side.T @ side_offsets).astype(np.float32)
    squares = factors * (factors * own[..., None] * with_slopes - shared * (2 * midpoint * variances))
    squares += shared * shared * (midpoint * midpoint * variances).sum(axis=0)
    from_cells = squares.sum(axis=1).clip(0) / dof

    # A sample's shift is one error in all tiles of the region.
    shared *= inside[:, None]
    root_weights = np.sqrt(model.weights, dtype=np.float32)
    via_midpoints = (shared * (shared @ (midpoint.T @ midpoint) - 2 * root_weights[..., None] * midpoint)).sum(axis=2)
    squares = root_weights * root_weights * own + via_midpoints
    return ResidualNoise(from_cells, from_samples=squares.sum(axis=1, keepdims=True).clip(1e-6) / dof)


def _slope_variances(fit: TileFit, factors: np.ndarray) -> np.ndarray:
    """Rows × tiles: the variance of `factors` · β, for factors that are tiles × rows × regressors."""
    return ((factors @ fit.slope_covariances) * factors).sum(axis=2).T
