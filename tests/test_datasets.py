import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.stats import nbinom

from gpurel.datasets import branching


@pytest.fixture(scope="module")
def planted():
    return branching(60_000, 140, rare_share=0.2)


@pytest.mark.parametrize("shape", [(1, 2), (50, 13), (300, 1000), (20, 30_000)])
def test_matrix_is_canonical_log_counts(shape):
    data = branching(*shape)
    data.X.check_format(full_check=True)
    assert (data.X.shape, data.coords.shape) == (shape, (shape[0], 2))
    assert data.X.dtype == data.coords.dtype == np.float32
    assert data.X.has_canonical_format
    counts = np.expm1(data.X.data)
    assert_allclose(counts, counts.round().clip(min=1), rtol=1e-5)
    assert data.true_norms().shape == (shape[0], len(data.drivers))


def test_a_block_of_rows_can_be_made_alone():
    whole = branching(200, 100, values_per_cell=30, seed=3)
    block = branching(50, 100, values_per_cell=30, seed=3, first_cell=120)
    assert_array_equal(block.X.toarray(), whole.X[120:170].toarray())
    assert_array_equal(block.coords, whole.coords[120:170])
    assert_array_equal(block.true_norms(), whole.true_norms(np.arange(120, 170)))
    assert (whole.X != branching(200, 100, values_per_cell=30, seed=4).X).nnz


def test_late_rows_of_a_large_matrix_can_be_made_alone(planted):
    block = branching(100, 140, rare_share=0.2, first_cell=59_900)
    assert_array_equal(block.X.toarray(), planted.X[59_900:].toarray())


@pytest.mark.parametrize(("n_genes", "values"), [(13, 6), (2000, 250), (30_000, 250), (500, 450)])
def test_values_per_cell(n_genes, values):
    assert branching(5000, n_genes, values_per_cell=values).X.nnz / 5000 == pytest.approx(values, rel=0.01)


def test_noise_genes_are_independent_negative_binomials(planted):
    counts = np.expm1(np.delete(planted.X.toarray(), planted.drivers, axis=1)).round()
    for count in range(4):
        expected = nbinom.pmf(count, 2, 2 / (2 + counts.mean(axis=0)))
        assert_allclose((counts == count).mean(axis=0), expected, atol=0.008)
    correlations = np.corrcoef(np.column_stack([counts, planted.coords]).T)[:-2]
    assert np.abs(np.triu(correlations, 1)).max() < 0.025


@pytest.mark.parametrize("branch", range(4))
def test_true_norms_add_up_to_the_rise_in_expression(planted, branch):
    cells = np.flatnonzero(planted.branch == branch)
    stages = np.array_split(cells[np.argsort(planted.time[cells])], 15)
    expression = np.array([planted.X[s][:, planted.drivers].toarray().mean(0) for s in stages])
    slopes = np.array([planted.true_norms(s).mean(0) for s in stages])
    steps = np.linalg.norm(np.diff([planted.coords[s].mean(0) for s in stages], axis=0), axis=1)
    rise = np.cumsum((slopes[1:] + slopes[:-1]) / 2 * steps[:, None], axis=0)
    assert_allclose(rise, expression[1:] - expression[0], atol=0.15)
    assert_array_equal(rise[-1] > 0, planted.driver_branch == branch)


def test_island_lies_apart_and_cells_are_shuffled(planted):
    rare = planted.branch == 3
    assert KDTree(planted.coords[~rare]).query(planted.coords[rare][:100])[0].min() > 2
    assert rare[:5000].mean() == pytest.approx(0.2, abs=0.02)
    assert_array_equal(np.bincount(planted.driver_branch), [20, 20, 20, 6])


def test_no_island():
    data = branching(500, 100, n_branches=2, rare_share=0)
    assert set(data.branch) == set(data.driver_branch) == {0, 1}


def test_to_anndata():
    pytest.importorskip("anndata")
    data = branching(50, 13)
    adata = data.to_anndata()
    assert_array_equal(adata.X.toarray(), data.X.toarray())
    assert_array_equal(adata.obsm["X_umap"], data.coords)
    assert_array_equal(adata.obs["branch"].cat.codes, data.branch)
    assert_array_equal(np.flatnonzero(adata.var["driver"]), data.drivers)
    assert_array_equal(adata.var_names.str.startswith("noise"), ~adata.var["driver"])
    assert adata.var_names.is_unique


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_cells", 0),
        ("n_cells", 1e3),
        ("n_genes", 1),
        ("n_branches", 0),
        ("first_cell", -1),
        ("rare_share", 1.5),
        ("values_per_cell", 1),
        ("values_per_cell", 5000),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        branching(**{name: value})


def test_imports_without_anndata_or_pandas():
    code = "import sys, gpurel.datasets; assert not {'anndata', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
