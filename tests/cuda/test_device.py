"""What only the GPU backend does."""

import sys
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._arrays import namespace, to_host
from gpurel._kernels import why_no_gpu
from gpurel._relevance import METHODS
from tests.harness import transfers
from tests.samples import assert_same, run, sample, untidy, with_wide_indices


def on_device(cupy, X):
    if not sparse.issparse(X):
        return cupy.asarray(X)
    layout = getattr(import_module("cupyx.scipy.sparse"), f"{X.format}_matrix")
    matrix = layout(tuple(map(cupy.asarray, (X.data, X.indices, X.indptr))), shape=X.shape)
    matrix.indices, matrix.indptr = cupy.asarray(X.indices), cupy.asarray(X.indptr)
    return matrix


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "container",
    [np.asarray, sparse.csr_matrix, sparse.csc_matrix, untidy, lambda X: with_wide_indices(sparse.csr_matrix(X))],
)
@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_x_on_the_device_works_with_the_rest_on_the_host(cupy, method, container, backend):
    X, coords, neighbors = sample()
    found = run(on_device(cupy, container(X)), coords, method, neighbors, backend=backend)
    assert found.result.backend == {"auto": "gpu", "cpu": "cpu"}[backend]
    assert_same(found, run(X, coords, method, neighbors, backend="cpu"))


@contextmanager
def bytes_to_host():
    """Two counts: of `to_host`, through which gpurel copies arrays, and of all copies where the stand-in sees them."""
    counts, before = [0, 0], transfers.to_host

    def watch(frame, event, returned):
        if event == "return" and frame.f_code is to_host.__code__ and namespace(frame.f_locals["array"]) is not np:
            counts[0] += returned.nbytes

    sys.setprofile(watch)
    try:
        yield counts
    finally:
        sys.setprofile(None)
    counts[1] = transfers.to_host - before
    assert not counts[1] or counts[1] - counts[0] < 500, "an array reached the host in another way"


@pytest.mark.parametrize("method", METHODS)
def test_graph_tensor_and_ranks_stay_on_the_device(cupy, method):
    def copied(n_cells):
        X, coords, _ = sample(n_cells, 16)
        X, coords = on_device(cupy, sparse.csr_matrix(X)), cupy.asarray(coords)
        with bytes_to_host() as counts:
            result = gpurel.gene_relevance(X, coords, method, n_tiles=16)
            arrays = [result.neighbors, result.top_genes, result.top_norms, result.global_relevance, result.fdr]
            arrays += [result.derivatives(), result.relevance_map([0, 1]), result.local_relevance(coords[:, 0] > 0)]
        assert all(isinstance(array, cupy.ndarray) for array in arrays)
        return max(counts)

    fewer, more = copied(600), copied(1200)
    # Eq. 2 lays tiles twice: 512 cells for the frame, and 32 a tile for landmarks. Then a few numbers a tile and gene.
    layout = (512 * 16 + 16 * 32 * 8) * (1 if method == "regression" else 2)
    extents = 8 * 2 * 3 * 160  # Each block's lowest, highest and total.
    assert 0 < fewer == more < layout + extents + 8 * (16 * 10 + 16 * 25)


@pytest.mark.parametrize("method", METHODS)
def test_another_stream_gives_the_same(cupy, method):
    X, coords, neighbors = sample()
    with cupy.cuda.Stream(non_blocking=True):
        found = run(sparse.csr_matrix(X), coords, method, neighbors, backend="gpu")
    assert_same(found, run(X, coords, method, neighbors, backend="cpu"))


@pytest.mark.gpu
@pytest.mark.skipif(why_no_gpu() is not None, reason="needs a real GPU")
class TestOnARealGpu:
    def test_a_host_matrix_streams_under_a_cap_on_the_pool(self):
        pool, data = (
            import_module("cupy").get_default_memory_pool(),
            gpurel.datasets.branching(500_000, values_per_cell=250),
        )
        expected = gpurel.gene_relevance(data.X, data.coords, backend="cpu").global_relevance
        pool.free_all_blocks()
        pool.set_limit(pool.total_bytes() + 2**29)  # Half the size of X.
        try:
            found = gpurel.gene_relevance(data.X, data.coords, backend="gpu").global_relevance.get()
        finally:
            pool.set_limit(0)
        np.testing.assert_allclose(found, expected, atol=2e-3)

    def test_values_past_2_to_the_31_count(self):
        cupy, n_cells, n_genes = import_module("cupy"), 1_100_000, 2000
        if cupy.cuda.Device().mem_info[0] < 12e9:
            pytest.skip("needs 12 GB on the GPU")
        coords = cupy.asarray(np.random.default_rng(0).random((n_cells, 2)))
        X = cupy.zeros((n_cells, n_genes), np.float32)
        X[:, -1] = coords @ cupy.asarray([3.0, -4.0])
        result = gpurel.gene_relevance(X, coords)
        assert bool((result.top_genes[:, 0] == n_genes - 1).all())
        np.testing.assert_allclose(result.top_norms[:, 0].get(), 5, rtol=1e-3)


@pytest.mark.parametrize("stray", [None, np.nan, 1e4])
@pytest.mark.parametrize(("path", "width"), [([[-0.5, -0.5], [0, 0.4], [0.6, 0]], 0.2), ([[0, 0], [0.3, 0.1]], None)])
def test_a_corridor_found_on_the_device_is_the_host_s(cupy, stray, path, width):
    X, coords, _ = sample(1500, 16)
    coords = coords.astype(np.float32)
    coords[7] = stray or coords[7]
    expected = gpurel.path_ranking(X, coords, path, width=width, backend="cpu")
    for given in (coords, cupy.asarray(coords)):
        found = gpurel.path_ranking(X, given, path, width=width, backend="gpu")
        assert found.width == pytest.approx(expected.width)
        np.testing.assert_array_equal(found.axis.cells, expected.axis.cells)
        np.testing.assert_array_equal(found.axis.positions, expected.axis.positions)
        np.testing.assert_array_equal(found.cells.get(), expected.cells)
