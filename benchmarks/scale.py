"""Data on disk and in Dask: speed, memory, and a run past 2³¹ stored values.

python -m benchmarks.scale [--parts disk growth ...] [--scale 0.05] [--folder FOLDER]

It needs the extra `dask`, 8 GB of memory and 6 GB of disk. The part `upload` needs a GPU, and runs only if named.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import anndata
import dask.array
import h5py
import numpy as np
import psutil
import zarr
from distributed import Client, LocalCluster
from scipy import sparse

import gpurel
from benchmarks.common import describe_cpu, peak_megabytes, print_table, seconds
from gpurel._data import Matrix
from gpurel._data.memory import BLOCK_VALUES
from gpurel._kernels import select_backend

N_GENES = 2000
planted = partial(gpurel.datasets.branching, n_genes=N_GENES, values_per_cell=250)
relevance = partial(gpurel.gene_relevance, backend="cpu", progress=False)


def coords_of(n_cells):
    """Cells' places do not depend on the genes."""
    return gpurel.datasets.branching(n_cells, 2).coords


def written(file, n_cells, **options):
    """A planted X in a file, which is made if it is not there."""
    opener = zarr.open_group if file.suffix == ".zarr" else h5py.File
    if not file.exists():
        root = opener(file, mode="w")
        for first in range(0, n_cells, 500_000):
            X = planted(min(500_000, n_cells - first), first_cell=first).X
            if first:
                anndata.io.sparse_dataset(root["X"]).append(X)
            else:
                anndata.io.write_elem(root, "X", X, dataset_kwargs=options)
        del root
        os.sync()
    return anndata.io.sparse_dataset(opener(file, mode="r")["X"])


def gzipped(folder, n_cells):
    return written(folder / "gzip.h5", n_cells, compression="gzip", compression_opts=1)


