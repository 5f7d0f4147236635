"""Genes' smooth curves along a path, with their errors, and what they show. All of it is on the host."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._arrays import slices
from .splines import Shapes
from .stretches import Stretches

_BAND = 1.96
"""A 95% band reaches this many standard errors to each side."""
_SMOOTHINGS = np.linspace(-6, 20, 27)
"""The logarithms of the factors on the shapes' priors that are tried, from a flat line to no smoothing at all."""
_NOISE_PLACES = np.linspace(0, 1, 9)
_GENES_AT_ONCE = 2048
"""Their curves stay in cache."""


class Features(NamedTuple):
    """Per gene. Positions run from 0 (the start) to 1 (the end), and are NaN for a constant gene."""

    effects: np.ndarray
    """The curve's highest value less its lowest, in the units of X."""
    directions: np.ndarray
    """The curve's correlation with the position: 1 if it rises evenly, -1 if it falls evenly."""
    onsets: np.ndarray
    """Where it first passes midway between its lowest and its highest value."""
    peaks: np.ndarray


class GeneFits(NamedTuple):
    """The part of `Curves` that has genes on its last axis, in the units of X."""

    mean: np.ndarray
    coefficients: np.ndarray
    """Shapes × genes, smoothed."""
    smoothing: np.ndarray
    """One of `_SMOOTHINGS`, or between two."""
    noise: np.ndarray
    """A few places along the path × genes: the cells' standard deviation about the curve."""
    floor: np.ndarray
    """0 for a gene that is nowhere negative, so that its curve is not either; else -inf."""


@dataclass(frozen=True, eq=False)
class Curves:
    """A smoothing spline for each gene, as smooth as its marginal likelihood asks for (Wahba 1985)."""

    stretches: Stretches
    shapes: Shapes
    genes: GeneFits

    @classmethod
    def fit(
        cls,
        stretches: Stretches,
        shapes: Shapes,
        sums: np.ndarray,
        variances: np.ndarray,
        *,
        mean: np.ndarray,
        unit: np.ndarray,
        floor: np.ndarray,
    ) -> Self:
        """From the stretches' `sums` and their cells' `variances`, which are counted from `mean` in `unit`s."""
        counts = stretches.counts.astype(np.float32)
        variance = np.maximum(counts @ variances / counts.sum(), 1e-8)
        coefficients = shapes.coefficients(sums)
        tried = _shrinkage(shapes, _SMOOTHINGS).T
        likelihoods = tried.astype(np.float32) @ (coefficients**2 / variance)
        likelihoods += np.log1p(-tried).sum(axis=1, keepdims=True)
        # Averaging, unlike taking the best, never lets rounding make a curve jump.
        likelihoods = np.exp((likelihoods - likelihoods.max(axis=0)).clip(-100) / 2)
        smoothing = _SMOOTHINGS.astype(np.float32) @ likelihoods / likelihoods.sum(axis=0)
        coefficients *= _shrinkage(shapes, smoothing) * unit

        near = counts * windows(_NOISE_PLACES, stretches.to_scale(stretches.centres))
        local = (near / near.sum(axis=1, keepdims=True)).astype(np.float32) @ variances
        # Where no cell has shown a gene, its level is still not certain.
        noise = np.sqrt(local + np.float32(0.02) * variance) * unit
        return cls(stretches, shapes, GeneFits(mean, coefficients, smoothing, noise, floor))

    def of_genes(self, genes: np.ndarray | slice) -> Self:
        return replace(self, genes=GeneFits._make(part[..., genes] for part in self.genes))

    def values(self, positions: np.ndarray) -> np.ndarray:
        """Positions × genes."""
        return self._about_mean(self.shapes.at(self.stretches, positions)) + self.genes.mean

    def errors(self, positions: np.ndarray) -> np.ndarray:
        """Positions × genes: standard errors that allow for the smoothing (Nychka 1988) and the cells' spread there."""
        squares = self.shapes.at(self.stretches, positions) ** 2
        variances = 1 / self.stretches.counts.sum() + squares @ _shrinkage(self.shapes, self.genes.smoothing)
        between = (1 - np.abs(self.stretches.to_scale(positions)[:, None] - _NOISE_PLACES) / _NOISE_PLACES[1]).clip(0)
        return np.sqrt(variances * (between @ self.genes.noise**2)).astype(np.float32)

    def bands(self, positions: np.ndarray) -> np.ndarray:
        """2 × positions × genes: the lower and the upper end of the 95% band."""
        values, reach = self.values(positions), _BAND * self.errors(positions)
        return np.stack([np.maximum(values - reach, self.genes.floor), values + reach])

    def features(self) -> Features:
        grid, (_, centres, counts) = self.stretches.grid(), self.stretches
        on_grid = self.shapes.at(self.stretches, grid)
        shares = (counts / counts.sum()).astype(np.float32)
        line = centres - shares @ centres
        line = (shares * line / np.sqrt(shares @ line**2)).astype(np.float32)

        def of(some: Self) -> np.ndarray:
            curves = some._about_mean(on_grid)
            low, effects = curves.min(axis=0), np.ptp(curves, axis=0)
            per_effect = np.divide(1, effects, np.zeros_like(effects), where=effects > 1e-30)
            curves = (curves - low) * per_effect
            levels = some._about_mean(self.shapes.values) * per_effect
            levels -= shares @ levels
            directions = line @ levels / np.maximum(np.sqrt(shares @ levels**2), 1e-30)
            # A curve is level beyond the outermost stretches, and then peaks at the very end.
            peaks = np.where(curves[-1] >= 1 - 1e-6, grid[-1], grid[(curves >= 1 - 1e-6).argmax(axis=0)])
            places = np.where(per_effect > 0, [first_crossing(grid, curves - 0.5), peaks], np.nan)
            return np.vstack([effects, directions.clip(-1, 1), places], dtype=np.float32)

        parts = slices(len(self.genes.mean), _GENES_AT_ONCE)
        return Features._make(np.hstack([of(self.of_genes(part)) for part in parts]))

    def _about_mean(self, shapes: np.ndarray) -> np.ndarray:
        floor = (self.genes.floor - self.genes.mean).astype(np.float32)
        return np.maximum(shapes.astype(np.float32) @ self.genes.coefficients, floor)


def first_crossing(positions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Per column of positions × genes: where the values first change their sign, or else the first position."""
    after, genes = ((values > 0) != (values[0] > 0)).argmax(axis=0), np.arange(values.shape[1])
    before = np.maximum(after - 1, 0)
    step = values[before, genes] - values[after, genes]
    return positions[before] + (positions[after] - positions[before]) * values[before, genes] / (step + (step == 0))


def windows(places: np.ndarray, others: np.ndarray, width: float = 0.06) -> np.ndarray:
    """Places × others: Gaussian weights, which never all vanish."""
    return np.exp(-0.5 * np.square((places[:, None] - others) / width).clip(0, 50))


def _shrinkage(shapes: Shapes, smoothing: np.ndarray) -> np.ndarray:
    """Shapes × smoothings: the share of a coefficient that is kept."""
    signal = np.outer(shapes.priors.astype(smoothing.dtype), np.exp(smoothing))
    return signal / (1 + signal)
