"""The result of `tl.gene_relevance` in an AnnData."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import Array, move, to_host
from .._checks import check_count
from .._data import Matrix
from .._kernels import BackendName, select_backend
from .._neighbors import check_graph, expression_neighbors
from .._relevance import METHODS, Gradients, Relevance, analyse, leaders
from .._relevance.regression import LocalFit
from .._relevance.votes import majority
from .cells import find_cells
from .embedding import Embedding
from .expression import Expression
from .fit import OBSM_NAMES, pack_fit, unpack_fit
from .graph import find_graph
from .loading import host_array
from .ranks import StoredRanks, write_ranks
from .writing import StaleError

_TOLERANCE = 1e-3
"""Relative. Well above the rounding between backends or orders of cells."""
_N_CHECKED_CELLS = 2000


def store_relevance(
    key: str, result: Relevance, expression: Expression, embedding: Embedding, params: Mapping[str, Any]
) -> None:
    """Write a result into the AnnData that `expression` belongs to."""
    shown = {"relevance": result.global_relevance, "pvalue": result.p_values, "fdr": result.fdr}
    genes = {name: to_host(values) for name, values in shown.items()}
    extras: dict[str, Any] = {"n_copies": result.n_copies}
    blend: Mapping[str, np.ndarray | None] = dict.fromkeys(OBSM_NAMES)
    if (fit := result._analysis.answers.fit) is not None:
        extras["fit"], blend = pack_fit(fit, result.n_genes)
    write_ranks(
        key,
        StoredRelevance.TOOL,
        expression,
        embedding,
        params={"method": result.method, "cutoff": result.cutoff, "weights": result.weights, **params},
        top_genes=to_host(result.top_genes),
        genes={**genes, "mean": to_host(result.means), "variance": to_host(result.variances)},
        var={key: genes["relevance"], f"{key}_pvalue": genes["pvalue"], f"{key}_fdr": genes["fdr"]},
        obsm={"top_norms": to_host(result.top_norms), **blend},
        **extras,
    )


def load_relevance(
    adata: AnnData, key: str = "relevance", *, gene_symbols: str | None = None, backend: BackendName = "auto"
) -> "StoredRelevance":
    """Open what `tl.gene_relevance` stored under `key`, or raise an error that says what to do.

    Genes go by the `var` column `gene_symbols`, if one is named. `backend` works out derivatives and maps.
    """
    return StoredRelevance(adata, key, gene_symbols, backend)


@dataclass(eq=False, repr=False)
class StoredRelevance(StoredRanks):
    """Everything comes from what is stored, if that includes the fit.

    Eq. 2, destiny's variant and format 1 store none. Their derivatives are worked out again from the matrix that was
    analysed, and are stale unless they come out as they did.
    """

    TOOL = "gene_relevance"

    backend: BackendName = "auto"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per gene, in the order of `names`: gene, relevance (over the present cells), pvalue and fdr."""
        relevance = self._per_gene("relevance") if self.has_all_cells else self.local_relevance()
        tests = {name: self._per_gene(name) for name in ("pvalue", "fdr")}
        return pd.DataFrame({"gene": self.names, "relevance": relevance, **tests})

    @cached_property
    def top_norms(self) -> np.ndarray:
        """Cells × cutoff: the norms of `top_genes`."""
        return self._obsm("top_norms")

    @property
    def default_smoothing(self) -> int:
        return METHODS[self.params["method"]].map_smoothing

    def leading_genes(self, n_genes: int, cells: Any = None) -> np.ndarray:
        """The numbers of the most relevant genes in these cells or all, best first. Fewer, if fewer have any."""
        relevance = self.table["relevance"].to_numpy() if cells is None else self.local_relevance(cells)
        return leaders.first_relevant(np.argsort(-relevance, kind="stable"), relevance, n_genes)

    @cached_property
    def map_order(self) -> np.ndarray:
        """The numbers of all genes, in the order in which maps take them."""
        return leaders.map_order(self.coords, self.top_genes, self.top_norms, self.table["relevance"].to_numpy())

    def map_genes(self, n_genes: int) -> np.ndarray:
        """The numbers of a map's default genes: the leaders overall, and those that lead in some region."""
        return leaders.first_relevant(self.map_order, self.table["relevance"].to_numpy(), n_genes)

    def expression(self, gene: str | int) -> np.ndarray:
        """Per cell: a gene's local mean, which is level if it has no pattern. With no stored fit, its own value."""
        number = self.find_genes(gene)[:1]
        if "fit" not in self._entry:
            return self._recomputed[0].values(number, self._memory_limit)[:, 0]
        fitted = self._fit(number).fitted_expression(0)
        return np.full(self.adata.n_obs, self._per_gene("mean")[number[0]]) if fitted is None else to_host(fitted)

    def derivatives(self, genes: Any = None, cells: Any = None) -> np.ndarray:
        """Cells × genes × dims, NaN where undefined."""
        gradients, numbers = self._gradients(self.find_genes(genes))
        return to_host(gradients.derivatives(numbers, find_cells(self.adata, cells)))

    def norms(self, derivatives: np.ndarray) -> np.ndarray:
        """Eq. 3 over the last axis, with this run's weights. NaN where no dimension is defined."""
        squares = np.full(derivatives.shape[:-1], np.nan)
        for dim, weight in enumerate(host_array(self.params["weights"])):
            part = (derivatives[..., dim] * weight) ** 2
            np.fmax(np.fmax(squares, part), squares + part, out=squares)  # The sum, unless one of them is NaN.
        return np.sqrt(squares, out=squares)

    def relevance_map(self, genes: Any, smoothing: int | None = None) -> np.ndarray:
        """Per cell: the number of its most relevant gene of `genes`, or -1. By default, smoothed as suits the method.

        Where the derivatives are stale, this warns and reads the map off the stored top genes instead.
        """
        smoothing = check_count("smoothing", self.default_smoothing if smoothing is None else smoothing, 0)
        chosen = np.unique(self.find_genes(genes))
        _ = self.embedding  # A changed embedding leaves nothing to fall back on.
        try:
            gradients, numbers = self._gradients(chosen)
            labels = leaders.relabelled(
                to_host(gradients.rank(1, numbers).genes[:, 0]), numbers, chosen, gradients.n_genes
            )
        except StaleError as error:
            warnings.warn(
                f"{error} Until then, the map shows a gene only where it is among a cell's stored top genes.",
                stacklevel=3,
            )
            labels = np.full(self.adata.n_obs, -1, np.int32)
            for ranked in self.top_genes.T:
                labels = np.where(labels < 0, leaders.relabelled(ranked, chosen, chosen, len(self.names)), labels)
        backend = select_backend(self.backend)
        for _vote in range(smoothing if self.adata.n_obs > 2 else 0):
            voted = to_host(majority(move(labels, backend.xp), self._neighbors, backend))
            # Subsetting can leave a cell with no neighbours, and then it keeps its label.
            labels = voted if self.has_all_cells else np.where(voted < 0, labels, voted)
        return labels

    def _gradients(self, genes: np.ndarray) -> tuple[Gradients, np.ndarray]:
        """Some that cover these genes, and the genes' numbers in them."""
        if "fit" not in self._entry:
            return self._recomputed[1], genes
        distinct, numbers = np.unique(genes, return_inverse=True)
        return self._gradients_of(self._fit(distinct), len(distinct)), numbers

    def _gradients_of(self, estimator: Any, n_genes: int) -> Gradients:
        weights, backend = host_array(self.params["weights"]), select_backend(self.backend)
        return Gradients(self.adata.n_obs, n_genes, weights, backend, estimator)

    def _fit(self, genes: np.ndarray) -> LocalFit:
        nearest, shares = map(self._obsm, OBSM_NAMES)
        return unpack_fit(self._entry["fit"], nearest, shares, self._rows[genes], select_backend(self.backend))

    @property
    def _memory_limit(self) -> int | None:
        return int(self.params["memory_limit"]) if "memory_limit" in self.params else None

    @cached_property
    def _graph(self) -> Any:
        return find_graph(self.adata, self.params.get("neighbors_key"), self.backend)

    @cached_property
    def _neighbors(self) -> Array:
        if self._graph is not None:
            return check_graph(self._graph, self.adata.n_obs)(select_backend(self.backend).xp)
        matrix = Matrix.of(self._analysed_expression().matrix, False, self.backend).within(self._memory_limit)
        return expression_neighbors(matrix, self._per_gene("mean"), self._per_gene("variance"))

    @cached_property
    def _recomputed(self) -> tuple[Expression, Gradients]:
        if not self.has_all_cells:
            raise self._stale(
                f"its derivatives need the {int(self._entry['n_cells']):,} cells that were analysed, "
                f"and the AnnData has {self.adata.n_obs:,}",
                ", or use the whole AnnData",
            )
        expression, params = self._analysed_expression(), self.params
        matrix = Matrix.of(expression.matrix, False, self.backend)
        settings = 1, bool(params["smooth"]), int(params["n_tiles"]), self._memory_limit, None
        analysis = analyse(matrix, self.coords, params["method"], lambda: self._neighbors, *settings)
        found = analysis.answers.statistics
        mean, deviation = self._per_gene("mean"), np.sqrt(np.abs(self._per_gene("variance")))
        errors = np.maximum(np.abs(found.means - mean), np.abs(np.sqrt(np.abs(found.variances)) - deviation))
        if not (errors <= _TOLERANCE * deviation + 1e-6 * np.abs(mean)).all():
            raise self._stale(f"{expression.where} no longer holds the values that were analysed")
        gradients = self._gradients_of(analysis.method.estimator(analysis), matrix.n_genes)
        if not self._has_norms(gradients):
            raise self._stale(f"the neighbours or the genes of {expression.where} have changed")
        return expression, gradients

    def _has_norms(self, gradients: Gradients) -> bool:
        """Whether the leading gene's norms come out as stored. Rounding may tip a few over a threshold."""
        for gene in self.leading_genes(1):
            places = np.flatnonzero(self.top_genes == int(gene))
            cells, slots = np.divmod(places[:: 1 + len(places) // _N_CHECKED_CELLS], self.top_genes.shape[1])
            norms = self.norms(to_host(gradients.derivatives([gene], cells))[:, 0])
            return bool(np.isclose(norms, self.top_norms[cells, slots], rtol=10 * _TOLERANCE, atol=0).mean() > 0.9)
        return True