def uncached(folder, work):
    """`work`, after the system has dropped these files from its cache."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return seconds(work, 1, warm=False)


def disk(folder, sized):
    n_cells = sized(500_000)
    print(f"\n## From disk, {n_cells:,} cells. Goal: at most 1.3 × slicing the same blocks with anndata")
    coords = coords_of(n_cells)
    files = {
        "HDF5": written(folder / "plain.h5", n_cells),
        "HDF5, gzip": gzipped(folder, n_cells),
        "Zarr, its default codec": written(folder / "default.zarr", n_cells),
    }

    def rows():
        for name, X in files.items():
            pieces = Matrix(X).storage.pieces(BLOCK_VALUES)
            works = (lambda X=X, pieces=pieces: [X[piece].nnz for piece in pieces]), partial(relevance, X, coords)
            cached = [seconds(work, 2) for work in works]
            cold = [np.median([uncached(folder, work) for _ in range(2)]) for work in works]
            for state, (read, run) in {"cached": cached, "not cached": cold}.items():
                yield name, state, f"{read:.2f}", f"{run:.2f}", f"{run / read:.2f}"

    print_table(["File", "State", "Reading, s", "gene_relevance, s", "Ratio"], rows())


def growth(folder, sized):
    print("\n## Ten times the cells, from HDF5. Goals: at most 11 × the time; memory grows by per-cell arrays only")

    def rows():
        first = None
        for n_cells in (sized(200_000), 10 * sized(200_000)):
            work = partial(relevance, written(folder / f"{n_cells}.h5", n_cells), coords_of(n_cells))
            taken, peak = seconds(work, 3), peak_megabytes(work)
            first = first or taken
            # What is per cell during the pass: coordinates, places, landmarks, tile, order and row offsets.
            beyond = peak - n_cells * (16 + 8 + 24 + 2 + 8 + 8) / 1e6
            yield f"{n_cells:,}", f"{taken:.2f}", f"{taken / first:.1f}", f"{peak:.0f}", f"{beyond:.0f}"
            (folder / f"{n_cells}.h5").unlink()

    print_table(["Cells", "Seconds", "Ratio", "Peak, MB", "Less 66 bytes a cell, MB"], rows())


def containers(_, sized):
    print("\n## In memory. Goals: under 1 GB above the input; by gene at most 3 × the time by cell, plus one read")
    forms = {
        "CSR": lambda X: X,
        "CSC": lambda X: X.tocsc(),
        "CSR, int32": lambda X: sparse.csr_matrix((np.ceil(X.data).astype(np.int32), X.indices, X.indptr), X.shape),
        "dense, 10% of the cells": lambda X: X[: X.shape[0] // 10].toarray(),
        "Fortran order, 10% of the cells": lambda X: X[: X.shape[0] // 10].toarray(order="F"),
    }

    def rows():
        for n_cells, n_genes, per_cell in [(sized(1_000_000), N_GENES, 250), (sized(100_000), 30_000, 2000)]:
            data = planted(n_cells, n_genes=n_genes, values_per_cell=per_cell)
            for name, form in forms.items():
                X = form(data.X)
                work = partial(relevance, X, data.coords[: X.shape[0]])
                yield f"{n_cells:,} × {n_genes:,}", name, f"{seconds(work, 1):.2f}", f"{peak_megabytes(work):.0f}"

    print_table(["Shape", "X", "Seconds", "Peak, MB"], rows())


@contextmanager
def cluster_of(n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "env": {"NUMBA_NUM_THREADS": "1"}}
    with LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster, Client(cluster):
        yield


def workers(folder, sized):
    n_cells = sized(500_000)
    print(f"\n## Worker processes, on {n_cells:,} cells read lazily from gzip. Goal: two 1.6 × as fast as one")
    work = partial(relevance, anndata.experimental.read_elem_lazy(gzipped(folder, n_cells).group), coords_of(n_cells))
    times = []
    for n_workers in (1, 2):
        with cluster_of(n_workers):
            times.append(seconds(work, 2))
    rows = [(i + 1, f"{taken:.2f}", f"{times[0] / taken:.2f}") for i, taken in enumerate(times)]
    print_table(["Workers", "Seconds", "Speed-up"], rows)


def draw_chunk(tally, block_info=None):
    first, stop = block_info[None]["array-location"][0]
    X = planted(stop - first, values_per_cell=500, first_cell=first).X
    (tally / str(first)).write_text(str(X.nnz))
    return X


def resident_bytes():
    own = psutil.Process()
    return sum(process.memory_info().rss for process in (own, *own.children(recursive=True)))


def atlas(folder, sized):
    print("\n## Past 2³¹ stored values, drawn as they are read by two workers. Goals: all drivers; under 4 GB")
    n_cells, tally = sized(4_400_000), Path(tempfile.mkdtemp(dir=folder))
    chunks = dask.array.core.normalize_chunks((20_000, -1), (n_cells, N_GENES))
    X = dask.array.map_blocks(partial(draw_chunk, tally), chunks=chunks, meta=sparse.csr_matrix((0, 0), dtype="f4"))
    coords, drivers = coords_of(n_cells), planted(1).drivers
    with cluster_of(2), ThreadPoolExecutor(1) as thread:
        start, peak, running = time.perf_counter(), 0, thread.submit(relevance, X, coords)
        while wait([running], timeout=0.05).not_done:
            peak = max(peak, resident_bytes())
        taken = time.perf_counter() - start
    best = np.argsort(-running.result().global_relevance, kind="stable")[: len(drivers)]
    n_stored = sum(int(file.read_text()) for file in tally.iterdir())
    found = f"{np.isin(best, drivers).sum()} of {len(drivers)}"
    print_table(
        ["Cells", "Stored values", "Over 2³¹", "Drivers on top", "Seconds", "Peak resident, all processes, GB"],
        [(f"{n_cells:,}", f"{n_stored:,}", n_stored > 2**31, found, f"{taken:.0f}", f"{peak / 1e9:.2f}")],
    )


def upload(_, sized):
    print("\n## X on the host, kernels on the GPU. Goal: at most 1.3 × copying the same blocks")
    cupy, data = select_backend("gpu").xp, planted(sized(1_000_000))
    timed = partial(seconds, finish=cupy.cuda.runtime.deviceSynchronize)
    copy = timed(lambda: [block.to(cupy).n_cells for block in Matrix(data.X).stored_blocks()])
    run = timed(partial(relevance, data.X, data.coords, backend="gpu"))
    print_table(["Copying, s", "gene_relevance, s", "Ratio"], [(f"{copy:.3f}", f"{run:.3f}", f"{run / copy:.2f}")])


def main():
    # The atlas goes first, while this process holds nothing that would count towards its peak.
    parts = {part.__name__: part for part in (atlas, disk, workers, growth, containers, upload)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts)[:-1])
    parser.add_argument("--scale", type=float, default=1, help="a factor on all numbers of cells")
    parser.add_argument("--folder", help="on the disk to measure (default: the temporary folder)")
    arguments = parser.parse_args()
    print(describe_cpu())
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for name, part in parts.items():
            if name in arguments.parts:
                part(Path(folder), lambda n_cells: round(n_cells * arguments.scale))


if __name__ == "__main__":
    main()
