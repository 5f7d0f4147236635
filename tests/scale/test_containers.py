"""Every container gives what a dense array in memory gives, whatever the blocks."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._arrays import to_host
from gpurel._data import Matrix, cell_blocks, gene_blocks, gene_values, memory, take_cells, value_blocks
from gpurel._data.disk import DiskStorage
from gpurel._relevance import METHODS
from tests.samples import assert_same, log_normalised, run, sample
from tests.scale.containers import CONTAINERS, counts_of, in_dask, on_disk, scene

X, COORDS, NEIGHBORS = scene()
COUNTS = counts_of(X)
GENES = np.array([2, 3, 4, 5, 11, 20, 30, 33, 36])


@cache
def expected(method):
    return run(X, COORDS, method, NEIGHBORS, n_tiles=16, backend="cpu")


def dense(block):
    values = block.matrix()
    return to_host(values if block.indices is None else values.toarray())


@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.parametrize(("method", "size"), [("regression", 1), ("regression", 2**24), ("paper", 900)])
def test_results_equal_those_in_memory(backend, monkeypatch, tmp_path, kind, method, size):
    monkeypatch.setattr(memory, "BLOCK_VALUES", size if backend == "cpu" else max(size, 900))
    found = run(CONTAINERS[kind](X, tmp_path), COORDS, method, NEIGHBORS, n_tiles=16, backend=backend)
    assert_same(found, expected(method))


@pytest.mark.parametrize("kind", ["h5 csr", "h5 csc", "zarr dense", "dask csr", "fortran"])
@pytest.mark.parametrize("method", METHODS)
def test_little_room_changes_nothing(monkeypatch, tmp_path, kind, method):
    monkeypatch.setattr(memory, "VALUE_BYTES", 2**18)
    options = {"n_tiles": 16, "backend": "cpu", "memory_limit": "200MB"}
    assert_same(run(CONTAINERS[kind](X, tmp_path), COORDS, method, NEIGHBORS, **options), expected(method))


@pytest.mark.parametrize("kind", CONTAINERS)
@pytest.mark.parametrize("genes", [None, GENES])
def test_every_way_of_reading_sees_the_same_normalised_genes(tmp_path, kind, genes):
    wanted = log_normalised(COUNTS)[:, slice(None) if genes is None else genes]
    given = Matrix(CONTAINERS[kind](COUNTS, tmp_path), genes=genes, normalize=True)
    given, cells, some = given.within(1200 * memory.VALUE_BYTES), np.array([0, 1, 11, 50, 89]), np.array([7, 0, 3])
    found = np.zeros_like(wanted)
    for block, columns, numbers in gene_blocks(given, np.arange(given.n_genes)):
        found[:, numbers] += dense(block)[:, columns]
    np.testing.assert_allclose(found, wanted, rtol=1e-5)
    assert sum(block.values.sum() for block in value_blocks(given)) == pytest.approx(wanted.sum(), rel=1e-5)
    np.testing.assert_allclose(np.vstack([dense(block) for block in cell_blocks(given)]), wanted, rtol=1e-5)
    np.testing.assert_allclose(gene_values(given, some), wanted[:, some], rtol=1e-5)
    np.testing.assert_allclose(dense(take_cells(given, cells)), wanted[cells], rtol=1e-5)
    pairs = np.random.default_rng(0).permutation(90)[:60].reshape(30, 2)
    for block in (blocks := list(cell_blocks(given, pairs))):
        some = pairs[block.first_cell :][: block.n_cells // 2]
        np.testing.assert_allclose(dense(block), wanted[some.ravel()], rtol=1e-5)
    assert sum(block.n_cells for block in blocks) == pairs.size


@pytest.mark.parametrize("kind", [kind for kind in CONTAINERS if kind.startswith(("dask", "lazy"))])
@pytest.mark.parametrize("genes", [None, GENES[:7]])
def test_sums_made_by_tasks_equal_those_made_here(backend, monkeypatch, tmp_path, kind, genes):
    """A scheduler that gpurel does not know counts as a cluster."""
    dask, counts = pytest.importorskip("dask"), CONTAINERS[kind](COUNTS, tmp_path)
    monkeypatch.setattr(memory, "BLOCK_VALUES", 400)
    with dask.config.set(scheduler=lambda graph, keys, **_: dask.get(graph, keys)):
        given = Matrix(counts, genes=genes, normalize=True)
        found = run(given, COORDS, n_tiles=16, backend=backend)
    assert (given.storage.is_remote, Matrix(counts).storage.is_remote) == (True, False)
    logs = log_normalised(COUNTS)[:, slice(None) if genes is None else genes]
    assert_same(found, run(logs, COORDS, n_tiles=16, backend="cpu"))


@pytest.mark.parametrize("kind", ["csc", "h5 csr", "lazy csr", "lazy csc"])
def test_normalising_on_the_way_equals_normalising_first(backend, tmp_path, kind):
    given, logs = (
        Matrix(CONTAINERS[kind](COUNTS, tmp_path), genes=GENES[:7], normalize=50),
        log_normalised(COUNTS, 50)[:, GENES[:7]],
    )
    found = run(given, COORDS, n_tiles=16, backend=backend)
    assert_same(found, run(logs, COORDS, n_tiles=16, backend="cpu"))
    path = [[-0.9, -0.9], [0.9, 0.9]]
    scores = gpurel.path_ranking(given, COORDS, path, n_points=32, backend=backend).scores
    wanted = gpurel.path_ranking(logs, COORDS, path, n_points=32, backend="cpu").scores
    np.testing.assert_allclose(to_host(scores), wanted, rtol=1e-4)


@pytest.mark.parametrize("layout", ["dense", "csr", "csc"])
@pytest.mark.parametrize("lazy", [False, True])
def test_counts_on_the_device_are_chosen_and_normalised_there(cupy, layout, lazy):
    import cupyx.scipy.sparse as device_sparse

    def upload(part):
        part = part.astype(np.float32)
        return (
            cupy.asarray(part)
            if layout == "dense"
            else getattr(device_sparse, f"{layout}_matrix")(sparse.csr_matrix(part))
        )

    given = in_dask(COUNTS, (40, -1)).map_blocks(upload, meta=X[:0]) if lazy else upload(COUNTS)
    found = run(Matrix(given, genes=GENES[:7], normalize=True), COORDS, n_tiles=16, backend="gpu")
    assert_same(found, run(log_normalised(COUNTS)[:, GENES[:7]], COORDS, n_tiles=16, backend="cpu"))


@pytest.mark.parametrize(("n_dims", "layout"), [(1, sparse.csc_matrix), (3, np.asfortranarray), (2, sparse.csc_matrix)])
def test_summing_by_gene_equals_summing_by_cell_over_many_panels(n_dims, layout):
    values, coords, _ = sample(100, 37, n_dims)
    rng = np.random.default_rng(0)
    cells = rng.integers(100, size=70_000)
    values, coords = values[cells], coords[cells] + rng.normal(size=(len(cells), n_dims)) / 20
    assert_same(*(run(given, coords, n_tiles=16, backend="cpu") for given in (layout(values), values)))


def test_own_neighbours_are_the_same_from_disk(tmp_path):
    values, coords, _ = sample(200, 60)
    given = on_disk(sparse.csc_matrix(values), tmp_path), values
    found, wanted = (gpurel.gene_relevance(each, coords, backend="cpu").neighbors for each in given)
    assert (found == wanted).mean() > 0.99


def test_passes_over_a_file_are_few(monkeypatch, tmp_path):
    given, read, cells = on_disk(sparse.csr_matrix(X), tmp_path), DiskStorage._read_span, []
    monkeypatch.setattr(
        DiskStorage, "_read_span", lambda *args: cells.append(args[1].stop - args[1].start) or read(*args)
    )
    monkeypatch.setattr(memory, "BLOCK_VALUES", 200)

    def passes(work):
        cells.clear()
        work()
        return sum(cells) / len(X)

    for method, count in zip(METHODS, (1, 1, 3), strict=True):
        assert passes(lambda m=method: gpurel.gene_relevance(given, COORDS, m, NEIGHBORS, backend="cpu")) == count
    halves = Matrix(given).within(int(0.6 * np.count_nonzero(X)) * memory.VALUE_BYTES)
    assert passes(lambda: list(gene_blocks(halves, np.arange(37)))) == 1 + 2
    assert passes(lambda: take_cells(Matrix(given), np.array([4]))) == 1 / len(X)


@pytest.mark.parametrize("kind", ["h5 dense", "zarr dense"])
def test_a_few_genes_of_a_dense_file_are_read_alone(monkeypatch, tmp_path, kind):
    monkeypatch.delattr(DiskStorage, "_read_span")
    np.testing.assert_array_equal(gene_values(Matrix(CONTAINERS[kind](X, tmp_path)), GENES), X[:, GENES])


def test_offsets_pass_32_bits(tmp_path):
    """A file whose first row claims 2³² values that are never written, and never read."""
    small = sparse.csr_matrix(X[:3])
    stored = on_disk(small, tmp_path, chunks=(4,))
    for name in ("data", "indices"):
        part = stored.group[name]
        part.resize((2**32 + small.nnz,))
        part[2**32 :] = getattr(small, name)
    del stored.group["indptr"]
    stored.group["indptr"] = np.append(0, small.indptr.astype(np.int64) + 2**32)
    stored.group.attrs["shape"] = 4, 37
    block = take_cells(Matrix(stored), np.array([1, 3]))
    np.testing.assert_array_equal(dense(block), X[[0, 2]])
