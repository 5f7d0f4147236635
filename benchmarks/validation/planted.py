"""Gradients whose true place and steepness are known."""

import numpy as np

import gpurel
from gpurel._relevance import METHODS

from .measures import found_in, ranking

SIZES, SEEDS = (1000, 5000, 40_000), range(5)
N_GLOBAL, N_STEEPEST = 30, 5


def gradients():
    for n_cells in SIZES:
        by_seed = np.array([list(score_methods(gpurel.datasets.branching(n_cells, seed=seed))) for seed in SEEDS])
        for method, figures in zip(METHODS, by_seed.swapaxes(0, 1), strict=True):
            spans = [f"{seeds.mean():.2f} ({seeds.min():.2f}–{seeds.max():.2f})" for seeds in figures.T]
            named = dict(zip(["Global", "Local", "Rare", "Misplaced"], spans, strict=True))
            yield {"Cells": f"{n_cells:,}", "Method": method} | named


def score_methods(data):
    neighbors = None
    for method in METHODS:
        result = gpurel.gene_relevance(data.X, data.coords, method, neighbors, backend="cpu")
        neighbors = result.neighbors
        yield score(data, result)


def score(data, result):
    """Global, local, rare and misplaced."""
    leading = np.isin(ranking(result.global_relevance)[:N_GLOBAL], data.drivers).sum() / N_GLOBAL
    steepest = data.drivers[np.argsort(-data.true_norms(), axis=1)[:, :N_STEEPEST]]
    found, on_island = found_in(steepest, result.top_genes), data.branch == data.n_branches

    driven_branch = np.full(result.n_genes, -1)
    driven_branch[data.drivers] = data.driver_branch
    cells, places = np.nonzero(result.top_genes >= 0)
    homes = driven_branch[result.top_genes[cells, places]]
    misplaced = np.mean((homes >= 0) & (homes != data.branch[cells]))
    return leading, found[~on_island].mean(), found[on_island].mean(), misplaced
