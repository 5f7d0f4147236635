"""What must change nothing, what must work however odd, and what must be refused."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._arrays import to_host
from gpurel._data import memory
from gpurel._kernels import select_backend, why_no_gpu
from gpurel._relevance import METHODS
from tests.samples import assert_close, assert_same, run, sample, untidy, with_wide_indices

CONTAINERS = {
    "fortran": np.asfortranarray,
    "float64": lambda X: X.astype(np.float64),
    "csr_array": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_matrix,
    "wide indices": lambda X: with_wide_indices(sparse.csr_matrix(X.astype(np.float64))),
    "untidy": untidy,
    "untidy csc": lambda X: untidy(X.T).T,
}

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("block_values", [500, 2**24])
def test_container_and_block_size_change_nothing(backend, monkeypatch, method, container, block_values):
    X, coords, neighbors = sample()
    X[10:14] = 0
    expected = run(X, coords, method, neighbors, n_tiles=32, backend="cpu")
    monkeypatch.setattr(memory, "BLOCK_VALUES", block_values)
    monkeypatch.setattr(select_backend(backend), "WORKSPACE_BYTES", 2 * block_values)
    given = CONTAINERS[container](X)
    before = {name: np.copy(part) for name, part in getattr(given, "__dict__", {}).items() if np.ndim(part)}
    assert_same(run(given, coords, method, neighbors, n_tiles=32, backend=backend), expected)
    for name, part in before.items():
        np.testing.assert_array_equal(getattr(given, name), part)


@every_method
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.int64, np.float16])
def test_any_real_type_works(backend, method, dtype):
    X, coords, neighbors = sample()
    X = X.astype(dtype)
    expected = run(X.astype(np.float32), coords, method, neighbors, backend="cpu")
    assert_same(
        run(X if dtype == np.float16 else sparse.csr_matrix(X), coords, method, neighbors, backend=backend), expected
    )


@every_method
@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1, 1e6), (1e12, 0)])
@pytest.mark.parametrize("grid", [False, True])
def test_the_embedding_s_scale_and_offset_change_nothing(backend, method, scale, offset, grid):
    X, coords, neighbors = sample()
    coords = np.round(coords * 5) if grid else coords
    found = run(X, coords * scale + offset, method, neighbors, backend=backend)
    found.derivatives, found.top_norms = found.derivatives * scale, found.top_norms * scale
    assert_same(found, run(X, coords, method, neighbors, backend="cpu"))


@every_method
@pytest.mark.parametrize(("n_cells", "n_tiles"), [(90, 1024), (1500, 32)])
def test_the_order_of_the_cells_changes_nothing(method, n_cells, n_tiles):
    X, coords, neighbors = sample(n_cells)
    order = np.random.default_rng(0).permutation(n_cells)
    found = run(X[order], coords[order], method, np.argsort(order)[neighbors[order]], n_tiles=n_tiles, backend="cpu")
    for name in ("derivatives", "top_genes", "top_norms"):
        setattr(found, name, getattr(found, name)[np.argsort(order)])
    assert_same(found, run(X, coords, method, neighbors, n_tiles=n_tiles, backend="cpu"))


@every_method
def test_runs_repeat_exactly(backend, method):
    X, coords, neighbors = sample()
    first, second = (
        run(sparse.csr_matrix(X), coords, method, neighbors, n_tiles=16, backend=backend) for _ in range(2)
    )
    for name in ("derivatives", "top_genes", "top_norms", "p_values"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_threads_change_nothing():
    X, coords, neighbors = sample(3000)

    def norms(method, n_threads):
        numba.set_num_threads(n_threads)  # This holds for the calling thread only.
        return gpurel.gene_relevance(sparse.csr_matrix(X), coords, method, neighbors, backend="cpu").top_norms

    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(norms, [*METHODS] * 2, [1] * 3 + [numba.config.NUMBA_NUM_THREADS] * 3))
    np.testing.assert_array_equal(found[:3], found[3:])


@every_method
def test_flat_genes_are_never_ranked(backend, method):
    X, coords, neighbors = sample()
    flat = np.ones((90, 1)) * [0, 0.1, -7.3, 1e6 / 3]
    found = run(np.c_[X, flat.astype(np.float32)], coords, method, neighbors, cutoff=41, backend=backend)
    assert found.top_genes.max() < 37
    assert run(np.c_[X, flat], coords, method, neighbors, cutoff=41, n_tiles=16, backend=backend).top_genes.max() < 37
    if method != "destiny":  # Its stand-in for zeros depends on all of X, by definition.
        np.testing.assert_array_equal(
            found.top_genes, run(X, coords, method, neighbors, cutoff=41, backend=backend).top_genes
        )


@every_method
def test_a_matrix_of_zeros_ranks_nothing(backend, method):
    _, coords, _ = sample()
    found = run(
        sparse.csr_matrix((90, 1100), dtype=np.float32), coords, method, sample()[2], n_tiles=16, backend=backend
    )
    assert (found.top_genes == -1).all()
    assert not found.global_relevance.any()


@every_method
@pytest.mark.parametrize(("n_cells", "copies"), [(2, 1), (12, 1), (50, 1), (3, 30), (40, 3)])
def test_few_cells_and_duplicate_cells_work(backend, method, n_cells, copies):
    X, coords, _ = sample(n_cells, 60)
    found = run(np.tile(X, (copies, 1)), np.tile(coords, (copies, 1)), method, backend=backend)
    assert np.isfinite(found.top_norms).all()
    assert np.isfinite(found.p_values).all()
    assert found.result.neighbors.shape[1] == min(20, n_cells * copies - 1)
    if n_cells >= 40:
        assert (found.top_genes[:, 0] >= 0).mean() > 0.9


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_matrix, untidy])
@pytest.mark.parametrize("block_values", [10_000, 2**24])
def test_copies_of_cells_count_once(backend, monkeypatch, container, block_values):
    monkeypatch.setattr(memory, "BLOCK_VALUES", block_values)
    X, coords, _ = sample(200)
    coords[1] = coords[0]  # Other cells at one place are no copies.
    drawn = np.r_[np.arange(200), np.random.default_rng(0).integers(200, size=300)]
    found = run(container(X[drawn]), coords[drawn], n_tiles=64, backend=backend)
    expected = run(X, coords, n_tiles=64, backend="cpu")
    assert found.result.n_copies == 300
    for name in ("derivatives", "top_genes", "top_norms"):
        setattr(expected, name, getattr(expected, name)[drawn])
    assert_same(found, expected)


def test_a_gene_s_offset_changes_nothing(backend):
    X, coords, _ = sample(400)
    found, expected = (run(X.astype(np.float64) + offset, coords, n_tiles=32, backend=backend) for offset in (-1e4, 0))
    assert_close(found.derivatives, expected.derivatives, 1e-3)


def spoiled(array, value, at=3):
    array = array.copy()
    (array.data if sparse.issparse(array) else array.reshape(-1))[at] = value
    return array


def damaged(X, part, value, layout=sparse.csr_matrix):
    X = layout(X)
    getattr(X, part)[3] = value
    return X


X, COORDS, NEIGHBORS = sample()
REFUSED = [
    ({"X": spoiled(X, np.nan)}, "X holds NaN or infinity"),
    ({"X": spoiled(sparse.csr_matrix(X), -np.inf, -1)}, "X holds NaN or infinity"),
    ({"X": spoiled(sparse.csc_matrix(X, dtype=float), np.nan)}, "X holds NaN or infinity"),
    ({"X": spoiled(X.astype(float), -1e200)}, "limit is 1e.12"),
    ({"X": damaged(X, "indices", 37)}, "out of range"),
    ({"X": damaged(X, "indices", -1)}, "out of range"),
    ({"X": damaged(X, "indices", 90, sparse.csc_matrix)}, "out of range"),
    ({"X": damaged(X, "indptr", 10**6)}, "indptr"),
    ({"X": X.T}, "transpose X"),
    ({"X": X[:, 0]}, "must be a matrix"),
    ({"X": X[:, :0]}, "must be a matrix"),
    ({"X": X.astype(complex)}, "real numbers"),
    ({"coords": spoiled(COORDS, np.inf)}, "first for cell 1"),
    ({"coords": np.ones((90, 2))}, "one point"),
    ({"coords": np.tile(COORDS, 6)}, "12 dimensions"),
    ({"coords": COORDS.astype(str)}, "real numbers"),
    ({"neighbors": spoiled(NEIGHBORS, 90)}, "index 90, out of range"),
    ({"neighbors": spoiled(NEIGHBORS, -2)}, "index -2, out of range"),
    ({"neighbors": NEIGHBORS[1:]}, "to match X"),
    ({"neighbors": NEIGHBORS.astype(float)}, "integer indices"),
    ({"neighbors": damaged(np.eye(90), "indices", 90)}, "index 90, out of range"),
    ({"method": "Papers"}, "Did you mean 'paper'"),
    ({"backend": "cuda"}, "Choose from 'auto'"),
    ({"cutoff": 0}, "cutoff must be"),
    ({"cutoff": 2.5}, "cutoff must be"),
    ({"weights": [1, 2, 3]}, "one per dimension"),
    ({"weights": [1, np.nan]}, "finite"),
]


@pytest.mark.parametrize(("change", "message"), REFUSED)
def test_bad_input_is_refused(backend, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gpurel.gene_relevance(**{"X": X, "coords": COORDS, "neighbors": NEIGHBORS, "backend": backend} | change)


def test_bad_selections_are_refused(backend):
    result = gpurel.gene_relevance(X, COORDS, backend=backend)
    for selection, message in [
        ([], "no cells"),
        ([90], "out of range"),
        ([True], "1 entries"),
        (["a"], "mask or"),
        ([0, 1] * 45, "astype"),
    ]:
        with pytest.raises((ValueError, TypeError, IndexError), match=message):
            result.local_relevance(selection)
    with pytest.raises(IndexError, match="genes are numbered 0 to 36"):
        result.relevance_map([-1])
    assert to_host(result.derivatives(4, 7)).shape == (1, 1, 2)


@pytest.mark.skipif(not why_no_gpu(), reason="there is a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_gpu_says_why_not():
    assert gpurel.gene_relevance(X, COORDS).backend == "cpu"
    with pytest.raises(RuntimeError, match="cannot run: CuPy"):
        gpurel.gene_relevance(X, COORDS, backend="gpu")


def test_the_array_level_loads_no_heavy_library():
    code = (
        "import sys, gpurel; data = gpurel.datasets.branching(100, 80); gpurel.gene_relevance(data.X, data.coords); "
        "gpurel.path_ranking; print({'anndata', 'scanpy', 'cuml', 'matplotlib', 'pandas', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_deferred_statistics_survive_an_interruption_and_a_second_thread(monkeypatch):
    X, coords, neighbors = sample(2000)
    interrupted, shared = (gpurel.gene_relevance(X, coords, "paper", neighbors, backend="cpu") for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(select_backend("cpu"), "add_moments", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            _ = interrupted.p_values
    with ThreadPoolExecutor(4) as pool:
        for means in [interrupted.means, *pool.map(lambda _: shared.means, range(4))]:
            np.testing.assert_allclose(means, X.mean(axis=0, dtype=float), rtol=1e-5)
