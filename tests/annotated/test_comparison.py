"""Bins, rank-biased overlap, and the comparison of conditions."""

import anndata
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import gpurel
from gpurel import _anndata, get, tl
from gpurel._relevance.bins import hex_bins
from gpurel._relevance.comparison import pair_cells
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


def test_pairs_are_close_and_share_no_cell():
    coords = np.random.default_rng(0).random((500, 2))
    pairs = pair_cells(coords, np.arange(200), np.arange(200, 500), 0.03)
    assert len(np.unique(pairs)) == pairs.size > 100
    assert pairs[:, 0].max() < 200 <= pairs[:, 1].min()
    assert np.linalg.norm(coords[pairs[:, 0]] - coords[pairs[:, 1]], axis=1).max() <= 0.03


def two_conditions(share, seed=0):
    adata = gpurel.datasets.branching(4000, 400, seed=seed).to_anndata()
    adata.obs["treated"] = np.random.default_rng(seed).random(4000) < share
    return adata


@pytest.mark.parametrize("share", [0.5, 0.15, 0.85])
def test_a_gene_that_lost_its_gradient_leads_and_a_shifted_one_does_not(share):
    adata = two_conditions(share)
    treated, X = adata.obs["treated"].to_numpy(), adata.X.toarray()
    flattened, shifted = np.argsort(-X.var(axis=0) * adata.var["driver"].to_numpy())[[10, 0]]
    X[treated, flattened] = np.random.default_rng(1).permutation(X[treated, flattened])
    X[treated, shifted] += 2
    adata.X = X
    tl.compare_conditions(adata, "treated")
    table = get.compare_conditions(adata).set_index("gene")
    assert table.index[table["significant"]].tolist() == [table.index[0]] == [adata.var_names[flattened]]
    assert table["difference"].iloc[0] < 0
    assert table["shift"][adata.var_names[shifted]] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("share", [0.5, 0.05])
@pytest.mark.parametrize("seed", range(3))
def test_a_random_split_shows_nothing(share, seed):
    adata = two_conditions(share, seed)
    tl.compare_conditions(adata, "treated")
    table = get.compare_conditions(adata)
    assert not table["significant"].any()
    assert (table["pvalue"] < 0.05).mean() <= 0.05


def test_a_change_of_abundance_shows_nothing():
    adata = two_conditions(0.5)
    adata.obs["treated"] = np.random.default_rng(0).random(4000) < 0.05 + 0.9 * adata.obs["time"]
    tl.compare_conditions(adata, "treated")
    assert not get.compare_conditions(adata)["significant"].any()


@pytest.mark.parametrize("method", ["regression", "paper"])
def test_each_condition_is_ranked_from_its_own_cells(adata, method):
    adata.obs["dose"] = dose = np.arange(600) % 4
    tl.compare_conditions(adata, "dose", groups=[1, 3], reference=2, method=method, backend="cpu")
    stored = _anndata.load_conditions(adata)
    for level in (1, 2, 3):
        own = gpurel.gene_relevance(adata.X[dose == level], adata.obsm["X_umap"][dose == level], method, backend="cpu")
        assert_array_equal(stored.top_genes[stored.conditions == str(level)], own.top_genes)
    assert (stored.top_genes[dose == 0] == -1).all()
    table = get.compare_conditions(adata, n_genes=1)
    assert table[["condition", "reference"]].to_numpy().tolist() == [["1", "2"], ["3", "2"]]
    with pytest.raises(_anndata.StaleError, match="whole AnnData"):
        get.compare_conditions(adata[:300])


def test_conditions_that_lie_apart(adata):
    adata.obs["side"] = np.arange(600) % 2
    adata.obsm["X_umap"][::2] += 100
    with pytest.warns(UserWarning, match=r"barely overlap.*integrated"):
        tl.compare_conditions(adata, "side")
    with pytest.raises(ValueError, match=r"do not overlap.*integrated"):
        get.compare_conditions(adata)


def test_kang_conditions_barely_overlap(real_data):
    adata = anndata.read_h5ad(real_data / "kang2018_pbmc.h5ad")
    with pytest.warns(UserWarning, match="barely overlap"):
        tl.compare_conditions(adata, "condition")
    with pytest.warns(UserWarning, match="barely overlap"):
        get.compare_conditions(adata)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"'rare' has 2 cells.*groups"),
        ({"groups": ["control"]}, "two conditions"),
        ({"reference": "contrl"}, "Did you mean 'control'"),
        ({"groups": ["control", "treated"], "gridsize": 0}, "gridsize"),
    ],
)
def test_bad_conditions(adata, options, message):
    adata.obs["arm"] = ["rare"] * 2 + ["control", "treated"] * 299
    with pytest.raises(ValueError, match=message):
        tl.compare_conditions(adata, "arm", **options)
    assert not adata.uns
