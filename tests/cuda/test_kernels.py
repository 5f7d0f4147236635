"""The shapes at which a CUDA kernel takes another way, against plain statements."""

import numpy as np
import pytest
from scipy import signal, sparse

import gpurel
from gpurel._arrays import move, move_together, to_host
from gpurel._kernels import select_backend
from gpurel._kernels.block import Block
from gpurel._kernels.interface import GENE_PADDING, N_WAVES, CellStats, Ranks, Tree, Waves
from gpurel._relevance.sections import Sections
from gpurel._relevance.tiles import lay_tiles, measure_tree
from gpurel._relevance.windows import plan_windows
from tests import reference
from tests.samples import assert_close, assert_ranks, sample, with_wide_indices


def uneven_rows(n_cells, n_genes, seed=0):
    """Rows from empty to full, whose genes lie close together in some stretches and far apart in others."""
    rng = np.random.default_rng(seed)
    densities = np.where(np.arange(n_genes) % 20_000 < 400, 1, 0.0005) * np.linspace(0, 1.2, n_cells)[:, None]
    return ((rng.random((n_cells, n_genes)) < densities) * rng.uniform(1, 5, (n_cells, n_genes))).astype(np.float32)


@pytest.mark.parametrize(("k", "dtype"), [(5, np.float32), (36, np.float64)])
def test_paper_ranks_long_and_wide_rows(backend, k, dtype):
    X, (_, coords, neighbors) = uneven_rows(40, 20_500), sample(40, k=k)
    used = np.flatnonzero(X.any(axis=0))
    norms = np.zeros(X.shape)
    norms[:, used] = reference.norms(reference.paper_derivatives(X[:, used], coords, neighbors))
    found = gpurel.gene_relevance(sparse.csr_matrix(X, dtype=dtype), coords, "paper", neighbors, 40, backend=backend)
    found.top_genes, found.top_norms = to_host(found.top_genes), to_host(found.top_norms)
    assert_ranks(found, norms)


@pytest.mark.parametrize(("n_genes", "cutoff"), [(1, 3), (700, 10), (700, 11), (700, 64), (700, 75)])
def test_blends_are_ranked_exactly(backend, n_genes, cutoff):
    rng, kernels = np.random.default_rng(0), select_backend(backend)
    slopes = rng.normal(size=(9, 3, n_genes)) * (rng.random((9, 1, n_genes)) < np.linspace(0, 1, 9)[:, None, None] ** 3)
    nearest, shares, weights = rng.integers(0, 9, (150, 3)), rng.dirichlet([1, 1, 1], 150), np.array([1, 0.5, 0.2])
    inputs = slopes, 2 * np.arange(n_genes), nearest, shares, rng.permutation(150), weights
    types = np.float32, np.int32, np.int32, np.float32, np.int64, np.float32
    ranks = Ranks(kernels.xp.full((150, cutoff), -1, np.int32), kernels.xp.zeros((150, cutoff), np.float32))
    kernels.rank_blends(*(move(part, kernels.xp, dtype) for part, dtype in zip(inputs, types, strict=True)), ranks)

    norms = np.zeros((150, 2 * n_genes))
    norms[:, ::2] = np.linalg.norm(np.einsum("cl,cldg,d->cgd", shares, slopes[nearest], weights), axis=2)
    expected = reference.top_genes(norms, cutoff)
    np.testing.assert_array_equal(to_host(ranks.genes), expected)
    assert_close(to_host(ranks.norms), np.take_along_axis(np.c_[norms, np.zeros(150)], expected, axis=1))


def test_the_window_slides_over_many_cells_without_drifting(backend):
    kernels, n_cells, reach = select_backend(backend), 50_000, 2500
    values = 3 + 30 * np.exp(-np.linspace(0, 50, n_cells)) + np.random.default_rng(0).normal(size=n_cells)
    frequencies, amplitudes = np.arange(1, N_WAVES + 1) / reach / 4, np.full(N_WAVES, 1 / N_WAVES)
    waves = Waves(-reach, reach, frequencies, amplitudes, kernels.xp.ones(n_cells))
    derivatives = move(values[:, None, None] * np.ones(GENE_PADDING), kernels.xp, np.float32)
    found = kernels.smooth(derivatives, kernels.xp.arange(n_cells)[None], waves)
    window = np.cos(np.outer(np.arange(-reach, reach + 1), frequencies)) @ amplitudes
    np.testing.assert_allclose(to_host(found[:, 0, 0]), signal.fftconvolve(values, window, "same"), rtol=1e-5)


def shuffled_rows(X, seed=0):
    rows = sparse.csr_matrix(X)
    order = np.lexsort([np.random.default_rng(seed).random(rows.nnz), rows.tocoo().row])
    return sparse.csr_matrix((rows.data[order], rows.indices[order], rows.indptr), X.shape)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_indices_are_sorted_in_rows_of_any_length(backend, dtype):
    X, kernels = uneven_rows(40, 500).astype(dtype), select_backend(backend)
    X[1:37:2], X[:37, 30:] = 0, 0  # The last rows are then too long for shared memory.
    found = kernels.sort_indices(Block.of(with_wide_indices(shuffled_rows(X))).to(kernels.xp)).to(np)
    np.testing.assert_array_equal(found.indices, sparse.csr_matrix(X).indices)
    np.testing.assert_array_equal(found.values, X[X != 0])


