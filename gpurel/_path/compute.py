"""From the user's arrays and a path to a ranking or a comparison."""

import os
import warnings
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from .._arrays import Container, on_device
from .._checks import check_count
from .._data import Matrix, Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._messages import say
from .._sums import CovariateTable, Depth, check_covariates, typical_depth
from .arms import Arms
from .axis import FEWEST_CELLS, Axis
from .comparison import PathComparison, compare
from .formats import SavedPath, load_path
from .labels import Labels
from .means import Adjustment
from .placing import Placer
from .result import PathRanking, TrendRanking
from .settings import Score, Settings
from .sheet import Sheet
from .slowmoman import ProfileRanking
from .trends import TrendFit

PATH_PARAMS = {
    "score": """"trend", the default, is the share of a gene's variance that a smooth curve through the path's cells
        explains. SlowMoMan's scores take one cell at each point: "fft" is the mean of 1 / frequency, weighted by the
        magnitudes of that profile's Fourier transform, and "autocorrelation" its correlation with itself, `lag` points
        on. A saved path brings its own default for this and the next three.""",
    "n_points": "At how many evenly spaced points the profiles are given. 512 by default.",
    "lag": 'For "autocorrelation": less than `n_points`. 22 by default.',
    "width": """How far from the path its cells may lie, in the units of the embedding. A trend chooses that itself, and
        takes clusters whole. SlowMoMan's scores then average the cells at each point.""",
}


@doc_params(**SHARED, **PATH_PARAMS)
def path_ranking(
    X: Container | Matrix,
    coords: Any,
    path: Any = None,
    score: Score | None = None,
    n_points: int | None = None,
    lag: int | None = None,
    width: float | None = None,
    backend: BackendName = "auto",
    *,
    groupby: Any = None,
    cells: Any = None,
    normalize: Normalize = False,
    covariates: CovariateTable = None,
    depth: Depth = "auto",
    independent: bool = False,
    library_key: Any = None,
) -> PathRanking:
    """Rank genes by how closely they follow a path through an embedding, or a pseudotime.

    To rank many paths on the same data, use a `PathRanker`. There is a warning if much of the path misses the cells.

    Parameters
    ----------
    {X}
    coords
        The embedding, cells × 1 to 10 dimensions; or a pseudotime. Cells with NaN or infinity are left out.
    path
        Corners × dimensions, in the units of `coords`; what `gpurel.path.load_path` reads; with `groupby`, the
        clusters to pass through; or None for a pseudotime.
    {score, n_points, lag, width, backend}
    groupby
        Each cell's cluster.
    cells
        Only these cells, such as one lineage or one section: a mask or indices.
    {normalize, covariates, depth, independent, library_key}

    Returns
    -------
    A `PathRanking`, with each gene's `scores`, their `order`, and `profiles` on request. A trend also has `effects`,
    `onsets`, `p_values`, `fdr` and `errors`.

    Examples
    --------
    >>> import gpurel
    >>> data = gpurel.datasets.branching(3000, 500)
    >>> ranking = gpurel.path_ranking(data.X, data.coords, [[0, 0], [-1.4, 4.7], [-2, 8]], backend="cpu")
    >>> ranking.order[0] in data.drivers
    True
    >>> ranking.profiles(ranking.order[:3]).shape
    (512, 3)
    >>> by_time = gpurel.path_ranking(data.X, data.time, cells=data.branch == 0, backend="cpu")
    >>> bool(by_time.fdr[by_time.order[0]] < 0.001)
    True
    """
    fitting: dict[str, Any] = {"covariates": covariates, "depth": depth, "independent": independent}
    ranker = PathRanker(
        X, coords, backend, index=False, cells=cells, normalize=normalize, library_key=library_key, **fitting
    )
    ranking = ranker.rank(path, score, n_points, lag, width, groupby=groupby)
    if caution := ranking.caution:
        warnings.warn(caution, stacklevel=2)
    return ranking


@doc_params(**SHARED, **PATH_PARAMS)
def compare_paths(
    X: Container | Matrix,
    coords: Any,
    path: Any = None,
    other: Any = None,
    *,
    condition: Any = None,
    groups: Any = None,
    sample_key: Any = None,
    groupby: Any = None,
    cells: Any = None,
    width: float | None = None,
    normalize: Normalize = False,
    covariates: CovariateTable = None,
    depth: Depth = "auto",
    independent: bool = False,
    library_key: Any = None,
    backend: BackendName = "auto",
) -> PathComparison:
    """Find the genes that part ways between two branches, or between two conditions along one path, and where.

    Parameters
    ----------
    {X}
    coords, path, groupby, cells
        As for `gpurel.path_ranking`.
    other
        The second branch, in the form of `path`. If `coords` is a pseudotime, the second branch's pseudotime.
    condition
        In place of `other`: each cell's condition or lineage.
    groups
        The two conditions to compare, the reference first; or names for the two branches.
    sample_key
        Each cell's sample. Samples are then the unit of the test, as they must be for a claim about conditions.
    {width, normalize, covariates, depth, independent, library_key, backend}

    Returns
    -------
    A `PathComparison`, with each gene's `effects`, `onsets`, `p_values` and `fdr`, and their `order`.

    Examples
    --------
    >>> import gpurel
    >>> data = gpurel.datasets.branching(3000, 500)
    >>> found = gpurel.path.compare_paths(data.X, data.time, condition=data.branch, groups=[0, 1], backend="cpu")
    >>> found.order[0] in data.drivers[data.driver_branch < 2]
    True
    """
    fitting: dict[str, Any] = {"covariates": covariates, "depth": depth, "independent": independent}
    ranker = PathRanker(
        X, coords, backend, index=False, cells=cells, normalize=normalize, library_key=library_key, **fitting
    )
    return ranker.compare(
        path, other, condition=condition, groups=groups, sample_key=sample_key, groupby=groupby, width=width
    )


