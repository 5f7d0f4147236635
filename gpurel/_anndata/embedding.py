"""The embedding that a `basis` names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import is_instance
from .._checks import MAX_DIMS, check_count, check_flag, suggest
from .loading import check_anndata, host_array

_AXIS_NAMES = {"umap": "UMAP", "tsne": "tSNE", "pca": "PC"}
_USUAL_BASES = ("umap", "tsne", "spatial", "embedding", "draw_graph", "diffmap", "pca")
_RESULT_ENDINGS = ("_top_genes", "_top_norms", "_landmarks", "_shares", "_module_scores")


@dataclass(frozen=True, eq=False)
class Embedding:
    """Some columns of an `obsm` entry."""

    key: str
    """In `obsm`."""
    columns: np.ndarray
    coords: np.ndarray
    """Cells × columns, on the host; NaN for cells without a place. Do not write to it: it may be the AnnData's own."""
    weights: np.ndarray | None
    """A diffusion map's eigenvalues."""
    axis_labels: list[str]
    is_spatial: bool
    """Whether these are positions in tissue, which owe nothing to the genes."""

    def is_independent(self, independent: bool | str | None) -> bool:
        """The argument `independent`, whose default depends on the embedding."""
        return self.is_spatial if independent in (None, "auto") else check_flag("independent", independent)

    @property
    def y_down(self) -> bool:
        """Whether y points downwards, as on images of tissue."""
        return self.is_spatial


def basis_key(adata: AnnData, basis: str) -> str | None:
    """The key in `obsm` of this basis, with or without "X_" in front, or None."""
    return next((key for key in (basis, f"X_{basis}", basis.removeprefix("X_")) if key in adata.obsm), None)


def embedding_keys(adata: AnnData) -> tuple[list[str], list[str]]:
    """The keys in `obsm` that no result has put there: those with usual names, the likeliest first; and the others."""
    keys = [key for key, stored in adata.obsm.items() if not (key.endswith(_RESULT_ENDINGS) or _is_codes(stored))]
    usual = [key for word in _USUAL_BASES for key in sorted(keys, key=len) if word in key.lower()]
    return list(dict.fromkeys(usual)), [key for key in keys if key not in usual]


def _is_codes(stored: Any) -> bool:
    """Results keep each cell's section, tile and the like as one column of whole numbers."""
    return stored.shape[1:] == (1,) and getattr(stored, "dtype", np.dtype(float)).kind in "iu"


def find_embedding(
    adata: AnnData, basis: str | None = None, dims: int | Sequence[int] | None = None, *, use_z: bool = False
) -> Embedding:
    """Read an embedding.

    `dims` is how many leading dimensions to take (2 by default), or a list of columns counted from 0. A diffusion
    map's leading dimensions begin at column 1, because column 0 is the steady state. With `use_z`, tissue positions
    with three columns have three dimensions by default. The default basis is the UMAP, or else the tissue.
    """
    check_anndata(adata)
    if basis is None:
        basis = "spatial" if basis_key(adata, "spatial") and not basis_key(adata, "umap") else "umap"
    if not isinstance(basis, str):
        raise TypeError(f"basis must be a key of adata.obsm, not a {type(basis).__name__}. Store the embedding there.")
    if (key := basis_key(adata, basis)) is None:
        raise ValueError(
            f"adata.obsm has no embedding {basis!r}. {suggest(basis, (key.removeprefix('X_') for key in adata.obsm))} "
            "To make one, run scanpy.tl.umap or the like."
        )
    name, stored = key.removeprefix("X_"), adata.obsm[key]
    stored = stored.to_memory() if is_instance(stored, "anndata.experimental.backed", "Dataset2D") else stored
    stored = stored[:, None] if len(stored.shape) == 1 else stored
    if len(stored.shape) != 2:
        raise ValueError(f"adata.obsm[{key!r}] has the shape {stored.shape}. Choose a basis of cells × dimensions.")

    eigenvalues = _eigenvalues(adata.uns, key, stored.shape[1])
    first = int(eigenvalues is not None or "diffmap" in name.lower())
    is_spatial = "spatial" in name.lower() and not re.search("pca|umap|tsne|diff|emb|latent|scvi|phate", name.lower())
    if dims is None and use_z and is_spatial and stored.shape[1] == 3:
        dims = 2 if isinstance(stored, pd.DataFrame) and stored.dtypes.iloc[2].kind not in "iuf" else 3
        if isinstance(stored, np.ndarray) and pd.isna(stored[:, 2]).all():
            dims = 2
    columns = _columns(dims, first, stored.shape[1], key)
    if isinstance(stored, pd.DataFrame):
        coords, labels = _numbers(stored.iloc[:, columns], key), [str(label) for label in stored.columns[columns]]
    else:
        coords = host_array(stored if np.array_equal(columns, range(stored.shape[1])) else stored[:, columns])
        labels = [f"DC{i}" if first else f"{_AXIS_NAMES.get(name, name)}{i + 1}" for i in columns]
    weights = None if eigenvalues is None else np.abs(eigenvalues[columns])
    return Embedding(key, columns, _checked(coords, key, adata), weights, labels, is_spatial)


def _checked(coords: np.ndarray, key: str, adata: AnnData) -> np.ndarray:
    if coords.dtype.kind not in "iuf":
        try:
            coords = coords.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"adata.obsm[{key!r}] holds text ({error}). Store the coordinates as numbers.") from None
    if not np.isfinite(coords).all():
        if len(infinite := np.flatnonzero(np.isinf(coords).any(axis=1))):
            raise ValueError(
                f"adata.obsm[{key!r}] holds infinity for {len(infinite):,} cells, first for "
                f"{adata.obs_names[infinite[0]]!r}. Set those to NaN, and they are left out."
            )
        if np.isnan(coords).any(axis=1).all():
            raise ValueError(f"adata.obsm[{key!r}] holds NaN for every cell. Choose another basis, or other dims.")
    return coords


def _eigenvalues(uns: Mapping[str, Any], key: str, n_columns: int) -> np.ndarray | None:
    name = key.removeprefix("X_")
    nested = [uns[entry].get("evals") for entry in (key, name) if isinstance(uns.get(entry), Mapping)]
    flat = [uns.get(f"{name}_evals")]
    # Each style of key has its own place for them, and an AnnData may hold both.
    places = flat + nested if key == "X_diffmap" else nested + flat
    found = (host_array(values) for values in places if values is not None)
    return next((values for values in found if len(values) >= n_columns), None)


def _columns(dims: Any, first: int, n_columns: int, key: str) -> np.ndarray:
    if dims is None:
        dims = max(1, min(2, n_columns - first))
    columns = (
        first + np.arange(check_count("dims", dims, 1, MAX_DIMS)) if isinstance(dims, Integral) else np.array(dims)
    )
    if columns.ndim != 1 or columns.dtype.kind not in "iu" or len(set(columns)) != len(columns):
        raise ValueError(f"dims must be a number of dimensions, or different columns counted from 0, not {dims!r}.")
    if columns.min() < 0 or columns.max() >= n_columns:
        raise ValueError(
            f"dims asks for the columns {columns.tolist()}, but those of adata.obsm[{key!r}] are numbered "
            f"0 to {n_columns - 1}."
        )
    return columns


def _numbers(table: pd.DataFrame, key: str) -> np.ndarray:
    if text := [name for name, dtype in table.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        raise TypeError(f"The column {text[0]!r} of adata.obsm[{key!r}] holds no numbers. Choose others with dims.")
    return table.to_numpy(np.float64, na_value=np.nan)
