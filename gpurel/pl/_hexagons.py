"""Hexagonal bins, coloured by relevance and faded by their number of cells."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import EngFormatter

from .._checks import check_count
from .._relevance.bins import hex_bins
from ._colors import RELEVANCE_CMAP, color_scale
from ._figure import INK, SMALL, colorbar_axes, percent, style_axes
from ._plane import Plane

_MIN_ALPHA = 0.25
"""The opacity of a hexagon with one cell."""
_MAX_VECTORS = 1500
"""More hexagons than this are rasterised."""


class Hexagons:
    """One set of bins and scales for all the panels of a figure."""

    def __init__(
        self, plane: Plane, gridsize: int | None, cmap: Any = None, vmax: float = 1, n_groups: int = 1
    ) -> None:
        if not 0 < vmax <= 1:
            raise ValueError(f"vmax is a share of cells, above 0 and up to 1, not {vmax!r}.")
        if gridsize is None:
            gridsize = int(plane.zoom * np.clip(2.9 * len(plane.xy) ** 0.25, 18, 40))
        self._plane, self._bins = plane, hex_bins(plane.xy[plane.placed], check_count("gridsize", gridsize, 2, 500))
        self._colors = color_scale(cmap or RELEVANCE_CMAP, 0, vmax)
        self._opaque_count = max(2, _one_digit(np.quantile(self._bins.counts(), 0.75) / n_groups))

    def draw(self, ax: Axes, relevant: np.ndarray, cells: Any = slice(None)) -> None:
        """Show the share of these cells that are `relevant`. Bins that hold only other cells are outlined."""
        chosen = np.zeros(len(relevant), bool)
        chosen[cells] = True
        relevant, cells = relevant[self._plane.placed], chosen[self._plane.placed]
        counts, corners = self._bins.counts(cells), self._bins.corners()
        filled = counts > 0
        faces = self._faded(self._bins.means(relevant, cells)[filled], counts[filled])
        style: dict[str, Any] = {"linewidths": 0.3, "rasterized": len(counts) > _MAX_VECTORS}
        ax.add_collection(PolyCollection(list(corners[filled]), facecolors=faces, edgecolors="white", **style))
        if not filled.all():
            ax.add_collection(PolyCollection(list(corners[~filled]), facecolors="none", edgecolors="#dddddd", **style))
        self._plane.frame(ax, named=False)
        # Widen the view, because the outer hexagons extend beyond the cells.
        ends = np.vstack([*self._plane.bounds, *corners])
        ax.set(xlim=(ends[:, 0].min(), ends[:, 0].max()), ylim=(ends[:, 1].min(), ends[:, 1].max()))
        ax.yaxis.set_inverted(self._plane.y_down)

    def draw_legend(self, ax: Axes) -> None:
        """Draw a two-way colour bar beside the axes, with relevance on its y axis and the number of cells on its x."""
        counts = np.unique([1, _one_digit(np.sqrt(self._opaque_count)), self._opaque_count])
        _, vmax = self._colors.get_clim()
        bar = colorbar_axes(ax, 0.45, lift=0.15)
        faces = self._faded(*np.meshgrid(np.linspace(0, vmax, 64), counts, indexing="ij"))
        bar.imshow(
            faces, extent=(-0.5, len(counts) - 0.5, 0, vmax), origin="lower", aspect="auto", interpolation="none"
        )
        style_axes(bar, spines=())
        names = list(map(EngFormatter(sep=""), counts))
        bar.set_xticks(range(len(counts)), [*names[:-1], f"≥{names[-1]}"], rotation=90)
        bar.set_xlabel("Cells", fontsize=SMALL, color=INK, labelpad=2)
        bar.yaxis.set(ticks=[0, vmax / 2, vmax], major_formatter=percent, ticks_position="right")
        bar.yaxis.set_label_position("right")
        bar.set_ylabel("Local relevance", fontsize=SMALL, color=INK)

    def _faded(self, shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
        colors = self._colors.to_rgba(shares)
        colors[..., 3] = _MIN_ALPHA + (1 - _MIN_ALPHA) * np.minimum(np.log(counts) / np.log(self._opaque_count), 1)
        return colors


def _one_digit(count: float) -> int:
    """Round to one significant digit, for the legend."""
    return int(float(f"{count:.1g}"))
