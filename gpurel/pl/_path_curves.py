"""Genes along a path: their curves and their heat map. Each is computed before it is drawn."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._anndata import StaleError, StoredPath, StoredPathComparison
from .._anndata.along import StoredAlongPath
from .._messages import say
from .._path.scores import smoothing_windows
from .._stats import SIGNIFICANT_FDR
from ._colors import color_scale, distinct_colors
from ._figure import (
    INK,
    MUTED,
    NORMAL,
    SMALL,
    VERBATIM,
    add_colorbar,
    dot_legend,
    name_ticks,
    set_title,
    style_axes,
    top_right,
)
from ._path_panels import POSITION
from ._text import shortened

MAX_NAMED_ROWS = 100
_MAX_DOTS = 3000
_GREY = "#9a9a9a"
_HEAT_MAP_COLUMNS = 201


class GenePanels:
    """A panel for each gene of a ranking."""

    def __init__(self, stored: StoredPath, genes: np.ndarray) -> None:
        self._table, self._label = stored.table.iloc[genes], _axis_label(stored)
        self._bands = _by_gene(stored.bands(genes), len(genes)) if stored.is_trend else None
        self._dots = _Dots(stored, genes) if stored.is_trend else None
        self._profiles = None if stored.is_trend else stored.profiles(genes).to_numpy(np.float64)

    def draw(self, axes: list[Axes]) -> None:
        (color,) = distinct_colors(1)
        for column, (ax, row) in enumerate(zip(axes, self._table.itertuples(), strict=True)):
            if self._profiles is not None:
                _draw_profile(ax, self._profiles[:, column], color)
            elif self._bands is not None and self._dots is not None:
                self._dots.draw(ax, column, np.array([_GREY]))
                _draw_band(ax, self._bands[column], color)
                _mark(ax, row.onset)
            set_title(ax, f"{shortened(row.gene)} ({row.score:.3f})")
        _frame(axes, self._label)


class ComparedCurves:
    """A panel for each gene of a comparison."""

    def __init__(self, stored: StoredPathComparison, genes: np.ndarray) -> None:
        self._table, self._label, self._names = stored.table.iloc[genes], _axis_label(stored), stored.groups
        self._bands = [_by_gene(table, len(genes)) for table in stored.bands(genes)]
        self._dots = _Dots(stored, genes, stored.arms)
        self.colors = distinct_colors(2)

    def draw(self, axes: list[Axes]) -> None:
        for column, (ax, row) in enumerate(zip(axes, self._table.itertuples(), strict=True)):
            self._dots.draw(ax, column, np.array(self.colors))
            for bands, color in zip(self._bands, self.colors, strict=True):
                _draw_band(ax, bands[column], color)
            _mark(ax, row.onset)
            set_title(ax, f"{shortened(row.gene)} (FDR {'< 1e-300' if row.fdr < 1e-300 else format(row.fdr, '.1g')})")
        _frame(axes, self._label)
        dot_legend(top_right(axes), self._names, self.colors)


class HeatMap:
    """A row for each gene of a ranking, scaled to its own range."""

    def __init__(self, stored: StoredPath, genes: np.ndarray) -> None:
        table, positions = stored.table.iloc[genes], np.linspace(0, 1, _HEAT_MAP_COLUMNS)
        rows = np.array([np.interp(positions, stored.curve_positions, curve) for curve in stored.curves(genes).T])
        spans = np.ptp(rows, axis=1, keepdims=True) * table["peak"].notna().to_numpy()[:, None]
        rows = np.divide(rows - rows.min(axis=1, keepdims=True), spans, np.zeros_like(rows), where=spans > 0)
        starts_high = (rows[:, 0] > 0.5) & stored.is_trend
        by = "onset" if stored.is_trend else "peak"
        order = np.lexsort([table[by], ~starts_high])
        self._rows, self._names, self._n_falling = rows[order], list(table["gene"].iloc[order]), starts_high.sum()
        self.title, self._label = f"Genes by their {by}", _axis_label(stored)
        # Stretched to its own range, noise looks like any other trend.
        self._doubtful = np.flatnonzero(table["fdr"].iloc[order] >= SIGNIFICANT_FDR if stored.is_trend else [])
        if n_doubtful := len(self._doubtful):
            self.title += f" ({n_doubtful:,} not significant{', in grey' * (len(rows) <= MAX_NAMED_ROWS)})"

    def draw(self, ax: Axes, cmap: Any) -> None:
        rows = self._rows
        scale, extent = color_scale(cmap, 0, 1), (0, 1, len(rows) - 0.5, -0.5)
        ax.imshow(rows, cmap=scale.cmap, vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="nearest")
        if 0 < self._n_falling < len(rows):
            ax.axhline(self._n_falling - 0.5, color="white", linewidth=2)
        style_axes(ax, spines=())
        _position_axis(ax, self._label)
        if len(rows) <= MAX_NAMED_ROWS:
            name_ticks(ax.yaxis, self._names)
            labels = ax.get_yticklabels()
            for row in self._doubtful:
                labels[row].set_color(_GREY)
        else:
            ax.set_yticks([])
            ax.set_ylabel(f"{len(rows):,} genes", fontsize=NORMAL, color=MUTED)
        add_colorbar(ax, scale, "Smoothed expression").set_ticks([0, 1], labels=["low", "high"])


class _Dots:
    """A sample of the path's cells. There are none if the matrix has changed, since the curves would not fit them."""

    def __init__(self, stored: StoredAlongPath, genes: np.ndarray, groups: np.ndarray | None = None) -> None:
        cells, positions = stored.members
        shown = np.random.default_rng(0).permutation(len(cells))[:_MAX_DOTS]
        try:
            self._values = stored.cell_values(genes)[shown]
        except StaleError:
            say("The matrix no longer holds the values that were fitted, so the curves are drawn without the cells.")
            shown, self._values = shown[:0], np.zeros((0, len(genes)))
        self._positions = positions[shown]
        self._groups = np.zeros(len(shown), int) if groups is None else groups[cells[shown]]

    def draw(self, ax: Axes, column: int, colors: np.ndarray) -> None:
        if n_dots := len(self._positions):
            looks: dict[str, Any] = {"s": 7 if n_dots < 500 else 4, "alpha": np.clip(350 / n_dots, 0.18, 0.6)}
            ax.scatter(
                self._positions, self._values[:, column], c=colors[self._groups], linewidths=0, rasterized=True, **looks
            )


