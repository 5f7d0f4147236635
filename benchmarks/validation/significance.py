"""The p-values, which all three methods share: on noise and on weak drivers, with independent coordinates."""

from functools import partial

import numpy as np
from scipy import sparse, stats

import gpurel

from .baselines import Moran, rival_p_values
from .measures import judged

SIZES, SEEDS = (500, 3000, 20_000), range(4)
N_GENES, N_DRIVERS, LEVEL = 2000, 200, 0.05
MOST_BELOW = {0.05: 0.065, 0.001: 0.003}
"""The share of noise genes that may fall below each p-value."""
WEAK, STRONG = (4, 12), (12, 36)
"""A driver's pattern over all cells, as a length in standard deviations of its resting noise."""
N_SHUFFLES = 60


def estimate(X, coords):
    return gpurel.gene_relevance(X, coords, independent=True, backend="cpu")


def embedding(n_cells, seed):
    return gpurel.datasets.branching(n_cells, 2, seed=seed).coords


def logged(counts):
    return sparse.csr_matrix(counts, dtype=np.float32).log1p()


def gaussian(rng, n_cells, n_genes):
    return rng.standard_normal((n_cells, n_genes), np.float32)


def sparse_poisson(rng, n_cells, n_genes):
    """Seen in five cells to a quarter of all."""
    X = np.zeros((n_genes, n_cells), np.float32)
    for gene, n_seen in zip(X, np.geomspace(5, n_cells / 4, n_genes).astype(int), strict=True):
        mean = -np.log1p(-n_seen / n_cells)
        # A Poisson count that is not 0: its first event, and those in the time that is left.
        time_left = mean + np.log1p(-rng.random(n_seen) * n_seen / n_cells)
        gene[rng.choice(n_cells, n_seen, replace=False)] = 1 + rng.poisson(time_left)
    return logged(X.T)


def overdispersed(rng, n_cells, n_genes):
    size, means = 0.3, np.geomspace(0.05, 20, n_genes)
    return logged(rng.negative_binomial(size, size / (size + means), (n_cells, n_genes)))


def count_noise(rng, n_cells, n_genes):
    return sparse.hstack([draw(rng, n_cells, n_genes // 2) for draw in (sparse_poisson, overdispersed)], "csr")


def noise():
    kinds = {"Gaussian": gaussian, "Sparse Poisson": sparse_poisson, "Overdispersed": overdispersed}
    for kind, draw in kinds.items():
        for n_cells in SIZES:
            X, coords = draw(np.random.default_rng(0), n_cells, N_GENES), embedding(n_cells, 0)
            p, morans = estimate(X, coords).p_values, Moran(coords).p_values(X)
            row = {"Noise": kind, "Cells": f"{n_cells:,}"}
            for level, most in MOST_BELOW.items():
                row[f"p < {level}"] = judged(f"{np.mean(p < level):.2%}", np.mean(p < level) <= most)
            uniform = stats.kstest(p, "uniform").pvalue
            row["Uniform"] = judged(f"{uniform:.2f}", uniform > 0.01) if draw is gaussian else "–"
            yield row | {"Moran's I": ", ".join(f"{np.mean(morans < level):.2%}" for level in MOST_BELOW)}


def alarms():
    """With no driver at all, the false discovery rate is the share of runs that call any gene."""
    for n_cells in SIZES:
        rng, coords = np.random.default_rng(0), embedding(n_cells, 0)
        X = count_noise(rng, n_cells, N_GENES)
        raised = sum(estimate(X, rng.permutation(coords)).fdr.min() < LEVEL for _ in range(N_SHUFFLES))
        yield {"Cells": f"{n_cells:,}", "Runs that call a gene": f"{raised} of {N_SHUFFLES}"}


def gradient(rng, coords):
    along = coords @ rng.standard_normal(2)
    return along - along.min()


def distances(rng, coords):
    return np.linalg.norm(coords - rng.choice(coords), axis=1)


def bump(rng, coords):
    """Its standard deviation reaches a tenth of the cells."""
    away = distances(rng, coords)
    return np.exp(-0.5 * (away / np.quantile(away, 0.1)) ** 2)


def patch(rng, coords, share=None):
    """That share of the cells, or else 20 of them."""
    away, n_inside = distances(rng, coords), round(share * len(coords)) if share else 20
    return away < np.partition(away, n_inside)[n_inside]


def stripes(rng, coords):
    """About ten to a branch."""
    angle, phase = rng.uniform(0, 2 * np.pi, 2)
    return 1 + np.sin(2 * np.pi * coords @ [np.cos(angle), np.sin(angle)] + phase)


SHAPES = {
    "Broad gradient": (gradient, WEAK),
    "Bump": (bump, WEAK),
    "Patch of 2%": (partial(patch, share=0.02), WEAK),
    "Patch of 20 cells": (patch, WEAK),
    "Fine stripes": (stripes, WEAK),
    "Patch of 20 cells, strong": (patch, STRONG),
    "Fine stripes, strong": (stripes, STRONG),
}


def drivers(rng, coords, shape, strengths):
    patterns = np.array([shape(rng, coords) for _ in range(N_DRIVERS)], float).T
    patterns /= np.linalg.norm(patterns - patterns.mean(axis=0), axis=0)
    resting = rng.permutation(np.geomspace(0.2, 5, N_DRIVERS))
    return logged(rng.poisson(resting + np.linspace(*strengths, N_DRIVERS) * np.sqrt(resting) * patterns))


def power():
    for n_cells in SIZES:
        by_seed = np.array([list(discoveries(n_cells, seed)) for seed in SEEDS])
        for shape, (found, fdr, ours, *rivals) in zip(SHAPES, by_seed.mean(axis=0), strict=True):
            yield {
                "Cells": f"{n_cells:,}",
                "Drivers": shape,
                "Power": f"{found:.2f}",
                "FDR": f"{fdr:.3f}",
                "gpurel": judged(f"{ours:.2f}", round(ours, 2) >= round(max(rivals), 2)),
            } | {name: f"{power:.2f}" for name, power in zip(("Moran's I", "FlashS", "scBSP"), rivals, strict=True)}


def discoveries(n_cells, seed):
    """For each shape: our power and realised FDR; then each method's power if it knew where to stop."""
    rng, coords = np.random.default_rng(seed), embedding(n_cells, seed)
    quiet = count_noise(rng, n_cells, N_GENES - N_DRIVERS)
    planted = [drivers(rng, coords, shape, strengths) for shape, strengths in SHAPES.values()]
    # The rivals order genes one by one, so a single run serves all shapes.
    rivals = np.array([*rival_p_values(sparse.hstack([*planted, quiet], "csr"), coords).values()])
    for number, genes in enumerate(planted):
        result = estimate(sparse.hstack([genes, quiet], "csr"), coords)
        theirs = np.c_[rivals[:, number * N_DRIVERS :][:, :N_DRIVERS], rivals[:, -quiet.shape[1] :]]
        yield *outcome(result.fdr < LEVEL), *map(best_power, (result.p_values, *theirs))


def outcome(called):
    """Power and the share of false calls. The drivers come first."""
    return called[:N_DRIVERS].mean(), called[N_DRIVERS:].sum() / max(called.sum(), 1)


def best_power(p):
    """That of the longest list, by p-value, in which no more than LEVEL is false."""
    true = np.cumsum(np.argsort(p, kind="stable") < N_DRIVERS)
    return true.max(where=true >= (1 - LEVEL) * np.arange(1, len(p) + 1), initial=0) / N_DRIVERS
