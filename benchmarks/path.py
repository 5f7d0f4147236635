"""The speed of path ranking. What its results are worth is in benchmarks/trends.py.

python -m benchmarks.path pen | pseudotime | fft [--backend gpu]
"""

import argparse
from functools import partial

import numpy as np
from scipy import sparse

import gpurel
from benchmarks.common import describe_cpu, print_table, seconds
from gpurel._arrays import slices
from gpurel._kernels.threads import on_threads

DISTINCT_CELLS = 20_000
PEN_CELLS = 5000


def many_cells(n_cells, n_genes, values_per_cell):
    """Simulated cells, repeated to that number with a little jitter, since drawing them all would take minutes."""
    data, rng = (
        gpurel.datasets.branching(DISTINCT_CELLS, n_genes, values_per_cell=values_per_cell),
        np.random.default_rng(0),
    )
    n_copies = n_cells // DISTINCT_CELLS
    coords = np.tile(data.coords, (n_copies, 1)) + rng.normal(0, 0.05, (n_cells, 2)).astype(np.float32)
    times = np.tile(data.time, n_copies) + rng.normal(0, 0.005, n_cells)
    return sparse.vstack([data.X] * n_copies, "csr"), coords, times, along_a_branch(data)


def along_a_branch(data):
    cells = np.flatnonzero(data.branch == 0)
    stages = np.array_split(cells[data.time[cells].argsort()], 8)
    return np.array([data.coords[stage].mean(axis=0) for stage in stages])


def on_backend(X, backend):
    if backend == "cpu":
        return X
    from cupyx.scipy.sparse import csr_matrix

    return csr_matrix(X)


def pen(backend):
    """A prepared ranker on 1,000,000 cells × 20,000 genes, up to the 50 best rows and 5 curves. Goal: 100 ms."""
    X, coords, _, path = many_cells(1_000_000, 20_000, 250)
    ranker = gpurel.path.PathRanker(on_backend(X, backend), coords, backend)

    def answer(line, **options):
        ranking = ranker.rank(line, **options)
        best = ranking.order[:50]
        return ranking.columns(best), ranking.profiles(best[:5]), ranking.caution, ranking.members

    def rows():
        for name, options in {
            "sample": {"max_cells": PEN_CELLS},
            "whole corridor": {},
            "fft": {"score": "fft"},
        }.items():
            for part, line in {"short": path[3:5], "whole branch": path}.items():
                n_cells = len(answer(line, **options)[3].cells)
                yield name, part, f"{n_cells:,}", f"{1e3 * seconds(partial(answer, line, **options), 7):.0f}"

    print_table(("Ranking", "Path", "Cells", "ms"), rows())


def pseudotime(backend):
    """One call on 1,000,000 cells × 20,000 genes, up to every gene's FDR and onset. Goal: 3 reads of X."""

    def rows():
        for values_per_cell in (250, 750):
            X, _, times, _ = many_cells(1_000_000, 20_000, values_per_cell)
            parts = [array[part] for array in (X.data.view(np.int32), X.indices) for part in slices(X.nnz, 2**22)]
            read, streamed = (
                seconds(partial(X.T.dot, np.ones(len(times), X.dtype)), 3),
                seconds(partial(on_threads, np.max, parts), 3),
            )
            given = on_backend(X, backend)
            took = seconds(lambda: gpurel.path_ranking(given, times, backend=backend).columns(), 3)  # noqa: B023
            yield values_per_cell, f"{1e3 * took:.0f}", f"{took / read:.1f}", f"{took / streamed:.1f}"

    print_table(("Values a cell", "Trend, ms", "Times `X.T @ ones`", "Times streaming X on all cores"), rows())


def fft(backend):
    """SlowMoMan's score at 512 points × 20,000 genes, beside slicing the rows dense and numpy.fft.fft. Goal: half."""
    data = gpurel.datasets.branching(10_000, 20_000, values_per_cell=2000)

    def plain(X, cells):
        return np.fft.fft(X[cells].toarray() if sparse.issparse(X) else X[cells], axis=0)

    def rows():
        for name, X in {"CSR, 10% stored": data.X, "dense": data.X.toarray()}.items():
            rank = partial(gpurel.path_ranking, X, data.coords, along_a_branch(data), "fft", backend=backend)
            theirs, ours = seconds(partial(plain, X, rank(backend="cpu").cells)), seconds(rank)
            yield name, f"{1e3 * theirs:.1f}", f"{1e3 * ours:.1f}", f"{ours / theirs:.2f}"

    print_table(("X", "Slice and FFT, ms", "path_ranking, ms", "Ratio"), rows())


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (pen, pseudotime, fft)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=jobs, nargs="+")
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    print(describe_cpu())
    for name in options.what:
        print(f"\n{jobs[name].__doc__}")
        jobs[name](options.backend)
