"""Figures, axes and legends in one style, and scanpy's rules for showing them. No global setting is changed."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from .._arrays import is_instance
from .._checks import check_count
from ._text import shortened, wrapped

PlotResult: TypeAlias = Axes | list[Axes] | Figure | None
"""What a plot returns, as decided by `show_or_return`."""

INK, MUTED = "#222222", "#666666"
"""The colours of text and lines: the main one, and one for what matters less."""
SMALL, NORMAL, LARGE = 8, 9, 10
"""Font sizes, in points."""
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties under which a name such as `$x$` is shown as it is."""


class EditableFigure(Figure):
    """Saves its text as text that can be edited. By default matplotlib writes Type 3 fonts, or in SVG outlines."""

    def savefig(self, fname: Any, **options: Any) -> None:  # type: ignore[override]
        # PdfPages writes its fonts when it is closed, by the settings that hold then.
        is_page = is_instance(fname, "matplotlib.backends.backend_pdf", "PdfPages")
        with rc_context(None if is_page else {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(fname, **options)


def new_figure(size: tuple[float, float], compress: bool = True) -> Figure:
    """With `compress`, a grid of panels shrinks to fit those whose shape is fixed."""
    layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.06, compress=compress)
    return plt.figure(figsize=size, layout=layout, FigureClass=EditableFigure)


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (5, 4.6)) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return new_figure(size).add_subplot() if ax is None else ax


def panel_axes(ax: Any, count: int, ncols: int, size: tuple[float, float], margin: float) -> list[Axes]:
    """The user's axes, or a new grid of `count` panels of `size` inches with a `margin` on the right for a legend."""
    if ax is not None:
        given = [axes_or_new(one) for one in np.ravel(ax)]
        if len(given) != count:
            raise ValueError(f"This plot has {count} panels, but ax holds {len(given)}. Pass one for each, or none.")
        return given
    ncols = min(check_count("ncols", ncols, 1), count)
    nrows = -(-count // ncols)
    figure = new_figure((ncols * size[0] + margin, nrows * size[1]))
    grid = figure.add_gridspec(nrows, ncols)
    return [figure.add_subplot(grid[panel]) for panel in range(count)]


def show_or_return(drawn: Axes | list[Axes], show: bool | None, return_fig: bool) -> PlotResult:
    """As in scanpy: the figure if it is asked for, else None once shown, else the axes."""
    if return_fig:
        return np.ravel(np.asarray(drawn, dtype=object))[0].figure.figure
    if show is None:
        from scanpy import settings  # Slow to import, and a script that passes `show` never needs it.

        show = settings.autoshow
    if not show:
        return drawn
    plt.show()
    return None


def one_or_all(axes: list[Axes]) -> Axes | list[Axes]:
    return axes[0] if len(axes) == 1 else axes


def top_right(axes: Sequence[Axes]) -> Axes:
    """The panel beside which a shared legend goes."""
    return max(axes, key=lambda ax: tuple(np.round(ax.get_position(original=True).max, 3)))


def points_across(ax: Axes) -> float:
    """The approximate width of the axes on the page. The layout, which comes later, usually adds a little."""
    return ax.get_position().transformed(ax.figure.transSubfigure).width * 72 / ax.figure.dpi


def set_title(ax: Axes, title: str, fontsize: float = LARGE) -> None:
    """In several lines, if it would otherwise reach the next panel."""
    ax.set_title(wrapped(title, 1.1 * points_across(ax), fontsize), y=1, fontsize=fontsize, color=INK, **VERBATIM)


def style_axes(ax: Axes, spines: Sequence[str] = ("left", "bottom")) -> None:
    """Keep only these spines, thin and grey, and no grid."""
    ax.grid(False)
    for side, spine in ax.spines.items():
        spine.set(visible=side in spines, color=MUTED, linewidth=0.6)
    ax.tick_params(labelsize=SMALL, color=MUTED, labelcolor=INK, width=0.6, length=2.5)


def percent(share: float, _position: Any = None) -> str:
    """Format a share as a tick label."""
    return f"{100 * share:g}%"


def name_ticks(axis: Any, names: Sequence[str], **style: Any) -> list[Text]:
    """One tick for each name, at 0, 1, …"""
    axis.set_ticks(range(len(names)))
    axis.set_tick_params(length=0)
    return axis.set_ticklabels(list(map(shortened, names)), fontsize=NORMAL, **VERBATIM, **style)


def colorbar_axes(ax: Axes, width: float, lift: float = 0) -> Axes:
    """Axes for a colour bar, `width` inches wide, beside the middle of `ax` or `lift` inches above that."""
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(1, 0.5, ax.transAxes)  # type: ignore[arg-type]
    return ax.inset_axes((0.12, lift - 0.55, width, 1.1), transform=inches)


def add_colorbar(ax: Axes, colors: ScalarMappable, label: str, **options: Any) -> Colorbar:
    """A slim colour bar beside the axes."""
    bar = ax.figure.colorbar(colors, cax=colorbar_axes(ax, 0.11), **options)
    bar.set_label(label, fontsize=SMALL, color=INK, **VERBATIM)
    style_axes(bar.ax, spines=())
    return bar


def dot_legend(ax: Axes, names: Sequence[str], colors: Sequence[Any]) -> None:
    """A legend in the right margin."""
    dots = [Line2D([], [], linestyle="", marker="o", markersize=6, color=color) for color in colors]
    # Names are set afterwards, since matplotlib drops entries that start with an underscore.
    legend = ax.legend(
        dots,
        ["-"] * len(dots),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=NORMAL,
        ncols=-(-len(dots) // 18),
        handletextpad=0.1,
        columnspacing=0.6,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=shortened(name), **VERBATIM)
