"""Trends and comparisons in an AnnData, and their pictures."""

import json
import logging
from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gpurel
from gpurel import StaleError, get, pl, tl
from gpurel._anndata import load_path_ranking

from .test_trends import ACROSS, SQUARE, TIMES, X


@pytest.fixture
def adata():
    made = anndata.AnnData(X.copy(), obsm={"X_umap": SQUARE.copy()})
    made.var_names = ["rises", "falls", "passes", "absent", *(f"g{gene}" for gene in range(4, made.n_vars))]
    made.obs["time"], made.obs["arm"] = 10 + 5 * TIMES, pd.Categorical.from_codes(np.arange(made.n_obs) % 2, ["b", "a"])
    made.X[:, 4] = (X[:, 0].toarray().ravel() * (made.obs["arm"] == "a")).to_numpy()[:, None]
    yield made
    plt.close("all")


pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")


@pytest.mark.parametrize("path", [ACROSS, "time"])
def test_tables_and_curves_are_those_of_the_array_level(adata, path):
    tl.path_ranking(adata, path, backend="cpu")
    expected = gpurel.path_ranking(adata.X, *((TIMES,) if path == "time" else (SQUARE, ACROSS)), backend="cpu")
    table = pd.DataFrame({"gene": adata.var_names, **expected.columns()})
    assert_frame_equal(get.path(adata), table.iloc[expected.order].reset_index(drop=True), atol=1e-5, check_dtype=False)
    np.testing.assert_allclose(adata.var["path_fdr"], expected.fdr, rtol=1e-4)
    np.testing.assert_allclose(get.path_profiles(adata, ["falls", "rises"]), expected.profiles([1, 0]), atol=1e-4)
    curve = get.path_curves(adata, "rises").query("position > 0.5")
    errors = np.interp(curve["position"], np.linspace(0, 1, 512), expected.errors([0])[:, 0])
    np.testing.assert_allclose(curve["upper"] - curve["lower"], 2 * 1.96 * errors, rtol=0.02)
    stored = load_path_ranking(adata)
    assert stored.curve_cells.sum() == len(get.path_cells(adata)) == len(expected.axis.cells)
    level = stored.curve_cells @ stored.curves(np.array([1]))[:, 0] / stored.curve_cells.sum()
    assert level == pytest.approx(X[expected.axis.cells, 1].mean(), abs=0.01)


@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_the_fit_needs_no_matrix_and_survives_a_file(adata, store, tmp_path):
    def tables(adata):
        genes = ["passes", "g4"]
        return [get.path_curves(adata, genes, key=key) for key in ("path", "path_comparison")]

    tl.path_ranking(adata, "time", covariates="arm", backend="cpu")
    tl.compare_paths(adata, ACROSS, condition="arm", backend="cpu")
    expected, adata.X = tables(adata), None
    getattr(adata, f"write_{store}")(tmp_path / "file")
    read = getattr(anndata, f"read_{store}")(tmp_path / "file")
    for found, table in zip(tables(read[::-1, 10:1:-1]), expected, strict=True):
        assert_frame_equal(found, table)


def test_a_scaled_matrix_never_gives_scaled_profiles(adata, caplog):
    tl.path_ranking(adata, ACROSS, backend="cpu")
    tl.path_ranking(adata, ACROSS, score="fft", key_added="fft", backend="cpu")
    before = get.path_profiles(adata)
    assert len(pl.path_profiles(adata, "rises", show=False).collections) == 2
    adata.X = adata.X * 2
    assert_frame_equal(get.path_profiles(adata), before)
    with caplog.at_level(logging.INFO):
        assert len(pl.path_profiles(adata, "rises", show=False).collections) == 1
    assert "without the cells" in caplog.text
    with pytest.raises(StaleError, match="no longer holds"):
        get.path_profiles(adata, key="fft", backend="cpu")


@pytest.mark.parametrize("change", ["negated", "resampled", "retimed", "untimed"])
def test_changed_cells_make_a_result_stale(adata, change):
    path = "time" if "timed" in change else ACROSS
    tl.path_ranking(adata, path, backend="cpu")
    tl.compare_paths(adata, path, condition="arm", backend="cpu")
    if change == "negated":
        adata.obsm["X_umap"] *= -1
    elif change == "resampled":
        adata = adata[np.random.default_rng(0).integers(0, adata.n_obs, adata.n_obs)]
    else:
        adata.obs["time"] = -adata.obs["time"] if change == "retimed" else "none"
    for read in (get.path, get.compare_paths):
        with pytest.raises(StaleError, match="again"):
            read(adata)


