"""What path ranking returns."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from .._arrays import Array, move, to_host
from .._checks import check_selection
from .._kernels import Backend
from .axis import Axis
from .corridor import N_POSITIONS, Corridor
from .curves import Curves, Features
from .line import resample
from .placing import Placed
from .settings import Settings
from .trends import TrendFit

EMPTY_SHARE = 1 / 3
_CELLS_TO_FIND_GAPS = 5000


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


class PathRanking(ABC):
    """How closely each gene follows a path. For `score="trend"` it is a `TrendRanking`, which has more.

    Arrays are NumPy's on the CPU backend and CuPy's on the GPU. Genes are selected by a boolean mask, indices or a
    slice. The result holds all that it needs, and never reads X again.
    """

    scores: Array
    """Per gene, float32; higher is better. 0 for a gene that is constant along the path."""
    varies: Array
    """Per gene: whether it is not constant along the path."""
    cells: Array
    """The cell nearest to each of `points`."""
    distances: Array
    """From each point to that cell."""
    members: Members
    """The cells that were used, each once, in order along the path, and their positions."""

    def __init__(self, settings: Settings, path: np.ndarray, backend: Backend) -> None:
        self.score, self.n_points, self.lag, self.width = settings
        self.path = path
        """Corners × dims, on the host: the path in the embedding's coordinates."""
        self._backend = backend

    @property
    def backend(self) -> str:
        """The backend that ran: "cpu" or "gpu"."""
        return self._backend.NAME

    @cached_property
    def points(self) -> Array:
        """Points × dims: the path, evenly resampled."""
        return move(resample(self.path, self.n_points), self._backend.xp)

    @property
    @abstractmethod
    def order(self) -> Array:
        """All genes, best first. Ties go to the lower gene, and constant genes come last."""

    @property
    @abstractmethod
    def caution(self) -> str | None:
        """A warning's text if much of the path misses the cells, else None."""

    @abstractmethod
    def profiles(self, genes: Any) -> Array:
        """Points × genes: the fitted curves of a trend, or else the values that were scored."""

    @abstractmethod
    def trends(self, genes: Any = None) -> Trends:
        """The direction and peak of these genes, or of all."""

    def columns(self, genes: Any = None) -> dict[str, np.ndarray]:
        """On the host: the numbers that `gpurel.get.path` shows, for these genes or for all."""
        directions, peaks = map(to_host, self._all_trends if genes is None else self.trends(genes))
        return {"score": to_host(self.scores)[self._select(genes)], "direction": directions, "peak": peaks}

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

    def _select(self, genes: Any) -> np.ndarray:
        return check_selection(genes, len(self.scores), "genes", np)

    def __repr__(self) -> str:
        shape = f"{self.n_points:,} points × {len(self.scores):,} genes"
        return f"<PathRanking: {shape}, score={self.score!r}, width={self.width}, backend={self.backend!r}>"


