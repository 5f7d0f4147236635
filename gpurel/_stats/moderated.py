"""Tests on samples, with variances shrunk across genes, as in limma (Smyth 2004). It runs on the host.

Values are samples × genes, such as each sample's mean in one region. Any axes in front of those are separate fits,
such as regions or stretches of a path, and each may weight the samples in its own way.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .sample_model import SampleModel

_PRIOR_DOFS = np.geomspace(100, 0.01, 400)
_PRIOR_SPREADS = special.polygamma(1, _PRIOR_DOFS / 2)
_BIOLOGICAL_PRIOR_DOF = 4
"""Usual for variances between individuals. A few samples can suggest far more, as their genes are correlated."""
_GENES_PER_PRIOR_DOF = 4
"""A few genes say little about the variance of another."""
_FEWEST_GENES_FOR_A_TREND = 50
_OUTLIER_LEVEL = 0.005


class Moderated(NamedTuple):
    """Each is … × genes."""

    variances: np.ndarray
    dof: np.ndarray


def shrink_variances(
    variances: np.ndarray,
    dof: np.ndarray,
    levels: np.ndarray | None = None,
    usable: np.ndarray | None = None,
    *,
    relative: bool = False,
) -> Moderated:
    """Shrink residual variances s² with d degrees of freedom towards those of other genes: (d₀s₀² + d s²) / (d₀ + d).

    The prior's s₀² and d₀ match the mean and variance of log s² (Smyth 2004, section 6.2) among the `usable` genes.
    With `levels`, such as log mean expression, log s₀² is a parabola in those (as in Law et al. 2014). A gene that
    varies far more than the prior allows, as XIST does between donors, keeps its own variance (as in Love et al. 2014).

    `relative` variances are multiples of the noise that the sampling of cells causes. That part is known, and the rest
    differs much from gene to gene, so d₀ is at most what Satterthwaite's (1946) rule gives for the two.
    """
    dof = np.maximum(dof, 1)[..., None]
    usable = variances > 0 if usable is None else usable & (variances > 0)
    n_usable = usable.sum(axis=-1, keepdims=True)
    logs = np.log(np.where(usable, variances, 1))
    centre = _trend(logs, levels, usable)
    spread = (np.square(logs - centre) * usable).sum(axis=-1, keepdims=True) / np.maximum(n_usable - 1, 1)

    # log s² has the variance trigamma(d / 2) + trigamma(d₀ / 2).
    prior_dof = np.interp(spread - special.polygamma(1, dof / 2), _PRIOR_SPREADS, _PRIOR_DOFS)
    prior_dof = np.minimum(prior_dof, np.maximum(n_usable / _GENES_PER_PRIOR_DOF - 1, _PRIOR_DOFS[-1]))
    prior = np.exp(centre + (_log_bias(prior_dof) - _log_bias(dof)).astype(logs.dtype))
    is_outlier = variances > prior * special.fdtri(dof, prior_dof, 1 - _OUTLIER_LEVEL)
    own, borrowed = dof.astype(logs.dtype), prior_dof.astype(logs.dtype) * ~is_outlier
    if relative:
        borrowed = np.minimum(borrowed, _BIOLOGICAL_PRIOR_DOF / np.square(1 - 1 / prior.clip(1.01)))
    return Moderated((borrowed * prior + own * variances) / (borrowed + own), borrowed + own)


def _log_bias(dof: np.ndarray) -> np.ndarray:
    """The mean of log(χ² / dof)."""
    return special.digamma(dof / 2) - np.log(dof / 2)


def _trend(logs: np.ndarray, levels: np.ndarray | None, usable: np.ndarray) -> np.ndarray:
    """A parabola through the usable genes, level beyond 2.5 standard deviations. Few genes get only their mean."""
    n_usable = np.maximum(usable.sum(axis=-1, keepdims=True), 1).astype(logs.dtype)

    def mean(values: np.ndarray) -> np.ndarray:
        return (values * usable).sum(axis=-1, keepdims=True) / n_usable

    def standardised(values: np.ndarray) -> np.ndarray:
        values = values - mean(values)
        return values / np.sqrt(mean(values * values) + 1e-6)

    trend = mean(logs)
    if levels is None:
        return trend
    line = standardised(standardised(levels).clip(-2.5, 2.5))
    bend = standardised(line * line - line * mean(line * line * line))
    return trend + (line * mean(line * logs) + bend * mean(bend * logs)) * (n_usable >= _FEWEST_GENES_FOR_A_TREND)


def t_test(scores: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Two-sided p-values."""
    return 2 * special.stdtr(dof, -np.abs(scores), dtype=np.float64)


class ModeratedTest(NamedTuple):
    """Each is … × genes. A fit that cannot be tested has the p-value 1."""

    effects: np.ndarray
    errors: np.ndarray
    dof: np.ndarray
    p_values: np.ndarray


def moderated_test(
    values: np.ndarray,
    design: np.ndarray,
    weights: np.ndarray | None = None,
    noise: np.ndarray | None = None,
    levels: np.ndarray | None = None,
) -> ModeratedTest:
    """Test the last term of `design` in finite `values` (… × samples × genes).

    `noise` (… × genes) is the variance that the sampling of cells alone gives a sample of weight 1. Variances are then
    shrunk as multiples of it, and never below it, which keeps rare genes from looking certain.
    """
    model = SampleModel(design, np.ones(values.shape[:-1]) if weights is None else weights)
    effects, variances = model.fit(values)
    if noise is None:
        variances, dof = shrink_variances(variances, model.dof, levels)
    else:
        ratios, dof = shrink_variances(variances / np.where(noise > 0, noise, np.inf), model.dof, levels, relative=True)
        variances = np.where(noise > 0, noise * np.maximum(ratios, 1), variances)
    errors = np.sqrt(variances) * model.scale[..., None]
    is_tested = (model.is_estimable & (model.dof > 0))[..., None] & (errors > 0)
    return ModeratedTest(effects, errors, dof, t_test(effects / np.where(is_tested, errors, np.inf), dof))


def simes(p_values: np.ndarray, n_tests: int | None = None) -> np.ndarray:
    """Per gene, from tests × genes: the p-value that any holds an effect, min over i of n p₍ᵢ₎ / i (Simes 1986)."""
    factors = (n_tests or len(p_values)) / np.arange(1, len(p_values) + 1)
    return (np.sort(p_values, axis=0) * factors[:, None]).min(axis=0, initial=1)
