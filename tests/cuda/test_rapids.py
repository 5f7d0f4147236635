"""Living beside cuML and RMM. Stand-ins for both do what their sources do, so that these tests run without them."""

import contextlib
import sys
import threading
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gpurel
from gpurel._data import Matrix, memory
from gpurel._data.memory import VALUE_BYTES, free_memory
from tests import reference
from tests.samples import sample

CUML = """
import cupy
cupy.cuda.set_allocator(lambda size: cupy.get_default_memory_pool().malloc(size))
"""


class NearestNeighbors:
    """Its neighbours come in any order, with the cell itself anywhere, and with markers for none."""

    def __init__(self, *, n_neighbors, algorithm, output_type, algo_params=None):
        self.k, self.cupy = n_neighbors, import_module("cupy")
        self.seen.algorithm = algorithm

    def fit(self, points):
        self.seen.stream = self.cupy.cuda.get_current_stream()
        self.seen.was_ready = self.seen.users_stream.done
        return self

    def kneighbors(self, points, return_distance):
        found = np.argsort(cdist(points.get(), points.get()), axis=1)[:, : self.k]
        found[:, -1] = np.iinfo(np.int64).max
        return self.cupy.asarray(np.random.default_rng(0).permuted(found, axis=1))


@pytest.fixture
def cuml(cupy, tmp_path, monkeypatch):
    """Installs a cuML that has yet to be imported, and gives what its search has seen."""
    (tmp_path / "cuml").mkdir()
    (tmp_path / "cuml/__init__.py").write_text(CUML)
    (tmp_path / "cuml/neighbors.py").write_text(f"from {__name__} import NearestNeighbors")
    monkeypatch.syspath_prepend(tmp_path)
    real = {name: sys.modules.pop(name) for name in ("cuml", "cuml.neighbors") if name in sys.modules}
    NearestNeighbors.seen = SimpleNamespace(users_stream=cupy.cuda.Stream(non_blocking=True))
    yield NearestNeighbors.seen
    sys.modules.pop("cuml", None)
    sys.modules.pop("cuml.neighbors", None)
    sys.modules.update(real)


def assert_search_is_exact(**options):
    X = sample()[0]
    np.testing.assert_array_equal(gpurel.nearest_neighbors(X, 5, **options).get(), reference.exact_neighbors(X, 5))


@pytest.mark.parametrize(("exact", "algorithm"), [(True, "brute"), (False, "ivfflat")])
def test_cuml_s_rough_answers_are_repaired(cuml, exact, algorithm):
    assert_search_is_exact(exact=exact)
    assert cuml.algorithm == algorithm


def test_cuml_waits_for_the_user_s_stream(cupy, cuml):
    with cuml.users_stream:
        assert_search_is_exact()
        assert cupy.cuda.get_current_stream() is cuml.users_stream
    assert cuml.was_ready
    assert cuml.stream is cupy.cuda.Stream.null  # The only one that cuML's own stream waits for.


def test_importing_cuml_leaves_the_allocator(cupy, cuml):
    before = cupy.cuda.get_allocator()
    assert_search_is_exact()
    assert cuml.algorithm
    assert cupy.cuda.get_allocator() == before


def test_cuml_is_imported_under_a_passing_allocator_too(cupy, cuml):
    before, passing = cupy.cuda.get_allocator(), cupy.get_default_memory_pool().malloc
    with cupy.cuda.using_allocator(passing):
        assert_search_is_exact()
        assert cupy.cuda.get_allocator() is passing
    assert cuml.algorithm
    assert cupy.cuda.get_allocator() == before


@pytest.mark.parametrize("error", ["ImportError", "OSError", "RuntimeError"])
def test_a_cuml_that_does_not_load_gives_way_to_our_search(cupy, cuml, tmp_path, error):
    (tmp_path / "cuml/__init__.py").write_text(f"{CUML}raise {error}('libcuml++.so is missing')")
    before = cupy.cuda.get_allocator()
    with pytest.warns(UserWarning, match=r"cuML is installed but does not load.*libcuml\+\+.so is missing"):
        assert_search_is_exact()
    assert cupy.cuda.get_allocator() == before


def test_free_memory_is_what_the_allocator_in_use_can_get(cupy, monkeypatch):
    pool = SimpleNamespace(malloc=object(), free_bytes=lambda: 30, used_bytes=lambda: 5, get_limit=lambda: 0)
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (10, 800))
    monkeypatch.setattr(cupy.cuda, "get_allocator", lambda: pool.malloc)
    resources = SimpleNamespace(CudaMemoryResource=str, get_current_device_resource=lambda: "no pool")
    monkeypatch.setitem(sys.modules, "rmm", SimpleNamespace(mr=resources))
    assert free_memory(cupy) == 40
    pool.get_limit = lambda: 25
    assert free_memory(cupy) == 20
    monkeypatch.setattr(cupy.cuda, "get_allocator", lambda: "RMM's")
    assert free_memory(cupy) == 10
    resources.get_current_device_resource = lambda: ["a pool"]
    assert free_memory(cupy) == 200


def test_blocks_fit_the_device_however_much_the_host_has(cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (2 * 500 * VALUE_BYTES, 2**33))
    cupy.get_default_memory_pool().free_all_blocks()
    matrix = Matrix.of(sample(900)[0], False, "gpu")
    assert matrix.block_sizes.most < 900 * 37
    assert max(len(block.values) for block in matrix.stored_blocks()) <= matrix.block_sizes.most


def test_blocks_of_a_matrix_on_the_device_do_not_shrink_with_the_host(cupy, monkeypatch):
    monkeypatch.setattr(memory, "_free_on_host", lambda: 2 * 500 * VALUE_BYTES)
    X = sample(900)[0]
    assert Matrix.of(X, False, "gpu").block_sizes.most == 500
    assert Matrix.of(cupy.asarray(X), False, "gpu").block_sizes.most > X.size


@pytest.mark.parametrize("scheduler", ["threads", "sync"])
def test_dask_makes_its_chunks_on_the_callers_device(cupy, monkeypatch, scheduler):
    dask, current, used = pytest.importorskip("dask"), threading.local(), set()

    class Device(contextlib.AbstractContextManager):
        def __init__(self, number):
            self.use = partial(setattr, current, "number", number)

        def __enter__(self):
            self.use()
            return self

        def __exit__(self, *_):
            pass

    def to_device(chunk):
        used.add(getattr(current, "number", 0))
        return cupy.asarray(chunk)

    lazy = (
        pytest.importorskip("dask.array")
        .from_array(sample(90)[0], chunks=(20, -1))
        .map_blocks(to_device, meta=cupy.empty((0, 0)))
    )
    with dask.config.set(scheduler=scheduler), monkeypatch.context() as patch:
        patch.setattr(cupy.cuda, "Device", Device)
        patch.setattr(cupy.cuda.runtime, "getDevice", lambda: 3)
        storage = Matrix(lazy).storage
        assert sum(block.n_cells for block in storage.stream(memory.BlockSizes(800, 8000), np.empty)) == 90
    assert used == {3}
