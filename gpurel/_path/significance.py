"""How much of a gene a smooth trend explains, and whether chance could do that.

With c the gene's coefficients on the `Shapes` and w their weights, the trend's sum of squares is Q = Σ w c². Without a
trend each c is nearly Gaussian, so Q / σ² is a weighted sum of χ² variables. Its tail is taken from the gamma
distribution with the same mean, variance and kurtosis (Liu et al. 2009, as modified by Lee et al. 2012).

Two things would make that too bold. A gene seen in few cells is far from Gaussian: if its variance where the trend
stands out is 1 + v times its average, Q is multiplied by 2 ((1 + v) log(1 + v) − v) / v², as in Bennett's (1962)
inequality. For rare counts, that turns Pearson's statistic into the likelihood ratio. And an axis made from these genes
has fitted some of their noise. That leak is taken as a random trend, of which the k-th smoothest shape holds 1 / k².
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from .._stats import embedding_fit
from .means import Adjustment, GroupMeans
from .splines import Shapes

_SAFETY = 2
_FEWEST_GENES_FOR_A_BOUND = 50


class Evidence(NamedTuple):
    """What the test needs of the stretches. Arrays are stretches × genes or per gene."""

    sums: np.ndarray
    """Of the values, less their fit without a trend."""
    counts: np.ndarray
    """Per stretch: the variance of its sum is a cell's, times this."""
    squares: np.ndarray
    """The variance of each stretch's cells about what they would have without a trend, times `counts`."""
    variance: np.ndarray
    """Of a cell, if there is no trend."""


class Leak(NamedTuple):
    """The noise that the axis may have fitted."""

    sizes: np.ndarray
    """Per gene: the most that it adds to the variance of the smoothest shape's coefficient, in cells' variances."""
    overlaps: np.ndarray
    """Tested shapes × the shapes without covariates. Covariates take as much of a leak as they do of a real trend."""
    embedded: np.ndarray
    """The genes that the axis is taken to be made from."""
    noise_share: float
    """How much of those genes' change along the axis a direction of pure noise could hold. It may exceed 1."""

    @classmethod
    def of(cls, means: GroupMeans, adjustment: Adjustment, explained: np.ndarray, overlaps: np.ndarray) -> Self:
        """For genes whose trends have `explained` these sums of squares."""
        if adjustment.independent:
            return cls(np.zeros(len(explained)), overlaps, np.arange(0), 1)
        # Only noise can leak, so a gene's variance counts without its trend.
        variances, n_cells = np.square(means.unit, dtype=np.float64), means.n_cells
        noise = variances * means.scatter.sum(axis=0) / n_cells
        embedded = np.argsort(-noise, kind="stable")[
            : min(adjustment.n_embedded or embedding_fit.USUAL_EMBEDDED, np.count_nonzero(noise))
        ]
        # A bound on the largest eigenvalue of the noise's covariance (Chevet 1978).
        most = (np.sqrt(noise.max()) + np.sqrt(noise[embedded].sum() / n_cells)) ** 2
        found = max(float(variances[embedded] @ explained[embedded]) / n_cells, 1e-30)
        sizes = n_cells * embedding_fit.leak(noise, adjustment.n_cells, adjustment.n_embedded)
        return cls(sizes, overlaps, embedded, most / found)


def explained_squares(shapes: Shapes, sums: np.ndarray, counts: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Per gene: Q, less what noise adds to it, given the cells' `variances` in each stretch.

    Noise is counted where it is, so a few cells at an end of the path, where they weigh most, earn nothing.
    """
    weights, leverages = shapes.weights, counts * (shapes.values**2 @ shapes.weights)
    leverages *= weights.sum() / leverages.sum()
    return weights.astype(np.float32) @ shapes.coefficients(sums) ** 2 - leverages.astype(np.float32) @ variances


def trend_p_values(shapes: Shapes, evidence: Evidence, leak: Leak) -> np.ndarray:
    """Per gene."""
    sums, counts, squares, variance = evidence
    coefficients, weights = shapes.coefficients(sums), shapes.weights
    statistic = weights @ np.square(coefficients, dtype=np.float64) / variance

    stands_out = np.square((shapes.values * weights).astype(np.float32) @ coefficients)
    local = np.einsum("sg,sg->g", stands_out, squares) / np.maximum(counts.astype(np.float32) @ stands_out, 1e-30)
    excess = np.maximum(local * counts.sum() / np.maximum(squares.sum(axis=0), 1e-30) - 1, 1e-4).astype(np.float64)
    statistic *= 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2

    factor = np.sqrt(weights)[:, None] * leak.overlaps / np.arange(1, leak.overlaps.shape[1] + 1)
    sizes = leak.sizes * _leaked_share(statistic, weights, np.square(factor).sum(), leak)
    first, second, fourth = _power_sums(np.diag(weights), factor @ factor.T, sizes)
    # The gamma distribution that matches the kurtosis starts above 0. Below the mean, one that starts at 0 fits better.
    shape = np.where(statistic < first, first**2 / second, second**2 / fourth) / 2
    return special.gammaincc(shape, np.maximum(shape + (statistic - first) * np.sqrt(shape / (2 * second)), 0))


def _leaked_share(statistics: np.ndarray, weights: np.ndarray, per_size: float, leak: Leak) -> float:
    """How much of the leak to allow for: all of it, unless the axis holds more than noise could.

    Such an axis is set by real trends, and may have fitted little noise. A leak would raise all genes' statistics,
    so their upper quartile bounds it, as in genomic control (Devlin and Roeder 1999). That bound is doubled.
    """
    least, n_genes = leak.noise_share, len(leak.embedded)
    if least >= 1 or n_genes < _FEWEST_GENES_FOR_A_BOUND:
        return 1
    shape = weights.sum() ** 2 / (2 * weights @ weights)
    by_chance = special.gammaincinv(shape, 0.75) * weights.sum() / shape
    shares = (statistics[leak.embedded] - by_chance) / np.maximum(per_size * leak.sizes[leak.embedded], 1e-12)
    return float(np.clip(_SAFETY * np.quantile(shares, 0.75 + np.sqrt(0.75 / n_genes)), least, 1))


def _power_sums(own: np.ndarray, leaked: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per gene: Σ λ, Σ λ² and Σ λ⁴ over the eigenvalues λ of own + size × leaked, the weights of its χ² variables."""
    squared = own @ own, own @ leaked + leaked @ own, leaked @ leaked
    fourth = np.zeros(5)
    for (i, one), (j, other) in product(enumerate(squared), repeat=2):
        fourth[i + j] += (one * other).sum()
    first, second = ([np.trace(term) for term in terms] for terms in ((own, leaked), squared))
    return polyval(sizes, first), polyval(sizes, second), polyval(sizes, fourth)
