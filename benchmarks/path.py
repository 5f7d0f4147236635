"""Path ranking: its speed, and whether a corridor makes it more repeatable.

python -m benchmarks.path speed [--backend gpu]
GPUREL_DATA=FOLDER python -m benchmarks.path width
"""

import argparse
import os
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import scanpy as sc
from scipy import sparse

import gpurel
from benchmarks.common import seconds
from gpurel._kernels import select_backend
from gpurel._path.line import resample
from gpurel.path import PathRanker, path_through

WIDTHS = (None, 0.005, 0.01, 0.02, 0.04, 0.08)
"""As shares of the diagonal of the embedding's bounding box."""
N_TOP, N_TRIALS, JITTER = 20, 20, 0.01


def milliseconds(work):
    return 1e3 * seconds(work, repeats=15)


def along_a_branch(data):
    cells = np.flatnonzero(data.branch == 0)
    stages = np.array_split(cells[data.time[cells].argsort()], 8)
    return np.array([data.coords[stage].mean(axis=0) for stage in stages])


def plain_fft(X, cells):
    rows = X[cells]
    return np.fft.fft(rows.toarray() if sparse.issparse(rows) else rows, axis=0)


def against_numpy():
    print("512 points × 20,000 genes, 10,000 cells. Goal: at most half of slicing the rows dense and numpy.fft.fft.")
    print("| X | Slice and FFT, ms | path_ranking, ms | Ratio |\n| --- | --- | --- | --- |")
    data = gpurel.datasets.branching(10_000, 20_000, values_per_cell=2000)
    path = along_a_branch(data)
    for name, X in {"CSR, 10% stored": data.X, "dense": data.X.toarray()}.items():
        rank = partial(gpurel.path_ranking, X, data.coords, path, backend="cpu")
        plain, ours = milliseconds(partial(plain_fft, X, rank().cells)), milliseconds(rank)
        print(f"| {name} | {plain:.1f} | {ours:.1f} | {ours / plain:.2f} |")


def with_more_cells(backend, n_genes, values_per_cell):
    print(f"\n512 points × {n_genes:,} genes, {values_per_cell} values a cell. Goal: prepared, at most 1.5× as long.")
    print("| Cells | Genes on the path | One call, ms | Prepared, ms | Prepared, with width, ms |")
    print("| --- | --- | --- | --- | --- |")
    xp, prepared = select_backend(backend).xp, []
    for n_cells in (10_000, 1_000_000):
        data = gpurel.datasets.branching(n_cells, n_genes, values_per_cell=values_per_cell)
        X, coords, path = data.X, xp.asarray(data.coords), along_a_branch(data)
        if backend == "gpu":
            from cupyx.scipy.sparse import csr_matrix

            X = csr_matrix(X)
        ranker, width = PathRanker(X, coords, backend), 0.01 * diagonal(data.coords)
        once = partial(gpurel.path_ranking, X, coords, backend=backend)
        # Reading the best gene waits for a GPU to finish.
        times = [
            milliseconds(lambda rank=rank, path=path: int(rank(path).order[0]))
            for rank in (once, ranker.rank, partial(ranker.rank, width=width))
        ]
        prepared.append(times[1])
        print(f"| {n_cells:,} | {int(ranker.rank(path).varies.sum()):,} |", *(f"{time:.1f} |" for time in times))
    print(f"Ratio, prepared: {prepared[1] / prepared[0]:.2f}")


def diagonal(coords):
    return float(np.linalg.norm(np.ptp(coords, axis=0)))


def published(folder):
    """Each data set's name, counts, embedding and path."""
    paul = anndata.read_h5ad(folder / "paul15.h5ad")
    yield "Bone marrow", paul.X, paul.obsm["X_umap_slowmoman"], paul.uns["slowmoman_path_umap"]
    cortex = anndata.read_h5ad(folder / "visium_dlpfc_151510.h5ad")
    places = cortex.obsm["spatial"]
    yield "Cortex", cortex.X, places, path_through(places, cortex.obs["layer"], ["Layer1", "Layer3", "Layer5", "WM"])


def ranker_of(counts, coords):
    adata = anndata.AnnData(counts.astype(np.float32))
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return PathRanker(adata.X, coords, "cpu")


def split(counts, rng):
    """Two independent halves of Poisson counts."""
    half = counts.copy()
    half.data = rng.binomial(counts.data.astype(np.int64), 0.5).astype(counts.dtype)
    return half, counts - half


def jittered(path, spread, rng):
    """The path as a second hand might draw it: displaced smoothly, through ten random knots."""
    return resample(path, 200) + resample(rng.normal(0, spread, (10, path.shape[1])), 200)


def shared(first, second):
    return len(np.intersect1d(first.order[:N_TOP], second.order[:N_TOP]))


def repeatability(folder):
    print(f"Genes that two top {N_TOP}s share: the mean and its standard error over {N_TRIALS} trials.")
    print("| Data | Width | Cells used | Split counts | Jittered paths | With no width |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, counts, coords, path in published(folder):
        rng, whole, span = np.random.default_rng(0), ranker_of(counts, coords), diagonal(coords)
        halves = [[ranker_of(half, coords) for half in split(counts, rng)] for _ in range(N_TRIALS)]
        redrawn = [[jittered(path, JITTER * span, rng) for _ in range(2)] for _ in range(N_TRIALS)]
        for share in WIDTHS:
            width = share and share * span
            by_counts = [shared(*(half.rank(path, width=width) for half in pair)) for pair in halves]
            by_hand = [shared(*(whole.rank(line, width=width) for line in pair)) for pair in redrawn]
            means = [f"{np.mean(n):.1f} ± {np.std(n, ddof=1) / N_TRIALS**0.5:.1f}" for n in (by_counts, by_hand)]
            ranking = whole.rank(path, width=width)
            label, n_cells = f"{share:.1%}" if share else "none", len(ranking.members.cells)
            print(f"| {name} | {label} | {n_cells:,} | {' | '.join(means)} | {shared(ranking, whole.rank(path))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "width"])
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    options = parser.parse_args()
    if options.what == "speed":
        against_numpy()
        with_more_cells(options.backend, 2000, 200)
        with_more_cells(options.backend, 30_000, 250)
    elif os.environ.get("GPUREL_DATA"):
        repeatability(Path(os.environ["GPUREL_DATA"]))
    else:
        print("Skipped: GPUREL_DATA does not name a folder with the published data sets.")
