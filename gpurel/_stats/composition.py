"""What normalising alone does to a gene when others change.

If some genes rise, every other gene gets a smaller share of the cell's total, by one factor e^δ. A value log(1 + y)
then moves by δ y / (1 + y). Like DESeq's size factors (Anders and Huber 2010), δ is a median over abundant genes.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import slices
from .._kernels.threads import on_threads

_FEWEST_GENES, _N_CONTROLS = 100, 200
_FULLEST = 0.9
"""If a larger share of the genes has no zeros, the values are scaled or do not come from counts."""
_LARGEST_LOG = 12
"""Higher values are no logarithms of normalised counts."""
_LARGEST_CHANGE = 3
"""As a logarithm. In a rare gene, a larger one is noise."""
_TESTS_AT_ONCE = 32
_TINY = np.float32(1e-12)


class Places(NamedTuple):
    """Two conditions in some tiles, or segments of a path. Arrays are places × genes, in the units of X."""

    levels: np.ndarray
    """Midway between the conditions."""
    differences: np.ndarray
    variances: np.ndarray
    """Of a cell."""
    expressing: np.ndarray
    """The share of cells that express the gene."""


def beyond_composition(effects: np.ndarray, places: Places, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The `effects` (tests × genes), drawn towards 0 by as much as that factor explains.

    An effect is the difference inside less that outside. `inside` and `outside` are tests × places, and weigh those.
    """
    levels, differences, variances, expressing = places
    weights, n_genes = inside.mean(axis=0), effects.shape[1]
    is_full = weights @ expressing > 0.999 * weights.sum()
    if n_genes < _FEWEST_GENES or is_full.mean() > _FULLEST or levels.max() > _LARGEST_LOG:
        return effects
    # The cells that express a gene are taken to have it at one level.
    logs = (levels / (expressing + _TINY)).clip(0, _LARGEST_LOG)
    slopes, amounts = -expressing * np.expm1(-logs), expressing * np.expm1(logs)
    changes = (differences / (slopes + _TINY)).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)
    gains, totals = (2 * amounts * np.sinh(changes / 2)).sum(axis=1), amounts.sum(axis=1)
    clarity = weights @ slopes / np.sqrt(weights @ variances + _TINY)
    controls = np.argsort(-clarity, kind="stable")[: min(_N_CONTROLS, n_genes // 2)]

    def moved(side: np.ndarray) -> np.ndarray:
        own_slopes = side @ slopes
        factor = np.median(side @ differences[:, controls] / (own_slopes[:, controls] + _TINY), axis=1)
        # If the total moves too, nothing has crowded these genes out: they were chosen because they change together.
        crowding = factor - side @ gains / (side @ totals + _TINY)
        return _between_zero_and(factor, 2 * crowding)[:, None] * own_slopes

    def beyond(tests: slice) -> np.ndarray:
        return effects[tests] - _between_zero_and(moved(inside[tests]) - moved(outside[tests]), effects[tests])

    return np.concatenate(on_threads(beyond, slices(len(effects), _TESTS_AT_ONCE)))


def _between_zero_and(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values, np.minimum(bounds, 0)), np.maximum(bounds, 0))
