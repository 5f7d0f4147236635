"""The result of `tl.gene_relevance` in an AnnData."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_count
from .._data import move, to_host
from .._kernels import BackendName, select_backend
from .._neighbors import check_graph
from .._relevance import Estimate, Relevance, estimate, leaders
from .._relevance.votes import majority
from .cells import find_cells
from .embedding import Embedding
from .expression import Expression, layer_names
from .genes import match_names
from .graph import find_graph
from .loading import host_array
from .ranks import StoredRanks, write_ranks
from .writing import StaleError

_TOLERANCE = 1e-3
"""Relative. Well above the rounding between backends or orders of cells."""
_N_CHECKED_CELLS = 2000
_kept: ContextVar[dict[str, tuple[Expression, Estimate]] | None] = ContextVar("kept", default=None)


@contextmanager
def keeping_estimates() -> Iterator[None]:
    """Spare the plots their passes over X, for a caller that leaves its AnnData as `tl` does."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def store_relevance(
    key: str, result: Relevance, expression: Expression, embedding: Embedding, params: Mapping[str, Any]
) -> None:
    """Write a result into the AnnData that `expression` belongs to."""
    shown = {"relevance": result.global_relevance, "pvalue": result.p_values, "fdr": result.fdr}
    genes = {name: to_host(values) for name, values in shown.items()}
    write_ranks(
        key,
        StoredRelevance.TOOL,
        expression,
        embedding,
        params={"method": result.method, "cutoff": result.cutoff, "weights": result.weights, **params},
        top_genes=to_host(result.top_genes),
        genes={**genes, "mean": to_host(result.means), "variance": to_host(result.variances)},
        var={key: genes["relevance"], f"{key}_pvalue": genes["pvalue"], f"{key}_fdr": genes["fdr"]},
        obsm={f"{key}_top_norms": to_host(result.top_norms)},
        n_copies=result.n_copies,
    )
    if (kept := _kept.get()) is not None:
        kept[key] = expression, result


def load_relevance(
    adata: AnnData, key: str = "relevance", *, gene_symbols: str | None = None, backend: BackendName = "auto"
) -> "StoredRelevance":
    """Open what `tl.gene_relevance` stored under `key`, or raise an error that says what to do.

    Genes go by the `var` column `gene_symbols`, if one is named. `backend` recomputes derivatives and maps.
    """
    return StoredRelevance(adata, key, gene_symbols, backend)


