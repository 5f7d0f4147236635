import numpy as np
import pytest
from scipy import sparse

from tests import reference, reference_regression
from tests.samples import assert_close, assert_ranks, run, sample

hypothesis = pytest.importorskip("hypothesis")
st = hypothesis.strategies
METHODS = ["regression", "paper", "destiny"]


@hypothesis.settings(suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(st.integers(0, 2**31), st.integers(2, 30), st.integers(1, 20), st.integers(1, 2), st.integers(1, 8))
def test_any_small_input_follows_the_equations(backend, seed, n_cells, n_genes, n_dims, k):
    """Few distinct values and positions, so that zeros, ties, shared coordinates and holes in the graph abound."""
    rng = np.random.default_rng(seed)
    X = (rng.integers(-1, 3, (n_cells, n_genes)) * (rng.random((n_cells, n_genes)) < 0.6)).astype(np.float32)
    coords = rng.integers(0, 4, (n_cells, n_dims)).astype(float)
    coords[0, 0] = 5
    X[:, 0] += 4 * coords[:, 0]  # Noise alone leaves the regression no slope.
    neighbors = rng.integers(-1, n_cells, (n_cells, k))
    others = np.where(neighbors == np.arange(n_cells)[:, None], -1, neighbors)
    expected = {
        "regression": reference_regression.derivatives(X, coords),
        "paper": reference.paper_derivatives(X, coords, others),
        "destiny": reference.destiny_derivatives(X, coords, others, smooth=True),
    }
    p_values = reference_regression.p_values(X, coords)
    for method in METHODS:
        found = run(sparse.csr_matrix(X), coords, method, neighbors, cutoff=3, independent=True, backend=backend)
        # Where a window fits a few cells exactly, its standard error is the root of float32's rounding.
        tolerance = 2e-2 if method == "regression" else 1e-4
        np.testing.assert_allclose(found.derivatives, expected[method], rtol=tolerance, atol=1e-5)
        assert_ranks(found, reference.norms(found.derivatives) * (np.ptp(X, axis=0) > 0))
        np.testing.assert_allclose(found.p_values, p_values, rtol=1e-3)
        assert ((found.p_values <= found.fdr + 1e-12) & (found.fdr <= 1)).all()


@hypothesis.given(st.integers(0, 2**31), st.integers(30, 300), st.integers(1, 4), st.sampled_from(METHODS))
def test_order_scale_and_container_change_nothing(seed, n_cells, n_dims, method):
    X, coords, neighbors = sample(n_cells, 20, n_dims, seed=seed)
    rng = np.random.default_rng(seed)
    cells, genes, scale = rng.permutation(n_cells), rng.permutation(20), 2.0 ** rng.integers(-20, 20)
    moved = sparse.csc_matrix(X[cells][:, genes]), coords[cells] * scale, method, np.argsort(cells)[neighbors[cells]]
    found, expected = run(*moved, backend="cpu"), run(X, coords, method, neighbors, backend="cpu")
    assert_close(found.derivatives * scale, expected.derivatives[cells][:, genes], 1e-3)
    np.testing.assert_allclose(found.p_values, expected.p_values[genes], rtol=1e-2)
