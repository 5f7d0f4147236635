"""Whether a gene varies along the embedding at all: a permutation test, worked out rather than sampled.

Each merge of the tree contrasts its two halves. Weighted by the root of their cells, so that every scale counts
alike, the squared contrasts sum to a quadratic form zᵀAz of the centred gene. Its diagonal, which tells nothing about
position and which rare genes dominate, is taken out. The rest is compared with the gamma distribution that has the
mean, variance and skewness it would have with the cells shuffled. That one's far tail is too light, so a second,
which matches the kurtosis, takes over where it gives the larger p-value.

That sum is deaf to one small patch among many cells. So the node whose mean stands out most is tested too, with
Bonferroni's correction, and counts where it is far more significant than the sum.
"""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from .._data import Array, move, namespace, to_host
from .._kernels.interface import Moments, Summary
from .tiles import Tiles

_MOST_SKEWNESS = np.sqrt(8)
"""That of a single squared contrast. Beyond it a gamma distribution would call ordinary values rare."""
_SCAN_PENALTY = 10
"""On the p-value of the best node. It errs on the safe side by half, so it adds a twentieth to the false calls."""
_SCAN_LEVEL = 0.01
"""Above this the best node is ignored, which keeps ordinary p-values uniform."""
_FEWEST_SCANNED = 4
"""Cells in a node. Fewer are an outlier, and not a place."""


class Statistics:
    """What the pass over X tells of each gene as a whole. All but `means` and `variances` cover the padded genes."""

    def __init__(self, moments: Moments, tiles: Tiles, n_genes: int) -> None:
        null = _describe_null(tiles)
        self.summary = tiles.backend.summarise(moments, tiles.tree, null.weights)
        self.means, self.variances = self.summary.mean[:n_genes], self.summary.variance[:n_genes]
        self.n_copies = tiles.n_cells - tiles.n_counted
        self.varies = _varying(self.summary, tiles.n_counted)
        self.p_values = _p_values(self.summary, self.varies, null, tiles.n_counted)


class Null(NamedTuple):
    """What the tiles alone settle about the statistic."""

    weights: Array  # For `Backend.summarise`. Row 0 is A's diagonal for tiles, and contrasts' weights for merges.
    n_scanned: int
    trace: float
    square: float  # Σ of the squares off the diagonal, after centring rows and columns
    triangles: float  # Σ A_ij A_jk A_ki over distinct cells
    cube: float  # Σ of the cubes off the diagonal
    smooth_tail: float  # Factors on the skewness from these two, for a gamma distribution that matches the kurtosis
    spiky_tail: float


def _describe_null(tiles: Tiles) -> Null:
    n, n_tiles, children = max(tiles.n_counted, 4), tiles.n_tiles, tiles.landmarks.children
    counts = to_host(tiles.tree.counts)
    halves, merged = counts[children], counts[n_tiles:]
    scales = np.sqrt(merged / n)
    parents = np.full(len(counts), len(counts) - 1)
    parents[children] = np.arange(n_tiles, len(counts))[:, None]

    # The diagonals of A and A², summed down from the root by pointer jumping.
    diagonals = np.zeros((2, len(counts)))
    diagonals[:, children] = halves[:, ::-1] / (halves * merged[:, None]) * np.stack([scales, scales**2])[..., None]
    while (parents < len(counts) - 1).any():
        diagonals, parents = diagonals + diagonals[:, parents], parents[parents]
    own, (diagonal, diagonal_of_square) = counts[:n_tiles], diagonals[:, :n_tiles]
    across = diagonals[0, n_tiles:] - scales / merged  # A between cells that a merge brings together.
    entries, n_pairs = np.append(diagonal, across), np.append(own * (own - 1), 2 * halves.prod(axis=1))

    weights = np.concatenate([diagonal, scales * halves.prod(axis=1) / merged])
    scanned = (counts >= _FEWEST_SCANNED) & (counts < n / 2)
    per_error = scanned * np.sqrt(counts * n / np.maximum(n - counts, 1))
    return Null(
        weights=move(np.stack([weights, per_error]), tiles.backend.xp, np.float32),
        n_scanned=int(scanned.sum()),
        trace=scales.sum(),
        square=(scales**2).sum() - n / (n - 2) * (own @ diagonal**2) + scales.sum() ** 2 / ((n - 1) * (n - 2)),
        triangles=(scales**3).sum() - own @ (3 * diagonal * diagonal_of_square - 2 * diagonal**3),
        cube=n_pairs @ entries**3,
        smooth_tail=_tail_factor(scales, np.ones_like(scales)),
        spiky_tail=_tail_factor(entries, n_pairs),
    )


def _tail_factor(values: np.ndarray, counts: np.ndarray) -> float:
    return np.sqrt((counts @ values**4) * (counts @ values**2)) / (counts @ np.abs(values) ** 3)


def _varying(summary: Summary, n_cells: int) -> Array:
    """Which genes are not constant, to within rounding."""
    rounding = summary.mean**2 * 1e-22
    return (summary.contrast > n_cells * rounding) | (summary.variance > 1e12 * rounding)


def _p_values(summary: Summary, varies: Array, null: Null, n: int) -> Array:
    """1 for constant genes."""
    xp = namespace(summary.mean)
    if n < 4 or null.square <= 0:
        return xp.ones_like(summary.mean)
    total = xp.where(varies, xp.maximum(summary.variance * n, 1e-100), 1)
    statistic = (summary.contrast - n / (n - 2) * summary.diagonal) / total + null.trace / ((n - 1) * (n - 2))
    # The gene's kurtosis is taken as a Gaussian's. A higher one only lowers the variance.
    variance = 2 * null.square / ((n + 1) * (n - 2))
    smooth = 8 * null.triangles / n**3 / variance**1.5
    spiky = 4 * null.cube * (summary.skew / n) ** 2 / total**3 / variance**1.5
    skewness = xp.minimum(smooth + spiky, _MOST_SKEWNESS)
    for_tail = xp.minimum(smooth * null.smooth_tail + spiky * null.spiky_tail, 2 * _MOST_SKEWNESS)
    special = import_module("scipy.special" if xp is np else "cupyx.scipy.special")

    def gamma_tail(scores: Array, skewness: Array) -> Array:
        shape = 4 / xp.maximum(skewness, 1e-2) ** 2
        return special.gammaincc(shape, xp.maximum(shape + scores * xp.sqrt(shape), 0))

    scores = statistic / np.sqrt(variance)
    tail, far = gamma_tail(scores, skewness), scores > 1
    tail[far] = xp.maximum(tail[far], gamma_tail(scores[far], for_tail[far]))
    best_node = _SCAN_PENALTY * max(null.n_scanned, 1) * special.erfc(summary.peak / np.sqrt(2))
    return xp.where(varies, xp.minimum(tail, xp.where(best_node < _SCAN_LEVEL, best_node, 1)), 1)


def false_discovery_rates(p: Array, tested: Array) -> Array:
    """Benjamini and Hochberg's, among the `tested` genes; 1 for the others."""
    xp = namespace(p)
    genes = xp.flatnonzero(tested)
    genes = genes[xp.argsort(p[genes])]
    lowest = p[genes] * len(genes) / xp.arange(1, len(genes) + 1)
    # A running minimum from the right, by doubling: CuPy has no `minimum.accumulate`.
    for reach in 2 ** np.arange(max(len(genes) - 1, 0).bit_length()):
        lowest[:-reach] = xp.minimum(lowest[:-reach], lowest[reach:])
    rates = xp.ones_like(p)
    rates[genes] = lowest
    return rates
