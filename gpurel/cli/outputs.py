"""What a command leaves behind: a folder, written whole or not at all, and a few lines in the terminal."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os.path import exists, samefile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from ..tables import to_csv

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass
class Folder:
    staging: Path
    plots: str

    def table(self, name: str, table: pd.DataFrame) -> None:
        (self.staging / name).write_text(to_csv(table), "utf-8", newline="")

    def plot(self, name: str, draw: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        if self.plots == "none":
            return
        from matplotlib import pyplot

        pyplot.switch_backend("agg")
        figure = draw(*arguments, **options, show=False, return_fig=True)
        figure.savefig(self.staging / f"{name}.{self.plots}", dpi=200)
        pyplot.close(figure)


@contextmanager
def writing(out: Path, plots: str, tables: Iterable[str], inputs: Iterable[Any] = ()) -> Iterator[Folder]:
    """Files are staged on the same disk, and moved into `out` once all are there. Faults of `out` show at the start."""
    for target in (out / name for name in tables):
        if any(exists(given) and target.exists() and samefile(given, target) for given in filter(None, inputs)):  # noqa: PTH110, PTH121
            raise ValueError(f"{target} is an input, and would be overwritten. Choose another --out.")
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
    print(f"\nWrote to {out}: {', '.join(file.name for file in files)}")


def _unwritable(out: Path, error: OSError) -> OSError:
    return OSError(f"Cannot write to {out}: {error.strerror}. Nothing was written; make room or choose another --out.")


def show(title: str, table: pd.DataFrame, n_rows: int = 15) -> None:
    # Names come from the user's file, and must not steer the terminal.
    rows = table.head(n_rows).map(lambda cell: cell if not isinstance(cell, str) or cell.isprintable() else ascii(cell))
    print(f"{title}\n\n{rows.to_string(index=False, float_format='{:.3g}'.format)}")
