"""What is stored survives files, and stays right or says that it is stale."""

from pathlib import Path

import anndata
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from gpurel import _anndata, get, pl, tl
from gpurel._anndata import StaleError


def by_gene(adata, **options):
    return get.relevance(adata, **options).set_index("gene").sort_index()


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_results_survive_a_file(analysed, tmp_path, suffix):
    analysed.obs["half"] = np.arange(600) % 2
    tl.compare_conditions(analysed, "half")
    getattr(analysed, f"write_{suffix}")(tmp_path / f"data.{suffix}")
    read = getattr(anndata, f"read_{suffix}")(tmp_path / f"data.{suffix}")
    for table in (get.relevance, get.derivatives, get.compare_conditions):
        assert_frame_equal(table(read), table(analysed), check_dtype=False)


def test_a_file_of_format_1_opens():
    """Its genes are x, 2y and a constant, on a 10 × 10 grid, with a cutoff of 1. Never rewrite it."""
    adata = anndata.read_h5ad(Path(__file__).with_name("format_1.h5ad"))
    table = get.relevance(adata)
    assert table[["gene", "relevance"]].to_numpy().tolist() == [["up", 1], ["right", 0], ["flat", 0]]
    assert_allclose(get.derivatives(adata, "up")[["d_UMAP1", "d_UMAP2"]], np.tile([0, 2], (100, 1)), atol=1e-4)
    assert set(get.compare_conditions(adata)["gene"]) == {"up", "right", "flat"}


def test_format_1_keeps_its_far_cells_near_copies_and_unequal_axes():
    """Written by the first release, with the derivatives that it gave in `obsm["derivatives"]`. Never rewrite it."""
    adata = anndata.read_h5ad(Path(__file__).with_name("format_1_odd.h5ad"))
    assert np.abs(adata.obsm["derivatives"]).max() > 0
    assert_allclose(
        get.derivatives(adata, "0")[["d_UMAP1", "d_UMAP2"]], adata.obsm["derivatives"], rtol=1e-3, atol=1e-6
    )


def test_a_newer_format_is_refused(analysed):
    analysed.uns["relevance"]["format_version"] = 3
    with pytest.raises(ValueError, match=r"format version 3.*Upgrade"):
        get.relevance(analysed)


@pytest.mark.parametrize("rerun", [False, True])
def test_an_interruption_while_writing_undoes_everything(adata, monkeypatch, rerun):
    if rerun:
        tl.gene_relevance(adata, cutoff=3)
    before = adata.copy()

    class Interrupting(dict):
        armed = True

        def __setitem__(self, key, value):
            super().__setitem__(key, value)
            if self.armed:
                self.armed = False
                raise KeyboardInterrupt

    monkeypatch.setattr(adata, "uns", Interrupting(adata.uns))
    with pytest.raises(KeyboardInterrupt):
        tl.gene_relevance(adata)
    assert repr(adata) == repr(before)
    assert_frame_equal(adata.var, before.var)
    assert all(np.array_equal(adata.obsm[key], before.obsm[key]) for key in before.obsm)
    assert not rerun or adata.uns["relevance"]["params"]["cutoff"] == 3


def test_reordered_and_renamed_cells_and_genes(analysed):
    rng = np.random.default_rng(0)
    cells, genes = rng.permutation(600), rng.permutation(60)
    changed = analysed[cells, genes].copy()
    changed.var_names, changed.obs_names = changed.var_names.str.upper(), changed.obs_names.str.upper()
    assert_frame_equal(by_gene(changed).rename(str.lower), by_gene(analysed))
    before, after = _anndata.load_relevance(analysed), _anndata.load_relevance(changed)
    assert_allclose(after.derivatives(), before.derivatives(genes, cells), atol=1e-4)


def test_filtered_genes_keep_their_values(analysed):
    fewer = analysed[:, 1::2].copy()
    assert_frame_equal(by_gene(fewer), by_gene(analysed).loc[sorted(fewer.var_names)])
    assert_allclose(get.derivatives(fewer)["norm"], get.derivatives(analysed, fewer.var_names)["norm"], atol=1e-5)
    del fewer.var["relevance_index"]
    assert_frame_equal(by_gene(fewer), by_gene(analysed).loc[sorted(fewer.var_names)])
    fewer.var_names = fewer.var_names.str.upper()
    with pytest.raises(StaleError, match="none of its genes"):
        get.relevance(fewer)


