"""The same real data in other states, and with nuisances planted among their genes."""

import anndata
import numpy as np
from scipy import sparse

import gpurel

from .data import COUNT_FILES, load, log_normalised
from .measures import found_in, judged

N_TOP, FEWEST_KEPT, LEVEL = 20, 17, 0.05


def top_genes(X, coords, raw=None):
    adata = anndata.AnnData(X, obsm={"X_umap": coords})
    if raw is not None:
        adata.raw = anndata.AnnData(raw)
    gpurel.tl.gene_relevance(adata, backend="cpu")
    return set(gpurel.get.relevance(adata, n_genes=N_TOP)["gene"])


def states():
    for name in COUNT_FILES:
        data = load(name)
        counts, logs = data.counts.astype(np.float32), log_normalised(data.counts)
        fractional = counts.copy()
        fractional.data *= np.random.default_rng(0).uniform(0.7, 1, counts.nnz).astype(np.float32)
        per_10_000 = sparse.csr_matrix(counts.multiply(1e4 / counts.sum(axis=1)), dtype=np.float32)
        forms = {
            "Counts": (counts,),
            "Fractional": (fractional,),
            "Per 10,000": (per_10_000,),
            "Counts in `.raw`": (logs, counts),
        }
        expected = top_genes(logs, data.coords())
        kept = {form: len(expected & top_genes(X, data.coords(), *raw)) for form, (X, *raw) in forms.items()}
        yield {"Data": name} | {form: judged(count, count >= FEWEST_KEPT) for form, count in kept.items()}


def nuisances():
    """300 genes of each kind join the real ones. Donors lie along the first axis, and overlap."""
    for name in COUNT_FILES:
        data, rng = load(name), np.random.default_rng(0)
        coords, totals = data.coords(), np.asarray(data.counts.sum(axis=1))
        order = np.argsort(np.argsort(coords[:, 0] + rng.normal(size=len(coords)) * coords[:, 0].std()))
        for n_donors in (3, 200):
            donors, means = order * n_donors // len(order), rng.lognormal(-1.5, 1, 300)
            effects = np.exp(
                rng.normal(0, 0.5, (n_donors, 300)) + np.linspace(-1, 1, n_donors)[:, None] * rng.normal(size=300)
            )
            rates = means * totals / np.median(totals)
            planted = [
                np.log1p(rng.poisson(rates * factor) * np.median(totals) / totals) for factor in (1, effects[donors])
            ]
            planted.append(rng.permuted(planted[1], axis=0))
            X = sparse.hstack([*map(sparse.csr_matrix, planted), log_normalised(data.counts)], "csr", dtype=np.float32)
            adjusted = {"independent": data.basis == "spatial", "covariates": donors.astype(str)}
            row = {"Data": name, "Donors": n_donors}
            for title, options in {"": adjusted, ", unadjusted": {"independent": True, "depth": False}}.items():
                result = gpurel.gene_relevance(X, coords, backend="cpu", **options)
                called, relevance = (
                    part[:900].reshape(3, -1) for part in (result.fdr < LEVEL, result.global_relevance)
                )
                for kind, name_of_kind in enumerate(["Depth", "Donor"] + ["Shuffled"] * (not title)):
                    row[name_of_kind + title] = f"{called[kind].mean():.1%}, {relevance[kind].max():.3f}"
            yield row


def turned():
    data = load("cortex")
    X, coords = log_normalised(data.counts), data.coords() - data.coords().mean(axis=0)
    alone, sections = gpurel.gene_relevance(X, coords, backend="cpu").top_genes, np.repeat([0, 1], len(coords))
    for degrees in (180, 90, 37):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        both, row = (
            (sparse.vstack([X, X], "csr"), np.r_[coords, coords @ [[cos, sin], [-sin, cos]]]),
            {"Turned by": f"{degrees}°"},
        )
        for title, key in {"": sections, ", in one frame": None}.items():
            top = gpurel.gene_relevance(*both, library_key=key, backend="cpu").top_genes
            for number, section in enumerate(("First", "Second")):
                kept = found_in(alone, top[sections == number]).sum() / (alone >= 0).mean(axis=1).sum()
                row[section + title] = f"{kept:.0%}"
        yield row