@pytest.mark.parametrize("columns", [np.arange(500), np.arange(0, 500, 3), np.array([499])])
@pytest.mark.parametrize("normalize", [False, True])
def test_genes_are_extracted_with_their_final_values(backend, columns, normalize):
    X, kernels = uneven_rows(40, 500).astype(np.float64), select_backend(backend)
    factors = np.linspace(0.5, 2, 40, dtype=np.float32)
    block = Block.of(sparse.csr_matrix(X)).to(kernels.xp)
    found = kernels.extract(block, columns, move(factors, kernels.xp) if normalize else None).to(np)
    expected = (np.log1p(X * factors[:, None]) if normalize else X)[:, columns]
    np.testing.assert_allclose(found.matrix().toarray(), expected, rtol=1e-6 * normalize)


@pytest.mark.parametrize(("totals", "median"), [([0, 0], None), ([5], 5), ([0, 9, 0, 1, 4], 4), ([9, 0, 1, 4, 2], 3)])
def test_the_median_total_leaves_out_empty_cells(backend, totals, median):
    kernels = select_backend(backend)
    assert kernels.median_of_positive(move(totals, kernels.xp, np.float64)) == median


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(("place", "entry", "last"), [(0, 0, 598), (0, 1, None), (128, 253, None), (299, 3, None)])
def test_an_indptr_must_rise_from_zero(backend, dtype, place, entry, last):
    kernels, indptr = select_backend(backend), 2 * np.arange(300, dtype=dtype)
    indptr[place] = entry
    wide, found = kernels.widen_indptr(move(indptr, kernels.xp))
    assert (found, wide.dtype, wide.tolist()) == (last, np.int64, indptr.tolist())


@pytest.mark.parametrize("n_cells", [1, 50_000])
def test_the_extent_is_that_of_all_cells(backend, n_cells):
    kernels, coords = (
        select_backend(backend),
        np.random.default_rng(0).normal([[9], [-9], [0], [0]], size=(4, n_cells)),
    )
    coords[2:, -1] = np.nan, np.inf
    found = kernels.measure_extent(move(coords, kernels.xp), 5)
    np.testing.assert_allclose(np.array(found[:3])[:, :2], [f(coords[:2], axis=1) for f in (np.min, np.max, np.mean)])
    np.testing.assert_array_equal(found.sample, coords[:, ::10_000] * np.ones(5))
    assert not np.isfinite(found.mean[2:]).any()


@pytest.mark.parametrize(("twin_detects", "expected"), [(5, True), (4, False)])
def test_equal_rows_are_found_among_many(backend, twin_detects, expected):
    kernels, hashes = select_backend(backend), np.random.default_rng(0).permutation(5000).astype(np.uint64) << 40
    hashes[-1], n_detected = hashes[17], np.r_[np.full(4999, 9), twin_detects].astype(np.int32)
    assert kernels.has_equal_rows(CellStats(None, *move_together(kernels.xp, n_detected, hashes)), 5) == expected


@pytest.mark.parametrize("cells", [None, np.array([5, 299, 5, 0])])
def test_top_genes_are_counted_among_many_genes(backend, cells):
    kernels, top_genes = select_backend(backend), np.random.default_rng(0).integers(-1, 20_000, (300, 7), np.int32)
    top_genes[::5, :3] = -1, 8191, 8192
    found = kernels.count_genes(move(top_genes, kernels.xp), None if cells is None else move(cells, kernels.xp), 20_000)
    rows = top_genes if cells is None else top_genes[cells]
    np.testing.assert_array_equal(to_host(found), np.bincount(rows[rows >= 0], minlength=20_000))


def test_means_are_kept_in_256_steps(backend):
    kernels, table = select_backend(backend), np.random.default_rng(0).normal(size=(70, 16)).astype(np.float32)
    table[:, 9], columns = 3, np.array([0, 9, 15])
    steps, (low, high) = map(to_host, kernels.quantise(*move_together(kernels.xp, table, columns)))
    np.testing.assert_array_equal([low, high], [table[:, columns].min(axis=0), table[:, columns].max(axis=0)])
    assert (np.abs(low + steps * (high - low) / 255 - table[:, columns]) <= (high - low) / 500).all()


@pytest.mark.parametrize(("n_dims", "n_covariates", "n_tiles"), [(1, 0, 16), (2, 1, 90), (3, 4, 40), (10, 13, 20)])
def test_both_backends_lay_the_same_windows(cupy, n_dims, n_covariates, n_tiles):
    """The CPU's are tested against a plain statement of the regression. One axis is stretched, one covariate level."""
    rng, stretch = np.random.default_rng(0), np.r_[np.ones(n_dims - 1), 2]
    tiles = lay_tiles(rng.normal(size=(n_dims, 2000)), Sections(), n_tiles, None, select_backend("cpu"))
    design = np.c_[np.ones(2000), tiles.positions, rng.normal(size=(2000, n_covariates + 1)) + tiles.positions[:, :1]]
    design[:, n_dims + 2 : n_dims + 3] = 1
    moments = np.array([design[tiles.labels == tile].T @ design[tiles.labels == tile] for tile in range(n_tiles)])
    landmarks = tiles.sections[0].landmarks
    tree, plan = measure_tree(landmarks, moments), plan_windows(landmarks, 2000, stretch)
    found = select_backend("gpu").lay_windows(Tree._make(move_together(cupy, *tree)), plan, n_covariates)
    for own, expected in zip(found, select_backend("cpu").lay_windows(tree, plan, n_covariates), strict=True):
        np.testing.assert_allclose(own.get(), expected, rtol=1e-4, atol=1e-5)
