"""The GPU backend against its goals, plain CuPy and the CPU backend: python -m benchmarks.gpu

Needs only CuPy, NumPy, SciPy and Numba beside gpurel's source. Data are made on the device. Times are of whole calls,
synchronised and warm. Jobs that do not fit the card are left out, and say so.
"""

import argparse
from functools import partial

import cupy
import numpy as np
from cupyx.scipy import sparse

import gpurel
from benchmarks.common import describe_cpu, print_table, seconds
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


def relevance(X, coords, method="regression", neighbors=None, backend="gpu"):
    result = gpurel.gene_relevance(X, coords, method, neighbors, backend=backend, progress=False)
    return result.top_genes, result.global_relevance


def check(name, found, expected):
    """Near ties may fall either way with rounding, so almost all entries must agree."""
    share = (cupy.asnumpy(found) == cupy.asnumpy(expected)).mean()
    if share < 0.99:
        raise AssertionError(f"{name}: only {share:.1%} of the GPU's results equal the reference's")


def check_against_cpu(n_cells):
    X, coords = make(n_cells, 400, 50)
    neighbors = nearby_cells(coords)
    for method in METHODS:
        check(method, *(relevance(X, coords, method, neighbors, backend)[0] for backend in ("gpu", "cpu")))
    check("plain CuPy", plain_paper(X, coords, neighbors, n_cells), relevance(X, coords, "paper", neighbors)[0])
    points = noise(cupy.arange(n_cells), cupy.arange(50), 6)
    check("neighbours", *(gpurel.nearest_neighbors(points, backend=backend) for backend in ("gpu", "cpu")))
    check("path", *(gpurel.path_ranking(X, coords, PATH, backend=backend).cells for backend in ("gpu", "cpu")))


def row(job, time, goal, beside=""):
    return job, f"{time * 1e3:,.1f} ms", f"{goal * 1e3:,.0f} ms", "yes" if time <= goal else "no", beside


def default_row(X, coords, goal, bandwidth):
    time = on_gpu(partial(relevance, X, coords))
    share = (X.data.nbytes + X.indices.nbytes) / bandwidth / time
    return row(f"the default, {X.shape[0]:,} × {X.shape[1]:,}", time, goal, f"one read of X is {share:.0%} of it")


def narrow_jobs(n_cells, bandwidth):
    X, coords = make(n_cells, 2000, 250)
    yield default_row(X, coords, 0.02, bandwidth)
    host, neighbors = X.get(), nearby_cells(coords)
    copy = on_gpu(lambda: (cupy.asarray(host.data), cupy.asarray(host.indices)))
    yield row(
        "the default, X in host memory", on_gpu(partial(relevance, host, coords)), 1.3 * copy, "goal: 1.3× the copy"
    )
    for method, goal in (("regression", 0.02), ("paper", 0.05), ("destiny", 1)):
        time = on_gpu(partial(relevance, X, coords, method, neighbors), repeats=3)
        cpu = seconds(partial(relevance, host, coords.get(), method, neighbors.get(), "cpu"), repeats=1, warm=False)
        beside = f"{cpu / time:.0f}× our CPU backend"
        if method == "paper":
            plain = 10 * on_gpu(partial(plain_paper, X, coords, neighbors, n_cells // 10), repeats=1)
            beside += f", {plain / time:.0f}× plain CuPy (timed on a tenth of the cells)"
        yield row(f'"{method}", graph given', time, goal, beside)
    points = noise(cupy.arange(n_cells), cupy.arange(50), 6)
    yield row(
        f"exact neighbours, {n_cells:,} × 50", on_gpu(partial(gpurel.nearest_neighbors, points, exact=True), 1), 4
    )


def wide_jobs(n_cells, bandwidth):
    X, coords = make(n_cells, 30_000, 2000)
    yield default_row(X, coords, 0.15, bandwidth)
    yield row("path ranking, 512 points × 30,000", on_gpu(lambda: gpurel.path_ranking(X, coords, PATH).scores), 0.005)


def tall_jobs(n_cells, bandwidth):
    yield default_row(*make(10 * n_cells, 2000, 250), 0.15, bandwidth)


def all_rows(n_cells):
    block = cupy.zeros(n_cells * 250, np.float32)
    bandwidth = 2 * block.nbytes / on_gpu(block.copy)
    for jobs in (narrow_jobs, wide_jobs, tall_jobs):
        try:
            yield from jobs(n_cells, bandwidth)
        except MemoryError:
            yield jobs.__name__.replace("_", " "), "", "", "", "too large for this card"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000, help="the goals hold for the default")
    n_cells = parser.parse_args().cells
    print(f"{describe_gpu()}; {describe_cpu()}")
    check_against_cpu(min(n_cells, 20_000))
    print("Results equal the CPU backend's.")
    print_table(("Job", "Time", "Goal on an H100", "Met", "Beside"), all_rows(n_cells))


if __name__ == "__main__":
    main()
