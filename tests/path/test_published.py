import anndata
import numpy as np
import pytest
import scanpy as sc

import gpurel
from gpurel._path import parse_path

pytestmark = pytest.mark.filterwarnings("error:.*of the path")


def log_normalised(file):
    adata = anndata.read_h5ad(file)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def ranks(adata):
    return {gene: rank for rank, gene in enumerate(gpurel.get.path(adata)["gene"], 1)}


def test_the_papers_erythroid_genes(real_data):
    adata = log_normalised(real_data / "paul15.h5ad")
    lines = [f"{x:g},{y:g}" for x, y in adata.uns["slowmoman_path_pixels"]]
    exported = "\n".join(["Copy Path Coordinates Below:", *lines])
    placed = parse_path(exported, adata.obsm["X_umap_slowmoman"]).points
    np.testing.assert_allclose(placed, adata.uns["slowmoman_path_umap"], atol=1e-4)
    gpurel.tl.path_ranking(adata, exported, "umap_slowmoman", score="fft")
    rank = ranks(adata)
    assert max(rank["Apoe"], rank["Cpox"], rank["Hba-a2"]) <= 20
    assert rank["Car2"] <= 35
    assert abs(rank["Cited4"] - 76) <= 10


@pytest.mark.parametrize(("score", "width"), [("fft", None), ("fft", 150), ("trend", 150)])
def test_a_path_back_and_forth_over_two_cortex_layers_finds_their_markers(real_data, score, width):
    adata = log_normalised(real_data / "visium_dlpfc_151510.h5ad")
    zigzag = [[100, 5900], [600, 4900], [600, 6400], [1400, 5400], [1300, 6600], [2500, 6100]]
    gpurel.tl.path_ranking(adata, zigzag, "spatial", score=score, width=width)
    layers = adata.obs["layer"][gpurel.get.path_cells(adata)["cell"]]
    assert layers.isin(["WM", "Layer6"]).mean() > 0.8
    myelin = {"MBP", "PLP1", "MOBP", "CNP", "TF", "MAG", "CLDN11"}
    assert len(myelin & set(list(ranks(adata))[:20])) >= 3


@pytest.mark.parametrize("through_clusters", [False, True])
def test_red_cells_genes_lead_a_trend_in_their_known_order(real_data, through_clusters):
    adata = anndata.read_h5ad(real_data / "paul15.h5ad")
    clusters = {"path": ["7MEP", "6Ery", "5Ery", "4Ery", "3Ery", "2Ery", "1Ery"], "groupby": "paul15_clusters"}
    given = clusters if through_clusters else {"path": adata.uns["slowmoman_path_umap"]}
    gpurel.tl.path_ranking(adata, basis="umap_slowmoman", **given)
    table = gpurel.get.path(adata).set_index("gene")
    assert {"Apoe", "Car2", "Cpox", "Hmbs", "Rhd", "Hba-a2"} <= set(table.index[:20])
    assert table["fdr"][:20].max() < 0.05
    assert table["onset"][["Klf1", "Cpox", "Hmbs", "Hba-a2"]].is_monotonic_increasing
    assert table["direction"][["Gata2", "Apoe"]].max() < -0.5
