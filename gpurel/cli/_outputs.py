"""What a command leaves behind: a folder, written whole or not at all, and a few lines in the terminal."""

import io
import os
import re
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import pandas as pd

from .._io import to_csv
from ._messages import say
from ._report import Report

_SUFFIXES = ("csv", "png", "pdf", "svg", "html")
_OUR_FILES = re.compile(
    r"(relevance|regions|global|overview|path|report|markers|islands|modules|sections|group|conditions)\w*\.\w+"
)
_STAGING_PREFIX = ".gpurel-"
_ABANDONED_AFTER_SECONDS = 600


@dataclass
class Folder:
    """The output, held in memory until the work is done, so that a killed run leaves nothing behind."""

    plots: str
    report: Report
    files: dict[str, bytes] = field(default_factory=dict)
    failures: dict[str, Exception] = field(default_factory=dict)

    def table(self, name: str, table: pd.DataFrame) -> None:
        self.files[f"{name}.csv"] = to_csv(table).encode()

    def plot(self, name: str, caption: str | None, function: str, *arguments: Any, **options: Any) -> None:
        """A plot with a caption goes into the report too. `function` is named, so that tables need no matplotlib."""
        if self.plots == "none":
            return
        from matplotlib import pyplot

        from .. import pl

        pyplot.switch_backend("agg")
        with self.sparing_the_rest(name):
            figure = getattr(pl, function)(*arguments, **options, show=False, return_fig=True)
            pictures = {kind: io.BytesIO() for kind in (self.plots, "png" if caption else self.plots)}
            for kind, picture in pictures.items():
                figure.savefig(picture, format=kind, dpi=200)
            pyplot.close(figure)
            self.files[f"{name}.{self.plots}"] = pictures[self.plots].getvalue()
            if caption:
                self.report.figure(caption, pictures["png"], figure.get_figwidth())

    @contextmanager
    def sparing_the_rest(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever the cause, the tables and the other plots are still wanted.
            self.failures[name] = error
            self.report.text(f"Missing here: {name}, which could not be made ({error}).", is_warning=True)


@contextmanager
def writing(arguments: Namespace, title: str, stems: Sequence[str], inputs: Sequence[Any] = ()) -> Iterator[Folder]:
    """Write the files of a `Folder` once all are made. Faults of --out show at the start.

    `stems` are the names, without suffixes, of all that the command may write. The first is the report's.
    """
    out = arguments.out
    targets = [out / f"{stem}.{suffix}" for stem in stems for suffix in _SUFFIXES]
    for given in (Path(os.path.realpath(each)) for each in inputs if each):
        # Results may go beside the three files in Cell Ranger's folder, but not into a Zarr store.
        is_store = given.suffix.lower() == ".zarr"
        if any(path == given or (is_store and path.is_relative_to(given)) for path in map(Path.resolve, targets)):
            raise ValueError(f"{given} is an input, and would be overwritten. Choose another --out.")
    nearest = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    with _explaining_faults(out):
        TemporaryFile(dir=nearest).close()
    yield (folder := Folder(arguments.plots, Report(title)))

    with folder.sparing_the_rest(name := f"{stems[0]}.html"):
        folder.files[name] = folder.report.render(arguments.log, arguments.argv, [out, *inputs])

    if blocked := [out / file for file in folder.files if (out / file).is_dir()]:
        raise IsADirectoryError(f"{blocked[0]} is a folder, so it cannot be written. Choose another --out.")
    with _explaining_faults(out), TemporaryDirectory(prefix=_STAGING_PREFIX, dir=nearest) as staging:
        for file, content in folder.files.items():
            Path(staging, file).write_bytes(content)
        out.mkdir(parents=True, exist_ok=True)
        for file in folder.files:
            Path(staging, file).replace(out / file)
    _remove_abandoned_staging(nearest, nearest.parent)
    say(f"\nWrote to {out}: {', '.join(sorted(folder.files))}")
    if name in folder.files:
        say(f"Open {out / name} in a browser: it shows the results, and says how to read them.")
    if older := {target.name for target in targets if target.exists()} - set(folder.files):
        say(f"Left there from an earlier run: {', '.join(sorted(older))}")
    if folder.failures:
        causes = "; ".join(f"{name} ({error})" for name, error in folder.failures.items())
        error = next(iter(folder.failures.values()))
        raise RuntimeError(f"The tables were written, but these could not be made: {causes}") from error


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
            is_ours = all(_OUR_FILES.fullmatch(file.name) for file in files)
            if is_ours and not folder.is_symlink() and time.time() - status.st_mtime > _ABANDONED_AFTER_SECONDS:
                for file in files:
                    file.unlink()
                folder.rmdir()
