"""The page's path and plotted genes as a figure, in the panels of `gpurel.pl`."""

import io

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .._arrays import to_host
from .._path import PathRanking
from ..pl._colors import CellLabels, apply_palette
from ..pl._figure import set_title
from ..pl._path_panels import ProfilePanels, draw_path
from ._colors import cell_colors
from ._messages import Export
from ._view import View

_MOST_CLASSES = 54
"""A longer legend would crowd out the plot."""
_ROWS = 5


def draw_figure(view: View, ranking: PathRanking, request: Export) -> bytes:
    """Cells keep the page's classes and colours. Without classes, the path's cells show their position."""
    colors, labelled = cell_colors(view, request.coloring), None
    if colors.names and len(colors.names) <= _MOST_CLASSES:
        labelled = CellLabels(colors.codes, colors.names, apply_palette(colors.names, colors.palette, request.palette))
    n_genes = len(request.plotted)
    n_columns = -(-n_genes // _ROWS)
    widths = [7.5] + [3] * n_columns

    # Not through pyplot, which would open a window or show the figure in the notebook.
    figure = Figure((sum(widths), 6), layout="constrained")
    grid = figure.add_gridspec(min(max(n_genes, 1), _ROWS), len(widths), width_ratios=widths)
    ax = figure.add_subplot(grid[:, 0])
    draw_path(ax, view.plane, ranking.path, ranking.members, labelled)
    set_title(ax, "Path")
    if n_genes:
        panels = [figure.add_subplot(grid[place % _ROWS, 1 + place // _ROWS]) for place in range(n_genes)]
        _profiles(view, ranking, view.data.check_genes(request.plotted)).draw_lines(panels)
    file = io.BytesIO()
    figure.savefig(file, format=request.file.removeprefix("figure."), dpi=200, bbox_inches="tight")
    return file.getvalue()


def _profiles(view: View, ranking: PathRanking, genes: np.ndarray) -> ProfilePanels:
    scores, peaks = to_host(ranking.scores)[genes], to_host(ranking.trends(genes).peaks)
    table = pd.DataFrame({"gene": view.data.genes[genes], "score": scores, "peak": peaks})
    return ProfilePanels(table, to_host(ranking.profiles(genes)))
