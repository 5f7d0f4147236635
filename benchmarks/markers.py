"""Markers of 20 groups beside illico's Wilcoxon test: python -m benchmarks.markers [cells]"""

import os
import sys
from functools import partial

import numpy as np
import pandas as pd
from illico import asymptotic_wilcoxon

import gpurel
from benchmarks.common import describe_cpu, print_table, seconds


def rows(n_cells):
    adata = gpurel.datasets.branching(n_cells, 2000, values_per_cell=250).to_anndata()
    adata.obs["group"] = pd.Categorical(np.random.default_rng(0).integers(20, size=n_cells).astype(str))
    for layout in "csr", "csc":
        adata.X = adata.X.asformat(layout)
        ours = seconds(partial(gpurel.get.markers, adata, "group", backend="cpu"))
        options = {"is_log1p": True, "group_keys": "group", "n_threads": os.cpu_count()}
        theirs = seconds(partial(asymptotic_wilcoxon, adata, **options), repeats=3)
        yield f"{n_cells:,} × 2,000, {layout}", f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.0f}×"


if __name__ == "__main__":
    print(describe_cpu())
    print_table(
        ["Cells × genes", "gpurel, s", "illico, s", "Ratio"], rows(int(sys.argv[1]) if sys.argv[1:] else 100_000)
    )
