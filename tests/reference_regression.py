"""The default method and its p-values in plain, slow float64 NumPy: what the kernels must equal.

It follows docs/methods.md, and works from the cells themselves, never from sums over tiles. `X` is a dense
cells × genes array, and `coords` is cells × dims.
"""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist

NUDGE = 1e-3 * np.pi
"""Breaks the exact ties of a grid, so that rounding does not decide them."""


def derivatives(X, coords, n_tiles=1024, covariates=None, depth=False):
    """Cells × genes × dims."""
    x, s, c = without_copies(X, coords, covariates)
    tiles, c = lay_tiles(s, n_tiles), np.c_[c, depth_terms(x)[:, : int(depth)]]
    # Genes with no pattern as a whole must pass at about the square of the false slope rate.
    strictness = np.interp(np.log10(p_values(X, coords, n_tiles, covariates, depth) + 1e-300), [-4, -2], [1, 2])
    slopes = np.array([landmark_slope(x, s, c, tiles, landmark, strictness) for landmark in tiles.landmarks])
    linear, plane = exactly_linear(x, s)
    slopes[:, linear] = plane[linear]
    return blend(slopes, tiles.landmarks, coords)


def p_values(X, coords, n_tiles=1024, covariates=None, depth=False, leak=0):
    """Per gene: the chance of this much variation along the embedding if its cells' residuals were shuffled."""
    x, s, c = without_copies(X, coords, covariates)
    p, varies = np.ones(x.shape[1]), np.ptp(x, axis=0) > 0
    tiles, leak = lay_tiles(s, n_tiles), np.broadcast_to(leak, p.shape)[varies]
    if len(x) >= 4 and np.abs(u_centred(contrast_matrix(tiles))).max() > 1e-9:
        # A pattern must show both with depth and without.
        zs = [stats.zscore(residuals(x[:, varies], z)) for z in (c, np.c_[c, depth_terms(x)])[: 1 + depth]]
        best_node = np.max([best_node_p(z, tiles, leak) for z in zs], axis=0)
        scores, tails = np.array([quadratic_form_p(z, tiles, leak, s.shape[1]) for z in zs]).swapaxes(0, 1)
        p[varies] = np.minimum(np.choose(scores.argmin(axis=0), tails), np.where(best_node < 0.01, best_node, 1))
    return p


def leak(X, explained):
    """Per gene, for an embedding of all of them: the share that one of its dimensions fits by chance."""
    (n_cells, n_genes), explained = X.shape, explained * X.var(axis=0)
    noise = X.var(axis=0) - explained * (1 - np.minimum(2 * explained / explained.sum(), 1))
    return 1.25 * np.maximum(noise / noise.sum(), 1 / n_genes) * (1 + np.sqrt(n_genes / n_cells)) ** 2


def depth_terms(x):
    depth = np.log(np.maximum(np.count_nonzero(x, axis=1), 1))
    return np.c_[depth, depth**2]


def residuals(x, c, w=1):
    """Of the weighted least-squares fit on 1 and the covariates."""
    design, root = np.c_[np.ones(len(c)), c], np.sqrt(np.broadcast_to(w, len(c)))[:, None]
    return x - design @ np.linalg.lstsq(design * root, x * root, rcond=1e-9)[0]


def without_copies(X, coords, covariates=None):
    """Cells with the same coordinates and values count once. Fewer than 5 non-zero values can be equal by chance."""
    X, coords = np.asarray(X, float), np.asarray(coords, float)
    counted = np.count_nonzero(X, axis=1) < 5
    counted[np.unique(np.c_[X, coords], axis=0, return_index=True)[1]] = True
    return X[counted], coords[counted], (X[:, :0] if covariates is None else covariates)[counted]


# Landmarks, their tree, and tiles


