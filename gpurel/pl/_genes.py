"""Which genes a plot shows, and the colour that each gene has in every plot of a result."""

import warnings
from typing import Any

import numpy as np

from .._anndata import StoredRelevance, StoredResult
from ._colors import apply_palette, color_distances, colors_at

_ALIKE = 0.04
"""Colours nearer than this in Oklab are hard to tell apart."""


def gene_colors(stored: StoredRelevance, genes: np.ndarray, palette: Any = None) -> list[str]:
    """A gene's default colour depends only on the stored result, so it is the same in every plot."""
    return apply_palette(stored.names[genes], colors_at(np.argsort(stored.map_order)[genes]), palette)


def named_genes(stored: StoredResult, genes: Any) -> np.ndarray:
    """The indices of the genes that the user gave, in that order and without repeats."""
    return np.array(list(dict.fromkeys(stored.find_genes(genes))))


def choose_genes(stored: StoredRelevance, genes: Any, n_genes: int, *, for_map: bool = False) -> np.ndarray:
    """The indices of the user's genes. Without any, those of the default map if `for_map`, else the most relevant."""
    if genes is not None:
        return named_genes(stored, genes)
    chosen = stored.map_genes(n_genes) if for_map else stored.leading_genes(n_genes)
    if not len(chosen):
        raise ValueError(
            "No gene is relevant in any cell: none changes along this embedding by more than noise. "
            "Check that the embedding belongs to these cells, or name the genes to show."
        )
    return chosen


def warn_if_alike(names: Any, colors: list[str]) -> None:
    """Warn if two genes have similar colours, which happens because there are more genes than distinct colours."""
    pairs = np.argwhere(np.triu(color_distances(colors, colors) < _ALIKE, 1))
    if len(pairs):
        first, second = (names[gene] for gene in pairs[0])
        warnings.warn(
            f"The colours of {first!r} and {second!r} look alike, at least to colour-blind readers. "
            f"Pass palette=gpurel.pl.distinct_colors({len(colors)}) for colours chosen for this plot alone.",
            stacklevel=4,
        )
