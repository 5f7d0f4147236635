"""A path as a line through its corners. It is small, so it stays on the host."""

from typing import Any

import numpy as np

from .._arrays import to_host

FARTHEST = 1e100
"""Squared distances stay finite up to here."""


def check_corners(path: Any, n_dims: int | None = None) -> np.ndarray:
    """A path as a float64 copy, corners × dims."""
    try:
        corners = to_host(path).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError("A path's points must be rows of numbers of equal length, as in [[0, 0], [1, 2]].") from error
    if corners.ndim == 1:
        corners = corners[:, None] if n_dims == 1 else corners[None]
    if corners.ndim != 2 or len(corners) < 2:
        raise ValueError(f"A path needs at least two points, one in each row, but its shape is {corners.shape}.")
    if n_dims is not None and corners.shape[1] != n_dims:
        raise ValueError(
            f"The path's points have {corners.shape[1]} coordinates, but the embedding has {n_dims} dimensions. "
            "Give one row per point, with one column per dimension."
        )
    if not (is_sound := np.abs(corners) < FARTHEST).all():
        bad = is_sound.all(axis=1).argmin()
        raise ValueError(f"Point {bad} of the path holds NaN, infinity or a huge number. Mend or drop that point.")
    if not arc_lengths(corners)[-1]:
        raise ValueError("The path has no length: all its points are the same. Draw a line through the cells.")
    return corners


def arc_lengths(corners: np.ndarray) -> np.ndarray:
    """How far along the line each corner is."""
    lengths = np.zeros(len(corners))
    np.sqrt(np.square(corners[1:] - corners[:-1]).sum(axis=1)).cumsum(out=lengths[1:])
    return lengths


def resample(corners: np.ndarray, n_points: int) -> np.ndarray:
    """Points × dims, evenly spaced by arc length, from the first corner to the last."""
    lengths = arc_lengths(corners)
    stations = np.arange(n_points) / max(n_points - 1, 1) * lengths[-1]
    return np.array([np.interp(stations, lengths, axis) for axis in corners.T]).T.copy()
