"""A table from any file that holds one, as numbers and text."""

import gzip
import io
import zipfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from .spelling import is_word
from .text import parse

File = str | PathLike[str] | IO[bytes]


@dataclass
class Table:
    """Columns go by their positions, because headers repeat."""

    name: str
    header: list[str]  # "" where a column has no name.
    values: np.ndarray  # NaN where there is no number.
    texts: pd.DataFrame  # The columns that were read as text, indexed by line.

    def text(self, column: int) -> pd.Series:
        if column in self.texts:
            return self.texts[column]
        return pd.Series(self.values[:, column]).map(lambda value: "" if np.isnan(value) else f"{value:.16g}")

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that are meant to hold numbers. A few faults do not change that."""
        are_numeric = ~np.isnan(self.values).all(axis=0)
        for column, head in self.texts[:1000].items():
            are_numeric[column] = sum(not is_word(text) for text in head if text) >= max(1, sum(map(is_word, head)))
        return np.flatnonzero(are_numeric).tolist()

    def filled(self, others: list) -> list[int]:
        return [column for column in sorted(set(range(len(self.header))) - set(others)) if any(self.text(column))]

    def place(self, column: int) -> str:
        return f"column {column + 1}" + (f" ({self.header[column]!r})" if self.header[column] else "")

    def numbers(self, columns: list[int], may_lack: Callable[[str], bool] | None = None) -> np.ndarray:
        """The finite values of these columns. A row may have none of them, if `may_lack` accepts its first field."""
        values = self.values.T[columns].T
        faults = ~np.isfinite(values)
        if may_lack and faults.any():
            faults[np.isnan(values).all(axis=1) & self.text(columns[0]).map(may_lack).to_numpy(bool)] = False
        if not faults.any():
            return values
        row, at = divmod(int(faults.argmax()), len(columns))
        fault = f"has {text[:60]!r}" if (text := self.text(columns[at]).iloc[row]) else "is blank"
        way_out = "Write a number there, with the table's decimal mark and no thousands separator, or remove the row"
        raise ValueError(f"{self.name}, line {self.texts.index[row]}: {self.place(columns[at])} {fault}. {way_out}.")


def read_table(file: File, max_bytes: int | None, *, all_text: bool = False) -> Table:
    """Read text, gzipped or not, a workbook, or Parquet. `all_text` keeps the spelling of all fields."""
    most = -1 if max_bytes is None else max_bytes + 1
    with Path(file).open("rb") if isinstance(file, str | PathLike) else nullcontext(file) as stream:
        name, data = str(getattr(stream, "name", "the table")), stream.read(most)
    try:
        _check_size(len(data), max_bytes)
        if data.startswith(b"\x1f\x8b"):
            _check_size(len(data := gzip.GzipFile(fileobj=io.BytesIO(data)).read(most)), max_bytes)
        if data.startswith(b"PAR1") and b"\0" in data:
            return _table(name, *_parquet(data, max_bytes))
        if data.startswith(b"PK\3\4"):
            sheet, data = _largest_sheet(data, max_bytes)
            name = f"{name} [{sheet}]"
        return _table(name, *parse(data, all_text))
    except UnicodeDecodeError as error:
        raise ValueError(f"{name}: {error.object[error.start :][:20]!r} is not UTF-8. Save it as CSV UTF-8.") from error
    except pd.errors.ParserError as error:
        raise ValueError(f"{name}: a row has more fields than the header, or a stray quote. {error}") from error
    except ImportError as error:
        raise ValueError(f"{name}: {error}. For Parquet, install gpurel's extra 'parquet', or pyarrow.") from error
    except (ValueError, MemoryError) as error:
        raise ValueError(f"{name}: {error}") from error
    except Exception as error:  # Each way of packing a table has errors of its own.
        raise ValueError(f"{name}: it is damaged, packed or no table ({error}). Unpack it or save it anew.") from error


def _check_size(size: int, max_bytes: int | None) -> None:
    if max_bytes is not None and size > max_bytes:
        raise ValueError(f"the table is over the limit of {max_bytes:,} bytes. Use a smaller one, or .h5ad.")


def _largest_sheet(data: bytes, max_bytes: int | None) -> tuple[str, bytes]:
    """Its name, and its content as text, because a sheet has the same titles, margins and empty rows."""
    _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()), max_bytes)
    sheets = pd.read_excel(io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine")
    name = max(sheets, key=lambda name: sheets[name].size)
    return name, sheets[name].to_csv(sep="\t", header=False, index=False).encode()


def _parquet(data: bytes, max_bytes: int | None) -> tuple[list[str], str, pd.DataFrame]:
    from pyarrow.parquet import read_metadata

    size = read_metadata(io.BytesIO(data))
    _check_size(8 * size.num_rows * size.num_columns, max_bytes)
    frame = pd.read_parquet(io.BytesIO(data))
    frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return list(map(str, frame)), ".", frame.set_axis(range(frame.shape[1]), axis=1).set_axis(frame.index + 1)


def _table(name: str, header: list[str], decimal: str, frame: pd.DataFrame) -> Table:
    is_text, values = np.array([dtype.kind not in "iuf" for dtype in frame.dtypes]), np.empty(frame.shape, order="F")
    for columns in np.array_split(np.flatnonzero(~is_text), 8):  # In parts, so that the copies are small.
        values[:, columns] = frame.take(columns, axis=1).to_numpy(np.float64, na_value=np.nan)
    is_text[~is_text] = (np.abs(values[:1, ~is_text]) > 2**53).any(axis=0)  # Imaging software has such long ids.
    texts = frame.loc[:, is_text].astype("string").fillna("").map(str.strip).astype(object)
    for column, text in texts.items():
        is_plain = decimal == "." and "−" not in "".join(text.tolist())
        plain = text if is_plain else text.str.translate(str.maketrans("−,.", "-.," if decimal == "," else "-,."))
        values[:, column] = pd.to_numeric(plain, errors="coerce")
    filled = ~np.isnan(values)
    filled[:, is_text] = (texts != "").to_numpy(bool)
    rows, width = filled.any(axis=1), np.flatnonzero(filled.any(axis=0)).max(initial=0) + 1
    if not rows.any():
        raise ValueError("there are no rows of numbers under the header.")
    if header and width > len(header):
        line = frame.index[filled[:, width - 1].argmax()]
        raise pd.errors.ParserError(f"Expected {len(header)} fields in line {line}, saw {width}")
    kept, width = slice(None) if rows.all() else rows, len(header) or width  # A slice copies nothing.
    return Table(name, header or [""] * width, values[kept, :width], texts.loc[kept, : width - 1])
