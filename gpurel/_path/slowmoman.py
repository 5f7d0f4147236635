"""SlowMoMan's ranking (Deol, Weber and Yu): each point of the path takes its nearest cell, and slow profiles win."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from .._arrays import Array, move, to_host
from .._data import Matrix
from . import profiles
from .line import resample
from .result import EMPTY_SHARE, Members, PathRanking, Trends, gap_caution
from .scores import autocorrelation, course, course_weights, fft_score, harmonic_weights, spans
from .settings import Settings
from .sheet import Sheet, require_near, require_within

DOMINANT_SHARE = 0.25
MIN_CELLS = 3
"""Along fewer cells, every gene that varies has the same profile but for its scale."""


class ProfileRanking(PathRanking):
    """A ranking by `score="fft"` or "autocorrelation". Only the rows of X on the path are read."""

    def __init__(
        self, settings: Settings, corners: np.ndarray, matrix: Matrix, sheet: Sheet, index: bool, is_new: bool = True
    ) -> None:
        """A path that is not new was accepted before, and the `sheet` may hold only its cells."""
        super().__init__(settings, corners, matrix.backend)
        xp, locator = matrix.backend.xp, sheet.locator(matrix.backend, index)

        def in_matrix(cells: Array) -> Array:
            return cells if sheet.n_cells == matrix.n_cells else move(sheet.cells[to_host(cells)], xp)

        points = resample(corners, self.n_points)
        if is_new:
            require_within(points, locator)
        points = move(points.T, xp)
        nearest, self.distances = locator.nearest_cells(points)
        if is_new:
            require_near(to_host(self.distances), locator)
        self.cells, self._far, self._corridor = in_matrix(nearest), locator.far, None

        if self.width is None:
            self._profiles = profiles.of_cells(matrix, self.cells)
            _require_cells(self._profiles.rows.n_cells)
        else:
            inside, owners = locator.corridor(points, self.width)
            self._corridor = in_matrix(inside), owners
            self._profiles = _averaged(matrix, self.cells, *self._corridor)
        if self.score == "fft":
            statistics = partial(fft_score, weights=move(harmonic_weights(self.n_points), xp))
        else:
            statistics = partial(autocorrelation, lag=self.lag)
        self.scores, varies = self._profiles.measure(statistics)
        self.varies = varies > 0

    @cached_property
    def order(self) -> Array:
        xp = self._backend.xp
        return xp.argsort(xp.where(self.varies, -self.scores, np.inf), kind="stable")

    @property
    def caution(self) -> str | None:
        dominant = np.unique(to_host(self.cells), return_counts=True)[1].max() / len(self.cells)
        empty = float(np.mean(to_host(self.distances) > self._far))
        first = f"One cell is nearest to {dominant:.0%} of the path, so its noise may lead. "
        first *= bool(dominant >= DOMINANT_SHARE)
        if empty >= EMPTY_SHARE:
            return first + gap_caution(empty, self._far, "cells at the edges of the gap may lead")
        return f"{first}Keep the path on the cells." if first else None

    @property
    def spans(self) -> Array:
        """Per gene: its profile's highest value less its lowest."""
        return self._profiles.measure(spans)[0]

    def profiles(self, genes: Any) -> Array:
        distinct, places = self._distinct(genes)
        return self._profiles.dense(distinct)[:, places]

    def trends(self, genes: Any = None) -> Trends:
        xp = self._backend.xp
        statistics = partial(course, weights=move(course_weights(self.n_points), xp))
        distinct, places = (None, slice(None)) if genes is None else self._distinct(genes)
        directions, peaks = self._profiles.measure(statistics, distinct)
        varies = self.varies if distinct is None else self.varies[distinct]
        return Trends(directions[places].astype(np.float32), xp.where(varies, peaks, np.nan)[places])

    @cached_property
    def members(self) -> Members:  # type: ignore[override]
        xp = self._backend.xp
        points = xp.argsort(self.distances, kind="stable")
        cells = self.cells[points]
        if self._corridor is not None:
            cells, points = xp.concatenate([self._corridor[0], cells]), xp.concatenate([self._corridor[1], points])
        cells, first = xp.unique(cells, return_index=True)
        along = xp.argsort(points[first], kind="stable")
        return Members(cells[along], points[first][along] / (self.n_points - 1))

    def _distinct(self, genes: Any) -> tuple[Array, Array]:
        """The distinct genes, ascending, and the place of each selected gene among them."""
        distinct, places = np.unique(self._select(genes), return_inverse=True)
        return move(distinct, self._backend.xp), move(places, self._backend.xp)


def _averaged(matrix: Matrix, nearest: Array, cells: Array, points: Array) -> profiles.Profiles:
    """Each point averages the `cells` that are paired with it in `points`, or else keeps its `nearest`."""
    xp = matrix.backend.xp
    if not len(cells):
        raise ValueError("No cell lies within `width` of the path. Raise it; its units are those of the embedding.")
    empty = xp.flatnonzero(xp.bincount(points, minlength=len(nearest)) == 0)
    # The corridor's cells are distinct, so its first few tell whether there are enough.
    _require_cells(len(xp.unique(xp.concatenate([cells[:MIN_CELLS], nearest[empty]]))))
    cells, points = xp.concatenate([cells, nearest[empty]]), xp.concatenate([points, empty])
    return profiles.of_groups(matrix, cells, points, len(nearest))


def _require_cells(n_cells: int) -> None:
    if n_cells < MIN_CELLS:
        raise ValueError(
            f"The path meets too few cells to rank genes: {n_cells}, where {MIN_CELLS} are the least. "
            "Draw a longer path, through the cells."
        )
