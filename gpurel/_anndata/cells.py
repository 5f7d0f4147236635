"""Selections and groups of cells."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_selection, suggest
from .loading import aligned, column, host_array

MOST_GROUPS = 1000
_FEW_CELLS = 10


def find_cells(adata: AnnData, cells: Any) -> np.ndarray:
    """Indices of the cells given by a mask, indices, a slice, names or a boolean `obs` column. None gives all."""
    if cells is None or isinstance(cells, slice):
        return check_selection(cells, adata.n_obs, "cells", np)
    if isinstance(cells, str) and (cells in adata.obs.columns or cells not in adata.obs_names):
        cells = _mask_column(adata, cells)
    if isinstance(cells, pd.Series) and pd.api.types.is_bool_dtype(cells):
        cells = aligned(cells, adata.obs_names).to_numpy(bool, na_value=False)
    chosen = np.atleast_1d(host_array(sorted(cells) if isinstance(cells, set) else cells))
    if chosen.size and chosen.dtype.kind in "OUT":
        chosen = _named(adata.obs_names, chosen)
    return check_selection(chosen, adata.n_obs, "cells", np)


def find_groups(adata: AnnData, groupby: str) -> pd.Categorical:
    """Each cell's label in an `obs` column of any type, without unused categories.

    Cells with no label have the code -1, and a warning counts them.
    """
    if not isinstance(groupby, str):
        raise TypeError(f"Name one column of adata.obs to group by, not a {type(groupby).__name__}.")
    labels = column(adata.obs, groupby, "adata.obs")
    groups = pd.Categorical(labels)
    if not np.bincount(groups.codes.astype(np.intp) + 1, minlength=len(groups.categories) + 1)[1:].all():
        groups = groups.remove_unused_categories()  # It sorts all cells, even if there is nothing to remove.
    n_groups, where = len(groups.categories), f"adata.obs[{groupby!r}]"
    if not n_groups:
        raise ValueError(f"{where} holds no labels. Fill it, or choose another column.")
    if n_groups > MOST_GROUPS or (pd.api.types.is_float_dtype(labels) and n_groups > len(labels) / 2):
        raise ValueError(
            f"{where} has {n_groups:,} different values, too many to be groups. Bin it first, as with pandas.qcut."
        )
    if n_missing := np.count_nonzero(groups.codes < 0):
        warnings.warn(
            f"{n_missing:,} cells have no label in {where} and are left out. Give them one to include them.",
            stacklevel=3,
        )
    return groups


def find_covariates(adata: AnnData, covariates: str | Sequence[str] | None) -> pd.DataFrame | None:
    """These columns of `obs`, for the array level's `covariates`."""
    names = [covariates] if isinstance(covariates, str) else [] if covariates is None else covariates
    if not isinstance(names, list | tuple | pd.Index) or not all(isinstance(name, str) for name in names):
        raise TypeError("covariates must name columns of adata.obs. Store the values there.")
    return pd.DataFrame({name: column(adata.obs, name, "adata.obs").array for name in names}) if len(names) else None


def find_regions(adata: AnnData, groupby: str | None, cells: Any) -> tuple[pd.CategoricalDtype, list[np.ndarray]]:
    """The groups among the selected cells, and the cells of each. Without `groupby`, the selection is the one group.

    A warning names those that are too small for relevance to say much.
    """
    chosen = find_cells(adata, cells)
    if groupby is None:
        _warn_of_few_cells({"the selection": len(chosen)})
        return pd.CategoricalDtype([cells if isinstance(cells, str) else "selection"]), [chosen]
    labels = find_groups(adata, groupby)[chosen].remove_unused_categories()
    if not len(labels.categories):
        raise ValueError(f"None of the selected cells has a label in adata.obs[{groupby!r}]. Select others.")
    members = {name: chosen[labels.codes == code] for code, name in enumerate(labels.categories)}
    _warn_of_few_cells({f"the group {name!r}": len(some) for name, some in members.items()})
    return labels.dtype, list(members.values())


def _warn_of_few_cells(sizes: dict[str, int]) -> None:
    if few := [f"{name} has {size}" for name, size in sizes.items() if size < _FEW_CELLS]:
        warnings.warn(
            f"Relevance is a share of cells, and says little about fewer than {_FEW_CELLS}: {', '.join(few[:5])}"
            f"{', …' if len(few) > 5 else '.'} Select more cells, or merge small groups.",
            stacklevel=4,
        )


def _mask_column(adata: AnnData, name: str) -> pd.Series:
    mask = column(adata.obs, name, "adata.obs")
    if not pd.api.types.is_bool_dtype(mask):
        raise TypeError(
            f"adata.obs[{name!r}] holds {mask.dtype}, so it selects no cells. "
            f"Pass a mask such as adata.obs[{name!r}] == value."
        )
    return mask


def _named(names: pd.Index, wanted: np.ndarray) -> np.ndarray:
    places = names.get_indexer_for(wanted)
    if (places < 0).any():
        unknown = str(wanted[~pd.Index(wanted).isin(names)][0])
        raise ValueError(f"adata.obs_names has no cell {unknown!r}. {suggest(unknown, names[:10_000])}")
    return places
