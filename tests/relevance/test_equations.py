"""The methods against plain statements of their equations, and against destiny's own output."""

import numpy as np
import pytest
from scipy import sparse

from gpurel._arrays import to_host
from gpurel._relevance import METHODS
from tests import reference
from tests.samples import assert_close, assert_ranks, run, sample
from tests.test_reference import RECORDS


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("n_dims", "k"), [(1, 1), (2, 20), (3, 7), (10, 40)])
def test_paper_is_equations_2_to_6(backend, container, n_dims, k):
    X, coords, neighbors = sample(n_dims=n_dims, k=k)
    weights = np.linspace(2, 0.5, n_dims)
    found = run(container(X), coords, "paper", neighbors, weights=weights, backend=backend)

    derivatives = reference.paper_derivatives(X, coords, neighbors)
    top = reference.top_genes(reference.norms(derivatives, weights), 10)
    assert_close(found.derivatives, derivatives)
    assert_ranks(found, reference.norms(derivatives, weights))
    np.testing.assert_array_equal(found.top_genes, top)
    np.testing.assert_allclose(found.global_relevance, reference.local_relevance(top, None, 37))
    for cells in (coords[:, 0] > 0, [3, 50, 8]):
        np.testing.assert_allclose(
            to_host(found.result.local_relevance(cells)), reference.local_relevance(top, cells, 37)
        )


@pytest.mark.parametrize("method", METHODS)
def test_the_map_is_equation_7(backend, method):
    X, coords, neighbors = sample()
    neighbors[::3, 2:], neighbors[5] = -1, -1
    found = run(sparse.csr_matrix(X), coords, method, neighbors, backend=backend)
    for genes, smoothing in [([30, 2, 17, 4], 0), ([30, 2, 17, 4], 1), ([0, 1, 2], 3), ([5], 2), (range(36), 0)]:
        expected = reference.relevance_map(reference.norms(found.derivatives), list(genes), neighbors, smoothing)
        np.testing.assert_array_equal(to_host(found.result.relevance_map(genes, smoothing)), expected)


@pytest.mark.parametrize("method", METHODS)
def test_derivatives_follow_the_selection(backend, method):
    X, coords, neighbors = sample()
    found = run(sparse.csr_matrix(X), coords, method, neighbors, backend=backend)
    for genes, cells in [([30, 2, 30], [7, 0, 7]), (np.arange(37) % 2 == 0, coords[:, 0] > 0), (slice(3, 9), slice(5))]:
        assert_close(to_host(found.result.derivatives(genes, cells)), found.derivatives[cells][:, genes], 1e-6)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("name", RECORDS)
def test_destiny_is_destiny(backend, name, smooth):
    record = np.load(RECORDS[name])
    X, coords, neighbors, weights = (record[key] for key in ("X", "coords", "nn_index", "weights"))
    partials, norms = (record["smoothed_" * smooth + key] for key in ("partials", "partials_norm"))
    found = run(sparse.csr_matrix(X), coords, "destiny", neighbors, weights=weights, smooth=smooth, backend=backend)

    # destiny divides by steps of 0. Where there are any, gpurel leaves them out, as Eq. 2 does.
    shared = ((coords[neighbors] == coords[:, None]) & (neighbors >= 0)[..., None]).any(axis=1)
    if shared.any():
        assert name in ("grid", "duplicate_cells")
        if not smooth:
            assert_close((found.derivatives * weights).swapaxes(1, 2)[~shared], partials.swapaxes(1, 2)[~shared])
        partials = reference.destiny_derivatives(X, coords, neighbors, smooth) * weights
        norms = reference.norms(partials)
    np.testing.assert_allclose(found.derivatives * weights, partials, rtol=1e-4, atol=1e-6)
    assert_ranks(found, norms * X.any(axis=0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cutoff", [1, 33, 80])
def test_ranks_are_those_of_the_derivatives(backend, method, cutoff):
    X, coords, neighbors = sample(n_genes=70)
    found = run(sparse.csr_matrix(X), coords, method, neighbors, cutoff=cutoff, weights=[1, 3], backend=backend)
    assert found.top_genes.shape == (90, cutoff)
    assert found.top_genes.dtype == np.int32
    assert_ranks(found, reference.norms(found.derivatives, [1, 3]))


@pytest.mark.parametrize("method", METHODS)
def test_ties_go_to_the_lower_gene(backend, method):
    X, coords, neighbors = sample(n_genes=20)
    top = run(sparse.csr_matrix(np.c_[X, X]), coords, method, neighbors, cutoff=5, backend=backend).top_genes
    full = top[top[:, -1] >= 0]
    assert len(full) > 50
    assert (full[:, 0] < 20).all()
    assert (full[:, 1] > full[:, 0]).all()
    for row in full:
        assert all(gene - 20 in row[:place] for place, gene in enumerate(row) if gene >= 20)
