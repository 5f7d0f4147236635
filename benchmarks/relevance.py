"""Gene relevance on the CPU beside its peers, and its memory: python -m benchmarks.relevance [PART ...]

destiny is timed where Rscript and the R package are installed (Debian: r-bioc-destiny).
"""

import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import scanpy as sc
from scipy import io, sparse
from scipy.spatial import KDTree

import gpurel
from benchmarks.common import describe_cpu, peak_megabytes, print_table, seconds
from benchmarks.validation import baselines
from gpurel._relevance import METHODS


@cache
def data(n_cells, n_genes, with_neighbors=True):
    """X, coordinates and 20 neighbours: in expression space up to 100,000 × 2,000, and else in the embedding."""
    planted = gpurel.datasets.branching(n_cells, n_genes, values_per_cell=250, seed=7)
    if not with_neighbors:
        return planted.X, planted.coords, None
    if n_cells * n_genes <= 2e8:
        return planted.X, planted.coords, gpurel.gene_relevance(planted.X, planted.coords, backend="cpu").neighbors
    return planted.X, planted.coords, KDTree(planted.coords).query(planted.coords, 21)[1][:, 1:].astype(np.int32)


def relevance(method, X, coords, neighbors):
    return gpurel.gene_relevance(X, coords, method, neighbors, backend="cpu", progress=False).global_relevance


def as_graph(neighbors):
    starts = np.arange(0, neighbors.size + 1, neighbors.shape[1])
    return sparse.csr_matrix((np.ones(neighbors.size), neighbors.ravel(), starts), (len(neighbors),) * 2)


def destiny_rate():
    """Cells × genes per second of destiny's default, on 2,000 × 500."""
    small = gpurel.datasets.branching(2000, 500, values_per_cell=62.5, seed=7)
    with TemporaryDirectory() as folder:
        io.mmwrite(f"{folder}/X.mtx", small.X)
        np.savetxt(f"{folder}/coords.csv", small.coords, delimiter=",")
        command = ["Rscript", Path(__file__).with_name("destiny.R"), f"{folder}/X.mtx", f"{folder}/coords.csv"]
        return 2000 * 500 / float(subprocess.check_output(command, text=True).split()[-1])


def peers():
    X, _, neighbors = inputs = data(100_000, 2000)
    ours = {method: seconds(partial(relevance, method, *inputs)) for method in METHODS}
    graph, by_gene = as_graph(neighbors), X.T.tocsr()  # Moran's I gets the layout that it wants for free.
    sc.metrics.morans_i(graph, by_gene[:2])
    moran = seconds(lambda: sc.metrics.morans_i(graph, by_gene), repeats=3, warm=False)
    rows = [(method, "`scanpy.metrics.morans_i`", moran, goal) for method, goal in (("regression", 50), ("paper", 20))]
    if shutil.which("Rscript"):
        destiny = X.shape[0] * X.shape[1] / destiny_rate()
        rows += [
            (method, "destiny, at its rate on 2,000 × 500", destiny, goal)
            for method, goal in (("regression", 10_000), ("destiny", 300))
        ]
    print_table(
        ("100,000 × 2,000", "Against", "Ours", "Theirs", "Faster by", "Goal"),
        (
            (m, peer, f"{ours[m]:.3f} s", f"{time:,.1f} s", f"{time / ours[m]:,.0f}×", f"{goal:,}×")
            for m, peer, time, goal in rows
        ),
    )


def reading():
    def row(n_cells, n_genes):
        X, *_ = inputs = data(n_cells, n_genes)
        ours, read = (
            seconds(partial(relevance, "regression", *inputs)),
            seconds(partial(X.T.dot, np.ones(n_cells, X.dtype))),
        )
        return f"{n_cells:,} × {n_genes:,}", f"{ours:.3f} s", f"{read:.3f} s", f"{ours / read:.1f}×"

    shapes = [(1_000_000, 2000), (100_000, 2000), (100_000, 30_000)]
    print_table(("The default", "Ours", "`X.T @ ones`", "Reads of X"), (row(*shape) for shape in shapes))


def annotated(n_cells, X=None):
    own, coords, _ = data(n_cells, 2000, False)
    return sc.AnnData(own if X is None else X, obsm={"X_umap": coords})


def tool(adata, **options):
    return partial(gpurel.tl.gene_relevance, adata, backend="cpu", progress=False, **options)


