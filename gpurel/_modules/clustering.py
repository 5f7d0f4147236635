"""From genes' patterns to modules.

Noise lowers the correlation r of two patterns, and more so for sparse genes, which would then form modules of their
own or none. So genes are compared by r / √(reliability × reliability), the correlation that their patterns would have
without noise (Spearman 1904). The clearest genes are clustered by average linkage, and then every gene goes to the
module whose mean pattern it fits best, if it fits any. Modules of mostly faint genes are dropped.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from .patterns import Patterns, standardised

_FOUNDERS_AT_ONCE = 1500
"""Linkage takes time and memory by the square of this."""
_LEAST_RELIABILITY = 0.3
"""A noisier gene founds no module, and is corrected as if it had this much."""
_LEAST_DISTANCE, _CLEAR_RATIO = 0.1, 4
"""Two clusters stay apart if 1 − r between them is above the first, and so many times what it is within each."""
_N_ROUNDS = 3


class Modules(NamedTuple):
    """Numbered from the largest down."""

    labels: np.ndarray
    """Per gene: its module, or -1."""
    correlations: np.ndarray
    """Per gene: with its module's score, over the cells, as far as its pattern tells. NaN where it has none."""
    scores: np.ndarray
    """Places × modules: the mean pattern of its genes, with the mean 0 and the variance 1 over the cells."""


def find_modules(patterns: Patterns, min_correlation: float, min_genes: int) -> Modules:
    """The number of modules follows from the two limits."""
    reliability = patterns.reliability
    # Scaled so that the product of two rows is their correlation without noise.
    rows = patterns.shapes.T * np.sqrt(patterns.shares)
    rows /= np.sqrt(np.maximum(reliability, _LEAST_RELIABILITY))[:, None]
    labels = np.full(len(rows), -1)
    waiting = np.argsort(-reliability, kind="stable")[: np.count_nonzero(reliability >= _LEAST_RELIABILITY)]
    while len(waiting) >= min_genes:
        founders, waiting = waiting[:_FOUNDERS_AT_ONCE], waiting[_FOUNDERS_AT_ONCE:]
        labels[founders] = labels.max() + 1 + _link(rows[founders], min_correlation, min_genes)
        labels = _by_size(labels, min_genes)
        for _ in range(_N_ROUNDS):
            labels = _by_size(_assign(rows, _centres(rows, labels, reliability), min_correlation), min_genes)
        waiting = waiting[labels[waiting] < 0]

    is_faint = np.bincount(labels + 1, patterns.is_faint) > np.bincount(labels + 1) / 2
    labels = _by_size(np.where(is_faint[labels + 1], -1, labels), min_genes)
    scores, _ = standardised(patterns.shapes @ _memberships(labels, reliability).T, patterns.shares)
    members, correlations = np.flatnonzero(labels >= 0), np.full(len(rows), np.nan, np.float32)
    correlations[members] = ((scores.T * patterns.shares) @ patterns.shapes)[labels[members], members]
    return Modules(labels, (correlations * patterns.strength).clip(-1, 1).astype(np.float32), scores)


def _link(rows: np.ndarray, min_correlation: float, min_genes: int) -> np.ndarray:
    """Clusters whose genes correlate by at least so much on average, and that do not consist of two tight ones."""
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    tree = hierarchy.average((1 - squareform(rows @ rows.T, checks=False)).clip(0))
    # Per node: its genes, the sum of the distances between them, and whether it is more than one cluster.
    sizes, totals, is_split = [1] * len(rows), [0.0] * len(rows), [False] * len(rows)
    for (first, second), distance in zip(tree[:, :2].astype(int).tolist(), tree[:, 2].tolist(), strict=True):
        is_clear = distance > _LEAST_DISTANCE and all(
            sizes[half] >= min_genes and distance > _CLEAR_RATIO * totals[half] / comb(sizes[half], 2)
            for half in (first, second)
        )
        is_split.append(distance > 1 - min_correlation or is_clear or is_split[first] or is_split[second])
        totals.append(totals[first] + totals[second] + sizes[first] * sizes[second] * distance)
        sizes.append(sizes[first] + sizes[second])
    return hierarchy.fcluster(tree, 0.5, "monocrit", monocrit=np.array(is_split[len(rows) :], np.float64))


def _memberships(labels: np.ndarray, reliability: np.ndarray) -> np.ndarray:
    """Modules × genes: the weights of a module's mean, in which clearer genes count for more."""
    return (labels == np.arange(labels.max(initial=-1) + 1)[:, None]) * np.maximum(reliability, _LEAST_RELIABILITY)


def _centres(rows: np.ndarray, labels: np.ndarray, reliability: np.ndarray) -> np.ndarray:
    centres = _memberships(labels, reliability) @ rows
    return centres / np.linalg.norm(centres, axis=1, keepdims=True)


def _assign(rows: np.ndarray, centres: np.ndarray, min_correlation: float) -> np.ndarray:
    """Each gene's best module, or -1."""
    fits = np.column_stack([np.full(len(rows), min_correlation, np.float32), rows @ centres.T])
    return fits.argmax(axis=1) - 1


def _by_size(labels: np.ndarray, min_genes: int) -> np.ndarray:
    """Renumbered from the largest module down, without those that are too small."""
    sizes = np.bincount(labels + 1)[1:]
    numbers = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.append(np.where(sizes >= min_genes, numbers, -1), -1)[labels]
