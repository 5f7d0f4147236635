import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import gpurel
from gpurel._arrays import to_host
from gpurel._kernels import select_backend
from gpurel._kernels.networks import MAX_NEIGHBORS, middle_network, network_size
from gpurel._kernels.threads import kernel_threads
from gpurel._neighbors import check_graph
from tests import reference
from tests.samples import sample


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "rankcor"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_matrix])
def test_search_is_exact(backend, metric, container):
    X = sample(150, 60)[0]
    found = to_host(gpurel.nearest_neighbors(container(X), 12, metric, backend=backend))
    assert found.dtype == np.int32
    np.testing.assert_array_equal(found, reference.exact_neighbors(X, 12, metric))


def test_close_points_far_from_the_origin_keep_their_order(backend):
    data = np.random.default_rng(0).normal(size=(200, 20)) * 1e-2 + 1e6
    found = to_host(gpurel.nearest_neighbors(data, 100, backend=backend))
    np.testing.assert_array_equal(found, reference.exact_neighbors(data, 100))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "rankcor"])
def test_identical_cells_are_neighbours_but_not_their_own(backend, metric):
    data = np.r_[np.zeros((40, 5)), np.tile([1, 2, 3, 4, 5], (40, 1))]
    found = to_host(gpurel.nearest_neighbors(data, 10, metric, backend=backend))
    assert (found != np.arange(80)[:, None]).all()
    assert (found[40:] >= 40).all()
    assert found.min() >= 0


def clusters(n_cells, n_features, seed=0):
    """Of unlike sizes and spreads, with stray cells, so that some leaves of a tree rule others out and some do not."""
    rng = np.random.default_rng(seed)
    labels = rng.geometric(0.3, n_cells) % 12
    spreads = rng.lognormal(-1, 1, 12)[labels] * rng.lognormal(0, 0.7, n_cells)
    return 5 * rng.normal(size=(12, n_features))[labels] + spreads[:, None] * rng.normal(size=(n_cells, n_features))


HARD_TO_SEARCH = {
    "one feature": lambda: clusters(2500, 1),
    "a plane": lambda: clusters(4200, 2).astype(np.float32),
    "components": lambda: clusters(4200, 50).astype(np.float32),
    "wide": lambda: clusters(1100, 700),
    "ties": lambda: np.indices((13, 14, 15)).reshape(3, -1).T,
    "tight and far apart": lambda: clusters(2500, 7) * 1e-4 + 1e5 * (np.arange(2500) % 9)[:, None],
    "tiny": lambda: clusters(1100, 7) * 1e-30,
    "huge": lambda: clusters(1100, 7) * 1e9,
}


@pytest.mark.parametrize("k", [1, 20, MAX_NEIGHBORS])
@pytest.mark.parametrize("kind", HARD_TO_SEARCH)
def test_the_cpu_rules_out_no_true_neighbour(kind, k):
    data = HARD_TO_SEARCH[kind]()
    cells = np.arange(0, len(data), 5)
    expected = np.argsort(cdist(data[cells], data), axis=1, kind="stable")[:, 1 : k + 1]
    np.testing.assert_array_equal(gpurel.nearest_neighbors(data, k, backend="cpu")[cells], expected)


@pytest.mark.parametrize("exact", [True, False])
def test_a_crowd_of_identical_cells_leaves_nobody_short_of_neighbours(exact):
    data = np.zeros((20_000, 4))
    data[::100] = clusters(200, 4)
    found = gpurel.nearest_neighbors(data, 30, exact=exact, backend="cpu")
    assert (np.diff(np.sort(np.c_[found, np.arange(len(data)), np.full(len(data), -1)])) > 0).all()
    expected = np.sort(cdist(data[::50], data))[:, 1:31]
    is_right = np.isclose(np.linalg.norm(data[found[::50]] - data[::50, None], axis=2), expected)
    assert is_right.all() if exact else is_right.mean() > 0.95


def test_approximate_neighbours_are_mostly_right_whatever_the_threads_and_the_order():
    data = clusters(9000, 30).astype(np.float32)
    found = gpurel.nearest_neighbors(data, exact=False, backend="cpu")
    expected = np.argsort(cdist(data[:300], data), axis=1)[:, 1:21]
    assert (found[:300, :, None] == expected[:, None]).any(axis=2).mean() > 0.97
    order = np.random.default_rng(0).permutation(len(data))
    with kernel_threads(1):
        shuffled = gpurel.nearest_neighbors(data[order], exact=False, backend="cpu")
    np.testing.assert_array_equal(order[shuffled], found[order])


@pytest.mark.parametrize("shape", [(120, 80), (70, 130), (40, 130)])
def test_default_neighbours_come_from_principal_components(backend, shape):
    X, coords, _ = sample(*shape)
    centred = X - X.mean(axis=0, dtype=float)
    components = centred @ np.linalg.svd(centred, full_matrices=False)[2][:50].T
    found = to_host(gpurel.gene_relevance(sparse.csr_matrix(X), coords, backend=backend).neighbors)
    assert (found == reference.exact_neighbors(components, 20)).mean() > 0.99


def test_every_form_of_graph_gives_its_neighbours(backend):
    xp, data = select_backend(backend).xp, np.random.default_rng(0).normal(size=(150, 3))
    data[1] = data[0]
    distances, nearest = cdist(data, data), reference.exact_neighbors(data, 20)
    with_self = np.c_[nearest[:, :7], np.arange(150), nearest[:, 7:]]
    stored = (np.take_along_axis(distances, with_self, 1).ravel(), with_self.ravel(), 21 * np.arange(151))
    graph = sparse.csr_matrix(stored, copy=True)

    def sets(graph, n_cells=150):
        return [set(row) - {-1} for row in to_host(check_graph(graph, n_cells)(xp)).tolist()]

    for form in (nearest, with_self.astype(np.uint16), graph, graph.tocsc(), distances):
        assert sets(form) == sets(nearest.tolist())
    for form in (graph.toarray(), graph.toarray() > 0):
        assert sets(form)[2:] == sets(nearest)[2:]  # The first two are twins, and their edge is a zero.
    np.testing.assert_array_equal(graph.indices, with_self.ravel())
    assert sets(graph[:60, :60], 60) == [{cell for cell in row if cell < 60} for row in nearest[:60].tolist()]
    assert sets(sparse.csr_matrix(distances + 1))[5] == set(reference.exact_neighbors(data, MAX_NEIGHBORS - 1)[5])


@pytest.mark.parametrize("size", sorted({network_size(k) for k in range(1, MAX_NEIGHBORS + 1)}))
def test_networks_find_the_middle_values(size):
    values = np.random.default_rng(0).integers(0, size, (size, 3000))
    expected = np.sort(values, axis=0)
    for i, j in middle_network(size):
        values[[i, j]] = np.sort(values[[i, j]], axis=0)
    np.testing.assert_array_equal(values[size // 2 - 1 :][:2], expected[size // 2 - 1 :][:2])
