"""One embedding of the data, prepared for many questions. It holds no choice of any view."""

import contextlib
import zlib
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import _anndata
from .._arrays import column_bounds
from .._path import PathRanker, PathRanking
from ..pl._plane import Plane
from ._data import Data, dim_label
from ._lasso import CellsByHeight
from ._notes import listening, remembered, say
from ._relevance import GeneTable, Relevance, compute, find_stored

_N_REMEMBERED = 4
"""Rankings and lassos. Searching, ticking and exporting all ask for the last again, in each tab."""
_OUT_OF_SIGHT = 1e9
"""The position of a cell without coordinates. WebGL leaves open where NaN is drawn."""


class PreparedEmbedding:
    """Two dimensions of an embedding. X is read only for the rows of a path, until relevance is computed."""

    def __init__(self, data: Data, basis: str, dims: tuple[int, ...]) -> None:
        if len(dims) != 2:
            raise ValueError(
                f"The explorer shows two dimensions, not {len(dims)}. Choose another basis, or other dims."
            )
        found = _anndata.find_embedding(data.adata, basis, list(dims))
        self.data, self.basis, self.dims = data, basis, list(dims)
        self.plane = Plane.of(found.coords, found.axis_labels, y_down=found.y_down)
        self.placed = _with_places(self.plane)
        """The plane without the cells that have no coordinates."""
        low, high = column_bounds(self.placed.xy)
        if (low == high).any():
            raise ValueError(
                f"All cells have the same place along dimension {dim_label(basis, dims[(high - low).argmin()])} of "
                f"{basis.removeprefix('X_')}. Choose another dimension or embedding."
            )
        self._ranker = remembered(lambda: PathRanker(data.matrix, found.coords, data.backend))
        self.centre, self.unit = (low + high) / 2, float((high - low).max() / 2)
        self.extent = (high - low) / (2 * self.unit)
        self.checksum = zlib.crc32(self.plane.xy.astype(np.float32).tobytes())

        self._rank = remembered(
            lambda path, scoring: self._ranker().rank(np.array(path), **dict(scoring)), _N_REMEMBERED
        )
        self._in_lasso = remembered(lambda lasso: self.by_height.in_lasso(np.array(lasso)), _N_REMEMBERED)
        self._table = remembered(lambda relevance, lasso: relevance.table(self.selection(lasso)), _N_REMEMBERED)
        self._stored = remembered(lambda _results: find_stored(data, basis, self.dims))
        self._computed = remembered(lambda: compute(data, basis, self.dims))
        self._warm_up()

    @cached_property
    def by_height(self) -> CellsByHeight:
        return CellsByHeight(self.plane.xy)

    def rank(self, path: list[list[float]], scoring: dict[str, Any]) -> PathRanking:
        if len(path) < 2:
            raise ValueError("A path needs at least two points. Hold the button down and drag across the cells.")
        return self._rank(_hashable(path), tuple(scoring.items()))

    def selection(self, lasso: Any) -> np.ndarray | None:
        """The cells in a lasso, ascending, or None without one."""
        return self._in_lasso(_hashable(lasso)) if lasso else None

    def stored_relevance(self) -> Relevance | None:
        return self._stored(stored_results(self.data.adata))

    def relevance(self) -> Relevance:
        return self.stored_relevance() or self._computed()

    def relevance_table(self, lasso: list[list[float]]) -> GeneTable:
        return self._table(self.relevance(), _hashable(lasso))

    def to_positions(self, points: np.ndarray) -> np.ndarray:
        """Centred and scaled to at most ±1, so that float32 keeps the detail of any coordinates."""
        return np.nan_to_num(((points - self.centre) / self.unit).astype(np.float32), copy=False, nan=_OUT_OF_SIGHT)

    def cell_at(self, point: list[float], radius: float) -> int | None:
        cells = self.by_height.in_box(np.subtract(point, radius), np.add(point, radius))
        return int(cells[np.hypot(*(self.plane.xy[cells] - point).T).argmin()]) if len(cells) else None

    def _warm_up(self) -> None:
        """Load the kernels now and not under the pen, if a few rows cost nothing to read."""
        with contextlib.suppress(ValueError), listening():
            ranker = self._ranker()
            if self.data.matrix.storage.whole is not None:
                ranker.rank(self.placed.xy[:8], n_points=16)


def stored_results(adata: Any) -> tuple[tuple[str, int], ...]:
    """Changes whenever `tl.gene_relevance` stores a result, since each run makes a new entry."""
    return tuple((key, id(adata.uns[key])) for key in _anndata.result_keys(adata))


def _with_places(plane: Plane) -> Plane:
    is_missing = np.isnan(plane.xy[:, 0] + plane.xy[:, 1])
    if not is_missing.any():
        return plane
    say(f"{is_missing.sum():,} cells have no coordinates in this embedding, and are not shown.")
    return replace(plane, xy=plane.xy[~is_missing])


def _hashable(line: Any) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, line))
