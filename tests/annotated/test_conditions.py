"""The comparison of conditions, against plain statements of it and planted truth."""

import itertools
import re
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse, stats

import gpurel
from benchmarks.replicates import simulate
from gpurel import StaleError, _anndata, get, tl
from gpurel._conditions import compute, relevance
from tests.scale.containers import in_dask, on_disk


def compared(adata, condition="condition", **options):
    tl.compare_conditions(adata, condition, **{"backend": "cpu", **options})
    return get.compare_conditions(adata).set_index("gene").loc[adata.var_names]


def square(n_cells=2400, n_genes=24, n_samples=8, donor_sd=0.1, seed=0):
    """Noise on the unit square, with a gradient in every gene. Samples i and i + n/2 come from one donor."""
    rng = np.random.default_rng(seed)
    xy, sample = rng.random((n_cells, 2)), np.arange(n_cells) % n_samples
    X = 5 + xy @ rng.normal(size=(2, n_genes)) + rng.normal(0, 0.5, (n_cells, n_genes))
    X += rng.normal(0, donor_sd, (n_samples, n_genes))[sample]
    obs = {
        "sample": sample.astype(str),
        "person": (sample % (n_samples // 2)).astype(str),
        "condition": np.where(sample < n_samples // 2, "control", "treated"),
    }
    adata = anndata.AnnData(
        X.astype(np.float32), pd.DataFrame(obs, np.arange(n_cells).astype(str)), obsm={"X_umap": xy}
    )
    return adata, *xy.T, sample >= n_samples // 2


def with_changes(**options):
    """Gene 0 rises by 1 everywhere, and gene 1 falls by 1.5 in the upper right corner."""
    adata, x, y, treated = square(**options)
    adata.X[treated, 0] += 1
    adata.X[treated & (x > 0.6) & (y > 0.6), 1] -= 1.5
    return adata


def assert_same(table, wanted, tolerance=1e-3):
    columns = ["change", "shift", "local_shift", "effect", "pvalue", "local_fdr"]
    assert_frame_equal(table[columns], wanted[columns], rtol=20 * tolerance, atol=tolerance, check_dtype=False)


@pytest.mark.parametrize(("sample_key", "donor_sd"), [("auto", 0.1), (None, 0)])
def test_overall_and_local_changes_are_told_apart_and_placed(sample_key, donor_sd):
    adata = with_changes(donor_sd=donor_sd)
    table = compared(adata, sample_key=sample_key)
    assert table["change"].tolist() == ["overall", "local", *["none"] * 22]
    assert set(table["unit"]) == {"samples" if sample_key else "cells"}
    overall, local = table.iloc[0], table.iloc[1]
    assert overall["shift"] == pytest.approx(1, abs=0.2)
    assert overall["shift_fdr"] < 0.05 < overall["local_fdr"]
    assert np.isnan(overall["local_shift"])
    assert_allclose(local[["region_UMAP1", "region_UMAP2", "region_share"]].astype(float), [0.8, 0.8, 0.16], atol=0.1)
    cells, corner = get.condition_map(adata, "1"), (adata.obsm["X_umap"] > 0.6).all(axis=1)
    assert (cells["in_region"] == corner).mean() > 0.9
    assert local["local_shift"] == pytest.approx(-1.5 * corner[cells["in_region"]].mean(), abs=0.15)
    planted = pd.Series(-1.5 * corner).groupby(adata.obsm["conditions_tiles"][:, 0]).transform("mean")
    assert local["effect"] == pytest.approx(planted.std(), abs=0.04)
    assert np.corrcoef(cells["difference"], planted)[0, 1] > 0.95
    assert cells["difference"].mean() == pytest.approx(local["shift"], abs=0.02)
    assert get.compare_conditions(adata)["gene"][:2].tolist() == ["0", "1"]


@pytest.mark.parametrize("paired", [False, True])
def test_a_lone_gene_in_one_group_gets_the_t_test_on_the_samples_means(paired):
    adata, *_ = square(n_genes=1, n_cells=8000, donor_sd=1)
    adata.obs["all"] = "cells"
    means = adata.to_df().groupby(adata.obs["sample"].to_numpy()).mean().to_numpy()[:, 0]
    table = compared(adata, groupby="all", covariates="person" if paired else None)
    assert table["shift"].item() == pytest.approx(means[4:].mean() - means[:4].mean(), abs=1e-5)
    wanted = (stats.ttest_rel if paired else stats.ttest_ind)(means[4:], means[:4]).pvalue
    assert table["pvalue"].item() == pytest.approx(wanted, rel=0.03)


def test_on_cells_one_group_gets_the_analysis_of_covariance():
    adata, x, _, treated = square(donor_sd=0.02)
    adata.obs["all"], adata.obs["score"] = "cells", x + 0.3 * treated
    design = np.column_stack([np.ones(len(x)), adata.obs["score"], treated])
    solution, squares, *_ = np.linalg.lstsq(design, adata.X.astype(np.float64))
    errors = np.sqrt(squares / (len(x) - 3) * np.linalg.inv(design.T @ design)[2, 2])
    table = compared(adata, groupby="all", sample_key=None, covariates="score")
    assert_allclose(table["shift"], solution[2], atol=1e-4)
    assert_allclose(stats.t.isf(table["pvalue"] / 2, len(x) - 2), np.abs(solution[2] / errors), rtol=0.01, atol=0.01)


def test_samples_that_differ_are_no_effect_of_the_condition():
    adata, *_ = square(n_genes=80, donor_sd=0.3)
    assert not compared(adata)["significant"].any()
    assert compared(adata, sample_key=None)["significant"].mean() > 0.5


def test_many_samples_of_few_cells():
    table = compared(with_changes(n_samples=400))
    assert table["significant"].iloc[:2].all()
    assert table["shift"].iloc[0] == pytest.approx(1, abs=0.1)


def test_too_many_groups_and_samples_are_refused():
    adata, *_ = square(6000, n_samples=1000)
    adata.obs["clone"] = (np.arange(6000) % 499).astype(str)
    with pytest.raises(ValueError, match=r"1,000 samples in 499 regions.*fewer groups"):
        tl.compare_conditions(adata, "condition", groupby="clone")


def test_pairs_uncover_what_donors_hide(caplog):
    adata, _, _, treated = square(donor_sd=0.02)
    adata.X += np.random.default_rng(1).normal(0, 1, (4, 24))[adata.obs["person"].astype(int)]
    adata.X[treated, 0] += 0.4
    adata.obs["donor"] = adata.obs["person"]
    assert not compared(adata, sample_key="sample")["significant"].any()
    assert "pass covariates=['donor']" in caplog.text
    paired = compared(adata, sample_key="sample", covariates=["donor"])
    assert paired["significant"].tolist() == [True, *[False] * 23]
    assert_same(compared(adata), paired)
    assert_same(compared(adata, covariates=["donor"]), paired)


def test_several_libraries_of_one_donor_are_no_replicates():
    adata, *_ = square(n_samples=4, donor_sd=0.3)
    adata.obs["donor"], adata.obs["sample"] = adata.obs["sample"], np.arange(adata.n_obs) % 24
    assert compared(adata, sample_key="sample")["significant"].sum() > 5
    assert not compared(adata)["significant"].any()


@pytest.mark.parametrize("sample_key", ["auto", None])
@pytest.mark.parametrize("n_levels", [0, 2, 6])
def test_a_covariate_of_cells_is_adjusted_for(sample_key, n_levels):
    adata, _, _, treated = square(donor_sd=0)
    score = np.random.default_rng(1).random(adata.n_obs) ** np.where(treated, 0.5, 1.5)
    score = np.floor(score * n_levels) / n_levels if n_levels else score
    adata.obs["score"] = score.astype(str) if n_levels else score
    adata.X[:, 0] += 3 * score
    assert compared(adata, sample_key=sample_key)["significant"].iloc[0]
    table = compared(adata, sample_key=sample_key, covariates=["score"])
    assert table["pvalue"].iloc[0] > 0.01
    assert table["shift"].iloc[0] == pytest.approx(0, abs=0.08)


def test_the_fdr_holds_with_four_samples_a_side():
    """The FDR is a mean over experiments. These include ones with half the depth, and with very uneven abundances."""
    false_shares = []
    for seed, options in enumerate([{}, {"depth_ratio": 0.5}, {"abundance_sd": 1.5}] * 2):
        adata = simulate(4000, 300, changed=0.15, fold=3, seed=seed, **options)
        called = compared(adata).assign(planted=adata.var["change"] != 0).query("significant")
        assert called["planted"].sum() >= 10
        assert (called.query("planted")["change"] == "local").mean() > 0.85
        false_shares.append(1 - called["planted"].mean())
    assert np.mean(false_shares) < 0.08


def test_p_values_are_uniform_where_single_samples_fill_whole_cell_types():
    runs = (simulate(2000, 400, changed=0, abundance_sd=3, donor_sd=0.3, seed=seed) for seed in range(4))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        p_values = np.concatenate([compared(adata)["pvalue"] for adata in runs])
    assert 0.02 < (p_values < 0.05).mean() < 0.06


def test_groups_take_the_place_of_regions_where_the_conditions_lie_apart():
    adata = simulate(4000, 200, changed=0.15, fold=3)
    adata.obsm["X_umap"][adata.obs["condition"] == "treated"] += 40
    with pytest.warns(UserWarning, match=r"barely overlap.*integrated.*groupby"):
        tl.compare_conditions(adata, "condition")
    with pytest.raises(ValueError, match=r"do not overlap.*integrated"):
        get.compare_conditions(adata)
    local = compared(adata, groupby="cell_type").query("change == 'local'")
    assert len(local) > 15
    assert (local["region"] == adata.var["cell_type"][local.index]).mean() > 0.9


def two_conditions(share, seed=0):
    adata = gpurel.datasets.branching(4000, 400, seed=seed).to_anndata()
    adata.obs["treated"] = np.random.default_rng(seed).random(4000) < share
    return adata


@pytest.mark.parametrize("share", [0.5, 0.15, 0.85])
def test_a_gene_that_lost_its_gradient_is_uneven_and_a_shifted_one_is_not(share):
    adata = two_conditions(share)
    treated, X = adata.obs["treated"].to_numpy(), adata.X.toarray()
    flattened, shifted = np.argsort(-X.var(axis=0) * adata.var["driver"].to_numpy())[[10, 0]]
    X[treated, flattened] = np.random.default_rng(1).permutation(X[treated, flattened])
    X[treated, shifted] += 2
    adata.X = X
    table = compared(adata, "treated")
    assert np.flatnonzero(table["local_fdr"] < 0.001).tolist() == [flattened]
    assert table["local_fdr"].iloc[shifted] > 0.05
    assert table["difference"].iloc[flattened] < 0
    assert table["shift"].iloc[shifted] == pytest.approx(2, abs=0.1)
    assert table["change"].iloc[shifted] == "overall"


@pytest.mark.parametrize("share", [0.5, 0.05])
@pytest.mark.parametrize("seed", range(3))
def test_a_random_split_shows_nothing(share, seed):
    table = compared(two_conditions(share, seed), "treated")
    assert not table["significant"].any()
    assert (table["pvalue"] < 0.01).mean() <= 0.02


def test_a_change_of_abundance_shows_nothing():
    adata = two_conditions(0.5)
    adata.obs["treated"] = np.random.default_rng(0).random(4000) < 0.05 + 0.9 * adata.obs["time"]
    assert not compared(adata, "treated")["significant"].any()


def test_rare_constant_and_noiseless_genes_show_nothing():
    adata, x, _, _ = square(n_genes=300)
    rng = np.random.default_rng(0)
    adata.X = (rng.random(adata.shape) < rng.uniform(0, 0.01, 300)) * np.float32(2.5)
    adata.X[:, :3] = np.column_stack([0 * x, 0 * x + 1234.567, 100 + 3 * x])
    adata.obs["few"] = rng.random(adata.n_obs) < 0.04
    for condition, sample_key in itertools.product(["condition", "few"], ["auto", None]):
        assert compared(adata, condition, sample_key=sample_key, depth=False)["pvalue"].min() > 1e-3


@pytest.mark.filterwarnings("ignore:.*holds no replicates")
def test_a_section_and_its_turned_copy_do_not_differ():
    one, *_ = square(1200, donor_sd=0)
    one.obsm = {"spatial": one.obsm["X_umap"]}
    turned = one.copy()
    turned.obsm["spatial"] = 1 - one.obsm["spatial"]
    adata = anndata.concat([one, turned], label="library_id", index_unique="-")
    adata.obs = adata.obs[["library_id"]]
    assert not compared(adata, "library_id", basis="spatial")["significant"].any()
    assert compared(adata, "library_id", basis="spatial", library_key=None)["significant"].mean() > 0.8


def test_sections_of_one_condition_each_are_drawn_with_their_own_expression():
    adata, x, _, treated = square(4000, donor_sd=0)
    adata.X[:, 0] = 1 + np.where(treated, 1 + 4 * x, 2 * x)
    compared(adata, library_key="sample")
    axes = gpurel.pl.compare_conditions(adata, "0", return_fig=True).axes[:2]
    control, other = (ax.collections[0] for ax in axes)
    levels = [np.ma.masked_invalid(hexagons.get_array()) for hexagons in (control, other)]
    assert_allclose([(level.min(), level.max()) for level in levels], [(1, 3), (2, 6)], atol=0.25)
    assert (levels[0].mask != levels[1].mask).all()
    assert control.get_clim() == other.get_clim()
    assert [ax.get_ylabel() for ax in axes] == ["control", "treated"]
    assert float(axes[1].get_xlabel().split()[-1]) == pytest.approx(2, abs=0.1)


def test_conditions_within_sections_are_compared_in_each_frame():
    adata, x, _, treated = square(4000, donor_sd=0)
    adata.obs["slide"] = np.where(np.arange(4000) % 16 < 8, "first", "second")
    adata.X[treated & (x < 0.4) & (adata.obs["slide"] == "second"), 0] += 1
    table = compared(adata, library_key="slide")
    assert table["change"].tolist() == ["local", *["none"] * 23]
    assert table["region"].iloc[0] == "second"
    assert table["region_UMAP1"].iloc[0] == pytest.approx(0.2, abs=0.15)  # Half a tile


@pytest.mark.parametrize("place", [np.nan, 100])
def test_cells_without_a_place_among_the_others_are_left_out(place, caplog):
    adata = with_changes()
    wanted = compared(adata[1:].copy())
    adata.obsm["X_umap"][0] = place
    assert_frame_equal(compared(adata), wanted)
    assert "left out" in caplog.text
    assert get.condition_map(adata, 1)["difference"].isna().tolist() == [True, *[False] * 2399]


def test_backends_agree(backend):
    adata = with_changes(n_cells=640, n_genes=6)
    assert_same(compared(adata, covariates="person", backend=backend), compared(adata, covariates="person"))


@pytest.mark.parametrize("how", ["reordered", "csr on disk", "csc on disk", "dask", "panels"])
def test_containers_and_orders_agree(how, tmp_path, monkeypatch):
    adata = simulate(2000, 120, changed=0.2, fold=4)
    wanted = compared(adata)
    if how == "reordered":
        adata = adata[np.random.default_rng(0).permutation(2000)].copy()
    elif how == "dask":
        adata.X = in_dask(adata.X.toarray(), (700, -1), sparse.csr_matrix)
    elif how == "panels":
        monkeypatch.setattr(compute, "_PANEL_BYTES", 300_000)
    else:
        adata.X = on_disk(adata.X.asformat(how[:3]), tmp_path)
    assert wanted["significant"].sum() > 5
    assert_same(compared(adata), wanted)


@pytest.mark.parametrize("mask_var", [None, np.arange(120) < 110])
def test_counts_give_what_their_logarithms_give(mask_var):
    counts = simulate(2000, 120, changed=0.2, fold=4)
    logged = counts.copy()
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    found, wanted = (
        get.compare_conditions(tl.compare_conditions(each, "condition", mask_var=mask_var, copy=True))
        for each in (counts, logged)
    )
    assert_same(found, wanted)
    assert wanted["relevance"].max() > 0.1
    assert_allclose(found["relevance"], wanted["relevance"], atol=0.01)


def test_each_condition_is_compared_as_if_alone_with_the_reference():
    adata = with_changes(n_samples=12)
    adata.obs["dose"], adata.obs["half"] = adata.obs["sample"].astype(int) // 3, adata.obsm["X_umap"][:, 0] > 0.6
    tl.compare_conditions(adata, "dose", groups=[0, 3], reference=1, groupby="half")
    table = get.compare_conditions(adata)
    assert table.drop_duplicates("condition")[["condition", "reference"]].to_numpy().tolist() == [
        ["0", "1"],
        ["3", "1"],
    ]
    alone = compared(adata[adata.obs["dose"].isin([1, 3])].copy(), "dose", groupby="half")
    assert_same(table.query("condition == '3'").set_index("gene").loc[adata.var_names], alone)
    assert get.condition_map(adata, 0, 3)["difference"].mean() == pytest.approx(1, abs=0.3)
    with pytest.raises(StaleError, match="whole AnnData"):
        get.compare_conditions(adata[:300])


@pytest.mark.parametrize("method", ["regression", "paper"])
def test_each_condition_is_ranked_from_its_own_cells(adata, method):
    adata.obs["dose"] = dose = np.arange(600) % 4
    tl.compare_conditions(adata, "dose", groups=[1, 3], reference=2, method=method, backend="cpu")
    stored = _anndata.load_conditions(adata)
    for level in (1, 2, 3):
        own = gpurel.gene_relevance(
            adata.X[dose == level], adata.obsm["X_umap"][dose == level], method, backend="cpu", n_tiles=256
        )
        assert_array_equal(stored.top_genes[stored.conditions == str(level)], own.top_genes)
    assert (stored.top_genes[dose == 0] == -1).all()


def test_a_sample_of_a_large_condition_gives_its_relevance(monkeypatch):
    adata, *_ = square(6000, donor_sd=0)
    wanted = compared(adata, cutoff=5)["relevance"]
    monkeypatch.setattr(relevance, "_MOST_PER_CONDITION", 2000)
    assert np.corrcoef(compared(adata, cutoff=5)["relevance"], wanted)[0, 1] > 0.9
    assert (adata.obsm["conditions_top_genes"][:, 0] >= 0).sum() == 4000


def test_format_1_keeps_its_numbers():
    adata = anndata.read_h5ad(Path(__file__).with_name("format_1.h5ad"))
    table = get.compare_conditions(adata).set_index("gene").loc[adata.var_names]
    for name in ("relevance", "reference_relevance", "shift", "effect", "pvalue", "fdr"):
        assert_array_equal(table[name], adata.uns["conditions"]["genes"][name][:, 0])
    assert set(table["unit"]) == {"cells"}
    with pytest.raises(StaleError, match="no differences by place"):
        get.condition_map(adata, "up")


def test_one_sample_a_condition():
    adata, *_ = square(n_samples=2)
    with pytest.raises(ValueError, match=r"one sample of 'control' and of 'treated'.*sample_key=None"):
        tl.compare_conditions(adata, "condition", sample_key="sample")
    with pytest.warns(UserWarning, match=r"one sample a condition.*cells are the unit"):
        assert set(compared(adata)["unit"]) == {"cells"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": "arm"}, r"'rare' has 2 cells.*groups"),
        ({"groups": ["control"]}, "two conditions"),
        ({"reference": "contrl"}, "Did you mean 'control'"),
        ({"gridsize": 0}, "gridsize"),
        ({"sample_key": "sampel"}, "Did you mean 'sample'"),
        ({"covariates": ["person", "run"]}, r"confounded with the covariate 'run'.*Leave 'run' out"),
        ({"covariates": "run", "sample_key": None}, "confounded with the covariate 'run'"),
        ({"covariates": "lane"}, "confounded with the covariate 'lane'"),
        ({"covariates": "age"}, "'age' is missing"),
    ],
)
def test_bad_designs(options, message):
    adata, x, _, treated = square(600)
    adata.obs["arm"] = ["rare"] * 2 + ["control", "treated"] * 299
    adata.obs["run"] = (adata.obs["sample"].astype(int) // 2).astype(str)
    adata.obs["lane"], adata.obs["age"] = (2 * treated + (x > 0.5)).astype(str), np.where(treated, 40, np.nan)
    with pytest.raises(ValueError, match=message):
        tl.compare_conditions(adata, **{"condition": "condition", **options})
    assert not adata.uns


def test_untreated_patients_do_not_differ_and_the_drug_does(real_data):
    adata = anndata.read_h5ad(real_data / "zhao2021_glioblastoma.h5ad")
    untreated, n_calling = adata[adata.obs["condition"] == "ctrl"].copy(), 0
    for pair in itertools.combinations(untreated.obs["patient"].unique(), 2):
        untreated.obs["split"] = untreated.obs["patient"].isin(pair)
        n_calling += compared(untreated, "split")["significant"].any()
    assert n_calling <= 1
    table = compared(adata).set_index(adata.var["symbol"])
    # Zhao et al. (2021) report that panobinostat induces the metallothioneins.
    assert (table.loc[["MT2A", "MT1X"]].eval("significant and shift > 0")).all()


def test_kang_s_conditions_barely_overlap_and_differ_within_cell_types(real_data):
    adata = anndata.read_h5ad(real_data / "kang2018_pbmc.h5ad")
    with pytest.warns(UserWarning, match="barely overlap"):
        compared(adata)
    table = compared(adata, groupby="cell_type")
    assert table.loc[["ISG15", "CCL8"], "change"].tolist() == ["overall", "local"]
    assert table.loc["CCL8", "region"] == "CD14+ Monocytes"


def test_tissue_without_a_umap_is_compared_along_its_third_axis():
    adata, x, y, treated = square()
    z = np.random.default_rng(1).random(adata.n_obs)
    adata.obsm = {"spatial": np.column_stack([x, y, z])}
    adata.X[treated & (x > 0.5) & (y > 0.5) & (z > 0.5), 0] += 2
    table = compared(adata, library_key=None)
    assert table["change"].tolist() == ["local", *["none"] * 23]
    assert table["region_spatial3"].iloc[0] == pytest.approx(0.75, abs=0.1)


@pytest.mark.filterwarnings("ignore:.*have no label")
def test_what_the_ranking_of_one_condition_finds_is_not_said(caplog):
    adata = square(n_genes=60)[0]
    adata.X = np.log1p(np.random.default_rng(0).poisson(0.2 * 8 ** adata.obsm["X_umap"][:, :1], adata.shape))
    tl.gene_relevance(adata)
    assert "depth follows the embedding" in caplog.text
    caplog.clear()
    compared(adata)
    assert "depth follows the embedding" not in caplog.text


def test_the_reference_is_said_and_may_be_a_number_among_missing_values(caplog):
    adata = with_changes()
    adata.obs["dose"] = np.where(adata.obs["condition"] == "treated", 10, 0.0)
    adata.obs.loc["0", "dose"] = np.nan
    assert compared(adata, "dose")["shift"].iloc[0] == pytest.approx(1, abs=0.2)
    assert "The reference is '0.0'" in caplog.text
    assert compared(adata, "dose", reference=10)["shift"].iloc[0] == pytest.approx(-1, abs=0.2)


def test_cells_that_meet_none_of_the_other_condition_are_pointed_out(caplog):
    adata, x, _, treated = square()
    compared(adata)
    assert "not compared" not in caplog.text
    adata.obsm["X_umap"][treated & (x < 0.3), 0] -= 2
    compared(adata)
    (share,) = re.findall(r"(\d+)% of the cells of 'treated' lie where 'control' has hardly any", caplog.text)
    assert int(share) == pytest.approx(30, abs=3)


def induced(n_genes, level, fold, reach=1.0):
    """Counts of 500 genes, of which the first rise in the treated cells up to x = `reach`."""
    adata, x, _, treated = square(n_genes=500)
    rng = np.random.default_rng(1)
    means = np.exp(rng.normal(-1, 1.2, 500) + rng.normal(0, 0.1, (8, 500)))[adata.obs["sample"].astype(int)]
    means[:, :n_genes] = level * np.where(treated & (x < reach), fold, 1)[:, None]
    adata.X = sparse.csr_matrix(rng.poisson(means * np.exp(rng.normal(0, 0.3, (len(x), 1)))), dtype=np.float32)
    adata.obs["x"] = x
    return adata


@pytest.mark.parametrize(("level", "fold", "reach"), [(0.2, 30, 1), (4, 0.2, 1), (1, 5, 0.3)])
def test_genes_that_only_make_room_for_others_are_not_called(level, fold, reach):
    adata = induced(20, level, fold, reach)
    tl.compare_paths(adata, "x", condition="condition", backend="cpu")
    for called in compared(adata)["significant"].to_numpy(), adata.var["path_comparison_fdr"].to_numpy() < 0.05:
        assert called[:20].all()
        assert called[20:].sum() <= 4


def test_genes_that_were_chosen_because_they_rise_together_are_called():
    adata = induced(120, 0.2, 3)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    assert compared(adata[:, :120].copy(), depth=False)["significant"].all()
