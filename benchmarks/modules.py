"""Six planted gene modules beside Hotspot: python -m benchmarks.modules [cells [genes [fold [seed]]]]

Both start from raw counts and positions. Hotspot has the settings of its tutorial, but for a smallest module of 8
genes, which suits these. It is compiled on small data first.
"""

import os
import sys
import time
from contextlib import redirect_stdout

from hotspot import Hotspot
from sklearn.metrics import adjusted_rand_score

import gpurel
from benchmarks.common import describe_cpu, print_table, seconds


def with_hotspot(adata, jobs):
    expressed = adata[:, adata.X.getnnz(axis=0) > 0].copy()
    expressed.X = expressed.X.tocsc()
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        found = Hotspot(expressed, model="danb", latent_obsm_key="spatial")
        found.create_knn_graph(weighted_graph=False, n_neighbors=30)
        tests = found.compute_autocorrelations(jobs=jobs)
        found.compute_local_correlations(tests.index[tests["FDR"] < 0.05], jobs=jobs)
        labels = found.create_modules(min_gene_threshold=8, core_only=True, fdr_threshold=0.05)
        found.calculate_module_scores()
    return labels.reindex(adata.var_names, fill_value=-1), time.perf_counter() - start


def rows(n_cells=20_000, n_genes=2000, fold=6, seed=0):
    adata = gpurel.datasets.modules(n_cells, n_genes, fold=fold, seed=seed)
    fit = seconds(lambda: gpurel.tl.gene_relevance(adata, backend="cpu", progress=False))
    modules = seconds(lambda: gpurel.tl.gene_modules(adata))
    with_hotspot(gpurel.datasets.modules(300, 210, fold=20), 1)
    labels, theirs = with_hotspot(adata, os.cpu_count())
    found = adata.var["relevance_module"].cat.codes
    for name, result, taken in [
        ("Hotspot", labels, theirs),
        ("`gene_relevance` and `gene_modules`", found, fit + modules),
        ("`gene_modules` alone", found, modules),
    ]:
        yield name, f"{adjusted_rand_score(adata.var['module'], result):.3f}", f"{taken:.3g}", f"{theirs / taken:.0f}×"


if __name__ == "__main__":
    print(describe_cpu())
    print_table(["Tool", "Adjusted Rand index", "Seconds", "Ratio"], rows(*map(int, sys.argv[1:])))
