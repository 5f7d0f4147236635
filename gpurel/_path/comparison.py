"""Answer: how two arms differ along a path.

Each stretch has a level of its own, which both arms share, so no common trend can pass for a difference. What is left
is the second arm less the first, and that is smoothed and tested as a trend is, with a constant among its shapes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._data import Matrix
from .._stats import false_discovery_rates, pseudo_inverse
from .arms import Arms
from .axis import FEWEST_POSITIONS
from .curves import Curves, first_crossing, windows
from .labels import Labels
from .means import Adjusted, Adjustment, GroupMeans, cross_table, group_means
from .samples import SampleDesign
from .significance import Evidence, Leak, explained_squares, trend_p_values
from .splines import Shapes
from .stretches import Stretches

_LEAST_VARIANCE = 0.05
"""Of a gene's average. A stretch in which it hardly shows must not weigh without limit."""


@dataclass(frozen=True, eq=False, repr=False)
class PathComparison:
    """How each gene differs between two arms. The arrays are per gene, and on the host for either backend."""

    arms: Arms
    """The cells, their positions, each one's arm, and the arms' `names`."""
    scores: np.ndarray
    """The share of the gene's variance that the smoothed difference explains, less what noise would."""
    effects: np.ndarray
    """The second arm's curve less the first's, where they are farthest apart, in the units of X."""
    onsets: np.ndarray
    """Where the difference first reaches half of that, from 0 (the start) to 1 (the end); NaN for a constant gene."""
    peaks: np.ndarray
    """Where it is largest."""
    p_values: np.ndarray
    n_expressing: np.ndarray
    means: np.ndarray
    """Over both arms' cells."""
    spreads: np.ndarray
    """The standard deviation over them."""
    curves: tuple[Curves, Curves]
    """Of the two arms."""
    on_samples: bool
    """Whether samples were the unit of the test."""
    is_confounded: bool

    @cached_property
    def fdr(self) -> np.ndarray:
        """Benjamini and Hochberg's false discovery rate, among the genes that are not constant."""
        return false_discovery_rates(self.p_values, ~np.isnan(self.peaks))

    @cached_property
    def order(self) -> np.ndarray:
        """All genes, best first: by p-value if samples were tested, and otherwise by score."""
        return best_first(self.scores, self.p_values if self.on_samples else None, self.peaks)

    def __repr__(self) -> str:
        first, second = self.arms.names
        shape = f"{len(self.arms.cells):,} cells × {len(self.scores):,} genes"
        return f"<PathComparison: {second!r} against {first!r}, {shape}>"


def best_first(scores: np.ndarray, p_values: np.ndarray | None, peaks: np.ndarray) -> np.ndarray:
    """Genes by their p-values, if given, and then by their scores. Constant genes, which have no peak, come last."""
    return np.lexsort([-scores, *([] if p_values is None else [p_values]), np.isnan(peaks)])


class _Difference(NamedTuple):
    """The second arm less the first, beside some covariates. Arrays are stretches × genes."""

    shapes: Shapes
    sums: np.ndarray
    variances: np.ndarray
    information: np.ndarray


def compare(matrix: Matrix, arms: Arms, adjustment: Adjustment, samples: Labels | None) -> PathComparison:
    """One pass over X."""
    if samples is not None:
        arms = arms.where(samples.codes[arms.cells] >= 0)
    arms.require_cells()
    stretches, labels = Stretches.cut(arms.positions)
    counts = cross_table(arms.arms, 2, labels, len(stretches.counts))
    if np.count_nonzero(counts.min(axis=0)) < FEWEST_POSITIONS:
        raise ValueError(
            f"{arms.names[0]!r} and {arms.names[1]!r} have hardly any part of the path in common, so they cannot be "
            "compared along it. Use an embedding in which they overlap, or give each a path of its own."
        )
    groupings = [(arms.arms * len(stretches.counts) + labels, counts.size)]
    design = None if samples is None else SampleDesign(arms, labels, samples, adjustment.covariates)
    means, *by_sample = group_means(matrix, arms.cells, groupings + ([design.grouping] if design else []), adjustment)

    # A difference of means is as certain as a mean of this many cells.
    paired = stretches._replace(counts=counts.prod(axis=0) / stretches.counts)
    tested, shown = (_difference(paired, means, adjusted) for adjusted in (means.beside_all, means.beside_covariates))
    scores = explained_squares(tested.shapes, tested.sums, paired.counts, tested.variances) / np.float32(means.n_cells)
    if design is None:
        plain = Shapes.of(paired, np.diag(paired.counts), with_level=True)
        leak = Leak.of(
            means, adjustment, scores * means.n_cells, tested.shapes.values.T @ tested.information @ plain.values
        )
        p_values = trend_p_values(tested.shapes, _evidence(paired, means, tested), leak)
    else:
        p_values = design.p_values(by_sample[0], means)
    zeros = np.zeros_like(means.unit)
    curve = Curves.fit(paired, *shown[:3], mean=zeros, unit=means.unit, floor=zeros - np.inf)
    curves = _curves_of_arm(stretches, means, 0), _curves_of_arm(stretches, means, 1)
    levels = means.n_expressing, means.mean, means.unit
    return PathComparison(arms, scores, *_parting(curve), p_values, *levels, curves, bool(design), means.is_confounded)


