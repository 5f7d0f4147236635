"""One embedding of the data, prepared for many questions."""

import contextlib
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon

from .. import _anndata
from .._arrays import column_bounds, is_sparse, to_host
from .._path import PathRanker, PathRanking
from .._relevance import Relevance, gene_relevance, leaders
from ..pl._plane import Plane
from ._data import Data
from ._messages import Pen

N_MAPPED = 10


class View:
    """Two dimensions of an embedding. X is read only for the rows of a path, until `relevance` is asked for."""

    def __init__(self, data: Data, basis: str | None = None, dims: Any = None) -> None:
        if basis is None and not data.bases:
            raise ValueError("adata.obsm holds no embedding of two dimensions. Make one, as with scanpy.tl.umap.")
        self.data = data
        self.embedding = embedding = _anndata.find_embedding(data.adata, basis or next(iter(data.bases)), dims)
        if len(embedding.columns) != 2:
            raise ValueError(
                f"The explorer shows two dimensions, not {len(embedding.columns)}. Choose another basis, or other dims."
            )
        self._ranker = PathRanker(data.expression.X, embedding.coords, data.backend)
        self.plane = Plane.of(embedding.coords, embedding.axis_labels, y_down=embedding.y_down)
        self._x, self._y = np.ascontiguousarray(self.plane.xy.T)
        low, high = column_bounds(self.plane.xy)
        self.centre, self.unit = (low + high) / 2, float((high - low).max() / 2)
        self.extent = (high - low) / (2 * self.unit)
        self._last: tuple[Pen, PathRanking] | None = None
        self.relevance_map = lru_cache(1)(lambda genes, smoothing: self.relevance.relevance_map(list(genes), smoothing))
        self._warm_up()

    def rank(self, pen: Pen) -> PathRanking:
        """The last ranking is kept, since searching, ticking and exporting all ask for it again."""
        if len(pen.path) < 2:
            raise ValueError("A path needs at least two points. Hold the button down and drag across the cells.")
        if self._last is None or self._last[0] != pen:
            self._last = pen, self._ranker.rank(np.array(pen.path), pen.score, pen.n_points, pen.lag, pen.width)
        return self._last[1]

    @cached_property
    def relevance(self) -> Relevance:
        data, embedding = self.data, self.embedding
        arguments: dict[str, Any] = {"weights": embedding.weights, "backend": data.backend, "progress": False}
        return gene_relevance(data.expression.X, embedding.coords, data.method, data.graph, **arguments)

    @property
    def has_relevance(self) -> bool:
        return "relevance" in vars(self)

    @cached_property
    def map_genes(self) -> np.ndarray:
        """Those that `pl.relevance_map` would choose."""
        found, shares = self.relevance, self.relevance_in(None)
        order = leaders.map_order(self.embedding.coords, to_host(found.top_genes), to_host(found.top_norms), shares)
        return leaders.first_relevant(order, shares, N_MAPPED)

    def relevance_in(self, cells: np.ndarray | None) -> np.ndarray:
        """Per gene, in these cells or in all."""
        return to_host(self.relevance.global_relevance if cells is None else self.relevance.local_relevance(cells))

    def to_positions(self, points: np.ndarray) -> np.ndarray:
        """Centred and scaled to at most ±1, so that float32 keeps the detail of any coordinates."""
        return ((points - self.centre) / self.unit).astype(np.float32)

    def cells_around(self, points: Any, margin: float = 0) -> np.ndarray:
        """The cells in the smallest upright rectangle that holds these points."""
        low, high = np.min(points, axis=0) - margin, np.max(points, axis=0) + margin
        cells = np.flatnonzero((self._x >= low[0]) & (self._x <= high[0]))
        return cells[(self._y[cells] >= low[1]) & (self._y[cells] <= high[1])]

    def cells_inside(self, region: list[list[float]]) -> np.ndarray | None:
        """The cells in a polygon, ascending. None stands for no region."""
        if len(region) < 3:
            return None
        cells = self.cells_around(region)
        return cells[Polygon(region).contains_points(self.plane.xy[cells])]

    def cell_at(self, point: list[float], radius: float) -> int | None:
        cells = self.cells_around([point], radius)
        return int(cells[np.hypot(*(self.plane.xy[cells] - point).T).argmin()]) if len(cells) else None

    def _warm_up(self) -> None:
        """Load the kernels now and not under the pen, if a few rows cost nothing to read."""
        X = self.data.expression.X
        if isinstance(X, np.ndarray) or is_sparse(X):
            with contextlib.suppress(ValueError):
                self._ranker.rank(self.plane.xy[:8], n_points=16)
