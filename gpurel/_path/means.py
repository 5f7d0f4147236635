"""Each group's mean expression, with depth and covariates taken out.

The model is x = the group's level + Σ β z, over the regressors z and the indicators of a label with many levels. By the
Frisch-Waugh-Lovell theorem, β comes from the sums within groups alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .._data import Matrix
from .._sums import Covariates, Sums
from .._sums.groups import N_DEPTH_REGRESSORS
from .stretches import sum_cells

_LEAST_WITHIN = 0.02
"""A covariate that has less of its variance within the groups cannot be told from them."""
_LEAST_DEPTH_WITHIN = 1e-4
"""Depth is fitted however closely it follows the groups, as far as rounding allows."""


class Adjustment(NamedTuple):
    """What a trend allows for, over all cells of the matrix."""

    covariates: Covariates
    typical_depth: float | None
    independent: bool
    """Whether the axis owes nothing to the genes. If it does, it was made from so many cells and genes:"""
    n_cells: int
    n_embedded: int | None


class Adjusted(NamedTuple):
    """The groups beside some covariates."""

    means: np.ndarray
    """Groups × genes: those that they would have with average covariates."""
    information: np.ndarray
    """Groups × groups: for values f of the groups, fᵀ information f is their sum of squares beside the covariates."""
    residual: np.ndarray
    """Per gene: the sum of squares that neither the groups nor the covariates explain."""
    dof: float
    """Of `residual`."""
    slope_errors: np.ndarray
    """Groups × slopes: how far one standard error of each slope moves the `means`, in a cell's deviations."""

    def sums(self) -> np.ndarray:
        """Groups × genes: the sums of what the covariates alone leave unexplained."""
        return _single(self.information) @ self.means


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Arrays are groups × genes or per gene, in units of each gene's standard deviation, and counted from its mean."""

    counts: np.ndarray
    raw: np.ndarray
    scatter: np.ndarray
    """Σ (x − the raw mean)², within each group."""
    beside_covariates: Adjusted
    beside_all: Adjusted
    """Beside depth too. It is the same object if depth is not fitted."""
    mean: np.ndarray
    unit: np.ndarray
    """The standard deviation, in the units of X; 0 for a gene that is constant."""
    n_expressing: np.ndarray
    is_confounded: bool
    """Whether some of the covariates could not be told from the groups, and were left in."""

    @property
    def n_cells(self) -> int:
        return int(self.counts.sum())

    def variances(self, adjusted: Adjusted) -> np.ndarray:
        """Groups × genes: the variance of the cells within each. A cell that is alone gets the average."""
        counts = self.counts
        factors = (self.n_cells - np.count_nonzero(counts)) / adjusted.dof / np.maximum(counts - 1, 1)
        variances = self.scatter * _single(factors)[:, None]
        variances *= adjusted.residual / np.maximum(self.scatter.sum(axis=0), 1e-12)
        if counts.min() < 2:
            variances[counts < 2] = adjusted.residual * (self.unit > 0) / adjusted.dof
        return variances

    def floors(self, genes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """0 for the genes whose mean is nowhere negative, and -inf for the others."""
        lowest = self.mean[genes] + self.unit[genes] * self.raw[:, genes].min(axis=0)
        return np.where(lowest >= -1e-5 * self.unit[genes], np.float32(0), np.float32(-np.inf))


def group_means(
    matrix: Matrix, cells: np.ndarray | None, groupings: list[tuple[Array, int]], adjustment: Adjustment
) -> list[GroupMeans]:
    """For each grouping of the ascending `cells`, given as their labels and the number of groups, from one pass.

    Unless a covariate has many levels, the labels may instead cover all cells, as for `sum_cells`.
    """
    covariates, typical_depth = adjustment.covariates, adjustment.typical_depth
    if covariates.levels is None:
        found = sum_cells(matrix, cells, groupings, covariates.columns, typical_depth)
        return [_adjusted(sums, typical_depth is not None, None, np.zeros((len(sums.mean), 0))) for sums in found]
    present, levels = np.unique(covariates.levels[cells], return_inverse=True)
    *found, by_level = sum_cells(matrix, cells, [*groupings, (levels, len(present))], covariates.columns, typical_depth)
    tables = (cross_table(labels, n_groups, levels, len(present)) for labels, n_groups in groupings)
    return [
        _adjusted(sums, typical_depth is not None, by_level, table) for sums, table in zip(found, tables, strict=True)
    ]


def cross_table(rows: np.ndarray, n_rows: int, columns: np.ndarray, n_columns: int) -> np.ndarray:
    """How many cells have each pair of labels."""
    return np.bincount(rows.astype(np.intp) * n_columns + columns, minlength=n_rows * n_columns).reshape(n_rows, -1)


def _adjusted(sums: Sums, has_depth: bool, by_level: Sums | None, table: np.ndarray) -> GroupMeans:
    counts, centres = sums.n_cells, sums.centres
    n_cells, n_regressors = counts.sum(), centres.shape[1]
    raw, mean, unit = _standardised_means(sums)
    per_unit = np.divide(1, unit, np.zeros_like(unit), where=unit > 0)
    scatter = sums.scatter * per_unit**2

    # Within groups: the covariates' products with each other, and with the genes.
    within = sums.moments[:, 1:, 1:].sum(axis=0) - (counts * centres.T) @ centres
    products = sums.cross.sum(axis=0) * per_unit
    if by_level is not None:
        shares = table / np.maximum(counts, 1)[:, None]
        mixed = by_level.moments[:, 0, 1:] - table.T @ centres
        within = np.block([[within, mixed.T], [mixed, np.diag(by_level.n_cells) - table.T @ shares]])
        level_sums = (by_level.mean - mean) * (by_level.n_cells[:, None] * per_unit)
        products, centres = np.vstack([products, level_sums - table.T @ raw]), np.hstack([centres, shares])
    offsets = centres - counts @ centres / n_cells
    total = within + (counts * offsets.T) @ offsets

    information = np.diag(counts) - counts[:, None] * (counts / n_cells)
    in_groups, dof = scatter.sum(axis=0), n_cells - np.count_nonzero(counts)
    # float32's rounding must not pass for a trend in a gene that the covariates explain.
    least_residual = np.float32(1e-6 * n_cells)

    def beside(blends: np.ndarray, least_within: float) -> tuple[Adjusted, np.ndarray, bool]:
        if not blends.size:
            residual = np.maximum(in_groups, least_residual)
            return Adjusted(raw, information, residual, float(max(dof, 1)), offsets[:, :0]), blends, False
        directions, shares = _directions(blends.T @ within @ blends, blends.T @ total @ blends, n_cells)
        is_fitted = shares >= least_within
        directions, shares = blends @ directions[:, is_fitted], shares[is_fitted]
        along = _single(directions.T @ products)
        slopes, shifts = along / _single(shares)[:, None], offsets @ directions
        overlap = counts[:, None] * shifts
        adjusted = Adjusted(
            raw - _single(shifts) @ slopes,
            information - overlap @ overlap.T,
            np.maximum(in_groups - (slopes * along).sum(axis=0), least_residual),
            float(max(dof - len(shares), 1)),
            shifts / np.sqrt(shares),
        )
        return adjusted, directions * np.sqrt(n_cells), not is_fitted.all()

    columns, depth = np.eye(len(within)), slice(n_regressors - N_DEPTH_REGRESSORS * has_depth, n_regressors)
    others = np.concatenate([columns[:, : depth.start], columns[:, depth.stop :]], axis=1)
    first, fitted, is_confounded = beside(others, _LEAST_WITHIN)
    second = beside(np.hstack([fitted, columns[:, depth]]), _LEAST_DEPTH_WITHIN)[0] if has_depth else first
    n_expressing = sums.n_expressing.sum(axis=0, dtype=np.float64).astype(np.int64)
    return GroupMeans(counts, raw, scatter, first, second, mean, unit, n_expressing, is_confounded)


def _standardised_means(sums: Sums) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups' means in standard deviations from each gene's mean; that mean; and that standard deviation."""
    shares, pivot = _single(sums.n_cells / sums.n_cells.sum()), sums.mean[sums.n_cells.argmax()]
    means = _single(sums.mean - pivot)  # A constant gene becomes exactly 0.
    shift = shares @ means
    means -= shift
    means[shares == 0] = 0
    between = shares @ means**2
    variance = between + sums.scatter.sum(axis=0) / np.float32(sums.n_cells.sum())
    squared_mean = np.square(pivot, dtype=np.float64)
    varies = (between > 1e-22 * squared_mean) | (variance > 1e-10 * squared_mean)
    unit = np.sqrt(variance * (varies & (variance > 1e-36)))
    means *= np.divide(1, unit, np.zeros_like(unit), where=unit > 0)
    return means, pivot + shift, unit


def _directions(within: np.ndarray, total: np.ndarray, n_cells: float) -> tuple[np.ndarray, np.ndarray]:
    """Uncorrelated blends of the covariates, each with the sum of squares 1, and the share of that within groups.

    What is constant over these cells, or repeats other covariates, is left out.
    """
    sizes, axes = np.linalg.eigh(total)
    is_real = sizes > 1e-9 * n_cells
    whitening = axes[:, is_real] / np.sqrt(sizes[is_real])
    shares, turn = np.linalg.eigh(whitening.T @ within @ whitening)
    return whitening @ turn, shares


def _single(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32, copy=False)
