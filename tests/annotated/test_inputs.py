"""What the AnnData level reads: matrices, embeddings and graphs, in every form."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import gpurel
from gpurel import _anndata, get, tl
from gpurel._neighbors import check_graph


def expected(X, coords, **options):
    return gpurel.gene_relevance(X, coords, backend="cpu", **options)


def neighbor_sets(adata, key=None):
    neighbors = check_graph(_anndata.find_graph(adata, key, "cpu")(), adata.n_obs)(np)
    return [set(row) - {-1} for row in neighbors.tolist()]


def stored_sets(graph):
    return [set(row.tolist()) - {cell} for cell, row in enumerate(np.split(graph.indices, graph.indptr[1:-1]))]


@pytest.mark.parametrize("method", ["regression", "paper", "destiny"])
def test_stores_what_the_array_level_returns(adata, method):
    tl.gene_relevance(adata, method=method, cutoff=5, backend="cpu")
    result = expected(adata.X, adata.obsm["X_umap"], method=method, cutoff=5)
    assert_array_equal(adata.var["relevance"], result.global_relevance)
    assert_array_equal(adata.var["relevance_pvalue"], result.p_values)
    assert_array_equal(adata.var["relevance_fdr"], result.fdr)
    assert_array_equal(adata.obsm["relevance_top_genes"], result.top_genes)
    assert_array_equal(adata.obsm["relevance_top_norms"], result.top_norms)
    stored = _anndata.load_relevance(adata, backend="cpu")
    assert_array_equal(stored.derivatives([7, 3]), result.derivatives([7, 3]))
    assert_array_equal(stored.relevance_map([0, 1, 2], 2), result.relevance_map([0, 1, 2], 2))


def test_an_unmasked_matrix_is_not_copied(adata):
    assert _anndata.find_expression(adata).matrix.storage.container is adata.X
    assert _anndata.find_expression(adata, mask_var=np.ones(60, bool)).matrix.genes is None


def test_layer_and_raw_follow_scanpy(adata):
    adata.raw = adata.copy()
    adata.layers["other"] = adata.X * 2
    assert _anndata.find_expression(adata).matrix.storage.container is adata.raw.X
    assert _anndata.find_expression(adata, use_raw=False).matrix.storage.container is adata.X
    assert _anndata.find_expression(adata, layer="other").matrix.storage.container is adata.layers["other"]


def test_masked_genes_get_nan_and_top_genes_index_var(adata):
    mask = np.arange(60) % 3 > 0
    adata.var["chosen"] = mask
    tl.gene_relevance(adata, mask_var="chosen", depth=False, backend="cpu")  # Depth would count all genes.
    result = expected(adata.X[:, mask], adata.obsm["X_umap"])
    assert_array_equal(adata.var["relevance"][mask], result.global_relevance)
    assert adata.var["relevance"][~mask].isna().all()
    assert_array_equal(adata.obsm["relevance_top_genes"], np.append(np.flatnonzero(mask), -1)[result.top_genes])
    assert_array_equal(_anndata.load_relevance(adata).top_genes, result.top_genes)
    with pytest.raises(ValueError, match=r"not analysed.*mask_var"):
        get.derivatives(adata, adata.var_names[0])


def test_raw_with_more_genes(adata):
    whole = expected(adata.X, adata.obsm["X_umap"]).global_relevance
    adata.raw = adata
    adata = adata[:, 40:10:-1].copy()
    tl.gene_relevance(adata, backend="cpu")
    assert_array_equal(adata.var["relevance"], whole[40:10:-1])
    assert_array_equal(get.relevance(adata).set_index("gene")["relevance"][adata.raw.var_names], whole)
    adata.var["late"] = np.arange(30) < 12
    for mask in ("late", adata.var["late"]):
        assert_array_equal(_anndata.find_expression(adata, mask_var=mask).columns, range(29, 41))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("use_raw", [False, True])
def test_duplicate_gene_names(adata, use_raw):
    adata.var_names = ["twin", "twin", *adata.var_names[2:]]
    adata.raw = adata
    tl.gene_relevance(adata, use_raw=use_raw, backend="cpu")
    relevance = expected(adata.X, adata.obsm["X_umap"]).global_relevance
    assert_array_equal(adata.var["relevance"], relevance)
    assert sorted(get.relevance(adata).query("gene == 'twin'")["relevance"]) == sorted(relevance[:2])
    with pytest.raises(ValueError, match=r"2 genes are named 'twin'.*make_unique"):
        get.derivatives(adata, "twin")
    assert len(get.derivatives(adata, [0, 1])) == 1200


def test_a_view_becomes_its_own_anndata(adata):
    view = adata[:400, 5:]
    with pytest.warns(anndata.ImplicitModificationWarning):
        tl.gene_relevance(view, backend="cpu")
    assert_array_equal(view.var["relevance"], expected(adata.X[:400, 5:], adata.obsm["X_umap"][:400]).global_relevance)
    assert len(get.relevance(view)) == 55
    assert "relevance" not in adata.var
    assert "relevance" not in adata.uns


@pytest.mark.parametrize("mask", [None, np.arange(60) % 3 > 0], ids=["all", "masked"])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_matrix.toarray])
@pytest.mark.parametrize("lazy", [False, True])
def test_matrices_on_disk(adata, tmp_path, layout, mask, lazy):
    adata.X = layout(adata.X)
    adata.obs["half"] = np.arange(600) % 2 == 0
    adata.obsp["distances"] = sparse.random(600, 600, 0.02, "csr", random_state=0)
    adata.write_h5ad(path := tmp_path / "data.h5ad")
    on_disk = anndata.experimental.read_lazy(path) if lazy else anndata.read_h5ad(path, backed="r")
    tables = []
    for each in (adata, on_disk):
        tl.gene_relevance(each, method="paper", mask_var=mask, backend="cpu")
        tl.compare_conditions(each, "half", mask_var=mask, backend="cpu")
        gene = _anndata.load_relevance(each).expression(adata.var_names[4])
        tables.append([get.relevance(each, "half"), get.derivatives(each, [3, 1]), get.compare_conditions(each)])
        assert_array_equal(gene, sparse.csr_matrix(adata.X)[:, 4].toarray()[:, 0])
    for first, second in zip(*tables, strict=True):
        pd.testing.assert_frame_equal(first, second, atol=1e-4, check_dtype=False, check_categorical=False)


@pytest.mark.parametrize("dense", [False, True])
def test_device_matrix_with_host_graph_and_embedding(cupy, dense):
    from cupyx.scipy.sparse import csr_matrix

    host = gpurel.datasets.branching(150, 20).to_anndata()
    host.obsp["distances"] = sparse.random(150, 150, 0.05, "csr", random_state=0)
    host.obs["half"] = np.arange(150) % 2
    device = host.copy()
    device.X = cupy.asarray(host.X.toarray()) if dense else csr_matrix(host.X)
    for each, backend in ((host, "cpu"), (device, "gpu")):
        tl.gene_relevance(each, mask_var=np.arange(20) > 1, n_tiles=16, backend=backend)
        tl.compare_conditions(each, "half", backend=backend)
    assert type(device.obsm["relevance_top_genes"]) is np.ndarray
    assert_allclose(device.var["relevance"], host.var["relevance"], atol=0.02)
    assert_allclose(device.uns["conditions"]["genes"]["pvalue"], host.uns["conditions"]["genes"]["pvalue"], rtol=1e-4)
    on_gpu, on_cpu = _anndata.load_relevance(device, backend="gpu"), _anndata.load_relevance(host, backend="cpu")
    assert_array_equal(on_gpu.expression(3), on_cpu.expression(3))
    assert_allclose(on_gpu.derivatives([3, 0]), on_cpu.derivatives([3, 0]), atol=1e-4)
    assert (on_gpu.relevance_map([0, 1, 2], 2) == on_cpu.relevance_map([0, 1, 2], 2)).mean() > 0.97


@pytest.mark.parametrize("key", ["X_umap", "umap"])
@pytest.mark.parametrize("basis", ["X_umap", "umap"])
def test_both_styles_of_key(adata, key, basis):
    adata.obsm[key] = adata.obsm.pop("X_umap")
    found = _anndata.find_embedding(adata, basis)
    assert (found.key, found.axis_labels, found.weights, found.y_down) == (key, ["UMAP1", "UMAP2"], None, False)


@pytest.mark.parametrize(("key", "nested"), [("X_diffmap", False), ("diffmap", True), ("custom", True)])
def test_diffusion_maps_skip_the_steady_state_and_are_weighted(adata, key, nested):
    adata.obsm[key] = columns = np.column_stack([np.linspace(0, 1, 600), adata.obsm["X_umap"], adata.obs["time"]])
    values = np.array([1, 0.9, 0.5, 0.2])
    adata.uns.update({key: {"evals": values}} if nested else {"diffmap_evals": values})
    tl.gene_relevance(adata, key.removeprefix("X_"), backend="cpu")
    assert_array_equal(
        adata.obsm["relevance_top_norms"], expected(adata.X, columns[:, 1:3], weights=[0.9, 0.5]).top_norms
    )
    assert _anndata.load_relevance(adata).axis_labels == ["DC1", "DC2"]
    assert_array_equal(_anndata.find_embedding(adata, key, 3).weights, [0.9, 0.5, 0.2])
    assert_array_equal(_anndata.find_embedding(adata, key, [3, 1]).coords, columns[:, [3, 1]])


def test_a_table_of_tissue_coordinates(adata):
    x, y = adata.obsm["X_umap"].T
    adata.obsm["spatial"] = pd.DataFrame({"x": x, "y": y, "slide": "a"}, adata.obs_names)
    tl.gene_relevance(adata, "spatial", backend="cpu")
    stored = _anndata.load_relevance(adata)
    assert (stored.axis_labels, stored.y_down) == (["x", "y"], True)
    assert_array_equal(stored.coords, adata.obsm["X_umap"])
    with pytest.raises(TypeError, match="'slide'"):
        tl.gene_relevance(adata, "spatial", dims=3)


@pytest.fixture(scope="module")
def pbmc():
    return sc.datasets.pbmc68k_reduced()


def test_pbmc68k_reduced(pbmc):
    result = tl.gene_relevance(pbmc, copy=True, backend="cpu")
    assert "relevance" not in pbmc.uns
    assert_array_equal(result.var["relevance"], expected(pbmc.raw.X, pbmc.obsm["X_umap"]).global_relevance)
    assert neighbor_sets(result) == stored_sets(pbmc.obsp["distances"])
    assert get.relevance_map(result, smoothing=2).notna().mean() > 0.9


@pytest.mark.parametrize(
    "options", [{}, {"transformer": "sklearn"}, {"method": "gauss"}, {"key_added": "mine"}], ids=str
)
def test_scanpy_graphs_are_read_and_left_alone(pbmc, options):
    adata = anndata.AnnData(pbmc.raw.X, obsm={key: pbmc.obsm[key] for key in ("X_pca", "X_umap")})
    sc.pp.neighbors(adata, **options)
    key = options.get("key_added")
    graph = adata.obsp[f"{key}_distances" if key else "distances"]
    before = graph.indices.copy(), graph.data.copy()
    tl.gene_relevance(adata, method="paper", neighbors_key=key, backend="cpu")
    assert neighbor_sets(adata, key) == stored_sets(graph)
    assert_array_equal((graph.indices, graph.data), before)
    ragged = adata[::2].copy()
    assert neighbor_sets(ragged, key) == stored_sets(graph[::2][:, ::2])


def test_dense_graphs_and_components_give_the_twenty_nearest(pbmc):
    adata = anndata.AnnData(pbmc.raw.X, obsm={"pca": pbmc.obsm["X_pca"]})
    distances = cdist(adata.obsm["pca"], adata.obsm["pca"])
    nearest = [set(row) for row in distances.argsort(axis=1)[:, 1:21].tolist()]
    assert neighbor_sets(adata) == nearest
    del adata.obsm["pca"]
    assert _anndata.find_graph(adata) is None
    adata.obsp["connectivities"] = 1 / (1 + distances)
    assert neighbor_sets(adata) == nearest
    sc.pp.neighbors(adata := pbmc.copy(), method="gauss", knn=False)
    assert neighbor_sets(adata) == nearest


def test_a_graph_kept_in_uns(adata):
    graph = sparse.random(600, 600, 0.02, "csr", random_state=0)
    adata.uns["neighbors"] = {"distances": graph}
    assert neighbor_sets(adata) == stored_sets(graph)


def test_the_regression_does_not_search_for_neighbours(adata):
    adata.obsm["X_pca"] = np.full((600, 5), np.nan)
    tl.gene_relevance(adata, backend="cpu")
    with pytest.raises(ValueError, match="NaN"):
        tl.gene_relevance(adata, method="paper", backend="cpu")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "umpa"}, "Did you mean 'umap'"),
        ({"dims": 3}, "numbered 0 to 1"),
        ({"dims": [0, 0]}, "different columns"),
        ({"layer": "count"}, "Did you mean 'counts'"),
        ({"use_raw": True}, "adata.raw is empty"),
        ({"use_raw": True, "layer": "counts"}, "Pass one"),
        ({"mask_var": "drivre"}, "Did you mean 'driver'"),
        ({"mask_var": np.zeros(60, bool)}, "no genes"),
        ({"mask_var": np.arange(60)}, "60 booleans"),
        ({"mask_var": [True]}, "60 booleans"),
        ({"neighbors_key": "mine"}, "scanpy.pp.neighbors"),
        ({"key_added": "umap"}, "would be lost"),
        ({"key_added": "a/b"}, "slash"),
    ],
)
def test_bad_arguments_say_what_to_do_and_write_nothing(adata, options, message):
    adata.layers["counts"], adata.uns["umap"] = adata.X, {"params": {}}
    before = repr(adata)
    with pytest.raises(ValueError, match=message):
        tl.gene_relevance(adata, **options)
    assert repr(adata) == before