class TrendRanking(PathRanking):
    """A ranking by `score="trend"`: the share of each gene's variance that a smooth curve explains, less noise.

    `width` is the one that was used. Results are worked out when they are first asked for.
    """

    def __init__(self, settings: Settings, placed: Placed, fit: TrendFit, backend: Backend) -> None:
        super().__init__(settings._replace(width=placed.along.width), placed.along.corners, backend)
        self._placed, self._sheet, self._fit = placed, placed.sheet, fit

    @cached_property
    def scores(self) -> Array:  # type: ignore[override]
        return self._on_backend(self._fit.scores)

    @property
    def axis(self) -> Axis:
        """The path's cells and their positions, on the host."""
        return self._placed.axis

    @cached_property
    def varies(self) -> Array:  # type: ignore[override]
        return self._on_backend(self._fit.means.unit > 0)

    @cached_property
    def order(self) -> Array:
        return self._on_backend(
            np.argsort(np.where(self._fit.means.unit > 0, -self._fit.scores, np.inf), kind="stable")
        )

    @property
    def p_values(self) -> Array:
        """Per gene: the chance of such a trend in a gene that has none."""
        return self._on_backend(self._fit.p_values)

    @property
    def fdr(self) -> Array:
        """Per gene: Benjamini and Hochberg's false discovery rate, among the genes that are not constant."""
        return self._on_backend(self._fit.fdr)

    @property
    def n_expressing(self) -> Array:
        """Per gene: in how many of the path's cells it is not 0."""
        return self._on_backend(self._fit.means.n_expressing)

    @property
    def effects(self) -> Array:
        """Per gene: its curve's highest value less its lowest, in the units of X."""
        return self._on_backend(self._features.effects)

    @property
    def onsets(self) -> Array:
        """Per gene: where its curve first passes midway between those two values; NaN if constant."""
        return self._on_backend(self._features.onsets)

    def features(self, genes: Any = None) -> Features:
        """The effect, direction, onset and peak of these genes, or of all."""
        return Features._make(map(self._on_backend, self._features if genes is None else self._of(genes).features()))

    def columns(self, genes: Any = None) -> dict[str, np.ndarray]:
        fit, chosen = self._fit, self._select(genes)
        effects, directions, onsets, peaks = self._features if genes is None else self._of(genes).features()
        shape = {"direction": directions, "peak": peaks, "effect": effects, "onset": onsets}
        test = {"pvalue": fit.p_values, "fdr": fit.fdr, "n_expressing": fit.means.n_expressing}
        return {"score": fit.scores[chosen], **shape, **{name: values[chosen] for name, values in test.items()}}

    def trends(self, genes: Any = None) -> Trends:
        found = self.features(genes)
        return Trends(found.directions, found.peaks)

    def profiles(self, genes: Any) -> Array:
        return self._on_backend(self._of(genes).values(np.linspace(0, 1, self.n_points)))

    def errors(self, genes: Any) -> Array:
        """Points × genes: the standard errors of `profiles`. A 95% band reaches 1.96 of them to each side."""
        return self._on_backend(self._of(genes).errors(np.linspace(0, 1, self.n_points)))

    def bands(self, genes: Any) -> Array:
        """2 × points × genes: the lower and the upper end of that band."""
        return self._on_backend(self._of(genes).bands(np.linspace(0, 1, self.n_points)))

    @cached_property
    def curves(self) -> Curves:
        """The fit of all genes, on the host."""
        return self._fit.curves()

    @property
    def spreads(self) -> np.ndarray:
        """Per gene, on the host: the standard deviation over the path's cells."""
        return self._fit.means.unit

    @cached_property
    def members(self) -> Members:  # type: ignore[override]
        along = np.argsort(self.axis.positions, kind="stable")
        return Members(self._on_backend(self.axis.cells[along]), self._on_backend(self.axis.positions[along]))

    @property
    def cells(self) -> Array:  # type: ignore[override]
        return self._on_backend(self._nearest[1])

    @property
    def distances(self) -> Array:  # type: ignore[override]
        return self._on_backend(self._nearest[0])

    @property
    def caution(self) -> str | None:
        if self.width is None:  # Clusters and a pseudotime bring their own cells.
            return None
        if (
            isinstance(along := self._placed.along, Corridor)
            and np.count_nonzero(along.counts) > (1 - EMPTY_SHARE) * N_POSITIONS
        ):
            return None
        sample = self.axis.cells[:: -(-len(self.axis.cells) // _CELLS_TO_FIND_GAPS)]
        far = max(self._sheet.far, self.width)
        empty = float(np.mean(self._nearest_of(sample, 128)[0] > far))
        # A corridor that was widened to find cells can hide a gap, which the cells' positions still show.
        steps = np.diff(np.sort(self.axis.positions[:: -(-len(self.axis.cells) // _CELLS_TO_FIND_GAPS)]))
        if empty < EMPTY_SHARE <= (skipped := float(steps[steps > 0.1].sum())):
            empty, far = skipped, self._sheet.far
        return gap_caution(empty, far, "the curves there rest on nothing") if empty >= EMPTY_SHARE else None

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        return self._nearest_of(np.intersect1d(self.axis.cells, self._sheet.cells, assume_unique=True), self.n_points)

    def _nearest_of(self, cells: np.ndarray, n_points: int) -> tuple[np.ndarray, np.ndarray]:
        coords = self._sheet.host_coords[:, np.searchsorted(self._sheet.cells, cells)].T
        distances, found = cKDTree(coords, 64, False, balanced_tree=False).query(resample(self.path, n_points))
        return distances, cells[found]

    @cached_property
    def _features(self) -> Features:
        return self.curves.features()

    def _of(self, genes: Any) -> Curves:
        return self._fit.curves(self._select(genes))

    def _on_backend(self, values: np.ndarray) -> Array:
        return move(values, self._backend.xp)


def gap_caution(share: float, far: float, consequence: str) -> str:
    return (
        f"{share:.0%} of the path is far from any cell (over {far:.3g} in the embedding's units), so {consequence}. "
        "Keep the path on the cells, and give each separate group of cells a path of its own."
    )
