"""Covariates, sections and odd embeddings, as an AnnData holds them."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse

from gpurel import get, tl
from tests.samples import log_normalised, square_counts


@pytest.fixture
def tissue():
    """Two sections in one `obsm["spatial"]`, of which the second is the first turned by 180°."""
    counts, coords = square_counts(800, 120)
    X = sparse.csr_matrix(np.tile(log_normalised(counts), (2, 1)))
    return anndata.AnnData(X, obsm={"spatial": np.r_[coords, 1 - coords]})


def analyse(adata, **options):
    tl.gene_relevance(adata, n_tiles=64, backend="cpu", **options)
    return adata.var


@pytest.mark.parametrize(
    ("column", "uns"),
    [
        ("library_id", {}),
        ("Section", {}),
        ("sample", {}),
        ("region", {"spatialdata_attrs": {"region": ["A", "B"], "region_key": "region"}}),
        ("anything", {"spatial": {"A": {}, "B": {}}}),
    ],
)
def test_sections_are_found_where_they_are_usually_kept(tissue, column, uns):
    tissue.obs["cluster"], tissue.obs[column], tissue.uns = ["x", "y"] * 800, np.repeat(["A", "B"], 800), uns
    assert analyse(tissue)["relevance"][:5].min() > 0.9
    assert tissue.uns["relevance"]["params"]["library_key"] == column
    assert analyse(tissue, library_key=None)["relevance"][:5].mean() < 0.5


def test_samples_are_no_sections_side_by_side_or_on_a_umap(tissue):
    tissue.obs["sample"] = np.where(tissue.obsm["spatial"][:, 0] < 0.5, "left", "right")
    analyse(tissue)
    assert "library_key" not in tissue.uns["relevance"]["params"]
    tissue.obs["library_id"], tissue.obsm["X_umap"] = np.repeat(["A", "B"], 800), tissue.obsm["spatial"]
    analyse(tissue)
    assert "library_key" not in tissue.uns["relevance"]["params"]
    assert not tissue.uns["relevance"]["params"]["independent"]


@pytest.mark.parametrize("method", ["regression", "paper"])
def test_the_table_by_section_has_each_one_s_own_tests_and_survives_a_file(tissue, method, tmp_path):
    tissue.obs["library_id"] = np.repeat([1, 2], 800)
    tissue.obsm["spatial"][800:] = np.random.default_rng(0).permutation(tissue.obsm["spatial"][800:])
    alone = analyse(tissue[:800].copy(), method=method)
    analyse(tissue, method=method)
    tissue.write_h5ad(tmp_path / "tissue.h5ad")
    stored = anndata.read_h5ad(tmp_path / "tissue.h5ad")
    table = get.relevance(stored, "library_id").set_index(["group", "gene"])
    for name, column in {"relevance": "relevance", "fdr": "relevance_fdr", "explained": "relevance_explained"}.items():
        assert_allclose(table.loc[1].loc[alone.index, name], alone[column], rtol=1e-2, atol=1e-4)
    assert table.loc[2, "fdr"].min() > 0.05 > table.loc[(2, "0"), "overall_fdr"]
    assert_frame_equal(get.derivatives(stored, "0"), get.derivatives(tissue, "0"), check_dtype=False)


def test_a_third_spatial_axis_is_used(tissue):
    tissue = tissue[:800].copy()
    tissue.obsm["spatial"] = np.c_[np.random.default_rng(0).random((800, 2)), tissue.obsm["spatial"][:, 0]]
    assert analyse(tissue)["relevance"][:5].min() > 0.9


def test_cells_without_coordinates_are_left_out_and_counted(tissue, caplog):
    expected = analyse(tissue[:800].copy())
    tissue.obsm["spatial"][800:], tissue.obs["half"] = np.nan, np.repeat(["in", "out"], 800)
    assert_frame_equal(analyse(tissue), expected, rtol=1e-2)
    assert "800 cells have no coordinates" in caplog.text
    assert_allclose(get.relevance(tissue[:1000])["relevance"], get.relevance(tissue)["relevance"])
    assert get.relevance(tissue, "half")["group"].unique().tolist() == ["in"]
    assert get.relevance_map(tissue).notna().to_numpy().tolist() == [True] * 800 + [False] * 800


@pytest.mark.parametrize(
    ("value", "message"), [("left", "holds text"), (np.inf, "infinity for 1 cells, first for '3'")]
)
def test_a_bad_embedding_is_named(tissue, value, message):
    tissue.obsm["spatial"] = tissue.obsm["spatial"].astype(object)
    tissue.obsm["spatial"][3, 0] = value
    with pytest.raises((TypeError, ValueError), match=rf"obsm\['spatial'\].*{message}"):
        analyse(tissue)


def test_covariates_are_columns_of_any_type(tissue):
    adata, rng = tissue[:800].copy(), np.random.default_rng(0)
    is_first = rng.random(800) < adata.obsm["spatial"][:, 0]
    adata.X = np.c_[adata.X[:, :-1].toarray(), 2 * is_first + rng.normal(size=800) * 0.1]
    assert analyse(adata)["relevance_fdr"].iloc[-1] < 1e-20
    labels = np.where(is_first, "a", None)
    for values in (is_first, is_first * 3, labels, pd.Categorical(labels), pd.array(is_first, "Int64")):
        adata.obs["donor"], adata.obs["score"] = values, rng.random(800)
        found = analyse(adata, covariates=["donor", "score"]).iloc[-1]
        assert found["relevance"] == 0
        assert found["relevance_fdr"] > 0.05
    with pytest.raises(ValueError, match=r"no column 'Donor'\. Did you mean 'donor'"):
        analyse(adata, covariates="Donor")


def test_tables_tell_the_level_from_the_change_and_count_expressing_cells(tissue):
    adata = tissue[:800].copy()
    adata.X = np.c_[adata.X[:, :-2].toarray(), np.zeros(800), np.arange(800) == 5]
    adata.obs["side"] = np.where(adata.obsm["spatial"][:, 0] < 0.5, "left", "right")
    analyse(adata)
    whole = get.relevance(adata)
    assert whole.set_index("gene")["n_expressing"][["118", "119"]].tolist() == [0, 1]
    assert whole[whole["relevance"] == 0]["explained"].is_monotonic_decreasing

    sides = get.relevance(adata, "side").set_index(["group", "gene"])
    assert not {"pvalue", "fdr"} & set(sides.columns)
    assert sides.loc[[("left", "0"), ("right", "0"), ("left", "118")], "level"].tolist() == ["lower", "higher", "alike"]
    means = adata[:, 0].to_df()["0"].groupby(adata.obs["side"]).mean()
    assert_allclose(sides.loc[("left", "0"), ["mean_here", "mean_elsewhere"]].astype(float), means, rtol=0.1)


@pytest.mark.parametrize("name", ["sample_name", "ImageNumber", "fov"])
def test_a_constant_or_coarser_column_does_not_hide_the_sections(tissue, name):
    tissue.obs["slide"], tissue.obs[name] = "one", np.repeat(["A", "B"], 800)
    analyse(tissue)
    assert tissue.uns["relevance"]["params"]["library_key"] == name
    both = anndata.concat([tissue, tissue], label="slide", index_unique="-")
    with pytest.raises(ValueError, match=f"'slide'.*{name}.*joins the two"):
        analyse(both)
    both.obs[name] = np.repeat(list("ABCD"), 800)
    analyse(both)
    assert both.uns["relevance"]["params"]["library_key"] == name


def test_anatomical_regions_are_no_sections(tissue):
    adata = tissue[:800].copy()
    adata.obs["region"] = (np.linalg.norm(adata.obsm["spatial"] - 0.5, axis=1) // 0.25).astype(int)
    analyse(adata)
    assert "library_key" not in adata.uns["relevance"]["params"]


@pytest.mark.parametrize(
    ("basis", "independent"), [("X_spatial", True), ("X_spatialpca", False), ("umap_spatial", False)]
)
def test_only_tissue_positions_get_the_sharper_test(tissue, basis, independent):
    tissue.obsm[basis] = tissue.obsm.pop("spatial")
    analyse(tissue, basis=basis, independent="auto")
    assert tissue.uns["relevance"]["params"]["independent"] == independent
    with pytest.raises(ValueError, match="independent must be True or False"):
        analyse(tissue, basis=basis, independent="no")
