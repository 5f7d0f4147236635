"""What holds for any input, beyond the derivatives: of neighbours, paths and stored results; and under threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import gpurel
from gpurel import get, tl
from gpurel._path import SCORES
from gpurel._relevance import METHODS
from gpurel.explorer import Session
from tests import reference
from tests.samples import sample

seeds = st.integers(0, 2**31)


@given(seeds, st.integers(2, 1300), st.integers(1, 40), st.integers(1, 40), st.sampled_from([3, 1000]))
def test_neighbours_are_the_nearest_and_ties_go_to_the_lower_cell(seed, n_cells, n_features, k, n_levels):
    data = np.unique(np.random.default_rng(seed).integers(n_levels, size=(n_cells, n_features)), axis=0)
    data = np.random.default_rng(seed).permutation(np.r_[data, np.full((1, n_features), -1)])
    np.testing.assert_array_equal(gpurel.nearest_neighbors(data, k, backend="cpu"), reference.exact_neighbors(data, k))


@pytest.mark.filterwarnings("ignore:.*Keep the path on the cells")
@given(seeds, st.integers(1, 3), st.sampled_from(SCORES), st.sampled_from([None, 0.3]), st.integers(30, 90))
def test_a_path_scores_alike_reversed_moved_and_among_shuffled_cells(seed, n_dims, score, width, n_points):
    X, coords, _ = sample(300, 20, n_dims, seed=seed)
    rng = np.random.default_rng(seed)
    path = np.linspace(-0.8, 0.8, 4)[:, None] + rng.uniform(-0.15, 0.15, (4, n_dims))
    cells, genes, scale, shift = rng.permutation(300), rng.permutation(20), 2.0 ** rng.integers(-9, 9), rng.normal()
    options = {"score": score, "n_points": n_points, "lag": 5, "backend": "cpu"}
    expected = gpurel.path_ranking(X, coords, path, width=width, **options).scores
    moved = sparse.csc_matrix(X[cells][:, genes]), (coords[cells] + shift) * scale, (path[::-1] + shift) * scale
    found = gpurel.path_ranking(*moved, width=width and width * scale, **options).scores
    np.testing.assert_allclose(found, expected[genes], atol=1e-4)


@given(seeds, st.integers(1, 200), st.integers(1, 30))
def test_a_stored_result_follows_any_subset_and_order(seed, n_cells, n_genes):
    adata, rng = gpurel.datasets.branching(200, 30, seed=seed).to_anndata(), np.random.default_rng(seed)
    result = gpurel.gene_relevance(adata.X, adata.obsm["X_umap"], backend="cpu")
    tl.gene_relevance(adata, backend="cpu")
    cells, genes = rng.permutation(200)[:n_cells], rng.permutation(30)[:n_genes]
    found = get.relevance(adata[cells, genes]).set_index("gene")["relevance"]
    expected = pd.Series(result.local_relevance(cells), adata.var_names).iloc[genes]
    np.testing.assert_allclose(found[expected.index], expected)


def test_calls_from_many_threads_at_once_give_what_each_gives_alone():
    data = gpurel.datasets.branching(3000, 80)
    shared, counts = gpurel.gene_relevance(data.X, data.coords, backend="cpu"), data.X.expm1().rint().tocsc()
    path, session = [[0, 0], [-1.4, 4.7], [-2, 8]], Session(data.to_anndata(), backend="cpu")
    ranker = gpurel.path.PathRanker(data.X, data.coords, "cpu")

    def table():
        adata = data.to_anndata()
        tl.gene_relevance(adata, backend="cpu")
        return get.relevance_map(adata).astype(str).to_numpy()

    def page():
        reply, _ = session.handle({"type": "rank", "state": {"path": path}})
        return [row["score"] for row in reply["rows"]]

    calls = [lambda m=m: gpurel.gene_relevance(data.X, data.coords, m, backend="cpu").top_norms for m in METHODS]
    calls += [
        lambda: gpurel.gene_relevance(counts, data.coords, backend="cpu", normalize=True).fdr,
        lambda: shared.relevance_map(data.drivers),
        lambda: shared.derivatives([3, 1]),
        lambda: gpurel.nearest_neighbors(data.X, exact=False, backend="cpu"),
        lambda: ranker.rank(path, width=0.4).scores,
        lambda: gpurel.datasets.branching(3000, 80).X.data,
        table,
        page,
    ]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda call: call(), calls * 3))
    for found, expected in zip(together, [call() for call in calls] * 3, strict=True):
        np.testing.assert_array_equal(found, expected)
