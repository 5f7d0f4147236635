"""How each group differs from all other cells, gene by gene.

With the mean m and the variance s² inside and outside the group,

    effect = (m_in − m_out) / √((s²_in + s²_out) / 2)    (Cohen 1988, with both sides weighted alike)
    score = effect × |m_in − m_out| / max(m_in, m_out)

The effect alone puts abundant genes first, such as ribosomal ones, which are a little higher in a group and on in
every cell. The second factor is the share of the higher level that the other side lacks. Where values are negative,
as after scaling, levels count from the gene's lowest mean.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._stats import false_discovery_rates
from .levels import Levels

_LEAST_VARIANCE = 1e-6
"""As a share of the gene's variance over all cells. It keeps the effect finite where both sides are constant."""
_ROUNDING = 1e-14
"""As a share of the squared mean: a variance below this is rounding."""
_PSEUDOCOUNT = 1e-9
"""As in scanpy's fold changes."""


class Effects(NamedTuple):
    """Groups × genes. The fields are the columns of `get.markers`."""

    score: np.ndarray
    effect: np.ndarray
    log2_fold_change: np.ndarray
    mean_in: np.ndarray
    mean_out: np.ndarray
    share_in: np.ndarray
    share_out: np.ndarray
    pvalue: np.ndarray
    fdr: np.ndarray


def compare_with_rest(levels: Levels) -> Effects:
    """For two groups or more, none of them empty."""
    n_in, expressing_in, mean_in, scatter_in = (np.asarray(part, np.float64) for part in levels)
    n_all, n_in = n_in.sum(), n_in[:, None]
    n_out, expressing_out = n_all - n_in, expressing_in.sum(axis=0) - expressing_in
    mean_all = (n_in * mean_in).sum(axis=0) / n_all
    scatter_all = (scatter_in + n_in * (mean_in - mean_all) ** 2).sum(axis=0)
    varies = scatter_all > _ROUNDING * n_all * mean_all**2

    mean_out = (mean_all - (mean_in - mean_all) * n_in / n_out) * (expressing_out > 0)
    difference = (mean_in - mean_out) * varies
    scatter_out = scatter_all - scatter_in - difference**2 * n_in * n_out / n_all
    least = np.where(varies, _LEAST_VARIANCE * scatter_all / n_all, 1)
    variance_in, variance_out = (
        np.maximum(scatter / np.maximum(n - 1, 1), least) for scatter, n in ((scatter_in, n_in), (scatter_out, n_out))
    )

    effect = difference / np.sqrt((variance_in + variance_out) / 2)
    height = np.maximum(mean_in, mean_out) - np.minimum(mean_in.min(axis=0), 0)
    score = effect * np.abs(difference) / np.where(height > 0, height, 1)
    p_values = np.where(varies, _p_values(difference, variance_in, variance_out, n_in, n_out), 1)
    fdr = np.array([false_discovery_rates(row, varies) for row in p_values])
    shares = expressing_in / n_in, expressing_out / n_out
    return Effects(
        score, effect, _log2_level(mean_in) - _log2_level(mean_out), mean_in, mean_out, *shares, p_values, fdr
    )


def _p_values(
    difference: np.ndarray, variance_in: np.ndarray, variance_out: np.ndarray, n_in: np.ndarray, n_out: np.ndarray
) -> np.ndarray:
    """A one-sided t-test that the gene is higher inside, by the larger of Welch's and Student's standard errors.

    Welch's alone is too small where the smaller side happens to lack a sparse gene, and Student's where it has an
    outlier. The degrees of freedom are those of the smaller side. A single cell cannot be tested.
    """
    welch = variance_in / n_in + variance_out / n_out
    student = variance_in / n_out + variance_out / n_in
    freedom = np.minimum(n_in, n_out) - 1
    return np.where(freedom > 0, special.stdtr(freedom.clip(1), -difference / np.sqrt(np.maximum(welch, student))), 1)


def _log2_level(mean: np.ndarray) -> np.ndarray:
    """Undoes log1p, as scanpy does. NaN for means that cannot be of logarithms."""
    with np.errstate(over="ignore", invalid="ignore"):
        level = np.log2(np.expm1(mean) + _PSEUDOCOUNT)
    return np.where(np.isfinite(level), level, np.nan)
