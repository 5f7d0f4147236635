"""The summing kernel against the plain sums, for any groups, regressors and containers."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gpurel._arrays import move, to_host
from gpurel._data import Matrix, memory
from gpurel._sums import Groups, Sums, merge_sums, sum_groups
from tests.samples import untidy

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.gamma(0.5, 2, 45), (400, 45)).astype(np.float32)
LABELS = RNG.choice([-1, 0, 1, 3, 4], 400, p=[0.1, 0.6, 0.2, 0.095, 0.005])  # Group 2 is empty.
REGRESSORS = (RNG.normal(size=(400, 7)) + 3).astype(np.float32)


def summed(matrix, backend, labels, regressors, typical_depth=None):
    matrix = Matrix.of(matrix, False, backend)
    groups = Groups(move(labels, matrix.backend.xp), 5, move(regressors, matrix.backend.xp), typical_depth)
    return Sums._make(map(to_host, sum_groups(matrix, [groups])[0]))


def assert_plain(sums, values, labels, regressors):
    n_genes = values.shape[1]
    assert not any(part[2].any() or part[..., n_genes:].any() for part in sums[1:])
    for group in set(labels) - {-1}:
        x, z = values[labels == group].astype(float), regressors[labels == group].astype(float)
        design, centred = np.c_[np.ones(len(z)), z], x - x.mean(axis=0)
        assert_allclose(sums.moments[group], design.T @ design, rtol=1e-5, atol=1e-4)
        assert_allclose(sums.n_expressing[group, :n_genes], np.count_nonzero(x, axis=0))
        assert_allclose(sums.mean[group, :n_genes], x.mean(axis=0), rtol=1e-5)
        assert_allclose(sums.scatter[group, :n_genes], (centred**2).sum(axis=0), rtol=1e-3, atol=1e-4)
        assert_allclose(sums.cross[group, :, :n_genes], z.T @ centred, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.csc_matrix, untidy])
@pytest.mark.parametrize("n_regressors", [0, 2, 7])
def test_sums_are_the_plain_ones(backend, monkeypatch, container, n_regressors):
    monkeypatch.setattr(memory, "BLOCK_VALUES", 8000)
    regressors = REGRESSORS[:, :n_regressors]
    assert_plain(summed(container(COUNTS), backend, LABELS, regressors), COUNTS, LABELS, regressors)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_genes_are_chosen_and_counts_normalised_as_they_are_read(backend, container):
    genes, totals = np.array([3, 4, 17, 40]), COUNTS.sum(axis=1, keepdims=True)
    sums = summed(Matrix(container(COUNTS), genes=genes, normalize=True), backend, LABELS, REGRESSORS[:, :1], 20)
    depth = np.log(np.count_nonzero(COUNTS, axis=1) / 20)
    logs = np.log1p(COUNTS / totals * np.median(totals))[:, genes]
    assert_plain(sums, logs, LABELS, np.c_[REGRESSORS[:, :1], depth, depth**2])


def test_a_large_offset_costs_the_scatter_no_precision(backend):
    sums = summed(COUNTS + 10_000, backend, LABELS, REGRESSORS[:, :0])
    assert_allclose(sums.scatter, summed(COUNTS, "cpu", LABELS, REGRESSORS[:, :0]).scatter, rtol=1e-4, atol=1e-3)


def test_sums_of_two_sets_of_cells_merge():
    halves = [summed(COUNTS[some], "cpu", LABELS[some], REGRESSORS[some]) for some in (slice(90), slice(90, None))]
    assert_plain(merge_sums(*halves), COUNTS, LABELS, REGRESSORS)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_long_rows_and_several_panels(backend, container):
    counts = np.tile(COUNTS[:300], 40) * np.linspace(1, 2, 1800, dtype=np.float32)
    genes, labels, regressors = np.flatnonzero(np.arange(1800) % 7), LABELS[:300], REGRESSORS[:300]
    assert_plain(summed(container(counts), backend, labels, regressors), counts, labels, regressors)
    chosen = summed(Matrix(container(counts), genes=genes), backend, labels, regressors)
    assert_plain(chosen, counts[:, genes], labels, regressors)


@pytest.mark.parametrize("block_values", [2**24, 30_000])
def test_large_groups_beside_small_ones(backend, monkeypatch, block_values):
    """A GPU cuts large groups into shares, and long shares into runs."""
    monkeypatch.setattr(memory, "BLOCK_VALUES", block_values)
    if backend == "gpu":
        monkeypatch.setattr(import_module("gpurel._kernels.cuda.sums"), "CELLS_PER_RUN", 100)
    labels = np.random.default_rng(1).permutation(np.repeat([-1, 0, 1, 3, 4], [300, 129, 128, 1042, 1]))
    counts, regressors = np.tile(COUNTS, (4, 1)), np.tile(REGRESSORS[:, :3], (4, 1))
    assert_plain(summed(counts, backend, labels, regressors), counts, labels, regressors)


@pytest.mark.parametrize(("dtype", "n_regressors"), [(np.float32, 3), (np.float64, 14)])
def test_a_run_of_many_cells(backend, monkeypatch, dtype, n_regressors):
    """A GPU looks up the rows of a run 256 at a time. Only a large matrix has such runs, unless shares are few."""
    if backend == "gpu":
        monkeypatch.setattr(import_module("gpurel._kernels.cuda.sums"), "_WANTED_BLOCKS", 1)
    rng = np.random.default_rng(2)
    labels = rng.permutation(np.repeat([0, 1, 3], [531, 256, 13]))
    counts, regressors = np.tile(COUNTS, (2, 1)).astype(dtype), rng.normal(3, 1, (800, n_regressors)).astype(np.float32)
    counts[::7] = 0
    assert_plain(summed(sparse.csr_matrix(counts), backend, labels, regressors), counts, labels, regressors)