def test_a_subset_of_cells_keeps_its_tables_derivatives_and_map(analysed):
    mask = (analysed.obs["branch"] == "branch1").to_numpy()
    subset, genes = analysed[mask], get.relevance(analysed, cells=mask, n_genes=3)["gene"]
    assert_array_equal(get.relevance(subset)["relevance"], get.relevance(analysed, cells=mask)["relevance"])
    assert_frame_equal(get.derivatives(subset), get.derivatives(analysed, cells=mask))
    assert_array_equal(get.relevance_map(subset, genes).cat.codes, get.relevance_map(analysed, genes).cat.codes[mask])
    assert subset.is_view


def test_with_eq_2_a_subset_of_cells_has_tables_and_a_map_but_no_derivatives(adata):
    tl.gene_relevance(adata, method="paper")
    subset = adata[adata.obs["branch"] == "branch1"]
    genes = get.relevance(subset, n_genes=3)["gene"]
    with pytest.warns(UserWarning, match="stored top genes"):
        labels = get.relevance_map(subset, genes, smoothing=0).dropna()
    assert len(labels) > 100
    assert_array_equal(labels, get.relevance_map(adata, genes, smoothing=0)[labels.index])
    with pytest.warns(UserWarning, match="stored top genes"):
        assert get.relevance_map(subset, genes, smoothing=2).notna().sum() >= len(labels)
    with pytest.raises(StaleError, match=r"600 cells.*whole AnnData"):
        get.derivatives(subset)


@pytest.mark.parametrize("cells", [slice(None), slice(100)])
@pytest.mark.parametrize("change", [np.flipud, np.negative, np.fliplr])
def test_a_new_embedding_is_noticed(analysed, cells, change):
    changed = analysed[cells].copy()
    changed.obsm["X_umap"] = change(changed.obsm["X_umap"]).copy()
    with pytest.raises(StaleError, match=r"X_umap.*changed.*Run gpurel.tl.gene_relevance again"):
        get.relevance(changed)


@pytest.mark.parametrize("uns_merge", ["first", "same"])
def test_separate_runs_cannot_be_concatenated(adata, uns_merge):
    parts = [tl.gene_relevance(adata[half::2], copy=True) for half in (0, 1)]
    with pytest.raises(StaleError):
        get.relevance(anndata.concat(parts, merge="first", uns_merge=uns_merge))


@pytest.mark.filterwarnings("ignore:Observation names")
def test_cells_resampled_to_the_same_number_get_their_own_shares(analysed):
    cells = np.random.default_rng(0).choice(300, 600)
    assert_allclose(by_gene(analysed[cells])["relevance"], by_gene(analysed, cells=cells)["relevance"])


def test_the_stored_fit_needs_no_matrix(analysed):
    tables = get.relevance, get.derivatives, lambda adata: get.relevance_map(adata).to_frame()
    before = [table(analysed) for table in tables]
    assert before[1]["norm"].max() > 0
    analysed.X = None
    for table, expected in zip(tables, before, strict=True):
        assert_frame_equal(table(analysed), expected)
    for plot in (pl.overview, pl.relevance_map, pl.differential_map):
        plot(analysed, show=False)
    pyplot.close("all")


@pytest.mark.parametrize("change", [lambda X: 2 * X, lambda X: X[::-1]])
def test_eq_2_notices_a_changed_matrix_and_tries_no_other(adata, change):
    tl.gene_relevance(adata, method="paper")
    table = get.relevance(adata)
    adata.layers["old"], adata.X = adata.X, change(adata.X)
    assert_frame_equal(get.relevance(adata), table)
    with pytest.raises(StaleError, match=r"adata\.X"):
        get.derivatives(adata)


def test_a_new_graph_is_noticed_by_the_methods_that_used_it(adata):
    adata.obsp["distances"] = sparse.random(600, 600, 0.03, "csr", random_state=0)
    tl.gene_relevance(adata, method="paper")
    adata.obsp["distances"] = sparse.random(600, 600, 0.03, "csr", random_state=1)
    with pytest.raises(StaleError, match="neighbours"):
        get.derivatives(adata)
