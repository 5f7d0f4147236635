"""Whether a gene varies along the embedding at all: a permutation test, worked out rather than sampled.

Each merge of the tree contrasts the means of its two halves, of a and b cells out of n. For the centred gene r,

    Q = Σ over merges of √((a + b) / n) × ab / (a + b) × (mean of one half − mean of the other)² = rᵀAr.

The first factor lets every scale count alike. A's diagonal tells nothing about position, and rare genes dominate it, so
it is taken out by U-centring (Székely and Rizzo 2014). Q / Σr² is then compared with the gamma distribution that has
its mean, variance and skewness under shuffling (Mielke et al. 1976). That one's far tail is too light, so a second,
which matches the kurtosis, takes over where it gives the larger p-value.

Such a sum misses one small patch among many cells. So the node whose mean stands out most is tested too, with
Bonferroni's correction, and counts where it is far more significant than the sum.

r is the gene less its fit on the covariates. If the embedding was made from the genes, each of its directions also
explains a share leak × χ²₁ of r (see `_stats.leak`), which adds to the three moments. So do further sections.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .._kernels.interface import Summary, Tree
from .._kernels.jit import kernel

_MOST_SKEWNESS = np.sqrt(8)
"""That of a single squared contrast. Beyond it a gamma distribution would call ordinary values rare."""
_SCAN_PENALTY = 10
"""A factor on the best node's p-value, so that the second test adds only about a twentieth to the false calls."""
_SCAN_LEVEL = 0.01
"""Above this the best node is ignored, which keeps ordinary p-values uniform."""
_FEWEST_SCANNED = 4
"""Cells in a node. Fewer are an outlier, and not a place."""
_FEWEST_EXPLAINING = 10
"""Cells in each half of a merge that counts towards the explained variance. With fewer, one cell could explain much."""
_BROAD_SCALE = 0.75
"""What Q / Σr² is for a gene that is a linear function of the embedding, over which a leak is spread."""
_EDGE_SQUARE = 4
"""The square of a standardised coordinate at the embedding's edge, where a leak moves a node's mean most."""


class Evidence(NamedTuple):
    """The statistic n Q / Σr² less its mean under the null, with its other moments; and the best node.

    Arrays are adjustments × sections × genes. A gene counts as significant only if it is under every adjustment.
    """

    statistic: np.ndarray
    variance: np.ndarray
    third_moment: np.ndarray
    heavier_third_moment: np.ndarray
    peak: np.ndarray
    peak_cells: np.ndarray
    n_scanned: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence[Self], axis: int = 1) -> Self:
        return cls._make(np.concatenate(parts, axis=1 + axis))

    def with_leak(self, leaks: np.ndarray, n_cells: np.ndarray, n_dims: int) -> Self:
        scale = _BROAD_SCALE * n_cells * leaks * (self.variance > 0)
        return self._replace(
            statistic=self.statistic - n_dims * scale,
            variance=self.variance + 2 * n_dims * scale**2,
            third_moment=self.third_moment + 8 * n_dims * scale**3,
            heavier_third_moment=self.heavier_third_moment + 8 * n_dims * scale**3,
            peak=self.peak / np.sqrt(1 + _EDGE_SQUARE * self.peak_cells * leaks),
        )

    def towards(self, other: Self, shares: np.ndarray) -> Self:
        """With these shares of the variance that `other` explains and this does not."""
        moved = type(self)._make(own + shares * (theirs - own) for own, theirs in zip(self, other, strict=True))
        return moved._replace(peak=self.peak + np.sqrt(shares) * (other.peak - self.peak))

    def pooled(self) -> Self:
        """All sections as one."""
        added = type(self)._make(field.sum(axis=1, keepdims=True) for field in self)
        return added._replace(peak=self.peak.max(axis=1, keepdims=True))

    def p_values(self) -> np.ndarray:
        """Sections × genes; 1 for constant genes."""
        deviation = np.sqrt(np.where(self.variance > 0, self.variance, 1))
        standardised = np.array([self.statistic, *(moment / deviation**2 for moment in self[2:4])]) / deviation
        first, last = standardised[:, 0], standardised[:, -1]  # There are at most two adjustments.
        scores, skewness, heavier = np.where(last[0] < first[0], last, first)
        p, far = _gamma_tail(scores, skewness), (scores > 1) & (heavier > skewness)
        p[far] = np.maximum(p[far], _gamma_tail(scores[far], heavier[far]))
        best_node = _SCAN_PENALTY * self.n_scanned[0] * special.erfc(self.peak.min(axis=0) / np.sqrt(2))
        return np.where(
            self.variance.min(axis=0) > 0, np.minimum(p, np.where(best_node < _SCAN_LEVEL, best_node, 1)), 1
        )


