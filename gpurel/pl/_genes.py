"""Which genes a map shows by default, and the colour that each gene has in every plot of a result."""

import warnings
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np

from ..annotated import StoredRelevance, StoredResult
from ..checks import check_count
from ..relevance.bins import hex_bins
from ._colors import apply_palette, colors_at, differences

_N_SPREAD = 20
"""How many genes are chosen with an eye to the regions. The rest follow by global relevance."""
_SAMPLED_CELLS, _N_RANKS = 200_000, 10
_TURNS = ("global", "wide", "wide", "wide", "wide", "global", "wide", "narrow", "wide", "narrow")
"""Who is chosen next: the most relevant gene left ("global"), the one that does most for the bins served worst
("wide"), or the one that leads most clearly in the few bins where it matters at all ("narrow")."""
_FULL_BIN = 20
_ALIKE = 0.04


class GeneOrder:
    """All genes of a result in one order, which depends on nothing but the result."""

    def __init__(self, stored: StoredRelevance) -> None:
        self._stored, self._relevance = stored, stored.table["relevance"].to_numpy()

    @cached_property
    def _order(self) -> np.ndarray:
        stored, cells = self._stored, slice(None, None, 1 + self._stored.adata.n_obs // _SAMPLED_CELLS)
        by_relevance = np.argsort(-self._relevance, kind="stable")
        relevant = by_relevance[: np.count_nonzero(self._relevance)]
        strengths, weights = _strengths(
            stored.coords[cells],
            stored.top_genes[cells, :_N_RANKS],
            stored.top_norms[cells, :_N_RANKS],
            len(by_relevance),
        )
        spread = relevant[_cover(strengths[:, relevant], weights, _N_SPREAD)]
        return np.concatenate([spread, by_relevance[~np.isin(by_relevance, spread)]])

    def for_map(self, n_genes: int) -> np.ndarray:
        """The leading genes overall and those that lead in some region, however small."""
        first = self._order[: check_count("n_genes", n_genes, 1)]
        return first[self._relevance[first] > 0]

    def colors(self, genes: np.ndarray, palette: Any = None) -> list[str]:
        return apply_palette(self._stored.names[genes], colors_at(np.argsort(self._order)[genes]), palette)


def named_genes(stored: StoredResult, genes: Any) -> np.ndarray:
    """In the user's order, each once."""
    return np.array(list(dict.fromkeys(stored.find_genes(genes))))


def choose_genes(stored: StoredRelevance, genes: Any, n_genes: int, order: GeneOrder | None = None) -> np.ndarray:
    """The user's genes; or else the first of `order`, or without one the most relevant."""
    if genes is not None:
        return named_genes(stored, genes)
    chosen = stored.leading_genes(n_genes) if order is None else order.for_map(n_genes)
    if not len(chosen):
        raise ValueError(
            "No gene is relevant in any cell: none changes along this embedding by more than noise. "
            "Check that the embedding belongs to these cells, or name the genes to show."
        )
    return chosen


def warn_if_alike(names: Any, colors: list[str]) -> None:
    """There are more genes than colours that can be told apart, so some choices of genes are unlucky."""
    pairs = np.argwhere(np.triu(differences(colors, colors) < _ALIKE, 1))
    if len(pairs):
        first, second = (names[gene] for gene in pairs[0])
        warnings.warn(
            f"The colours of {first!r} and {second!r} look alike, at least to colour-blind readers. "
            f"Pass palette=gpurel.pl.distinct_colors({len(colors)}) for colours chosen for this plot alone.",
            stacklevel=4,
        )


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
