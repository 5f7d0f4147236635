"""Markers of labels and selections, against their plain statement and published knowledge."""

import numpy as np
import pandas as pd
import pytest
import scanpy
from anndata import AnnData, read_h5ad
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from gpurel import get, tl
from tests.samples import log_normalised
from tests.scale.containers import CONTAINERS, counts_of, scene


def labelled(X, n_groups=3):
    kinds = pd.Categorical.from_codes(np.arange(X.shape[0]) ** 2 % 7 % n_groups, list("cab")[:n_groups])
    return AnnData(X, {"kind": kinds})


def plain_markers(X, inside, outside):
    own, rest = X[inside].astype(float), X[outside].astype(float)
    mean_in, mean_out = own.mean(axis=0), rest.mean(axis=0)
    with np.errstate(invalid="ignore"):
        effect = np.nan_to_num((mean_in - mean_out) / np.sqrt((own.var(axis=0, ddof=1) + rest.var(axis=0, ddof=1)) / 2))
        score = np.nan_to_num(effect * abs(mean_in - mean_out) / np.maximum(mean_in, mean_out))
    shares = {"share_in": (own != 0).mean(axis=0), "share_out": (rest != 0).mean(axis=0)}
    return pd.DataFrame({"score": score, "effect": effect, "mean_in": mean_in, "mean_out": mean_out, **shares})


def assert_plain(rows, X, inside, outside):
    assert rows["score"].is_monotonic_decreasing
    assert set(rows["n_cells"]) == {inside.sum()}
    expected = plain_markers(X, np.asarray(inside), np.asarray(outside)).iloc[rows["gene"].astype(int)]
    np.testing.assert_allclose(rows[expected.columns], expected, rtol=1e-4, atol=1e-5)


def assert_plain_groups(table, X, kinds):
    assert list(table["group"].unique()) == list(kinds.cat.remove_unused_categories().cat.categories)
    for name, rows in table.groupby("group", observed=True):
        assert_plain(rows, X, kinds == name, (kinds != name) & kinds.notna())


def test_groups_follow_the_plain_statement(backend):
    X = scene()[0]
    adata = labelled(sparse.csr_matrix(X))
    table = get.markers(adata, "kind", backend=backend)
    assert len(table) == 3 * adata.n_vars
    assert_plain_groups(table, X, adata.obs["kind"])


@pytest.mark.parametrize("container", ["csc", "h5 csr", "h5 csc", "zarr dense", "dask csr", "dask columns"])
def test_counts_in_any_container_give_the_log_normalised_result(container, tmp_path):
    counts = counts_of(scene()[0])
    adata = labelled(CONTAINERS[container](counts, tmp_path))
    assert_plain_groups(get.markers(adata, "kind", normalize=True), log_normalised(counts), adata.obs["kind"])


def test_a_selection_is_compared_with_all_others_and_groups_within_it():
    X = scene()[0]
    adata = labelled(X)
    adata.obs["early"] = early = np.arange(len(X)) < 50
    alone = get.markers(adata, cells="early")
    assert set(alone["group"]) == {"early"}
    assert_plain(alone, X, early, ~early)
    chosen = early & (adata.obs["kind"] != "a")
    assert_plain_groups(get.markers(adata, "kind", chosen, 5), X, adata.obs["kind"].where(chosen))


def test_cells_without_a_label_are_on_neither_side():
    adata = labelled(X := scene()[0])
    adata.obs.loc[adata.obs_names[:20], "kind"] = None
    with pytest.warns(UserWarning, match="20 cells have no label"):
        assert_plain_groups(get.markers(adata, "kind"), X, adata.obs["kind"])


def test_fold_changes_are_scanpy_s():
    adata = labelled(scene()[0])
    scanpy.tl.rank_genes_groups(adata, "kind", method="t-test")
    theirs = scanpy.get.rank_genes_groups_df(adata, "a").set_index("names")["logfoldchanges"]
    ours = get.markers(adata, "kind").query("group == 'a'").set_index("gene")["log2_fold_change"]
    np.testing.assert_allclose(ours, theirs[ours.index], atol=1e-4)


def test_p_values_are_welch_s_where_the_smaller_side_varies_more():
    X = np.random.default_rng(0).normal(size=(200, 4))
    X[:20] = 3 * X[:20] + [0, 1, 2, 3]
    table = get.markers(AnnData(X), cells=range(20)).sort_values("gene")
    expected = stats.t.sf(stats.ttest_ind(X[:20], X[20:], equal_var=False).statistic, 19)
    np.testing.assert_allclose(table["pvalue"], expected, rtol=1e-4)
    np.testing.assert_allclose(table["fdr"], stats.false_discovery_control(expected), rtol=1e-4)


@pytest.mark.parametrize("n_selected", [1, 5, 50, 500, 950, 995])
def test_a_random_selection_of_sparse_cells_has_no_markers(n_selected):
    rng = np.random.default_rng(n_selected)
    X = np.log1p(rng.poisson(rng.lognormal(-2, 1.5, 2000), (1000, 2000)), dtype=np.float32)
    table = get.markers(AnnData(X), cells=np.arange(1000) < n_selected)
    assert table["fdr"].min() > 0.05
    assert np.isfinite(table["score"]).all()


