"""What the explorer reads of an AnnData, whichever embedding is shown."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._anndata.cells import MOST_GROUPS
from .._checks import check_choice, check_selection
from .._data import Normalize
from .._kernels import BackendName
from .._relevance import METHODS, Method

_LIKELY_BASES = ("umap", "tsne", "embedding", "spatial", "draw_graph", "diffmap", "pca")
_LIKELY_LABELS = ("class", "cell_type", "celltype", "label", "cluster", "leiden", "louvain", "branch")
_MOST_DIMS = 50
"""Of an embedding's dimensions, the page offers this many."""


class Data:
    """An AnnData with the choice of matrix. The parameters are those of `gpurel.explore`."""

    def __init__(
        self,
        adata: AnnData,
        *,
        name: str | None = None,
        color: str | None = None,
        layer: str | None = None,
        use_raw: bool | None = None,
        mask_var: Any = None,
        normalize: Normalize = "auto",
        gene_symbols: str | None = None,
        neighbors_key: str | None = None,
        method: Method = "regression",
        backend: BackendName = "auto",
        loading: str | None = None,
    ) -> None:
        check_choice("method", method, METHODS)
        self.expression = _anndata.find_expression(
            adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize
        )
        self.graph = _anndata.find_graph(adata, neighbors_key, backend)
        self.adata, self.name, self.method, self.backend = adata, name or "AnnData", method, backend
        self.mask_var, self.gene_symbols, self.neighbors_key = mask_var, gene_symbols, neighbors_key
        self.normalize, self.loading = normalize, loading
        """The code that makes `adata`, where that is known."""
        self.genes = self.expression.names(gene_symbols)
        self._folded_genes = [gene.casefold() for gene in self.genes]
        self.columns = [name for name in adata.obs.columns if isinstance(name, str)]
        self.column = lru_cache(4)(lambda name: _anndata.column(adata.obs, name, "adata.obs"))
        self.values = lru_cache(2)(lambda gene: self.expression.values(self.check_genes([gene]))[:, 0])
        self.color = self._likeliest_labels() if color is None else self.column(color).name

    @cached_property
    def bases(self) -> dict[str, list[tuple[int, str]]]:
        """The keys in `obsm` that can be shown, the likeliest first, each with its columns and their names."""
        usable = [key for key, stored in self.adata.obsm.items() if _is_embedding(key, stored)]
        return {key: self._dims(key) for key in sorted(usable, key=lambda key: _likelihood(key, _LIKELY_BASES))}

    def check_genes(self, genes: list[int]) -> np.ndarray:
        return check_selection(genes, len(self.genes), "genes", np)

    def search(self, query: str) -> np.ndarray:
        """Which genes' names contain the query, in any letter case."""
        query = query.strip().casefold()
        return np.array([query in gene for gene in self._folded_genes]) if query else np.ones(len(self.genes), bool)

    def describe_cell(self, cell: int, name: str | None, gene: int | None) -> dict[str, Any]:
        """A cell's name, with its description, its entry in one column and its value of one gene."""
        names = dict.fromkeys(other for other in (name, "desc") if other in self.columns)
        entries = [(other, self.column(other).iloc[cell]) for other in names]
        if gene is not None:
            value = self.values(gene)[cell]
            entries.append((self.genes[gene], value))
        facts = [(label, _fact(entry)) for label, entry in entries if _fact(entry) != ""]
        return {"index": cell, "name": str(self.adata.obs_names[cell]), "facts": facts}

    def _dims(self, key: str) -> list[tuple[int, str]]:
        count = min(self.adata.obsm[key].shape[1], _MOST_DIMS)
        first = int("diffmap" in key.lower())
        return [(dim, str(dim + 1 - first)) for dim in range(first, count)]

    def _likeliest_labels(self) -> str | None:
        for name in sorted(self.columns, key=lambda name: _likelihood(name, _LIKELY_LABELS)):
            labels = self.column(name)
            if isinstance(labels.dtype, pd.CategoricalDtype) and 1 < len(labels.cat.categories) <= MOST_GROUPS:
                return name
        return None


def _likelihood(name: str, words: tuple[str, ...]) -> tuple[int, int]:
    """Sorts names by the first of these words that they contain, and then the plainest first."""
    return next(((place, len(name)) for place, word in enumerate(words) if word in name.lower()), (len(words), 0))


def _is_embedding(key: str, stored: Any) -> bool:
    is_result = key.endswith(("_top_genes", "_top_norms", "_landmarks", "_shares"))
    return not is_result and len(getattr(stored, "shape", ())) == 2 and stored.shape[1] >= 2


def _fact(entry: Any) -> str | float:
    if isinstance(entry, float | np.floating) and np.isfinite(entry):
        return float(entry)
    return "" if pd.isna(entry) is True else str(entry)[:500]
