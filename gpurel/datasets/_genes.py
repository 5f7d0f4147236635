"""The simulated genes: their means along the branches, and the distribution of their counts."""

from typing import NamedTuple

import numpy as np
from scipy import special

_RESTING_MEAN = 0.1  # The mean count of a driver that is switched off.
_HIGHEST_MEAN = 40.0
_COUNTS = np.arange(1024)  # Even at the highest mean, a larger count has a chance below 1e-19.
LOG1P = np.log1p(_COUNTS, dtype=np.float32)


class Genes(NamedTuple):
    """A gene's mean count is `base`, plus a sigmoid in time on the branch that it drives."""

    base: np.ndarray
    branch: np.ndarray  # -1 for a noise gene
    rise: np.ndarray
    midpoint: np.ndarray
    duration: np.ndarray

    def subset(self, genes: np.ndarray) -> "Genes":
        return Genes(*(column[genes] for column in self))

    def activation(self, time: np.ndarray) -> np.ndarray:
        """The sigmoid, from 0 to 1."""
        return special.expit((time - self.midpoint) / self.duration)


def draw_genes(rng: np.random.Generator, n_genes: int, n_branches: int, island: bool) -> Genes:
    drivers = rng.choice(n_genes, min(22 * n_branches, n_genes // 2), replace=False)
    branch = np.full(n_genes, -1, np.int32)
    branch[drivers] = np.arange(len(drivers)) % n_branches
    if island and len(drivers) > n_branches:
        branch[drivers[-max(1, len(drivers) // 11) :]] = n_branches
    noise, rare = branch < 0, branch == n_branches
    return Genes(
        base=np.where(noise, rng.lognormal(-1.8, 1.6, n_genes), _RESTING_MEAN).clip(max=_HIGHEST_MEAN),
        branch=branch,
        rise=np.where(noise, 0, rng.uniform(2, 12, n_genes)),
        midpoint=np.where(rare, 0.5, rng.uniform(0.1, 0.9, n_genes)),
        duration=np.where(rare, 0.2, rng.uniform(0.04, 0.12, n_genes)),
    )


def calibrate(genes: Genes, values_per_cell: float, n_branches: int, rare_share: float) -> Genes:
    """Scale the noise genes' means so that a cell is expected to store `values_per_cell`."""
    from scipy.optimize import brentq

    noise = genes.branch < 0
    drivers = genes.subset(~noise)
    times = np.linspace(0.005, 0.995, 100)[:, None]
    means = drivers.base + drivers.rise * drivers.activation(times)
    share = np.where(drivers.branch == n_branches, rare_share, (1 - rare_share) / n_branches)
    gained = share @ (zero_chance(drivers.base) - zero_chance(means).mean(axis=0))

    def scaled(log_scale: float) -> np.ndarray:
        return (genes.base * np.exp(log_scale * noise)).clip(max=_HIGHEST_MEAN)

    def stored(log_scale: float) -> float:
        return float(gained + np.sum(1 - zero_chance(scaled(log_scale))))

    if not stored(-30) < values_per_cell < stored(30):
        raise ValueError(
            f"With {len(noise)} genes, values_per_cell must lie between {stored(-30):.1f} "
            f"and {stored(30):.1f}, not {values_per_cell!r}."
        )
    return genes._replace(base=scaled(brentq(lambda x: stored(x) - values_per_cell, -30, 30)))


def zero_chance(mean: np.ndarray) -> np.ndarray:
    """Counts are negative binomial of size 2: P(k) = (k + 1) (1 - q)² qᵏ, q = mean / (mean + 2)."""
    return (2 / (mean + 2)) ** 2


def expression_per_count(mean: np.ndarray) -> np.ndarray:
    """Return the derivative of E[log1p(count)] by the mean count."""
    grid = np.geomspace(_RESTING_MEAN, _HIGHEST_MEAN, 300)[:, None]
    chance = (_COUNTS + 1) * zero_chance(grid) * (grid / (grid + 2)) ** _COUNTS
    slopes = (chance * (_COUNTS - grid) / (grid + grid**2 / 2)) @ LOG1P
    return np.interp(mean, grid[:, 0], slopes)
