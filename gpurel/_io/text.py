"""Text tables: their separator, title lines, header and decimal mark."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from statistics import multimode

import pandas as pd

from .spelling import ANY_NAMES, NUMBER, is_word

_HEAD_ROWS, _CHUNK_FIELDS, _FEWEST_CHUNK_ROWS = 40, 2**21, 1024
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_TYPES = re.compile(r"(?i)type(,(numeric|group))+")  # Single Cell Portal's row under the header.
Row = tuple[int, list[str], int]  # Its line, from 1; its fields without the empty ones at the end; their number with.


def parse(data: bytes, all_text: bool) -> tuple[list[str], str, pd.DataFrame]:
    """The header, which is empty if there is none; the decimal mark; and the rows, indexed by line."""
    if b"\0" in data:  # pandas would silently end a field there.
        raise ValueError("this is packed, in UTF-16 or no text table. Unpack it, or save it as CSV UTF-8.")
    _, separator, rows = max((_head(data, separator) for separator in ",\t; "), key=lambda head: head[0])
    if not rows or (len(rows) == 1 and any(map(is_word, rows[0][1]))):
        raise ValueError("there are no rows of numbers: the table is empty, or a quote is never closed.")
    header = _header(rows, separator) if len(rows) > 1 else []
    body = rows[bool(header) :]
    decimal, first_line = _decimal_mark(data, separator, body), body[0][0]
    # The spare column shows surplus fields, which pandas drops from the first row of a chunk.
    width = max(len(header), *(n_written for *_, n_written in body)) + 1
    with_words = [0, *(column for column, field in enumerate(body[0][1]) if is_word(field))]
    options = {"keep_default_na": False, "na_values": [""], "skipinitialspace": True, "skip_blank_lines": False}
    options |= {"sep": separator, "decimal": decimal, "names": range(width), "low_memory": False}
    options |= {"dtype": object} if all_text else {"converters": dict.fromkeys(with_words, str)}  # Quicker than dtypes
    options["chunksize"] = max(_FEWEST_CHUNK_ROWS, _CHUNK_FIELDS // width)
    frame = pd.concat(pd.read_csv(_text(data), skiprows=first_line - 1, **options))
    return header, decimal, frame.set_axis(frame.index + first_line)


def _text(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")


def _rows(data: bytes, separator: str) -> Iterator[Row]:
    for line, written in enumerate(csv.reader(_text(data), delimiter=separator, skipinitialspace=True), 1):
        fields = [field.strip() for field in written]
        while fields and not fields[-1]:
            fields.pop()
        if fields and not _TYPES.fullmatch(",".join(fields[:3])):
            yield line, fields, len(written)


def _head(data: bytes, separator: str) -> tuple[int, str, list[Row]]:
    """How many digits this separator finds in the first rows, and those rows without the titles above them."""
    rows: list[Row] = []
    with suppress(csv.Error):  # A wrong separator can make a field that is too long.
        rows = list(islice(_rows(data, separator), _HEAD_ROWS))
    width = max(multimode(len(fields) for _, fields, _ in rows[len(rows) // 2 :]), default=0)
    for (_, fields, _), (_, below, _) in pairwise(rows):
        is_title = (len(fields) != width or fields[0].startswith("#")) and all(map(is_word, below[1:] or below))
        is_title |= len(fields) < width - 1 and (len(fields) == 1 or len(below) < width - 1)
        is_title |= len(fields) == 1 < width and not (is_word(below[0]) or below[0].isdigit())
        if not is_title or not any(map(is_word, fields)):
            break
        rows = rows[1:]
    numbers = (field for _, fields, n in rows if n > 1 for field in fields[-100:] if NUMBER.fullmatch(field))
    return sum(map(len, numbers)), separator, rows


def _header(rows: list[Row], separator: str) -> list[str]:
    (_, names, n_written), *body = rows
    widths = [len(fields) for _, fields, _ in body]
    above_numbers = [name for name, field in zip(names, body[0][1], strict=False) if not is_word(field)]
    is_data = 2 * sum(not is_word(name) for name in above_numbers) >= len(above_numbers) > 0
    if is_data and len(names) >= min(widths) and not ANY_NAMES.fullmatch(names[0]):
        return []
    names = names[1:] if names[0] == "#" and separator == " " else [names[0].removeprefix("# "), *names[1:]]
    # R's write.table leaves the row names out of the header. The last column may be blank in most rows.
    if max(widths if all(n == n_written + 1 for *_, n in body) else multimode(widths)) != len(names) + 1:
        return names
    firsts = [fields[0] for _, fields, _ in body]
    are_ids = all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts) and (len(names) > 1 or separator != ",")
    if names[0] and (are_ids or any(map(is_word, firsts))):
        return ["", *names]
    if n_written > len(names):  # The unnamed column is the last.
        return [*names, ""]
    raise ValueError(f"the header has {len(names)} fields, and the rows have one more. Name every column.")


def _decimal_mark(data: bytes, separator: str, head: list[Row]) -> str:
    """The mark of the first number that can be read only one way. Spreadsheets may also write 1234 as 1.234."""
    doubtful_marks = ".," if separator in ";\t" else ","
    may_show_later = separator != "," and (b"," in data or re.search(rb"\.\d{3}\b", data))
    doubtful = None
    for line, fields, _ in _rows(data, separator) if may_show_later else head:
        for column, field in enumerate(fields if line >= head[0][0] else ()):
            if (mark := "," if "," in field else "." if "." in field else None) and NUMBER.fullmatch(field):
                if mark not in doubtful_marks or not _THOUSANDS.fullmatch(field):
                    return mark
                doubtful = doubtful or (line, field, mark, slice(column, column + 1) if mark == "." else slice(1, None))
    has_integers = doubtful and any(field.isdigit() for _, fields, _ in head for field in fields[doubtful[3]])
    if doubtful and (has_integers or (separator, doubtful[2]) not in ((";", ","), ("\t", "."))):
        problem = "line {} has {!r}, where {!r} may mark decimals or thousands".format(*doubtful)
        raise ValueError(f"{problem}. Save the table with commas between its fields and no thousands separators.")
    return doubtful[2] if doubtful else "."
