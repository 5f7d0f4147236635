"""Parse a table whose layout is known, and find the place of any fault."""

import csv
import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from .layout import Layout
from .numbers import is_number, may_group_thousands
from .source import Row

_MARK_NAMES = {".": "point", ",": "comma"}
_CHUNK_FIELDS, _FEWEST_CHUNK_ROWS = 2**21, 1024


def parse(layout: Layout, numeric: list[int]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the `numeric` columns as finite float64, and the others as text, labelled by their position."""
    try:
        decimal = _decimal_mark(layout, numeric)
        _check_rows(layout, layout.head[:2], numeric, decimal)  # pandas would take a column of TRUE for ones
        try:
            return _parse_fast(layout, numeric, decimal)
        except ValueError as error:
            _check_rows(layout, _all_rows(layout), numeric, decimal)
            raise layout.source.error(f"{str(error).strip()}. Look for a stray quote or separator.") from error
    except csv.Error as error:
        raise layout.source.error(f"{error}. Look for a quote that is never closed.") from error


def line_of(layout: Layout, position: int) -> int:
    """The line on which a row of data starts."""
    return next(islice(_all_rows(layout), position, None)).line


def _all_rows(layout: Layout) -> Iterator[Row]:
    return layout.source.rows(layout.separator, layout.head[0].line)


def _parse_fast(layout: Layout, numeric: list[int], decimal: str) -> tuple[np.ndarray, pd.DataFrame]:
    textual = sorted(set(range(layout.width)) - set(numeric))
    # Spare columns take trailing separators, and show surplus fields that pandas may otherwise drop.
    n_columns = max(layout.width, *(row.n_written for row in layout.head)) + 1
    chunks = pd.read_csv(
        layout.source.text(layout.head[0].line),
        sep=layout.separator,
        decimal=decimal,
        header=None,
        names=range(n_columns),
        dtype=dict.fromkeys(range(n_columns), np.float64) | dict.fromkeys(textual, object),
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        engine="c",
        # A chunk costs some time for each column, and pandas' own have only a few rows if columns are many.
        chunksize=max(_FEWEST_CHUNK_ROWS, _CHUNK_FIELDS // n_columns),
        low_memory=False,
    )
    with chunks:
        frame = pd.concat(chunks)
    is_blank = frame.isna().to_numpy()
    if not is_blank[:, layout.width :].all():
        raise ValueError("a row has more fields than the header")
    is_empty = is_blank.all(axis=1)
    if is_empty.any():
        frame = frame[~is_empty].reset_index(drop=True)
    values = frame[numeric].to_numpy()
    if not np.isfinite(values).all():
        raise ValueError("a number is missing")
    texts = {column: frame[column].fillna("").str.strip() for column in textual}
    return values, pd.DataFrame(texts, index=frame.index)


def _decimal_mark(layout: Layout, numeric: list[int]) -> str:
    """The mark of the first number that can be read only one way."""
    # The marks that locales with this separator put between thousands.
    doubtful_marks = ".," if layout.separator == ";" else ","
    may_show_later = layout.separator != "," and any(mark.encode() in layout.source.data for mark in doubtful_marks)
    doubtful, has_integers = None, False
    for row in _all_rows(layout) if may_show_later else layout.head:
        for column in numeric:
            text = row.field(column)
            mark = "," if "," in text else "." if "." in text else None
            if mark is None:
                has_integers = True
            elif mark in doubtful_marks and may_group_thousands(text):
                doubtful = doubtful or (row, column, mark)
            elif is_number(text):
                return mark
    if doubtful is None:
        return "."
    row, column, mark = doubtful
    if (layout.separator, mark) == (";", ",") and not has_integers:
        return mark
    raise layout.source.error(
        f"{layout.place(column)} has {row.field(column)!r}, where the {_MARK_NAMES[mark]} may mark decimals or "
        "thousands. Save the table with commas between fields, decimal points and no thousands separators.",
        row.line,
    )


def _check_rows(layout: Layout, rows: Iterable[Row], numeric: list[int], decimal: str) -> None:
    width = layout.width
    for row in rows:
        if len(row.fields) > width:
            raise layout.source.error(
                f"there are {len(row.fields)} fields where {width} are expected; column {len(row.fields)} has "
                f"{row.fields[-1][:60]!r}. Name every column, and put quotes around text that holds a separator.",
                row.line,
            )
        for column in numeric:
            if fault := _fault(row.field(column), decimal):
                raise layout.source.error(f"{layout.place(column)} {fault}", row.line)


def _fault(text: str, decimal: str) -> str | None:
    if not text:
        return "is blank. Fill in a number (0 for no expression), or remove the row."
    if not is_number(text):
        return f"has {text[:60]!r}, which is not a number. Write a plain number there, or remove the row or column."
    if ("," if decimal == "." else ".") in text:
        return f"has {text!r}, but other numbers have a decimal {_MARK_NAMES[decimal]}. Use one mark throughout."
    if not math.isfinite(float(text.replace(",", "."))):
        return f"has {text!r}, which is too large for a float. Rescale the column."
    return None
