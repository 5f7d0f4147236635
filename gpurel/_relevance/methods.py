"""The three ways to estimate derivatives, as a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from .._arrays import Array, move
from .._data import Matrix, take_cells
from .._kernels.interface import Neighborhoods, Ranks
from .._neighbors import expression_neighbors
from .._sums import Groups, check_covariates
from .answers import Answers, answer
from .differences import Destiny, Paper
from .model import Design
from .sections import Sections
from .tiles import lay_tiles

Method: TypeAlias = Literal["regression", "paper", "destiny"]


class Estimator(Protocol):
    """Derivatives per `unit` of the coordinates. `genes` is on the host, ascending and distinct."""

    @property
    def unit(self) -> float: ...

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        """Fill empty ranks with the best of `genes`, without ever holding their whole tensor."""

    def derivatives(self, genes: np.ndarray, cells: Array) -> Array:
        """Cells × genes × dims, float32."""


@dataclass(eq=False)
class Analysis:
    """A call's checked inputs, and what is worked out from them when it is first needed."""

    matrix: Matrix
    coords: Array
    """Dims × cells, float64."""
    design: Design
    method: "MethodInfo"
    n_tiles: int
    read_graph: Callable[[ModuleType], Array] | None
    smooth: bool
    n_dense: int
    """How many genes Eq. 2 makes dense at a time."""
    progress: bool | None

    @cached_property
    def answers(self) -> Answers:
        return answer(self.matrix, self.coords, self.design, self.n_tiles, self.method.fits_slopes, self.progress)

    @cached_property
    def neighbors(self) -> Array:
        if self.read_graph is not None:
            return self.read_graph(self.matrix.backend.xp)
        return expression_neighbors(self.matrix, self.answers.statistics.means, self.answers.statistics.variances)


def _regression(analysis: Analysis) -> Estimator:
    return analysis.answers.fit


def _differences(analysis: Analysis) -> tuple[Matrix, Neighborhoods, float, int, bool | None]:
    """Cells are visited tile by tile, so that their neighbours' rows stay in cache."""
    matrix = analysis.matrix
    tiles = lay_tiles(analysis.coords, analysis.design.sections, analysis.n_tiles, None, matrix.backend)
    order, frame = Groups(tiles.labels, tiles.n_tiles, tiles.positions).members.order, tiles.sections[0].frame
    neighborhoods = Neighborhoods(order, analysis.neighbors, frame.unstretched(analysis.coords))
    return matrix, neighborhoods, frame.unit, analysis.n_dense, analysis.progress


def _paper(analysis: Analysis) -> Estimator:
    return Paper(*_differences(analysis)) if analysis.design.sections.of_cell is None else _BySection(analysis)


def _destiny(analysis: Analysis) -> Estimator:
    if analysis.design.sections.of_cell is not None:
        return _BySection(analysis)
    return Destiny(*_differences(analysis), analysis.smooth, analysis.answers.statistics.varies)


@dataclass(eq=False)
class _BySection:
    """An `Estimator` that runs its method on each section alone, with one section's rows in memory at a time."""

    analysis: Analysis
    unit: float = 1.0
    _neighbors: dict[int, Array] = field(default_factory=dict)

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        for cells, estimator in self._estimators():
            own = Ranks._make(part[cells] for part in ranks)
            estimator.rank(genes, weights, own)
            ranks.genes[cells], ranks.norms[cells] = own.genes, own.norms / np.float32(estimator.unit)

    def derivatives(self, genes: np.ndarray, cells: Array) -> Array:
        xp = self.analysis.matrix.backend.xp
        out = xp.full((len(cells), len(genes), len(self.analysis.coords)), np.nan, np.float32)
        for members, estimator in self._estimators():
            if len(wanted := xp.flatnonzero(xp.isin(cells, members))):
                found = estimator.derivatives(genes, xp.searchsorted(members, cells[wanted]))
                out[wanted] = found / np.float32(estimator.unit)
        return out

    def _estimators(self) -> Iterator[tuple[Array, Estimator]]:
        whole, matrix = self.analysis, self.analysis.matrix
        for number, members in enumerate(whole.design.sections.members):
            cells = move(members, matrix.backend.xp)
            own = Matrix.of(take_cells(matrix, members).matrix(), False, matrix.backend_name).within(matrix.memory)
            design = Design(Sections(), check_covariates(None, len(cells)), None, True)
            coords = move(whole.coords[:, cells], matrix.backend.xp)
            section = replace(whole, matrix=own, coords=coords, design=design, read_graph=None)
            if number not in self._neighbors:
                given = self._given_neighbors(cells)
                self._neighbors[number] = section.neighbors if given is None else given
            section.neighbors = self._neighbors[number]
            yield cells, whole.method.estimator(section)

    def _given_neighbors(self, cells: Array) -> Array | None:
        """Those of the user's graph among these cells, unless most of its edges lead to other sections."""
        if self.analysis.read_graph is None:
            return None
        xp, neighbors = self.analysis.matrix.backend.xp, self.analysis.neighbors[cells]
        numbers = xp.full(self.analysis.matrix.n_cells + 1, -1, np.int32)  # The last answers for -1.
        numbers[cells] = xp.arange(len(cells), dtype=np.int32)
        own = numbers[neighbors]
        return own if 2 * int((own >= 0).sum()) > int((neighbors >= 0).sum()) else None


class MethodInfo(NamedTuple):
    estimator: Callable[[Analysis], Estimator]
    fits_slopes: bool
    """Whether its derivatives come from the tiles' sums, and so can be stored. Otherwise they need X each time."""
    dense_genes: int
    """How many genes to make dense at a time, so that looking up the neighbours is a small part of the work."""
    map_smoothing: int
    """A map's majority votes by default. The regression is smooth already, and votes would only erase small regions."""


METHODS: dict[Method, MethodInfo] = {
    "regression": MethodInfo(_regression, fits_slopes=True, dense_genes=0, map_smoothing=0),
    "paper": MethodInfo(_paper, fits_slopes=False, dense_genes=32, map_smoothing=2),
    "destiny": MethodInfo(_destiny, fits_slopes=False, dense_genes=64, map_smoothing=2),
}
