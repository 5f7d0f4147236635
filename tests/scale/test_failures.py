"""Damaged files, too little memory, input that cannot be normalised, and Ctrl-C."""

import re
import signal
import threading
import time
import tracemalloc
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import zarr
from anndata.experimental import read_elem_lazy
from anndata.io import sparse_dataset
from scipy import sparse

import gpurel
from gpurel._data import Matrix, memory, take_cells
from gpurel._kernels import select_backend
from gpurel._kernels.block import Block
from gpurel._relevance import budget
from gpurel._sums import typical_depth
from tests.samples import assert_same, run
from tests.scale.containers import CONTAINERS, counts_of, dask_array, in_dask, on_disk, scene

X, COORDS, NEIGHBORS = scene()
COUNTS = counts_of(X)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(("part", "value"), [("indices", 10**8), ("indices", -1), ("indptr", 10**8)])
@pytest.mark.parametrize("stored", [False, True])
def test_a_damaged_matrix_is_refused_before_scipy_sees_it(tmp_path, layout, part, value, stored):
    given = layout(COUNTS)
    getattr(given, part)[3] = value
    given = on_disk(given, tmp_path) if stored else given
    for work in (
        lambda: gpurel.gene_relevance(Matrix(given, genes=[0, 7, 9]), COORDS, backend="cpu"),
        lambda: gpurel.gene_relevance(given, COORDS, normalize=True, backend="cpu"),
        lambda: take_cells(Matrix(given, genes=[0, 7]), np.array([0, 5])),
    ):
        with pytest.raises(ValueError, match="damaged sparse matrix"):
            work()


def test_a_file_that_is_cut_short_while_open_is_named_as_the_cause(tmp_path):
    on_disk(sparse.csr_matrix(X), tmp_path, compression="gzip").group.file.close()
    with h5py.File(tmp_path / "X.h5") as file:
        given = sparse_dataset(file["X"])
        cut = file["X/indices"].id.get_chunk_info(0).byte_offset + 9
        with (tmp_path / "X.h5").open("r+b") as raw:
            raw.truncate(cut)
        with pytest.raises(OSError, match="truncated or damaged: copy or write it anew"):
            gpurel.gene_relevance(given, COORDS, backend="cpu")


@pytest.mark.parametrize("part", ["data", "indices"])
@pytest.mark.parametrize("missing", [False, True])
def test_a_zarr_chunk_that_is_cut_short_or_missing_is_refused(tmp_path, part, missing):
    given = on_disk(sparse.csr_matrix(X + 1), tmp_path, "zarr", chunks=(1024,))
    (chunk,) = (tmp_path / "X.zarr" / "X" / part).rglob("1")
    chunk.unlink() if missing else chunk.write_bytes(chunk.read_bytes()[:40])
    with pytest.raises(OSError, match="truncated or damaged"):
        gpurel.gene_relevance(given, COORDS, backend="cpu")


@pytest.mark.parametrize(
    ("layout", "part", "lazily"),
    [
        (np.asarray, "", False),
        (np.asarray, "", True),
        (sparse.csr_matrix, "data", True),
        (sparse.csc_matrix, "indices", True),
    ],
)
def test_a_lost_chunk_is_refused_in_a_dense_array_and_through_dask(tmp_path, layout, part, lazily):
    dask_array()
    on_disk(layout(X + 1), tmp_path, "zarr", chunks=(1024,) if part else (30, 20))

    def analyse():
        stored = zarr.open_group(tmp_path / "X.zarr", mode="r")["X"]
        return gpurel.gene_relevance(read_elem_lazy(stored) if lazily else stored, COORDS, backend="cpu")

    analyse()
    next(file for file in (tmp_path / "X.zarr" / "X" / part).rglob("*1") if file.is_file()).unlink()
    with pytest.raises(OSError, match=r"damaged.*chunk"):
        analyse()


def test_a_small_dense_chunk_of_zeros_is_not_missed(tmp_path):
    values = X * (np.arange(37) < 36)
    assert_same(
        *(run(given, COORDS, backend="cpu") for given in (on_disk(values, tmp_path, "zarr", chunks=(30, 36)), values))
    )


def test_ctrl_c_stops_the_reading_and_leaves_the_anndata_as_it_was(monkeypatch):
    adata, reads = gpurel.datasets.branching(300, 40).to_anndata(), []

    class Interrupted:
        shape, dtype = adata.shape, adata.X.dtype

        def __getitem__(self, cells):
            reads.append(cells)
            if len(reads) == 3:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return values[cells]

    values = adata.X.toarray()
    monkeypatch.setattr(memory, "BLOCK_VALUES", 40)
    monkeypatch.setattr("gpurel._anndata.Expression._whole", Interrupted())
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        gpurel.tl.gene_relevance(adata, backend="cpu")
    assert len(reads) <= 4
    assert (list(adata.var), list(adata.obsm), list(adata.uns)) == (["driver"], ["X_umap"], [])
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("gpurel"):
            thread.join(10)
            assert not thread.is_alive()


