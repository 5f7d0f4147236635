"""Gene relevance (Angerer et al. 2020) in plain, slow float64 NumPy: what the kernels must equal.

`X` is a dense cells × genes array. `neighbors` is cells × k, and -1 in it is padding.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata


def paper_derivatives(X, coords, neighbors):
    """Eq. 2, as cells × genes × dims; NaN at zeros of X and where no neighbour has moved."""
    X, coords = np.asarray(X, float), np.asarray(coords, float)
    derivatives = np.full((*X.shape, coords.shape[1]), np.nan)
    for cell, row in enumerate(np.asarray(neighbors)):
        near = row[row >= 0]
        for dim in range(coords.shape[1]):
            steps = coords[near, dim] - coords[cell, dim]
            moved = steps != 0
            if moved.any():
                quotients = (X[near[moved]] - X[cell]) / steps[moved, None]
                derivatives[cell, :, dim] = np.median(quotients, axis=0)
    derivatives[X == 0] = np.nan
    return derivatives


def destiny_derivatives(X, coords, neighbors, smooth, keep_shared=False):
    """destiny's `@partials` before its weights, as cells × genes × dims.

    destiny keeps a neighbour that shares the cell's coordinate, with an infinite quotient, so its
    result can hold infinities. `keep_shared` does the same; gpurel leaves them out, as in Eq. 2.
    """
    X, coords = np.asarray(X, float), np.asarray(coords, float)
    derivatives = np.full((*X.shape, coords.shape[1]), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The minimum is signed. It stands in for the cell's own zeros, not for its neighbours'.
        almost_zero = X[X != 0].min() / np.sum(X == 0) if X.any() else 0
        own = np.where(X == 0, almost_zero, X)
        for cell, row in enumerate(np.asarray(neighbors)):
            near = row[row >= 0]
            steps = coords[near] - coords[cell]
            for gene in range(X.shape[1]):
                changes = X[near, gene] - own[cell, gene]
                for dim in range(coords.shape[1]):
                    kept = (changes != 0) & (keep_shared | (steps[:, dim] != 0))
                    if kept.sum() >= 2:
                        derivatives[cell, gene, dim] = np.median(changes[kept] / steps[kept, dim])
        if smooth:
            for dim in range(coords.shape[1]):
                order = np.argsort(coords[:, dim], kind="stable")
                derivatives[order, :, dim] = _gaussian_smooth(derivatives[order, :, dim])
    return derivatives


def _gaussian_smooth(values):
    """Each row's weighted mean over a window of a tenth of the rows, cut off at the ends."""
    n = len(values)
    width = max(1, int(0.1 * n))
    smoothed = np.empty_like(values)
    for row in range(n):
        offsets = np.arange(width) - width // 2
        offsets = offsets[(row + offsets >= 0) & (row + offsets < n)]
        weights = np.exp(-0.5 * (2.5 * offsets / (width / 2)) ** 2)
        smoothed[row] = (weights[:, None] * values[row + offsets]).sum(axis=0) / weights.sum()
    return smoothed


def norms(derivatives, weights=None):
    """Eq. 3 over the dimensions that are defined, as cells × genes; 0 where none is."""
    derivatives = np.asarray(derivatives, float)
    if weights is not None:
        derivatives = derivatives * np.asarray(weights, float)
    return np.sqrt(np.nansum(derivatives**2, axis=2))


def top_genes(norms, cutoff):
    """Each cell's genes with a norm above 0, best first, as cells × cutoff padded with -1."""
    top = np.full((len(norms), cutoff), -1, np.int32)
    for cell, row in enumerate(np.asarray(norms, float)):
        ranked = np.argsort(-row, kind="stable")
        best = ranked[row[ranked] > 0][:cutoff]
        top[cell, : len(best)] = best
    return top


def local_relevance(top, cells, n_genes):
    """Eq. 4 for a mask or indices of cells; Eq. 6 for `cells=None`."""
    rows = np.asarray(top) if cells is None else np.asarray(top)[cells]
    return np.array([(rows == gene).any(axis=1).mean() for gene in range(n_genes)])


def relevance_map(norms, genes, neighbors, smoothing):
    """Eq. 7: each cell's most relevant gene of `genes`, as a gene index, or -1."""
    genes = np.unique(genes)
    best = top_genes(np.asarray(norms)[:, genes], 1)[:, 0]
    labels = np.where(best >= 0, genes[best], -1)
    for _ in range(smoothing):
        labels = np.array(
            [_majority(labels[row[(row >= 0) & (row != cell)]]) for cell, row in enumerate(np.asarray(neighbors))]
        )
    return labels


def _majority(labels):
    votes = labels[labels >= 0]
    return np.bincount(votes).argmax() if len(votes) else -1


def exact_neighbors(data, k, metric="euclidean"):
    """Each row's nearest other rows, nearest first, as rows × min(k, rows - 1).

    "rankcor" is Spearman's correlation, in which equal values share their mean rank.
    """
    data = np.asarray(data, float)
    if metric == "rankcor":
        data, metric = rankdata(data, axis=1), "correlation"
    order = np.argsort(cdist(data, data, metric), axis=1, kind="stable")
    return np.array([row[row != cell][:k] for cell, row in enumerate(order)], np.int32)
