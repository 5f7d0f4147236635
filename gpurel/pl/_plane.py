"""The two dimensions of an embedding that a plot shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from .._arrays import column_bounds
from .._checks import check_count
from ._figure import MUTED, SMALL, VERBATIM, style_axes

_MARGIN = 0.05
_JITTER_SEED = 1
"""Differs from the seed with which plots sample cells. Otherwise the sample would depend on the jitter."""
_STRIP_HEIGHT = 0.3
"""A one-dimensional embedding is drawn as a strip, whose height is this share of its length."""


@dataclass(frozen=True, eq=False)
class Plane:
    """Where each cell is drawn. Both axes have one scale, so directions and hexagons are not distorted."""

    xy: np.ndarray
    """Cells × 2."""
    names: tuple[str, ...] = ("", "")
    dims: tuple[int, ...] = (0, 1)
    """The columns of the embedding that are shown. With only one, y is random and means nothing."""
    y_down: bool = False

    @classmethod
    def of(
        cls, coords: np.ndarray, names: Sequence[str], dimensions: Sequence[int] | None = None, y_down: bool = False
    ) -> "Plane":
        """Choose `dimensions`, by default the first two, from cells × dims coordinates with a name for each column."""
        n_dims = coords.shape[1]
        chosen = range(min(n_dims, 2)) if dimensions is None else np.ravel(dimensions).tolist()
        dims = tuple(check_count("Each of dimensions", dim, 0, n_dims - 1) for dim in chosen)
        if len(dims) not in (1, 2) or len(set(dims)) < len(dims):
            raise ValueError(f"dimensions must be one or two different numbers, such as (0, 1), not {dimensions!r}.")
        xy = coords[:, list(dims)].astype(np.float64)
        if len(dims) == 1:
            xy = np.column_stack([xy, np.random.default_rng(_JITTER_SEED).random(len(xy)) * _STRIP_HEIGHT * np.ptp(xy)])
        return cls(xy, tuple(names[dim] for dim in dims), dims, y_down)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest corner of the view. A very narrow view is widened."""
        low, high = column_bounds(self.xy)
        longest = (high - low).max() or 1.0
        half = np.maximum(high - low, _STRIP_HEIGHT * longest) / 2 + _MARGIN * longest
        return (low + high) / 2 - half, (low + high) / 2 + half

    def size(self, side: float) -> tuple[float, float]:
        """A panel's width and height in inches: about the area of a square with this side, plus room for a title."""
        width, height = self.bounds[1] - self.bounds[0]
        stretch = float(np.clip(np.sqrt(width / height), 0.8, 1.35))
        return side * stretch, side / stretch + 0.25

    def squares(self, across: int, cells: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, tuple[int, int]]:
        """Each cell's flat index in a grid over the view with `across` squares on its longer side, and its shape."""
        low, high = self.bounds
        shape = np.ceil(across * (high - low) / (high - low).max()).astype(int)
        column, row = (((self.xy[cells, i] - low[i]) * (shape[i] / (high - low)[i])).astype(np.intp) for i in (0, 1))
        return row * shape[0] + column, (int(shape[1]), int(shape[0]))

    def frame(self, ax: Axes, named: bool = True) -> None:
        """Set the limits, without ticks, as an embedding has no units. Axes that are not `named` get a box instead."""
        (left, bottom), (right, top) = self.bounds
        ax.set(xlim=(left, right), ylim=(top, bottom) if self.y_down else (bottom, top), xticks=[], yticks=[])
        ax.set_aspect("equal", adjustable="box")
        style_axes(ax, spines=("bottom", "left")[: len(self.dims)] if named else list(ax.spines))
        if not named:
            ax.spines[:].set_color("#e0e0e0")
        for axis, name in zip((ax.xaxis, ax.yaxis), self.names if named else (), strict=False):
            axis.set_label_text(name, fontsize=SMALL, color=MUTED, **VERBATIM)
