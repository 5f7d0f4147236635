"""Which gene of `.raw` each gene of `var` is. `.raw` keeps the names that it had when it was frozen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from .genes import match_names
from .loading import column

_NAME_COLUMNS = ("_index", "features")
"""Where conversions from Seurat leave the names, when they number the rows."""


def raw_names(adata: AnnData) -> pd.Index:
    return _names(adata.raw.var, adata.raw.var_names)


def places_in_raw(adata: AnnData) -> np.ndarray:
    """For each gene of `var`, its position in `.raw`, or -1. Refuses names that do not settle it."""
    frozen, current = raw_names(adata), _names(adata.var, adata.var_names)
    if current.equals(frozen):
        return np.arange(len(current))
    places = match_names(current, frozen)
    if len(current) == len(frozen):
        known = places >= 0
        if known.mean() >= 0.5 and (places[known] == np.flatnonzero(known)).all():  # A few were made unique.
            return np.arange(len(current))
    for ours, theirs in _other_names(adata, current, frozen):
        if (places >= 0).mean() >= 0.5:
            break
        if ((other := match_names(ours, theirs)) >= 0).sum() > (places >= 0).sum():
            places = other
    if 2 * (places >= 0).sum() < min(len(current), len(frozen)):
        raise ValueError(
            f"The genes of adata.var ({', '.join(map(str, current[:2]))}, …) are not those of adata.raw "
            f"({', '.join(map(str, frozen[:2]))}, …), so results could not be put on them. Pass use_raw=False, or "
            "analyse adata.raw.to_adata()."
        )
    return places


def _names(var: pd.DataFrame, index: pd.Index) -> pd.Index:
    for name in _NAME_COLUMNS:
        if name in var.columns and index.astype(str).str.isdigit().all():
            return pd.Index(column(var, name, "var").to_numpy(object).astype(str).astype(object))
    return index


def _other_names(adata: AnnData, current: pd.Index, frozen: pd.Index) -> Iterator[tuple[pd.Index, pd.Index]]:
    """Ways to name the genes of `var` and of `.raw` that a renaming may have left alike."""
    folded = [names.astype(str).str.casefold() for names in (current, frozen)]
    yield _trimmed(folded[0], folded[1]), folded[1]
    if not folded[0].str.isdigit().all():  # Row numbers are no names, whatever the old names end with.
        yield folded[0], _trimmed(folded[1], folded[0])
    ours, theirs = _identifiers(adata.var), _identifiers(adata.raw.var)
    yield from ((ours[name], theirs[name]) for name in ours if name in theirs)
    yield from ((names, frozen) for names in ours.values())
    yield from ((current, names) for names in theirs.values())
    if len(current) == len(frozen) and all(str(old) in str(new) for old, new in zip(frozen, current, strict=True)):
        yield frozen, frozen


def _trimmed(names: pd.Index, others: pd.Index) -> pd.Index:
    """Without the prefix or suffix, shared by all, whose removal puts most of them among the `others`."""
    candidates = [names]
    for end, cut in ((0, slice(1, None)), (-1, slice(-1))):
        rest = names
        while rest.str[end].nunique(dropna=False) == 1 and rest.str.len().min() > 1:
            rest = rest.str[cut]
            candidates.append(rest)
    return max(candidates, key=lambda rest: rest.isin(others).sum())


def _identifiers(var: pd.DataFrame) -> dict[str, pd.Index]:
    """The columns of text that tell nearly all genes apart, such as Ensembl ids."""
    columns = {name: column(var, name, "var") for name in var.columns}
    texts = {name: values for name, values in columns.items() if not pd.api.types.is_numeric_dtype(values)}
    return {
        name: pd.Index(values.to_numpy(object))
        for name, values in texts.items()
        if values.nunique() > 0.9 * len(values)
    }