def _by_gene(bands: pd.DataFrame, n_genes: int) -> list[pd.DataFrame]:
    """By place and not by name, which genes may share."""
    return [bands.iloc[rows] for rows in np.split(np.arange(len(bands)), n_genes)]


def _draw_band(ax: Axes, band: pd.DataFrame, color: str) -> None:
    ax.fill_between(band["position"], band["lower"], band["upper"], color=color, alpha=0.3, linewidth=0, zorder=2)
    ax.plot(band["position"].to_numpy(), band["value"].to_numpy(), color=color, linewidth=1.5, zorder=3)


def _draw_profile(ax: Axes, values: np.ndarray, color: str) -> None:
    smooth = smoothing_windows(len(values)) @ values
    ax.plot(np.linspace(0, 1, len(values)), values, drawstyle="steps-mid", color="#b4b4b4", linewidth=0.6)
    ax.plot(np.linspace(0, 1, len(smooth)), smooth, color=color, linewidth=1.8)


def _mark(ax: Axes, onset: Any) -> None:
    if not np.isnan(onset):
        ax.axvline(onset, color=MUTED, linewidth=0.7, linestyle=":", zorder=1)


def _frame(axes: list[Axes], label: str) -> None:
    lowest = min(ax.get_position(original=True).y0 for ax in axes)
    for ax in axes:
        ax.yaxis.set_major_locator(MaxNLocator(3))
        _position_axis(ax, label if np.isclose(ax.get_position(original=True).y0, lowest) else "")
        style_axes(ax)
    axes[0].set_ylabel("Expression", fontsize=SMALL, color=INK)


def _axis_label(stored: StoredAlongPath) -> str:
    return f"Position along {stored.pseudotimes[0]}" if len(stored.pseudotimes) == 1 else POSITION


def _position_axis(ax: Axes, label: str) -> None:
    ax.set_xlim(0, 1)
    ax.set_xticks([0, 0.5, 1], labels=["start", "0.5", "end"])
    ax.set_xlabel(label, fontsize=SMALL, color=INK, **VERBATIM)