def test_a_gene_that_is_off_elsewhere_goes_before_an_abundant_one():
    rng, inside = np.random.default_rng(0), np.arange(400) < 100
    genes = {"abundant": rng.normal(5 + 0.7 * inside, 0.3), "specific": inside * rng.poisson(1.5, 400), "flat": 0.1}
    table = get.markers(AnnData(pd.DataFrame(genes, dtype=float).rename(index=str)), cells=inside).set_index("gene")
    assert list(table.index) == ["specific", "abundant", "flat"]
    assert table["effect"].idxmax() == "abundant"
    assert table.loc["flat", ["score", "pvalue"]].tolist() == [0, 1]


@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3), st.randoms())
def test_units_and_the_order_of_cells_do_not_change_effects(scale, offset, random):
    adata = labelled(scene()[0].astype(np.float64))
    other = adata[random.sample(range(adata.n_obs), adata.n_obs)].copy()
    other.X = (other.X + offset) * scale
    first, second = (get.markers(a, "kind", normalize=False).sort_values(["group", "gene"]) for a in (adata, other))
    np.testing.assert_allclose(first["effect"], second["effect"], atol=1e-4)


def test_the_analysed_layer_is_read_unless_another_is_named():
    X, coords, _ = scene()
    adata = labelled(X[::-1].copy())
    adata.layers["log"], adata.obsm["X_umap"] = X, coords
    tl.gene_relevance(adata, layer="log")
    assert_plain_groups(get.markers(adata, "kind"), X, adata.obs["kind"])
    assert_plain_groups(get.markers(adata, "kind", use_raw=False), X[::-1], adata.obs["kind"])


def counted():
    X, coords, _ = scene()
    adata = labelled(np.random.default_rng(0).poisson(np.expm1(X)).astype(np.float32))
    adata.layers["counts"], adata.obsm["X_umap"] = adata.X.copy(), coords
    return adata


@pytest.mark.parametrize("normalize", [False, 1e4])
@pytest.mark.parametrize("layer", [None, "counts"])
def test_the_analysed_matrix_is_normalised_as_it_was_then(normalize, layer, tmp_path):
    adata = counted()
    unasked, expected = (get.markers(adata, "kind", normalize=how) for how in ("auto", normalize))
    assert not unasked.equals(expected)
    tl.gene_relevance(adata, layer=layer, normalize=normalize)
    adata.write_h5ad(tmp_path / "analysed.h5ad")
    adata = read_h5ad(tmp_path / "analysed.h5ad")
    for same in ({}, {"layer": layer, "use_raw": False}):
        pd.testing.assert_frame_equal(get.markers(adata, "kind", **same), expected)
    for other in ({"normalize": True}, {"layer": None if layer else "counts", "use_raw": False}):
        pd.testing.assert_frame_equal(get.markers(adata, "kind", **other), unasked)


def test_a_matrix_that_has_changed_since_the_analysis_is_normalised_once():
    adata = counted()
    of_counts = get.markers(adata, "kind")
    tl.gene_relevance(adata)
    scanpy.pp.normalize_total(adata)
    scanpy.pp.log1p(adata)
    assert_plain_groups(get.markers(adata, "kind"), adata.X, adata.obs["kind"])
    tl.gene_relevance(adata)
    adata.X = adata.layers["counts"]
    pd.testing.assert_frame_equal(get.markers(adata, "kind"), of_counts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": "kinds"}, "Did you mean 'kind'"),
        ({"cells": slice(None)}, "all cells.*Select fewer"),
        ({"groupby": "kind", "cells": [7, 14, 21]}, "have 1 in adata.obs"),
        ({"groupby": "kind", "key": "relevanse"}, "relevanse"),
        ({"groupby": "kind", "n_genes": 0}, "at least 1"),
    ],
)
def test_bad_arguments_name_the_way_out(options, message):
    with pytest.raises(ValueError, match=message):
        get.markers(labelled(scene()[0]), **options)


def test_the_classic_markers_lead_their_cell_types(real_data):
    table = get.markers(read_h5ad(real_data / "kang2018_pbmc.h5ad"), "cell_type", n_genes=10)
    found = table.groupby("group", observed=True)["gene"].agg(set)
    classic = {
        "CD4+ T cells": {"CD3D", "IL7R"},
        "CD8+ T cells": {"CD8A", "CD8B"},
        "B": {"CD79A", "MS4A1"},
        "NK cells": {"GNLY", "NKG7"},
        "CD14+ Monocytes": {"S100A9", "FCN1"},
        "CD16+ Monocytes": {"FCGR3A", "MS4A7"},
        "DC": {"HLA-DPB1"},
    }
    assert {name: genes - found[name] for name, genes in classic.items() if genes - found[name]} == {}
