"""Gene relevance on one embedding: the result that the user has stored, or else one of the explorer's own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata, get, tl
from ._data import Data, GeneTable, distinct
from ._notes import listening, remembered, say

N_MAPPED = 10


class Modules(NamedTuple):
    """A result of `tl.gene_modules`."""

    listed: GeneTable
    scores: Callable[[str], np.ndarray]
    """Of a module, per cell."""
    is_stored: bool


class Relevance:
    """A result of `tl.gene_relevance`, read with the names that the page gives the genes."""

    def __init__(self, data: Data, adata: AnnData, key: str) -> None:
        self.key, self.is_stored = key, adata is data.adata
        self.result = _anndata.load_relevance(adata, key, gene_symbols=data.gene_symbols, backend=data.backend)
        self.genes, self.dims = distinct(self.result.names), _dims_of(self.result.params)
        self._adata, self._gene_symbols = adata, data.gene_symbols
        self.map_genes = remembered(lambda: list(self.genes[self.result.map_genes(N_MAPPED)]))
        self.map = remembered(lambda genes, smoothing: self.result.relevance_map(self.find_genes(genes), smoothing), 2)
        self.modules = remembered(self._find_modules)

    def table(self, cells: np.ndarray | None) -> GeneTable:
        """In these cells, or in all."""
        table = get.relevance(self._adata, cells=cells, key=self.key, gene_symbols=self._gene_symbols)
        if self.result.names.is_unique:
            return GeneTable(table, pd.Index(table["gene"]))
        # Genes of one name are listed by their relevance, and then by how much the embedding explains.
        order = np.lexsort([-self.result.table["explained"], -self.result.local_relevance(cells)])
        places = distinct(self.result.names[order]).get_indexer(distinct(table["gene"]))
        return GeneTable(table, self.genes[order[places]])

    def _find_modules(self) -> Modules:
        """Those that are stored with the result, or else the explorer's own."""
        adata, key = self._adata, self.key
        try:
            found = _anndata.load_modules(adata, key)
        except ValueError:  # There are none, or they are stale.
            adata = _sharing_matrices(adata)
            tl.gene_modules(adata, key)
            found = _anndata.load_modules(adata, key)
        found.source.names = self.genes
        table = get.gene_modules(adata, key, gene_symbols=self._gene_symbols)
        return Modules(GeneTable(table, pd.Index(found.table["gene"])), found.scores, adata is self._adata)

    def column(self, name: str) -> pd.Series:
        """One that the result has added to `obs`."""
        return _anndata.column(self._adata.obs, name, "adata.obs")

    def find_genes(self, genes: Any) -> np.ndarray:
        numbers = self.genes.get_indexer(list(genes))
        if (numbers < 0).any():
            raise ValueError(f"The gene {genes[numbers.argmin()]!r} was left out of the result {self.key!r}.")
        return numbers

    def derivatives(self, gene: str, cells: np.ndarray, dims: list[int]) -> np.ndarray:
        """Cells × these columns of the embedding."""
        return self.result.derivatives(self.find_genes([gene]), cells)[:, 0, [self.dims.index(dim) for dim in dims]]


def find_stored(data: Data, basis: str, dims: list[int]) -> Relevance | None:
    """The user's result for this embedding, unless it is stale or goes against what they asked of the explorer."""
    adata, found = data.adata, []
    for key in _anndata.result_keys(adata):
        try:
            params = _anndata.read_result(adata, key, _anndata.StoredRelevance.TOOL)["params"]
            if _anndata.basis_key(adata, params["basis"]) == basis and set(dims) <= set(_dims_of(params)):
                found.append(Relevance(data, adata, key))
        except _anndata.StaleError as error:
            say(f"{error} Until then, the explorer does without it.")
    fitting = (relevance for relevance in found if _is_as_asked(relevance, data))
    return min(fitting, key=lambda relevance: (len(relevance.dims), relevance.key != "relevance"), default=None)


def _is_as_asked(relevance: Relevance, data: Data) -> bool:
    asked = data.chosen_matrix_options | data.relevance_options | data.fitting_options
    if asked.pop("mask_var", None) is not None and not relevance.genes.equals(data.genes):
        return False
    params = relevance.result.params
    if "normalize" in asked and bool(asked.pop("normalize")) != bool(params.get("normalize")):
        return False
    if "covariates" in asked and set(asked.pop("covariates")) != set(_anndata.host_array(params.get("covariates", []))):
        return False
    return all(params.get(name) == value for name, value in asked.items())


def compute(data: Data, basis: str, dims: list[int], fitting_options: dict[str, Any]) -> Relevance:
    adata, key = _sharing_matrices(data.adata), data.free_key("relevance")
    options = data.matrix_options | data.relevance_options | fitting_options
    tl.gene_relevance(adata, basis, dims=dims, key_added=key, backend=data.backend, progress=False, **options)
    return Relevance(data, adata, key)


def _dims_of(params: Any) -> list[int]:
    return _anndata.host_array(params["dims"]).tolist()


def _sharing_matrices(adata: AnnData) -> AnnData:
    """An AnnData that takes a result in place of the user's. No matrix is copied."""
    slots = {slot: dict(getattr(adata, slot)) for slot in ("uns", "obsm", "obsp")}
    layers = {name: layer for name, layer in adata.layers.items() if name is not None}
    raw = adata.raw and {"X": adata.raw.X, "var": _own_table(adata.raw.var)}
    with listening():  # anndata would warn again of names that repeat.
        return AnnData(adata.X, _own_table(adata.obs), _own_table(adata.var), layers=layers, raw=raw, **slots)


def _own_table(table: Any) -> pd.DataFrame:
    return table.copy(deep=False) if isinstance(table, pd.DataFrame) else table.to_memory()
