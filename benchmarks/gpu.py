"""The GPU backend against its goals, plain CuPy and the CPU backend: python -m benchmarks.gpu

Needs only CuPy, NumPy, SciPy and Numba beside gpurel's source; the rows for RMM and for an AnnData need those too. Data
are made on the device. Times are of whole calls, synchronised and warm. The most important rows come first, and each is
printed as it ends. A job that fails, or does not fit the card, says so and leaves the others to run.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
import traceback
from functools import cached_property, partial

import cupy
import numpy as np
from cupyx.scipy import sparse

import gpurel
from benchmarks.common import describe_cpu, print_table, seconds
from gpurel._data import Matrix
from gpurel._relevance import METHODS
from gpurel.cli._info import describe_gpu

K = 20
PATH = np.array([[0.1, 0.1], [0.5, 0.8], [0.9, 0.3]])
on_gpu = partial(seconds, finish=lambda: cupy.cuda.Device().synchronize())


def noise(rows, columns, salt):
    """Uniform in [0, 1), from a hash of the position, so that any rows can be made on their own."""
    bits = (
        rows[:, None].astype(np.uint32) * np.uint32(2654435761)
        + columns.astype(np.uint32) * np.uint32(40503)
        + np.uint32(salt)
    )
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        bits = (bits ^ bits >> np.uint32(shift)) * np.uint32(factor)
    return (bits >> np.uint32(8)).astype(np.float32) / np.float32(2**24)


def make(n_cells, n_genes, per_cell):
    """CSR with one gene from each of `per_cell` runs; a tenth of the runs follow the embedding. Then coordinates."""
    coords = noise(cupy.arange(n_cells), cupy.arange(2), 1)
    slots, run = cupy.arange(per_cell), n_genes // per_cell
    index_type = np.int32 if n_cells * per_cell < 2**31 else np.int64
    values, indices = cupy.empty((n_cells, per_cell), np.float32), cupy.empty((n_cells, per_cell), index_type)
    waves = (noise(cupy.arange(2), slots, 2) - 0.5) * 12 * (slots % 10 == 0)
    step = 2**26 // per_cell
    for start in range(0, n_cells, step):
        rows = cupy.arange(start, min(start + step, n_cells))
        indices[start : start + step] = slots * run + (noise(rows, slots, 3) * run).astype(np.int32)
        values[start : start + step] = 1.5 + noise(rows, slots, 4) + cupy.sin(coords[start : start + step] @ waves)
    indptr = cupy.arange(n_cells + 1, dtype=index_type) * per_cell
    return sparse.csr_matrix((values.ravel(), indices.ravel(), indptr), shape=(n_cells, n_genes)), coords


def uneven(X):
    """Rows thinned to a log-normal share of their values: a fifth in the median, and all in the fullest."""
    n_cells, per_cell = X.shape[0], int(X.indptr[1])
    shares = cupy.asarray(np.random.default_rng(0).lognormal(np.log(0.2), 0.7, n_cells), np.float32)
    kept = noise(cupy.arange(n_cells), cupy.arange(per_cell), 7) < shares[:, None]
    indptr = cupy.concatenate([cupy.zeros(1, np.int64), kept.sum(axis=1).cumsum()]).astype(X.indptr.dtype)
    return sparse.csr_matrix((X.data[kept.ravel()], X.indices[kept.ravel()], indptr), shape=X.shape)


def with_values(X, values, indices):
    return sparse.csr_matrix((values.ravel(), indices.ravel(), X.indptr), shape=X.shape)


def nearby_cells(coords):
    """A graph with the locality of a real one: cells drawn from the few thousand closest along one axis."""
    order, n_cells = cupy.argsort(coords[:, 0]), len(coords)
    jumps = 1 + (noise(cupy.arange(n_cells), cupy.arange(K), 5) * min(5000, n_cells // 2)).astype(np.int64)
    return order[(cupy.argsort(order)[:, None] + jumps) % n_cells].astype(np.int32)


def plain_paper(X, coords, neighbors, n_cells):
    """Eq. 2 and 3 and the top 10 of the first cells, in array operations."""
    per_cell = int(X.indptr[1])
    values, indices, top = X.data.reshape(-1, per_cell), X.indices.reshape(-1, per_cell), []
    for start in range(0, n_cells, 2000):
        cells = cupy.arange(start, min(start + 2000, n_cells))
        near = neighbors[cells]
        dense = X[near.ravel()].toarray().reshape(len(cells), K, -1)
        changes = cupy.take_along_axis(dense, indices[cells][:, None, :], axis=2) - values[cells][:, None]
        steps = coords[near] - coords[cells][:, None]
        squares = sum(cupy.median(changes / steps[:, :, dim, None], axis=1) ** 2 for dim in range(2))
        top.append(cupy.take_along_axis(indices[cells], cupy.argsort(-squares, axis=1)[:, :10], axis=1))
    return cupy.concatenate(top)


def relevance(X, coords, method="regression", neighbors=None, backend="gpu", **options):
    result = gpurel.gene_relevance(X, coords, method, neighbors, backend=backend, progress=False, **options)
    return result.top_genes, result.global_relevance


def check(name, found, expected):
    """Near ties may fall either way with rounding, so almost all entries must agree."""
    share = (cupy.asnumpy(found) == cupy.asnumpy(expected)).mean()
    if share < 0.99:
        raise AssertionError(f"{name}: only {share:.1%} of the GPU's results equal the reference's")


def row(job, time, goal=None, beside=""):
    verdict = ("", "") if goal is None else (f"{goal * 1e3:,.0f} ms", "yes" if time <= goal else "no")
    return job, f"{time * 1e3:,.1f} ms", *verdict, beside


ORDER = (
    "default",
    "readings",
    "paper",
    "trends",
    "first_call",
    "allocators",
    "from_the_host",
    "annotated",
    "designs",
    "slowmoman",
    "beside_the_cpu",
    "neighbors",
    "wide",
    "tall",
)


class Jobs:
    """Each method in ORDER yields rows. Unless they say otherwise, X has 2,000 genes and 250 values a cell."""

    def __init__(self, n_cells):
        self.n_cells = n_cells
        self.X, self.coords = make(n_cells, 2000, 250)
        self.counts = with_values(self.X, cupy.ceil(3 * self.X.data), self.X.indices)
        self.graph = nearby_cells(self.coords)
        self.bandwidth = 2 * self.X.data.nbytes / on_gpu(self.X.data.copy)

    @cached_property
    def default_time(self):
        return on_gpu(partial(relevance, self.X, self.coords))

    def beside_default(self, job, call, goal=None):
        time = on_gpu(call)
        return row(job, time, goal, f"{time / self.default_time:.2f}× the default")

    def beside_a_read(self, job, X, time, goal):
        share = (X.data.nbytes + X.indices.nbytes) / self.bandwidth / time
        return row(f"{job}, {X.shape[0]:,} × {X.shape[1]:,}", time, goal, f"one read of X is {share:.0%} of it")

    def agree(self, name, call):
        """`call(X, coords, graph, backend)` must give the same on both backends, for some cells with uneven rows."""
        X, coords = make(min(self.n_cells, 20_000), 400, 200)
        X, graph = uneven(with_values(X, cupy.ceil(3 * X.data), X.indices)), nearby_cells(coords)
        check(name, *(call(X, coords, graph, backend) for backend in ("gpu", "cpu")))

    def default(self):
        self.agree("the default", lambda X, at, _, backend: relevance(X, at, backend=backend, normalize=True)[0])
        yield self.beside_a_read("the default", self.X, self.default_time, 0.015)

    def readings(self):
        X, coords, per_cell = self.X, self.coords, int(self.X.indptr[1])
        yield self.beside_default("raw counts", partial(relevance, self.counts, coords, normalize="auto"), 0.02)
        yield self.beside_default(
            "half of the genes", lambda: relevance(Matrix(X, genes=np.arange(0, 2000, 2)), coords)
        )
        backwards = with_values(X, *(part.reshape(-1, per_cell)[:, ::-1] for part in (X.data, X.indices)))
        yield self.beside_default("unsorted indices", partial(relevance, backwards, coords))
        del backwards
        X = uneven(make(self.n_cells, 2000, 1000)[0])
        yield self.beside_a_read("uneven rows", X, on_gpu(partial(relevance, X, coords)), 0.015)
        yield row('"paper", uneven rows', on_gpu(partial(relevance, X, coords, "paper", self.graph), 3), 0.05)

    def paper(self):
        self.agree('"paper"', lambda X, at, graph, backend: relevance(X, at, "paper", graph, backend)[0])
        call, some = partial(relevance, self.X, self.coords, "paper", self.graph), self.n_cells // 10
        plain = partial(plain_paper, self.X, self.coords, self.graph, some)
        check("plain CuPy", plain(), call()[0][:some])
        time = on_gpu(call, 3)
        beside = f"{10 * on_gpu(plain, 1, warm=False) / time:.0f}× plain CuPy, timed on a tenth of the cells"
        yield row('"paper", graph given', time, 0.05, beside)

    def trends(self):
        X, coords, rank = self.X, self.coords, gpurel.path_ranking
        self.agree("a trend", lambda X, at, _, backend: rank(X, at, PATH, backend=backend).order[:10])
        yield self.beside_default("a path's trend", lambda: rank(X, coords, PATH).order)
        yield self.beside_default("a pseudotime's trend, with p-values", lambda: rank(X, coords[:, 0]).fdr)
        yield self.beside_default("two branches", lambda: gpurel.path.compare_paths(X, coords, PATH, 1 - PATH).order)

    def first_call(self):
        """CuPy's and Numba's caches are first empty, and then hold what that call compiled."""
        with tempfile.TemporaryDirectory() as folder:
            for caches, goal in {"empty": 10, "filled": None}.items():
                command = [sys.executable, "-m", "benchmarks.gpu", "--once", "--cells", str(min(self.n_cells, 40_000))]
                found = subprocess.check_output(
                    command, env=os.environ | {"CUPY_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
                )
                yield row(f"a process's first call, kernel caches {caches}", float(found), goal)

    def allocators(self):
        def timed(job, allocator):
            with cupy.cuda.using_allocator(allocator):
                return self.beside_default(job, partial(relevance, self.X, self.coords))

        _ = self.default_time  # Under CuPy's own pool.
        yield timed("no memory pool", None)
        import rmm
        from rmm.allocators.cupy import rmm_cupy_allocator

        before, plain = rmm.mr.get_current_device_resource(), rmm.mr.CudaMemoryResource()
        try:
            rmm.mr.set_current_device_resource(plain)
            yield timed("RMM without a pool, as after importing rapids-singlecell", rmm_cupy_allocator)
            rmm.mr.set_current_device_resource(rmm.mr.PoolMemoryResource(plain, 2**30))
            yield timed("RMM with a pool", rmm_cupy_allocator)
        finally:
            rmm.mr.set_current_device_resource(before)

    def from_the_host(self):
        X, coords = self.X.get(), self.coords.get()
        yield self.beside_default("coordinates on the host", partial(relevance, self.X, coords))
        copy = on_gpu(lambda: (cupy.asarray(X.data), cupy.asarray(X.indices)), 3)
        yield row("X on the host", on_gpu(partial(relevance, X, coords), 3), 1.3 * copy, "goal: 1.3× the copy")

    def annotated(self):
        """As rapids-singlecell leaves it: X on the device, and all else on the host."""
        import anndata
        import pandas as pd

        coords, samples = self.coords.get(), np.arange(self.n_cells) % 200
        adata = anndata.AnnData(self.counts, obsm={"X_umap": coords})
        labels = {"cluster": (4 * coords).astype(int) @ [1, 4], "sample": samples, "treated": samples % 2}
        for name, values in labels.items():
            adata.obs[name] = pd.Categorical(values)
        adata.var["highly_variable"] = np.arange(2000) % 2 == 0
        calls = {
            "`tl.gene_relevance`, raw counts": partial(gpurel.tl.gene_relevance, adata),
            "the same with `mask_var`": partial(gpurel.tl.gene_relevance, adata, mask_var="highly_variable"),
            "`get.markers`, 16 clusters": partial(gpurel.get.markers, adata, "cluster"),
            "`tl.path_ranking`": partial(gpurel.tl.path_ranking, adata, PATH),
        }
        for job, call in calls.items():
            yield row(job, on_gpu(call, 3))
        compare = partial(gpurel.tl.compare_conditions, adata, "treated")
        yield row("`tl.compare_conditions`, 200 samples", on_gpu(compare, 3), 0.05)

    def designs(self):
        call, cells = partial(relevance, self.X, self.coords), np.arange(self.n_cells)
        yield self.beside_default("a numeric covariate", partial(call, covariates=np.sin(cells)))
        yield self.beside_default("20 donors", partial(call, covariates=(cells % 20).astype("U2")))
        yield self.beside_default("4 sections", partial(call, library_key=cells % 4))

    def slowmoman(self):
        rank = partial(gpurel.path_ranking, path=PATH, score="fft")
        self.agree('"fft"', lambda X, at, _, backend: rank(X, at, backend=backend).cells)
        yield row('a path\'s "fft" score', on_gpu(lambda: rank(self.X, self.coords).order), 0.005)

    def beside_the_cpu(self):
        self.agree('"destiny"', lambda X, at, graph, backend: relevance(X, at, "destiny", graph, backend)[0])
        X, coords = make(self.n_cells // 10, 2000, 250)
        on_host = X.get(), coords.get(), nearby_cells(coords).get()
        for method, goal in zip(METHODS, (0.015, 0.05, 1), strict=True):
            time = on_gpu(partial(relevance, self.X, self.coords, method, self.graph), 1)
            cpu = 10 * seconds(partial(relevance, *on_host[:2], method, on_host[2], "cpu"), 1, warm=method != "destiny")
            yield row(f'"{method}"', time, goal, f"{cpu / time:.0f}× our CPU backend, timed on a tenth of the cells")

    def neighbors(self):
        points, search = noise(cupy.arange(self.n_cells), cupy.arange(50), 6), gpurel.nearest_neighbors
        check("neighbours", *(search(points[:20_000], backend=backend) for backend in ("gpu", "cpu")))
        yield row(f"exact neighbours, {self.n_cells:,} × 50", on_gpu(partial(search, points, exact=True), 1, False), 4)

    def wide(self):
        X, coords = make(self.n_cells, 30_000, 2000)
        yield self.beside_a_read("the default", X, on_gpu(partial(relevance, X, coords), 3), 0.15)
        X, coords = make(self.n_cells, 30_000, 250)
        yield self.beside_a_read("a path's trend", X, on_gpu(lambda: gpurel.path_ranking(X, coords, PATH).order), 0.01)

    def tall(self):
        X, coords = make(10 * self.n_cells, 2000, 250)
        yield self.beside_a_read("the default", X, on_gpu(partial(relevance, X, coords), 3), 0.1)


def rows(jobs, names, deadline, failures):
    for name in names:
        obstacle = "out of time" if time.monotonic() > deadline else None
        try:
            yield from () if obstacle else getattr(jobs, name)()
        except MemoryError:
            obstacle = "too large for this card"
        except ModuleNotFoundError as error:
            obstacle = f"needs {error.name}"
        except Exception as error:
            traceback.print_exc()
            failures.append(name)
            obstacle = f"FAILED: {error!r}"
        if obstacle:
            yield name.replace("_", " "), "", "", "", obstacle
        cupy.get_default_memory_pool().free_all_blocks()


def first_call_seconds(n_cells):
    """The data are made on the host, so that nothing is compiled before the call."""
    data = gpurel.datasets.branching(n_cells, 2000)
    return on_gpu(partial(relevance, sparse.csr_matrix(data.X), cupy.asarray(data.coords)), 1, warm=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000, help="the goals hold for the default")
    parser.add_argument("--jobs", nargs="+", choices=ORDER, default=ORDER)
    parser.add_argument("--minutes", type=float, default=8, help="no job is begun after this")
    parser.add_argument("--once", action="store_true", help="only print the seconds of a first call")
    options, failures = parser.parse_args(), []
    logging.getLogger("gpurel").setLevel(logging.WARNING)
    if options.once:
        return print(first_call_seconds(options.cells))
    deadline = time.monotonic() + 60 * options.minutes
    print(f"{describe_gpu()}; {describe_cpu()}")
    header = "Job", "Time", "Goal on an H100", "Met", "Beside"
    print_table(header, rows(Jobs(options.cells), options.jobs, deadline, failures))
    return f"Failed: {', '.join(failures)}" if failures else None


if __name__ == "__main__":
    sys.exit(main())