def test_another_score_leaves_no_column_of_a_trend(adata):
    tl.path_ranking(adata, ACROSS, backend="cpu")
    tl.path_ranking(adata, ACROSS, score="fft", backend="cpu")
    assert set(adata.var.columns) == {"path_score", "path_direction", "path_peak", "path_index"}
    with pytest.raises(ValueError, match="fits no curves"):
        get.path_curves(adata)
    adata.var["path_fdr"] = "the user's own"
    with pytest.raises(ValueError, match="holds something else"):
        tl.path_ranking(adata, ACROSS, backend="cpu")


def test_a_pseudotime_needs_no_embedding_and_leaves_out_infinite_cells(adata):
    del adata.obsm["X_umap"]
    adata.obs["time"] = np.where(np.arange(adata.n_obs) < 100, np.inf, adata.obs["time"])
    tl.path_ranking(adata, "time", cells=adata.obs["arm"] == "b", backend="cpu")
    assert set(get.path_cells(adata)["cell"]) == set(adata.obs_names[100::2])
    assert set(get.path(adata)["gene"][:3]) == {"rises", "falls", "passes"}
    assert len(pl.path_overview(adata, show=False)) == 5
    with pytest.raises(ValueError, match="no embedding to draw"):
        pl.path(adata, show=False)


@pytest.mark.parametrize("dtype", ["Int64", "category", "float64"])
def test_numbered_clusters_may_have_missing_labels(adata, dtype):
    adata.obs["third"] = pd.Series(np.floor(3 * TIMES), adata.obs_names, "Int64").mask(SQUARE[:, 1] > 0.9).astype(dtype)
    for names in ([0, 1, 2], ["0", "1", "2"]):
        tl.path_ranking(adata, names, groupby="third", backend="cpu")
        assert adata.obs["path_position"].notna().equals(adata.obs["third"].notna())


@pytest.mark.parametrize(
    ("path", "error", "message"),
    [
        ("tim", FileNotFoundError, "Did you mean 'time'"),
        ("arm", TypeError, "groupby='arm'"),
        (TIMES, ValueError, "its name"),
    ],
)
def test_slips_in_naming_a_pseudotime_are_explained(adata, path, error, message):
    with pytest.raises(error, match=message):
        tl.path_ranking(adata, path)


def test_a_saved_path_keeps_its_settings_and_knows_its_embedding(adata):
    text = gpurel.path.path_to_json(
        ACROSS, "umap", coords=SQUARE, score="autocorrelation", n_points=64, lag=3, width=0.1
    )
    tl.path_ranking(adata, text, backend="cpu")
    assert load_path_ranking(adata).settings == ("autocorrelation", 64, 3, 0.1)
    fewer = adata[::-1][:700].copy()
    fewer.obsm["X_umap"] = fewer.obsm["X_umap"].astype(np.float32)
    tl.path_ranking(fewer, text, score="trend", backend="cpu")
    assert load_path_ranking(fewer).settings == ("trend", 64, 3, 0.1)
    adata.obsm["X_umap"] = 1 - SQUARE
    with pytest.raises(ValueError, match="saved on another embedding"):
        tl.path_ranking(adata, text)
    version_1 = {"format": "gpurel-path", "version": 1, "basis": "X_umap", "dims": [0, 1], "points": ACROSS}
    tl.path_ranking(adata, json.dumps(version_1), backend="cpu")
    assert get.path(adata).set_index("gene")["direction"]["rises"] < -0.5


@pytest.mark.parametrize("key", ["path", "wide"])
def test_a_ranking_of_format_1_opens_whole(key):
    """The released gpurel ranked 60 cells by "fft", and with a width by "autocorrelation"; `varm` has its profiles."""
    adata = anndata.read_h5ad(Path(__file__).with_name("format_1.h5ad"))
    assert adata.uns[key]["format_version"] == 1
    table = get.path(adata, key=key).set_index("gene")
    assert table["score"].is_monotonic_decreasing
    np.testing.assert_array_equal(table, adata.var.loc[table.index, [f"{key}_{name}" for name in table]])
    assert len(get.path_cells(adata, key=key)) == adata.obs[f"{key}_position"].count()
    profiles = get.path_profiles(adata, slice(None), key=key, backend="cpu")
    np.testing.assert_allclose(profiles, adata.varm[f"{key}_profiles"].T, rtol=1e-6)
    assert len(pl.path_overview(adata, key=key, backend="cpu", show=False)) == 6
    plt.close("all")
    adata.obsm["X_umap"] *= -1
    with pytest.raises(StaleError):
        get.path(adata, key=key)


def test_sections_are_found_and_only_the_paths_own_is_drawn(adata):
    adata.obsm["spatial"], adata.obs["library_id"] = SQUARE, adata.obs["arm"]
    with pytest.raises(ValueError, match="runs over 2 sections"):
        tl.path_ranking(adata, ACROSS, "spatial")
    tl.path_ranking(adata, ACROSS, "spatial", cells=adata.obs["arm"] == "a", backend="cpu")
    assert adata.uns["path"]["params"]["independent"]
    ax = pl.path(adata, show=False)
    cells = ax.collections[0].get_offsets()
    assert len(cells) == adata.n_obs / 2
    np.testing.assert_allclose(ax.lines[0].get_xydata().mean(axis=0), cells.mean(axis=0), atol=0.03)


