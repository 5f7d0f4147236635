"""Small inputs, and results brought to the host, for tests on any backend."""

from types import SimpleNamespace

import numpy as np
from scipy import sparse

import gpurel
from gpurel._arrays import to_host
from tests import reference


def sample(n_cells=90, n_genes=37, n_dims=2, k=8, seed=0):
    """Log counts of which some follow the embedding, as a dense X with coordinates and a graph."""
    rng = np.random.default_rng(seed)
    coords = rng.uniform(-1, 1, (n_cells, n_dims))
    slopes = rng.normal(size=(n_dims, n_genes)) * 2 * (np.arange(n_genes) % 3 > 0)
    counts = rng.poisson(np.exp(np.clip(coords @ slopes, -3, 3)))
    X = np.log1p(counts * rng.uniform(0.5, 2, (n_cells, 1))).astype(np.float32)
    return X, coords, reference.exact_neighbors(X + rng.normal(size=X.shape) * 1e-3, k)


def run(X, coords, method="regression", neighbors=None, *, backend, **options):
    result = gpurel.gene_relevance(X, coords, method, neighbors, backend=backend, **options)
    arrays = ("top_genes", "top_norms", "global_relevance", "p_values", "fdr")
    on_host = {name: to_host(getattr(result, name)) for name in arrays}
    return SimpleNamespace(result=result, derivatives=to_host(result.derivatives()), **on_host)


def assert_close(found, expected, tolerance=1e-4):
    """Relative to each value, or to a typical one where sums cancel. NaNs must match."""
    typical = np.nanmean(np.abs(expected)) if np.isfinite(expected).any() else 0
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * typical)


def assert_ranks(found, norms):
    """The top genes are those of `norms`; only genes whose norms agree to rounding may trade places."""
    expected = reference.top_genes(norms, found.top_genes.shape[1])
    padded = np.c_[norms, np.zeros(len(norms))]
    assert_close(found.top_norms, np.take_along_axis(padded, expected, axis=1))
    assert_close(found.top_norms, np.take_along_axis(padded, found.top_genes, axis=1))
    assert ((found.top_genes >= 0) == (found.top_norms > 0)).all()
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in found.top_genes)


def assert_same(found, expected):
    assert_close(found.derivatives, expected.derivatives, 1e-3)
    assert_close(found.top_norms, expected.top_norms, 1e-3)
    assert (found.top_genes == expected.top_genes).mean() > 0.995
    np.testing.assert_allclose(found.p_values, expected.p_values, rtol=1e-2, atol=1e-12)


def untidy(X, seed=0):
    """The same values as CSR with explicit zeros, duplicate entries and shuffled rows."""
    rng = np.random.default_rng(seed)
    rows, columns = np.nonzero((X != 0) | (rng.random(X.shape) < 0.2))
    order = np.lexsort((rng.random(2 * len(rows)), np.tile(rows, 2)))
    indptr = np.r_[0, np.cumsum(2 * np.bincount(rows, minlength=len(X)))]
    return sparse.csr_matrix((np.tile(X[rows, columns] / 2, 2)[order], np.tile(columns, 2)[order], indptr), X.shape)


def with_wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def square_counts(n_cells=3000, n_genes=200, seed=0):
    """Poisson counts on a unit square, of which the first ten genes rise along x; and the coordinates."""
    rng = np.random.default_rng(seed)
    coords, rises = rng.random((n_cells, 2)), np.r_[np.linspace(3, 1.5, 10), np.zeros(n_genes - 10)]
    return rng.poisson(np.exp(rng.normal(0, 0.5, n_genes) + np.outer(coords[:, 0] - 0.5, rises))), coords


def log_normalised(counts, total=None):
    total = total or np.median(counts.sum(axis=1)[counts.any(axis=1)])
    return np.log1p(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * total).astype(np.float32)
