"""The panels that show what sets groups apart: a map of the islands, and a dot plot of markers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import ndimage

from .._anndata import Markers
from ._cells import draw_categories
from ._colors import EXPRESSION_CMAP, color_scale
from ._figure import INK, MUTED, SMALL, add_colorbar, name_ticks, percent, style_axes
from ._labels import label_regions
from ._plane import Plane
from ._text import shortened

_ISLAND_COLOR = "#a9b1bc"
_OUTLINE_SQUARES = 160
_MEAN_LETTERS, _MOST_LETTERS = 14, 20
"""Of the genes in the islands' labels."""
_FULL_DOT = 110
"""The area of the dot for a gene that all cells express, in square points."""
_KEY_SHARES = (0.1, 0.5, 1)


def draw_islands(ax: Axes, plane: Plane, codes: np.ndarray, markers: Markers, n_named: int) -> None:
    """Outline the islands, and name the first `n_named` with their best markers. They have no colours, as genes do."""
    draw_categories(ax, plane, np.zeros(len(codes), int), [_ISLAND_COLOR])
    outline_islands(ax, plane)
    plane.frame(ax)
    islands, leading = [shortened(name, _MOST_LETTERS) for name in markers.groups[:n_named]], markers.leading(2)
    names = islands
    for n_genes in range(1, 3 if n_named <= 10 else 2):  # As many as keep the labels short.
        lists = [", ".join(markers.genes[genes[:n_genes]]) for genes in leading[:n_named]]
        if np.mean(list(map(len, lists))) <= _MEAN_LETTERS:
            names = [
                f"{name}: {shortened(text, _MOST_LETTERS) or 'no marker'}"
                for name, text in zip(islands, lists, strict=True)
            ]
    label_regions(ax, plane, np.where(codes < n_named, codes, -1), names, None)


def outline_islands(ax: Axes, plane: Plane) -> None:
    """A thin line around the bulk of each island's cells. Strays lie outside."""
    assert plane.islands is not None
    step = 1 + len(plane.xy) // 200_000
    (squares, shape), islands = plane.squares(_OUTLINE_SQUARES, step), plane.islands[plane.placed][::step]
    squares, islands = squares[islands >= 0], islands[islands >= 0]
    blur = float(np.clip(130 / np.sqrt(len(islands)), 1, 2.6))
    counts = np.bincount(squares, minlength=shape[0] * shape[1]).reshape(shape)
    density = ndimage.gaussian_filter(counts.astype(np.float32), blur, mode="constant")
    owners = np.zeros(shape, np.intp)
    owners.flat[squares] = islands
    owners = owners[tuple(ndimage.distance_transform_edt(counts == 0, return_distances=False, return_indices=True))]
    typical = np.bincount(islands, density.flat[squares]) / np.bincount(islands).clip(1)
    relative = density / np.maximum(typical[owners], 1e-30)
    relative[ndimage.maximum_filter(owners, 2) != ndimage.minimum_filter(owners, 2)] = 0
    (left, bottom), (right, top) = plane.bounds
    ax.contour(relative, [0.08], origin="lower", extent=(left, right, bottom, top), colors=MUTED, linewidths=0.5)


def marker_columns(markers: Markers, n_genes: int, n_groups: int | None = None) -> np.ndarray:
    """The numbers of the best genes of each of the first groups in turn. A gene comes once."""
    taken: list[int] = []
    for genes in markers.leading(len(markers.genes))[:n_groups]:
        taken += genes[~np.isin(genes, taken)][:n_genes].tolist()
    return np.array(taken, np.intp)


def draw_dots(
    ax: Axes, rows: Sequence[str], genes: Sequence[str], means: np.ndarray, shares: np.ndarray, cmap: Any = None
) -> None:
    """From groups × genes. A dot's area is the share of cells that express the gene, and its colour the mean."""
    low = np.minimum(means.min(axis=0), 0)
    spans = means.max(axis=0) - low
    scale, (y, x) = color_scale(cmap or EXPRESSION_CMAP, 0, 1), np.indices(means.shape).reshape(2, -1)
    colors = scale.to_rgba(((means - low) / np.where(spans > 0, spans, 1)).ravel())
    ax.scatter(x, y, _FULL_DOT * shares.ravel(), colors, edgecolors=MUTED, linewidths=0.3, rasterized=x.size > 2000)
    ax.set(xlim=(-0.6, len(genes) - 0.4), ylim=(len(rows) - 0.4, -0.6))
    style_axes(ax, spines=())
    name_ticks(ax.yaxis, rows)
    name_ticks(ax.xaxis, genes, rotation=90)
    add_colorbar(ax, scale, "Mean expression").set_ticks([0, 1], labels=["low", "high"])
    style: dict[str, Any] = {"linestyle": "", "marker": "o", "color": MUTED, "markeredgewidth": 0}
    key = ax.legend(
        [Line2D([], [], markersize=np.sqrt(_FULL_DOT * share), **style) for share in _KEY_SHARES],
        list(map(percent, _KEY_SHARES)),
        title="Cells that\nexpress it",
        title_fontsize=SMALL,
        fontsize=SMALL,
        labelcolor=INK,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        borderaxespad=8,
        frameon=False,
        handletextpad=0.2,
        labelspacing=0.7,
    )
    key.get_title().set_color(INK)
