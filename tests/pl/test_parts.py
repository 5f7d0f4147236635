"""Dots and colours, from arrays."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgba_array

from gpurel.pl import _cells, distinct_colors
from gpurel.pl._colors import NO_COLOR, color_scale
from gpurel.pl._plane import Plane


def painted(ax, x, y):
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    rgba = np.asarray(image.get_array())
    assert image.origin == "lower"
    return rgba[int((y - bottom) / (top - bottom) * len(rgba)), int((x - left) / (right - left) * rgba.shape[1])] / 255


@pytest.fixture
def crowd():
    """Too many cells for markers, in the unit square, and a stray one."""
    xy = np.random.default_rng(0).random((4 * _cells.MAX_MARKERS, 2))
    xy[0] = 2, 1
    return Plane(xy)


@pytest.mark.parametrize("size", [None, 30])
def test_many_cells_are_painted_in_their_places(crowd, size):
    figure, ax = plt.subplots()
    x, y = crowd.xy.T
    _cells.draw_categories(ax, crowd, np.where(y < 0.5, -1, x > 0.5), ["red", "blue"], size)
    places = [(0.2, 0.8), (0.8, 0.8), (0.5, 0.2), (2, 1)]
    assert [to_hex(painted(ax, *place)) for place in places] == ["#ff0000", "#0000ff", NO_COLOR, "#0000ff"]
    assert painted(ax, 1.5, 0.5)[3] == 0
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=300)
    assert pdf.tell() < 200_000


def test_painted_values_are_averaged_where_cells_pile_up(crowd):
    _, ax = plt.subplots()
    values = (np.random.default_rng(1).random(len(crowd.xy)) < crowd.xy[:, 0]).astype(float)
    _cells.draw_values(ax, crowd, values, color_scale("gray", 0, 1), size=100)
    assert [painted(ax, x, 0.5)[0] for x in (0.2, 0.5, 0.8)] == pytest.approx([0.2, 0.5, 0.8], abs=0.1)


def test_cells_in_one_place_still_have_a_view():
    low, high = Plane.of(np.ones((5, 2)), "xy").bounds
    assert (low < 1).all()
    assert (high > 1).all()


@pytest.mark.parametrize("share_of_red", [0.11238, 0.29275], ids=["protanopia", "deuteranopia"])
def test_the_first_colours_differ_for_dichromats(share_of_red):
    """By Viénot's simulation and CIE76, neither of which chose them."""
    red, green, blue = (to_rgba_array([*distinct_colors(10), NO_COLOR])[:, :3] ** 2.2).T
    yellow = share_of_red * red + (1 - share_of_red) * green
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.cbrt(to_xyz / to_xyz.sum(axis=1, keepdims=True) @ [yellow, yellow, blue])
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(len(lab), 1)].min() > 10
