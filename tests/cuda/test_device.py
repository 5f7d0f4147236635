"""What only the GPU backend does."""

from importlib import import_module

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel.backends import why_no_gpu
from gpurel.relevance import METHODS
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


@pytest.mark.parametrize("method", METHODS)
def test_graph_tensor_and_ranks_stay_on_the_device(cupy, method):
    def copied(n_cells):
        X, coords, _ = sample(n_cells, 16)
        X, coords = on_device(cupy, sparse.csr_matrix(X)), cupy.asarray(coords)
        before = transfers.to_host
        result = gpurel.gene_relevance(X, coords, method, n_tiles=16)
        arrays = [result.neighbors, result.top_genes, result.top_norms, result.global_relevance, result.fdr]
        arrays += [result.derivatives(), result.relevance_map([0, 1]), result.local_relevance(coords[:, 0] > 0)]
        assert all(isinstance(array, cupy.ndarray) for array in arrays)
        return transfers.to_host - before

    fewer, more = copied(600), copied(1200)
    if why_no_gpu() is None and not fewer:
        pytest.skip("only the stand-in counts the bytes copied")
    # A sample of the coordinates, to choose the landmarks from, and some numbers per tile and gene.
    assert fewer == more < 6000
