"""The reference is checked against destiny's recorded output and against sums done by hand."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr

from tests import reference

RECORDS = {path.stem: path for path in sorted((Path(__file__).parent / "destiny").glob("*.npz"))}


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("name", RECORDS)
def test_equals_destiny(name, smooth):
    record = dict(np.load(RECORDS[name]))
    slot = "smoothed_partials" if smooth else "partials"
    found = reference.destiny_derivatives(record["X"], record["coords"], record["nn_index"], smooth, keep_shared=True)
    assert_allclose(found * record["weights"], record[slot], rtol=1e-6)
    assert_allclose(reference.norms(found, record["weights"]), record[f"{slot}_norm"], rtol=1e-6)


def test_records_hold_the_corners():
    assert np.isinf(np.load(RECORDS["grid"])["smoothed_partials"]).any()
    ties = np.load(RECORDS["integer_ties"])
    assert 0 < np.isnan(ties["partials"]).sum() < np.isnan(ties["smoothed_partials"]).sum()


def test_neighbors_equal_destinys():
    record = np.load(RECORDS["no_zeros"])
    assert_array_equal(reference.exact_neighbors(record["X"], 20), record["nn_index"])


def test_paper_derivatives_by_hand():
    X = [[1, 0], [3, 1], [0, 1], [9, 1]]
    coords = [[0, 0], [1, 0], [2, 0], [4, 2]]
    neighbors = [[1, 2, 3], [0, 2, -1], [3, -1, -1], [-1, -1, -1]]
    nan = np.nan
    expected = [
        [[2, 4], [nan, nan]],
        [[-0.5, nan], [0.5, nan]],
        [[nan, nan], [0, 0]],
        [[nan, nan], [nan, nan]],
    ]
    assert_array_equal(reference.paper_derivatives(X, coords, neighbors), expected)


def test_ranks_and_relevance_by_hand():
    top = reference.top_genes([[1, 2, 2], [0, np.nan, 3], [0, 0, 0]], 4)
    assert_array_equal(top, [[1, 2, 0, -1], [2, -1, -1, -1], [-1, -1, -1, -1]])
    assert_allclose(reference.local_relevance(top, None, 3), [1 / 3, 1 / 3, 2 / 3])
    for cells in ([0, 1], [True, True, False]):
        assert_allclose(reference.local_relevance(top, cells, 3), [0.5, 0.5, 1])


@pytest.mark.parametrize(("smoothing", "expected"), [(0, [1, 2, -1, 2]), (1, [2, 1, 2, -1]), (2, [1, 2, 1, 2])])
def test_relevance_map_by_hand(smoothing, expected):
    norms = [[9, 1, 1], [0, 1, 2], [5, 0, 0], [0, 0, 1]]
    neighbors = [[0, 1, 2], [0, 3, -1], [0, 1, 3], [2, -1, -1]]
    assert_array_equal(reference.relevance_map(norms, [2, 1], neighbors, smoothing), expected)


def test_duplicates_are_neighbors_in_index_order():
    found = reference.exact_neighbors([[0], [0], [0], [1]], 2)
    assert_array_equal(found, [[1, 2], [0, 2], [0, 1], [0, 1]])


@pytest.mark.parametrize("metric", ["cosine", "rankcor"])
def test_neighbors_are_the_most_similar(metric):
    data = np.random.default_rng(0).poisson(3, (20, 40))
    unit = data / np.linalg.norm(data, axis=1, keepdims=True)
    similarity = unit @ unit.T if metric == "cosine" else spearmanr(data, axis=1).statistic
    found = np.take_along_axis(similarity, reference.exact_neighbors(data, 4, metric), axis=1)
    assert_allclose(found, -np.sort(-similarity, axis=1)[:, 1:5])
