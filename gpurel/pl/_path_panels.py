"""A path on the embedding, with its corridor and its cells."""

from typing import Any, cast

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke

from .._anndata import StoredPath, StoredPathComparison
from .._arrays import to_host
from .._path.corridor import OVERSHOOT, project
from .._path.line import arc_lengths, resample
from .._path.result import Members
from ._cells import draw_categories, draw_measure
from ._colors import CellLabels, CellValues, color_scale
from ._figure import INK, add_colorbar, dot_legend
from ._plane import Plane

POSITION = "Position along the path"
_OFF_PATH_TINT = 0.35
"""How much of their colour the cells off the path keep."""
_MAX_OUTLINED = 1500
"""More outlines would hide the cells, so a wide corridor shows an even sample."""
_N_SHADES = 64
_STEPS_PER_WIDTH, _MOST_STEPS = 8, 400
"""Of the grid on which a corridor is traced."""


def outlined(members: Members) -> Members:
    """The sample of a path's cells that get an outline, as NumPy arrays."""
    step = 1 + (len(members.cells) - 1) // _MAX_OUTLINED
    return Members(*(to_host(part)[::step] for part in members))


def draw_stored_path(
    ax: Axes, plane: Plane, stored: StoredPath, colored: CellLabels | CellValues | None, size: float | None = None
) -> None:
    """The path over all cells. Its own are coloured by position, unless all are `colored` by something else."""
    (cells, positions), shades = stored.members, color_scale("viridis", 0, 1)
    if colored is None:
        codes = np.full(len(plane.xy), -1)
        codes[cells] = np.rint(positions * (_N_SHADES - 1))
        draw_categories(ax, plane, codes, shades.to_rgba(np.linspace(0, 1, _N_SHADES)), size)
        add_colorbar(ax, shades, POSITION, ticks=[0, 0.5, 1])
    elif isinstance(colored, CellValues):
        draw_measure(ax, plane, colored, size)
    else:
        codes, names, colors = colored
        is_pale = np.isnan(stored.positions) & (codes >= 0)
        draw_categories(
            ax, plane, codes + is_pale * len(names), np.vstack([to_rgba_array(colors), _pale(colors)]), size
        )
        dot_legend(ax, names, colors)

    if not stored.is_trend:  # SlowMoMan's scores take so few cells that colour alone would not show them.
        x, y = plane.xy[outlined(stored.members).cells].T
        area = size or (20 if len(x) <= 300 else 11)
        ax.scatter(x, y, s=area, facecolors="none", edgecolors=INK, linewidths=0.45, rasterized=True, zorder=2)
    for corners in [] if stored.pseudotimes else _as_drawn(plane, [stored.points]):
        width, is_drawn = stored.settings.width, "groupby" not in stored.params
        if stored.is_trend and width is not None and is_drawn and stored.points.shape[1] == len(plane.dims) == 2:
            draw_corridor(ax, corridor_borders(corners, width))
        draw_line(ax, corners)
    plane.frame(ax)


def draw_arms(ax: Axes, plane: Plane, stored: StoredPathComparison, colors: list[str]) -> None:
    """The two groups' cells, and their path or paths."""
    draw_categories(ax, plane, stored.arms, colors)
    for corners in _as_drawn(plane, stored.paths):
        draw_line(ax, corners)
    plane.frame(ax)


def _as_drawn(plane: Plane, paths: list[np.ndarray]) -> list[np.ndarray]:
    """Each path's corners × 2. With several sections, each has a path of its own, and none is drawn."""
    if plane.grid is not None and len(plane.grid.names) > 1:
        return []
    shown = [corners[:, list(plane.dims)] for corners in paths]
    if len(plane.dims) == 1:
        shown = [np.column_stack([line, np.full(len(line), np.nanmean(plane.xy[:, 1]))]) for line in shown]
    return [line if plane.grid is None else plane.grid.moved(line, np.zeros(len(line), int)) for line in shown]


def _pale(colors: Any) -> np.ndarray:
    return 1 - _OFF_PATH_TINT * (1 - to_rgba_array(colors))


def draw_line(ax: Axes, corners: np.ndarray, width: float = 1) -> None:
    """With a dot at its start and an arrowhead at its end."""
    line = resample(corners, 2000)
    halo = [withStroke(linewidth=width + 1.2, foreground="white")]
    ax.plot(*line.T, color=INK, linewidth=width, solid_capstyle="butt", path_effects=halo, zorder=3)
    ax.plot(*line[0], marker="o", markersize=4 + 2 * width, color=INK, markeredgecolor="white", zorder=4)
    head = {"arrowstyle": "-|>", "fc": INK, "ec": "white", "lw": 0.6, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", line[-1], line[-6], arrowprops=head | {"mutation_scale": 14 + 3 * width}, zorder=4, in_layout=False)


def corridor_borders(corners: np.ndarray, width: float, is_trend: bool = True) -> list[np.ndarray]:
    """Closed lines, each points × 2, by the rule that chose the cells. A trend's corridor is cut off at its ends."""
    low, high = corners.min(axis=0) - 1.3 * width, corners.max(axis=0) + 1.3 * width
    step = max(min(width, arc_lengths(corners)[-1]) / _STEPS_PER_WIDTH, (high - low).max() / _MOST_STEPS)
    x, y = np.meshgrid(*(np.arange(start - step, stop + 2 * step, step) for start, stop in zip(low, high, strict=True)))
    found = project(np.stack([x.ravel(), y.ravel()]), corners)
    outside = found.distances - width
    if is_trend:
        outside = np.maximum(outside, (found.overshoots - OVERSHOOT) * arc_lengths(corners)[-1])
    return cast(list[np.ndarray], contour_generator(x, y, outside.reshape(x.shape), line_type="Separate").lines(0))


def draw_corridor(ax: Axes, borders: list[np.ndarray]) -> None:
    halo = [withStroke(linewidth=2, foreground="white")]
    for border in borders:
        ax.plot(*border.T, color=INK, linewidth=0.8, linestyle=(0, (4, 3)), path_effects=halo, zorder=2, gid="corridor")
