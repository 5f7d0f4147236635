"""The panels of the path plots: the path itself, genes' profiles, and their heat map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from .._arrays import to_host
from .._path.line import resample
from .._path.result import Members
from .._path.scores import smoothing_windows
from ._cells import draw_categories
from ._colors import CellLabels, color_scale, distinct_colors
from ._figure import INK, MUTED, NORMAL, SMALL, add_colorbar, dot_legend, name_ticks, set_title, style_axes
from ._plane import Plane

POSITION = "Position along the path"
MAX_NAMED_ROWS = 100
_OFF_PATH_TINT = 0.5
"""How much of their colour the cells off the path keep."""
_MAX_OUTLINED = 1500
"""More outlines would hide the cells, so a wide corridor shows an even sample."""


def outlined(members: Members) -> Members:
    """The sample of a path's cells that get an outline, as NumPy arrays."""
    step = 1 + (len(members.cells) - 1) // _MAX_OUTLINED
    return Members(*(to_host(part)[::step] for part in members))


def draw_path(
    ax: Axes,
    plane: Plane,
    corners: np.ndarray,
    members: Members,
    labelled: CellLabels | None = None,
    size: float | None = None,
) -> None:
    """The path over all cells. Its `members` are outlined, and coloured by position unless cells are `labelled`."""
    cells, positions = outlined(members)
    if labelled is None:
        draw_categories(ax, plane, np.full(len(plane.xy), -1), [], size)
        scale = color_scale("viridis", 0, 1)
        fill = scale.to_rgba(positions)
        add_colorbar(ax, scale, POSITION, ticks=[0, 0.5, 1])
    else:
        codes, names, colors = labelled
        draw_categories(ax, plane, codes, 1 - _OFF_PATH_TINT * (1 - to_rgba_array(colors)), size)
        fill = np.append(colors, "#ffffff")[codes[cells]]
        dot_legend(ax, names, colors)
    area = size or (20 if len(cells) <= 300 else 11)
    x, y = plane.xy[cells].T
    ax.scatter(x, y, s=area, c=fill, edgecolors=INK, linewidths=0.45, rasterized=True, zorder=2)

    line = resample(corners, 2000)[:, list(plane.dims)]
    if len(plane.dims) == 1:
        line = np.column_stack([line, np.full(len(line), plane.xy[:, 1].mean())])
    halo = [withStroke(linewidth=2.2, foreground="white")]
    ax.plot(*line.T, color=INK, linewidth=1, path_effects=halo, zorder=3)
    ax.plot(*line[0], marker="o", markersize=6, color=INK, markeredgecolor="white", zorder=4)
    head = {"arrowstyle": "-|>", "mutation_scale": 17, "fc": INK, "ec": "white", "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", line[-1], line[-6], arrowprops=head, zorder=4, in_layout=False)
    plane.frame(ax)


class ProfilePanels:
    """Some genes' values along the path.

    Parameters
    ----------
    table
        A row for each of them, with the columns gene, score and peak.
    values
        Points × those genes.
    """

    def __init__(self, table: pd.DataFrame, values: np.ndarray) -> None:
        self._table, self._values = table, values.astype(np.float64)
        self._smooth = smoothing_windows(len(self._values)) @ self._values

    def draw_lines(self, axes: list[Axes]) -> None:
        """Draw one gene in each of the axes: the values that were scored, and a smoothed line."""
        (color,) = distinct_colors(1)
        lowest = min(ax.get_position(original=True).y0 for ax in axes)
        for column, (ax, row) in enumerate(zip(axes, self._table.itertuples(), strict=False)):
            values, smooth = self._values[:, column], self._smooth[:, column]
            ax.plot(np.linspace(0, 1, len(values)), values, drawstyle="steps-mid", color="#b4b4b4", linewidth=0.6)
            ax.plot(np.linspace(0, 1, len(smooth)), smooth, color=color, linewidth=1.8)
            ax.yaxis.set_major_locator(MaxNLocator(3))
            _position_axis(ax, labelled=np.isclose(ax.get_position(original=True).y0, lowest))
            style_axes(ax)
            set_title(ax, f"{row.gene} ({row.score:.3f})")
        axes[0].set_ylabel("Expression", fontsize=SMALL, color=INK)

    def draw_heat_map(self, ax: Axes, cmap: Any) -> None:
        """Draw one row for each gene, smoothed and scaled to its own range, with the earliest peak on top."""
        order = np.argsort(self._table["peak"].to_numpy(), kind="stable")
        rows, varies = self._smooth.T[order], np.ptp(self._values, axis=0)[order, None] > 0
        spans = np.ptp(rows, axis=1, keepdims=True)
        rows = np.divide(rows - rows.min(axis=1, keepdims=True), spans, np.zeros_like(rows), where=varies & (spans > 0))
        scale, extent = color_scale(cmap, 0, 1), (0, 1, len(rows) - 0.5, -0.5)
        ax.imshow(rows, cmap=scale.cmap, vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="nearest")
        style_axes(ax, spines=())
        _position_axis(ax)
        if len(rows) <= MAX_NAMED_ROWS:
            name_ticks(ax.yaxis, list(self._table["gene"].iloc[order]))
        else:
            ax.set_yticks([])
            ax.set_ylabel(f"{len(rows):,} genes", fontsize=NORMAL, color=MUTED)
        add_colorbar(ax, scale, "Smoothed expression").set_ticks([0, 1], labels=["low", "high"])


def _position_axis(ax: Axes, labelled: Any = True) -> None:
    ax.set_xlim(0, 1)
    ax.set_xticks([0, 0.5, 1], labels=["start", "0.5", "end"])
    ax.set_xlabel(POSITION if labelled else "", fontsize=SMALL, color=INK)