def _difference(paired: Stretches, means: GroupMeans, adjusted: Adjusted) -> _Difference:
    identity, information = np.eye(len(paired.counts)), adjusted.information
    apart, together = np.vstack([-identity, identity]) / 2, np.vstack([identity, identity])
    common = pseudo_inverse(together.T @ information @ together, 1e-10)
    apart = apart - together @ common @ together.T @ information @ apart
    sums = (apart.T @ information).astype(np.float32) @ adjusted.means
    variances = (_shares(means)[::-1] * _by_arm(means.variances(adjusted))).sum(axis=0)
    information = apart.T @ information @ apart
    return _Difference(Shapes.of(paired, information, with_level=True), sums, variances, information)


def _evidence(paired: Stretches, means: GroupMeans, difference: _Difference) -> Evidence:
    """A gene that is on in part of the path varies only there, so each stretch counts in units of its own spread."""
    counts, shares, raw = _by_arm(means.counts[:, None].astype(np.float32)), _shares(means), _by_arm(means.raw)
    squares = _by_arm(means.scatter) + counts * (raw - (shares * raw).sum(axis=0)) ** 2
    n_cells, places = counts.sum(axis=0), paired.to_scale(paired.centres)
    pooled, dofs = squares.sum(axis=0), n_cells - 1
    near = windows(places, places).astype(np.float32)
    local = np.maximum(near @ pooled / np.maximum(near @ dofs, 1e-6), pooled / np.maximum(dofs, 1))
    local = np.maximum(local / np.maximum(pooled.sum(axis=0) / dofs.sum(), 1e-12), _LEAST_VARIANCE)

    adjusted = means.beside_all
    between = (1 / np.maximum(paired.counts, 0.5)).astype(np.float32) @ difference.sums**2
    variance = (adjusted.residual + between) / (adjusted.dof + np.count_nonzero(paired.counts))
    squares = (shares[::-1] ** 2 * squares).sum(axis=0) / local
    return Evidence(difference.sums / np.sqrt(local), paired.counts, squares, variance)


def _parting(difference: Curves) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The effects, onsets and peaks, over the part of the path that has both arms."""
    stretches, grid = difference.stretches, difference.stretches.grid()
    both = np.flatnonzero(stretches.counts)
    first = stretches.centres[both[0]] if both[0] else 0
    last = stretches.centres[both[-1]] if both[-1] < len(stretches.counts) - 1 else 1
    grid = grid[(grid >= first) & (grid <= last)]
    values = difference.values(grid)
    largest = np.abs(values).argmax(axis=0)
    effects = values[largest, np.arange(len(largest))]
    beyond = values * np.sign(effects) - np.abs(effects) / 2
    onsets = np.where(beyond[0] > 0, grid[0], first_crossing(grid, beyond))
    peaks = np.where(values[-1] == effects, grid[-1], grid[largest])
    onsets, peaks = np.where(difference.genes.noise.any(axis=0), [onsets, peaks], np.nan).astype(np.float32)
    return effects, onsets, peaks


def _curves_of_arm(stretches: Stretches, means: GroupMeans, arm: int) -> Curves:
    counts = _by_arm(means.counts)[arm]
    held = np.flatnonzero(counts)
    own = Stretches(stretches.scale, stretches.centres[held], counts[held])
    levels, variances = (
        _by_arm(part)[arm, held] for part in (means.beside_covariates.means, means.variances(means.beside_covariates))
    )
    shapes = Shapes.of(own, np.diag(own.counts))
    level = (own.counts / own.counts.sum()).astype(np.float32) @ levels
    sums = own.counts[:, None].astype(np.float32) * (levels - level)
    return Curves.fit(
        own, shapes, sums, variances, mean=means.mean + level * means.unit, unit=means.unit, floor=means.floors()
    )


def _by_arm(values: np.ndarray) -> np.ndarray:
    return values.reshape(2, len(values) // 2, *values.shape[1:])


def _shares(means: GroupMeans) -> np.ndarray:
    """Arms × stretches × 1: each arm's share of the cells."""
    counts = _by_arm(means.counts)
    return (counts / counts.sum(axis=0)).astype(np.float32)[:, :, None]
