"""Each cell's top genes in an AnnData, stored so that they follow its cells and genes."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from ..checks import check_selection
from ..relevance.result import share_of_cells
from ._loading import column, host_array
from .embedding import Embedding, basis_key, find_embedding
from .expression import Expression
from .genes import find_genes, match_names, tell_apart
from .writing import StaleError, read_result, write_result


def write_ranks(
    key: str,
    tool: str,
    expression: Expression,
    embedding: Embedding,
    *,
    params: Mapping[str, Any],
    top_genes: np.ndarray,
    genes: Mapping[str, np.ndarray],
    var: Mapping[str, np.ndarray],
    obsm: Mapping[str, np.ndarray],
    **extras: Any,
) -> None:
    """Store what `StoredRanks` reads. `top_genes`, `genes` and `var` are over the chosen genes of `expression`."""
    adata, columns = expression.adata, expression.columns.astype(np.int32)
    if len(columns) < len(expression.all_names):
        top_genes = np.append(columns, np.int32(-1))[top_genes]
    params = {
        "basis": embedding.key,
        "dims": embedding.columns,
        "layer": expression.layer,
        "use_raw": expression.use_raw,
        "normalize": expression.matrix.total,
        **params,
    }
    table = {"name": expression.names().to_numpy(object), "index": columns, **genes}
    stamp = zlib.crc32(b"".join(values.tobytes() for values in (columns, *genes.values())))
    entry = {
        "params": {name: value for name, value in params.items() if value is not None},
        "genes": table,
        "n_cells": adata.n_obs,
        "stamp": stamp,
        **extras,
    }
    var = {name: expression.to_var(values) for name, values in var.items()}
    write_result(
        adata,
        key,
        tool,
        entry,
        var={**var, f"{key}_index": expression.to_var(columns, -1)},
        obsm={f"{key}_top_genes": top_genes, **obsm, f"{key}_checksum": _checksums(embedding.coords, stamp)},
    )


def _checksums(coords: np.ndarray, stamp: int) -> np.ndarray:
    """Cells × 1: ties each cell to its place and to one run, whatever other cells come and go."""
    sums = np.full(len(coords), stamp, np.uint32)
    for along in coords.T:
        sums *= np.uint32(0x9E3779B1)
        sums += along.astype(np.float32).view(np.uint32)
    return sums[:, None]


@dataclass(eq=False, repr=False)
class StoredRanks:
    """Stored top genes, for the cells and genes that the AnnData has now. All arrays are on the host.

    Genes are those analysed and still there, numbered by their place in `names`. Arguments take those numbers or names.
    Do not write to the arrays: they may be the AnnData's own.
    """

    TOOL: ClassVar[str]

    adata: AnnData
    key: str
    gene_symbols: str | None = None

    def __post_init__(self) -> None:
        self._entry = read_result(self.adata, self.key, self.TOOL)
        self.params: dict[str, Any] = dict(self._entry["params"])
        self._rows, self._expression = self._locate_genes()
        self.names: pd.Index = self._expression.names(self.gene_symbols)
        if not self.adata.n_obs:
            raise ValueError("The AnnData holds no cells. Select at least one.")
        if basis_key(self.adata, self.params["basis"]) is not None:
            _ = self.embedding

    @cached_property
    def embedding(self) -> Embedding:
        """The embedding that was analysed."""
        key, dims = basis_key(self.adata, self.params["basis"]), host_array(self.params["dims"])
        if key is None or dims.max() >= np.prod(self.adata.obsm[key].shape[1:]):
            raise self._stale(f"adata.obsm[{self.params['basis']!r}] is gone or has lost dimensions")
        found = find_embedding(self.adata, key, dims.tolist())
        if not np.array_equal(self._obsm("checksum"), _checksums(found.coords, int(self._entry["stamp"]))):
            raise self._stale(f"adata.obsm[{key!r}] has changed, or cells were added")
        return found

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
    def has_all_cells(self) -> bool:
        """False after the cells were subset."""
        return self.adata.n_obs == int(self._entry["n_cells"])

    @cached_property
    def top_genes(self) -> np.ndarray:
        """Cells × cutoff, best first. -1 stands for no further gene, and for one that has been removed since."""
        stored, indices = self._obsm("top_genes"), host_array(self._entry["genes"]["index"])
        if np.array_equal(indices[self._rows], np.arange(indices.max() + 1)):
            return stored
        numbers = np.full(indices.max() + 2, -1, np.int32)
        numbers[indices[self._rows]] = np.arange(len(self._rows))
        return numbers[stored]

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
        return find_genes(self.names, genes)

    def local_relevance(self, cells: Any = None) -> np.ndarray:
        """Per gene: the share of these cells (a mask or indices; by default all) that have it among their top genes."""
        chosen = slice(None) if cells is None else check_selection(cells, self.adata.n_obs, "cells", np)
        return share_of_cells(self.top_genes[chosen], len(self.names))

    def is_relevant(self, gene: str | int) -> np.ndarray:
        """Per cell: whether this gene is among its top genes."""
        found = np.zeros(self.adata.n_obs, bool)
        found[np.flatnonzero(self.top_genes == int(self.find_genes(gene)[0])) // self.top_genes.shape[1]] = True
        return found

    @cached_property
    def _names_in_matrix(self) -> pd.Index:
        return replace(self._expression, columns=np.arange(len(self._expression.all_names))).names(self.gene_symbols)

    def _per_gene(self, name: str) -> np.ndarray:
        return host_array(self._entry["genes"][name])[self._rows]

    def _obsm(self, name: str) -> np.ndarray:
        if f"{self.key}_{name}" not in self.adata.obsm:
            raise self._stale(f"adata.obsm['{self.key}_{name}'] is gone")
        return host_array(self.adata.obsm[f"{self.key}_{name}"])

    def _locate_genes(self) -> tuple[np.ndarray, Expression]:
        """The rows of the stored table whose genes are still there, and those genes in the matrix."""
        adata, genes, label = self.adata, self._entry["genes"], f"{self.key}_index"
        use_raw = bool(self.params["use_raw"]) and adata.raw is not None
        names, indices = host_array(genes["name"]), host_array(genes["index"])
        if not use_raw and label in adata.var.columns:
            rows = pd.Index(indices).get_indexer(column(adata.var, label, "adata.var"))
        else:
            rows = _rows_by_name((adata.raw if use_raw else adata).var_names, names, indices)
        # A gene that was selected twice counts once.
        columns = np.flatnonzero((rows >= 0) & ~pd.Index(rows).duplicated())
        if not len(columns):
            raise self._stale("none of its genes is left")
        normalize = host_array(self.params.get("normalize", False)).item()
        return rows[columns], Expression(adata, self.params.get("layer"), use_raw, columns, normalize)

    def _stale(self, cause: str, advice: str = "") -> StaleError:
        return StaleError(f"The result {self.key!r} is stale: {cause}. Run gpurel.tl.{self.TOOL} again{advice}.")


def _rows_by_name(current: pd.Index, names: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Genes that are all still in their places are matched by those, which tells repeated names apart."""
    if indices.max() < len(current) and np.array_equal(current[indices], names):
        return pd.Index(indices).get_indexer(np.arange(len(current)))
    return match_names(current, names)