def test_chunks_of_unknown_or_wrong_size_are_refused():
    lazy = in_dask(X, (30, -1))
    filtered = lazy[dask_array().from_array(np.arange(90) > 4, 30)]
    with pytest.raises(ValueError, match=r"unknown size.*compute_chunk_sizes"):
        gpurel.gene_relevance(filtered, COORDS[5:], backend="cpu")
    assert_same(*(run(given, COORDS[5:], backend="cpu") for given in (filtered.compute_chunk_sizes(), X[5:])))
    with pytest.raises(ValueError, match="lack the sizes"):
        gpurel.gene_relevance(lazy.map_blocks(lambda part: part[1:]), COORDS, backend="cpu")


@pytest.mark.parametrize("method", ["regression", "paper", "destiny"])
def test_the_memory_that_a_refusal_asks_for_is_enough_and_is_kept(tmp_path, method):
    data = gpurel.datasets.branching(20_000, 200)
    neighbors = (np.arange(20_000)[:, None] + np.arange(1, 9)) % 20_000
    arguments = on_disk(data.X, tmp_path), data.coords, method, neighbors
    with pytest.raises(MemoryError, match=r"need \d+ MB.*memory_limit is 1,000,000 bytes. Raise it") as refusal:
        gpurel.gene_relevance(*arguments, memory_limit="1MB", backend="cpu")
    limit = 10**6 * int(re.search(r"need (\d+)", str(refusal.value))[1])
    gpurel.gene_relevance(*arguments, memory_limit=limit, backend="cpu")  # Compiling takes memory too.
    tracemalloc.start()
    try:
        gpurel.gene_relevance(*arguments, memory_limit=limit, backend="cpu")
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["thin first chunks", "tied csc", "tied fortran", "paper", "destiny"])
def test_awkward_inputs_keep_to_the_memory_limit(kind):
    rng = np.random.default_rng(0)
    values, coords = rng.random((20_000, 256), np.float32), rng.normal(size=(20_000, 2))
    options = {"n_tiles": 16, "backend": "cpu", "memory_limit": 30_000_000}
    if kind == "thin first chunks":
        values[:1000] = 0
        values = in_dask(values, (250, -1), sparse.csr_matrix)
    elif kind.startswith("tied"):
        coords[1::2] = coords[::2]
        values = sparse.csc_matrix(values) if kind == "tied csc" else np.asfortranarray(values)
    else:
        options |= {"method": kind, "neighbors": (np.arange(20_000)[:, None] + np.arange(1, 9)) % 20_000}
    gpurel.gene_relevance(values, coords, **options)
    tracemalloc.start()
    try:
        gpurel.gene_relevance(values, coords, **options)
        assert tracemalloc.get_traced_memory()[1] < options["memory_limit"]
    finally:
        tracemalloc.stop()


