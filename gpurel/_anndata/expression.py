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
from .._messages import say
from .loading import aligned, check_anndata, column, host_array
from .raw import places_in_raw, raw_names

_FEWEST_EMBEDDED = 500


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

    @cached_property
    def all_names(self) -> pd.Index:
        """Of every gene in the matrix, chosen or not."""
        return raw_names(self.adata) if self.use_raw else self.adata.var_names

    @cached_property
    def matrix(self) -> Matrix:
        """Cells × chosen genes, for the array level. Genes are chosen and counts normalised as it is read."""
        names = self.all_names.to_numpy(object)
        options = {"genes": self.columns, "gene_names": names, "n_embedded": self._n_embedded}
        return Matrix(self._whole, self.where, normalize=self.normalize, **options)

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

    def current_names(self) -> pd.Index:
        """What `var` calls the chosen genes now, where that differs from `.raw`."""
        names = np.append(self.all_names.to_numpy(object), [""])
        if self.use_raw:
            names[self._places_in_raw] = self.adata.var_names
        return pd.Index(names[self.columns])

    def values(self, genes: Any, memory: int | None = None) -> np.ndarray:
        """Cells × these of the chosen genes, dense and on the host. Blocks are sized for `memory` bytes."""
        return gene_values(self.matrix.within(memory), np.atleast_1d(genes))

    def to_var(self, values: np.ndarray, fill: Any = np.nan) -> np.ndarray:
        """Spread one value per chosen gene over `adata.var`, with `fill` for the others."""
        spread = np.full(len(self.all_names) + 1, fill, np.result_type(values, np.min_scalar_type(fill)))
        spread[self.columns] = values
        return spread[self._places_in_raw] if self.use_raw else spread[:-1]

    @cached_property
    def _places_in_raw(self) -> np.ndarray:
        return places_in_raw(self.adata)

    @property
    def _n_embedded(self) -> int | None:
        """How many genes an embedding was probably made from, where the chosen ones alone would mislead."""
        var, n_chosen = self.adata.var, len(self.columns)
        if "highly_variable" in var.columns and pd.api.types.is_bool_dtype(
            flags := column(var, "highly_variable", "var")
        ):
            return int(flags.sum()) or None
        return min(len(self.all_names), _FEWEST_EMBEDDED) if n_chosen < _FEWEST_EMBEDDED else None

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
    expression = Expression(adata, layer, use_raw, columns, normalize)
    if use_raw and (n_missing := np.count_nonzero(expression._places_in_raw < 0)):
        say(f"{n_missing:,} genes of adata.X are not in adata.raw, and are left out. use_raw=False reads adata.X.")
    return expression


def layer_names(adata: AnnData) -> list[str]:
    """Newer anndata lists X as the layer None."""
    return [name for name in adata.layers if name is not None]


def _masked(adata: AnnData, mask_var: Any, use_raw: bool, n_genes: int) -> np.ndarray:
    if isinstance(mask_var, pd.Series):
        mask_var = aligned(mask_var, raw_names(adata) if use_raw and len(mask_var) == n_genes else adata.var_names)
    mask = _var_column(adata, mask_var, use_raw) if isinstance(mask_var, str) else pd.Series(host_array(mask_var))
    if use_raw and n_genes != len(mask) == adata.n_vars:
        mask = _onto_raw(adata, mask)
    if not set(mask.dropna()) <= {0, 1} or len(mask) != n_genes:
        raise ValueError(
            f"mask_var must be {n_genes:,} booleans, one per gene, or name such a column of adata.var; "
            f"got {len(mask):,} of the type {mask.dtype}."
        )
    columns = np.flatnonzero(mask.to_numpy(object, na_value=0))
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
    spread = np.full(adata.raw.n_vars + 1, np.nan, object)
    spread[places_in_raw(adata)] = values.to_numpy(object)
    return pd.Series(spread[:-1])
