"""A gene's derivatives as a field of arrows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ._figure import INK
from ._plane import Plane

_CELLS_PER_ARROW = 64
_SHORTEST = 0.1
"""Of the full length: shorter arrows would be mere dots."""


class ArrowGrid:
    """One arrow for each square that holds cells: the mean derivative of a sample of them, at their centre."""

    cells: np.ndarray
    """The ascending cells whose derivatives `arrows` and `draw` need."""

    def __init__(self, plane: Plane, across: int) -> None:
        squares, _ = plane.squares(across)
        counts = np.bincount(squares)
        not_stray = counts >= 0.05 * np.median(counts[counts > 0])
        chances = not_stray * _CELLS_PER_ARROW / np.maximum(counts, 1)
        self.cells = np.flatnonzero(np.random.default_rng(0).random(len(squares)) < chances[squares])
        self._arrow = np.unique(squares[self.cells], return_inverse=True)[1]
        self._centres = self._means(plane.xy[self.cells])
        self._full_length = 1.15 * (plane.bounds[1] - plane.bounds[0]).max() / across
        self._dims = list(plane.dims)

    def arrows(self, derivatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Arrows × (x, y) of the centres, and of the steps from tail to head, for `cells` × dims derivatives.

        Length is in proportion to slope, up to that of the steepest twentieth.
        """
        slopes = np.zeros_like(self._centres)
        slopes[:, : len(self._dims)] = self._means(derivatives[:, self._dims])
        norms = np.hypot(*slopes.T)
        if not norms.any():
            return np.zeros((0, 2)), np.zeros((0, 2))
        steep = np.quantile(norms[norms > 0], 0.95)
        shown = norms >= _SHORTEST * steep
        return self._centres[shown], slopes[shown] * self._full_length / np.maximum(norms[shown, None], steep)

    def draw(self, ax: Axes, derivatives: np.ndarray) -> None:
        """Draw the `arrows` of these derivatives."""
        centres, steps = self.arrows(derivatives)
        if not len(centres):
            return
        # In data units, arrows turn with an axis that points down.
        geometry: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "pivot": "middle", "units": "xy"}
        shape: dict[str, Any] = {"width": self._full_length / 9, "headwidth": 4, "headlength": 4, "headaxislength": 3.5}
        ink: dict[str, Any] = {"color": INK, "edgecolor": "white", "linewidth": 0.3, "zorder": 3}
        ax.quiver(*centres.T, *steps.T, **geometry, **shape, **ink)

    def _means(self, values: np.ndarray) -> np.ndarray:
        """Arrows × columns, over the values that are defined; 0 where none is."""
        sums, counts = (
            np.column_stack([np.bincount(self._arrow, column) for column in part.T])
            for part in (np.nan_to_num(values), ~np.isnan(values))
        )
        return sums / np.maximum(counts, 1)
