"""Settle a table's separator, title lines and header from its first rows."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import multimode

from .numbers import counts_up, is_fraction, is_number, is_word
from .source import Row, Source

_HEAD_ROWS = 40
_SEPARATORS = "\t;, "

# What pandas, readr and data.table call a column that has no name, and what people call their cells.
ROW_NAME_HEADER = re.compile(
    r"|unnamed: \d+(\.\d+)?|\.\.\.\d+|rn|index|id|obs([ _.]?names?)?|row[ _.]?(names?|ids?)"
    r"|(cell|spot)s?([ _.]?(ids?|names?))?|((cell|spot)[ _.]?)?barcodes?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """Where a table's rows are, and what its columns are called."""

    source: Source
    separator: str
    header: list[str] | None  # one name a column, "" where it has none
    head: list[Row]  # the first rows of data

    @property
    def width(self) -> int:
        return len(self.header) if self.header else _usual([len(row.fields) for row in self.head])

    def sample(self, column: int) -> list[str]:
        return [row.field(column) for row in self.head]

    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant to hold numbers; a few faults do not change that."""
        sample = self.sample(column)
        return sum(map(is_number, sample)) >= max(1, sum(map(is_word, sample)))

    def place(self, column: int) -> str:
        name = self.header[column] if self.header and column < self.width else ""
        return f"column {column + 1}" + (f" ({name!r})" if name else "")


def find_layout(source: Source) -> Layout:
    """Split the head by each separator, and keep the reading that looks most like a table of numbers."""
    heads = {}
    for separator in _SEPARATORS:
        # A wrong separator can make a field that is too long for the csv module.
        with suppress(csv.Error):
            if rows := list(islice(source.rows(separator), _HEAD_ROWS)):
                heads[separator] = _without_titles(rows)
    if not heads:
        raise source.error("no rows can be read: the file is empty, or a quote is never closed.")
    separator = max(heads, key=lambda separator: _plausibility(heads[separator]))
    if all(row.n_written == 1 for row in heads[separator]) and "," in heads:
        separator = ","  # with one column, nothing shows that a comma marks decimals
    first, *body = rows = heads[separator]
    if _is_data(first, body):
        return Layout(source, separator, None, rows)
    if not body:
        raise source.error("there are no rows of numbers under this header.", first.line)
    return Layout(source, separator, _column_names(source, separator, first, body), body)


def _usual(widths: list[int]) -> int:
    return max(multimode(widths))


def _plausibility(rows: list[Row]) -> tuple[bool, bool, int]:
    width = _usual([row.n_written for row in rows[1:] or rows])
    digits = sum(len(field) for row in rows for field in row.fields if is_number(field))
    has_names = any(field[:1].isalpha() for field in rows[0].fields)
    has_fitting_header = has_names and rows[0].n_written >= max(2, width - 1)
    return width > 1 and digits > 0, has_fitting_header, digits


def _without_titles(rows: list[Row]) -> list[Row]:
    """Drop the lines above the header: comments, and lines that do not fit the rows of numbers below."""
    width = _usual([len(row.fields) for row in rows[len(rows) // 2 :]])
    for start, row in enumerate(rows[:-1]):
        below = rows[start + 1]
        is_odd = len(row.fields) != width or row.fields[0].startswith("#")
        is_above_header = all(is_word(field) for field in below.fields[1:] or below.fields)
        is_caption = len(row.fields) < width - 1 and (len(row.fields) == 1 or len(below.fields) < width - 1)
        is_caption |= len(row.fields) == 1 < width and is_fraction(below.fields[0])  # a fraction is no row name
        is_caption &= any(map(is_word, row.fields))
        if not (is_caption or (is_odd and is_above_header and not _is_data(row, rows[-1:]))):
            return rows[start:]
    return rows[-1:]


def _is_data(first: Row, body: list[Row]) -> bool:
    """Whether the first row has numbers where the others do, and nothing marks them as the columns' names."""
    if not body:
        return any(map(is_number, first.fields))
    is_short = len(first.fields) < min(len(row.fields) for row in body)
    if is_short or ROW_NAME_HEADER.fullmatch(first.fields[0]):
        return False
    numeric = [column for column, field in enumerate(body[0].fields) if not is_word(field)]
    n_numbers = sum(is_number(first.field(column)) for column in numeric)
    return n_numbers > 0 and 2 * n_numbers >= len(numeric)


def _column_names(source: Source, separator: str, header: Row, body: list[Row]) -> list[str]:
    names = list(header.fields)
    if names[0] == "#" and separator == " " and len(names) > len(body[0].fields):  # numpy.savetxt
        del names[0]
    names[0] = names[0].removeprefix("# ")
    widths = [len(row.fields) for row in body]
    # The second case is a last column of labels that is blank in most rows.
    is_one_short = _usual(widths) == len(names) + 1 or (
        max(widths) == len(names) + 1 and all(row.n_written == header.n_written + 1 for row in body)
    )
    if not is_one_short:
        return names
    if not names[0]:
        raise source.error("the header is shorter than the rows. Give every column a name.", header.line)
    first_column = [row.fields[0] for row in body]
    if all(map(is_number, first_column)) and not _are_row_numbers(first_column, separator, len(names)):
        raise source.error(
            f"the header has {len(names)} fields and the rows have {len(names) + 1}, the first being "
            f"{first_column[0]!r}. If that is a row name, call its column 'cell'; otherwise give a header that "
            "names every column, and use decimal points where commas separate the fields.",
            header.line,
        )
    return ["", *names]


def _are_row_numbers(texts: list[str], separator: str, n_names: int) -> bool:
    may_be_decimal_commas = separator == "," and n_names == 1
    are_distinct_integers = all(map(str.isdigit, texts)) and len(set(texts)) == len(texts)
    return counts_up(texts) or (are_distinct_integers and not may_be_decimal_commas)
