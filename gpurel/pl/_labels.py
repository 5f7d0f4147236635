"""Names on the map that never overlap, whatever size the figure ends up with."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation
from scipy import ndimage

from ._colors import text_color_on
from ._figure import INK, NORMAL, VERBATIM
from ._plane import Plane

_ZORDER = 5
_PADDING = 4
"""The space around a name for its box and a gap, in points."""
_DETOUR = 150
"""How far a label will move to avoid hiding a whole region, in points."""
_SAMPLED = 50
"""How many cells of each region are sampled to measure how much of it a label hides."""


def label_regions(ax: Axes, plane: Plane, codes: np.ndarray, names: Sequence[str], colors: Sequence[Any]) -> None:
    """Label each region where it is densest, or nearby with a line to there. Small regions are placed first."""
    squares, shape = plane.squares(48)
    all_cells = _density(squares, shape)
    sizes = count_codes(codes, len(names))
    labels, samples = [], []
    for code in sorted(np.flatnonzero(sizes).tolist(), key=sizes.__getitem__):
        cells = np.flatnonzero(codes == code)
        own = _density(squares[cells], shape)
        # Prefer a square with many cells of this region and few of the others.
        best = squares[cells[(own[squares[cells]] ** 2 / all_cells[squares[cells]]).argmax()]]
        there = plane.xy[cells[squares[cells] == best]]
        anchor = there[np.square(there - there.mean(axis=0)).sum(axis=1).argmin()]
        labels.append(_label(ax, names[code], anchor, colors[code]))
        samples.append(plane.xy[np.random.default_rng(0).choice(cells, _SAMPLED)])
    if labels:
        lines = LineCollection([], colors=INK, linewidths=0.6, zorder=_ZORDER - 0.01, in_layout=False)
        ax.add_collection(lines, autolim=False)
        ax.add_artist(_Placer(labels, lines, np.concatenate(samples)))


def count_codes(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """How many cells have each code, with -1 left out."""
    return np.bincount(codes + 1, minlength=n_codes + 1)[1:]


def _density(squares: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    counts = np.bincount(squares, minlength=shape[0] * shape[1]).reshape(shape)
    return ndimage.gaussian_filter(counts.astype(np.float64), 1.5, mode="constant").ravel()


def _label(ax: Axes, name: str, anchor: np.ndarray, color: Any) -> Annotation:
    return ax.annotate(
        name,
        tuple(anchor),
        xytext=(0, 0),
        textcoords="offset points",
        ha="center",
        va="center",
        fontsize=NORMAL - 0.5,
        color=text_color_on(color),
        bbox={"boxstyle": "round,pad=0.26", "facecolor": color, "edgecolor": "white", "linewidth": 0.9},
        zorder=_ZORDER,
        in_layout=False,
        **VERBATIM,
    )


class _Placer(Artist):
    """Draws nothing, but moves the labels just before they are drawn: only then are layout and resolution known."""

    def __init__(self, labels: list[Annotation], lines: LineCollection, cells: np.ndarray) -> None:
        super().__init__()
        self._labels, self._lines, self._cells = labels, lines, cells
        self.set(zorder=_ZORDER - 0.02, in_layout=False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        point = renderer.points_to_pixels(1.0)
        low, high = ax.bbox.min / point, ax.bbox.max / point
        cells = ax.transData.transform(self._cells) / point
        anchors = ax.transData.transform([label.xy for label in self._labels]) / point
        steps = np.linspace(0, 1, 48)
        lattice = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        centres, halves, lines = np.empty((0, 2)), np.empty((0, 2)), []
        for index, (label, anchor) in enumerate(zip(self._labels, anchors, strict=True)):
            label.set_visible(True)
            half = label.get_window_extent(renderer).size / point / 2 + _PADDING
            spots = np.vstack(
                [np.clip(anchor, low + half, high - half), low + half + lattice * (high - low - 2 * half)]
            )
            spots = spots[~_within(spots, centres, halves + half).any(axis=1)]
            if not len(spots):
                label.set_visible(False)
                continue
            hidden = _within(spots, cells, half).sum(axis=1) / _SAMPLED
            hidden += _within(spots, np.delete(anchors, index, axis=0), half).sum(axis=1) / 2
            spot = spots[(np.linalg.norm(spots - anchor, axis=1) + _DETOUR * hidden).argmin()]
            label.xyann = tuple(spot - anchor)
            lines.append(ax.transData.inverted().transform(np.array([spot, anchor]) * point))
            centres, halves = np.vstack([centres, spot]), np.vstack([halves, half])
        self._lines.set_segments(lines)
        if left_out := len(self._labels) - len(centres):
            advice = "Use a larger figure, fewer genes, or legend_loc='right margin'."
            warnings.warn(f"There is no room for {left_out} of the labels. {advice}", stacklevel=1)


def _within(spots: np.ndarray, points: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Spots × points: whether they are nearer than `reach` along both axes."""
    across, along = (np.abs(spots[:, i, None] - points[:, i]) < reach[..., i] for i in (0, 1))
    return across & along
