"""Hexagonal bins, and the rank-biased overlap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from gpurel import get, tl
from gpurel._relevance.bins import hex_bins
from gpurel._relevance.overlap import rank_biased_overlap

rankings = st.lists(st.integers(0, 20), min_size=1, unique=True)


@pytest.mark.parametrize("gridsize", [1, 7, 30])
@pytest.mark.parametrize("stretch", [(1, 1), (1e-4, 1e-5), (0, 1)])
def test_each_cell_lies_in_its_nearest_hexagon(gridsize, stretch):
    coords = np.random.default_rng(0).normal(size=(2000, 2)) * stretch + 1e3
    bins = hex_bins(coords, gridsize)
    distances = cdist(coords, bins.centres)
    assert_allclose(distances[np.arange(2000), bins.of_cell], distances.min(axis=1))
    assert distances.min(axis=1).max() <= np.linalg.norm(bins.corners()[0, 0] - bins.centres[0])
    assert_allclose(bins.means(coords[:, 1]), [coords[bins.of_cell == i, 1].mean() for i in range(len(bins))])
    assert np.isnan(bins.means(coords[:, 1], [0])).sum() == len(bins) - 1


def test_overlap_by_hand():
    # The agreement is 1, 1/2 and 2/3 at the three depths, and stays at 2/3.
    assert rank_biased_overlap("abc", "acd") == pytest.approx(0.1 * (1 + 0.9 / 2) + 0.81 * 2 / 3)
    assert rank_biased_overlap("abc", "abcde") == pytest.approx(1)
    assert rank_biased_overlap("abc", "xyz") == 0


@given(rankings, rankings, st.sampled_from([0.5, 0.9]))
def test_overlap_equals_webbers_equation_32(first, second, p):
    short, long = sorted((len(first), len(second)))
    shared = {d: len(set(first[:d]) & set(second[:d])) for d in range(1, long + 1)}
    seen = sum(shared[d] / d * p**d for d in shared)
    unseen = sum(shared[short] * (d - short) / (short * d) * p**d for d in range(short + 1, long + 1))
    rest = ((shared[long] - shared[short]) / long + shared[short] / short) * p**long
    assert rank_biased_overlap(first, second, p) == pytest.approx((1 - p) / p * (seen + unseen) + rest)


def test_overlap_of_stored_runs_matches_genes_by_name(analysed):
    tl.gene_relevance(analysed, mask_var=np.arange(60) > 20, key_added="masked")
    lists = [
        get.relevance(analysed, key=key).query("relevance > 0")["gene"].tolist() for key in ("relevance", "masked")
    ]
    between = rank_biased_overlap(*lists)
    assert 0 < between < 1
    assert_allclose(get.overlap(analysed).loc[["relevance", "masked"], "masked"], [between, 1])


def test_the_outline_of_a_ring_of_hexagons():
    bins = hex_bins(np.random.default_rng(0).random((5000, 2)), 9)
    steps = (
        np.linalg.norm(bins.centres - bins.centres[np.abs(bins.centres - 0.5).sum(axis=1).argmin()], axis=1)
        / bins.width
    )
    assert [len(bins.outline(chosen)) for chosen in (steps < 0, steps < 0.5, steps < 1.1, abs(steps - 1) < 0.1)] == [
        0,
        6,
        18,
        24,
    ]
