"""What the explorer reads of an AnnData, whichever embedding is shown."""

import inspect
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .. import _anndata, tl
from .._anndata.cells import MOST_GROUPS
from .._checks import check_choice
from .._data import Matrix, Normalize
from .._kernels import BackendName
from .._relevance import METHODS, Method
from .._sums import Depth, check_covariates, typical_depth
from ._notes import remembered

_LIKELY_LABELS = ("class", "cell_type", "celltype", "label", "cluster", "leiden", "louvain", "branch")
_LIKELY_TIMES = ("pseudotime", "dpt", "time", "position")
_MOST_DIMS = 50
"""Of an embedding's dimensions, the page offers this many."""


class GeneTable(NamedTuple):
    """A table of the library's, best first."""

    table: pd.DataFrame
    genes: pd.Index
    """What the page calls the gene of each row."""


class Data:
    """An AnnData with the choice of matrix. The parameters are those of `gpurel.explore`."""

    def __init__(
        self,
        adata: AnnData,
        *,
        gene_symbols: str | None = None,
        neighbors_key: str | None = None,
        method: Method | None = None,
        backend: BackendName = "auto",
        normalize: Normalize = "auto",
        covariates: str | Sequence[str] | None = None,
        depth: Depth = "auto",
        independent: bool | None = None,
        library_key: str | None = "auto",
        **matrix_options: Any,
    ) -> None:
        if method is not None:
            check_choice("method", method, METHODS)
        _anndata.find_graph(adata, neighbors_key, backend)  # Refuses a mistyped key now.
        table = _anndata.find_covariates(adata, covariates)
        check_covariates(table, adata.n_obs)
        fitting = {"depth": depth, "independent": independent, "library_key": library_key}
        self.fitting_options = _chosen({"covariates": None if table is None else list(table.columns), **fitting})
        """Those that differ from the tools' defaults."""
        self.adata, self.gene_symbols, self.backend = adata, gene_symbols, backend
        self.matrix_options = _given(matrix_options | {"normalize": normalize})
        """Of layer, use_raw, mask_var and normalize: the arguments for every tool."""
        self.relevance_options = _given({"method": method, "neighbors_key": neighbors_key})
        self.expression = _anndata.find_expression(adata, **self.matrix_options)
        self.matrix = self.expression.matrix
        if depth != "auto":
            typical_depth(self.matrix, depth)  # Refuses a mistyped one now.
        self.indexed_matrix = remembered(self.matrix.indexed_by_cell)
        self.names = self.expression.names(gene_symbols)
        self.genes = distinct(self.names)
        """What the page calls the genes."""
        self.values = remembered(lambda gene: self.expression.values(self.find_genes([gene]))[:, 0], 2)

    @property
    def chosen_matrix_options(self) -> dict[str, Any]:
        """Those that differ from the tools' defaults."""
        return _chosen(self.matrix_options)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.adata.obs.columns if isinstance(name, str)]

    @property
    def pseudotimes(self) -> list[str]:
        """The columns of numbers, the likeliest first."""
        numeric = (name for name in self.columns if pd.api.types.is_any_real_numeric_dtype(self.adata.obs[name].dtype))
        return sorted(numeric, key=lambda name: _likelihood(name, _LIKELY_TIMES))

    @property
    def bases(self) -> dict[str, list[tuple[int, str]]]:
        """The keys in `obsm` that can be shown, the likeliest first, each with its columns and their labels."""
        shapes = {key: self.adata.obsm[key].shape for keys in _anndata.embedding_keys(self.adata) for key in keys}
        return {key: self._dims(key) for key, shape in shapes.items() if len(shape) == 2 and (shape[1] or 0) >= 2}

    def column(self, name: str) -> pd.Series:
        return _anndata.column(self.adata.obs, name, "adata.obs")

    def find_genes(self, genes: list[str]) -> np.ndarray:
        numbers = self.genes.get_indexer(genes)
        if (numbers < 0).any():
            raise ValueError(f"{self.expression.where} has no gene {genes[numbers.argmin()]!r}. Choose another.")
        return numbers

    def markers(self, cells: np.ndarray, among: np.ndarray | None) -> GeneTable:
        """As `get.markers` has them, against the others of `among` or of all. The matrix is prepared already."""
        labels = np.full(self.adata.n_obs, -1, np.int32)
        labels[slice(None) if among is None else among] = 1
        labels[cells] = 0
        if labels.max() < 1:
            raise ValueError("All cells are selected, so none are left to compare them with.")
        matrix = Matrix.of(self.matrix, False, self.backend)
        found = _anndata.Markers.measure(matrix, self.names, pd.Categorical(["selection"]), labels, False)
        return GeneTable(found.table(), self.genes[found.order[0]])

    def free_key(self, usual: str) -> str:
        """A `key_added` under which a tool overwrites nothing, not even an earlier result."""
        names = [str(name) for name in chain(self.adata.uns, self.columns, self.adata.var.columns, self.adata.obsm)]
        keys = chain([usual], (f"{usual}{number}" for number in count(2)))
        return next(key for key in keys if not any(name == key or name.startswith(f"{key}_") for name in names))

    def likeliest_basis(self) -> str:
        if not (bases := self.bases):
            raise ValueError("adata.obsm holds no embedding of two dimensions. Make one, as with scanpy.tl.umap.")
        return next(iter(bases))

    def likeliest_labels(self) -> str | None:
        for name in sorted(self.columns, key=lambda name: _likelihood(name, _LIKELY_LABELS)):
            labels = self.column(name)
            if isinstance(labels.dtype, pd.CategoricalDtype) and 1 < len(labels.cat.categories) <= MOST_GROUPS:
                return name
        return None

    def _dims(self, key: str) -> list[tuple[int, str]]:
        n_dims = min(self.adata.obsm[key].shape[1], _MOST_DIMS)
        return [(dim, dim_label(key, dim)) for dim in range(_first_dim(key), n_dims)]


def distinct(names: Iterable[str]) -> pd.Index:
    """Names that repeat get the endings -1, -2 and so on, as in scanpy."""
    return make_index_unique(pd.Index(names, dtype=object))


def dim_label(basis: str, dim: int) -> str:
    """The page counts an embedding's dimensions from 1."""
    return str(dim + 1 - _first_dim(basis))


def _first_dim(basis: str) -> int:
    """A diffusion map's column 0 is the steady state."""
    return int("diffmap" in basis.lower())


def _chosen(options: dict[str, Any]) -> dict[str, Any]:
    usual = inspect.signature(tl.gene_relevance).parameters
    return {name: value for name, value in options.items() if repr(value) != repr(usual[name].default)}


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _likelihood(name: str, words: tuple[str, ...]) -> tuple[int, int]:
    """Sorts names by the first of these words that they contain, and then the plainest first."""
    return next(((place, len(name)) for place, word in enumerate(words) if word in name.lower()), (len(words), 0))