class ShuffleTest:
    """What the tree alone settles about the statistic. All of it is on the host."""

    def __init__(self, tree: Tree) -> None:
        counts, children, n_tiles = tree.counts, tree.children, len(tree.children) + 1
        n = self._n_cells = max(counts[-1], 4)
        self._is_possible = counts[-1] >= 4
        (lefts, rights), merged, in_tile = counts.take(children.T), counts[n_tiles:], counts[:n_tiles]
        scales = np.sqrt(merged / n)  # A's eigenvalues
        diagonals = np.zeros((2, len(counts)))
        _fill_diagonals(children, counts, scales, diagonals)
        diagonal, diagonal_of_square = diagonals[:, :n_tiles]
        # A has one value for all pairs within a tile, and one for all pairs that a merge brings together.
        entries = np.append(diagonal, diagonals[0, n_tiles:] - scales / merged)
        n_pairs = np.append(in_tile * (in_tile - 1), 2 * lefts * rights)

        self._trace = scales.sum()
        self._sum_of_squares = (scales**2).sum() - n / (n - 2) * (in_tile @ diagonal**2)
        self._sum_of_squares += self._trace**2 / ((n - 1) * (n - 2))
        # The third moment has a part from triples of cells, Σ Aᵢⱼ Aⱼₖ Aₖᵢ, and one from pairs, Σ Aᵢⱼ³.
        self._triples = scales**2 @ scales - (in_tile * diagonal) @ (3 * diagonal_of_square - 2 * diagonal**2)
        self._pairs = (n_pairs * entries) @ entries**2
        self._tail_factors = _tail_factor(scales, np.ones_like(scales)), _tail_factor(entries, n_pairs)

        is_scanned = (counts >= _FEWEST_SCANNED) & (counts < n / 2)
        self._n_scanned = max(is_scanned.sum(), 1)
        self.weights = np.zeros((3, len(counts)), np.float32)
        """For `Backend.summarise`."""
        self.weights[0] = np.concatenate([diagonal, scales * lefts * rights / merged])
        self.weights[1, n_tiles:] = (np.minimum(lefts, rights) >= _FEWEST_EXPLAINING) * lefts * rights / merged
        self.weights[2] = is_scanned * np.sqrt(counts * n / np.maximum(n - counts, 1))

    def evidence(self, summary: Summary, varies: np.ndarray) -> Evidence:
        """All 0 for a gene that is constant, or that the covariates settle."""
        n = self._n_cells
        if not self._is_possible or self._sum_of_squares < 1e-12:
            return Evidence._make(np.zeros((len(Evidence._fields), 1, 1, len(summary.mean))))
        varies = varies & (summary.residual_variance >= 1e-4 * summary.variance)
        total = np.where(varies, np.maximum(summary.residual_variance * n, 1e-100), 1)
        statistic = (summary.contrast - n / (n - 2) * summary.diagonal) / total + self._trace / ((n - 1) * (n - 2))
        # The gene's kurtosis is taken as a Gaussian's. A higher one only lowers the variance.
        variance = 2 * self._sum_of_squares / ((n + 1) * (n - 2))
        from_triples = 8 * self._triples / n**3 / variance**1.5
        from_pairs = 4 * self._pairs * (summary.skew / n) ** 2 / total**3 / variance**1.5
        heavier = from_triples * self._tail_factors[0] + from_pairs * self._tail_factors[1]
        cube = n**3 * variance**1.5
        moments = np.minimum(from_triples + from_pairs, _MOST_SKEWNESS), np.minimum(heavier, 2 * _MOST_SKEWNESS)
        ones, peak = np.ones(len(varies)), (summary.peak, summary.peak_cells)
        fields = (
            n * statistic,
            n**2 * variance * ones,
            *(cube * part for part in moments),
            *peak,
            self._n_scanned * ones,
        )
        return Evidence._make(np.where(varies, fields, 0)[:, None, None])

    def explained(self, summary: Summary) -> np.ndarray:
        """The variance between regions, less what noise puts there: the numerator of Kelley's (1935) ε²."""
        n, n_contrasts = self._n_cells, np.count_nonzero(self.weights[1])
        noise = (summary.residual_variance * n - summary.between_regions) / (n - 1 - n_contrasts)
        return (summary.between_regions - n_contrasts * noise) / n


def is_varying(summary: Summary, n_cells: float) -> np.ndarray:
    """Which genes are not constant, to within rounding."""
    rounding = summary.mean**2 * 1e-22
    return (summary.contrast > n_cells * rounding) | (summary.variance > 1e12 * rounding)


@kernel
def _fill_diagonals(children: np.ndarray, counts: np.ndarray, scales: np.ndarray, diagonals: np.ndarray) -> None:
    """2 × nodes: what the merges above a node add to the diagonals of A and A² at its cells."""
    for merge in range(len(children) - 1, -1, -1):
        node = len(children) + 1 + merge
        for side in range(2):
            child = children[merge, side]
            added = counts[children[merge, 1 - side]] / (counts[child] * counts[node]) * scales[merge]
            diagonals[0, child] = diagonals[0, node] + added
            diagonals[1, child] = diagonals[1, node] + added * scales[merge]


def _tail_factor(values: np.ndarray, counts: np.ndarray) -> float:
    """By how much a gamma distribution's skewness must grow to match the kurtosis of a sum with these coefficients."""
    squares = counts * values**2
    return np.sqrt((squares @ values**2) * squares.sum()) / (squares @ np.abs(values))


def _gamma_tail(scores: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """The chance of exceeding `scores`, for a gamma distribution with the mean 0 and the variance 1."""
    shape = 4 / np.maximum(skewness, 1e-2) ** 2
    return special.gammaincc(shape, np.maximum(shape + scores * np.sqrt(shape), 0))
