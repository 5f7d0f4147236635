"""Names on the map that never overlap, whatever size the figure ends up with."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation, Text
from scipy import ndimage

from ._colors import text_color_on
from ._figure import INK, NORMAL, VERBATIM
from ._plane import Plane

_ZORDER = 5
_PADDING = 4
"""The space around a name for its box and a gap, in points."""
_DETOUR = 150
"""How far a label will move to avoid hiding a whole region, in points."""
_CROSSING = 200
"""How far it will move to keep its line off other labels, in points; and twice as far to keep off other islands."""
_ACROSS = 48
_SAMPLED = 50
"""How many cells of each region are sampled to measure how much of it a label hides."""
_ALONG_LINE = np.linspace(0, 1, 17)[1:, None]
_OVER_BOX = np.stack(np.meshgrid(np.linspace(-1, 1, 9), [-1, 1]), axis=-1).reshape(-1, 2)


def label_regions(
    ax: Axes, plane: Plane, codes: np.ndarray, names: Sequence[str], colors: Sequence[Any] | None
) -> None:
    """Label each region where it is densest, or nearby with a line to there. Small regions are placed first.

    Without `colors`, labels are white with a dark edge.
    """
    xy, codes, (squares, shape) = plane.xy[plane.placed], codes[plane.placed], plane.squares(_ACROSS)
    all_cells = _density(squares, shape)
    sizes = count_codes(codes, len(names))
    others, labels, samples, anchors = list(ax.texts), [], [], []
    for code in sorted(np.flatnonzero(sizes).tolist(), key=sizes.__getitem__):
        cells = np.flatnonzero(codes == code)
        own = _density(squares[cells], shape)
        # Prefer a square with many cells of this region and few of the others.
        best = squares[cells[(own[squares[cells]] ** 2 / all_cells[squares[cells]]).argmax()]]
        there = cells[squares[cells] == best]
        anchors.append(there[np.square(xy[there] - xy[there].mean(axis=0)).sum(axis=1).argmin()])
        labels.append(_label(ax, names[code], xy[anchors[-1]], None if colors is None else colors[code]))
        samples.append(xy[np.random.default_rng(0).choice(cells, _SAMPLED)])
    if labels:
        lines = LineCollection([], colors=INK, linewidths=0.6, zorder=_ZORDER - 0.01, in_layout=False)
        ax.add_collection(lines, autolim=False)
        islands = np.zeros(len(xy), int) if plane.islands is None else plane.islands[plane.placed]
        owners = np.full(shape, -1)
        owners.flat[squares] = islands
        owners = np.where(owners < 0, ndimage.maximum_filter(owners, 3), owners)
        foreign = [(owners >= 0) & (owners != island) for island in islands[anchors]]
        ax.add_artist(_Placer(labels, others, lines, np.concatenate(samples), foreign, plane.bounds))


def count_codes(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """How many cells have each code, with -1 left out."""
    return np.bincount(codes.astype(np.intp, copy=False) + 1, minlength=n_codes + 1)[1:]


def _density(squares: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    counts = np.bincount(squares, minlength=shape[0] * shape[1]).reshape(shape)
    return ndimage.gaussian_filter(counts.astype(np.float64), 1.5, mode="constant").ravel()


def _label(ax: Axes, name: str, anchor: np.ndarray, color: Any) -> Annotation:
    box = {"fc": color, "ec": "white", "lw": 0.9} if color else {"fc": "white", "ec": INK, "lw": 0.6}
    return ax.annotate(
        name,
        tuple(anchor),
        xytext=(0, 0),
        textcoords="offset points",
        ha="center",
        va="center",
        fontsize=NORMAL - 0.5,
        color=text_color_on(color or "white"),
        bbox={"boxstyle": "round,pad=0.26", **box},
        zorder=_ZORDER,
        in_layout=False,
        **VERBATIM,
    )


class _Placer(Artist):
    """Draws nothing, but moves the labels just before they are drawn: only then are layout and resolution known.

    They avoid the `others`, such as sections' names.
    `foreign` marks, for each label, the squares of a grid over the `bounds` that other islands than its own cover.
    """

    def __init__(
        self,
        labels: list[Annotation],
        others: list[Text],
        lines: LineCollection,
        cells: np.ndarray,
        foreign: list[np.ndarray],
        bounds: tuple[np.ndarray, np.ndarray],
    ) -> None:
        super().__init__()
        self._labels, self._lines, self._cells = labels, lines, cells
        self._others, self._foreign, self._bounds = others, foreign, np.array(bounds)
        self.set(zorder=_ZORDER - 0.02, in_layout=False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        point = renderer.points_to_pixels(1.0)
        low, high = ax.bbox.min / point, ax.bbox.max / point
        cells = ax.transData.transform(self._cells) / point
        anchors = ax.transData.transform([label.xy for label in self._labels]) / point
        corners = ax.transData.transform(self._bounds) / point
        steps = np.linspace(0, 1, _ACROSS)
        lattice = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        taken = np.reshape([text.get_window_extent(renderer).get_points() for text in self._others], (-1, 2, 2)) / point
        centres, halves, lines = taken.mean(axis=1), np.ptp(taken, axis=1) / 2, []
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
            ways = anchor + (spots - anchor)[:, None] * _ALONG_LINE
            covered = np.concatenate([ways, spots[:, None] + (half - _PADDING) * _OVER_BOX], axis=1)
            crosses = _look_up(self._foreign[index], corners, covered).any(axis=1) * 2
            crosses += _within(ways.reshape(-1, 2), centres, halves - _PADDING).reshape(len(spots), -1).any(axis=1)
            spot = spots[(np.linalg.norm(spots - anchor, axis=1) + _DETOUR * hidden + _CROSSING * crosses).argmin()]
            label.xyann = tuple(spot - anchor)
            lines.append(ax.transData.inverted().transform(np.array([spot, anchor]) * point))
            centres, halves = np.vstack([centres, spot]), np.vstack([halves, half])
        self._lines.set_segments(lines)
        if left_out := len(self._labels) - len(lines):
            advice = "Use a larger figure, fewer genes, or legend_loc='right margin'."
            warnings.warn(f"There is no room for {left_out} of the labels. {advice}", stacklevel=1)


def _look_up(grid: np.ndarray, corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The entries at … × 2 points of a grid of rows × columns, which reaches from one of `corners` to the other."""
    shape = np.array(grid.shape[::-1])
    squares = ((points - corners[0]) / (corners[1] - corners[0]) * shape).astype(np.intp).clip(0, shape - 1)
    return grid[squares[..., 1], squares[..., 0]]


def _within(spots: np.ndarray, points: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Spots × points: whether they are nearer than `reach` along both axes."""
    across, along = (np.abs(spots[:, i, None] - points[:, i]) < reach[..., i] for i in (0, 1))
    return across & along