def targets(sizes=(100_000, 1_000_000)):
    """Through `tl`. Calls take turns, so that a slow spell of the machine falls on all alike."""

    def rows(n_cells):
        adata, rng = annotated(n_cells), np.random.default_rng(0)
        X, stored = adata.X, tool(adata, copy=True)()
        adata.obs["donor"] = pd.Categorical(rng.integers(200, size=n_cells))
        adata.obs["section"] = pd.Categorical(np.arange(n_cells) * 50 // n_cells)
        adata.obs[list("abcde")] = rng.normal(size=(n_cells, 5))
        gene = gpurel.get.relevance(stored)["gene"][0]
        calls = {
            "One read": (partial(X.T.dot, np.ones(n_cells, X.dtype)), "One read", "–"),
            "The plain call": (tool(adata), "One read", 4 if n_cells > 100_000 else 7),
            "Raw counts": (tool(annotated(n_cells, X.expm1().rint())), "The plain call", 1.5),
            "Half the genes": (tool(adata, mask_var=np.arange(2000) % 2 == 0), "The plain call", 1),
            "Five covariates": (tool(adata, covariates=list("abcde")), "The plain call", 2),
            "200 donors": (tool(adata, covariates="donor"), "The plain call", 2),
            "50 sections": (tool(adata, library_key="section", independent=True), "The plain call", 3),
            "A gene's derivatives": (partial(gpurel.get.derivatives, stored, gene, backend="cpu"), "One read", 1),
            "The map": (partial(gpurel.get.relevance_map, stored, backend="cpu"), "One read", 1),
        }
        rounds = [[seconds(call, 1, warm=False) for call, *_ in calls.values()] for _ in range(6)]
        times = dict(zip(calls, np.median(rounds[1:], axis=0), strict=True))
        for name, (call, unit, goal) in calls.items():
            ratio = f"{times[name] / times[unit]:.2f}× {unit.lower()}"
            yield f"{n_cells:,}", name, f"{times[name]:.3f} s", ratio, goal, f"{peak_megabytes(call):.0f} MB"

    for n_cells in sizes:
        print_table(("Cells × 2,000", "Call", "Time", "Ratio", "At most", "Memory"), rows(n_cells))


def rivals():
    """The fastest other ways to a gene's FDR."""
    adata = annotated(100_000)
    X, coords = adata.X, adata.obsm["X_umap"]

    def row(name, rival, goal):
        rival(X[:500, :50], coords[:500])
        ours, theirs = seconds(tool(adata), 9), seconds(partial(rival, X, coords), 1, warm=False)
        return name, f"{ours:.3f} s", f"{theirs:.0f} s", f"{theirs / ours:,.0f}×", f"{goal:,}×"

    rows = (row(*each) for each in [("FlashS", baselines.flashs, 1000), ("scBSP", baselines.scbsp, 500)])
    print_table(("100,000 × 2,000", "Ours", "Theirs", "Faster by", "Goal"), rows)


def stored_size():
    adata = gpurel.datasets.branching(3000, 30_000, values_per_cell=2000, seed=7).to_anndata()
    with TemporaryDirectory() as folder:
        sizes = []
        for step in (lambda: None, tool(adata), lambda: setattr(adata, "X", None)):
            step()
            adata.write_h5ad(file := Path(folder, "cells.h5ad"))
            sizes.append(file.stat().st_size / 1e6)
    print_table(
        ("3,000 × 30,000", "X", "The result"), [("MB", f"{sizes[1] - sizes[2]:.1f}", f"{sizes[1] - sizes[0]:.1f}")]
    )


def memory():
    def row(n_cells, n_genes):
        inputs = data(n_cells, n_genes)
        peaks = (peak_megabytes(partial(relevance, method, *inputs)) for method in METHODS)
        return f"{n_cells:,} × {n_genes:,}", *(f"{peak:.0f} MB" for peak in peaks)

    shapes = [(1_000_000, 2000), (100_000, 30_000)]
    print_table(("Peak above the input", *METHODS), (row(*shape) for shape in shapes))


def interfaces():
    def row(n_cells):
        X, coords, neighbors = inputs = data(n_cells, 2000)
        adata = sc.AnnData(X, obsm={"X_umap": coords}, obsp={"distances": as_graph(neighbors)})
        arrays = seconds(partial(relevance, "regression", *inputs))
        tool = seconds(partial(gpurel.tl.gene_relevance, adata, backend="cpu", progress=False))
        with TemporaryDirectory() as folder:
            adata.write_h5ad(f"{folder}/cells.h5ad")
            command = [
                sys.executable,
                "-m",
                "gpurel",
                "run",
                f"{folder}/cells.h5ad",
                "--out",
                folder,
                "--backend",
                "cpu",
            ]
            commands = [
                seconds(partial(subprocess.check_output, [*command, "--plots", plots]), repeats=1)
                for plots in ("none", "png")
            ]
        return (
            f"{n_cells:,}",
            f"{arrays:.3f} s",
            f"{tool:.3f} s, {tool / arrays:.2f}×",
            *(f"{time:.1f} s" for time in commands),
        )

    header = ("Cells × 2,000", "Arrays", "`tl`", "`gpurel run`, table only", "With plots")
    print_table(header, map(row, (3000, 100_000, 1_000_000)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (targets, rivals, peers, reading, memory, stored_size, interfaces)}
    print(describe_cpu())
    for name in sys.argv[1:] or parts:
        parts[name]()