@dataclass(eq=False, repr=False)
class StoredRelevance(StoredRanks):
    """Ranks and tables come from what is stored. Derivatives and maps take one pass over the matrix, on first use."""

    TOOL = "gene_relevance"

    backend: BackendName = "auto"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per gene, in the order of `names`: gene, relevance (over the present cells), pvalue and fdr."""
        relevance = self.local_relevance()
        tests = {name: self._per_gene(name) for name in ("pvalue", "fdr")}
        return pd.DataFrame({"gene": self.names, "relevance": relevance, **tests})

    @cached_property
    def top_norms(self) -> np.ndarray:
        """Cells × cutoff: the norms of `top_genes`."""
        return self._obsm("top_norms")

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
        """Per cell: one gene's values in the matrix that was analysed."""
        number = self.find_genes(gene)[:1]
        # The stored moments leave copies of cells out, so then only a new pass can tell which matrix they came from.
        if self.has_all_cells and self._entry.get("n_copies"):
            return self._analysed[0].values(number, self._memory_limit)[:, 0]
        for candidate in self._candidates():
            values = candidate.values(number, self._memory_limit)[:, 0]
            moments = values.mean(dtype=np.float64), values.var(dtype=np.float64)
            if not self.has_all_cells or self._has_moments(*moments, number):
                return values
        raise self._changed_matrix()

    def estimate(self) -> Estimate:
        """The array level's estimate, with genes numbered as here. Its arrays belong to the backend.

        Raises `StaleError` unless it reproduces what was stored: after the cells were subset, or the matrix changed.
        """
        return self._analysed[1]

    def derivatives(self, genes: Any = None, cells: Any = None) -> np.ndarray:
        """Cells × genes × dims, NaN where undefined. Raises `StaleError` where `estimate` does."""
        numbers, chosen = self.find_genes(genes), find_cells(self.adata, cells)
        return to_host(self.estimate().derivatives(numbers, chosen))

    def norms(self, derivatives: np.ndarray) -> np.ndarray:
        """Eq. 3 over the last axis, with this run's weights. NaN where no dimension is defined."""
        lengths = np.sqrt(np.nansum((derivatives * host_array(self.params["weights"])) ** 2, axis=-1))
        return np.where(np.isnan(derivatives).all(axis=-1), np.nan, lengths)

    def relevance_map(self, genes: Any, smoothing: int | None = None) -> np.ndarray:
        """Per cell: the number of its most relevant gene of `genes`, or -1. By default, smoothed as suits the method.

        Where `estimate` is stale, this warns and reads the map off the stored top genes instead.
        """
        if smoothing is None:
            smoothing = leaders.default_smoothing(self.params["method"])
        numbers, smoothing = self.find_genes(genes), check_count("smoothing", smoothing, 0)
        _ = self.embedding
        try:
            return to_host(self.estimate().relevance_map(numbers, smoothing))
        except StaleError as error:
            warnings.warn(
                f"{error} Until then, the map shows a gene only where it is among a cell's stored top genes.",
                stacklevel=3,
            )
        return self._map_from_ranks(numbers, smoothing)

    @property
    def _memory_limit(self) -> int | None:
        return int(self.params["memory_limit"]) if "memory_limit" in self.params else None

    @cached_property
    def _analysed(self) -> tuple[Expression, Estimate]:
        if (kept := (_kept.get() or {}).get(self.key)) and kept[0].adata is self.adata:
            return kept
        if not self.has_all_cells:
            raise self._stale(
                f"its derivatives need the {int(self._entry['n_cells']):,} cells that were analysed, "
                f"and the AnnData has {self.adata.n_obs:,}",
                ", or use the whole AnnData",
            )
        for candidate in self._candidates():
            found = self._estimate_from(candidate, self.params["method"])
            if self._has_moments(to_host(found.means), to_host(found.variances), slice(None)):
                if not self._has_norms(found):
                    raise self._stale(f"the neighbours or the genes of {candidate.where} have changed")
                return candidate, found
        raise self._changed_matrix()

    def _estimate_from(self, expression: Expression, method: Any) -> Estimate:
        params = self.params
        return estimate(
            expression.matrix,
            self.coords,
            method,
            find_graph(self.adata, params.get("neighbors_key"), self.backend),
            host_array(params["weights"]),
            self.backend,
            smooth=bool(params["smooth"]),
            n_tiles=int(params["n_tiles"]),
            memory_limit=self._memory_limit,
        )

    def _candidates(self) -> Iterator[Expression]:
        return (replace(place, normalize=self._expression.normalize).as_found() for place in self._places())

    def _places(self) -> Iterator[Expression]:
        """The matrix that was analysed, then the places where users keep it when they scale X."""
        adata, own = self.adata, self._expression
        layers = layer_names(adata)
        if own.layer is None or own.layer in layers:
            yield own
        if own.use_raw:
            return
        if adata.raw is not None:
            columns = match_names(adata.var_names, adata.raw.var_names)[own.columns]
            if columns.min() >= 0:
                yield Expression(adata, None, True, columns)
        if own.layer is not None and adata.X is not None:
            yield Expression(adata, None, False, own.columns)
        yield from (Expression(adata, layer, False, own.columns) for layer in layers if layer != own.layer)

    def _has_moments(self, means: Any, variances: Any, genes: Any) -> bool:
        mean, spread = self._per_gene("mean")[genes], np.sqrt(np.abs(self._per_gene("variance")[genes]))
        errors = np.maximum(np.abs(means - mean), np.abs(np.sqrt(np.abs(variances)) - spread))
        return bool((errors <= _TOLERANCE * spread + 1e-6 * np.abs(mean)).all())

    def _has_norms(self, found: Estimate) -> bool:
        """Whether the leading gene's norms come out as stored. Rounding may tip a few over a threshold."""
        for gene in self.leading_genes(1):
            places = np.flatnonzero(self.top_genes == int(gene))
            cells, slots = np.divmod(places[:: 1 + len(places) // _N_CHECKED_CELLS], self.top_genes.shape[1])
            norms = self.norms(to_host(found.derivatives([gene], cells))[:, 0])
            return bool(np.isclose(norms, self.top_norms[cells, slots], rtol=10 * _TOLERANCE, atol=0).mean() > 0.9)
        return True

    def _changed_matrix(self) -> StaleError:
        return self._stale(
            f"{self._expression.where} no longer holds the values that were analysed",
            ", or keep those values in a layer or in adata.raw",
        )

    def _map_from_ranks(self, genes: np.ndarray, smoothing: int) -> np.ndarray:
        labels = np.full(self.adata.n_obs, -1, np.int32)
        for ranked in self.top_genes.T:
            labels = np.where(labels < 0, leaders.relabelled(ranked, genes, genes, len(self.names)), labels)
        if not smoothing or self.adata.n_obs < 3:
            return labels
        engine = select_backend(self.backend)
        if graph := find_graph(self.adata, self.params.get("neighbors_key"), self.backend):
            neighbors = check_graph(graph, self.adata.n_obs)(engine.xp)
        else:
            neighbors = self._estimate_from(next(self._candidates(), self._expression), "regression").neighbors
        for _ in range(smoothing):
            # Subsetting can leave a cell with no neighbours, and then it keeps its label.
            voted = to_host(majority(move(labels, engine.xp), neighbors, engine))
            labels = np.where(voted < 0, labels, voted)
        return labels
