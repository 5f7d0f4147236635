"""What a command leaves behind: a folder, written whole or not at all, and a few lines in the terminal."""

import errno
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from .._io import to_csv

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass
class Folder:
    staging: Path
    plots: str

    def table(self, name: str, table: pd.DataFrame) -> None:
        (self.staging / name).write_text(to_csv(table), "utf-8", newline="")

    def plot(self, name: str, function: str, *arguments: Any, **options: Any) -> None:
        """`function` is named, so that a run without plots need not import matplotlib."""
        if self.plots == "none":
            return
        from matplotlib import pyplot

        from .. import pl

        pyplot.switch_backend("agg")
        figure = getattr(pl, function)(*arguments, **options, show=False, return_fig=True)
        figure.savefig(self.staging / f"{name}.{self.plots}", dpi=200)
        pyplot.close(figure)


@contextmanager
def writing(out: Path, plots: str, stems: Collection[str], inputs: Iterable[Any] = ()) -> Iterator[Folder]:
    """Files are staged on the same disk, and moved into `out` once all are there. Faults of `out` show at the start.

    `stems` are the names, without suffixes, of all that the command may write.
    """
    targets = [out / f"{stem}.{suffix}" for stem in stems for suffix in ("csv", "png", "pdf", "svg")]
    for given in (Path(os.path.realpath(each)) for each in inputs if each):
        if any(target.resolve().is_relative_to(given) for target in targets):
            raise ValueError(f"{given} is an input, and would be overwritten. Choose another --out.")
    nearest = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    try:
        staging = TemporaryDirectory(prefix=".gpurel-", dir=nearest)
    except OSError as error:
        raise _unwritable(out, error) from error
    with staging as name:
        try:
            yield Folder(Path(name), plots)
        except OSError as error:
            raise (_unwritable(out, error) if error.errno in _DISK_FULL else error) from None
        files = sorted(Path(name).iterdir())
        out.mkdir(parents=True, exist_ok=True)
        if blocked := [out / file.name for file in files if (out / file.name).is_dir()]:
            raise IsADirectoryError(f"{blocked[0]} is a folder, so it cannot be written. Choose another --out.")
        for file in files:
            file.replace(out / file.name)
    say(f"\nWrote to {out}: {', '.join(file.name for file in files)}")
    if older := {target.name for target in targets if target.exists()} - {file.name for file in files}:
        say(f"Left there from an earlier run: {', '.join(sorted(older))}")


def _unwritable(out: Path, error: OSError) -> OSError:
    return OSError(f"Cannot write to {out}: {error.strerror}. Nothing was written; make room or choose another --out.")


def show(title: str, table: pd.DataFrame, n_rows: int = 15) -> None:
    # Names come from the user's file, and must not steer the terminal.
    rows = table.head(n_rows).map(lambda cell: cell if not isinstance(cell, str) or cell.isprintable() else ascii(cell))
    say(f"{title}\n\n{rows.to_string(index=False, float_format='{:.3g}'.format)}")


def say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # As after `| head`. The files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
