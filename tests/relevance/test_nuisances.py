"""Depth, donors and an embedding's own fit must not pass for a pattern, nor hide one."""

import logging

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._arrays import to_host
from gpurel._data import Matrix
from tests.samples import log_normalised, square_counts

SHARP = {"independent": True, "backend": "cpu"}


def scaled(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


@pytest.mark.parametrize("prepare", [sparse.csr_matrix, np.asarray, scaled, lambda X: np.asfortranarray(scaled(X))])
def test_genes_that_follow_only_depth_are_not_called(prepare):
    rng = np.random.default_rng(0)
    coords = rng.random((3000, 2))
    X = prepare(log_normalised(rng.poisson(rng.lognormal(-1, 1, 500) * 4 ** coords[:, :1])))
    assert (gpurel.gene_relevance(X, coords, depth=False, **SHARP).fdr < 0.05).sum() > 100
    result = gpurel.gene_relevance(X, coords, **SHARP)
    assert (result.fdr < 0.05).sum() <= 1
    assert result.global_relevance.max() < 0.05


def test_genes_that_follow_only_depth_get_no_slope_among_many_cells():
    rng = np.random.default_rng(1)
    coords = rng.random((20_000, 2))
    X = log_normalised(rng.poisson(rng.lognormal(-1, 1, 300) * 4 ** coords[:, :1]))
    assert gpurel.gene_relevance(X, coords, **SHARP).global_relevance.max() < 0.05


@pytest.mark.parametrize("n_donors", [2, 4, 30, 200])
def test_a_gene_set_by_donor_is_no_pattern_and_true_slopes_keep_their_size(backend, n_donors):
    counts, coords = square_counts(3000, 32)
    rng, X = np.random.default_rng(0), np.log1p(counts)
    donors = np.argsort(np.argsort(coords[:, 0] + rng.normal(size=3000) * 0.25)) * n_donors // 3000
    by_donor = (np.linspace(0, 2, n_donors) + rng.normal(size=n_donors) * 0.3)[donors]
    noise = rng.normal(size=(3000, 3)) * [0.3, 0, 0.3]
    X[:, -3:] = by_donor[:, None] + noise + np.outer(coords[:, 0], [0, 0, -3])
    options = {"n_tiles": 128, "independent": True, "backend": backend}
    assert to_host(gpurel.gene_relevance(X, coords, **options).fdr)[-3:-1].max() < 1e-20

    result = gpurel.gene_relevance(X, coords, covariates={"donor": donors.astype(str)}, **options)
    fdr, relevance, explained = map(to_host, (result.fdr, result.global_relevance, result.explained))
    assert fdr[10:-1].min() > 0.05
    assert max(relevance[10:-1].max(), explained[10:-1].max()) < 0.05
    assert max(fdr[:10].max(), fdr[-1]) < 1e-6
    assert np.median(to_host(result.derivatives([31]))[:, 0, 0]) == pytest.approx(-3, rel=0.2)
    np.testing.assert_allclose(to_host(result.variances), X.var(axis=0), rtol=1e-3)
    np.testing.assert_allclose(to_host(result.means), X.mean(axis=0), rtol=1e-4, atol=1e-5)


def test_the_test_stays_calibrated_under_many_donors():
    rng = np.random.default_rng(0)
    donors = rng.integers(100, size=4000)
    coords = rng.random((100, 2))[donors] + rng.normal(size=(4000, 2)) * 0.15
    X = rng.normal(size=(100, 1000))[donors] * np.geomspace(0.1, 5, 1000) + rng.normal(size=(4000, 1000))
    p = gpurel.gene_relevance(X, coords, covariates=donors.astype(str), **SHARP).p_values
    assert np.mean(p < 0.05) <= 0.06
    assert np.mean(p < 0.001) <= 0.003


@pytest.mark.parametrize("density", [0.002, 0.03])
def test_donors_give_sparse_noise_no_slopes(backend, density):
    rng = np.random.default_rng(0)
    X = sparse.random(2500, 48, density, "csr", np.float32, rng, data_rvs=lambda size: 1 + rng.random(size))
    donors, options = rng.integers(30, size=2500).astype(str), {"n_tiles": 512, "backend": backend}
    result = gpurel.gene_relevance(X, rng.random((2500, 2)), covariates=donors, **options)
    assert (to_host(result.top_genes)[:, 0] >= 0).mean() < 0.01


@pytest.mark.parametrize("depth", [True, False])
def test_donors_that_differ_in_level_and_depth_give_noise_no_slopes(backend, depth):
    rng = np.random.default_rng(0)
    donors = rng.integers(5, size=1500)
    rates = rng.lognormal(-1, 1, (5, 64)) * np.geomspace(0.4, 2.5, 5)[:, None]
    X, options = log_normalised(rng.poisson(rates[donors])), {"n_tiles": 300, "depth": depth, "backend": backend}
    result = gpurel.gene_relevance(X, rng.random((1500, 2)), covariates=donors.astype(str), **options)
    assert (to_host(result.top_genes)[:, 0] >= 0).mean() < 0.01


@pytest.mark.parametrize("n_donors", [2, 20])
def test_a_gene_has_no_slope_where_it_is_absent(n_donors):
    rng = np.random.default_rng(0)
    coords = rng.random((6000, 2))
    donors = np.clip((coords[:, 1] + rng.normal(size=6000) * 0.2) * n_donors, 0, n_donors - 1).astype(int)
    gene = (coords[:, 0] < 0.3) * (1 + 3 * donors / n_donors + rng.normal(size=6000) * 0.2)
    result = gpurel.gene_relevance(gene[:, None], coords, covariates=donors.astype(str), **SHARP)
    assert not result.derivatives(cells=coords[:, 0] > 0.6).any()


@pytest.mark.parametrize("n_batches", [2, 8])
def test_batches_that_are_islands_are_left_with_the_embedding(n_batches, caplog):
    counts, coords = square_counts(3000, 32)
    batches = np.arange(3000) % n_batches
    X = np.c_[np.log1p(counts), (batches == 1) + np.random.default_rng(0).normal(size=3000)]
    coords = coords + 2 * np.c_[batches % 3, batches // 3]
    with caplog.at_level(logging.INFO, "gpurel"):
        result = gpurel.gene_relevance(X, coords, covariates={"batch": batches.astype(str)}, **SHARP)
    assert "'batch' cannot be told from place" in caplog.text
    np.testing.assert_allclose(result.explained, gpurel.gene_relevance(X, coords, **SHARP).explained, atol=2e-3)
    assert result.fdr[-1] < 1e-10


@pytest.mark.parametrize("scale", [False, True])
def test_noise_is_not_called_on_its_own_principal_components(scale):
    rng = np.random.default_rng(0)
    X = log_normalised(rng.poisson(rng.lognormal(-1, 1, 400) * rng.gamma(3, 1 / 3, (2000, 400))))
    coords = np.linalg.svd(scaled(X) if scale else X - X.mean(axis=0), full_matrices=False)[0][:, :2]
    assert np.mean(gpurel.gene_relevance(X, coords, **SHARP).fdr < 0.05) > 0.05
    assert np.mean(gpurel.gene_relevance(X, coords, backend="cpu").fdr < 0.05) <= 0.01


@pytest.mark.parametrize("n_cells", [1000, 30_000])
def test_explained_is_the_planted_share_of_variance(n_cells):
    rng, shares = np.random.default_rng(0), np.array([0, 0.1, 0.3, 0.9])
    coords = rng.random((n_cells, 2))
    pattern = scaled(np.sin(4 * coords[:, :1]))
    X = pattern * np.sqrt(shares) + rng.normal(size=(n_cells, 4)) * np.sqrt(1 - shares)
    shares = (pattern * scaled(X)).mean(axis=0) ** 2  # As they came out in these cells.
    result = gpurel.gene_relevance(np.c_[X, np.arange(n_cells) == 7], coords, backend="cpu")
    np.testing.assert_allclose(result.explained, [*shares, 0], atol=1.5 / np.sqrt(n_cells))
    assert result.n_expressing.tolist() == [n_cells] * 4 + [1]


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_adjusting_does_not_depend_on_the_container_or_the_panels(monkeypatch, layout):
    counts, coords = square_counts(1500, 120)
    options = {"covariates": {"donor": (np.arange(1500) % 9).astype(str), "age": np.arange(1500)}, "n_tiles": 64}
    expected = gpurel.gene_relevance(log_normalised(counts), coords, backend="cpu", **options)
    monkeypatch.setattr("gpurel._sums.summing._PANEL_BYTES", 1)
    found = gpurel.gene_relevance(
        Matrix(layout(counts.astype(np.float32)), normalize=True), coords, backend="cpu", **options
    )
    np.testing.assert_allclose(np.log(found.p_values), np.log(expected.p_values), rtol=1e-2, atol=1e-2)
    assert (found.top_genes == expected.top_genes).mean() > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": np.ones(99)}, "one value for each of 100 cells"),
        ({"covariates": ["donor"]}, "Names of columns work only in gpurel.tl"),
        ({"covariates": {"age": np.r_[np.nan, :99]}}, "'age' is missing or infinite for 1 cells"),
        ({"covariates": np.random.default_rng(0).random((100, 13))}, "13 regressors, and up to 12"),
        ({"covariates": {"cell": np.arange(100).astype(str)}}, "'cell' has 100 levels among 100 cells"),
        ({"depth": "yes"}, "depth must be"),
        ({"library_key": "section"}, "a label for each of 100 cells"),
        ({"library_key": np.arange(100)}, "No section has 4 cells"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gpurel.gene_relevance(*square_counts(100, 20), backend="cpu", **options)


@pytest.mark.parametrize(("n_genes", "lowest", "highest"), [(60, 0.1, 1), (500, 1, 6)])
def test_depth_is_fitted_in_small_panels_and_in_deep_data(n_genes, lowest, highest):
    rng = np.random.default_rng(0)
    coords = rng.random((3000, 2))
    X = log_normalised(rng.poisson(rng.uniform(lowest, highest, n_genes) * 4 ** coords[:, :1]))
    assert (gpurel.gene_relevance(X, coords, **SHARP).fdr < 0.05).sum() <= 1


@pytest.mark.parametrize("fold", [2, 4])
def test_the_markers_of_a_deeper_island_are_not_put_down_to_depth(backend, fold, caplog):
    rng, is_deep = np.random.default_rng(0), np.arange(2000)[:, None] % 2
    rates = np.r_[np.linspace(0.3, 1, 10), rng.uniform(0.05, 1, 290)] * fold**is_deep * rng.lognormal(0, 0.2, (2000, 1))
    rates[:, :10] *= 8**is_deep
    X, coords = log_normalised(rng.poisson(rates)), rng.normal(size=(2000, 2)) + 12 * is_deep
    result = gpurel.gene_relevance(X, coords, n_tiles=128, backend=backend)
    assert np.flatnonzero(to_host(result.fdr) < 0.05).tolist() == list(range(10))
    assert np.median(to_host(result.explained)[:10]) > 0.25
    assert "depth follows the embedding" in caplog.text


def test_a_programme_that_raises_the_number_of_detected_genes_is_found():
    rng = np.random.default_rng(0)
    coords, rates = rng.random((3000, 2)), np.tile(rng.uniform(0.2, 2, 2000), (3000, 1))
    rates[:, :300] = 0.05 + 2 * coords[:, :1]
    result = gpurel.gene_relevance(log_normalised(rng.poisson(rates)), coords, backend="cpu")
    assert np.mean(result.fdr[:300] < 0.05) > 0.9
    assert np.mean(result.fdr[300:] < 0.05) < 0.02
