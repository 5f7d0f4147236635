"""A view as a figure."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..pl._cells import draw_categories, draw_values
from ..pl._charts import text_width
from ..pl._colors import color_scale
from ..pl._figure import INK, NORMAL, SMALL, VERBATIM, add_colorbar, dot_legend, style_axes
from ..pl._path_panels import POSITION, draw_corridor, draw_line
from ._colors import NO_COLOR, CellColors, cell_colors
from ._files import saved_state
from ._source import Source
from ._view import Profiles, View, Window

_PLOT_INCHES, _LANE_INCHES = 7, 0.42
_POINTS_PER_PIXEL = 0.75
_MOST_LISTED, _LEGEND_ROWS = 200, 18
_ACCENT = "#2456c8"
_EDITABLE_TEXT: Any = {"svg.fonttype": "none", "pdf.fonttype": 42}


def plot_view(adata: AnnData, view: Any, *, save: str | os.PathLike[str] | None = None, **options: Any) -> Figure:
    """Draw a view of the explorer as its Export does: the cells in view, all that lies on them, and the profiles.

    Parameters
    ----------
    adata
        The data that the view was made on. It is not altered.
    view
        A widget's `state`, the dict that the Code dialog shows, or the file of a saved view.
    save
        A file to write the figure to. In SVG and PDF, its text stays editable.
    options
        The matrix, the covariates, the sections, the gene symbols and the method, as for `gpurel.explore`.

    Returns
    -------
    The figure. It is not known to pyplot, so it opens no window.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 50).to_anndata()
    >>> figure = gpurel.explorer.plot_view(adata, {"path": [[0, 0], [-2, 8]], "column": "branch"})
    >>> figure.axes[0].get_legend().get_title().get_text()
    'branch'
    """
    state = saved_state(view)
    figure = draw_view(View(Source(adata, basis=state.basis, dims=state.dims, section=state.section, **options), state))
    if save is not None:
        save_figure(figure, save)
    return figure


def save_figure(figure: Figure, file: Any, format: str | None = None) -> None:
    with rc_context(_EDITABLE_TEXT):
        figure.savefig(file, format=format, dpi=200, bbox_inches="tight")


def draw_view(view: View) -> Figure:
    colors, profiles, window = _edited_colors(view), view.profiles(), _framed(view)
    listed = _legend_entries(colors)
    key_inches = -(-len(listed) // _LEGEND_ROWS) * (0.4 + text_width(list(listed) or [""])) + 1
    across, up = window.bounds[1] - window.bounds[0]
    heights = [float(np.clip(_PLOT_INCHES * up / across, 4, _PLOT_INCHES))]
    if profiles.genes:
        heights.append(_LANE_INCHES * max(len(profiles.genes), 3) + 0.7)

    figure = Figure((_PLOT_INCHES + key_inches, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    ax = parts[0].add_subplot()
    _draw_cells(ax, view, colors)
    _draw_lasso(ax, view)
    _draw_arrows(ax, view)
    _draw_path(ax, view)
    window.frame(ax)
    if view.state.section is not None:
        ax.set_title(view.state.section, loc="left", fontsize=NORMAL, color=INK, **VERBATIM)
    _draw_key(ax, colors, listed)
    if profiles.genes:
        _draw_profiles(parts[1], view, profiles, colors)
    return figure


def _framed(view: View) -> Window:
    """Without a zoom, the frame widens to take in the path and the lasso, by at most its own size to each side."""
    state, window = view.state, view.in_window[0]
    if state.window is not None or not (drawn := view.path + state.lasso):
        return window
    low, high = window.bounds
    size = (high - low).max()
    reached = np.clip(drawn, low - size, high + size)
    corners = np.minimum(low, reached.min(axis=0) - size / 50), np.maximum(high, reached.max(axis=0) + size / 50)
    return replace(window, corners=corners)


def _edited_colors(view: View) -> CellColors:
    colors = cell_colors(view)
    if colors.names is None:
        return colors
    edited = view.state.edited_colors.get(colors.title, {})
    return colors._replace(palette=[edited.get(*entry) for entry in zip(colors.names, colors.palette, strict=True)])


def _dot_diameter(view: View) -> float:
    """In points. As on the screen, dots grow a little with the zoom."""
    low, high = view.in_window[0].bounds
    zoom = max(1, (2 * view.layout.unit * view.layout.extent / (high - low)).max())
    return _POINTS_PER_PIXEL * view.state.point_size * min(3, zoom**0.3)


def _draw_cells(ax: Axes, view: View, colors: CellColors) -> None:
    """As on the screen, cells outside the selection are paled, unless a paled cell would read as a low one."""
    window, cells = view.in_window
    full = to_rgba_array([NO_COLOR, *colors.palette], view.state.opacity)
    pale = np.column_stack([0.75 * 0.95 + 0.25 * full[:, :3], full[:, 3]])
    selection = view.selection if colors.range is None else None
    inside = np.ones(len(cells), bool) if selection is None else np.isin(cells, selection)
    for chosen, palette in ((~inside, pale), (inside, full)):
        if not chosen.any():
            continue
        part, entries = replace(window, xy=window.xy[chosen]), colors.codes[cells[chosen]] + 1
        if colors.range is None:
            draw_categories(ax, part, entries, palette, _dot_diameter(view) ** 2)
        else:
            scale = ScalarMappable(Normalize(-0.5, len(palette) - 0.5), ListedColormap(palette))
            draw_values(ax, part, entries, scale, _dot_diameter(view) ** 2)


def _draw_lasso(ax: Axes, view: View) -> None:
    if lasso := view.state.lasso:
        ax.plot(*np.transpose([*lasso, lasso[0]]), color=_ACCENT, linestyle="--", linewidth=1.1, zorder=2, gid="lasso")


def _draw_arrows(ax: Axes, view: View) -> None:
    tails, heads = view.arrows()
    if len(tails):
        geometry: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003}
        ax.quiver(*tails.T, *(heads - tails).T, **geometry, color=INK, ec="white", lw=0.3, zorder=3, gid="arrows")
        ax.set_title(f"Arrows point to where {view.state.gene} rises", fontsize=NORMAL, color=INK, **VERBATIM)


def _draw_path(ax: Axes, view: View) -> None:
    draw_corridor(ax, view.corridor())
    if view.state.outline and len(cells := view.outlined_cells()):
        x, y = view.layout.plane.xy[cells].T
        ax.scatter(x, y, s=(_dot_diameter(view) + 0.7) ** 2, fc="none", ec=INK, lw=0.6, rasterized=True, zorder=4)
    if len(view.path) > 1:
        draw_line(ax, np.array(view.path), _POINTS_PER_PIXEL * view.state.line_width)


def _legend_entries(colors: CellColors) -> dict[str, str]:
    entries = dict(list(zip(colors.names or (), colors.palette, strict=False))[:_MOST_LISTED])
    if (unlisted := len(colors.names or ()) - _MOST_LISTED) > 0:
        entries[f"and {unlisted:,} more"] = "none"
    return entries | ({colors.missing: NO_COLOR} if colors.missing else {})


def _draw_key(ax: Axes, colors: CellColors, listed: dict[str, str]) -> None:
    if listed:
        dot_legend(ax, list(listed), list(listed.values()))
    legend: Any = ax.get_legend()
    if colors.range is not None:
        add_colorbar(ax, color_scale(ListedColormap(colors.palette), *colors.range), colors.title)
        if legend:  # It names only the cells without a value, and goes below the colour bar.
            legend.set_bbox_to_anchor((1, 0.2))
    elif legend:
        legend.set_title(colors.title)
        legend.set_alignment("left")
        legend.get_title().set(fontsize=NORMAL, **VERBATIM)


def _draw_profiles(part: Any, view: View, profiles: Profiles, colors: CellColors) -> None:
    """A lane for each gene or one axis for all, above a strip in the colours of the path's cells."""
    n_lanes = 1 if view.state.one_axis else len(profiles.genes)
    *lanes, strip = part.subplots(n_lanes + 1, sharex=True, height_ratios=[1] * n_lanes + [0.05 * max(n_lanes, 2)])
    for place, (gene, color, values) in enumerate(zip(profiles.genes, profiles.colors, profiles.values, strict=True)):
        lane, positions = lanes[place % n_lanes], np.linspace(0, 1, len(values))
        if profiles.bands is not None:
            lane.fill_between(positions, *profiles.bands[:, place], color=color, alpha=0.25, linewidth=0, gid="band")
        lane.plot(positions, values, color=color, linewidth=1.1)
        lane.yaxis.set_major_locator(MaxNLocator(4 if view.state.one_axis else 1))
        style_axes(lane, spines=("left",))
        lane.tick_params(bottom=False)
        if not view.state.one_axis:
            dot_legend(lane, [gene], [color])
    if view.state.one_axis:
        dot_legend(lanes[0], profiles.genes, profiles.colors)
    part.supylabel("Expression", fontsize=SMALL, color=INK)
    along = to_rgba_array([*colors.palette, NO_COLOR])[colors.codes[view.cells_along()]]
    strip.imshow(along[None], extent=(0, 1, 0, 1), aspect="auto", interpolation="nearest")
    strip.set_xticks([0, 0.25, 0.5, 0.75, 1], labels=["start", "25%", "50%", "75%", "end"])
    label = POSITION if view.state.pseudotime is None else f"Position along {view.state.pseudotime}"
    strip.set_xlabel(label, fontsize=SMALL, color=INK, **VERBATIM)
    strip.set_yticks([])
    style_axes(strip, spines=())
