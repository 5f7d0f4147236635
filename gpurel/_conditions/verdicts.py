"""From a contrast's estimates to what is said of each gene: whether it differs, overall or locally, and where."""

from typing import NamedTuple

import numpy as np

from .._arrays import slices
from .._kernels.threads import on_threads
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
_SCORES_AT_ONCE = 2**17
"""They stay in cache through the many steps of a test."""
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
    expressing = tiles.n_expressing / contrast.n_cells.sum(axis=1, keepdims=True).clip(1).astype(np.float32)
    places = Places(tiles.levels, tiles.differences, tiles.variances, expressing)
    scores, p_values = beyond_composition(found.effects, places, inside, outside), np.ones(found.effects.shape)
    scores, usable = np.abs(scores), n_expressing >= _EXPRESSING_FOR_PRIOR
    samples = _BetweenSamples(contrast, found, tiles.levels, inside, outside, usable) if contrast.on_samples else None

    def test(some: slice) -> None:
        variances, dof = samples.variances(some) if samples else (found.sampling[some], contrast.dof[some, None])
        scores[some] /= np.sqrt(variances + _TINY)
        worthwhile = (scores[some] > _LOWEST_SCORE) | (contrast.regions[some, None] < 0)
        p_values[some][worthwhile] = t_test(scores[some][worthwhile], np.broadcast_to(dof, variances.shape)[worthwhile])

    on_threads(test, slices(len(scores), _SCORES_AT_ONCE // scores.shape[1]))

    tested, priors = n_expressing[0] >= _FEWEST_EXPRESSING, regions.priors[contrast.regions[1:]]
    priors, p_shift = priors / priors.sum(), p_values[0].copy()
    evidence = np.reciprocal(np.maximum(p_values, 1e-300, out=p_values), out=p_values)
    p_local = _combine(evidence[1:], priors, tested)
    p_value = _combine(evidence, np.append(1, priors) / (1 + priors.sum()), tested)
    fdr, shift_fdr, local_fdr = (false_discovery_rates(p, tested) for p in (p_value, p_shift, p_local))

    # A region and the rest differ from each other alike. The change lies on the side that shifts further.
    shift, shares, genes = found.effects[0], (contrast.inside @ weights)[:, None], np.arange(len(p_value))
    scores[0] = 0

    def clearest(some: slice) -> np.ndarray:
        beyond = shift[some] - shares * found.effects[:, some]
        return np.argmax(scores[:, some] * (np.abs(beyond + found.effects[:, some]) > np.abs(beyond)), axis=0)

    best = np.concatenate(on_threads(clearest, slices(len(genes), _SCORES_AT_ONCE // len(scores))))
    local_shift = shift + (1 - shares[best, 0]) * found.effects[best, genes]
    deviations = tiles.differences - weights @ tiles.differences
    parts = np.vstack([inside[shares[:, 0] >= _CALM_SHARE], outside[shares[:, 0] <= 1 - _CALM_SHARE]])
    calmest = (np.sign(local_shift) * (shift + parts @ deviations)).min(axis=0)
    is_uneven = (local_fdr < SIGNIFICANT_FDR) | (p_local < p_shift)
    is_local = is_uneven & (best > 0) & (calmest < _CALM_SHIFT * np.abs(local_shift))

    noise = (weights * (1 - weights) / contrast.tile_weights.clip(1e-30)).astype(np.float32) @ tiles.variances
    effect = np.sqrt((weights @ np.square(deviations) - noise).clip(0))
    region = contrast.regions[best].astype(np.int32)
    return Verdicts(shift, local_shift, effect, p_value, fdr, shift_fdr, local_fdr, is_local, region)


class _BetweenSamples:
    """How much samples differ, beyond what the sampling of cells explains, shrunk across the `usable` genes.

    They differ by a factor, so the more of a gene there is, the further they scatter. `levels` are tiles × genes, and
    `inside` and `outside` weigh them for each test.
    """

    def __init__(
        self,
        contrast: Contrast,
        found: Estimates,
        levels: np.ndarray,
        inside: np.ndarray,
        outside: np.ndarray,
        usable: np.ndarray,
    ) -> None:
        self._contrast, self._found, self._usable = contrast, found, usable
        self._inside, self._outside, self._size = inside @ levels, outside @ levels, inside[0] @ np.abs(levels)
        self._overall = self._excess(slice(1))

    def variances(self, tests: slice) -> Moderated:
        """Of the effects: that from the cells, and that from the samples."""
        (excess, dof), sampling = self._excess(tests), self._found.sampling[tests]
        factors = self._contrast.effect_noise.from_samples[tests]
        # A region has few cells to tell how samples vary. The factor that sets them apart overall holds there too.
        implied = (
            np.square((self._inside[tests] - self._outside[tests]) / (self._size + _TINY)) * self._overall.variances
        )
        dof = np.where(implied * factors > sampling, np.minimum(dof, self._overall.dof), dof)
        return Moderated(sampling + np.maximum(excess, implied) * factors, dof)

    def _excess(self, tests: slice) -> Moderated:
        contrast, expected = self._contrast, self._found.expected[tests] + _TINY
        levels = np.log((np.square(self._inside[tests]) + np.square(self._outside[tests])) / expected + 1)
        ratios = self._found.residual[tests] / expected
        ratios, dof = shrink_variances(ratios, contrast.dof[tests], levels, self._usable[tests], relative=True)
        return Moderated((ratios - 1).clip(0) * expected / contrast.residual_noise.from_samples[tests], dof)


def _combine(evidence: np.ndarray, priors: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Per gene, from 1 / p as tests × genes: the harmonic mean p-value, 1 / Σ w / p (Wilson 2019).

    Genes tend to change in the same places. So the weights w start from the `priors`, and then move towards the tests
    by which other genes were found. If none is found, they stay.
    """
    totals = (priors @ evidence).clip(1)
    is_found = false_discovery_rates(1 / totals, tested) < SIGNIFICANT_FDR
    votes = priors[:, None] * evidence[:, is_found] / totals[is_found]
    learned = votes.sum(axis=1) @ evidence
    learned[is_found] = ((votes.sum(axis=1, keepdims=True) - votes) * evidence[:, is_found]).sum(axis=0)
    n_voters = is_found.sum() - is_found
    return 1 / (totals + _MOST_LEARNED * (learned - n_voters * totals) / (n_voters + _PRIOR_VOTES)).clip(1)
