"""Bringing an AnnData's small parts into memory, wherever they live."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import is_dask, is_instance, is_sparse, is_sparse_dataset, to_host
from .._checks import suggest


def check_anndata(adata: object) -> None:
    if is_instance(adata, "mudata", "MuData"):
        names = ", ".join(f"mdata[{name!r}]" for name in adata.mod)  # type: ignore[attr-defined]
        raise TypeError(f"This is a MuData. Pass one of its modalities: {names}.")
    if not isinstance(adata, AnnData):
        raise TypeError(
            f"Expected an AnnData, not {type(adata).__name__}. Arrays go to the functions at the top of the package, "
            "such as gpurel.gene_relevance(X, coords)."
        )


def computed(array: Any) -> Any:
    """In memory, if it was in Dask or one of anndata's sparse datasets."""
    return array.compute() if is_dask(array) else array.to_memory() if is_sparse_dataset(array) else array


def host_array(array: Any) -> np.ndarray:
    """A plain NumPy array from a dense, sparse, device or Dask one."""
    array = computed(array)
    return np.asarray(to_host(array.toarray() if is_sparse(array) else array))


def column(table: Any, name: str, where: str) -> pd.Series:
    """A column of `obs` or `var`, which may be lazy. `where` names the table in the message for a mistyped one."""
    if name not in table.columns:
        raise ValueError(f"{where} has no column {name!r}. {suggest(name, table.columns)}")
    return table[name] if isinstance(table, pd.DataFrame) else table[[name]].to_memory()[name]


def aligned(mask: pd.Series, names: pd.Index) -> pd.Series:
    """A mask that names its cells or genes follows the names, as it does in pandas."""
    if mask.index.equals(names) or not mask.index.is_unique or not names.isin(mask.index).all():
        return mask
    return mask.reindex(names)
