"""A gene's derivatives as a field of arrows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ._figure import INK
from ._plane import Plane

_CELLS_PER_ARROW = 64
_SHORTEST = 0.1
"""Arrows below this share of the full length are left out, because they would look like dots."""


class ArrowGrid:
    """A square grid with one arrow in each occupied square: the mean derivative of a sample of its cells."""

    cells: np.ndarray
    """The sorted indices of the sampled cells. `arrows` and `draw` take the derivatives of these."""

    def __init__(self, plane: Plane, across: int) -> None:
        squares, _ = plane.squares(across)
        counts = np.bincount(squares)
        well_filled = counts >= 0.05 * np.median(counts[counts > 0])
        sampling_rates = well_filled * _CELLS_PER_ARROW / np.maximum(counts, 1)
        sample = np.flatnonzero(np.random.default_rng(0).random(len(squares)) < sampling_rates[squares])
        self.cells = np.arange(len(plane.xy))[plane.placed][sample]
        self._arrow = np.unique(squares[sample], return_inverse=True)[1]
        self._centres = self._means(plane.xy[self.cells])
        self._full_length = 1.15 * (plane.bounds[1] - plane.bounds[0]).max() / across
        self._dims = list(plane.dims)

    def arrows(self, derivatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The arrows' centres and their vectors from tail to head, both arrows × 2, from `cells` × dims derivatives.

        Length is proportional to slope, and is capped at the 95th percentile.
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
        # Angles are in data units, so that the arrows flip when the y axis points down.
        geometry: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "pivot": "middle", "units": "xy"}
        shape: dict[str, Any] = {"width": self._full_length / 9, "headwidth": 4, "headlength": 4, "headaxislength": 3.5}
        ink: dict[str, Any] = {"color": INK, "edgecolor": "white", "linewidth": 0.3, "zorder": 3}
        ax.quiver(*centres.T, *steps.T, **geometry, **shape, **ink)

    def _means(self, values: np.ndarray) -> np.ndarray:
        """Each arrow's mean of each column, ignoring NaN. It is 0 where all values are NaN."""
        sums, counts = (
            np.column_stack([np.bincount(self._arrow, column) for column in part.T])
            for part in (np.nan_to_num(values), ~np.isnan(values))
        )
        return sums / np.maximum(counts, 1)
