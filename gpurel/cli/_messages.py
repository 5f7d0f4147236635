"""What a command says in the terminal, in its own terms, and keeps for the report."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_QUOTED = r"'[^']*'|\"[^\"]*\""
_ARGUMENT = re.compile(
    rf"(?<!\w)(?:{_QUOTED})(?!\w)"  # The user's names are matched only to be passed over.
    rf"|(?<![\w/.-])(?P<name>\w+)(?:=(?P<value>True|False|None|\d+|{_QUOTED}|\[[^\]]*\])|(?![\w/=-]|\.\w))"
)
_PLAIN_WORDS = re.compile(r"(?!groupby)[a-z]+")
# The only places at which a plain word, such as "layer", surely means the argument.
_NAMED_ARGUMENT = re.compile(r"(?<= with )\w+(?=\.(?: |$))|^\w+(?= must )")
# The warnings of matplotlib and anndata by their first words. Those come once for each character, or advise Python.
_REWORDED = {
    "Glyph ": "The figures' font lacks some characters of your names, and shows boxes. The tables have the names.",
    "Variable names are not unique": "Some genes share a name. Each is analysed by itself, and has a row of its own.",
    "Observation names are not unique": "Some cells share a name. All are analysed.",
}


def with_flags(text: str, options: Collection[str]) -> str:
    """The library's advice, with flags for the arguments that are among `options`: --no-depth for depth=False."""

    text = re.sub(r"^adata\.(raw\.)?X\b", "The matrix", text)
    text = re.sub(rf"(?<= in )adata\.obs\[({_QUOTED})\]", r"the column \1", text)
    named = {found.start() for found in _NAMED_ARGUMENT.finditer(text)}

    def flag(found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name not in options or (value is None and _PLAIN_WORDS.fullmatch(name) and found.start() not in named):
            return found[0]
        name = name.replace("_", "-")
        if value in (None, "True", "False"):
            return f"--{'no-' * (value == 'False')}{name}"
        return f"--{name} " + ("none" if value == "None" else value.strip("[]").replace("', '", "' '"))

    return _ARGUMENT.sub(flag, text)


@dataclass
class Log:
    """What was read and decided, and the warnings."""

    options: Collection[str]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        say(text)
        self.notes += text.strip().split("\n")

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take in the library's messages too."""
        logging.getLogger("gpurel").addFilter(self._take_decision)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = self._take_warning
                yield
        finally:
            logging.getLogger("gpurel").removeFilter(self._take_decision)

    def _take_decision(self, record: logging.LogRecord) -> bool:
        record.msg = with_flags(record.msg, self.options)
        if is_new := record.msg not in self.notes:
            self.notes.append(record.msg)
        return is_new

    def _take_warning(self, message: Any, category: type[Warning], *_: Any, **__: Any) -> None:
        # Other libraries' plans for their interfaces are nothing that the user of a command can act on.
        is_plan = issubclass(category, FutureWarning | DeprecationWarning | PendingDeprecationWarning)
        reworded = (ours for theirs, ours in _REWORDED.items() if str(message).startswith(theirs))
        if not is_plan and (text := next(reworded, with_flags(str(message), self.options))) not in self.warnings:
            self.warnings.append(text)
            print(f"gpurel: warning: {printable(text)}", file=sys.stderr)


def printable(text: str) -> str:
    """Names come from the user's file, and must not steer the terminal or the direction of a page's text."""
    return text if text.isprintable() else ascii(text)


def show(title: str, table: "pd.DataFrame", n_rows: int = 15) -> None:
    rows = table.head(n_rows).map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    text = rows.where(rows.notna(), float("nan")).to_string(index=False, float_format="{:.3g}".format, na_rep="")
    say(f"\n{title}\n\n{text}")


def say(text: str) -> None:
    lines = "\n".join(map(printable, text.split("\n")))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        print(lines.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # As after `| head`. The files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
