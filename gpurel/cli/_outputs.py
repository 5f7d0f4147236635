"""What a command leaves behind: a folder, written whole or not at all, and a few lines in the terminal."""

import io
import os
import re
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import pandas as pd

from .._io import to_csv

_SUFFIXES = ("csv", "png", "pdf", "svg")
_STAGING_PREFIX = ".gpurel-"
_ABANDONED_AFTER_SECONDS = 600


@dataclass
class Folder:
    """The output, held in memory until the work is done, so that a killed run leaves nothing behind."""

    plots: str
    files: dict[str, bytes] = field(default_factory=dict)
    failed_plots: dict[str, Exception] = field(default_factory=dict)

    def table(self, name: str, table: pd.DataFrame) -> None:
        self.files[name] = to_csv(table).encode()

    def plot(self, name: str, function: str, *arguments: Any, **options: Any) -> None:
        """`function` is named, so that a run without plots need not import matplotlib."""
        if self.plots == "none":
            return
        from matplotlib import pyplot

        from .. import pl

        pyplot.switch_backend("agg")
        try:
            figure = getattr(pl, function)(*arguments, **options, show=False, return_fig=True)
            figure.savefig(picture := io.BytesIO(), format=self.plots, dpi=200)
            pyplot.close(figure)
        except Exception as error:  # Whatever the cause, the tables and the other plots are still wanted.
            self.failed_plots[name] = error
        else:
            self.files[f"{name}.{self.plots}"] = picture.getvalue()


@contextmanager
def writing(out: Path, plots: str, stems: Collection[str], inputs: Iterable[Any] = ()) -> Iterator[Folder]:
    """Write the files of a `Folder` once all are made. Faults of `out` show at the start.

    `stems` are the names, without suffixes, of all that the command may write.
    """
    targets = [out / f"{stem}.{suffix}" for stem in stems for suffix in _SUFFIXES]
    for given in (Path(os.path.realpath(each)) for each in inputs if each):
        # Results may go beside the three files in Cell Ranger's folder, but not into a Zarr store.
        is_store = given.suffix.lower() == ".zarr"
        if any(path == given or (is_store and path.is_relative_to(given)) for path in map(Path.resolve, targets)):
            raise ValueError(f"{given} is an input, and would be overwritten. Choose another --out.")
    nearest = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    with _explaining_faults(out):
        TemporaryFile(dir=nearest).close()
    yield (folder := Folder(plots))

    if blocked := [out / name for name in folder.files if (out / name).is_dir()]:
        raise IsADirectoryError(f"{blocked[0]} is a folder, so it cannot be written. Choose another --out.")
    with _explaining_faults(out), TemporaryDirectory(prefix=_STAGING_PREFIX, dir=nearest) as staging:
        for name, content in folder.files.items():
            Path(staging, name).write_bytes(content)
        out.mkdir(parents=True, exist_ok=True)
        for name in folder.files:
            Path(staging, name).replace(out / name)
    _remove_abandoned_staging(nearest, nearest.parent)
    say(f"\nWrote to {out}: {', '.join(sorted(folder.files))}")
    if older := {target.name for target in targets if target.exists()} - set(folder.files):
        say(f"Left there from an earlier run: {', '.join(sorted(older))}")
    if folder.failed_plots:
        causes = "; ".join(f"{name} ({error})" for name, error in folder.failed_plots.items())
        error = next(iter(folder.failed_plots.values()))
        raise RuntimeError(f"The tables were written, but these plots could not be drawn: {causes}") from error


@contextmanager
def _explaining_faults(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        way_out = "Nothing was written; make room or choose another --out."
        raise OSError(f"Cannot write to {out}: {error.strerror}. {way_out}") from error


def _remove_abandoned_staging(*parents: Path) -> None:
    """A run that is killed while it writes leaves its staging folder, which holds nothing but tables and plots."""
    for folder in (each for parent in parents for each in parent.glob(_STAGING_PREFIX + "[a-z0-9_]" * 8)):
        with suppress(OSError):  # It may be another user's.
            files, status = list(folder.iterdir()), folder.lstat()
            is_ours = all(re.fullmatch(r"(relevance|regions|global|overview|path)\w*\.\w+", f.name) for f in files)
            if is_ours and not folder.is_symlink() and time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                for file in files:
                    file.unlink()
                folder.rmdir()


def show(title: str, table: pd.DataFrame, n_rows: int = 15) -> None:
    rows = table.head(n_rows).map(lambda cell: cell if not isinstance(cell, str) or cell.isprintable() else ascii(cell))
    say(f"\n{title}\n\n{rows.to_string(index=False, float_format='{:.3g}'.format)}")


def say(text: str) -> None:
    # Names come from the user's file, and must not steer the terminal or fail in its encoding.
    lines = "\n".join(line if line.isprintable() else ascii(line) for line in text.split("\n"))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        print(lines.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # As after `| head`. The files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
