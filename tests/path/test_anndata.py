import anndata
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import gpurel
from gpurel._anndata import StaleError
from gpurel._path import path_through, path_to_json, to_slowmoman

from . import plain

X, COORDS, PATH = plain.scene()


@pytest.fixture(params=[None, 0.08])
def ranked(request, adata):
    gpurel.tl.path_ranking(adata, PATH, score="fft", n_points=64, width=request.param, backend="cpu")
    return adata


def tables(adata):
    cells = gpurel.get.path_cells(adata).sort_values(["position", "cell"], ignore_index=True)
    genes = gpurel.get.path(adata).sort_values(["score", "gene"], ignore_index=True)
    return genes, gpurel.get.path_profiles(adata, ["g7", "g0"], backend="cpu"), cells


def assert_same_tables(first, second):
    for one, other in zip(tables(first), tables(second), strict=True):
        assert_frame_equal(one, other, check_dtype=False)


def test_tables_show_the_ranking(adata, backend):
    assert gpurel.tl.path_ranking(adata, PATH, score="fft", n_points=64, backend=backend) is None
    profiles = plain.profiles(X, COORDS, plain.resample(PATH, 64))
    np.testing.assert_allclose(adata.var["path_score"], [plain.fft_score(v) for v in profiles.T], rtol=1e-5)
    assert adata.uns["path"]["format_version"] == 2
    table = gpurel.get.path(adata)
    assert list(table.columns) == ["gene", "score", "direction", "peak"]
    assert table["score"].is_monotonic_decreasing
    assert list(table["gene"].iloc[[0, -2, -1]]) == ["g0", "g1", "g2"]
    assert table["direction"][0] > 0.9
    assert table["peak"][0] > 0.9
    assert_frame_equal(gpurel.get.path(adata, n_genes=3), table[:3])
    shown = gpurel.get.path_profiles(adata, n_genes=99, backend=backend)
    assert list(shown.columns) == list(table["gene"][:18])
    np.testing.assert_array_equal(shown, profiles[:, adata.var_names.get_indexer(shown.columns)])
    cells = gpurel.get.path_cells(adata)
    assert set(cells["cell"]) == set(adata.obs_names[plain.nearest(plain.resample(PATH, 64), COORDS)])
    assert cells["position"].is_monotonic_increasing


def test_forms_of_a_path(adata, tmp_path):
    def scores(path, **options):
        return (
            gpurel.tl.path_ranking(adata, path, score="fft", copy=True, backend="cpu", **options)
            .var["path_score"]
            .tolist()
        )

    assert scores(to_slowmoman(PATH, COORDS)) == scores(pd.DataFrame(PATH)) == scores(PATH)
    names = ["left", "right"]
    assert scores(names, groupby="side") == scores(path_through(COORDS, adata.obs["side"], names))
    adata.obsm["X_pca"] = np.column_stack([COORDS[::-1, 0], COORDS[:, ::-1]])
    (file := tmp_path / "path.json").write_text(path_to_json(PATH, "pca", [2, 1]))
    assert scores(file) == scores(file, basis="X_pca") == scores(PATH)
    for options in ({"basis": "umap", "dims": 2}, {"dims": [0, 1]}):
        with pytest.raises(ValueError, match="was drawn on the basis 'pca'"):
            scores(file, **options)
    with pytest.raises(ValueError, match="groupby"):
        scores(names)
    with pytest.raises(ValueError, match="Did you mean 'side'"):
        scores(names, groupby="sides")
    assert "path" not in adata.uns


def test_layers_raw_and_masks(adata):
    expected = gpurel.path_ranking(X, COORDS, PATH, "fft", backend="cpu").scores
    adata.raw = adata
    adata = adata[:, 3:9].copy()
    adata.layers["holes"] = np.where(np.arange(6) == 0, np.nan, X[:, 3:9])
    gpurel.tl.path_ranking(adata, PATH, score="fft", backend="cpu")
    gpurel.tl.path_ranking(
        adata, PATH, score="fft", layer="holes", mask_var=np.arange(6) > 0, key_added="other", backend="cpu"
    )
    np.testing.assert_array_equal(adata.var["path_score"], expected[3:9])
    np.testing.assert_allclose(adata.var["other_score"], [np.nan, *expected[4:9]], rtol=1e-5)
    assert gpurel.get.path(adata)["gene"][0] == "g0"
    assert len(gpurel.get.path(adata, key="other")) == 5
    with pytest.raises(ValueError, match="'g3' was not analysed"):
        gpurel.get.path_profiles(adata, "g3", key="other")
    del adata.layers["holes"]
    with pytest.raises(StaleError, match="is gone"):
        gpurel.get.path_profiles(adata, key="other")


@pytest.mark.parametrize("store", ["h5ad", "backed", "zarr"])
def test_results_survive_a_file(ranked, store, tmp_path):
    file = tmp_path / "data"
    ranked.write_zarr(file) if store == "zarr" else ranked.write_h5ad(file)
    read = anndata.read_zarr(file) if store == "zarr" else anndata.read_h5ad(file, "r" if store == "backed" else None)
    assert_same_tables(read, ranked)
    gpurel.tl.path_ranking(
        read, PATH, score="fft", n_points=64, width=ranked.uns["path"]["params"].get("width"), backend="cpu"
    )
    assert_same_tables(read, ranked)