def test_an_interruption_while_finding_the_median_total_leaves_no_raw_counts(monkeypatch):
    given = Matrix(COUNTS, normalize=True)
    with monkeypatch.context() as patch:
        patch.setattr(np, "median", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            _ = given.total
    assert given.total == np.median(COUNTS.sum(axis=1)[COUNTS.any(axis=1)])


def test_dask_computes_one_thing_at_a_time():
    """Its callbacks, such as a progress bar, are taken out of a global for as long as it computes."""
    running, most = [], []

    def watched(graph, keys, **options):
        running.append(keys)
        most.append(len(running))
        time.sleep(0.02)
        try:
            return compute(graph, keys, **options)
        finally:
            running.pop()

    cells = np.r_[0, :89]  # A copy of a cell brings a second pass.
    dask, given, coords = pytest.importorskip("dask"), Matrix(in_dask(X[cells], (30, -1))), COORDS[cells]
    compute = dask.threaded.get
    with dask.config.set(scheduler=watched):
        gpurel.gene_relevance(given, coords, backend="cpu")
    assert len(most) > 1 == max(most)


def test_too_little_free_memory_is_refused(backend, monkeypatch):
    monkeypatch.setattr(budget, "free_memory", lambda xp: 1000)
    with pytest.raises(MemoryError, match="Ask for more memory" if backend == "cpu" else 'Pass backend="cpu"'):
        gpurel.gene_relevance(X, COORDS, backend=backend)


@pytest.mark.parametrize("file", ["job/memory.max", "memory/job/memory.limit_in_bytes"])
def test_a_job_s_limit_counts(monkeypatch, tmp_path, file):
    (tmp_path / "own").write_text("0::/job/step\n")
    for name, text in {"job/step/memory.max": "max\n", file: "1000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory._cgroup_limit.__wrapped__() == 1000


def test_memory_limits_are_read_or_refused():
    assert [memory.parse_limit(size) for size in ("4GB", "1.5 GiB", 4e9, np.int64(7))] == [4e9, 1.5 * 2**30, 4e9, 7]
    for size in ("plenty", "4 parsecs", 0, -1, True, np.nan, [4]):
        with pytest.raises(ValueError, match="memory_limit must be"):
            memory.parse_limit(size)


@pytest.mark.parametrize("kind", ["csr", "h5 csc", "dask dense"])
@pytest.mark.parametrize(
    ("values", "message"),
    [(X, "logarithmic already"), (COUNTS - 1, "negative"), (np.where(X > 3, np.inf, COUNTS), "NaN or infinity")],
)
def test_what_are_no_counts_is_not_normalised(tmp_path, kind, values, message):
    with pytest.raises(ValueError, match=message):
        gpurel.gene_relevance(CONTAINERS[kind](values, tmp_path), COORDS, normalize=True, backend="cpu")


def test_fractional_counts_and_zeros_are_normalised_and_odd_totals_refused():
    assert_same(*(run(given, COORDS, normalize=1e4, backend="cpu") for given in (COUNTS * 1.01, COUNTS)))
    assert not run(sparse.csr_matrix(X * 0), COORDS, normalize=True, backend="cpu").global_relevance.any()
    for total in (0, -1, "median", np.inf):
        with pytest.raises(ValueError, match="normalize must be"):
            gpurel.gene_relevance(COUNTS, COORDS, normalize=total)


@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
@pytest.mark.parametrize(("chunk", "lost"), [(16, "0"), (16, "1"), (10**5, "0")])
def test_a_missing_zarr_chunk_is_refused_by_every_way_of_reading(tmp_path, part, chunk, lost):
    given = on_disk(sparse.csr_matrix(X + 1), tmp_path, "zarr", chunks=(chunk,))
    next((tmp_path / "X.zarr" / "X" / part).rglob(lost)).unlink()
    array = given.group[part]
    first_lost = (
        int(lost) * (getattr(array, "shards", None) or array.chunks)[0]
    )  # A file holds a shard, or else a chunk.
    cell = np.array([5 if chunk > 16 else first_lost if part == "indptr" else first_lost // X.shape[1]])
    for work in (lambda m: m.storage.in_memory(), lambda m: m.storage.sample(), lambda m: take_cells(m, cell)):
        with pytest.raises((OSError, ValueError), match="damaged"):
            work(Matrix(given))


@pytest.mark.parametrize("values", [np.eye(40, 3, -37), np.zeros((40, 3)), np.eye(3)[[0] * 40]])
def test_chunks_of_zeros_that_zarr_never_wrote_are_not_missed(tmp_path, values):
    given = on_disk(sparse.csr_matrix(values), tmp_path, "zarr", chunks=(16,))
    np.testing.assert_array_equal(Matrix(given).storage.in_memory().toarray(), values)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_container_is_read_whole_as_it_is_stored(tmp_path, kind):
    given = Matrix(CONTAINERS[kind](COUNTS, tmp_path), genes=[1, 3], normalize=True).storage
    whole = given.in_memory()
    np.testing.assert_array_equal(whole.toarray() if sparse.issparse(whole) else whole, COUNTS)
    parts = (whole.data, whole.indices, whole.indptr) if sparse.issparse(whole) else (whole,)
    estimated = not given.exact_offsets
    assert given.n_bytes == pytest.approx(sum(part.nbytes for part in parts), rel=0.5 if estimated else 0)
    assert given.sample().values.sum() == COUNTS.sum()


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("kinds", [(np.array, sparse.csr_matrix), (sparse.csr_matrix, np.array)])
@pytest.mark.parametrize("chunks", [30, -1])
def test_dense_and_sparse_chunks_may_be_mixed(axis, kinds, chunks):
    def either(part, block_id):
        return kinds[block_id[axis] % 2](part)

    lazy = in_dask(COUNTS, (chunks, 7) if axis else (30, chunks))
    mixed, path = lazy.map_blocks(either, meta=kinds[0](COUNTS[:1, :1])), COORDS[:9]
    for options in ({"backend": "cpu"}, {"backend": "cpu", "normalize": True}):
        assert_same(*(run(given, COORDS, **options) for given in (mixed, COUNTS)))
        scores = (gpurel.path.PathRanker(given, COORDS, **options).rank(path).scores for given in (mixed, COUNTS))
        np.testing.assert_allclose(*scores, atol=1e-5)


def test_a_dense_block_of_the_wrong_size_is_refused():
    with pytest.raises(ValueError, match="gave 5 values for a dense block of 2 cells × 3 genes"):
        Matrix(np.ones((2, 3))).checker(Block(np.ones(5), None, np.array([0, 3, 5]), 3), select_backend("cpu"))


@pytest.mark.parametrize("by_gene", [False, True])
def test_a_sparse_chunk_is_never_made_dense(by_gene):
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix((1 + rng.random(40_000), rng.integers(20_000, size=40_000), np.arange(0, 40_001, 5)))
    X = X.tocsc() if by_gene else X
    matrix = Matrix(dask_array().from_array(X, chunks=-1, asarray=False, name=False))
    tracemalloc.start()
    depth = typical_depth(matrix, "auto")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert depth == 4
    assert peak < 50 * X.data.nbytes
