"""Easy slips that must not go unnoticed."""

import numpy as np
import pandas as pd
import pytest

import gpurel
from gpurel import _anndata, get, tl


@pytest.fixture
def cells():
    return gpurel.datasets.branching(400, 100).to_anndata()


def test_the_array_level_points_an_anndata_to_tl(cells):
    with pytest.raises(TypeError, match=r"gpurel\.tl"):
        gpurel.gene_relevance(cells, "umap")


def test_an_embedding_of_other_cells_is_pointed_out(cells):
    cells.obsm["X_umap"] = np.random.default_rng(0).permutation(cells.obsm["X_umap"])
    with pytest.warns(UserWarning, match="In most cells no gene"):
        tl.gene_relevance(cells)


def test_a_mask_of_genes_follows_their_names(cells):
    tl.gene_relevance(cells, mask_var=cells.var["driver"].sort_values())
    pd.testing.assert_series_equal(cells.var["relevance"].notna(), cells.var["driver"], check_names=False)


def test_the_user_s_own_column_is_never_overwritten(cells):
    cells.var["score"] = 7
    with pytest.raises(ValueError, match="would be lost"):
        tl.gene_relevance(cells, key_added="score")
    assert (cells.var["score"] == 7).all()
    tl.gene_relevance(cells)
    del cells.uns["relevance"]
    tl.gene_relevance(cells, cutoff=3)
    assert cells.var["relevance"].sum() <= 3.0001


@pytest.mark.filterwarnings("ignore:Observation names")
def test_a_result_with_copies_of_cells_is_not_stale(cells):
    doubled = cells[np.r_[0:400, 0:150]].copy()
    tl.gene_relevance(doubled, method="paper")
    gene = get.relevance(doubled)["gene"][0]
    values = _anndata.load_relevance(doubled).expression(gene)
    np.testing.assert_array_equal(values, doubled[:, gene].X.toarray()[:, 0])