class PathRanker:
    """Data that are prepared for ranking many paths. Do not change X while it is in use.

    Parameters
    ----------
    X, coords, backend, cells, normalize, covariates, depth, independent, library_key
        As for `path_ranking`.
    index
        Whether to spend time and memory so that a ranking takes about as long for any number of cells: on a CSR copy
        of a CSC matrix in memory, and for SlowMoMan's scores on a search tree.
    """

    def __init__(
        self,
        X: Container | Matrix,
        coords: Any,
        backend: BackendName = "auto",
        *,
        index: bool = True,
        cells: Any = None,
        normalize: Normalize = False,
        covariates: CovariateTable = None,
        depth: Depth = "auto",
        independent: bool = False,
        library_key: Any = None,
    ) -> None:
        matrix = Matrix.of(X, normalize, backend)
        self._sections = None if library_key is None else Labels.of(library_key, matrix.n_cells, "library_key")
        self._coords, self._cells, self._index = coords, cells, index
        self._covariates, self._has_covariates = check_covariates(covariates, matrix.n_cells), covariates is not None
        self._depth, self._independent = depth, independent
        self._matrix = matrix.indexed_by_cell() if index else matrix
        self._placers: dict[ModuleType, Placer] = {}
        if index:
            self._placer(np)

    def rank(
        self,
        path: Any = None,
        score: Score | None = None,
        n_points: int | None = None,
        lag: int | None = None,
        width: float | None = None,
        *,
        groupby: Any = None,
        max_cells: int | None = None,
    ) -> PathRanking:
        """Rank the genes along a path, as `path_ranking` does. This gives no warning: see the result's `caution`.

        With `max_cells`, the trend along a drawn path rests on a sample of at most so many of the cells near it. A few
        thousand are quick enough to follow a pen.
        """
        path, saved, section = self._opened(path)
        settings = saved.updated(score=score, n_points=n_points, lag=lag, width=width)
        if settings.score != "trend":
            if self._has_covariates:
                raise ValueError(f'score="{settings.score}" cannot fit covariates. Leave them out, or use "trend".')
            placer = self._placer(self._matrix.backend.xp if on_device(self._coords) else np)
            corners, sheet = placer.within(section).line(path, groupby)
            return ProfileRanking(settings, corners, self._matrix, sheet, self._index)
        max_cells = None if max_cells is None else check_count("max_cells", max_cells, FEWEST_CELLS)
        placer = self._trend_placer(path, groupby) if max_cells is None else self._placer(np)
        placed = placer.within(section).place(path, groupby, settings.width, max_cells)
        fit = TrendFit.of(self._matrix, placed, self._adjustment)
        if max_cells is None:
            _say_if_confounded(fit.means.is_confounded)
        return TrendRanking(settings, placed, fit, self._matrix.backend)

    def compare(
        self,
        path: Any = None,
        other: Any = None,
        *,
        condition: Any = None,
        groups: Any = None,
        sample_key: Any = None,
        groupby: Any = None,
        width: float | None = None,
    ) -> PathComparison:
        """Compare two branches, or two conditions along one path, as `compare_paths` does."""
        if (other is None) == (condition is None):
            raise ValueError("Give either `other`, a second path, or `condition`, which splits the cells of one path.")
        n_cells = self._matrix.n_cells
        samples = None if sample_key is None else Labels.of(sample_key, n_cells, "sample_key")

        def axis_of(given: Any, placer: Placer) -> Axis:
            given, saved, section = self._opened(given)
            return placer.within(section).place(given, groupby, saved.updated(width=width).width).axis

        placer = self._trend_placer(path, groupby)
        first = axis_of(path, placer)
        if condition is not None:
            arms = Arms.of_conditions(first, Labels.of(condition, n_cells, "condition"), groups)
        else:
            second = axis_of(None, self._placer_on(other, np)) if path is None else axis_of(other, placer)
            arms = Arms.of_branches(first, second, groups)
        found = compare(self._matrix, arms, self._adjustment, samples)
        if sample_key is None:
            _say_if_confounded(found.is_confounded)
        return found

    def _opened(self, path: Any) -> tuple[Any, Settings, str | None]:
        """A path, read if it is saved, and the settings and the section that it brings."""
        if isinstance(path, str | os.PathLike):
            path = load_path(path, self._coords)
        if not isinstance(path, SavedPath):
            return path, Settings(), None
        path.check_embedding(self._coords)
        return path.points, Settings().updated(**path.settings), path.section

    @cached_property
    def _adjustment(self) -> Adjustment:
        matrix = self._matrix
        depth = typical_depth(matrix, self._depth)
        return Adjustment(self._covariates, depth, bool(self._independent), matrix.n_cells, matrix.n_embedded)

    def _trend_placer(self, path: Any, groupby: Any) -> Placer:
        """Projecting all cells onto a drawn path is work for the backend. Other axes are laid on the host."""
        is_drawn = path is not None and groupby is None and self._sections is None
        return self._placer(self._matrix.backend.xp if is_drawn else np)

    def _placer(self, xp: ModuleType) -> Placer:
        if xp not in self._placers:
            self._placers[xp] = self._placer_on(self._coords, xp)
        return self._placers[xp]

    def _placer_on(self, coords: Any, xp: ModuleType) -> Placer:
        n_cells = self._matrix.n_cells
        return Placer(Sheet.of(coords, n_cells, self._cells, xp), n_cells, self._sections)


def _say_if_confounded(is_confounded: bool) -> None:
    if is_confounded:
        say("A covariate follows the path or the groups too closely to be told from them, so it is not adjusted for.")
