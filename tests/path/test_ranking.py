"""SlowMoMan's scores."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._arrays import to_host
from gpurel._path import PathRanker, locate
from tests.harness import transfers

from . import plain


def rank(X, coords, path, score="fft", *arguments, **options):
    return gpurel.path_ranking(X, coords, path, score, *arguments, **options)


@pytest.mark.parametrize("width", [None, 0.08])
@pytest.mark.parametrize("n_points", [4, 37, 512])
def test_scores_equal_their_definitions(backend, n_points, width):
    X, coords, path = plain.scene()
    points = plain.resample(path, n_points)
    expected = plain.profiles(X, coords, points, width)
    lag = int(n_points**0.5)
    for score, formula in [("fft", plain.fft_score), ("autocorrelation", lambda v: plain.autocorrelation(v, lag))]:
        found = rank(sparse.csr_matrix(X), coords, path, score, n_points, lag, width, backend)
        np.testing.assert_allclose(to_host(found.scores), [formula(v) for v in expected.T], rtol=1e-5, atol=2e-6)
    np.testing.assert_allclose(to_host(found.points), points, atol=1e-12)
    np.testing.assert_array_equal(to_host(found.cells), plain.nearest(points, coords))
    np.testing.assert_allclose(to_host(found.distances), np.linalg.norm(points - coords[to_host(found.cells)], axis=1))
    np.testing.assert_allclose(to_host(found.profiles([5, 0, 5])), expected[:, [5, 0, 5]], rtol=1e-6)


def test_genes_in_many_chunks_score_as_alone():
    X, coords, path = plain.scene(n_genes=3000)
    X[:, 1000:1700] = 0
    X[:, -1] = X[:, 777] = X[:, 0]
    found = rank(sparse.csr_matrix(X), coords, path, backend="cpu")
    np.testing.assert_allclose(found.scores, [plain.fft_score(v) for v in X[found.cells].T.astype(float)], rtol=1e-5)
    assert found.order[:3].tolist() == [0, 777, 2999]


@pytest.mark.parametrize("width", [None, 0.08])
def test_four_corners_score_as_300_uneven_points(backend, width):
    X, coords, corners = plain.scene()
    rng = np.random.default_rng(1)
    stations = np.concatenate([np.arange(4), 3 * rng.random(246) ** 3])
    stations = np.sort(np.concatenate([stations, rng.choice(stations, 50)]))
    many = np.column_stack([np.interp(stations, np.arange(4), axis) for axis in corners.T])
    few, many = (rank(X, coords, path, width=width, backend=backend) for path in (corners, many))
    np.testing.assert_array_equal(to_host(few.cells), to_host(many.cells))
    np.testing.assert_array_equal(to_host(few.scores), to_host(many.scores))


@pytest.mark.parametrize("n_dims", [1, 3, 10])
def test_any_number_of_dimensions(backend, n_dims):
    X, coords, path = plain.scene(n_dims=n_dims)
    width = {1: 0.01, 3: 0.2, 10: 0.7}[n_dims]
    found = rank(X, coords, path, n_points=40, width=width, backend=backend)
    expected = plain.profiles(X, coords, plain.resample(path, 40), width)
    np.testing.assert_allclose(to_host(found.profiles(slice(None))), expected, rtol=1e-6)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("n_dims", [1, 2, 10])
def test_search_is_exact_among_many_cells_across_a_gap(n_dims, index):
    rng = np.random.default_rng(2)
    coords = rng.normal(size=(30_000, n_dims)) * np.repeat([1, 1e-5, 1], 10_000)[:, None]
    coords[20_000:] += 12
    found = PathRanker(np.ones((30_000, 1)), coords, "cpu", index=index).rank(
        coords[[0, 10_000, -1]], "fft", n_points=150
    )
    least = [np.linalg.norm(coords - point, axis=1).min() for point in found.points]
    np.testing.assert_allclose(np.linalg.norm(coords[found.cells] - found.points, axis=1), least, atol=1e-7, rtol=0)


def test_more_points_than_one_search_takes(backend, monkeypatch):
    monkeypatch.setattr(locate, "MAX_LANDMARKS", 16)
    X, coords, path = plain.scene()
    found = rank(X, coords, path, n_points=49, width=0.1, backend=backend)
    expected = plain.profiles(X, coords, plain.resample(path, 49), 0.1)
    np.testing.assert_allclose(to_host(found.profiles(slice(None))), expected, rtol=1e-6)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e-4), (1e6, 1e-2)])
def test_ties_go_to_the_lowest_place_then_the_lowest_cell(backend, offset, scale, index):
    grid = np.random.default_rng(0).permutation(np.mgrid[:13, :13].reshape(2, -1).T)
    coords = np.vstack([grid, grid])
    ranker = PathRanker(coords, offset + scale * coords, backend, index=index)
    path = offset + scale * np.array([[0.5, 4.5], [11.5, 4.5]])
    cells = to_host(ranker.rank(path, "fft", n_points=12).cells)
    assert coords[cells].tolist() == [[x, 4] for x in range(12)]
    assert cells.max() < len(grid)
    # Each column of cells is as far from one point as from the next, and goes to the earlier.
    means = to_host(ranker.rank(path, "fft", n_points=12, width=scale * 0.5**0.5).profiles([0, 1]))
    assert means.tolist() == [[0.5, 4.5]] + [[x, 4.5] for x in range(2, 13)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [None, 0.15])
@pytest.mark.parametrize("score", ["fft", "autocorrelation"])
def test_constant_genes_score_zero_and_come_last(backend, score, width, dtype):
    X, coords, path = plain.scene(n_genes=3)
    X = X.astype(dtype)
    X[:, 2] = 0.1
    found = rank(X[:, ::-1], coords, path, score, 51, 40, width, backend)
    assert to_host(found.scores)[:2].tolist() == [0, 0]
    assert to_host(found.order).tolist() == [2, 0, 1]
    assert score == "fft" or float(found.scores[2]) < 0
    assert to_host(found.directions)[:2].tolist() == [0, 0]
    assert np.isnan(to_host(found.peaks)[:2]).all()


def test_a_path_with_no_stored_value(backend):
    _, coords, path = plain.scene()
    found = rank(sparse.csr_matrix((300, 5), dtype=np.float32), coords, path, backend=backend)
    assert not to_host(found.scores).any()
    assert not to_host(found.varies).any()


@pytest.mark.parametrize("score", ["fft", "autocorrelation"])
def test_a_genes_offset_and_scale_do_not_matter(backend, score):
    X, coords, path = plain.scene()
    gene = X[:, 0].astype(np.float64)
    X = np.column_stack([gene, gene + 1e8, gene * 1e-25, gene * -1e11])
    scores = to_host(rank(X, coords, path, score, backend=backend).scores)
    np.testing.assert_allclose(scores, scores[0], rtol=1e-5)


def test_directions_and_peaks(backend):
    x = np.linspace(0, 1, 201)
    spike = np.exp(-(((x - 0.3) / 0.1) ** 2)) + 1.5 * (x == x[160])
    X = np.column_stack([x, -x, spike, (x > 0.3) & (x < 0.9)])
    found = rank(X, x, [0, 1], n_points=201, backend=backend)
    np.testing.assert_allclose(to_host(found.directions), np.corrcoef(x, X.T)[0, 1:], atol=1e-5)
    np.testing.assert_allclose(to_host(found.peaks), [1, 0, 0.3, 0.6], atol=0.011)
    np.testing.assert_allclose(to_host(found.trends([2, 0]).peaks), [0.3, 1], atol=0.011)


@pytest.mark.parametrize("width", [None, 0.2])
def test_members_are_in_order(backend, width):
    x = np.random.default_rng(0).permutation(21) / 20
    found = rank(x[:, None], x, [1, 0.5], n_points=101, width=width, backend=backend)
    cells, positions = map(to_host, found.members)
    assert sorted(x[cells]) == (np.arange(10 if width is None else 6, 21) / 20).tolist()
    np.testing.assert_allclose(positions, np.minimum(2 * (1 - x[cells]), 1), atol=1e-12)
    assert (np.diff(positions) >= 0).all()


def _on_disk(X, folder):
    anndata, h5py = map(pytest.importorskip, ("anndata", "h5py"))
    with h5py.File(folder / "x.h5", "w") as file:
        anndata.io.write_elem(file, "X", X)
    stored = h5py.File(folder / "x.h5")["X"]
    return anndata.io.sparse_dataset(stored) if sparse.issparse(X) else stored


def _untidy(X):
    """Each value as two halves, with descending indices."""
    flipped = sparse.csr_matrix(X[:, ::-1])
    parts = np.repeat(flipped.data / 2, 2), np.repeat(X.shape[1] - 1 - flipped.indices, 2), 2 * flipped.indptr
    return sparse.csr_matrix(parts, shape=X.shape)


CONTAINERS = {
    "integers": lambda X, _: X.astype(np.int64),
    "fortran": lambda X, _: np.asfortranarray(X),
    "csr": lambda X, _: sparse.csr_array(X),
    "csc": lambda X, _: sparse.csc_matrix(X),
    "untidy": lambda X, _: _untidy(X),
    "dense on disk": _on_disk,
    "csr on disk": lambda X, folder: _on_disk(sparse.csr_matrix(X), folder),
    "csc on disk": lambda X, folder: _on_disk(sparse.csc_matrix(X), folder),
    "dask": lambda X, _: pytest.importorskip("dask.array").from_array(X, chunks=(70, 8)),
    "sparse dask": lambda X, _: (
        pytest.importorskip("dask.array").from_array(X, chunks=(70, -1)).map_blocks(sparse.csr_matrix)
    ),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers_and_blocks_change_nothing(backend, kind, tmp_path, monkeypatch):
    X, coords, path = plain.scene()
    X = np.round(9 * X)
    expected = [rank(X, coords, path, n_points=32, width=w, backend="cpu").scores for w in (None, 0.1)]
    monkeypatch.setattr("gpurel._data.memory.BLOCK_VALUES", 1200)
    container = CONTAINERS[kind](X, tmp_path)
    for width, scores, index in zip((None, 0.1), expected, (True, False), strict=True):
        found = PathRanker(container, coords, backend, index=index).rank(path, "fft", n_points=32, width=width)
        np.testing.assert_allclose(to_host(found.scores), scores, rtol=1e-5)


def test_only_rows_on_the_path_are_read_and_nothing_is_altered():
    X, coords, path = plain.scene()
    found = rank(X, coords, path, backend="cpu")
    X[np.setdiff1d(np.arange(300), found.cells)] = np.nan
    before = [array.copy() for array in (X, coords, path)]
    np.testing.assert_array_equal(rank(X, coords, path, backend="cpu").scores, found.scores)
    np.testing.assert_equal([X, coords, path], before)
    X[found.cells[9], 3] = np.nan
    with pytest.raises(ValueError, match="X holds NaN"):
        rank(X, coords, path, backend="cpu")


@pytest.mark.parametrize("width", [None, 0.05])
@pytest.mark.parametrize("layout", ["dense", "csr", "csc"])
def test_device_data_stay_on_the_device(cupy, layout, width):
    import cupyx.scipy.sparse

    X, coords, path = plain.scene(n_cells=600, n_genes=200)
    expected = rank(X, coords, path, n_points=32, width=width, backend="cpu")
    on_device = cupy.asarray(X) if layout == "dense" else cupyx.scipy.sparse.csr_matrix(sparse.csr_matrix(X))
    on_device, places = on_device.tocsc() if layout == "csc" else on_device, cupy.asarray(coords)
    transfers.reset()
    found = rank(on_device, places, path, n_points=32, width=width)
    arrays = [found.scores, found.cells, found.points, found.order, found.peaks, found.profiles([1]), *found.members]
    assert all(isinstance(array, cupy.ndarray) for array in arrays)
    assert transfers.to_host < coords.nbytes / 4
    np.testing.assert_allclose(found.scores.get(), expected.scores, rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"path": [[0.5, 0.5]]}, "at least two points"),
        ({"path": [0.5, 0.5]}, "at least two points"),
        ({"path": []}, "at least two points"),
        ({"path": [[0.5, 0.5]] * 3}, "no length"),
        ({"path": [[0, 0], [np.nan, 1]]}, "Point 1 of the path holds NaN"),
        ({"path": [[0, 0, 0], [1, 1, 1]]}, "3 coordinates, but the embedding has 2"),
        ({"path": [[0, 0], [1]]}, "rows of numbers"),
        ({"path": ["a", "b"]}, "rows of numbers"),
        ({"path": [[0, 1.2], [1, 1.2]]}, "far from the cells"),
        ({"path": [[0.5, 0.5], [240, 345]]}, "far from the cells"),
        ({"path": [[0.5, 0.5], [1e60, 0]]}, "far from the cells"),
        ({"path": [[0.5, 0.5], [0.5, 0.50001]]}, "too few cells"),
        ({"score": "autocorrelation", "n_points": 22}, "lag must be less than n_points"),
        ({"lag": 0}, "lag must be a whole number"),
        ({"n_points": 3}, "n_points must be"),
        ({"score": "FFT"}, "Did you mean 'fft'"),
        ({"width": 0}, "width must be"),
        ({"width": np.nan}, "width must be"),
        ({"width": 1e-9}, "No cell lies within"),
        ({"coords": np.ones((300, 2))}, "at one point"),
        ({"coords": np.ones((299, 2))}, "one row per cell"),
    ],
)
def test_bad_input_is_refused(backend, changes, message):
    X, coords, path = plain.scene()
    with pytest.raises(ValueError, match=message):
        rank(**{"X": X, "coords": coords, "path": path, "n_points": 32, "backend": backend} | changes)


def test_a_path_in_a_hole_is_far_from_the_cells(backend):
    angles = np.linspace(0, 2 * np.pi, 300)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    with pytest.raises(ValueError, match="far from the cells"):
        rank(ring, ring, [[-0.3, 0.1], [0.3, 0.2]], n_points=32, backend=backend)


def test_the_array_level_needs_no_anndata():
    code = "import sys, gpurel.path; sys.exit(bool({'anndata', 'pandas', 'matplotlib', 'scanpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
