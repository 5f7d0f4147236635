"""How a path is ranked."""

from numbers import Real
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from .._checks import check_choice, check_count

Score: TypeAlias = Literal["trend", "fft", "autocorrelation"]
SCORES: tuple[Score, ...] = get_args(Score)
MIN_POINTS = 4


class Settings(NamedTuple):
    score: Score = "trend"
    n_points: int = 512
    lag: int = 22
    width: float | None = None

    def updated(self, **given: Any) -> Self:
        """With those of the `given` settings that are not None, checked."""
        score, n_points, lag, width = self._replace(**{name: v for name, v in given.items() if v is not None})
        check_choice("score", score, SCORES)
        n_points, lag = check_count("n_points", n_points, MIN_POINTS), check_count("lag", lag, 1)
        if score == "autocorrelation" and lag >= n_points:
            raise ValueError(f"lag must be less than n_points, but they are {lag} and {n_points}. Try its square root.")
        if width is not None and not _is_distance(width):
            raise ValueError(f"width must be a positive distance in the embedding's units, or None, not {width!r}.")
        return type(self)(score, n_points, lag, None if width is None else float(width))


def _is_distance(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < np.inf
