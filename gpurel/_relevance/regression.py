"""The default method: a local linear fit at each landmark, blended at each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, move, namespace
from .._kernels import Backend
from .._kernels.interface import Ranks, Summary, Tree
from .._stats import pseudo_inverse

_ROUNDING_SHARE = 1e-5
"""Of a gene's variance: what float32 sums leave unexplained of an exactly linear one."""
_NO_SLOPE_PASSES = 1e9


def strictness(p_values: np.ndarray, may_be_depth: np.ndarray) -> np.ndarray:
    """A factor on the square of the standard errors that are taken off a gene's slopes: 1 to p = 1e-4, 2 from 1e-2.

    Among thousands of windows, noise passes some. A gene that shows no pattern as a whole must therefore pass at
    about the square of the rate, which a sharp change in one small region still does.

    Neighbours differ little in true depth, so a window takes out less of it than the test does. A pattern that
    `may_be_depth` would leave a slope, and so gets none unless it is beyond doubt.
    """
    factors = 3 + np.log10(np.clip(p_values, 1e-4, 1e-2)) / 2
    return np.where(may_be_depth & (p_values > 1e-6), _NO_SLOPE_PASSES, factors).astype(np.float32)


def exactly_linear(tree: Tree, summary: Summary, varies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which genes one plane fits over all cells, and every gene's plane, as dims × genes.

    Windows and floors guard against noise, and these genes have none: they keep their slope across thin branches too.
    """
    n_dims = len(summary.covariance)
    planes = pseudo_inverse(tree.covariances[-1, :n_dims, :n_dims], 1e-9) @ summary.covariance
    fits = (planes * summary.covariance).sum(axis=0) > (1 - _ROUNDING_SHARE) * summary.variance
    fits &= summary.residual_variance > 0.5 * summary.variance  # The covariates explain little of it.
    return varies & fits & (tree.counts[-1] > n_dims + 2), planes


class Slopes(NamedTuple):
    """Of the genes that have a slope at any landmark."""

    genes: np.ndarray  # Ascending, on the host
    values: Array  # landmarks × dims × genes, float32

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        genes, values = zip(*parts, strict=True)
        return cls(np.concatenate(genes), namespace(values[0]).concatenate(values, axis=2))


class LandmarkMeans(NamedTuple):
    """The tiles' means of the genes that have a pattern, in 256 steps from each gene's lowest to its highest."""

    genes: np.ndarray  # Ascending, on the host
    steps: Array  # landmarks × genes, uint8
    bounds: Array  # 2 × genes

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        genes, *arrays = zip(*parts, strict=True)
        return cls(np.concatenate(genes), *(namespace(part[0]).concatenate(part, axis=1) for part in arrays))

    def weighted(self, weights: Array) -> Array:
        """Per gene: the mean over the landmarks, with weights that add up to 1."""
        low, high = self.bounds
        return low + (weights[weights > 0].astype(np.float32) @ self.steps[weights > 0]) * ((high - low) / 255)


@dataclass(frozen=True, eq=False)
class LocalFit:
    """An `Estimator` that never reads X. It is all that needs to be stored of the regression."""

    backend: Backend
    unit: float
    landmarks: np.ndarray
    """Landmarks × dims, in the user's coordinates."""
    slopes: Slopes
    means: LandmarkMeans
    nearest: Array
    """Cells × 3: the landmarks that each cell blends, int32."""
    shares: Array
    order: Array
    """The order in which to visit the cells. By tile, their landmarks' slopes stay in cache."""

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        xp, held = self.backend.xp, self.slopes.genes
        chosen = np.flatnonzero(genes.take(genes.searchsorted(held), mode="clip") == held)
        if not len(chosen):
            return
        is_all = len(chosen) == len(held)
        slopes = move(self.slopes.values if is_all else self.slopes.values[:, :, move(chosen, xp)], xp)
        numbers = move(held[chosen], xp, np.int32)
        self.backend.rank_blends(slopes, numbers, self.nearest, self.shares, self.order, weights, ranks)

    def derivatives(self, genes: np.ndarray, cells: Array) -> Array:
        xp, (n_landmarks, n_dims, _) = self.backend.xp, self.slopes.values.shape
        _, wanted, held = np.intersect1d(genes, self.slopes.genes, return_indices=True)
        slopes = xp.zeros((n_landmarks, len(genes), n_dims), np.float32)
        slopes[:, move(wanted, xp)] = self.slopes.values[:, :, move(held, xp)].transpose(0, 2, 1)
        return self._blend(slopes.reshape(n_landmarks, -1), cells).reshape(len(cells), len(genes), n_dims)

    def fitted_expression(self, gene: int) -> Array | None:
        """Per cell: the blend of a gene's means at the landmarks. None for a gene without a pattern."""
        for column in np.flatnonzero(self.means.genes == gene):
            low, high = self.means.bounds[:, column]
            means = (low + self.means.steps[:, column, None] * ((high - low) / 255)).astype(np.float32)
            return self._blend(means, self.backend.xp.arange(len(self.nearest)))[:, 0]
        return None

    def cells_per_tile(self, cells: Array | slice) -> Array:
        return self.backend.xp.bincount(self.nearest[cells, 0], self.shares[cells, 0] > 0, len(self.landmarks))

    def _blend(self, at_landmarks: Array, cells: Array) -> Array:
        """From landmarks × columns to cells × columns; NaN for cells that were left out."""
        xp = self.backend.xp
        out = xp.empty((len(cells), at_landmarks.shape[1]), np.float32)

        def blend(part: slice) -> None:
            nearest, shares = (xp.take(array, cells[part], axis=0) for array in (self.nearest, self.shares))
            out[part] = xp.where(shares[:, :1] > 0, np.float32(0), np.float32(np.nan))
            for i in range(nearest.shape[1]):
                out[part] += xp.take(at_landmarks, nearest[:, i], axis=0) * shares[:, i, None]

        self.backend.sweep(blend, len(cells), 32 + at_landmarks[0].nbytes)
        return out
