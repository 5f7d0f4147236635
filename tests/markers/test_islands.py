"""Islands and their stored markers, against what was planted."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy
from anndata import AnnData, read_h5ad
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import gpurel
from gpurel import get, tl
from gpurel._sums import summing
from tests.scale.containers import CONTAINERS

from .test_markers import assert_plain_groups

pytestmark = pytest.mark.filterwarnings("ignore:In most cells no gene")


def archipelago(sizes, n_genes=40, seed=0):
    """Round islands, of which the last is tight. Island i has the markers 3i to 3i + 2."""
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    centres = 12 * np.column_stack(np.divmod(np.arange(len(sizes)), 3))
    xy = centres[truth] + rng.normal(size=(len(truth), 2)) * np.where(truth == truth[-1], 0.3, 1)[:, None]
    X = np.log1p(rng.poisson(0.2 + 6 * (np.arange(n_genes) // 3 == truth[:, None])), dtype=np.float32)
    return AnnData(sparse.csr_matrix(X), {"truth": (truth + 1).astype(str)}, obsm={"X_umap": xy})


def islands_of(coords, **options):
    X = np.random.default_rng(0).random((len(coords), 2), np.float32)
    return gpurel.gene_relevance(X, coords, backend="cpu", **options).islands


def leading(table):
    return table.groupby("group", observed=True)["gene"].agg(set).to_dict()


@pytest.mark.parametrize("n_cells", [5000, 50_000])
def test_an_island_of_a_fifth_of_a_percent_is_found_with_its_markers(n_cells):
    adata = archipelago((np.array([500, 300, 198, 2]) * n_cells // 1000).tolist())
    tl.gene_relevance(adata)
    assert (adata.obs["relevance_island"].astype(str) == adata.obs["truth"]).all()
    planted = {str(island + 1): {str(3 * island + i) for i in range(3)} for island in range(4)}
    assert leading(get.markers(adata, n_genes=3)) == planted


CLOUDS = {
    "normal": lambda rng, n: rng.normal(size=(n, 2)),
    "heavy tails": lambda rng, n: rng.standard_t(3, (n, 2)),
    "strip": lambda rng, n: rng.random((n, 2)) * [20, 1],
    "line": lambda rng, n: rng.normal(size=(n, 1)),
    "ten dimensions": lambda rng, n: rng.normal(size=(n, 10)),
    "rounded": lambda rng, n: rng.integers(0, 15, (n, 2)),
    "dense core": lambda rng, n: rng.normal(size=(n, 2)) * rng.choice([0.3, 3], (n, 1), p=[0.8, 0.2]),
    "serial sections": lambda rng, n: np.column_stack([rng.random((n, 2)) * 1000, rng.integers(0, 4, n) * 300]),
    "branches": lambda _, n: gpurel.datasets.branching(n, 2, rare_share=0).coords,
}


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.parametrize("n_cells", [300, 3000, 30_000])
def test_one_continuous_cloud_is_one_island(cloud, n_cells):
    assert not islands_of(CLOUDS[cloud](np.random.default_rng(0), n_cells)).any()


@pytest.mark.parametrize("n_cells", [3000, 100_000])
def test_strays_neither_join_islands_nor_make_any(n_cells):
    adata = archipelago([n_cells // 2, n_cells // 3, n_cells // 6], 1)
    strays = np.random.default_rng(1).uniform([-4, -4], [4, 28], (n_cells // 200, 2))
    found = islands_of(np.vstack([adata.obsm["X_umap"], strays]))
    assert found.max() == 2
    assert (found[: adata.n_obs] + 1 == adata.obs["truth"].astype(int)).mean() > 0.999


@given(st.lists(st.integers(30, 400), min_size=2, max_size=8), st.floats(1e-3, 1e3), st.floats(0, 7), st.integers(0, 9))
def test_islands_are_found_in_any_frame_and_order(sizes, scale, angle, seed):
    adata = archipelago(sizes, 1, seed)[np.random.default_rng(seed).permutation(sum(sizes))]
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    found = islands_of((adata.obsm["X_umap"] @ turn + 100) * scale)
    assert len(set(zip(found, adata.obs["truth"], strict=True))) == len(sizes)
    assert np.bincount(found).tolist() == sorted(sizes, reverse=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stored_markers_follow_the_plain_statement_without_the_matrix(backend, dtype):
    adata = archipelago([120, 70, 20])
    X, adata.X = adata.X.toarray(), adata.X.astype(dtype)
    tl.gene_relevance(adata, n_tiles=32, backend=backend)
    adata.X = None
    assert_plain_groups(get.markers(adata), X, adata.obs["truth"].astype("category"))


@pytest.mark.parametrize("container", ["h5 csr", "h5 csc", "dask dense", "dask columns", "panels"])
def test_every_container_gives_those_markers(container, tmp_path, monkeypatch):
    adata = archipelago([50, 25, 15], 37)
    X = adata.X.toarray()
    monkeypatch.setattr(summing, "_PANEL_BYTES", 1)
    adata = AnnData(
        adata.X if container == "panels" else CONTAINERS[container](X, tmp_path), adata.obs, obsm=adata.obsm
    )
    tl.gene_relevance(adata)
    assert_plain_groups(get.markers(adata), X, adata.obs["truth"].astype("category"))


def test_sections_share_no_island_and_cells_without_a_place_have_none():
    adata = archipelago([600, 300])
    adata.obs["section"] = np.where(np.arange(900) % 3, "a", "b")
    adata.obsm["X_umap"][:30] = np.nan
    tl.gene_relevance(adata, library_key="section")
    assert adata.obs["relevance_island"].isna().tolist() == [True] * 30 + [False] * 870
    table = adata.obs.groupby(["relevance_island", "truth", "section"], observed=True).size()
    assert table.to_dict() == {("1", "1", "a"): 380, ("2", "2", "a"): 200, ("3", "1", "b"): 190, ("4", "2", "b"): 100}
    assert_plain_groups(get.markers(adata), adata.X.toarray(), adata.obs["relevance_island"])


def test_markers_follow_renaming_subsetting_and_saving(tmp_path):
    adata = archipelago([300, 200, 100])
    tl.gene_relevance(adata)
    whole = get.markers(adata).query("group != '1' and gene != '3'").reset_index(drop=True)
    adata.obs["relevance_island"] = adata.obs["relevance_island"].map({"1": "T", "2": "NK", "3": "B"}).astype(str)
    adata[300:, adata.var_names != "3"].copy().write_h5ad(tmp_path / "part.h5ad")
    part = get.markers(read_h5ad(tmp_path / "part.h5ad"))
    assert leading(part.groupby("group", observed=True).head(2))["NK"] == {"4", "5"}
    np.testing.assert_allclose(part.query("group == 'B'")["effect"], whole.query("group == '3'")["effect"])
    adata.obs["relevance_island"] = adata.obs["relevance_island"].replace("B", "T")
    assert list(get.markers(adata)["group"].unique()) == ["1", "2", "3"]


def test_what_cannot_be_answered_says_what_to_do():
    adata = archipelago([300])
    with pytest.raises(ValueError, match=r"Run gpurel\.tl\.gene_relevance first"):
        get.markers(adata)
    adata.obs["relevance_island"] = "mine"
    with pytest.raises(ValueError, match="would be lost"):
        tl.gene_relevance(adata)
    tl.gene_relevance(adata, key_added="other")
    with pytest.raises(ValueError, match=r"one piece.*Pass groupby"):
        get.markers(adata, key="other")
    with pytest.raises(ValueError, match=r"use_raw has no effect.*groupby='other_island'"):
        get.markers(adata, key="other", use_raw=False)


def test_a_result_of_format_1_is_drawn_without_islands():
    adata = read_h5ad(Path(__file__).parents[1] / "annotated" / "format_1.h5ad")
    axes = gpurel.pl.overview(adata, n_panels=1, show=False)
    assert len(axes) == 4
    plt.close(axes[0].figure.figure)
    for function in get.markers, tl.gene_modules:
        with pytest.raises(ValueError, match=r"Run tl\.gene_relevance again"):
            function(adata)


def assert_classic_markers(adata, cell_types, classic):
    """Some island that holds a third of the type's cells has each of its genes among its first ten."""
    tl.gene_relevance(adata)
    found = leading(get.markers(adata, n_genes=10))
    shares = pd.crosstab(adata.obs[cell_types], adata.obs["relevance_island"], normalize="index")
    for name, genes in classic.items():
        assert genes <= set().union(*(found[island] for island in shares.columns[shares.loc[name] > 1 / 3])), name


def test_the_demo_s_islands_have_the_classic_markers():
    classic = {"CD4+/CD25 T Reg": {"CD3D", "CD3E"}, "CD19+ B": {"CD79A", "MS4A1"}, "Dendritic": {"FCER1A", "LYZ"}}
    assert_classic_markers(scanpy.datasets.pbmc68k_reduced(), "bulk_labels", classic)


def test_kang_s_islands_have_the_classic_markers(real_data):
    classic = {"CD4+ T cells": {"CD3D"}, "B": {"CD79A", "MS4A1"}, "CD14+ Monocytes": {"CD14"}}
    assert_classic_markers(read_h5ad(real_data / "kang2018_pbmc.h5ad"), "cell_type", classic)
