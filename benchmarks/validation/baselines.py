"""Other ways to find the genes that vary along an embedding. Each gives one score a gene."""

import numpy as np
import scanpy as sc
from scipy import sparse, stats
from sklearn.neighbors import kneighbors_graph

from .cache import on_disk
from .data import N_NEIGHBORS


class Moran:
    """Moran's I on the embedding's nearest-neighbour graph."""

    def __init__(self, coords):
        self.graph = kneighbors_graph(coords, N_NEIGHBORS)

    def scores(self, X):
        return sc.metrics.morans_i(self.graph, sparse.csr_matrix(X.T))

    def p_values(self, X):
        """One-sided, from Cliff and Ord's mean and variance for Gaussian genes."""
        n, both_ways = self.graph.shape[0], self.graph + self.graph.T
        s0, s1, s2 = self.graph.sum(), both_ways.power(2).sum() / 2, np.square(both_ways.sum(axis=1)).sum()
        mean = -1 / (n - 1)
        variance = (n**2 * s1 - n * s2 + 3 * s0**2) / ((n**2 - 1) * s0**2) - mean**2
        return np.nan_to_num(stats.norm.sf(self.scores(X), mean, np.sqrt(variance)), nan=1)


@on_disk
def haystack(X, coords):
    """singleCellHaystack's −log10 p with its default settings, as "scores"; 0 for constant genes."""
    import singleCellHaystack

    table = singleCellHaystack.haystack(X, coords, random_state=0, verbose=False).result
    scores = np.zeros(X.shape[1])
    scores[table["gene"]] = -table["logpval"]
    return {"scores": scores}


def flashs(X, coords):
    from flashs import FlashS

    return np.nan_to_num(FlashS().fit_test(coords, X).pvalues, nan=1)


def scbsp(X, coords):
    from scbsp import granp

    return np.nan_to_num(granp(coords, sparse.csr_matrix(X))["p_values"].to_numpy(), nan=1)


@on_disk
def rival_p_values(X, coords):
    return {"moran": Moran(coords).p_values(X), "flashs": flashs(X, coords), "scbsp": scbsp(X, coords)}


BASELINES = {
    "Moran's I": lambda X, coords: Moran(coords).scores(X),
    "singleCellHaystack": lambda X, coords: haystack(X, coords)["scores"],
}
