"""Genes by name."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._checks import check_selection, suggest


def find_genes(names: pd.Index, genes: Any) -> np.ndarray:
    """Positions in `names` of one gene or several, in the order asked for; or of a mask. None gives all.

    A gene is a name or a position. A name that several genes share is refused.
    """
    if genes is None or isinstance(genes, slice):
        return check_selection(genes, len(names), "genes", np)
    wanted = [genes] if isinstance(genes, str | Integral) else list(genes)
    if any(isinstance(gene, str) for gene in wanted):
        wanted = [_position(names, gene) if isinstance(gene, str) else gene for gene in wanted]
    return check_selection(wanted, len(names), "genes", np)


def match_names(wanted: Iterable[str], names: Iterable[str]) -> np.ndarray:
    """Where each of `wanted` is in `names`, or -1.

    A repeated name is matched in order if both lists repeat it equally often, and is otherwise left unmatched.
    """
    return tell_apart(names).get_indexer(tell_apart(wanted))


def tell_apart(names: Iterable[str]) -> pd.MultiIndex:
    """Each name, how often it came before, and how often it comes in all."""
    series = pd.Series(list(names), dtype=object)
    alike = series.groupby(series, dropna=False)
    return pd.MultiIndex.from_arrays([series, alike.cumcount(), alike.transform("size")])


def _position(names: pd.Index, gene: str) -> int:
    places = names.get_indexer_for([gene])
    if places[0] < 0:
        raise ValueError(f"Unknown gene {gene!r}. {suggest(gene, names)}")
    if len(places) > 1:
        raise ValueError(
            f"{len(places)} genes are named {gene!r}. Pass the position of one ({', '.join(map(str, places[:8]))}), "
            "or call adata.var_names_make_unique()."
        )
    return int(places[0])
