"""The report: one HTML file that needs no other file, no network and no script."""

import os
import shlex
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from PIL import Image

from .. import __version__
from ._messages import Log, printable

_MOST_ROWS, _N_LEADERS = 100, 5
_PIXELS_PER_INCH = 110
_SHARES = ("relevance", "explained", "region_share")


@dataclass
class Report:
    """Sections of text, figures and tables, in the order in which they are added."""

    title: str
    summary: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    sections: list[dict[str, Any]] = field(default_factory=list)

    def section(self, title: str, text: str) -> None:
        self.sections.append({"title": title, "parts": []})
        self.text(text)

    def text(self, text: str, is_warning: bool = False) -> None:
        self._add("warning" if is_warning else "text", text=text)

    def figure(self, caption: str, png: BytesIO, inches: float) -> None:
        Image.open(png).convert("RGB").save(webp := BytesIO(), "webp", quality=85, method=1)  # Small enough to mail.
        self._add(
            "figure", caption=caption, webp=b64encode(webp.getvalue()).decode(), width=round(inches * _PIXELS_PER_INCH)
        )

    def table(self, caption: str, table: pd.DataFrame, meanings: Mapping[str, str]) -> None:
        """Those columns that `meanings` names and that hold anything. An empty meaning is not listed."""
        names = [name for name in meanings if name in table and table[name].notna().any()]
        if len(table) > _MOST_ROWS:
            caption += f" These are the first {_MOST_ROWS} of {len(table):,} rows."
        columns = [{"name": n, "meaning": meanings[n], "is_number": table[n].dtype.kind in "iuf"} for n in names]
        rows = list(zip(*(_as_text(table[name].head(_MOST_ROWS)) for name in names), strict=True))
        if rows:
            self._add("table", caption=caption, columns=columns, rows=rows)

    def render(self, log: Log, argv: Sequence[str], paths: Iterable[Any]) -> bytes:
        """`paths` lose their folders if they are absolute: the report is passed on, and a home folder is private."""
        folders = {str(path.parent) for path in map(Path, filter(None, paths)) if path.is_absolute()}

        def without_folders(text: str) -> str:
            for folder in sorted(folders - {os.sep}, key=len, reverse=True):
                text = text.replace(folder + os.sep, "")
            return text

        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
        notes, warnings = ([printable(without_folders(text)) for text in texts] for texts in (log.notes, log.warnings))
        command = shlex.join(["gpurel", *map(without_folders, argv)])
        page = template.render(vars(self), notes=notes, warnings=warnings, command=command, version=__version__)
        return page.encode(errors="backslashreplace")

    def name_leaders(self, words: str, genes: pd.Series) -> None:
        """End the summary with the first of these genes, so that the first screen holds an answer."""
        if len(genes):
            self.summary += f" {words}: {', '.join(map(printable, map(str, genes.head(_N_LEADERS))))}."

    def _add(self, kind: str, **content: Any) -> None:
        if self.sections:
            self.sections[-1]["parts"].append({"kind": kind, **content})


def _as_text(column: pd.Series) -> list[str]:
    def spelled(value: Any) -> str:
        if column.dtype.kind != "f":
            return f"{value:,}" if column.dtype.kind in "iu" else printable(str(value))
        if column.name in _SHARES:
            return f"{value:.1%}"
        if str(column.name).endswith("fdr"):
            return "< 1e-99" if value < 1e-99 else f"{value:.0e}" if value < 0.001 else f"{value:.3f}"
        return f"{value:.2f}" if 0.1 <= abs(value) < 1e4 or not value else f"{value:.2g}"

    return ["" if pd.isna(value) else spelled(value) for value in column]
