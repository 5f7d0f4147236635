"""The three ways to estimate derivatives, as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from .._arrays import Array
from .._data import Matrix
from .._kernels.interface import Neighborhoods, Ranks
from .._neighbors import expression_neighbors
from .._sums import Groups
from .answers import Answers, answer
from .differences import Destiny, Paper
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
    method: "MethodInfo"
    n_tiles: int
    read_graph: Callable[[ModuleType], Array] | None
    smooth: bool
    n_dense: int
    """How many genes Eq. 2 makes dense at a time."""
    progress: bool | None

    @cached_property
    def answers(self) -> Answers:
        return answer(self.matrix, self.coords, self.n_tiles, self.method.fits_slopes, self.progress)

    @cached_property
    def neighbors(self) -> Array:
        if self.read_graph is not None:
            return self.read_graph(self.matrix.backend.xp)
        return expression_neighbors(self.matrix, self.answers.statistics.means, self.answers.statistics.variances)


def _regression(analysis: Analysis) -> Estimator:
    assert analysis.answers.fit is not None
    return analysis.answers.fit


def _differences(analysis: Analysis) -> tuple[Matrix, Neighborhoods, float, int, bool | None]:
    """Cells are visited tile by tile, so that their neighbours' rows stay in cache."""
    matrix = analysis.matrix
    tiles = lay_tiles(analysis.coords, analysis.n_tiles, None, matrix.backend)
    order = Groups(tiles.labels, tiles.landmarks.n_tiles, tiles.positions).members.order
    neighborhoods = Neighborhoods(order, analysis.neighbors, tiles.frame.positions(analysis.coords))
    return matrix, neighborhoods, tiles.frame.unit, analysis.n_dense, analysis.progress


def _paper(analysis: Analysis) -> Estimator:
    return Paper(*_differences(analysis))


def _destiny(analysis: Analysis) -> Estimator:
    return Destiny(*_differences(analysis), analysis.smooth, analysis.answers.statistics.varies)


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
