"""Gene modules, against what was planted."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import gpurel
from gpurel import get, pl, tl
from gpurel._modules import Patterns, clustering, find_modules, smooth_patterns
from tests.pl import drawn
from tests.pl.conftest import _close_figures  # noqa: F401
from tests.pl.test_habits import assert_legible


@pytest.fixture(scope="module")
def _planted():
    adata = gpurel.datasets.modules(6000, 1000)
    tl.gene_relevance(adata)
    tl.gene_modules(adata)
    return adata


@pytest.fixture
def planted(_planted):
    return _planted.copy()


def agreement(adata, key="relevance"):
    return adjusted_rand_score(adata.var["module"], adata.var[f"{key}_module"].cat.codes)


def test_planted_modules_are_found_and_noise_stays_out(planted):
    found = planted.var["relevance_module"]
    assert list(found.cat.categories) == list("123456")
    assert found.value_counts(sort=False).is_monotonic_decreasing
    assert agreement(planted) > 0.95
    assert found[planted.var["module"] < 0].count() <= 5


def test_genes_that_only_normalising_has_lowered_are_no_module():
    adata = gpurel.datasets.modules(20_000, 600)
    tl.gene_relevance(adata)
    tl.gene_modules(adata)
    assert (adata.var["relevance_fdr"][adata.var["module"] < 0] < 0.05).sum() > 50
    assert agreement(adata) > 0.95


def test_scores_follow_the_pattern_and_leading_genes_follow_the_score(planted):
    scores, table = planted.obsm["relevance_module_scores"], get.gene_modules(planted)
    assert np.corrcoef(scores["1"], planted.obsm["spatial"][:, 0])[0, 1] > 0.97
    np.testing.assert_allclose([scores.mean(), scores.std() - 1], 0, atol=0.03)
    counts = planted.X.toarray()
    X = pd.DataFrame(np.log1p(counts / counts.sum(axis=1, keepdims=True) * np.median(counts.sum(axis=1))))
    X.columns = planted.var_names
    plain = [np.corrcoef(X[row.gene], scores[row.module])[0, 1] for row in table.itertuples()]
    np.testing.assert_allclose(table["correlation"], plain, atol=0.04)
    assert table.groupby("module", observed=True)["correlation"].is_monotonic_decreasing.all()
    assert table.set_index("gene")["module"].to_dict() == planted.var["relevance_module"].dropna().to_dict()
    first = get.gene_modules(planted, n_genes=2)
    assert first["n_genes"].tolist() == np.repeat(table["module"].value_counts(sort=False), 2).tolist()


def test_the_backend_and_the_order_of_cells_change_nothing(backend):
    adata = gpurel.datasets.modules(600, 220, fold=20)
    other = adata[::-1].copy()
    for one, name in (adata, "cpu"), (other, backend):
        tl.gene_relevance(one, n_tiles=128, backend=name)
        one.X = None
        tl.gene_modules(one)
    assert adata.var["relevance_module"].equals(other.var["relevance_module"])
    np.testing.assert_allclose(
        *(one[adata.obs_names].obsm["relevance_module_scores"] for one in (adata, other)), atol=0.02
    )


def test_sections_and_cells_without_a_place(planted):
    planted.obs["section"] = np.where(np.arange(planted.n_obs) % 2, "a", "b")
    x = planted.obsm["spatial"][:, 0].copy()
    planted.obsm["spatial"][::2] *= -1
    planted.obsm["spatial"][:50] = np.nan
    planted.obsm["spatial"][::2] += 1
    tl.gene_relevance(planted)
    tl.gene_modules(planted)
    score = planted.obsm["relevance_module_scores"]["1"]
    assert agreement(planted) > 0.9
    assert score.isna().tolist() == [True] * 50 + [False] * (planted.n_obs - 50)
    assert np.corrcoef(score[50:], x[50:])[0, 1] > 0.95


def trending(n_cells=3000, seed=0):
    rng = np.random.default_rng(seed)
    time = rng.random(n_cells)
    rises = [1 / (1 + np.exp((onset - time) / 0.05)) for onset in (0.25, 0.5, 0.75)]
    shapes = np.column_stack([*rises, 1 - time, np.exp(-(((time - 0.5) / 0.1) ** 2)), 0 * time])
    truth = np.repeat([0, 1, 2, 3, 4, -1], [40, 30, 20, 15, 10, 300])
    X = np.log1p(rng.poisson(rng.lognormal(-1, 0.7, len(truth)) * (1 + 5 * shapes[:, truth])), dtype=np.float32)
    adata = AnnData(X, {"time": np.where(np.arange(n_cells) < 20, np.nan, time)}, {"module": truth})
    tl.path_ranking(adata, "time")
    return adata, shapes


def test_trends_that_differ_only_in_their_onset_come_apart():
    adata, shapes = trending()
    tl.gene_modules(adata, key="path")
    scores = adata.obsm["path_module_scores"]
    assert agreement(adata, "path") > 0.95
    assert scores[:20].isna().all(axis=None)
    assert all(np.corrcoef(scores[name][20:], shapes[20:, i])[0, 1] > 0.95 for i, name in enumerate("12345"))
    ax = pl.gene_modules(adata, "path", 5, show=False)
    positions, values = ax.lines[0].get_data()
    assert positions[values.argmax()] == pytest.approx(0.5, abs=0.03)
    assert_legible(ax.figure)


def test_each_module_has_a_panel_with_its_score_and_its_leading_genes(planted):
    axes = pl.gene_modules(planted, n_genes=2, show=False)
    table = get.gene_modules(planted, n_genes=2)
    for ax, (name, rows) in zip(axes, table.groupby("module", observed=True), strict=True):
        assert (
            ax.get_title().split()
            == f"Module {name} ({rows['n_genes'].iloc[0]} genes) {', '.join(rows['gene'])}".split()
        )
        shown = ax.collections[0].get_array()
        np.testing.assert_array_equal(shown, np.sort(planted.obsm["relevance_module_scores"][name]))
    assert_legible(axes[0].figure)
    assert not drawn.labels(axes[0])


def test_only_the_largest_of_many_modules_are_drawn_unasked(caplog):
    rng = np.random.default_rng(0)
    xy, centres = rng.random((2000, 2)), np.mgrid[0:1:4j, 0:1:4j].reshape(2, -1).T.repeat(6, axis=0)
    means = 0.1 + 8 * np.exp(-np.square(xy[:, None] - centres).sum(axis=2) / 0.02)
    adata = AnnData(np.log1p(rng.poisson(means)).astype(np.float32), obsm={"spatial": xy})
    tl.gene_relevance(adata)
    tl.gene_modules(adata)
    assert [ax.get_title().split()[1] for ax in pl.gene_modules(adata, show=False)] == list(map(str, range(1, 13)))
    assert "12 largest of 16 modules" in caplog.text
    assert len(pl.gene_modules(adata, modules=range(13, 17), show=False)) == 4


def test_modules_survive_saving_and_subsetting_and_go_stale_with_a_new_run(planted, tmp_path):
    table = get.gene_modules(planted)[["module", "gene", "correlation"]]
    planted[::2, planted.var_names != table["gene"][0]].copy().write_h5ad(tmp_path / "part.h5ad")
    part = read_h5ad(tmp_path / "part.h5ad")
    pd.testing.assert_frame_equal(get.gene_modules(part)[table.columns], table[1:].reset_index(drop=True))
    tl.gene_modules(part)
    assert agreement(part) > 0.95
    tl.gene_relevance(part)
    with pytest.raises(gpurel.StaleError, match=r"Run gpurel\.tl\.gene_modules again"):
        get.gene_modules(part)


def test_what_cannot_be_grouped_says_what_to_do(planted):
    with pytest.raises(ValueError, match=r"no 100 share a marked one. Lower min_genes"):
        tl.gene_modules(planted, min_genes=100)
    with pytest.raises(ValueError, match="between 0 and 1"):
        tl.gene_modules(planted, min_correlation=1.5)
    with pytest.raises(ValueError, match=r"no result under the key 'path'. Run"):
        tl.gene_modules(planted, key="path")
    with pytest.raises(ValueError, match=r"no module '9'. Choose from '1'"):
        pl.gene_modules(planted, modules=[1, 9])
    del planted.uns["relevance_modules"]
    with pytest.raises(ValueError, match="no modules yet"):
        get.gene_modules(planted)
    with pytest.raises(ValueError, match="would be lost"):
        tl.gene_modules(planted)


@pytest.mark.filterwarnings("ignore:In most cells no gene")
def test_an_embedding_made_from_noise_has_no_modules():
    X = np.random.default_rng(0).normal(size=(2000, 300)).astype(np.float32)
    adata = AnnData(X, obsm={"X_pca": np.linalg.svd(X, full_matrices=False)[0][:, :2]})
    tl.gene_relevance(adata, "pca")
    with pytest.raises(ValueError, match=r"No gene varies along the embedding.*independent=True"):
        tl.gene_modules(adata)


def test_genes_that_are_too_weak_alone_count_together():
    adata = gpurel.datasets.branching(300, 60).to_anndata()
    tl.gene_relevance(adata)
    adata.uns["relevance"]["genes"]["fdr"][:] = 1
    tl.gene_modules(adata)
    assert adata.var.dropna(subset="relevance_module")["driver"].mean() > 0.9


def test_reliability_is_the_share_of_a_pattern_that_is_not_noise():
    rng = np.random.default_rng(0)
    landmarks, counts = rng.random((1000, 2)), rng.integers(5, 40, 1000)
    slopes = np.repeat([0, 0.15, 0.3, 3], 100)
    values = (landmarks[:, :1] * slopes + rng.normal(size=(1000, 400)) / np.sqrt(counts)[:, None]).astype(np.float32)
    patterns = smooth_patterns(values, counts, landmarks, np.zeros(1000, int), np.ones(400), np.ones(400))
    with_truth = np.corrcoef(landmarks[:, 0], patterns.shapes.T)[0, 1:] ** 2
    np.testing.assert_allclose(
        *(part.reshape(4, -1).mean(axis=1) for part in (patterns.reliability, with_truth)), atol=0.05
    )


@given(st.lists(st.integers(1, 30), min_size=1, max_size=12), st.integers(0, 9))
def test_unrelated_patterns_are_modules_exactly_if_enough_genes_share_them(sizes, seed):
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    values = rng.normal(size=(200, len(sizes)))[:, truth] + rng.normal(0, 0.2, (200, len(truth)))
    patterns = Patterns.of(values, np.ones(200), *np.zeros((2, len(truth))), values.var(axis=0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clustering, "_FOUNDERS_AT_ONCE", 60)  # Late modules are founded in later rounds.
        found = find_modules(patterns, 0.7, 5).labels
    is_large = np.array(sizes)[truth] >= 5
    assert np.array_equal(found >= 0, is_large)
    assert adjusted_rand_score(np.where(is_large, truth, -1), found) == 1


def test_erythroid_myeloid_and_cell_cycle_genes_come_apart(real_data):
    adata = read_h5ad(real_data / "paul15.h5ad")
    tl.gene_relevance(adata, "umap_slowmoman")
    tl.gene_modules(adata)
    kinds = [["Klf1", "Gata1", "Car1", "Car2"], ["Mpo", "Elane", "Ctsg", "Prtn3"], ["Mki67", "Top2a", "Cenpf", "Cenpe"]]
    found = [adata.var["relevance_module"][genes] for genes in kinds]
    assert [modules.nunique(dropna=False) for modules in found] == [1, 1, 1]
    assert pd.concat(found).nunique() == 3
