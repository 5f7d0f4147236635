"""Noticing that an AnnData has changed, quickly enough for every request."""

import zlib
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._arrays import is_sparse, to_host

_N_SAMPLED_LABELS, _N_SAMPLED_NUMBERS = 256, 4096


def stored_results(adata: AnnData) -> tuple[tuple[str, int], ...]:
    """Changes whenever `tl.gene_relevance` or `tl.gene_modules` stores a result, since each run makes a new entry."""
    names = [name for key in _anndata.result_keys(adata) for name in (key, f"{key}_modules") if name in adata.uns]
    return tuple((name, id(adata.uns[name])) for name in names)


def of_column(obs: Any, name: str | None) -> int | None:
    """None if `obs` has no such column."""
    return of_sample(obs[name]) if name in obs.columns else None


def of_sample(values: Any) -> int | None:
    """A checksum of evenly spread entries of an array or a table in memory, and of a column's categories."""
    if isinstance(values, pd.DataFrame | pd.Series | pd.Index):
        rows = values.take(np.arange(0, len(values), len(values) // _N_SAMPLED_LABELS + 1))
        categories = getattr(getattr(values, "dtype", None), "categories", None)
        return checksum(rows.to_numpy().tolist(), of_sample(categories))
    values = values.data if is_sparse(values) else values
    if not hasattr(values, "flat"):
        return None
    step = values.size // _N_SAMPLED_NUMBERS | 1  # Odd, so that it meets both columns of an embedding.
    return zlib.crc32(to_host(values.flat[::step]).tobytes())


def checksum(*parts: Any) -> int:
    return zlib.crc32(ascii(parts).encode())
