"""Raw counts in an AnnData on disk, through the tools and back."""

import anndata
import numpy as np
import pytest
import scanpy as sc
from scipy import sparse

import gpurel
from gpurel import _anndata, get, tl
from gpurel._data import disk, memory
from tests.samples import assert_close
from tests.scale.containers import LAYOUTS, counts_of, dask_array, on_disk

PATH = [[0, 0], [-1.4, 4.7], [-2, 8]]


@pytest.fixture
def counts():
    adata = gpurel.datasets.branching(400, 60).to_anndata()
    adata.X = counts_of(adata.X.toarray()).astype(np.float32)
    adata.var["chosen"] = np.arange(60) % 3 > 0
    adata.obs["half"] = np.where(np.arange(400) % 2, "odd", "even")
    return adata


def normalise(adata):
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def analyse(adata, **options):
    options |= {"mask_var": "chosen", "backend": "cpu"}
    tl.gene_relevance(adata, n_tiles=32, memory_limit="1GB", **options)
    tl.path_ranking(adata, PATH, n_points=64, **options)
    tl.compare_conditions(adata, "half", **options)


def read_back(adata):
    stored, path = _anndata.load_relevance(adata, backend="cpu"), _anndata.load_path_ranking(adata, backend="cpu")
    found = stored.top_norms, stored.derivatives([9, 2]), stored.expression(4), path.profiles(np.array([7, 1]))
    return [*found, get.compare_conditions(adata).sort_values("gene")["shift"].to_numpy()]


def reopened(adata, folder, how):
    file = folder / ("cells.zarr" if "zarr" in how else "cells.h5ad")
    adata.write_zarr(file) if "zarr" in how else adata.write_h5ad(file)
    if how == "backed":
        return anndata.read_h5ad(file, "r")
    dask_array()
    return anndata.experimental.read_lazy(file)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("how", ["backed", "lazy h5ad", "lazy zarr"])
def test_counts_on_disk_give_what_scanpy_s_normalisation_gives(counts, tmp_path, layout, how):
    analyse(wanted := normalise(counts.copy()))
    counts.X = LAYOUTS[layout](counts.X)
    analyse(found := reopened(counts, tmp_path, how), normalize=True)
    for pair in zip(read_back(found), read_back(wanted), strict=True):
        assert_close(*map(np.asarray, pair), 2e-3)


def test_results_outlive_a_file_and_normalising_in_place(counts, tmp_path):
    analyse(counts, normalize=True)
    wanted = read_back(counts)
    for adata in (reopened(counts, tmp_path, "backed"), normalise(counts)):
        for pair in zip(read_back(adata), wanted, strict=True):
            assert_close(*map(np.asarray, pair), 2e-3)


def test_dropping_genes_changes_the_totals_and_is_noticed(counts):
    tl.gene_relevance(counts, method="paper", normalize=True, backend="cpu")
    with pytest.raises(_anndata.StaleError):
        _anndata.load_relevance(counts[:, :30].copy()).derivatives([0])


def test_a_graph_may_be_on_disk(counts, tmp_path):
    graph = gpurel.datasets.branching(400, 400, values_per_cell=60).X
    found = []
    for counts.obsp["distances"] in (graph, on_disk(graph, tmp_path)):
        found.append(tl.gene_relevance(counts, method="paper", backend="cpu") or counts.var["relevance"].copy())
    np.testing.assert_array_equal(*found)


def test_a_stored_result_reads_the_matrix_again_within_its_memory_limit(tmp_path, monkeypatch):
    adata = gpurel.datasets.branching(4000, 500).to_anndata()
    adata.X = sparse.csr_matrix(adata.X.toarray() + 1)
    tl.gene_relevance(adata, method="paper", n_tiles=16, memory_limit="8MB", backend="cpu")
    adata.write_h5ad(tmp_path / "result.h5ad")
    stored = _anndata.load_relevance(anndata.read_h5ad(tmp_path / "result.h5ad", backed="r"), backend="cpu")
    assert stored.params["memory_limit"] == 8_000_000
    sizes, read = [], disk._read

    def measured(array, span, buffer):
        sizes.append(span.stop - span.start)
        return read(array, span, buffer)

    monkeypatch.setattr(disk, "_read", measured)
    np.testing.assert_array_equal(stored.expression(7), adata.X[:, 7].toarray()[:, 0])
    stored.derivatives([7])
    counts = on_disk(adata.X.ceil(), tmp_path)
    gpurel.gene_relevance(counts, adata.obsm["X_umap"], n_tiles=16, normalize=True, memory_limit="8MB", backend="cpu")
    assert 0 < max(sizes) * memory.VALUE_BYTES <= 8_000_000
