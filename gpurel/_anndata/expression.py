"""The matrix that `layer`, `use_raw` and `mask_var` name."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import suggest
from .._data import Matrix, Normalize, gene_values
from .._data.counts import NotCountsError
from .genes import match_names
from .loading import aligned, check_anndata, column, host_array


@dataclass(frozen=True, eq=False)
class Expression:
    """Some genes of X, a layer or `.raw`. Genes are numbered by their place in `columns`."""

    adata: AnnData
    layer: str | None
    use_raw: bool
    columns: np.ndarray
    """The chosen genes' positions in `all_names`."""
    normalize: Normalize = False

    @property
    def where(self) -> str:
        """The matrix as the user would type it."""
        return "adata.raw.X" if self.use_raw else "adata.X" if self.layer is None else f"adata.layers[{self.layer!r}]"

    @property
    def all_names(self) -> pd.Index:
        """Of every gene in the matrix, chosen or not."""
        return (self.adata.raw if self.use_raw else self.adata).var_names

    @cached_property
    def matrix(self) -> Matrix:
        """Cells × chosen genes, for the array level. Genes are chosen and counts normalised as it is read."""
        names = self.all_names.to_numpy(object)
        return Matrix(self._whole, self.where, genes=self.columns, normalize=self.normalize, gene_names=names)

    @property
    def X(self) -> Any:
        """The AnnData's own container where that holds just the values wanted, and otherwise `matrix`."""
        return self._whole if self.matrix.genes is None and not self.matrix.normalize else self.matrix

    def as_found(self) -> "Expression":
        """Without `normalize` if the matrix holds no counts any more: users normalise theirs in place."""
        try:
            _ = self.matrix
        except NotCountsError:
            return replace(self, normalize=False)
        return self

    def names(self, gene_symbols: str | None = None) -> pd.Index:
        """The chosen genes' names, or their entries in the `var` column `gene_symbols` where those are not missing."""
        names = self.all_names.to_numpy(object)
        if gene_symbols is not None:
            symbols = _var_column(self.adata, gene_symbols, self.use_raw).to_numpy(object)
            names = np.where(pd.isna(symbols), names, symbols)
        return pd.Index([str(name) for name in names[self.columns]])

    def values(self, genes: Any, memory: int | None = None) -> np.ndarray:
        """Cells × these of the chosen genes, dense and on the host. Blocks are sized for `memory` bytes."""
        return gene_values(self.matrix.within(memory), np.atleast_1d(genes))

    def to_var(self, values: np.ndarray, fill: Any = np.nan) -> np.ndarray:
        """Spread one value per chosen gene over `adata.var`, with `fill` for the others."""
        spread = np.full(len(self.all_names) + 1, fill, np.result_type(values, np.min_scalar_type(fill)))
        spread[self.columns] = values
        return spread[match_names(self.adata.var_names, self.all_names)] if self.use_raw else spread[:-1]

    @cached_property
    def _whole(self) -> Any:
        adata = self.adata
        whole = adata.raw.X if self.use_raw else adata.X if self.layer is None else adata.layers[self.layer]
        if whole is None:
            raise ValueError(f"{self.where} is empty. Name a matrix with layer. {suggest('', layer_names(adata))}")
        return whole


def find_expression(
    adata: AnnData,
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = False,
) -> Expression:
    """Choose a matrix as scanpy does: `use_raw=None` takes `.raw` if there is one and no `layer` is named.

    `mask_var` is a boolean array, or the name of such a column of `var`.
    """
    check_anndata(adata)
    use_raw = adata.raw is not None and layer is None if use_raw is None else bool(use_raw)
    if use_raw and layer is not None:
        raise ValueError(f"layer={layer!r} and use_raw=True name different matrices. Pass one of them.")
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True, but adata.raw is empty. Leave use_raw out to read adata.X.")
    if layer is not None and layer not in adata.layers:
        raise ValueError(f"adata.layers has no {layer!r}. {suggest(layer, layer_names(adata))}")
    n_genes = (adata.raw if use_raw else adata).n_vars
    columns = np.arange(n_genes) if mask_var is None else _masked(adata, mask_var, use_raw, n_genes)
    return Expression(adata, layer, use_raw, columns, normalize)


def layer_names(adata: AnnData) -> list[str]:
    """Newer anndata lists X as the layer None."""
    return [name for name in adata.layers if name is not None]


def _masked(adata: AnnData, mask_var: Any, use_raw: bool, n_genes: int) -> np.ndarray:
    if isinstance(mask_var, pd.Series):
        mask_var = aligned(mask_var, (adata.raw if use_raw and len(mask_var) == n_genes else adata).var_names)
    mask = _var_column(adata, mask_var, use_raw) if isinstance(mask_var, str) else pd.Series(host_array(mask_var))
    if use_raw and n_genes != len(mask) == adata.n_vars:
        mask = _onto_raw(adata, mask)
    if pd.api.types.infer_dtype(mask.dropna()) != "boolean" or len(mask) != n_genes:
        raise ValueError(
            f"mask_var must be {n_genes:,} booleans, one per gene, or name such a column of adata.var; "
            f"got {len(mask):,} of the type {mask.dtype}."
        )
    columns = np.flatnonzero(mask.astype("boolean").to_numpy(bool, na_value=False))
    if not len(columns):
        raise ValueError("mask_var selects no genes. Select at least one.")
    return columns


def _var_column(adata: AnnData, name: str, use_raw: bool) -> pd.Series:
    """One entry per gene of the matrix. For `.raw`, the current `adata.var` goes before its frozen copy."""
    if not use_raw:
        return column(adata.var, name, "adata.var")
    frozen = column(adata.raw.var, name, "adata.raw.var") if name in adata.raw.var.columns else None
    if frozen is not None and name not in adata.var.columns:
        return frozen
    current = _onto_raw(adata, column(adata.var, name, "adata.var"))
    return current if frozen is None else current.where(current.notna(), frozen.to_numpy(object))


def _onto_raw(adata: AnnData, values: pd.Series) -> pd.Series:
    return pd.Series(np.append(values.to_numpy(object), [np.nan])[match_names(adata.raw.var_names, adata.var_names)])
