"""The two dimensions of an embedding that a plot shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._arrays import column_bounds
from .._checks import check_count
from ._figure import MUTED, SMALL, VERBATIM, points_across, style_axes
from ._sections import SectionGrid
from ._text import shortened

_MARGIN = 0.05
_JITTER_SEED = 1
"""Differs from the seed with which plots sample cells. Otherwise the sample would depend on the jitter."""
_STRIP_HEIGHT = 0.3
"""A one-dimensional embedding is drawn as a strip, whose height is this share of its length."""


@dataclass(frozen=True, eq=False)
class Plane:
    """Where each cell is drawn. Both axes have one scale, so directions and hexagons are not distorted."""

    xy: np.ndarray
    """Cells × 2; NaN for a cell that has no place."""
    names: tuple[str, ...] = ("", "")
    dims: tuple[int, ...] = (0, 1)
    """The columns of the embedding that are shown. With only one, y is random and means nothing."""
    y_down: bool = False
    grid: SectionGrid | None = None
    """Where the sections lie, if there are several."""
    islands: np.ndarray | None = None
    """Per cell: the number of its island, if that is known. Labels keep off other islands."""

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
            height = _STRIP_HEIGHT * (np.nanmax(xy) - np.nanmin(xy))
            xy = np.column_stack([xy, np.random.default_rng(_JITTER_SEED).random(len(xy)) * height])
        return cls(xy, tuple(names[dim] for dim in dims), dims, y_down)

    def side_by_side(self, sections: pd.Categorical) -> "Plane":
        """With each cell's section moved to a place of its own."""
        shown = pd.Categorical.from_codes(np.where(np.isnan(self.xy[:, 0]), -1, sections.codes), dtype=sections.dtype)
        shown = shown.remove_unused_categories()
        grid = SectionGrid.of(self.xy, shown, self.y_down)
        return replace(self, xy=grid.moved(self.xy, shown.codes), grid=grid)

    @cached_property
    def placed(self) -> np.ndarray | slice:
        """Selects the cells that have a place."""
        is_missing = np.isnan(self.xy[:, 0] + self.xy[:, 1])
        return np.flatnonzero(~is_missing) if is_missing.any() else slice(None)

    @property
    def zoom(self) -> float:
        """By how much to enlarge a panel, or refine its bins, so that each of several sections stays readable."""
        return 1 if self.grid is None else min(len(self.grid.names) ** 0.3, 2)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest corner of the view. A very narrow view is widened."""
        low, high = column_bounds(self.xy[self.placed])
        if self.grid is not None:
            above = self.grid.name_places - [0, (0.1 if self.y_down else -0.1) * self.grid.size[1]]
            low, high = column_bounds(np.vstack([low, high, above]))
        longest = (high - low).max() or 1.0
        half = np.maximum(high - low, _STRIP_HEIGHT * longest) / 2 + _MARGIN * longest
        return (low + high) / 2 - half, (low + high) / 2 + half

    def size(self, side: float) -> tuple[float, float]:
        """A panel's width and height in inches: about the area of a square with this side, plus room for a title."""
        width, height = self.bounds[1] - self.bounds[0]
        stretch = float(np.clip(np.sqrt(width / height), 0.8, 1.35))
        return self.zoom * side * stretch, self.zoom * side / stretch + 0.25

    def squares(self, across: int, step: int = 1) -> tuple[np.ndarray, tuple[int, int]]:
        """The flat index of every `step`-th placed cell in a grid over the view, and the grid's shape.

        It has `across` squares on its longer side.
        """
        return self.squares_of(self.xy[self.placed][::step], across)

    def squares_of(self, points: np.ndarray, across: int) -> tuple[np.ndarray, tuple[int, int]]:
        """The same for any points × 2 within the view."""
        low, high = self.bounds
        shape = np.ceil(across * (high - low) / (high - low).max()).astype(int)
        column, row = (((points[:, i] - low[i]) * (shape[i] / (high - low)[i])).astype(np.intp) for i in (0, 1))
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
        if self.grid is not None:
            self._name_sections(ax, self.grid)

    def _name_sections(self, ax: Axes, grid: SectionGrid) -> None:
        """Names are left out where the sections are too small for them."""
        room = points_across(ax) * grid.size / (self.bounds[1] - self.bounds[0])[0]
        if room.min() < 4 * SMALL:
            return
        for name, (x, y) in zip(grid.names, grid.name_places, strict=True):
            text = shortened(name, int(room[0] / (0.7 * SMALL)))
            ax.text(x, y, text, ha="center", va="bottom", fontsize=SMALL, color=MUTED, in_layout=False, **VERBATIM)
