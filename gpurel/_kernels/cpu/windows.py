"""The regression's windows, whose mathematics is in `_relevance.windows`. cuda/windows.cu takes the same steps."""

import numpy as np

from ..interface import MEMBERS, Tree, WindowPlan, Windows
from ..jit import inlined, kernel
from ..threads import on_threads, run
from .landmarks import nearest_landmarks


def lay_windows(tree: Tree, plan: WindowPlan, n_covariates: int) -> Windows:
    windows = Windows._make(np.zeros(*layout) for layout in plan.layouts(n_covariates))
    biweights = np.zeros(windows.members.shape)

    def find_members(window: int) -> None:
        nodes, own = plan.nodes[plan.starts[window] : plan.starts[window + 1]], slice(plan.n_members[window])
        centres = np.ascontiguousarray(tree.centres[nodes, : len(plan.landmarks)].T, np.float32)
        nearest, squares = nearest_landmarks(plan.landmarks, centres, int(own.stop))
        edge = squares[:, -1:].astype(np.float64) * plan.edges[window] + 1e-30
        windows.members[:, window, own], biweights[:, window, own] = nodes[nearest], (1 - squares / edge) ** 2

    on_threads(find_members, range(len(plan.edges)))
    run(_fill_windows, len(biweights), tree, plan, biweights, windows, grain=256)
    return windows


@kernel
def _fill_windows(start: int, stop: int, tree: Tree, plan: WindowPlan, biweights: np.ndarray, windows: Windows) -> None:
    n_dims, size = len(plan.landmarks), windows.sweeps.shape[3]
    offsets, per_cell = np.zeros((MEMBERS, size)), np.zeros(MEMBERS)
    square, work = np.zeros((5, size, size)), np.zeros((n_dims, size))
    spread, spread_of_squares, residual, axes, form = square[0], square[1], square[2], square[3], square[4]
    for tile in range(start, stop):
        for window in range(biweights.shape[1]):
            members, terms = windows.members[tile, window], windows.terms[tile, window]
            mean_leverage = _weigh(tree, members, biweights[tile, window], per_cell, offsets, spread, spread_of_squares)
            widest = 0.0
            for dim in range(n_dims):
                widest = max(widest, spread[dim, dim])
            in_one_layer = False
            for dim in range(n_dims):
                in_one_layer |= plan.is_rescaled[dim] and spread[dim, dim] < plan.spread_floor * widest
            _sweep_covariates(spread, n_dims, residual, windows.sweeps[tile, window])
            inverse = windows.inverse[tile, window]
            dims_spanned = _invert_floored(spread, 1e-4 * widest, plan.spread_floor, axes, inverse)

            # With R the rows of `residual` that belong to positions: work = S⁻¹ R, and form = Rᵀ S⁻¹ R.
            _multiply(inverse, residual[:n_dims], work)
            _multiply(residual[:n_dims].T, work, form)
            slope_leverage = 0.0
            for member in range(MEMBERS):
                node, leverage = members[member], 0.0
                for i in range(size):
                    terms[member, 2 + i] = per_cell[member] * tree.counts[node] * offsets[member, i]
                    for j in range(size):
                        leverage += form[i, j] * (
                            tree.covariances[node, i, j] + offsets[member, i] * offsets[member, j]
                        )
                leverage *= per_cell[member] ** 2 * tree.counts[node]
                terms[member, 0], terms[member, 1] = per_cell[member] * tree.counts[node], leverage / dims_spanned
                slope_leverage += leverage
            unfitted = 1 - mean_leverage - slope_leverage
            for covariate in range(n_dims, size):
                unfitted -= _quadratic(residual[covariate], spread_of_squares)
            leverages = mean_leverage, slope_leverage, max(unfitted, 1e-9)
            _fill_limits(windows.limits[tile, window], leverages, dims_spanned, work, spread_of_squares, plan)
            if in_one_layer:  # It knows nothing of the slope across the layers, so it must not stop the growth.
                windows.limits[tile, window, 2] = 1e30


@inlined
def _weigh(
    tree: Tree,
    members: np.ndarray,
    biweights: np.ndarray,
    per_cell: np.ndarray,
    offsets: np.ndarray,
    spread: np.ndarray,
    spread_of_squares: np.ndarray,
) -> float:
    """Fill each member's w and its offset from the window's centre, Σ w z zᵀ and Σ w² z zᵀ. Returns Σ w²."""
    total = sum_of_squares = 0.0
    for member in range(MEMBERS):
        total += biweights[member] * tree.counts[members[member]]
    for member in range(MEMBERS):
        per_cell[member] = biweights[member] / total
        sum_of_squares += per_cell[member] ** 2 * tree.counts[members[member]]
    for i in range(len(spread)):
        centre = 0.0
        for member in range(MEMBERS):
            centre += per_cell[member] * tree.counts[members[member]] * tree.centres[members[member], i]
        for member in range(MEMBERS):
            offsets[member, i] = tree.centres[members[member], i] - centre
        for j in range(i + 1):
            plain = squared = 0.0
            for member in range(MEMBERS):
                node = members[member]
                part = tree.covariances[node, i, j] + offsets[member, i] * offsets[member, j]
                part *= per_cell[member] * tree.counts[node]
                plain, squared = plain + part, squared + part * per_cell[member]
            spread[i, j] = spread[j, i] = plain
            spread_of_squares[i, j] = spread_of_squares[j, i] = squared
    return sum_of_squares


