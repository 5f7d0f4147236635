"""What all stored results share: their settings, and genes that are found again after filtering or renaming."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import suggest
from .embedding import Embedding
from .expression import Expression
from .genes import find_genes, match_names, tell_apart
from .loading import column, host_array
from .raw import raw_names
from .writing import StaleError, read_result, stale


def common_entry(
    expression: Expression, embedding: Embedding, params: Mapping[str, Any], genes: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """What `StoredResult` reads in `uns`. The arrays in `genes` are over the chosen genes of `expression`."""
    params = {
        "basis": embedding.key,
        "dims": embedding.columns,
        "layer": expression.layer,
        "use_raw": expression.use_raw,
        # False is kept only if it was asked for.
        "normalize": expression.matrix.total or (None if expression.normalize == "auto" else False),
        **params,
    }
    return {
        "params": {name: value for name, value in params.items() if value is not None},
        "genes": {"name": expression.names().to_numpy(object), "index": expression.columns.astype(np.int32), **genes},
        "n_cells": expression.adata.n_obs,
    }


def var_columns(key: str, expression: Expression, shown: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The `shown` values as columns of `var`, and the column by which `StoredResult` tracks the genes."""
    columns = {name: expression.to_var(values) for name, values in shown.items()}
    return {**columns, f"{key}_index": expression.to_var(expression.columns.astype(np.int32), -1)}


@dataclass(eq=False, repr=False)
class StoredResult(ABC):
    """A stored result, for the cells and genes that the AnnData has now. All arrays are on the host.

    Genes are those analysed and still there, numbered by their place in `names`. Arguments take those numbers or names.
    Do not write to the arrays: they may be the AnnData's own.
    """

    TOOL: ClassVar[str]

    adata: AnnData
    key: str
    gene_symbols: str | None = None

    def __post_init__(self) -> None:
        self._entry = read_result(self.adata, self.key, self.TOOL)
        self.params: dict[str, Any] = self._entry["params"]
        self._rows, self._expression = self._locate_genes()
        self.names: pd.Index = self._expression.names(self.gene_symbols)
        if not self.adata.n_obs:
            raise ValueError("The AnnData holds no cells. Select at least one.")

    @property
    @abstractmethod
    def embedding(self) -> Embedding:
        """The embedding that was analysed. Raises `StaleError` if it has changed."""

    @property
    def coords(self) -> np.ndarray:
        """Cells × dims."""
        return self.embedding.coords

    @property
    def axis_labels(self) -> list[str]:
        return self.embedding.axis_labels

    @property
    def y_down(self) -> bool:
        """Whether y points downwards, as on images of tissue."""
        return self.embedding.y_down

    @property
    def identities(self) -> pd.MultiIndex:
        """Per gene: a label that is the same in every run, and that differs between genes of one name."""
        return tell_apart(self._expression.all_names)[self._expression.columns]

    def find_genes(self, genes: Any) -> np.ndarray:
        """The numbers of one gene or several, given by name, number or mask."""
        for gene in [genes] if isinstance(genes, str) else genes if isinstance(genes, list | tuple) else ():
            if isinstance(gene, str) and gene not in self.names and gene in self._names_in_matrix:
                raise ValueError(
                    f"The gene {gene!r} was not analysed. Run gpurel.tl.{self.TOOL} with a mask_var that keeps it."
                )
        if self._expression.use_raw and isinstance(genes, str | list | tuple | pd.Index | pd.Series):
            wanted = [genes] if isinstance(genes, str) else list(genes)
            if any(isinstance(gene, str) and gene not in self.names for gene in wanted):
                renamed = dict(zip(self._expression.current_names(), self.names, strict=True))
                genes = [gene if gene in self.names else renamed.get(gene, gene) for gene in wanted]
        return find_genes(self.names, genes)

    def gene_values(self, name: str, other_names: Iterable[str] = ()) -> np.ndarray:
        """Per cell: a gene of the analysed matrix as it is now, chosen or not. An error suggests `other_names` too."""
        if name not in self._names_in_matrix:
            advice = suggest(name, [*other_names, *self._names_in_matrix])
            raise ValueError(f"{name!r} is neither a column of adata.obs nor a gene. {advice}")
        return replace(self._analysed_expression(), columns=find_genes(self._names_in_matrix, name)).values(0)[:, 0]

    @cached_property
    def _names_in_matrix(self) -> pd.Index:
        return replace(self._expression, columns=np.arange(len(self._expression.all_names))).names(self.gene_symbols)

    def _analysed_expression(self) -> Expression:
        """The matrix that the run named. No other is ever tried."""
        if self._expression.layer is not None and self._expression.layer not in self.adata.layers:
            raise self._stale(f"{self._expression.where} is gone")
        return self._expression.as_found()

    def _per_gene(self, name: str) -> np.ndarray:
        return host_array(self._entry["genes"][name])[self._rows]

    def _locate_genes(self) -> tuple[np.ndarray, Expression]:
        """The rows of the stored table whose genes are still there, and those genes in the matrix."""
        adata, genes, label = self.adata, self._entry["genes"], f"{self.key}_index"
        use_raw = bool(self.params["use_raw"]) and adata.raw is not None
        names, indices = host_array(genes["name"]), host_array(genes["index"])
        if not use_raw and label in adata.var.columns:
            rows = pd.Index(indices).get_indexer(column(adata.var, label, "adata.var"))
        else:
            rows = _rows_by_name(raw_names(adata) if use_raw else adata.var_names, names, indices)
            if use_raw and rows.max() < 0:  # Format 1 took the numbers of a `.raw` from Seurat for its names.
                rows = _rows_by_name(adata.raw.var_names, names, indices)
        # A gene that was selected twice counts once.
        columns = np.flatnonzero((rows >= 0) & ~pd.Index(rows).duplicated())
        if not len(columns):
            raise self._stale("none of its genes is left")
        normalize = host_array(self.params.get("normalize", False)).item()
        return rows[columns], Expression(adata, self.params.get("layer"), use_raw, columns, normalize)

    def _stale(self, cause: str, advice: str = "") -> StaleError:
        return stale(self.key, self.TOOL, cause, advice)


def _rows_by_name(current: pd.Index, names: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Genes that are all still in their places are matched by those, which tells repeated names apart."""
    if indices.max() < len(current) and np.array_equal(current[indices], names):
        return pd.Index(indices).get_indexer(np.arange(len(current)))
    return match_names(current, names)
