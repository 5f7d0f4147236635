"""The comparison of conditions: its power and speed beside PyDESeq2 and pyLEMUR, on real patients, and at scale.

    python -m benchmarks.conditions power | speed | patients | scale

The peers need `pip install pydeseq2 pylemur harmonypy==0.0.10 leidenalg`, and
`patients` needs the folder named by GPUREL_DATA.
"""

import itertools
import logging
import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse, stats

import gpurel

from .common import describe_cpu, peak_megabytes, print_table, seconds
from .replicates import simulate

SCENARIOS = {
    "One cell type; samples differ type by type": {},
    "One cell type; samples differ alike in all types": {"by_type": 0, "donor_sd": 0.25},
    "One end of a cell type, threefold": {"region": "end", "fold": 3},
}


def prepared(**options):
    """Simulated counts, with their logarithms in a layer, and Leiden clusters that the changes play no part in."""
    adata = simulate(**options)
    logged = adata.copy()
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    sc.pp.pca(logged, 10, mask_var=logged.var["change"] == 0)
    sc.pp.neighbors(logged, transformer="sklearn")
    sc.tl.leiden(logged, flavor="igraph", n_iterations=2, resolution=0.3)
    adata.layers["logged"], adata.obs["leiden"] = logged.X, logged.obs["leiden"]
    return adata


def by_gpurel(adata):
    gpurel.tl.compare_conditions(adata, "condition", backend="cpu")
    return gpurel.get.compare_conditions(adata).set_index("gene")["significant"][adata.var_names].to_numpy()


