"""From a contrast's estimates to what is said of each gene: whether it differs, overall or locally, and where."""

from typing import NamedTuple

import numpy as np

from .._stats import SIGNIFICANT_FDR, false_discovery_rates
from .._stats.composition import Places, beyond_composition
from .._stats.moderated import Moderated, shrink_variances, t_test
from .contrast import Contrast, Estimates
from .regions import Regions
from .tile_fit import TileMeans

_TINY = np.float32(1e-30)
_FEWEST_EXPRESSING, _EXPRESSING_FOR_PRIOR = 5, 10
"""The cells that must express a gene for it to count as tested, and for its variance to inform the others'."""
_LOWEST_SCORE = 1.9
"""A region below this has p > 0.05, so it cannot bring a gene's combined p-value under that. It counts as 1."""
_PRIOR_VOTES, _MOST_LEARNED = 3, 0.8
"""The priors count for this many genes, and keep the rest of the weight however many others there are."""
_CALM_SHARE, _CALM_SHIFT = 0.2, 0.2
"""A change is local if some part with this share of the cells has less than this share of the region's shift."""


class Verdicts(NamedTuple):
    """Per gene. `gpurel.get.compare_conditions` describes them."""

    shift: np.ndarray
    local_shift: np.ndarray
    effect: np.ndarray
    pvalue: np.ndarray
    fdr: np.ndarray
    shift_fdr: np.ndarray
    local_fdr: np.ndarray
    is_local: np.ndarray
    region: np.ndarray
    """The number of the region that differs most clearly from the rest, or -1."""


def judge(contrast: Contrast, found: Estimates, tiles: TileMeans, regions: Regions) -> Verdicts:
    """Combine each gene's tests, and tell a local change from an overall one."""
    weights = (contrast.tile_weights / contrast.tile_weights.sum()).astype(np.float32)
    inside, outside = (
        part * weights / (part @ weights + _TINY)[:, None] for part in (contrast.inside, ~contrast.inside)
    )
    n_expressing = (inside > 0).astype(np.float32) @ tiles.n_expressing
    variances, dof = found.sampling, np.broadcast_to(contrast.dof[:, None], found.effects.shape)
    if contrast.on_samples:
        levels = inside @ tiles.levels, outside @ tiles.levels, weights @ np.abs(tiles.levels)
        variances, dof = _between_samples(contrast, found, *levels, n_expressing >= _EXPRESSING_FOR_PRIOR)
    expressing = tiles.n_expressing / contrast.n_cells.sum(axis=1, keepdims=True).clip(1).astype(np.float32)
    places = Places(tiles.levels, tiles.differences, tiles.variances, expressing)
    scores = np.abs(beyond_composition(found.effects, places, inside, outside)) / np.sqrt(variances + _TINY)
    p_values, worthwhile = np.ones(scores.shape), scores > _LOWEST_SCORE
    worthwhile[0] = True
    p_values[worthwhile] = t_test(scores[worthwhile], dof[worthwhile])

    tested, priors = n_expressing[0] >= _FEWEST_EXPRESSING, regions.priors[contrast.regions[1:]]
    priors = priors / priors.sum()
    p_shift, p_local = p_values[0], _combine(p_values[1:], priors, tested)
    p_value = _combine(p_values, np.append(1, priors) / (1 + priors.sum()), tested)
    fdr, shift_fdr, local_fdr = (false_discovery_rates(p, tested) for p in (p_value, p_shift, p_local))

    # A region and the rest differ from each other alike. The change lies on the side that shifts further.
    shift, shares, genes = found.effects[0], (contrast.inside @ weights)[:, None], np.arange(len(p_value))
    within, beyond = shift + (1 - shares) * found.effects, shift - shares * found.effects
    scores[0] = 0
    best = np.argmax(scores * (np.abs(within) > np.abs(beyond)), axis=0)
    local_shift, deviations = within[best, genes], tiles.differences - weights @ tiles.differences
    parts = np.vstack([inside[shares[:, 0] >= _CALM_SHARE], outside[shares[:, 0] <= 1 - _CALM_SHARE]])
    calmest = (np.sign(local_shift) * (shift + parts @ deviations)).min(axis=0)
    is_uneven = (local_fdr < SIGNIFICANT_FDR) | (p_local < p_shift)
    is_local = is_uneven & (best > 0) & (calmest < _CALM_SHIFT * np.abs(local_shift))

    noise = (weights * (1 - weights) / contrast.tile_weights.clip(1e-30)).astype(np.float32) @ tiles.variances
    effect = np.sqrt((weights @ np.square(deviations) - noise).clip(0))
    region = contrast.regions[best].astype(np.int32)
    return Verdicts(shift, local_shift, effect, p_value, fdr, shift_fdr, local_fdr, is_local, region)


def _between_samples(
    contrast: Contrast, found: Estimates, inside: np.ndarray, outside: np.ndarray, size: np.ndarray, usable: np.ndarray
) -> Moderated:
    """The effects' variances: that from the cells, and that of the samples beyond it, shrunk across genes.

    Samples differ by a factor, so the more of a gene there is, the further they scatter. `inside` and `outside` are the
    genes' means on the two sides of each test, and `size` is their mean absolute level.
    """
    expected, factors = found.expected + _TINY, contrast.effect_noise.from_samples
    levels = np.log((inside * inside + outside * outside) / expected + 1)
    ratios, dof = shrink_variances(found.residual / expected, contrast.dof, levels, usable, relative=True)
    excess = (ratios - 1).clip(0) * expected / contrast.residual_noise.from_samples
    # A region has few cells to tell how samples vary. The factor that sets them apart overall holds there too.
    implied = np.square((inside - outside) / (size + _TINY)) * excess[0]
    dof = np.where(implied * factors > found.sampling, np.minimum(dof, dof[0]), dof)
    return Moderated(found.sampling + np.maximum(excess, implied) * factors, dof)


def _combine(p_values: np.ndarray, priors: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Per gene, from tests × genes: the harmonic mean p-value, 1 / Σ w / p (Wilson 2019).

    Genes tend to change in the same places. So the weights w start from the `priors`, and then move towards the tests
    by which other genes were found. If none is found, they stay.
    """
    evidence = 1 / p_values.clip(1e-300)
    totals = (priors @ evidence).clip(1)
    is_found = false_discovery_rates(1 / totals, tested) < SIGNIFICANT_FDR
    votes = priors[:, None] * evidence[:, is_found] / totals[is_found]
    learned = votes.sum(axis=1) @ evidence
    learned[is_found] = ((votes.sum(axis=1, keepdims=True) - votes) * evidence[:, is_found]).sum(axis=0)
    n_voters = is_found.sum() - is_found
    return 1 / (totals + _MOST_LEARNED * (learned - n_voters * totals) / (n_voters + _PRIOR_VOTES)).clip(1)