def test_a_comparison_names_the_higher_group_and_finds_the_samples(adata, caplog):
    tl.compare_paths(adata, "time", condition="arm", backend="cpu")
    best = get.compare_paths(adata).iloc[0]
    assert (best["gene"], best["higher_in"]) == ("g4", "a")
    assert best["effect"] > 0.5
    assert best["onset"] == pytest.approx(0.3, abs=0.05)
    assert adata.obs["path_comparison_group"].astype(str).equals(adata.obs["arm"].astype(str))
    adata.obs["sample"] = (np.arange(adata.n_obs) % 6).astype(str)
    with caplog.at_level(logging.INFO):
        tl.compare_paths(adata, "time", condition="arm", groups=["a", "b"], backend="cpu")
    assert "adata.obs['sample'] are the unit" in caplog.text
    table = get.compare_paths(adata)
    assert table["pvalue"].is_monotonic_increasing
    assert (table["gene"][0], table["higher_in"][0], table["effect"][0]) == ("g4", "a", pytest.approx(-best["effect"]))


def test_two_pseudotimes_are_compared_by_their_names(adata):
    for arm in "ab":
        adata.obs[f"to_{arm}"] = adata.obs["time"].where(adata.obs["arm"] == arm)
    tl.compare_paths(adata, "to_b", "to_a", backend="cpu")
    assert get.compare_paths(adata).iloc[0][["gene", "higher_in"]].tolist() == ["g4", "to_a"]
    ax = pl.compare_paths(adata, "g4", show=False)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["to_b", "to_a"]
    for line, (_, curve) in zip(
        ax.lines, get.path_curves(adata, "g4", key="path_comparison").groupby("group", sort=False), strict=False
    ):
        np.testing.assert_array_equal(line.get_xydata(), curve[["position", "value"]])
    with pytest.raises(ValueError, match="must both name pseudotimes"):
        tl.compare_paths(adata, "to_b", ACROSS)


def test_pictures_show_the_curves_the_cells_the_corridor_and_the_order_of_onset(adata):
    tl.path_ranking(adata, ACROSS, width=0.2, backend="cpu")
    ax, curve = pl.path_profiles(adata, "passes", show=False), get.path_curves(adata, "passes")
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), curve[["position", "value"]])
    used = adata.obs["path_position"].notna().to_numpy()
    cells = np.column_stack([adata.obs["path_position"][used], X[used, 2].toarray()])
    assert sorted(ax.collections[0].get_offsets().tolist()) == sorted(cells.tolist())
    assert ax.collections[1].get_paths()[0].vertices[:, 1].max() == pytest.approx(curve["upper"].max())

    names = pl.path_heatmap(adata, ["passes", "absent", "rises", "falls"], show=False).get_yticklabels()
    assert [name.get_text() for name in names] == ["falls", "rises", "passes", "absent"]
    for color in (None, "arm", "rises"):
        (border,) = (
            line.get_xydata() for line in pl.path(adata, color=color, show=False).lines if line.get_gid() == "corridor"
        )
        np.testing.assert_allclose([border.min(axis=0), border.max(axis=0)], [[-0.05, 0.3], [1.05, 0.7]], atol=0.01)


@pytest.mark.parametrize(("path", "groupby"), [([0, 1, 2], "layer"), ([[0.5, 0.5, 0], [0.5, 0.5, 1]], None)])
def test_tissue_without_a_umap_is_taken_with_its_third_axis(adata, path, groupby):
    del adata.obsm["X_umap"]
    adata.obsm["spatial"] = np.column_stack([np.random.default_rng(5).random((adata.n_obs, 2)), TIMES])
    adata.obs["layer"] = (3 * TIMES).astype(int)
    tl.path_ranking(adata, path, groupby=groupby, backend="cpu")
    assert adata.obs["path_position"].corr(adata.obs["time"]) > 0.99
    tl.path_ranking(adata, ACROSS, backend="cpu")
    assert adata.obs["path_position"].corr(pd.Series(adata.obsm["spatial"][:, 0], adata.obs_names)) > 0.99


def test_the_heat_map_marks_genes_that_are_not_significant(adata):
    tl.path_ranking(adata, "time", backend="cpu")
    ax = pl.path_heatmap(adata, ["g20", "rises", "falls"], show=False)
    colors = {label.get_text(): label.get_color() for label in ax.get_yticklabels()}
    assert colors["rises"] == colors["falls"] != colors["g20"]
    assert ax.get_title() == "Genes by their onset (1 not significant, in grey)"
