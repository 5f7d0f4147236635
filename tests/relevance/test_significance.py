import numpy as np
import pytest
from scipy import sparse, stats

import gpurel
from gpurel._arrays import to_host
from gpurel._relevance import METHODS
from tests.samples import run, sample

SHARP = {"independent": True, "backend": "cpu"}


def noise(kind, n_cells, rng, n_genes=2000):
    shape = (n_cells, n_genes)
    if kind == "gaussian":
        return rng.normal(size=shape)
    if kind == "sparse":
        return rng.poisson(np.geomspace(5 / n_cells, 1, n_genes), shape)
    if kind == "five cells":
        cells = np.argpartition(rng.random(shape[::-1]), 5)[:, :5].ravel()
        return sparse.csc_matrix((1 + rng.poisson(0.3, len(cells)), cells, 5 * np.arange(n_genes + 1)), shape)
    return rng.negative_binomial(0.2, 0.2 / (0.2 + np.geomspace(0.01, 20, n_genes)), shape)


@pytest.mark.parametrize("n_cells", [200, 5000])
@pytest.mark.parametrize("kind", ["gaussian", "sparse", "five cells", "overdispersed"])
def test_noise_is_not_significant(kind, n_cells):
    coords = gpurel.datasets.branching(n_cells, 100).coords
    p = gpurel.gene_relevance(noise(kind, n_cells, np.random.default_rng(0)), coords, **SHARP).p_values
    assert np.mean(p < 0.05) <= 0.065
    assert np.mean(p < 0.001) <= 0.003
    assert kind != "gaussian" or stats.kstest(p, "uniform").pvalue > 0.01


def test_p_values_match_real_permutations():
    """A gene's p-value is the share of its shuffled copies with a p-value at least as small."""
    rng = np.random.default_rng(0)
    coords, gene = rng.normal(size=(400, 2)), np.log1p(rng.poisson(0.7, 400))
    p = gpurel.gene_relevance(rng.permuted(np.tile(gene[:, None], 10_000), axis=0), coords, **SHARP).p_values
    for level in (0.5, 0.1, 0.01):
        assert np.mean(p < level) == pytest.approx(level, rel=0.3)


def test_the_false_discovery_rate_holds_with_weak_drivers():
    rng = np.random.default_rng(0)
    coords = gpurel.datasets.branching(3000, 100).coords
    centres = coords[rng.choice(3000, 400)]
    bumps = np.exp(-((coords[:, None] - centres) ** 2).sum(axis=2) / rng.uniform(1, 20, 400))
    X = np.c_[rng.poisson(0.5 + 0.3 * bumps), noise("sparse", 3000, rng, 1600)]
    found = gpurel.gene_relevance(X, coords, **SHARP).fdr < 0.05
    assert found[:400].mean() > 0.4
    assert found[400:].sum() <= 0.05 * found.sum()


@pytest.mark.parametrize("method", METHODS)
def test_fdr_is_benjamini_hochberg_without_constant_genes(backend, method):
    X, coords, neighbors = sample()
    found = run(np.c_[X, np.zeros(90), np.full(90, 0.7)], coords, method, neighbors, backend=backend)
    np.testing.assert_allclose(found.fdr[:37], stats.false_discovery_control(found.p_values[:37]))
    np.testing.assert_array_equal([found.p_values[37:], found.fdr[37:]], 1)
    np.testing.assert_allclose(found.p_values[:37], run(X, coords, backend="cpu").p_values, rtol=1e-2)


def test_one_small_patch_among_many_cells_is_found(backend):
    rng = np.random.default_rng(0)
    coords = rng.random((4000, 2))
    patches = np.linalg.norm(coords[:, None] - coords[:16], axis=2).argsort(axis=0).argsort(axis=0) < 16
    X = rng.normal(size=(4000, 16)) + 4 * patches
    found = to_host(gpurel.gene_relevance(X, coords, n_tiles=256, independent=True, backend=backend).p_values)
    assert np.median(found) < 1e-6
    np.testing.assert_allclose(found, gpurel.gene_relevance(X, coords, n_tiles=256, **SHARP).p_values, rtol=1e-2)