def test_results_follow_reordering_and_harmless_subsets(ranked):
    assert_same_tables(ranked[::-1, ::-1], ranked)
    assert_same_tables(ranked[ranked.obs["path_position"].notna()].copy(), ranked)
    fewer = ranked[:, ["g7", "g4", "g0"]].copy()
    assert_frame_equal(tables(fewer)[1], tables(ranked)[1])
    fewer.var_names = ["c", "b", "a"]
    assert gpurel.get.path(fewer)["gene"][0] == "a"
    assert len(gpurel.get.path(fewer)) == 3


def test_results_say_when_they_are_stale(ranked):
    moved, unplaced, unmarked = ranked.copy(), ranked.copy(), ranked.copy()
    moved.obsm["X_umap"] = COORDS + 0.01
    del unplaced.obsm["X_umap"], unmarked.obs["path_position"]
    cut = ranked[ranked.obs_names != gpurel.get.path_cells(ranked)["cell"][5]]
    grown = anndata.concat([ranked, ranked[ranked.obs["path_position"].isna()]], uns_merge="first", index_unique="-")
    for changed in (moved, unplaced, unmarked, cut, grown):
        with pytest.raises(StaleError, match=r"Run gpurel\.tl\.path_ranking again"):
            gpurel.get.path(changed)
    ranked.X = sparse.csr_matrix(X[::-1])
    with pytest.raises(StaleError, match="no longer holds"):
        gpurel.get.path_profiles(ranked, backend="cpu")


def test_a_failed_run_keeps_the_last_result(ranked):
    before = ranked.copy()
    with pytest.raises(ValueError, match="far from the cells"):
        gpurel.tl.path_ranking(ranked, PATH + 9, backend="cpu")
    assert_same_tables(ranked, before)


def test_other_entries_are_not_overwritten(adata):
    with pytest.raises(ValueError, match=r"Run gpurel\.tl\.path_ranking first"):
        gpurel.get.path(adata)
    adata.uns["path"] = "my/folder"
    with pytest.raises(ValueError, match="holds something else"):
        gpurel.tl.path_ranking(adata, PATH)


@pytest.mark.filterwarnings("error:One cell")
def test_a_path_that_trails_off_warns_when_it_is_ranked():
    adata = gpurel.datasets.branching(300, 20).to_anndata()
    coords = adata.obsm["X_umap"] = np.column_stack([np.linspace(0, 1, 300), np.zeros(300)])
    assert gpurel.path_ranking(adata.X, coords, [[0, 0], [1.3, 0]], "fft").caution is None  # 0.3 / 1.3 is 23%.
    trailing = [[0, 0], [1.5, 0]]
    with pytest.warns(UserWarning, match="One cell is nearest to 3[34]% of the path"):
        gpurel.path_ranking(adata.X, coords, trailing, "fft")
    with pytest.warns(UserWarning, match="One cell"):
        gpurel.tl.path_ranking(adata, trailing, score="fft")
    assert gpurel.get.path_profiles(adata, n_genes=2).shape == (512, 2)


def test_a_path_through_empty_space_warns_and_says_how_much(backend):
    rng = np.random.default_rng(0)
    strips = np.array([(x, y) for x in (-1, 1) for y in np.linspace(0, 10, 400)])
    X, far = rng.random((800, 3)), 0.04 * np.hypot(2, 10)
    with pytest.warns(UserWarning, match="^9[5-7]% of the path is far from any cell.*Keep the path on the cells"):
        gpurel.path_ranking(X, strips, [[-1, 0], [0, 0], [0, 10]], "fft", n_points=64, backend=backend)
    share = 1 - far  # The distance to the nearer strip falls evenly from 1 to 0.
    with pytest.warns(UserWarning, match=f"^{share:.0%} of the path is far"):
        gpurel.path_ranking(X, strips, [[-1, 0], [1, 10]], "fft", backend="cpu")


@pytest.mark.parametrize("n_cells", [100, 700, 1_000_000])
@pytest.mark.parametrize("n_dims", [1, 2, 3, 10])
def test_a_path_within_the_cells_gets_no_caution(n_cells, n_dims):
    coords = np.random.default_rng(0).random((n_cells, n_dims), np.float32)[: n_cells if n_dims == 2 else 5000]
    ranker = gpurel.path.PathRanker(coords, coords, "cpu", index=False)
    for score in ("trend", "fft"):
        assert "far from" not in (ranker.rank([[0.05] * n_dims, [0.95] * n_dims], score).caution or "")


@pytest.mark.parametrize("seed", range(3))
def test_cells_are_listed_as_a_stable_sort_lists_them(seed):
    rng = np.random.default_rng(seed)
    times = rng.choice([np.nan, -0.0, 0.0, *rng.random(50)], 3000) * (1 + rng.integers(0, 9, 3000) * 2e-16)
    adata = anndata.AnnData(rng.random((3000, 3), np.float32), {"time": times})
    gpurel.tl.path_ranking(adata, "time")
    expected, found = adata.obs["path_position"].dropna().sort_values(kind="stable"), gpurel.get.path_cells(adata)
    assert (found["cell"].tolist(), found["position"].tolist()) == (expected.index.tolist(), expected.tolist())
