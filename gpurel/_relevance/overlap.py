"""Comparing two rankings of genes."""

from collections.abc import Hashable, Sequence

import numpy as np


def rank_biased_overlap(first: Sequence[Hashable], second: Sequence[Hashable], p: float = 0.9) -> float:
    """How alike two rankings are, from 0 to 1, with most weight on the top (Webber et al. 2010, Eq. 32).

    Each lists distinct items, best first; their lengths may differ. With `p` = 0.9 the first ten ranks carry 86% of
    the weight. The overlap is NaN if a ranking is empty.

    Examples
    --------
    >>> round(rank_biased_overlap("abc", "bac"), 6)
    0.9
    """
    if not 0 < p < 1:
        raise ValueError(f"p must lie between 0 and 1, not {p!r}.")
    if len(set(first)) < len(first) or len(set(second)) < len(second):
        raise ValueError("A ranking lists an item twice. Keep only its best rank.")
    short, long = sorted((len(first), len(second)))
    if not short:
        return np.nan
    ranks = {item: rank for rank, item in enumerate(first)}
    met = np.array([max(ranks[item], rank) for rank, item in enumerate(second) if item in ranks], np.int64)
    shared, depths = np.bincount(met, minlength=long).cumsum(), np.arange(1, long + 1)
    # The shorter ranking is taken to go on agreeing as much as it has so far.
    agreement = (shared + shared[short - 1] / short * np.maximum(depths - short, 0)) / depths
    return float((1 - p) * agreement @ p ** (depths - 1) + agreement[-1] * p**long)
