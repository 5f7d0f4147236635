"""Cells as dots. They are always rasterised, so a PDF stays small while its text and lines stay vectors."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgba_array
from scipy import ndimage

from ._colors import MEASURE_CMAP, NO_COLOR, CellValues, robust_scale
from ._figure import add_colorbar
from ._plane import Plane
from ._text import shortened

MAX_MARKERS = 30_000
"""Beyond this many cells, dots are painted into one image: matplotlib takes many seconds for a million markers."""
_PIXELS_PER_POINT = 300 / 72
_MAX_PIXELS = 1200


def draw_categories(ax: Axes, plane: Plane, codes: np.ndarray, colors: Any, size: float | None = None) -> None:
    """Colour each cell by `colors[code]`, or grey for -1. Grey is drawn first, and the rest in random order."""
    table = np.vstack([to_rgba_array(colors), to_rgba_array(NO_COLOR)])
    codes = codes[plane.placed]
    shuffled = np.random.default_rng(0).permutation(len(codes))
    order = shuffled[np.argsort(codes[shuffled] >= 0, kind="stable")]
    size, (x, y) = _dot_area(ax, plane, size), plane.xy[plane.placed].T
    if len(codes) <= MAX_MARKERS:
        ax.scatter(x[order], y[order], s=size, c=table[codes[order]], linewidths=0, rasterized=True)
        return
    pixels, shape, dot = _pixel_grid(ax, plane, size)
    topmost = np.full(shape, -1, np.int32)
    np.maximum.at(topmost.reshape(-1), pixels[order], np.arange(len(order), dtype=np.int32))
    topmost = ndimage.maximum_filter(topmost, footprint=dot)
    _paint(ax, plane, np.round(table * 255).astype(np.uint8)[codes[order[topmost]]], topmost >= 0)


def draw_values(ax: Axes, plane: Plane, values: np.ndarray, colors: ScalarMappable, size: float | None = None) -> None:
    """Colour cells by a number, or grey for NaN. High values go last; in a painted image, overlaps are averaged."""
    size = _dot_area(ax, plane, size)
    if np.isnan(values[plane.placed]).any():
        draw_categories(ax, plane, np.full(len(values), -1), [], size)
    values, (x, y) = values[plane.placed], plane.xy[plane.placed].T
    if len(values) <= MAX_MARKERS:
        order = np.argsort(values, kind="stable")
        style: dict[str, Any] = {"cmap": colors.cmap, "norm": colors.norm, "linewidths": 0, "rasterized": True}
        ax.scatter(x[order], y[order], s=size, c=values[order], **style)
        return
    pixels, shape, dot = _pixel_grid(ax, plane, size)
    pixels, values = pixels[~np.isnan(values)], values[~np.isnan(values)]
    sums, counts = (
        ndimage.convolve(np.bincount(pixels, weights, shape[0] * shape[1]).reshape(shape), dot, mode="constant")
        for weights in (values, None)
    )
    _paint(ax, plane, colors.to_rgba(sums / np.maximum(counts, 1), bytes=True), counts > 0)


def draw_measure(ax: Axes, plane: Plane, measure: CellValues, size: float | None = None) -> None:
    """Colour cells by an `obs` column or a gene, with a colour bar."""
    colors = robust_scale(MEASURE_CMAP, measure.values)
    draw_values(ax, plane, measure.values, colors, size)
    beyond = np.nanmax(measure.values) > colors.get_clim()[1]
    add_colorbar(ax, colors, shortened(measure.name), extend="max" if beyond else "neither")


def check_size(size: float | None) -> None:
    if size is not None and not (isinstance(size, Real) and 0 < size <= 1000):
        raise ValueError(f"size is a dot's area in square points, above 0 and up to 1,000, not {size!r}.")


def _points_across(ax: Axes, plane: Plane) -> float:
    """The approximate length of the view's longer side on the page, in points."""
    spans = plane.bounds[1] - plane.bounds[0]
    pixels = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size
    return float((np.multiply(pixels, 72 / ax.figure.dpi) / spans).min() * spans.max())


def _dot_area(ax: Axes, plane: Plane, size: float | None) -> float:
    """In square points. By default, dots are large enough to about fill the part of the view that holds cells."""
    if size is not None:
        return size
    across = 30
    squares, _ = plane.squares(across, 1 + len(plane.xy) // 100_000)
    filled = np.count_nonzero(np.bincount(squares)) * (_points_across(ax, plane) / across) ** 2
    return float(np.clip(1.5 * filled / len(plane.xy[plane.placed]), 0.8, 24))


def _pixel_grid(ax: Axes, plane: Plane, size: float) -> tuple[np.ndarray, tuple[int, int], np.ndarray]:
    """Each cell's pixel, the image's shape and one dot as a mask. Large dots get coarser pixels, to stay quick."""
    points, radius = _points_across(ax, plane), np.sqrt(size) / 2
    density = min(_PIXELS_PER_POINT, _MAX_PIXELS / points, 4.5 / radius)
    half_width = int(radius * density)
    offsets = np.arange(-half_width, half_width + 1)
    return *plane.squares(int(points * density) + 1), np.hypot(offsets, offsets[:, None]) <= radius * density


def _paint(ax: Axes, plane: Plane, rgba: np.ndarray, covered: np.ndarray) -> None:
    rgba[~covered] = (255, 255, 255, 0)
    (left, bottom), (right, top) = plane.bounds
    ax.imshow(rgba, extent=(left, right, bottom, top), origin="lower", interpolation="antialiased", zorder=1)
