"""From the user's arrays and a path to a ranking."""

import os
import warnings
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from .._arrays import Array, Container, move
from .._checks import check_choice, check_coords, check_count
from .._data import Matrix, Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from . import profiles
from .formats import SavedPath, load_path
from .line import check_corners, resample
from .locate import Locator
from .result import PathRanking
from .scores import SCORES, Score, autocorrelation, fft_score, harmonic_weights

MIN_POINTS = 4
MIN_CELLS = 3
"""Along fewer cells, every gene that varies has the same profile but for its scale."""

PATH_PARAMS = {
    "score": """"fft" is the mean of 1 / frequency, weighted by the magnitudes of a profile's Fourier transform.
        "autocorrelation" is the profile's correlation with itself, `lag` points on.""",
    "n_points": "At how many evenly spaced points the path is sampled. Each takes the values of its nearest cell.",
    "lag": 'For "autocorrelation": less than `n_points`.',
    "width": """Average all cells within this distance of the path instead, each at its nearest point. A point that gets
        no cell keeps its nearest one.""",
}


@doc_params(**SHARED, **PATH_PARAMS)
def path_ranking(
    X: Container | Matrix,
    coords: Any,
    path: Any,
    score: Score = "fft",
    n_points: int = 512,
    lag: int = 22,
    width: float | None = None,
    backend: BackendName = "auto",
    *,
    normalize: Normalize = False,
) -> PathRanking:
    """Rank genes by how slowly they vary along a path through an embedding, as SlowMoMan does.

    Only the rows of X that lie on the path are read. To rank many paths on the same data, use a `PathRanker`.
    There is a warning if one cell is nearest to a quarter of the path, or if a third of it is far from all cells.

    Parameters
    ----------
    {X, coords}
    path
        Corners × dimensions, in the units of `coords`; or what `gpurel.path.load_path` reads: a saved path, or one
        exported by SlowMoMan. `gpurel.path.path_through` makes a path through clusters.
    {score, n_points, lag, width, backend, normalize}

    Returns
    -------
    A `PathRanking`, with each gene's `scores`, their `order`, and `profiles` on request.

    Examples
    --------
    >>> import gpurel
    >>> data = gpurel.datasets.branching(3000, 500)
    >>> cells = (data.branch == 0).nonzero()[0]
    >>> path = data.coords[cells[data.time[cells].argsort()][::100]]
    >>> ranking = gpurel.path_ranking(data.X, data.coords, path, backend="cpu")
    >>> ranking.order[0] in data.drivers
    True
    >>> ranking.profiles(ranking.order[:3]).shape
    (512, 3)
    """
    ranking = PathRanker(X, coords, backend, index=False, normalize=normalize).rank(path, score, n_points, lag, width)
    if caution := ranking.caution:
        warnings.warn(caution, stacklevel=2)
    return ranking


class PathRanker:
    """Data that are prepared for ranking many paths. Do not change X while it is in use.

    Parameters
    ----------
    X, coords, backend, normalize
        As for `path_ranking`.
    index
        Whether to spend time and memory now so that a ranking takes about as long for any number of cells: on a
        search tree, and on a CSR copy of a CSC matrix in memory.
    """

    def __init__(
        self,
        X: Container | Matrix,
        coords: Any,
        backend: BackendName = "auto",
        *,
        index: bool = True,
        normalize: Normalize = False,
    ) -> None:
        matrix = Matrix.of(X, normalize, backend)
        self._locator = Locator(check_coords(coords, matrix.n_cells, matrix.backend.xp), matrix.backend, index)
        self._matrix = matrix.indexed_by_cell() if index else matrix

    def rank(
        self, path: Any, score: Score = "fft", n_points: int = 512, lag: int = 22, width: float | None = None
    ) -> PathRanking:
        """Rank the genes along a path, as `path_ranking` does. This gives no warning: see the result's `caution`."""
        _check_settings(score, n_points, lag, width)
        locator, xp = self._locator, self._matrix.backend.xp
        if isinstance(path, str | os.PathLike):
            path = load_path(path, locator.bounds)
        corners = check_corners(path.points if isinstance(path, SavedPath) else path, len(locator.coords))
        points = resample(corners, n_points)
        self._require_near(np.linalg.norm(points - points.clip(*locator.bounds), axis=1))
        points = move(points.T, xp)
        cells, distances = locator.nearest_cells(points)
        self._require_near(move(distances, np))

        corridor = None if width is None else locator.corridor(points, width)
        values = profiles.of_cells(self._matrix, cells) if corridor is None else self._average(cells, *corridor)
        if corridor is None:
            _require_cells(values.rows.n_cells)
        if score == "fft":
            scores, varies = values.measure(partial(fft_score, weights=move(harmonic_weights(n_points), xp)))
        else:
            scores, varies = values.measure(partial(autocorrelation, lag=lag))
        return PathRanking(
            score, lag, width, corners, points.T, cells, distances, scores, varies > 0, values, corridor, locator.far
        )

    def _average(self, nearest: Array, cells: Array, points: Array) -> profiles.Profiles:
        xp = self._matrix.backend.xp
        if not len(cells):
            raise ValueError("No cell lies within `width` of the path. Raise it; its units are those of the embedding.")
        empty = xp.flatnonzero(xp.bincount(points, minlength=len(nearest)) == 0)
        # The corridor's cells are distinct, so its first few tell whether there are enough.
        _require_cells(len(xp.unique(xp.concatenate([cells[:MIN_CELLS], nearest[empty]]))))
        cells, points = xp.concatenate([cells, nearest[empty]]), xp.concatenate([points, empty])
        return profiles.of_groups(self._matrix, cells, points, len(nearest))

    def _require_near(self, distances: np.ndarray) -> None:
        """Refuse a path that never comes near the cells, or that runs mostly outside of them."""
        locator = self._locator
        shares = distances / locator.diagonal
        if shares.min() > max(0.05, locator.spacing / 2) or np.median(shares) > 0.5 or shares.max() > 1e6:
            spans = " × ".join(f"[{low:.6g}, {high:.6g}]" for low, high in locator.bounds.T)
            raise ValueError(
                f"The path lies far from the cells, which span {spans}. Draw it through them, or check that it was "
                "made for this embedding."
            )


def _require_cells(n_cells: int) -> None:
    if n_cells < MIN_CELLS:
        raise ValueError(
            f"The path meets too few cells to rank genes: {n_cells}, where {MIN_CELLS} are the least. "
            "Draw a longer path, through the cells."
        )


def _check_settings(score: Score, n_points: int, lag: int, width: Any) -> None:
    check_choice("score", score, SCORES)
    check_count("n_points", n_points, MIN_POINTS)
    check_count("lag", lag, 1)
    if score == "autocorrelation" and lag >= n_points:
        raise ValueError(f"lag must be less than n_points, but they are {lag} and {n_points}. Try its square root.")
    if width is not None and (isinstance(width, bool) or not isinstance(width, Real) or not 0 < float(width) < np.inf):
        raise ValueError(f"width must be a positive distance in the embedding's units, or None, not {width!r}.")
