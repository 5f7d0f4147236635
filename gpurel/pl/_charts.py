"""Bar charts and heat maps of values from 0 to 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from ._colors import RELEVANCE_CMAP, color_scale, text_color_on
from ._figure import MUTED, NORMAL, SMALL, add_colorbar, axes_or_new, name_ticks, percent, style_axes
from ._text import points_wide, shortened


def text_width(names: Sequence[Any]) -> float:
    """The width of the longest of these names as it is shown, in inches."""
    return max(points_wide(line, NORMAL) for name in names for line in shortened(name).split("\n")) / 72


def draw_bars(
    ax: Axes, names: Sequence[str], shares: np.ndarray, colors: Sequence[Any], notes: Sequence[str], hollow: np.ndarray
) -> None:
    """Draw one horizontal bar for each name, from the top down."""
    faces = ["none" if empty else color for color, empty in zip(colors, hollow, strict=True)]
    bars = ax.barh(range(len(names)), shares, height=0.68, color=faces, edgecolor=colors, linewidth=1)
    texts = [_rounded_percent(share) + (note and f"  ({note})") for share, note in zip(shares, notes, strict=True)]
    ax.bar_label(bars, texts, padding=3, fontsize=SMALL, color=MUTED)
    ax.set(xlim=(0, 1.16 * shares.max() or 1), ylim=(len(names) - 0.4, -0.6))
    ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(*ax.get_xlim())
    ax.set_xticks([tick for tick in ticks if tick <= min(1, ax.get_xlim()[1])])
    ax.xaxis.set_major_formatter(percent)
    style_axes(ax)
    name_ticks(ax.yaxis, names)


def draw_heat_map(
    ax: Axes | None, table: pd.DataFrame, label: str, cmap: Any, numbers: bool = False, **bar_options: Any
) -> Axes:
    """Draw a table of values from 0 to 1. With `numbers`, the squares are larger and show their values."""
    colors, values = color_scale(cmap or RELEVANCE_CMAP, 0, 1), table.to_numpy(np.float64)
    (n_rows, n_columns), square = table.shape, 0.55 if numbers else 0.24
    width = square * n_columns + text_width(table.index) + 1.2
    aspect: Any = "equal" if ax is None else "auto"
    ax = axes_or_new(ax, (width, max(square * n_rows, 1.2) + text_width(table.columns) + 0.6))
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    style: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.6, "rasterized": values.size > 5000}
    ax.pcolormesh(*edges, values, cmap=colors.cmap, vmin=0, vmax=1, **style)
    ax.set(aspect=aspect, xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    style_axes(ax, spines=())
    name_ticks(ax.yaxis, list(map(str, table.index)))
    name_ticks(ax.xaxis, list(map(str, table.columns)), rotation=90)
    for (row, column), value in np.ndenumerate(values) if numbers else ():
        ink = text_color_on(colors.get_cmap()(colors.norm(value)))
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=SMALL, color=ink)
    add_colorbar(ax, colors, label, **bar_options)
    return ax


def mark_rows(ax: Axes, colors: Sequence[Any]) -> None:
    """Draw a coloured dot between each row of a heat map and its name."""
    beside = offset_copy(ax.get_yaxis_transform(), ax.figure.figure, x=-7, units="points")
    ax.scatter(np.zeros(len(colors)), range(len(colors)), s=36, c=colors, linewidths=0, transform=beside, clip_on=False)
    ax.tick_params(axis="y", pad=14)


def _rounded_percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or share == 0 else f"{share:.1%}" if share >= 0.001 else "<0.1%"
