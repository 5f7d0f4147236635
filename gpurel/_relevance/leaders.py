"""What a relevance map shows by default: which genes, and how smoothed. All arrays are on the host."""

from itertools import cycle, islice

import numpy as np

from .._checks import check_count
from .bins import hex_bins

_N_SPREAD = 20
"""How many genes are chosen with an eye to the regions. The rest follow by global relevance."""
_SAMPLED_CELLS, _N_RANKS = 200_000, 10
_TURNS = ("global", "wide", "wide", "wide", "wide", "global", "wide", "narrow", "wide", "narrow")
"""Who is chosen next: the most relevant gene left ("global"), the one that does most for the bins served worst
("wide"), or the one that leads most clearly in the few bins where it matters at all ("narrow")."""
_FULL_BIN = 20


def map_order(coords: np.ndarray, top_genes: np.ndarray, top_norms: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """All genes, first those that lead overall or in some region, however small; then the rest by relevance.

    Parameters
    ----------
    coords
        Cells × dims.
    top_genes, top_norms
        Cells × cutoff, as in a `Relevance`.
    relevance
        Per gene: its global relevance.
    """
    cells = slice(None, None, 1 + len(coords) // _SAMPLED_CELLS)
    by_relevance = np.argsort(-relevance, kind="stable")
    relevant = by_relevance[: np.count_nonzero(relevance)]
    strengths, weights = _strengths(
        coords[cells], top_genes[cells, :_N_RANKS], top_norms[cells, :_N_RANKS], len(relevance)
    )
    spread = relevant[_cover(strengths[:, relevant], weights, _N_SPREAD)]
    return np.concatenate([spread, by_relevance[~np.isin(by_relevance, spread)]])


def first_relevant(order: np.ndarray, relevance: np.ndarray, n_genes: int) -> np.ndarray:
    """The first `n_genes` of `order`, less those that are relevant nowhere."""
    first = order[: check_count("n_genes", n_genes, 1)]
    return first[relevance[first] > 0]


def relabelled(labels: np.ndarray, genes: np.ndarray, codes: np.ndarray, n_genes: int) -> np.ndarray:
    """Labels that are among `genes` as their `codes`, and all others as -1."""
    table = np.full(n_genes + 1, -1, np.int32)  # The last entry answers for -1.
    table[genes] = codes
    return table[labels]


def _strengths(
    coords: np.ndarray, top_genes: np.ndarray, top_norms: np.ndarray, n_genes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bins × genes: a gene's norm as a share of the cells' highest, on average. And each bin's weight.

    All but the emptiest bins weigh the same, so that a small region counts and a stray cell does not.
    """
    bins = hex_bins(coords, 14)
    shares = top_norms / np.where(top_norms[:, :1] > 0, top_norms[:, :1], 1)
    places = bins.of_cell[:, None] * (n_genes + 1) + top_genes + 1
    sums = np.bincount(places.ravel(), shares.ravel(), len(bins) * (n_genes + 1)).reshape(len(bins), -1)
    counts = bins.counts()
    return sums[:, 1:] / counts[:, None], np.minimum(counts / min(_FULL_BIN, np.median(counts)), 1)


def _cover(strengths: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Choose columns, which come in order of global relevance, one by one and by the rules of `_TURNS`."""
    extents = weights @ (strengths > 0)
    clear = (strengths >= 0.5) & (weights[:, None] >= 0.5)  # Noise, too, leads in a cell here and there.
    best = np.zeros((len(strengths), 1))
    chosen: list[int] = []
    for rule in islice(cycle(_TURNS), min(count, len(extents))):
        better = np.maximum(strengths, best)
        if rule == "global":
            gains = np.zeros_like(extents)
        elif rule == "wide":
            gains = weights @ ((1 - best) ** 3 - (1 - better) ** 3)
        else:
            gains = weights @ (clear * (better**3 - best**3)) / (extents + 1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        best = better[:, chosen[-1:]]
    return chosen
