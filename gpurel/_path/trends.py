"""Answer: every gene's trend along an axis.

Depth needs care, because it often changes along a lineage: maturing red cells, say, hold ever more RNA. The test gives
depth all that it can explain. The score and the curve give that part back to a gene whose trend is beyond doubt without
it, since they would otherwise lose the lineage's own markers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._data import Matrix
from .._stats import false_discovery_rates
from .corridor import Corridor
from .curves import Curves
from .means import Adjusted, Adjustment, GroupMeans, group_means
from .placing import Placed
from .significance import Evidence, Leak, explained_squares, trend_p_values
from .splines import Shapes
from .stretches import Stretches

_DOUBTFUL, _CERTAIN = 2, 14
"""A trend's sum of squares beside depth, in cells' variances. By chance, about 1 gene in 5 and in 1,000 pass."""
_MOST_GAIN = 30
"""Depth's part counts for at most this many times the part that is the trend's alone."""


class _Smooth(NamedTuple):
    """The trends beside some covariates."""

    shapes: Shapes
    sums: np.ndarray
    variances: np.ndarray
    explained: np.ndarray


@dataclass(frozen=True, eq=False)
class TrendFit:
    """The stretches' means, and what follows from them when it is asked for. All of it is on the host."""

    stretches: Stretches
    means: GroupMeans
    adjustment: Adjustment

    @classmethod
    def of(cls, matrix: Matrix, placed: Placed, adjustment: Adjustment) -> Self:
        along, cells = placed.along, None
        needs_cells = adjustment.covariates.levels is not None or matrix.resident is None
        if isinstance(along, Corridor) and along.searched is None and not needs_cells:
            stretches, labels = along.stretches()  # No array of cells comes to the host.
        else:
            (stretches, labels), cells = Stretches.cut(placed.axis.positions), placed.axis.cells
        (means,) = group_means(matrix, cells, [(labels, len(stretches.counts))], adjustment)
        return cls(stretches, means, adjustment)

    @cached_property
    def scores(self) -> np.ndarray:
        """The share of each gene's variance that its trend explains, less what noise would."""
        alone, whole = self._beside_all.explained, self._beside_covariates.explained
        return (alone + self._given_back * (whole - alone)) / np.float32(self.means.n_cells)

    @cached_property
    def p_values(self) -> np.ndarray:
        means, adjusted, (shapes, sums, *_) = self.means, self.means.beside_all, self._beside_all
        between = np.einsum("sg,sg->g", sums, adjusted.means).clip(0)
        variance = (adjusted.residual + between) / (adjusted.dof + len(sums) - 1)
        squares = means.scatter + means.counts[:, None].astype(np.float32) * means.raw**2
        evidence = Evidence(sums, means.counts, squares, variance)
        plain = Shapes.of(self.stretches, np.diag(means.counts))
        overlaps = shapes.values.T @ adjusted.information @ plain.values
        leak = Leak.of(means, self.adjustment, self._beside_covariates.explained, overlaps)
        return trend_p_values(shapes, evidence, leak)

    @cached_property
    def fdr(self) -> np.ndarray:
        return false_discovery_rates(self.p_values, self.means.unit > 0)

    def curves(self, genes: np.ndarray | slice = slice(None)) -> Curves:
        means, (shapes, sums, variances, _) = self.means, self._beside_covariates
        alone = self._beside_all.sums[:, genes]
        sums = alone + self._given_back[genes] * (sums[:, genes] - alone)
        levels = {"mean": means.mean[genes], "unit": means.unit[genes], "floor": means.floors(genes)}
        return Curves.fit(self.stretches, shapes, sums, variances[:, genes], **levels)

    @cached_property
    def _given_back(self) -> np.ndarray:
        """Per gene: the share of what its trend has in common with depth that counts for the trend."""
        alone, whole, adjusted = self._beside_all.explained, self._beside_covariates.explained, self.means.beside_all
        certainty = (alone * adjusted.dof / adjusted.residual - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL)
        return np.minimum(certainty, _MOST_GAIN * alone / np.maximum(whole, 1e-12)).clip(0, 1)

    @cached_property
    def _beside_covariates(self) -> _Smooth:
        return self._smooth(self.means.beside_covariates)

    @cached_property
    def _beside_all(self) -> _Smooth:
        has_depth = self.means.beside_all is not self.means.beside_covariates
        return self._smooth(self.means.beside_all) if has_depth else self._beside_covariates

    def _smooth(self, adjusted: Adjusted) -> _Smooth:
        shapes = Shapes.of(self.stretches, adjusted.information)
        sums, variances = adjusted.sums(), self.means.variances(adjusted)
        return _Smooth(shapes, sums, variances, explained_squares(shapes, sums, self.means.counts, variances))
