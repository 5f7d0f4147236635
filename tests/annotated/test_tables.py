"""`gpurel.get` for gene relevance."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import gpurel
from gpurel import get
from gpurel._arrays import to_host


def test_groups_are_counted_as_in_equation_4(analysed):
    analysed.obs["third"] = np.arange(600) % 3
    table = get.relevance(analysed, "third", n_genes=4)
    overall = [f"overall_{name}" for name in ("pvalue", "fdr", "explained", "n_expressing")]
    assert list(table) == ["group", "gene", "relevance", "level", "mean_here", "mean_elsewhere", *overall, "n_cells"]
    assert table["group"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    for group, rows in table.groupby("group", observed=True):
        ranks = analysed.obsm["relevance_top_genes"][group::3].tolist()
        shares = pd.Series([np.mean([gene in row for row in ranks]) for gene in range(60)], analysed.var_names)
        assert rows["gene"].tolist() == shares.nlargest(4).index.tolist()
        assert_allclose(rows["relevance"], shares.nlargest(4))
        assert_array_equal(rows["overall_fdr"], analysed.var["relevance_fdr"][rows["gene"]])


def test_every_way_to_select_cells_agrees(analysed):
    analysed.obs["late"] = late = analysed.obs["time"] > 0.7
    table = get.relevance(analysed, cells=late)
    assert_frame_equal(table[["gene", "relevance"]], get.relevance(analysed[late])[["gene", "relevance"]])
    for cells in ("late", late, late[::-1], late.astype("boolean"), np.flatnonzero(late), analysed.obs_names[late]):
        assert_frame_equal(get.relevance(analysed, cells=cells), table)
    assert_frame_equal(get.relevance(analysed, "late", cells="late")[list(table)], table)


def test_gene_symbols_fall_back_on_names_where_missing(analysed):
    analysed.var["symbol"] = pd.Categorical([None, *(f"S{gene}" for gene in range(1, 60))])
    assert set(get.relevance(analysed, gene_symbols="symbol")["gene"]) == {
        analysed.var_names[0],
        *analysed.var["symbol"][1:],
    }
    assert_array_equal(
        get.derivatives(analysed, "S5", gene_symbols="symbol")["norm"], get.derivatives(analysed, 5)["norm"]
    )


def test_derivatives_and_map_are_those_of_the_array_level(analysed):
    result = gpurel.gene_relevance(analysed.X, analysed.obsm["X_umap"])
    names = analysed.var_names[[9, 1]]
    table = get.derivatives(analysed, names, cells=["cell_8", "cell_2"])
    assert table[["cell", "gene"]].to_numpy().tolist() == [
        [cell, gene] for gene in names for cell in ("cell_8", "cell_2")
    ]
    slopes = np.concatenate([to_host(result.derivatives([gene], [8, 2]))[:, 0] for gene in (9, 1)])
    assert_allclose(table[["d_UMAP1", "d_UMAP2"]], slopes)
    assert_allclose(table["norm"], np.hypot(*slopes.T), rtol=1e-6)
    labels = to_host(result.relevance_map([9, 1], 1))
    assert_array_equal(
        get.relevance_map(analysed, names, smoothing=1).cat.codes, np.select([labels == 9, labels == 1], [0, 1], -1)
    )


def test_missing_labels_and_tiny_groups_are_pointed_out(analysed):
    analysed.obs["kind"] = [None] * 5 + ["rare"] * 2 + ["common"] * 593
    with pytest.warns(UserWarning, match="5 cells have no label|'rare' has 2.*merge") as caught:
        table = get.relevance(analysed, "kind", n_genes=1)
    assert len(caught) == 2
    assert table["n_cells"].tolist() == [593, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda adata: get.relevance(adata, key="relevanse"), "Did you mean 'relevance'"),
        (lambda adata: get.relevance(adata, "brunch"), "Did you mean 'branch'"),
        (lambda adata: get.relevance(adata, "time"), "Bin it"),
        (lambda adata: get.relevance(adata, "blank"), "no labels"),
        (lambda adata: get.relevance(adata, cells=[]), "no cells"),
        (lambda adata: get.relevance(adata, cells=adata.obs["time"] > 2), "no cells"),
        (lambda adata: get.relevance(adata[:0]), "no cells"),
        (lambda adata: get.relevance(adata, cells="branch"), "Pass a mask"),
        (lambda adata: get.relevance(adata, cells=["cell_1", "cel_77"]), "Did you mean 'cell_77'"),
        (lambda adata: get.relevance(adata, n_genes=0), "at least 1"),
        (lambda adata: get.relevance(adata, gene_symbols="symbol"), "no column 'symbol'"),
        (lambda adata: get.relevance(adata.X), "Expected an AnnData"),
        (lambda adata: get.derivatives(adata, adata.var_names[7].upper()), r"Did you mean '\w+_7'"),
        (lambda adata: get.relevance_map(adata, []), "no genes"),
        (lambda adata: get.overlap(adata), "needs two results"),
        (lambda adata: get.compare_conditions(adata), "Run gpurel.tl.compare_conditions first"),
    ],
)
def test_mistakes_get_a_way_out(analysed, call, message):
    analysed.obs["blank"] = None
    with pytest.raises((ValueError, TypeError), match=message):
        call(analysed)


@pytest.mark.parametrize("table", [get.relevance, get.derivatives, get.relevance_map])
def test_a_table_before_the_run(adata, table):
    with pytest.raises(ValueError, match=r"Run gpurel\.tl\.gene_relevance first"):
        table(adata)
