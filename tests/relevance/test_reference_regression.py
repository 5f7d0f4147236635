"""The default method and its p-values against their plain statement."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse, stats

from gpurel._arrays import to_host
from tests import reference_regression as plain
from tests.samples import run

# Cells, dimensions and tiles. Windows of over 16 tiles are made of merged tiles.
CASES = {
    "one cell a tile": (70, 2, 1024),
    "1 dim, whole tiles": (200, 1, 16),
    "2 dims, whole tiles, landmarks from a sample": (600, 2, 16),
    "3 dims, whole tiles": (200, 3, 16),
    "1 dim, merged tiles": (300, 1, 64),
    "2 dims, merged tiles": (500, 2, 160),
    "3 dims, merged tiles": (400, 3, 64),
}


@cache
def case(name):
    """A blob and a thin branch, with some copies of cells, and genes that take every turn of the method."""
    n_cells, n_dims, n_tiles = CASES[name]
    rng = np.random.default_rng(0)
    coords = rng.normal(size=(n_cells, n_dims))
    coords[::4] = coords[::4] * np.r_[1, np.full(n_dims - 1, 0.05)] + 3
    along = coords @ rng.normal(size=(n_dims, 8))
    patches = np.linalg.norm(coords[:, None] - coords[:4], axis=2).argsort(axis=0).argsort(axis=0) < n_cells // 25 + 4
    X = np.c_[
        np.sin(along) + rng.normal(size=along.shape) * np.geomspace(0.05, 2, 8),
        np.log1p(rng.poisson(np.exp(np.clip(along, -3, 2)))),
        np.abs(along[:, :4]) + rng.normal(size=(n_cells, 4)) * 0.2 + 100,
        patches * [2, 3, 4, 6] + rng.normal(size=patches.shape),
        rng.poisson(np.geomspace(0.01, 2, 8), along.shape),
        along[:, 0],
        np.zeros(n_cells),
        np.full(n_cells, 0.7),
    ].astype(np.float32)
    X, coords = np.r_[X, X[:10]], np.r_[coords, coords[:10]] * 7
    return X, coords, n_tiles, plain.derivatives(X, coords, n_tiles), plain.p_values(X, coords, n_tiles)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", CASES)
def test_the_default_method_is_its_plain_statement(backend, name, container):
    X, coords, n_tiles, derivatives, p_values = case(name)
    assert 0.2 < derivatives.any(axis=2).mean() < 0.8
    found = run(container(X), coords, n_tiles=n_tiles, independent=True, backend=backend)
    np.testing.assert_allclose(found.derivatives, derivatives, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(found.p_values, p_values, rtol=2e-3, atol=1e-300)


@pytest.mark.parametrize("depth", [False, True])
def test_covariates_depth_and_the_leak_are_their_plain_statement(backend, depth):
    X, coords, n_tiles, _, _ = case("2 dims, whole tiles, landmarks from a sample")
    X, coords, rng = X[:600], coords[:600], np.random.default_rng(1)
    covariates = np.c_[coords[:, 0] / 7 + rng.normal(size=600), rng.random(600) < 0.4]
    X = np.c_[X[:, :32] + (covariates @ rng.normal(size=(2, 32))) * (X[:, :32] != 0), rng.poisson(0.5, (600, 88))]
    found = run(sparse.csr_matrix(X), coords, n_tiles=n_tiles, covariates=covariates, depth=depth, backend=backend)
    expected = plain.derivatives(X, coords, n_tiles, covariates, depth)
    assert np.abs(expected - plain.derivatives(X, coords, n_tiles)).max() > 0.05
    np.testing.assert_allclose(found.derivatives, expected, rtol=2e-3, atol=1e-4)
    leak = plain.leak(X, to_host(found.result.explained))
    np.testing.assert_allclose(found.p_values, plain.p_values(X, coords, n_tiles, covariates, depth, leak), rtol=5e-3)


def test_small_patches_get_the_p_value_of_their_best_node(backend):
    rng = np.random.default_rng(0)
    coords = rng.random((1000, 2))
    patches = np.linalg.norm(coords[:, None] - coords[:16], axis=2).argsort(axis=0).argsort(axis=0) < 8
    X = patches * np.linspace(2, 6, 16) + rng.uniform(-1.7, 1.7, patches.shape)
    expected = plain.p_values(X, coords, 200)
    assert np.isclose(expected / plain.best_node_p(stats.zscore(X), plain.lay_tiles(coords, 200)), 1).sum() >= 3
    np.testing.assert_allclose(
        run(X, coords, n_tiles=200, independent=True, backend=backend).p_values, expected, rtol=2e-3
    )


@pytest.mark.parametrize("counts", [False, True])
def test_the_statistic_has_its_stated_moments_under_shuffling(counts):
    rng = np.random.default_rng(0)
    tiles = plain.lay_tiles(rng.normal(size=(200, 2)), 200)
    gene = stats.zscore(rng.poisson(0.5, 200) if counts else rng.normal(size=200))[:, None]
    A = plain.contrast_matrix(tiles)
    sampled = plain.statistic(rng.permuted(np.tile(gene, 40_000), axis=0), A)
    variance, from_triples, from_pairs = plain.shuffled_moments(gene, A, tiles)
    assert abs(sampled.mean()) < 0.02 * sampled.std()
    assert sampled.var() == pytest.approx(variance, rel=0.04)
    assert stats.skew(sampled) == pytest.approx(from_triples + from_pairs[0], rel=0.1)
