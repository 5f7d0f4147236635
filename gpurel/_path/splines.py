"""The shapes that a trend is made of: P-splines (Eilers and Marx 1996) in the form of Demmler and Reinsch (1975).

In that form the shapes are uncorrelated over the cells, and go from the smoothest to the most wiggly. A gene's fit is
then one product with its stretches' means, and any amount of smoothing only scales each coefficient.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from .stretches import Stretches

N_SPLINES = 20
_SLOPE_PENALTY = (2 * np.pi / N_SPLINES) ** 2
"""Beside the penalty on bends. It lets a gene without a trend shrink to a constant, and not to a line."""
_HALF_WEIGHT_SHAPE = 5
"""For evenly spread cells, this shape counts half in the score. Those before it count nearly in full."""


class Shapes(NamedTuple):
    """Each has the sum of squares 1 over the cells, once the covariates are taken out."""

    splines: np.ndarray
    """B-splines × shapes: what they are made of."""
    values: np.ndarray
    """Stretches × shapes."""
    priors: np.ndarray
    """Per shape: the variance that the penalty expects of its coefficient, up to a factor for each gene."""

    @classmethod
    def of(cls, stretches: Stretches, information: np.ndarray, with_level: bool = False) -> Self:
        """For the `information` between stretches. Without a level, every shape has the mean 0 over the cells."""
        factor = _prior_factor(with_level)
        values = b_splines(stretches.to_scale(stretches.centres)) @ factor
        n_cells = float(stretches.counts.sum())
        if not with_level:  # B-splines add up to 1, so a constant can be taken from their coefficients.
            means = stretches.counts / n_cells @ values
            factor, values = factor - means, values - means
        priors, turn = np.linalg.eigh(values.T @ information @ values)
        kept = slice(np.count_nonzero(priors > 1e-9 * priors[-1]))
        priors, turn = priors[::-1][kept], turn[:, ::-1][:, kept]
        turn = turn / np.sqrt(priors)
        return cls(factor @ turn, values @ turn, priors / n_cells)

    def coefficients(self, sums: np.ndarray) -> np.ndarray:
        """Shapes × genes, from the sums in each stretch of what the covariates leave."""
        return self.values.T.astype(np.float32) @ sums

    def at(self, stretches: Stretches, positions: np.ndarray) -> np.ndarray:
        """Positions × shapes."""
        return b_splines(stretches.to_scale(positions)) @ self.splines

    @property
    def weights(self) -> np.ndarray:
        """Per shape: how much it counts in the score and the test, which smooth all genes alike."""
        return self.priors / (self.priors + 1)


def b_splines(places: np.ndarray) -> np.ndarray:
    """Places from 0 to 1 × cubic B-splines on even knots."""
    distances = np.abs(places[:, None] * (N_SPLINES - 3) + 1 - np.arange(N_SPLINES))
    outer, inner = np.maximum(2 - distances, 0), np.maximum(1 - distances, 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


@cache
def _prior_factor(with_level: bool) -> np.ndarray:
    """L, where L Lᵀ is the inverse of the penalty. A level, if any, is as likely as the smoothest shape."""
    slopes, bends = (np.diff(np.eye(N_SPLINES), order, axis=0) for order in (1, 2))
    penalties, axes = np.linalg.eigh(bends.T @ bends + _SLOPE_PENALTY * slopes.T @ slopes)
    factor = axes[:, 1:] / np.sqrt(penalties[1:])
    even = b_splines(np.linspace(0, 1, 200)) @ factor
    priors = np.linalg.eigvalsh(np.cov(even.T))[::-1]
    if with_level:
        factor = np.column_stack([np.full(N_SPLINES, np.sqrt(priors[0])), factor])
    return factor / np.sqrt(priors[_HALF_WEIGHT_SHAPE - 1])