class Tiles(NamedTuple):
    landmarks: np.ndarray  # tiles × dims. Every node of the tree is a run of consecutive tiles.
    cuts: list  # The tree: for each split in turn, the first tile of its upper half.
    of_cell: np.ndarray

    def nodes(self, n_nodes):
        """Each cell's node when the tree had this many leaves."""
        return np.searchsorted(sorted(self.cuts[: n_nodes - 1]), self.of_cell, side="right")

    def halves(self):
        """For each split, two masks of cells."""
        for n_before, cut in enumerate(self.cuts):
            nodes, lower = self.nodes(n_before + 2), sum(other < cut for other in self.cuts[:n_before])
            yield nodes == lower, nodes == lower + 1


def lay_tiles(s, n_tiles):
    """Halve an even sample again and again. Each group's most central cell is a landmark, with the cells nearest it."""
    n_sampled = min(32 * n_tiles, len(s))
    order = np.argsort(s @ np.exp(-np.arange(s.shape[1]) / 7))
    groups, cuts = [s[order[(2 * np.arange(n_sampled) + 1) * len(s) // (2 * n_sampled)]]], []
    while True:
        starts = np.cumsum([0, *map(len, groups[:-1])])
        priorities = [len(group) * (group - group[0]).var(axis=0).sum() ** 0.25 for group in groups]
        if len(groups) == n_tiles or max(priorities) == 0:
            break
        chosen = np.argmax(priorities * (1 + NUDGE * starts / n_sampled))
        groups[chosen : chosen + 1] = halve(groups[chosen])
        cuts.append(starts[chosen] + len(groups[chosen]))
    landmarks = np.array([most_central(group) for group in groups])
    return Tiles(landmarks, list(np.searchsorted(starts, cuts)), cdist(s, landmarks).argmin(axis=1))


def halve(group):
    """At the mean of its widest dimension."""
    variances, widest = group.var(axis=0), 0
    for dim, variance in enumerate(variances):
        if variance > variances[widest] * (1 + NUDGE):
            widest = dim
    below = group[:, widest] < group[:, widest].mean() + NUDGE * np.sqrt(variances[widest] / len(group))
    return [group[below], group[~below]]


def most_central(group):
    centre = group.mean(axis=0) + NUDGE * np.sqrt(group.var(axis=0) / np.arange(1, group.shape[1] + 1))
    return group[cdist(group, [centre]).argmin()]


def node_means(values, nodes):
    """Nodes × columns, for nodes that are numbered from 0."""
    belongs = nodes == np.arange(nodes.max() + 1)[:, None]
    return belongs @ values / belongs.sum(axis=1, keepdims=True)


# Slopes


def window_sizes(n_tiles, n_cells):
    """In tiles, doubling from about 10 cells or 4 tiles, to 35% of the tiles or 12 times the least."""
    least = max(4, 10 * n_tiles / n_cells)
    sizes = [min(n_tiles, int(max(0.35 * n_tiles, 12 * least)))]
    while sizes[0] // 2 >= least:
        sizes.insert(0, sizes[0] // 2)
    return sizes


def windows(s, tiles, landmark):
    """Smallest first: each cell's weight, and its node. A window is up to 16 nodes, as merged as its size asks for."""
    n_tiles = len(tiles.landmarks)
    for size in window_sizes(n_tiles, len(s)):
        n_members = min(size, 16)
        nodes = tiles.nodes(round(n_tiles * n_members / size))
        squares = ((node_means(s, nodes) - landmark) ** 2).sum(axis=1)
        # The farthest member marks the edge, unless the window holds every tile.
        edge = np.sort(squares)[n_members - 1] * (4 if size == n_tiles else 1)
        weights = np.maximum(1 - squares / edge, 0)[nodes] ** 2
        yield weights / weights.sum(), nodes


class Fit(NamedTuple):
    slope: np.ndarray  # genes × dims
    noise: np.ndarray  # The length that noise exceeds once in 1,000 windows, as a share of the slope's length.
    tolerance: np.ndarray  # How far the slope of a larger window may lie from this one.


def fit_window(x, s, c, w, nodes):
    """Weighted least squares of every gene on the coordinates and covariates. None if there are too few cells."""
    x = x - x[w.argmax()]  # A gene that is level in the window becomes exactly 0.
    x, s, c = x - w @ x, residuals(s, c, w), c - w @ c
    by_covariates = w**2 @ (c @ np.linalg.pinv((c.T * w) @ c, 1e-9) * c).sum(axis=1)
    spreads, axes = np.linalg.eigh((s.T * w) @ s)
    floored = np.maximum(spreads, 0.1 * spreads.max() + 1e-30)
    n_dims = max((spreads / floored).sum(), 1)
    influence = (axes / floored) @ axes.T @ s.T * w  # dims × cells: slope = influence @ x
    leverage = w * (influence.T * s).sum(axis=1)
    unfitted = 1 - w @ w - leverage.sum() - by_covariates
    freedom = unfitted / (w @ w)
    if freedom <= 2:
        return None

    slope = (influence @ x).T
    variance, explained = w @ x**2, w @ (x * (s @ slope.T))
    residual = np.maximum(w @ residuals(x, c, w) ** 2 - explained, 0) / unfitted
    chi_square = np.interp(n_dims, range(1, 11), special.chdtri(range(1, 11), 1e-3))
    critical = freedom * np.expm1(chi_square / (freedom + n_dims / 2 - 1))  # Bartlett's n_dims × F quantile.
    with np.errstate(divide="ignore", invalid="ignore"):
        # The larger of the usual error and one that weighs each node's scatter by its leverage.
        error = residual * np.maximum(leverage.sum(), leverage @ node_means(x**2, nodes)[nodes] / variance) / n_dims
        noise = np.where(explained > 0, np.sqrt(critical * error / explained), np.inf)
    return Fit(slope, noise, 2.5 * np.sqrt(critical / chi_square * residual * (influence**2).sum()))


def landmark_slope(x, s, c, tiles, landmark, strictness):
    """Genes × dims: the steepest slope that is left after shrinkage, of the windows before growth stops."""
    fits = [fit for window in windows(s, tiles, landmark) if (fit := fit_window(x, s, c, *window))]
    best, growing = np.zeros((x.shape[1], s.shape[1])), np.ones(x.shape[1], bool)
    for n_smaller, fit in enumerate(fits):
        for smaller in fits[:n_smaller]:
            growing &= np.linalg.norm(fit.slope - smaller.slope, axis=1) <= smaller.tolerance
        shrunk = fit.slope * np.maximum(1 - np.sqrt(strictness) * fit.noise, 0)[:, None]
        steeper = growing & (np.linalg.norm(shrunk, axis=1) > np.linalg.norm(best, axis=1))
        best[steeper] = shrunk[steeper]
    return best


def exactly_linear(x, s):
    """Which genes one plane fits over all cells, to rounding, and every gene's plane as genes × dims."""
    x, s = x - x.mean(axis=0), s - s.mean(axis=0)
    plane = np.linalg.lstsq(s, x, rcond=np.sqrt(1e-9))[0]
    linear = ((x - s @ plane) ** 2).sum(axis=0) < 1e-5 * (x**2).sum(axis=0)
    return linear & (len(s) > s.shape[1] + 2), plane.T


def blend(slopes, landmarks, coords):
    """The slopes of each cell's three nearest landmarks, weighted by inverse squared distance."""
    squares = cdist(coords, landmarks, "sqeuclidean")
    nearest = np.argsort(squares, axis=1, kind="stable")[:, :3]
    shares = 1 / (np.take_along_axis(squares, nearest, axis=1) + 1e-100)
    return np.einsum("cl,clgd->cgd", shares / shares.sum(axis=1, keepdims=True), slopes[nearest])


# p-values. `z` is cells × genes, with mean 0 and variance 1.


def contrast_matrix(tiles):
    """Cells × cells: zᵀAz sums each split's squared contrast, times the root of its share of the cells."""
    A = np.zeros((len(tiles.of_cell),) * 2)
    for lower, upper in tiles.halves():
        contrast = lower / lower.sum() - upper / upper.sum()
        A += np.sqrt(np.mean(lower | upper)) * np.outer(contrast, contrast) / (contrast @ contrast)
    return A


def off_diagonal(A):
    return A - np.diag(np.diag(A))


def u_centred(A):
    """With a zero diagonal, and rows and columns that sum to 0 (Székely and Rizzo 2014)."""
    n, rows = len(A), off_diagonal(A).sum(axis=1)
    return off_diagonal(A - (rows + rows[:, None]) / (n - 2) + rows.sum() / ((n - 1) * (n - 2)))


def statistic(z, A):
    """Per gene. Its mean under shuffling is 0."""
    return (z * (u_centred(A) @ z)).mean(axis=0)


def shuffled_moments(z, A, tiles):
    """The statistic's variance, and the parts of its skewness that come from triples and from pairs of cells."""
    n, pairs = len(z), off_diagonal(A)
    variance = 2 * (u_centred(A) ** 2).sum() / ((n + 1) * (n - 2))  # With a Gaussian's kurtosis.
    from_triples = 8 * np.trace(pairs @ pairs @ pairs) / n**3
    from_pairs = 4 * (pairs**3).sum() * skewness(z, tiles) ** 2 / n**3
    return variance, from_triples / variance**1.5, from_pairs / variance**1.5


def tile_sums(values, tiles):
    return (tiles.of_cell == np.arange(len(tiles.landmarks))[:, None]) @ values


def skewness(z, tiles):
    """Of each gene, from Σz and Σz² in each tile. It is exact where every tile is one cell, as `kurtosis` is."""
    return (tile_sums(z, tiles) * tile_sums(z**2, tiles)).sum(axis=0) / len(z)


def kurtosis(z, tiles):
    """In excess of a Gaussian's."""
    return (tile_sums(z**2 - 1, tiles) ** 2).sum(axis=0) / len(z) - 2


def quadratic_form_p(z, tiles, leak, n_dims):
    """The score, and its gamma tail: with the skewness, or beyond one deviation the heavier one with the kurtosis."""
    A = contrast_matrix(tiles)
    variance, from_triples, from_pairs = shuffled_moments(z, A, tiles)
    heavier = from_triples * tail_factor(np.linalg.eigvalsh(A)) + from_pairs * tail_factor(off_diagonal(A))
    # √8 is the skewness of a single squared contrast.
    skews = np.minimum(from_triples + from_pairs, np.sqrt(8)), np.minimum(heavier, 2 * np.sqrt(8))
    # The leak adds 0.75 × leak × χ² with a degree of freedom for each dimension.
    mean, added, skew = stats.chi2.stats(n_dims, scale=0.75 * leak + 1e-100, moments="mvs")
    score = (statistic(z, A) - mean) / np.sqrt(variance + added)
    skews = [(own * variance**1.5 + skew * added**1.5) / (variance + added) ** 1.5 for own in skews]
    near, far = (stats.pearson3.sf(score, np.maximum(skew, 0.01)) for skew in skews)
    return score, np.where(score > 1, np.maximum(near, far), near)


def tail_factor(terms):
    """By how much a gamma distribution's skewness must grow to match the kurtosis of a sum with these coefficients."""
    return np.sqrt((terms**4).sum() * (terms**2).sum()) / (np.abs(terms) ** 3).sum()


def best_node_p(z, tiles, leak=0):
    """For the node whose mean stands out most, with Bonferroni's correction and a further factor of 10."""
    n, best, size = len(z), np.zeros(z.shape[1]), 0
    nodes = [half for halves in tiles.halves() for half in halves if 4 <= half.sum() < n / 2]
    heavy_tail = np.sqrt(np.maximum(skewness(z, tiles) ** 2, kurtosis(z, tiles)))
    for node in nodes:
        gap, error = np.abs(z[node].mean(axis=0)), np.sqrt(1 / node.sum() - 1 / n)
        # This solves gap / error = score + score² × heavy_tail × error / 6, a Cornish-Fisher expansion.
        score = 2 * gap / error / (1 + np.sqrt(1 + 2 / 3 * heavy_tail * gap))
        best, size = np.maximum(best, score), np.where(score > best, node.sum(), size)
    return 10 * max(len(nodes), 1) * 2 * stats.norm.sf(best / np.sqrt(1 + 4 * size * leak))
