"""The linear model on samples, against least squares and against variances drawn from a known prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gpurel._arrays import move, to_host
from gpurel._kernels import select_backend
from gpurel._stats.design import Samples
from gpurel._stats.moderated import moderated_test, shrink_variances, simes
from gpurel._stats.sample_model import SampleModel

TWO_GROUPS = np.column_stack([np.ones(8), np.arange(8) >= 4])


def test_fits_equal_weighted_least_squares_on_the_samples_present():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(10), np.arange(10)[:, None] % 5 == np.arange(1, 5), np.arange(10) >= 5])
    values, weights = rng.normal(size=(3, 10, 4)), rng.random((3, 10)) + 0.1
    weights[1, [2, 7, 3]] = 0
    weights[2, 5:] = 0
    model = SampleModel(design, weights)
    effects, variances = model.fit(values)
    assert model.is_estimable.tolist() == [True, True, False]
    assert model.dof[:2].tolist() == [4, 2]
    for fit in range(2):
        roots = np.sqrt(weights[fit])[:, None]
        solution = np.linalg.lstsq(roots * design, roots * values[fit])[0]
        assert_allclose(effects[fit], solution[-1], rtol=1e-6)
        squares = np.square(roots * (values[fit] - design @ solution)).sum(axis=0)
        assert_allclose(variances[fit], squares / model.dof[fit], rtol=1e-6)
        assert_allclose(model.scale[fit] ** 2, np.linalg.pinv(design.T @ (roots**2 * design))[-1, -1], rtol=1e-6)


@pytest.mark.parametrize(("n_blocks", "size"), [(4, 3), (30, 2), (20, 3)])
def test_many_blocks_give_what_their_indicators_do(backend, n_blocks, size):
    rng, n_samples = np.random.default_rng(0), n_blocks * size
    blocks, treated = np.arange(n_samples) % n_blocks, np.arange(n_samples) >= n_blocks
    design = np.column_stack([np.ones(n_samples), np.eye(n_blocks)[blocks, 1:], rng.normal(size=n_samples), treated])
    values, weights = rng.normal(size=(2, n_samples, 5)), rng.random((2, n_samples)) + 0.1
    weights[1, (blocks == 0) | (np.arange(n_samples) == 1)] = 0
    model, xp, roots = SampleModel(design, weights), select_backend(backend).xp, np.sqrt(weights)[..., None]
    effects, variances = model.fit(values)
    projected = to_host(model.projection(xp, np.float32)(move((roots * values).swapaxes(0, 1), xp, np.float32)))
    for fit, weighted in enumerate(roots * design):
        solver, y = np.linalg.pinv(weighted), (roots * values)[fit]
        squares = np.square(y - weighted @ solver @ y).sum(axis=0)
        assert model.dof[fit] == np.count_nonzero(weights[fit]) - np.linalg.matrix_rank(weighted)
        assert_allclose(model.leverages[fit], np.diag(weighted @ solver), atol=1e-6)
        assert_allclose([effects[fit], variances[fit] * model.dof[fit]], [solver[-1] @ y, squares], atol=1e-6)
        assert_allclose([projected[0, fit] * model.scale[fit], projected[1, fit]], [solver[-1] @ y, squares], atol=1e-4)


def test_the_prior_and_its_trend_are_recovered():
    rng = np.random.default_rng(0)
    levels = rng.uniform(-2, 2, 20_000)
    prior = np.exp(levels + 0.3 * levels**2)
    variances = prior * rng.f(4, 10, len(levels))
    shrunk = shrink_variances(variances, np.array(4), levels)
    kept = shrunk.dof > 4
    assert 0.99 < kept.mean() < 1
    assert_allclose(shrunk.dof[kept], 14, rtol=0.1)
    assert_allclose(shrunk.variances[kept], ((10 * prior + 4 * variances) / 14)[kept], rtol=0.1)
    assert_allclose(shrunk.variances[~kept], variances[~kept])


def test_p_values_are_uniform_and_find_more_than_the_t_test():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(8, 5000)) * np.sqrt(8 / rng.chisquare(8, 5000))
    values[4:, :500] += 4
    p_values = moderated_test(values, TWO_GROUPS).p_values
    assert stats.kstest(p_values[500:], "uniform").pvalue > 0.01
    assert (p_values[:500] < 1e-3).sum() > 1.3 * (stats.ttest_ind(values[4:], values[:4]).pvalue[:500] < 1e-3).sum()


def test_a_lone_gene_gets_the_t_test_and_no_gene_is_surer_than_its_cells():
    values = np.random.default_rng(0).normal(size=(8, 1)) + TWO_GROUPS[:, 1:]
    assert_allclose(moderated_test(values, TWO_GROUPS).p_values, stats.ttest_ind(values[4:], values[:4]).pvalue, 0.02)
    assert_allclose(moderated_test(values, TWO_GROUPS, noise=np.array([50.0])).errors, 5)
    assert moderated_test(np.zeros((8, 2)), TWO_GROUPS, noise=np.zeros(2)).p_values.tolist() == [1, 1]


def test_simes_by_hand():
    assert_allclose(simes(np.array([[0.04, 0.9], [0.03, 0.01], [0.5, 0.8]])), [0.06, 0.03])


def test_a_donor_in_both_conditions_is_a_pair_of_samples():
    samples = Samples.of(np.array([0, 1, 2, 0, 1, 2, -1, 0, 0]), np.array([0, 0, 0, 1, 1, 1, 1, -1, 1]))
    assert samples.of_cell.tolist() == [0, 1, 2, 3, 4, 5, -1, -1, 3]
    assert_array_equal(samples.constant_values(np.array([1, 2, 3, 4, 5, 6, 7, 8, 4])), [1, 2, 3, 4, 5, 6])
    assert samples.constant_values(np.arange(9)) is None
    assert SampleModel(samples.design(1, {})[1], np.ones(6)).dof == 2


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ({"run": np.array([0, 0, 1, 2])}, "confounded with the covariate 'run'"),
        ({"dose": np.array([0.5, 0.5, 2, 2])}, "confounded with the covariate 'dose'"),
        ({"sex": np.array([0, 1, 0, 1]), "age": np.array([20.0, 30, 50, 45])}, "too few to fit the covariate 'age'"),
    ],
)
def test_designs_that_cannot_be_tested(covariates, message):
    with pytest.raises(ValueError, match=message):
        Samples.of(np.arange(4), np.array([0, 0, 1, 1])).design(1, covariates)
