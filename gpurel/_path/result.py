"""What path ranking returns."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, move, to_host
from .._checks import check_selection
from .profiles import Profiles
from .scores import Score, trend, trend_weights

DOMINANT_SHARE = 0.25
EMPTY_SHARE = 1 / 3


class Trends(NamedTuple):
    """How genes run along a path."""

    directions: Array
    """The correlation with the position: near 1 for a gene that rises, -1 for one that falls, 0 for neither."""
    peaks: Array
    """Where the smoothed profile is highest, from 0 (the start) to 1 (the end); NaN for a constant gene."""


class Members(NamedTuple):
    """The cells that a ranking rests on, each once, in order along the path."""

    cells: Array
    positions: Array
    """From 0 (the start) to 1 (the end). A cell that is used more than once stands where it is nearest."""


@dataclass(eq=False, repr=False)
class PathRanking:
    """How slowly each gene varies along a path.

    Arrays are NumPy's on the CPU backend and CuPy's on the GPU. Genes are selected by a boolean mask, indices or a
    slice. The result holds its own copy of the values on the path, and never reads X again.
    """

    score: Score
    lag: int
    width: float | None
    path: np.ndarray
    """Corners × dims, on the host: the path as it was given, in the embedding's coordinates."""
    points: Array
    """Points × dims: the path, evenly resampled."""
    cells: Array
    """The cell nearest to each point."""
    distances: Array
    """From each point to that cell."""
    scores: Array
    """Per gene, float32; higher is slower. 0 for a gene that is constant along the path."""
    varies: Array
    """Per gene: whether it is not constant along the path."""
    _profiles: Profiles
    _corridor: tuple[Array, Array] | None
    _far: float
    """A point with no cell within this distance lies in empty space."""

    @property
    def backend(self) -> str:
        """The backend that ran: "cpu" or "gpu"."""
        return self._profiles.backend.NAME

    @cached_property
    def order(self) -> Array:
        """All genes, best first. Ties go to the lower gene, and constant genes come last."""
        xp = self._profiles.backend.xp
        return xp.argsort(xp.where(self.varies, -self.scores, np.inf), kind="stable")

    @property
    def caution(self) -> str | None:
        """A warning's text if one cell is nearest to a quarter of the path or a third is far from all, else None."""
        dominant = np.unique(to_host(self.cells), return_counts=True)[1].max() / len(self.cells)
        empty = np.mean(to_host(self.distances) > self._far)
        causes = []
        if dominant >= DOMINANT_SHARE:
            causes.append(f"One cell is nearest to {dominant:.0%} of the path, so its noise may lead.")
        if empty >= EMPTY_SHARE:
            causes.append(
                f"{empty:.0%} of the path is far from any cell (over {self._far:.3g} in the embedding's units), so "
                "cells at the edges of the gap may lead."
            )
        advice = ", and give each separate group of cells a path of its own" if empty >= EMPTY_SHARE else ""
        return f"{' '.join(causes)} Keep the path on the cells{advice}." if causes else None

    def profiles(self, genes: Any) -> Array:
        """Points × genes: the values that were scored."""
        distinct, places = self._select_genes(genes)
        return self._profiles.dense(distinct)[:, places]

    def trends(self, genes: Any = None) -> Trends:
        """The direction and peak of these genes, or of all."""
        xp = self._profiles.backend.xp
        statistics = partial(trend, weights=move(trend_weights(len(self.points)), xp))
        distinct, places = (None, slice(None)) if genes is None else self._select_genes(genes)
        directions, peaks = self._profiles.measure(statistics, distinct)
        varies = self.varies if distinct is None else self.varies[distinct]
        return Trends(directions[places].astype(np.float32), xp.where(varies, peaks, np.nan)[places])

    @cached_property
    def _all_trends(self) -> Trends:
        return self.trends()

    @property
    def directions(self) -> Array:
        """Per gene: the correlation with the position, from -1 (falls along the path) to 1 (rises)."""
        return self._all_trends.directions

    @property
    def peaks(self) -> Array:
        """Per gene: where its smoothed profile is highest, from 0 (the start) to 1 (the end); NaN if constant."""
        return self._all_trends.peaks

    @cached_property
    def members(self) -> Members:
        """The cells that were used, each once, in order along the path, and their positions."""
        xp, n_points = self._profiles.backend.xp, len(self.points)
        points = xp.argsort(self.distances, kind="stable")
        cells = self.cells[points]
        if self._corridor is not None:
            cells, points = xp.concatenate([self._corridor[0], cells]), xp.concatenate([self._corridor[1], points])
        cells, first = xp.unique(cells, return_index=True)
        along = xp.argsort(points[first], kind="stable")
        return Members(cells[along], points[first][along] / (n_points - 1))

    def _select_genes(self, genes: Any) -> tuple[Array, Array]:
        """The distinct genes, ascending, and the place of each selected gene among them."""
        xp = self._profiles.backend.xp
        chosen = to_host(check_selection(genes, len(self.scores), "genes", xp))
        distinct, places = np.unique(chosen, return_inverse=True)
        return move(distinct, xp), move(places, xp)

    def __repr__(self) -> str:
        shape = f"{len(self.points):,} points × {len(self.scores):,} genes"
        return f"<PathRanking: {shape}, score={self.score!r}, width={self.width}, backend={self.backend!r}>"