@inlined
def _sweep_covariates(spread: np.ndarray, n_dims: int, residual: np.ndarray, sweeps: np.ndarray) -> None:
    """Take the covariates out of `spread` one by one, as in a Cholesky factorisation. Skips any that is level here.

    Row i of `residual` then makes, from z, regressor i less its fit on the earlier covariates; a covariate's row also
    scales it to a variance of 1.
    """
    size = len(spread)
    for i in range(size):
        for j in range(size):
            residual[i, j] = i == j
    for own in range(n_dims, size):
        scale, sweep = spread[own, own] ** -0.5 if spread[own, own] > 1e-8 else 0.0, sweeps[own - n_dims]
        for j in range(size):
            residual[own, j] *= scale
        sweep[own] = scale
        for i in range(size):
            if i < n_dims or i > own:
                factor = sweep[i] = spread[i, own] * scale
                for j in range(size):
                    residual[i, j] -= factor * residual[own, j]
                    spread[i, j] -= factor * scale * spread[own, j]


@inlined
def _invert_floored(
    spread: np.ndarray, least: float, least_share: float, axes: np.ndarray, inverse: np.ndarray
) -> float:
    """Invert the positions' part of `spread`, with small eigenvalues raised. Returns the dimensions that it spans."""
    n_dims = len(inverse)
    _diagonalise(spread, axes, n_dims)
    floor, spanned = least + 1e-30, 0.0
    for dim in range(n_dims):
        floor = max(floor, least_share * spread[dim, dim])
    for dim in range(n_dims):
        floored = max(spread[dim, dim], floor)
        spanned += spread[dim, dim] / floored
        for i in range(n_dims):
            for j in range(n_dims):
                inverse[i, j] += axes[i, dim] * axes[j, dim] / floored
    return max(spanned, 1.0)


@inlined
def _diagonalise(matrix: np.ndarray, axes: np.ndarray, size: int) -> None:
    """Jacobi's rotations leave the eigenvalues on the diagonal, and the eigenvectors in the columns of `axes`."""
    for i in range(size):
        for j in range(size):
            axes[i, j] = i == j
    for _ in range(1 if size <= 2 else 8):
        for p in range(size):
            for q in range(p):
                if abs(matrix[p, q]) <= 1e-12 * abs(matrix[p, p] + matrix[q, q]):
                    continue
                ratio = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
                tangent = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(ratio * ratio + 1))
                cosine = 1 / np.sqrt(tangent * tangent + 1)
                _rotate_columns(matrix, size, p, q, cosine, tangent * cosine)
                _rotate_columns(matrix.T, size, p, q, cosine, tangent * cosine)
                _rotate_columns(axes, size, p, q, cosine, tangent * cosine)


@inlined
def _rotate_columns(matrix: np.ndarray, size: int, p: int, q: int, cosine: float, sine: float) -> None:
    for i in range(size):
        first, second = matrix[i, p], matrix[i, q]
        matrix[i, p], matrix[i, q] = cosine * first - sine * second, sine * first + cosine * second


@inlined
def _fill_limits(
    limits: np.ndarray,
    leverages: tuple[float, float, float],
    dims_spanned: float,
    influence: np.ndarray,
    spread_of_squares: np.ndarray,
    plan: WindowPlan,
) -> None:
    """The slope's leverage per dimension; then, as factors on the residual variance: the critical value (0 skips the
    window), the squared distance that a larger window's slope may stray, and each component's least square.

    The critical value is dims × the quantile of F, by Bartlett's approximation, which is exact in two dimensions and
    takes fractional degrees of freedom cheaply.
    """
    (mean_leverage, slope_leverage, unfitted), chi_squares = leverages, plan.chi_squares
    freedom, whole = unfitted / mean_leverage, int(dims_spanned)
    if freedom <= 2:
        return
    chi_square = chi_squares[whole - 1] + (dims_spanned - whole) * (chi_squares[whole] - chi_squares[whole - 1])
    critical = freedom * np.expm1(chi_square / (freedom + dims_spanned / 2 - 1))
    for_few_cells, total_variance = critical / chi_square, 0.0
    for dim in range(len(plan.least_errors)):
        variance = _quadratic(influence[dim], spread_of_squares) / unfitted * for_few_cells
        limits[3 + dim] = min(plan.least_errors[dim] ** 2 * variance, 1e30)
        total_variance += variance
    limits[0], limits[1] = slope_leverage / dims_spanned, critical / unfitted
    limits[2] = min(plan.agreement**2 * total_variance, 1e30)


@inlined
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    for i in range(left.shape[0]):
        for j in range(right.shape[1]):
            out[i, j] = 0
            for k in range(left.shape[1]):
                out[i, j] += left[i, k] * right[k, j]


@inlined
def _quadratic(vector: np.ndarray, matrix: np.ndarray) -> float:
    total = 0.0
    for i in range(len(vector)):
        for j in range(len(vector)):
            total += vector[i] * matrix[i, j] * vector[j]
    return total
