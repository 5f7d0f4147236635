"""Time each plot, from the call to the saved PDF, and report the PDF's size.

python -m benchmarks.plots [--cells 1000000] [--genes 200] [--out DIR]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

import gpurel
from gpurel import pl

N_NEIGHBORS = 15
PLOTS = {
    "global_relevance": pl.global_relevance,
    "relevance_map": pl.relevance_map,
    "relevance_map_smoothed": partial(pl.relevance_map, smoothing=2),
    "local_relevance": pl.local_relevance,
    "differential_map": pl.differential_map,
    "overview": pl.overview,
    "regions": partial(pl.regions, groupby="branch"),
    "compare_conditions": pl.compare_conditions,
    "overlap": pl.overlap,
}


def analysed(n_cells, n_genes):
    """Planted data with a graph and every result that the plots read. One condition lacks one gradient."""
    data = gpurel.datasets.branching(n_cells, n_genes)
    adata = data.to_anndata()
    treated = np.arange(n_cells) % 2
    adata.obs["condition"] = pd.Categorical.from_codes(treated, ["control", "treated"])
    stored = np.flatnonzero(adata.X.indices == data.drivers[0])
    adata.X.data[stored] *= treated[np.searchsorted(adata.X.indptr, stored, side="right") - 1]

    distances, nearest = KDTree(data.coords).query(data.coords, N_NEIGHBORS, workers=-1)
    starts = np.arange(n_cells + 1) * N_NEIGHBORS
    adata.obsp["distances"] = sparse.csr_matrix((distances.ravel(), nearest.ravel(), starts), (n_cells, n_cells))
    gpurel.tl.gene_relevance(adata)
    gpurel.tl.gene_relevance(adata, cutoff=5, key_added="top5")
    gpurel.tl.compare_conditions(adata, "condition")
    return adata


def measure(plot, adata, file):
    """Seconds for the call, and for saving at 300 dpi."""
    start = time.perf_counter()
    figure = plot(adata, return_fig=True)
    made = time.perf_counter()
    figure.savefig(file, dpi=300)
    saved = time.perf_counter()
    plt.close(figure)
    return made - start, saved - made


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--genes", type=int, default=200)
    parser.add_argument("--out", type=Path, help="keep the PDFs in this folder")
    args = parser.parse_args()
    plt.switch_backend("Agg")
    adata = analysed(args.cells, args.genes)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        # Compiled kernels and fonts load once in a process.
        measure(partial(pl.overview, smoothing=1), analysed(5000, args.genes), Path(scratch) / "first.pdf")
        print(f"{args.cells:,} cells × {args.genes:,} genes\n")
        print("| Plot | Call (s) | Saving (s) | PDF (kB) |\n| --- | ---: | ---: | ---: |")
        for name, plot in PLOTS.items():
            file = folder / f"{name}.pdf"
            call, saving = measure(plot, adata, file)
            print(f"| `{name}` | {call:.1f} | {saving:.1f} | {file.stat().st_size / 1000:.0f} |", flush=True)


if __name__ == "__main__":
    main()
