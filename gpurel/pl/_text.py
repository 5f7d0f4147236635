"""Users' names, cut or wrapped to the room that they have."""

import re

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_MOST_LETTERS = 36
_FEWEST_LETTERS = 10
"""A line of this many is never broken."""
_MOST_LINES = 3


def shortened(name: object, n_letters: int = _MOST_LETTERS) -> str:
    """Without its middle if it is too long. Ids and pathways differ at either end."""
    name = str(name)
    return name if len(name) <= n_letters else f"{name[: n_letters // 2]}…{name[-((n_letters - 1) // 2) :]}"


def points_wide(text: str, fontsize: float) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=fontsize), ismath=False)[0]


def wrapped(text: str, points: float, fontsize: float) -> str:
    """Each line broken into up to three of at most this width: after a space, "_" or "-" where that is possible."""
    return "\n".join(_wrapped_line(line, points, fontsize) for line in text.split("\n"))


def _wrapped_line(text: str, points: float, fontsize: float) -> str:
    def fits(line: str) -> bool:
        return len(line) <= _FEWEST_LETTERS or points_wide(line, fontsize) <= points

    if fits(text):
        return text
    lines: list[str] = []
    rest = shortened(text, 200)
    while len(lines) < _MOST_LINES - 1 and not fits(rest):
        n_letters = next(n for n in range(len(rest)) if not fits(rest[: n + 1]))
        breaks = [found.end() for found in re.finditer(r"[ _-]", rest[:n_letters]) if found.end() > n_letters // 3]
        cut = max(breaks, default=n_letters)
        lines, rest = [*lines, rest[:cut].rstrip()], rest[cut:].lstrip()
    last = next(line for n in range(len(rest), -1, -1) if fits(line := shortened(rest, n)))
    return "\n".join([*lines, last]).rstrip()
