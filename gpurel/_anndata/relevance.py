"""The result of `tl.gene_relevance` in an AnnData."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import Array, move, to_host, to_host_together
from .._checks import check_count, check_selection
from .._data import Matrix
from .._kernels import BackendName, select_backend
from .._neighbors import check_graph, expression_neighbors
from .._relevance import METHODS, Gradients, Relevance, analyse, leaders
from .._relevance.regression import LocalFit
from .._relevance.result import share_of_cells
from .._relevance.votes import majority
from .._stats import false_discovery_rates
from .cells import find_cells
from .embedding import Embedding
from .expression import Expression
from .fit import OBSM_NAMES, pack_fit, unpack_fit
from .graph import find_graph
from .islands import StoredIslands, pack_islands, unpack_islands
from .loading import column, host_array
from .ranks import StoredRanks, write_ranks
from .writing import StaleError

_TOLERANCE = 1e-3
"""Relative. Well above the rounding between backends or orders of cells."""
_N_CHECKED_CELLS = 2000
_CLEAR_GAP = 0.2
"""In standard deviations of the gene: what Cohen calls a small effect."""


def store_relevance(
    key: str, result: Relevance, expression: Expression, embedding: Embedding, params: Mapping[str, Any]
) -> None:
    """Write a result into the AnnData that `expression` belongs to."""
    design, answers, extras = (
        result._analysis.design,
        result._analysis.answers,
        dict[str, Any](n_copies=result.n_copies),
    )
    found = answers.statistics  # The result's own properties would send these to a GPU and back.
    relevance, top_genes, top_norms = to_host_together(result.global_relevance, result.top_genes, result.top_norms)
    shown = {"pvalue": found.p_values, "fdr": found.fdr, "explained": found.explained}
    genes = {"relevance": relevance, **shown, "mean": found.means, "variance": found.variances}
    genes |= {"n_expressing": found.n_expressing.astype(np.int64), "sharp_pvalue": found.sharp_p_values}
    if result.sections is not None:
        genes |= {"section_pvalue": found.section_p_values.T, "section_explained": found.section_explained.T}
        extras["sections"] = result.sections.astype(str).astype(object)
    extras["fit"], blend = pack_fit(answers.fit, result.n_genes)
    extras["islands"], labels, numbers = pack_islands(answers.islands)
    codes = design.sections.of_cell
    settings = {"method": result.method, "cutoff": result.cutoff, "weights": result.weights}
    per_cell = {"section": None if codes is None else codes[:, None], "island_number": numbers, **blend}
    write_ranks(
        key,
        StoredRelevance.TOOL,
        expression,
        embedding,
        params={**settings, "depth": design.typical_depth is not None, **params},
        top_genes=top_genes,
        genes=genes,
        var={key: genes["relevance"], **{f"{key}_{name}": genes[name] for name in shown}},
        obsm={"top_norms": top_norms, **per_cell},
        obs={f"{key}_island": labels},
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
    """Everything comes from what is stored, if that includes the slopes.

    Eq. 2, destiny's variant and format 1 store none. Their derivatives are worked out again from the matrix that was
    analysed, and are stale unless they come out as they did.
    """

    TOOL = "gene_relevance"

    backend: BackendName = "auto"

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per gene, in the order of `names`, as `get.relevance` has it. Relevance is over the present cells."""
        relevance = self._per_gene("relevance") if self.has_all_cells else self.local_relevance()
        names = [name for name in ("pvalue", "fdr", "explained", "n_expressing") if name in self._entry["genes"]]
        table = pd.DataFrame({"gene": self.names, "relevance": relevance, **{n: self._per_gene(n) for n in names}})
        return table.reindex(columns=["gene", "relevance", "pvalue", "fdr", "explained", "n_expressing"])

    @cached_property
    def sections(self) -> pd.Categorical | None:
        """Each cell's section, as text, or None if all shared one frame."""
        if "sections" not in self._entry:
            return None
        return pd.Categorical.from_codes(self._obsm("section")[:, 0], pd.Index(host_array(self._entry["sections"])))

    @cached_property
    def islands(self) -> StoredIslands | None:
        """None in format 1."""
        if "islands" not in self._entry:
            return None
        labels = (
            column(self.adata.obs, name, "adata.obs")
            if (name := f"{self.key}_island") in self.adata.obs.columns
            else None
        )
        return unpack_islands(self._entry["islands"], labels, self._obsm("island_number")[:, 0], self._rows)

    @property
    def has_islands(self) -> bool:
        """Whether some section has several. Whole sections are islands too, but rarely of interest as such."""
        n_sections = 1 if self.sections is None else len(self.sections.remove_unused_categories().categories)
        return self.islands is not None and len(self.islands.numbers) > n_sections

    @cached_property
    def placed(self) -> np.ndarray | None:
        """Per cell: whether it had coordinates and a section. None if all had."""
        is_placed = self._obsm("section")[:, 0] >= 0 if f"{self.key}_section" in self.adata.obsm else None
        return None if is_placed is None or is_placed.all() else is_placed

    def local_relevance(self, cells: Any = None) -> np.ndarray:
        if self.placed is None:
            return super().local_relevance(cells)
        chosen = check_selection(cells, self.adata.n_obs, "cells", np)
        return share_of_cells(self.top_genes, len(self.names), chosen[self.placed[chosen]])

    def section_tests(self, section: str) -> pd.DataFrame:
        """Per gene: pvalue, fdr and explained, from that section's cells alone."""
        assert self.sections is not None
        genes, number = self._entry["genes"], self.sections.categories.get_loc(section)
        p_values, explained = (host_array(genes[name])[:, number] for name in ("section_pvalue", "section_explained"))
        fdr = false_discovery_rates(p_values, host_array(genes["variance"]) > 0)
        return pd.DataFrame({"pvalue": p_values, "fdr": fdr, "explained": explained}).iloc[self._rows]

    def levels(self, cells: np.ndarray) -> pd.DataFrame:
        """Per gene: its mean in the tiles of these cells and in those of the others, and a word for the difference."""
        here = elsewhere = self._per_gene("mean") * (1 if "fit" in self._entry else np.nan)
        if "fit" in self._entry:
            fit = self._whole_fit
            inside, in_all = (fit.cells_per_tile(some) for some in (cells, slice(None)))
            here, elsewhere = here.copy(), elsewhere.copy()
            for means, counts in ((here, inside), (elsewhere, (in_all - inside).clip(0))):
                if counts.any():
                    means[fit.means.genes] = fit.means.weighted(counts / counts.sum())
        gap = (here - elsewhere) / np.sqrt(self._per_gene("variance").clip(1e-300))
        codes = np.where(np.isnan(gap), -1, 1 + np.sign(gap) * (np.abs(gap) > _CLEAR_GAP)).astype(int)
        level = pd.Categorical.from_codes(codes, ["lower", "alike", "higher"], ordered=True)
        return pd.DataFrame({"level": level, "mean_here": here, "mean_elsewhere": elsewhere})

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
        return leaders.first_relevant(np.lexsort([-self.table["explained"], -relevance]), relevance, n_genes)

    @cached_property
    def map_order(self) -> np.ndarray:
        """The numbers of all genes, in the order in which maps take them."""
        per_cell = (
            part if self.placed is None else part[self.placed] for part in (self.coords, self.top_genes, self.top_norms)
        )
        coords, top_genes, top_norms = per_cell
        return leaders.map_order(coords, top_genes, top_norms, self.table["relevance"].to_numpy())

    def map_genes(self, n_genes: int) -> np.ndarray:
        """The numbers of a map's default genes: the leaders overall, and those that lead in some region."""
        return leaders.first_relevant(self.map_order, self.table["relevance"].to_numpy(), n_genes)

    def expression(self, gene: str | int) -> np.ndarray:
        """Per cell: a gene's local mean, which is level if it has no pattern. With no stored slopes, its own value."""
        number = self.find_genes(gene)[:1]
        if not self._has_slopes:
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
        return labels if self.placed is None else np.where(self.placed, labels, -1)

    @property
    def _has_slopes(self) -> bool:
        return "fit" in self._entry and METHODS[self.params["method"]].fits_slopes

    @cached_property
    def _whole_fit(self) -> LocalFit:
        nearest, shares = map(self._obsm, OBSM_NAMES)
        return unpack_fit(self._entry["fit"], nearest, shares, self._rows, select_backend("cpu"), with_slopes=False)

    def _gradients(self, genes: np.ndarray) -> tuple[Gradients, np.ndarray]:
        """Some that cover these genes, and the genes' numbers in them."""
        if not self._has_slopes:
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
        # Sections search for neighbours among their own cells.
        graph = self._graph if f"{self.key}_section" in self.adata.obsm else lambda: self._neighbors
        analysis = analyse(
            matrix,
            self.coords,
            params["method"],
            graph,
            cutoff=1,
            smooth=bool(params["smooth"]),
            n_tiles=int(params["n_tiles"]),
            covariates=None,
            depth=False,
            library_key=self.sections,
            independent=True,
            memory_limit=self._memory_limit,
            progress=None,
            as_given=int(self._entry["format_version"]) == 1,
        )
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
