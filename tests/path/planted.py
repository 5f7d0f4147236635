"""Counts with known trends."""

import numpy as np
from scipy import sparse, special


def counts(means, seed=0, depths=None):
    rng = np.random.default_rng(seed)
    depths = np.exp(rng.normal(0, 0.3, len(means))) if depths is None else depths
    return sparse.csr_matrix(rng.poisson(means * depths[:, None] * rng.gamma(4, 1 / 4, means.shape)).astype(np.float32))


def noise(n_cells, n_genes, level=-1, seed=0):
    """The means of genes without a trend."""
    return np.tile(np.exp(np.random.default_rng(seed).normal(level, 1, n_genes)), (n_cells, 1))


def step(times, onset):
    return special.expit((times - onset) / 0.03)


def lineage(n_cells=1500, n_genes=150, seed=0):
    """Log counts and times. Gene 0 rises at 0.3, 1 falls at 0.6, 2 is on from 0.4 to 0.7, and 3 is absent."""
    times, means = np.random.default_rng(seed + 100).random(n_cells), noise(n_cells, n_genes, seed=seed)
    means[:, 0], means[:, 1] = 0.02 + 2 * step(times, 0.3), 2.02 - 2 * step(times, 0.6)
    means[:, 2], means[:, 3] = 0.02 + 2 * (step(times, 0.4) - step(times, 0.7)), 0
    return counts(means, seed).log1p(), times
