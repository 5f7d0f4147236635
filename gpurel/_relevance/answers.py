"""Answer: from the tiles' sums to each gene's statistics and slopes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, to_host
from .._data import Matrix
from .._kernels import Backend
from .._kernels.interface import Summary, Tree, Windows
from .._sums import Groups, Sums, sum_panels
from .copies import has_equal_rows
from .regression import LandmarkMeans, LocalFit, Slopes, exactly_linear, strictness
from .significance import ShuffleTest, is_varying
from .tiles import Tiles, lay_tiles, measure_tree
from .windows import lay_windows

_PATTERN_LEVEL = 0.01
"""A gene with a p-value below this keeps its means at the landmarks, as one with a slope does."""


class Statistics(NamedTuple):
    """Per gene, on the host, over all cells but copies."""

    means: np.ndarray
    variances: np.ndarray
    varies: np.ndarray
    p_values: np.ndarray


class Answers(NamedTuple):
    statistics: Statistics
    n_copies: int
    fit: LocalFit | None


def answer(matrix: Matrix, coords: Array, n_tiles: int, with_slopes: bool, progress: bool | None) -> Answers:
    """Group, sum and answer. This is the one pass over X, which is repeated only if it shows copies of cells."""
    known = matrix.known_cell_stats
    tiles = lay_tiles(coords, n_tiles, known, matrix.backend)
    groups = Groups(tiles.labels, tiles.landmarks.n_tiles, tiles.positions)
    model, parts = None, []
    for genes, (sums,) in sum_panels(matrix, [groups], progress):
        if known is None and has_equal_rows(matrix.cell_stats()):
            del sums
            return answer(matrix, coords, n_tiles, with_slopes, progress)
        model = model or _Model(tiles, to_host(sums.moments), matrix.backend)
        parts.append(model.answer(sums, genes, with_slopes))
        del sums  # One panel's sums are freed before the next are made.
    assert model is not None
    statistics, slopes, means = zip(*parts, strict=True)
    fit = None
    if with_slopes:
        landmarks = tiles.frame.centre + tiles.frame.unit * tiles.landmarks.positions.T
        blend = tiles.nearest, tiles.shares, groups.members.order
        joined = Slopes.join(slopes), LandmarkMeans.join(means)
        fit = LocalFit(matrix.backend, tiles.frame.unit, landmarks, *joined, *blend)
    n_copies = matrix.n_cells - int(model.tree.counts[-1])
    return Answers(Statistics._make(map(np.concatenate, zip(*statistics, strict=True))), n_copies, fit)


class _Model:
    """All that the tiles settle without any gene."""

    def __init__(self, tiles: Tiles, moments: np.ndarray, backend: Backend) -> None:
        self._landmarks, self._backend, self._n_dims = tiles.landmarks, backend, tiles.positions.shape[1]
        self.tree = measure_tree(tiles.landmarks, moments)
        self._tree_on_backend = Tree._make(move(part, backend.xp) for part in self.tree)
        self._test = ShuffleTest(self.tree)

    @cached_property
    def _windows(self) -> Windows:
        windows = lay_windows(self._landmarks, self.tree, 0, np.zeros(self._n_dims))
        return Windows._make(move(part, self._backend.xp) for part in windows)

    def answer(
        self, sums: Sums, genes: slice, with_slopes: bool
    ) -> tuple[Statistics, Slopes | None, LandmarkMeans | None]:
        backend, xp, n_genes = self._backend, self._backend.xp, genes.stop - genes.start
        precision, weights = xp.zeros((0, 0), np.float32), move(self._test.weights, xp)
        summary = Summary.of_rows(
            to_host(backend.summarise(sums, self._tree_on_backend, self._n_dims, precision, weights))
        )
        varies, p_values = is_varying(summary, self.tree.counts[-1]), self._test.p_values(summary)
        statistics = Statistics._make(part[:n_genes] for part in (summary.mean, summary.variance, varies, p_values))
        if not with_slopes:
            return statistics, None, None

        has_slope = to_host(
            backend.fit_slopes(sums, self._tree_on_backend, self._windows, move(strictness(p_values), xp))
        )
        linear, planes = exactly_linear(self.tree, summary, varies)
        if linear.any():
            sums.cross[:, : self._n_dims, move(np.flatnonzero(linear), xp)] = move(planes[:, linear], xp, np.float32)
        sloped, patterned = (
            np.flatnonzero(has_slope | linear),
            np.flatnonzero(has_slope | linear | (p_values < _PATTERN_LEVEL)),
        )
        slopes = Slopes(genes.start + sloped, xp.take(sums.cross, move(sloped, xp), axis=2)[:, : self._n_dims])
        return (
            statistics,
            slopes,
            LandmarkMeans.of(genes.start + patterned, xp.take(sums.mean, move(patterned, xp), axis=1)),
        )
