"""False calls on an embedding that was made from the tested genes, as nearly every user's is."""

from typing import NamedTuple

import anndata
import numpy as np
import scanpy as sc
from scipy import sparse

import gpurel

from .cache import on_disk
from .data import log_normalised
from .measures import judged

LEVEL, MOST_FALSE, FEWEST_FOUND = 0.05, 0.02, 0.9
BASES = ("pca", "umap", "tsne", "diffmap")


class Case(NamedTuple):
    n_cells: int
    structure: str
    uneven: bool = False
    scaled: bool = False
    n_variable: int = 0
    n_genes: int = 2000


CASES = [
    Case(1000, "none"),
    Case(1000, "none", uneven=True, scaled=True, n_variable=500),
    Case(1000, "types", uneven=True, scaled=True),
    Case(3000, "none", uneven=True, scaled=True),
    Case(3000, "none", uneven=True, n_variable=500),
    Case(3000, "types", n_variable=500),
    Case(3000, "lineage", uneven=True, scaled=True, n_variable=500),
    Case(10_000, "none", scaled=True, n_variable=500),
    Case(10_000, "lineage", uneven=True),
    Case(100_000, "none", uneven=True, scaled=True, n_genes=1000),
    Case(100_000, "types", uneven=True, n_variable=500, n_genes=1000),
]


def simulate(case):
    """Overdispersed counts. With a structure, a tenth of the genes are 3 to 9 times as high in a type or at an end."""
    rng, n_drivers = np.random.default_rng(case.n_cells), case.n_genes // 10 * (case.structure != "none")
    means, folds = rng.lognormal(-1.2, 1.2, case.n_genes), rng.uniform(3, 9, n_drivers)
    means[:n_drivers] = rng.lognormal(-0.7, 0.5, n_drivers)
    homes, parts = rng.integers(4, size=n_drivers), []
    for n_cells in np.diff([*range(0, case.n_cells, 5000), case.n_cells]):
        place = rng.random((n_cells, 1))
        share = (place * 4).astype(int) == homes if case.structure == "types" else np.abs(homes % 2 - place)
        rates = means * rng.gamma(3, 1 / 3, (n_cells, case.n_genes)) * rng.lognormal(0, 0.5 * case.uneven, (n_cells, 1))
        rates[:, :n_drivers] *= folds**share
        parts.append(sparse.csr_matrix(rng.poisson(rates)))
    adata = anndata.AnnData(log_normalised(sparse.vstack(parts)), var={"driver": np.arange(case.n_genes) < n_drivers})
    if case.n_variable:
        sc.pp.highly_variable_genes(adata, n_top_genes=case.n_variable)
    return adata


@on_disk
def embed(X, scaled):
    """As scanpy's tutorial does, with openTSNE for the t-SNE."""
    import openTSNE

    adata = anndata.AnnData(X.toarray() if sparse.issparse(X) else X.copy())
    if scaled:
        sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, min(30, adata.n_vars - 1), svd_solver="covariance_eigh")
    components = adata.obsm["X_pca"]
    sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    sc.tl.umap(adata, init_pos=components[:, :2] / components[:, 0].std())
    sc.tl.diffmap(adata, 4)
    affinities = openTSNE.affinity.Uniform(components, k_neighbors=15, method="exact")
    method = "bh" if adata.n_obs < 5000 else "fft"
    tsne = openTSNE.TSNE(random_state=0, negative_gradient_method=method).fit(components, affinities=affinities)
    return {basis: adata.obsm[f"X_{basis}"] for basis in BASES if basis != "tsne"} | {"tsne": np.asarray(tsne)}


def calls(adata, scaled):
    """For each embedding: which genes are called by default, and by the sharp test without depth."""
    chosen = adata.var["highly_variable"].to_numpy() if "highly_variable" in adata.var else slice(None)
    for basis, coords in embed(adata.X[:, chosen], scaled).items():
        adata.obsm[f"X_{basis}"] = coords
        found = []
        for options in ({}, {"depth": False, "independent": True}):
            gpurel.tl.gene_relevance(adata, basis, backend="cpu", **options)
            found.append(adata.var["relevance_fdr"].to_numpy() < LEVEL)
        yield basis, *found


def own_embedding(cases=CASES):
    for case in cases:
        adata = simulate(case)
        drivers, found = adata.var["driver"].to_numpy(), {basis: rest for basis, *rest in calls(adata, case.scaled)}
        steps = ["uneven depth"] * case.uneven + ["scaled"] * case.scaled
        steps += [f"{case.n_variable} variable"] * bool(case.n_variable)
        row = {"Cells": f"{case.n_cells:,}", "Structure": case.structure, "Genes": ", ".join(steps) or "plain"}
        for basis in BASES:
            false = found[basis][0][~drivers].mean()
            row[basis] = judged(f"{false:.1%}", false <= MOST_FALSE)
        power = min(called[drivers].mean() for called, _ in found.values()) if drivers.any() else None
        row["Drivers found"] = "–" if power is None else judged(f"{power:.0%}", power >= FEWEST_FOUND)
        yield row | {"Unadjusted": f"{max(sharp[~drivers].mean() for _, sharp in found.values()):.0%}"}


def markers():
    """13 Gaussian markers in 3,000 cells. Each driver is this many deviations higher in half of four types."""
    for n_drivers, gap in [(0, 0), (6, 2), (6, 4)]:
        rng = np.random.default_rng(0)
        X, patterns = rng.normal(size=(3000, 13)), np.array([[0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]] * 2).T
        X[:, :n_drivers] += gap * patterns[rng.integers(4, size=3000), :n_drivers]
        adata, drivers = anndata.AnnData(X.astype(np.float32)), np.arange(13) < n_drivers
        row = {"Drivers": f"{n_drivers}, {gap} deviations" if n_drivers else "none"}
        for basis, called, _ in calls(adata, False):
            explained = adata.var["relevance_explained"].to_numpy()
            least = f"{explained[drivers].min():.2f}" if n_drivers else "–"
            row[basis] = f"{called[drivers].sum()}, {called[~drivers].sum()}; {least}, {explained[~drivers].max():.2f}"
        yield row
