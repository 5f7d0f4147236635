"""The regression's windows: all that a weighted linear fit needs and that does not depend on the gene.

In a window, cell i has the weight wᵢ, with Σ w = 1, and the position sᵢ, less its weighted least-squares fit on 1 and
the covariates. With S = Σ wᵢ sᵢ sᵢᵀ, a gene's slope is S⁻¹ Σ wᵢ sᵢ xᵢ, and a cell's leverage on it is wᵢ² sᵢᵀ S⁻¹ sᵢ
(local linear regression: Fan and Gijbels 1996, section 3.1). All cells of a node have one weight, so the nodes' counts,
centres and covariances give these sums exactly. They are small, and are worked out on the host for both backends.
"""

import numpy as np
from scipy.special import chdtri

from .._checks import MAX_DIMS
from .._kernels.cpu import nearest_landmarks
from .._kernels.interface import Tree, Windows
from .._kernels.jit import inlined, kernel
from .._kernels.threads import on_threads, run
from .landmarks import Landmarks

LARGEST_SHARE = 0.35
"""Of the tiles, in the largest window."""
FEWEST_CELLS = 10
"""In the smallest window, on average."""
MEMBERS = 16
"""Larger windows are made of merged tiles."""
SPREAD_FLOOR = 0.1
"""Of a window's largest variance, under its smaller ones: thin branches give no slope across themselves."""
FALSE_SLOPE_RATE = 1e-3
"""How often noise leaves a slope in one window. In one dimension and many cells, that takes off 3.3 standard errors."""
AGREEMENT = 2.5
"""Standard errors by which a slope may differ from a smaller window's."""
STRETCHED_ERRORS = 5
"""Standard errors that a slope along a stretched axis must exceed: in the user's units, its noise would be huge."""

_CHI_SQUARES = chdtri(np.arange(1.0, MAX_DIMS + 2), FALSE_SLOPE_RATE)


def lay_windows(landmarks: Landmarks, tree: Tree, n_covariates: int, stretch: np.ndarray) -> Windows:
    """On the host. The first `n_covariates` regressors after the dimensions are fitted within each window.

    `stretch` is the frame's.
    """
    least_errors = np.where(stretch > 1, STRETCHED_ERRORS, 0.0)
    n_dims, n_tiles = landmarks.positions.shape
    sizes = _window_sizes(n_tiles, int(tree.counts[-1]))
    found = on_threads(lambda size: _find_members(landmarks, tree, size), sizes)
    members, biweights = (np.stack(part, axis=1) for part in zip(*found, strict=True))
    n_regressors = n_dims + n_covariates
    shapes = (MEMBERS, 2 + n_regressors), (n_covariates, n_regressors), (n_dims, n_dims), (3 + n_dims,)
    windows = Windows(members, *(np.zeros((n_tiles, len(sizes), *shape), np.float32) for shape in shapes))
    run(_fill_windows, n_tiles, tree, biweights, least_errors, stretch != 1, windows, grain=256)
    return windows


def _window_sizes(n_tiles: int, n_cells: int) -> list[int]:
    """In tiles, doubling. Small data need more than LARGEST_SHARE to tell a slope from noise."""
    fewest = max(4, FEWEST_CELLS * n_tiles / n_cells)
    sizes = [min(n_tiles, int(max(LARGEST_SHARE * n_tiles, 12 * fewest)))]
    while sizes[-1] // 2 >= fewest:
        sizes.append(sizes[-1] // 2)
    return sizes[::-1]


def _find_members(landmarks: Landmarks, tree: Tree, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Tiles × MEMBERS: the nodes that make up about `size` tiles around each landmark, and their biweights."""
    (n_dims, n_tiles), n_members = landmarks.positions.shape, min(size, MEMBERS)
    nodes = landmarks.cut(round(n_tiles * n_members / size))
    centres = np.ascontiguousarray(tree.centres[nodes, :n_dims].T, np.float32)
    nearest, squares = nearest_landmarks(landmarks.positions, centres, n_members)

    # The farthest member marks the edge, where the weight is 0, unless there is nothing beyond it.
    edge = squares[:, -1:].astype(np.float64) * (4 if size == n_tiles else 1 + 1e-6) + 1e-30
    members, biweights = np.zeros((n_tiles, MEMBERS), np.int32), np.zeros((n_tiles, MEMBERS))
    members[:, :n_members], biweights[:, :n_members] = nodes[nearest], (1 - squares / edge) ** 2
    return members, biweights


@kernel
def _fill_windows(
    start: int,
    stop: int,
    tree: Tree,
    biweights: np.ndarray,
    least_errors: np.ndarray,
    is_rescaled: np.ndarray,
    windows: Windows,
) -> None:
    n_dims, size = len(least_errors), windows.sweeps.shape[3]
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
                in_one_layer |= is_rescaled[dim] and spread[dim, dim] < SPREAD_FLOOR * widest
            _sweep_covariates(spread, n_dims, residual, windows.sweeps[tile, window])
            inverse = windows.inverse[tile, window]
            dims_spanned = _invert_floored(spread, 1e-4 * widest, axes, inverse)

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
            _fill_limits(windows.limits[tile, window], leverages, dims_spanned, work, spread_of_squares, least_errors)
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
def _invert_floored(spread: np.ndarray, least: float, axes: np.ndarray, inverse: np.ndarray) -> float:
    """Invert the positions' part of `spread`, with small eigenvalues raised. Returns the dimensions that it spans."""
    n_dims = len(inverse)
    _diagonalise(spread, axes, n_dims)
    floor, spanned = least + 1e-30, 0.0
    for dim in range(n_dims):
        floor = max(floor, SPREAD_FLOOR * spread[dim, dim])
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
    least_errors: np.ndarray,
) -> None:
    """The slope's leverage per dimension; then, as factors on the residual variance: the critical value (0 skips the
    window), the squared distance that a larger window's slope may stray, and each component's least square.

    The critical value is dims × the quantile of F, by Bartlett's approximation, which is exact in two dimensions and
    takes fractional degrees of freedom cheaply.
    """
    mean_leverage, slope_leverage, unfitted = leverages
    freedom, whole = unfitted / mean_leverage, int(dims_spanned)
    if freedom <= 2:
        return
    chi_square = _CHI_SQUARES[whole - 1] + (dims_spanned - whole) * (_CHI_SQUARES[whole] - _CHI_SQUARES[whole - 1])
    critical = freedom * np.expm1(chi_square / (freedom + dims_spanned / 2 - 1))
    for_few_cells, total_variance = critical / chi_square, 0.0
    for dim in range(len(least_errors)):
        variance = _quadratic(influence[dim], spread_of_squares) / unfitted * for_few_cells
        limits[3 + dim] = min(least_errors[dim] ** 2 * variance, 1e30)
        total_variance += variance
    limits[0], limits[1] = slope_leverage / dims_spanned, critical / unfitted
    limits[2] = min(AGREEMENT**2 * total_variance, 1e30)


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