def by_pydeseq2(adata):
    """Pseudobulks of each Leiden cluster, with one FDR over all clusters and genes."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    p_values = []
    for cells in adata.obs.groupby("leiden", observed=True).indices.values():
        bulks = sc.get.aggregate(adata[cells], ["sample", "condition"], "sum")
        if bulks.obs["condition"].value_counts().reindex(["control", "treated"], fill_value=0).min() < 2:
            continue
        counts = pd.DataFrame(bulks.layers["sum"].astype(int), bulks.obs_names, bulks.var_names)
        model = DeseqDataSet(counts=counts, metadata=bulks.obs, design="~condition", quiet=True, n_cpus=1)
        model.deseq2()
        test = DeseqStats(model, contrast=["condition", "treated", "control"], quiet=True, n_cpus=1)
        test.summary()
        p_values.append(test.results_df["pvalue"].fillna(1))
    return (stats.false_discovery_control(p_values, axis=None).reshape(len(p_values), -1) < 0.05).any(axis=0)


def by_pylemur(adata, harmony=False):
    """Its fit, its alignment by Harmony or by the true types, and its predicted differences. It has no test."""
    import pylemur

    model = pylemur.tl.LEMUR(anndata.AnnData(adata.layers["logged"].toarray(), adata.obs), "~ condition", copy=False)
    model.fit(verbose=False)
    if harmony:
        model.align_with_harmony(verbose=False)
    else:
        model.align_with_grouping(adata.obs["cell_type"], verbose=False)
    control, treated = (model.predict(new_condition=model.cond(condition=name)) for name in ("control", "treated"))
    return np.sqrt(np.square(treated - control).mean(axis=0))


def power(n_seeds=2):
    """Changed genes found + false calls. pyLEMUR gets to call as many of its leading genes as gpurel does."""

    def rows():
        for name, options in SCENARIOS.items():
            totals = np.zeros((3, 2), int)
            for seed in range(100, 100 + int(n_seeds)):
                adata = prepared(n_genes=400, changed=0.15, seed=seed, **options)
                ours, changed = by_gpurel(adata), adata.var["change"].to_numpy() != 0
                calls = ours, by_pydeseq2(adata), stats.rankdata(-by_pylemur(adata)) <= ours.sum()
                totals += [((called & changed).sum(), (called & ~changed).sum()) for called in calls]
            yield name, changed.sum() * int(n_seeds), *(f"{found} + {false}" for found, false in totals)

    print_table(["Change", "Changed genes", "gpurel", "PyDESeq2", "pyLEMUR"], rows())


def speed():
    """Seconds of processor time, over all threads, so that the number of cores plays no part."""

    def spent(method):
        start = time.process_time()
        method(adata)
        return time.process_time() - start

    adata = prepared(n_cells=20_000, n_genes=2000)
    print(f"Leiden finds {adata.obs['leiden'].nunique()} clusters.")
    ours = np.median([spent(by_gpurel) for _ in range(6)][1:])
    methods = {
        "pyLEMUR, aligned by Harmony": partial(by_pylemur, harmony=True),
        "pyLEMUR, aligned by given cell types": by_pylemur,
        "PyDESeq2, without the clustering": by_pydeseq2,
    }
    peers = ((name, spent(method)) for name, method in methods.items())
    rows = ((name, f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.0f}×") for name, theirs in peers)
    print_table(["Peer", "Its seconds", "gpurel's", "Ratio"], rows)


def patients():
    """Genes called in every split of five patients into two and three, and for the drug."""
    adata = anndata.read_h5ad(Path(os.environ["GPUREL_DATA"]) / "zhao2021_glioblastoma.h5ad")

    def n_called(cells, condition, **options):
        gpurel.tl.compare_conditions(cells, condition, **options)
        return int(gpurel.get.compare_conditions(cells)["significant"].sum())

    def splits(condition, **options):
        cells = adata[adata.obs["condition"] == condition].copy()
        for pair in itertools.combinations(cells.obs["patient"].unique(), 2):
            cells.obs["split"] = cells.obs["patient"].isin(pair)
            yield n_called(cells, "split", **options)

    rows = (
        (
            unit,
            [*splits("ctrl", **key)],
            [*splits("panobinostat", **key)],
            n_called(adata, "condition", covariates="patient", **key),
        )
        for unit, key in [("Samples", {}), ("Cells", {"sample_key": None})]
    )
    print_table(["Unit", "Splits of the untreated", "Splits of the treated", "The drug, paired"], rows)


def scale(n_cells=1_000_000):
    """200 samples of 2,000 genes, with 250 values a cell. A read is `X.T @ ones`."""
    part, n_cells = gpurel.datasets.branching(50_000, 2000, values_per_cell=250), int(n_cells)
    rng, n_parts = np.random.default_rng(0), n_cells // 50_000
    sample = rng.integers(0, 200, n_cells)
    obs = {
        name: pd.Categorical(codes)
        for name, codes in [("sample", sample), ("condition", sample % 2), ("pair", sample // 2)]
    }
    coords = np.tile(part.coords, (n_parts, 1)) + rng.normal(0, 0.01, (n_cells, 2)).astype(np.float32)
    X = sparse.vstack([part.X] * n_parts)
    adata = anndata.AnnData(X, pd.DataFrame(obs, np.arange(n_cells).astype(str)), obsm={"X_umap": coords})
    read = seconds(lambda: X.T @ np.ones(n_cells, X.dtype), 3)
    print(f"X has {X.nnz:,} values in {(X.data.nbytes + X.indices.nbytes) / 1e9:.2f} GB. A read takes {read:.2f} s.")

    def rows():
        for name, covariates in [("Unpaired", None), ("100 pairs", "pair")]:

            def call(covariates=covariates):
                gpurel.tl.compare_conditions(adata, "condition", covariates=covariates, backend="cpu")

            peak, taken = peak_megabytes(call), seconds(call, 3, warm=False)
            yield name, f"{taken:.2f}", f"{taken / read:.1f}", f"{peak:.0f}"

    print_table(["Design", "Seconds", "Reads of X", "MB beside X"], rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    print(describe_cpu())
    {"power": power, "speed": speed, "patients": patients, "scale": scale}[sys.argv[1]](*sys.argv[2:])
