"""Whether rankings on real data shun shuffled genes, and come out the same twice."""

import numpy as np
from scipy import sparse, stats

import gpurel
from gpurel._relevance import METHODS

from .baselines import BASELINES
from .data import COUNT_FILES, N_NEIGHBORS, embed, load, log_normalised, read, split_counts
from .measures import found_in, judged, overlap, ranking

N_GLOBAL = 100
LEAST_RANGE, LEAST_CORRELATION = 0.3, 0.8


def decoys():
    """Each cell of the table: the decoys' share of the cells' top 10, and of the global top 100."""
    for name in COUNT_FILES:
        data = load(name)
        X, n_genes = with_decoys(data.X.toarray()), len(data.genes)
        for basis in data.basis, "diffmap":
            row = {"Data": name, "Embedding": basis}
            for method in METHODS:
                result = data.relevance(method, basis, X)
                local = decoy_share(result.top_genes, n_genes)
                row[method] = f"{local:.1%}, {decoy_share(ranking(result.global_relevance)[:N_GLOBAL], n_genes):.0%}"
            for baseline, score in BASELINES.items():
                row[baseline] = f"–, {decoy_share(ranking(score(X, data.coords(basis)))[:N_GLOBAL], n_genes):.0%}"
            yield row


def with_decoys(dense):
    return sparse.csr_matrix(np.hstack([dense, np.random.default_rng(0).permuted(dense, axis=0)]))


def decoy_share(genes, n_real):
    return np.mean(genes[genes >= 0] >= n_real)


def repeats():
    """Each cell of the table: the halves' overlap in the cells' top 10, and in the global ranking."""
    for name in COUNT_FILES:
        data = load(name)
        halves = [
            log_normalised(half)[:, data.variable] for half in split_counts(data.counts, np.random.default_rng(0))
        ]
        row = {"Data": name}
        for method in METHODS:
            first, second = (data.relevance(method, X=half) for half in halves)
            local = found_in(first.top_genes, second.top_genes).mean()
            row[method] = f"{local:.2f}, {overlap(first.global_relevance, second.global_relevance):.2f}"
        for baseline, score in BASELINES.items():
            row[baseline] = f"–, {overlap(*(score(half, data.coords()) for half in halves)):.2f}"
        yield row


def cytometry():
    """A ranking of 13 markers is informative if it tells them apart, and alike in two halves of the cells."""
    adata = read("setty2016_thymus_cytof.h5ad")
    coords = embed(adata.X, ("umap",))["umap"]
    halves = np.array_split(np.random.default_rng(0).permutation(adata.n_obs), 2)

    def relevance(X, method, cells=slice(None)):
        neighbors = gpurel.nearest_neighbors(adata.X[cells], N_NEIGHBORS, backend="cpu")
        return gpurel.gene_relevance(X[cells], coords[cells], method, neighbors, backend="cpu")

    for method in METHODS:
        shares = relevance(adata.X, method).global_relevance
        correlation = stats.spearmanr(*(relevance(adata.X, method, half).global_relevance for half in halves)).statistic
        yield {
            "Method": method,
            "Range": judged(f"{shares.min():.2f} to {shares.max():.2f}", np.ptp(shares) >= LEAST_RANGE),
            "Halves": judged(f"{correlation:.2f}", correlation >= LEAST_CORRELATION),
            "Decoys": f"{decoy_share(relevance(with_decoys(adata.X), method).top_genes, adata.n_vars):.1%}",
            "Leading markers": ", ".join(adata.var_names[ranking(shares)[:5]]),
        }
