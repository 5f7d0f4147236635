"""Bars and heat maps of shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from ._colors import RELEVANCE_SHADES, ink_on, shades
from ._figure import MUTED, SMALL, axes_or_new, color_key, name_ticks, percent, tidy

_INCHES_PER_LETTER = 0.075


def room_for(names: Sequence[Any]) -> float:
    """Inches for the longest of these names."""
    return _INCHES_PER_LETTER * max(len(str(name)) for name in names)


def draw_bars(
    ax: Axes, names: Sequence[str], shares: np.ndarray, colors: Sequence[Any], notes: Sequence[str], hollow: np.ndarray
) -> None:
    """One bar a name, from the top down."""
    faces = ["none" if empty else color for color, empty in zip(colors, hollow, strict=True)]
    bars = ax.barh(range(len(names)), shares, height=0.68, color=faces, edgecolor=colors, linewidth=1)
    texts = [_rounded_percent(share) + (note and f"  ({note})") for share, note in zip(shares, notes, strict=True)]
    ax.bar_label(bars, texts, padding=3, fontsize=SMALL, color=MUTED)
    ax.set(xlim=(0, 1.16 * shares.max() or 1), ylim=(len(names) - 0.4, -0.6))
    ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(*ax.get_xlim())
    ax.set_xticks([tick for tick in ticks if tick <= min(1, ax.get_xlim()[1])])
    ax.xaxis.set_major_formatter(percent)
    tidy(ax)
    name_ticks(ax.yaxis, names)


def draw_heat_map(
    ax: Axes | None, table: pd.DataFrame, label: str, cmap: Any, numbers: bool = False, **key: Any
) -> Axes:
    """A table of values from 0 to 1. With `numbers`, the squares are larger and show their values."""
    colors, values = shades(cmap or RELEVANCE_SHADES, 0, 1), table.to_numpy(np.float64)
    (n_rows, n_columns), square = table.shape, 0.55 if numbers else 0.24
    width = square * n_columns + room_for(table.index) + 1.2
    aspect: Any = "equal" if ax is None else "auto"
    ax = axes_or_new(ax, (width, max(square * n_rows, 1.2) + room_for(table.columns) + 0.6))
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    style: dict[str, Any] = {"edgecolors": "white", "linewidth": 0.6, "rasterized": values.size > 5000}
    ax.pcolormesh(*edges, values, cmap=colors.cmap, vmin=0, vmax=1, **style)
    ax.set(aspect=aspect, xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    tidy(ax, spines=())
    name_ticks(ax.yaxis, list(map(str, table.index)))
    name_ticks(ax.xaxis, list(map(str, table.columns)), rotation=90)
    for (row, column), value in np.ndenumerate(values) if numbers else ():
        ink = ink_on(colors.get_cmap()(colors.norm(value)))
        ax.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=SMALL, color=ink)
    color_key(ax, colors, label, **key)
    return ax


def mark_rows(ax: Axes, colors: Sequence[Any]) -> None:
    """A dot between each row of a heat map and its name."""
    beside = offset_copy(ax.get_yaxis_transform(), ax.figure.figure, x=-7, units="points")
    ax.scatter(np.zeros(len(colors)), range(len(colors)), s=36, c=colors, linewidths=0, transform=beside, clip_on=False)
    ax.tick_params(axis="y", pad=14)


def _rounded_percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or share == 0 else f"{share:.1%}" if share >= 0.001 else "<0.1%"
