"""Where the overview's panels go, and the words above them."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any, TypeAlias

from matplotlib.axes import Axes

from ._charts import text_width
from ._figure import INK, LARGE, MUTED, NORMAL, VERBATIM, new_figure
from ._plane import Plane
from ._text import shortened

Names: TypeAlias = tuple[Sequence[str], Sequence[str]]

_BANNER_INCHES = 0.56
_BANNER_COLOR = "#eef0f3"
_BETWEEN = "What sets the islands apart", "Markers: genes that are high in one island, compared with all other cells"
_WITHIN = (
    "What changes within the islands",
    "Relevant genes: those that rise or fall across an island, or from its edge to one that lies close",
)
_ALONG = "What changes along the embedding", "Relevant genes: those that rise or fall from one place to the next"
_NOTHING = _WITHIN[0], "Nothing: within its island, no gene rises or falls by more than noise"


class OverviewLayout:
    """The axes of each part, as a list that is empty if the part is not shown.

    `between` has the names of the dot plot's rows and columns; `within` those of the bars and of the genes' panels.
    """

    def __init__(self, plane: Plane, color: str | None, between: Names | None, within: Names | None) -> None:
        self._color_name, (bars, detailed) = color, within or ([""], [])
        has_color, bar_room = color is not None, max(text_width(bars) - 1, 0)
        width = max(2.4 * len(detailed) + 1.3, (9 if between is None else 11) + 3 * has_color) + bar_room
        across, up = plane.bounds[1] - plane.bounds[0]

        def map_height(shares: list[float], share: float) -> float:
            return min((width * share / sum(shares) - 0.4) * up / across, 4.2) + 0.6

        upper = [1.0] * has_color + [1, 1.6]
        middle = [1.4, 1 + bar_room / 3, 1.4][not (has_color and between is None) :]
        heights = {}
        if between is not None:
            dots_height = 0.2 * len(between[0]) + text_width([*between[1], ""]) + 0.6
            heights = {"first": _BANNER_INCHES, "between": max(map_height(upper, 1), dots_height, 2.6)}
        heights["second"] = _BANNER_INCHES
        if within is not None:
            panel_height = min(((width - 1.3) / len(detailed) - 0.12) * up / across, 2.8)
            heights["within"] = max(map_height(middle, 1.4), 0.18 * len(bars) + 0.9, 2.5)
            heights["genes"] = 2 * (max(panel_height, 1.3) + 0.7)
        figure = new_figure((width, sum(heights.values())), compress=False)
        rows = figure.subfigures(len(heights), 1, height_ratios=list(heights.values()), squeeze=False, hspace=0)
        parts: dict[str, Any] = dict(zip(heights, rows.flat, strict=True))

        top: list[Axes] = []
        if between is not None:  # Apart, so that the dot plot's names take no room from the maps.
            top += [part.add_subplot() for part in parts["between"].subfigures(1, len(upper), width_ratios=upper)]
        if within is not None:
            top += list(parts["within"].subplots(1, len(middle), width_ratios=middle))
        for ax in top:
            ax.set_anchor("N")
        self.color, top = top[:has_color], top[has_color:]
        self.between, self.within = ([], top) if between is None else (top[:2], top[2:])
        self.local, self.arrows = map(
            list, parts["genes"].subplots(2, len(detailed), squeeze=False) if within else ([], [])
        )
        if between is not None:
            _add_banner(parts["first"], *_BETWEEN)
        _add_banner(parts["second"], *(_ALONG if between is None else _WITHIN if within else _NOTHING))

    def add_headings(self) -> None:
        """Call this last: headings go above the genes' titles, which may have several lines."""
        n_lines = max((ax.get_title().count("\n") + 1 for ax in self.local + self.arrows), default=1)
        groups = [
            (self.color, [shortened(self._color_name)], 7),
            (self.between, ["Islands", "Their markers"], 7),
            (self.within, ["Global relevance", "Relevance map: the steepest gene"], 7),
            (self.local, ["Local relevance: where the gene changes"], 10 + 13 * n_lines),
            (self.arrows, ["Arrows point to where the gene rises"], 10 + 13 * n_lines),
        ]
        headed = [(ax, text, lift) for axes, texts, lift in groups for ax, text in zip(axes, texts, strict=False)]
        for letter, (ax, text, lift) in zip(ascii_lowercase, headed, strict=False):
            _add_heading(ax, letter, text, lift)


def _add_banner(part: Any, question: str, answer: str) -> None:
    part.set_facecolor(_BANNER_COLOR)
    part.text(0.008, 0.5, question, fontsize=LARGE + 3, fontweight="bold", color=INK, va="bottom")
    part.text(0.008, 0.42, answer, fontsize=NORMAL + 0.5, color=MUTED, va="top")


def _add_heading(ax: Axes, letter: str, heading: str, lift: float) -> None:
    """Write `lift` points above the axes. The layout ignores the heading, so a long one cannot shrink its panel."""
    style: dict[str, Any] = {"fontsize": LARGE, "color": INK, "xycoords": "axes fraction", **VERBATIM}
    ax.annotate(letter, (0, 1), (0, lift), textcoords="offset points", fontweight="bold", **style)
    ax.annotate(heading, (0, 1), (13, lift), textcoords="offset points", in_layout=False, **style)
