"""Reading back what a plot drew."""

from itertools import combinations

import numpy as np
from matplotlib.collections import PathCollection, PolyCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.quiver import Quiver
from matplotlib.text import Text


def first(ax, kind):
    return next(artist for artist in ax.collections if type(artist) is kind)


def dots(ax):
    """The cells' places, and their colours."""
    cells = first(ax, PathCollection)
    cells.update_scalarmappable()
    return np.asarray(cells.get_offsets()), np.array([to_hex(color) for color in cells.get_facecolors()])


def labels(ax):
    """The colour of each name on a map."""
    return {text.get_text(): to_hex(box.get_facecolor()) for text in ax.texts if (box := text.get_bbox_patch())}


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def bars(ax):
    """Each name's bar, from the top down."""
    assert ax.yaxis_inverted()
    return dict(zip(ticks(ax.yaxis), ax.patches, strict=True))


def hexagons(ax):
    """Their centres, and their RGBA."""
    bins = first(ax, PolyCollection)
    return np.array([path.vertices[:6].mean(axis=0) for path in bins.get_paths()]), bins.get_facecolors()


def arrows(ax):
    """Their places, and their directions on the page as unit vectors."""
    field = first(ax, Quiver)
    ax.figure.figure.canvas.draw()
    tips = np.array([path.vertices[3] for path in field.get_paths()])
    return field.XY, tips / np.hypot(*tips.T)[:, None]


def heat(ax):
    return np.asarray(first(ax, QuadMesh).get_array())


def texts(figure):
    """Every text that drawing the figure puts on the page, with its box in pixels."""
    boxes = {}

    def note(text, renderer):
        type(text).draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = (text.get_bbox_patch() or text).get_window_extent(renderer).frozen()

    figure.canvas.draw()
    for text in figure.findobj(Text):
        text.draw = note.__get__(text)
    figure.canvas.draw()
    return boxes


def overlapping(boxes):
    pairs = combinations(boxes.items(), 2)
    return [(one.get_text(), other.get_text()) for (one, a), (other, b) in pairs if a.overlaps(b)]
