"""What gene relevance returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._arrays import Array, Selection, move, on_device, to_host
from .._checks import check_count, check_selection
from .._kernels import Backend, backend_of
from .._kernels.interface import Ranks
from .methods import Analysis, Estimator
from .votes import majority

MAX_CUTOFF = 500


@dataclass(eq=False, repr=False)
class Gradients:
    """The derivatives of all genes along an embedding, worked out as they are asked for."""

    n_cells: int
    n_genes: int
    weights: np.ndarray
    """Each dimension's factor in the norms."""
    _backend: Backend
    _estimator: Estimator

    @property
    def backend(self) -> str:
        """The backend that ran: "cpu" or "gpu"."""
        return self._backend.NAME

    def derivatives(self, genes: Selection = None, cells: Selection = None) -> Array:
        """Cells × genes × dims (Eq. 1), float32, NaN where undefined.

        They point towards rising expression, per unit of the coordinates, and carry no `weights`.
        """
        xp = self._backend.xp
        distinct, places = np.unique(self._select_genes(genes), return_inverse=True)
        derivatives = self._estimator.derivatives(distinct, check_selection(cells, self.n_cells, "cells", xp))
        derivatives /= np.float32(self._estimator.unit)
        return derivatives if (np.diff(places) > 0).all() else derivatives[:, move(places, xp)]

    def rank(self, cutoff: int, genes: Selection = None) -> Ranks:
        """Each cell's `cutoff` best of these genes or all, and their norms (Eq. 3)."""
        xp, shape = self._backend.xp, (self.n_cells, check_count("cutoff", cutoff, 1, MAX_CUTOFF))
        ranks = Ranks(xp.full(shape, -1, np.int32), xp.zeros(shape, np.float32))
        heaviest = self.weights.max()
        chosen = np.arange(self.n_genes) if genes is None else np.unique(self._select_genes(genes))
        self._estimator.rank(chosen, move(self.weights / heaviest, xp, np.float32), ranks)
        ranks.norms[...] *= np.float32(heaviest / self._estimator.unit)
        return ranks

    def _select_genes(self, genes: Selection) -> np.ndarray:
        return check_selection(to_host(genes) if on_device(genes) else genes, self.n_genes, "genes", np)


@dataclass(eq=False, repr=False)
class Relevance(Gradients):
    """Each cell's most relevant genes, each gene's test, and all derivatives on request.

    Arrays are NumPy's on the CPU backend and CuPy's on the GPU. Genes and cells are selected by a boolean mask,
    indices or a slice. The methods "paper" and "destiny" read X again, and so may a deferred neighbour search:
    do not change X while the result is in use.

    Attributes
    ----------
    top_genes
        Cells × `cutoff`, int32, best first; -1 where no further gene has a norm above 0.
    top_norms
        Their norms (Eq. 3), float32; 0 beside a -1.
    """

    method: str
    cutoff: int
    _analysis: Analysis
    top_genes: Array = field(init=False)
    top_norms: Array = field(init=False)

    def __post_init__(self) -> None:
        self.top_genes, self.top_norms = self.rank(self.cutoff)

    @cached_property
    def global_relevance(self) -> Array:
        """Per gene: the share of all cells with a place in which it is among the top genes (Eq. 6)."""
        is_whole = self.n_placed == self.n_cells
        return share_of_cells(self.top_genes, self.n_genes) if is_whole else self.local_relevance(None)

    def local_relevance(self, cells: Selection) -> Array:
        """Per gene: the share of these cells in which it is among the top genes (Eq. 4)."""
        chosen = check_selection(cells, self.n_cells, "cells", self._backend.xp)
        if (sections := self._analysis.design.sections.of_cell) is not None:
            chosen = chosen[move(sections >= 0, self._backend.xp)[chosen]]
        return share_of_cells(self.top_genes, self.n_genes, chosen)

    def relevance_map(self, genes: Selection, smoothing: int = 2) -> Array:
        """Each cell's most relevant gene of `genes` (Eq. 7), as an index into all genes, or -1 where none has a norm.

        Each of `smoothing` steps gives a cell the label that most of its neighbours have.
        """
        smoothing = check_count("smoothing", smoothing, 0)
        labels = self.rank(1, genes).genes[:, 0]
        for _ in range(smoothing):
            labels = majority(labels, self.neighbors, self._backend)
        if (sections := self._analysis.design.sections.of_cell) is not None:
            labels[move(sections < 0, self._backend.xp)] = -1
        return labels

    @property
    def neighbors(self) -> Array:
        """Cells × k, -1 where there is none. Unless they were given, the regression searches on first use."""
        return self._analysis.neighbors

    @property
    def islands(self) -> Array:
        """Per cell: the separate piece of the embedding that it lies in, from 0 for the largest; -1 without a place."""
        return self._analysis.answers.islands.of_cell

    @property
    def n_placed(self) -> int:
        """How many cells have coordinates, and a section if there are sections. The others have no top genes."""
        sections = self._analysis.design.sections.of_cell
        return self.n_cells if sections is None else int(np.count_nonzero(sections >= 0))

    @property
    def n_copies(self) -> int:
        """How many cells repeat another's place and values. They are ranked, but add nothing to fits and tests."""
        return self._analysis.answers.n_copies

    @property
    def means(self) -> Array:
        """Each gene's mean over all cells but copies."""
        return move(self._analysis.answers.statistics.means, self._backend.xp)

    @property
    def variances(self) -> Array:
        """Each gene's variance over all cells but copies."""
        return move(self._analysis.answers.statistics.variances, self._backend.xp)

    @property
    def p_values(self) -> Array:
        """Per gene: the chance of this much variation along the embedding, if it followed only depth and covariates."""
        return move(self._analysis.answers.statistics.p_values, self._backend.xp)

    @cached_property
    def fdr(self) -> Array:
        """Per gene: `p_values` adjusted after Benjamini and Hochberg, constant genes left out."""
        return move(self._analysis.answers.statistics.fdr, self._backend.xp)

    @property
    def explained(self) -> Array:
        """Per gene: the share of its variance that the place explains, beyond noise, depth and covariates."""
        return move(self._analysis.answers.statistics.explained, self._backend.xp)

    @property
    def n_expressing(self) -> Array:
        """Per gene: the cells in which it is not 0, without copies."""
        return move(self._analysis.answers.statistics.n_expressing, self._backend.xp, np.int64)

    @property
    def sections(self) -> np.ndarray | None:
        """The labels in `library_key` that were fitted, sorted; on the host."""
        return self._analysis.design.sections.names

    @property
    def section_p_values(self) -> Array:
        """Sections × genes: `p_values` from each section alone."""
        return move(self._analysis.answers.statistics.section_p_values, self._backend.xp)

    @property
    def section_explained(self) -> Array:
        """Sections × genes: `explained` in each section alone."""
        return move(self._analysis.answers.statistics.section_explained, self._backend.xp)

    def __repr__(self) -> str:
        shape = f"{self.n_cells:,} cells × {self.n_genes:,} genes × {len(self.weights)} dims"
        return f"<Relevance: {shape}, method={self.method!r}, backend={self.backend!r}>"


def share_of_cells(top_genes: Array, n_genes: int, cells: Array | None = None) -> Array:
    """Eq. 4 over these rows of `top_genes`, or all."""
    n_cells = len(top_genes if cells is None else cells)
    if not n_cells:
        raise ValueError("None of the selected cells has a place on the embedding. Select others.")
    return backend_of(top_genes).count_genes(top_genes, cells, n_genes) / n_cells
