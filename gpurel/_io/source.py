"""A file's bytes, and its rows with their line numbers."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

ENCODING = "utf-8-sig"
_GZIP_MAGIC = b"\x1f\x8b"


class Row(NamedTuple):
    """A row that is not empty."""

    line: int  # where it starts, from 1
    fields: list[str]  # without the empty ones at the end
    n_written: int  # the number of fields, with those

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


@dataclass(frozen=True)
class Source:
    """A table's name, for messages, and its bytes after decompression."""

    name: str
    data: bytes

    def error(self, problem: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.name}{f', line {line}' if line else ''}: {problem}")

    def text(self, from_line: int = 1) -> IO[str]:
        stream = io.TextIOWrapper(io.BytesIO(self.data), encoding=ENCODING)
        for _ in range(from_line - 1):
            stream.readline()
        return stream

    def rows(self, separator: str, from_line: int = 1) -> Iterator[Row]:
        """Split the text lazily. This is slow: it is for the head, and for finding the place of a fault."""
        reader = csv.reader(self.text(from_line), delimiter=separator, skipinitialspace=True)
        line = from_line
        for written in reader:
            fields = [field.strip() for field in written]
            while fields and not fields[-1]:
                fields.pop()
            if fields:
                yield Row(line, fields, len(written))
            line = from_line + reader.line_num


def load(file: File, max_bytes: int | None) -> Source:
    """Read a path or an upload, gzipped or not, and make sure that it is text."""
    with ExitStack() as stack:
        stream = stack.enter_context(Path(file).open("rb")) if isinstance(file, str | os.PathLike) else file
        name = str(getattr(stream, "name", "the table"))
        source = Source(name, _read_at_most(stream, max_bytes, name))
    if source.data.startswith(_GZIP_MAGIC):
        try:
            source = Source(name, _read_at_most(gzip.GzipFile(fileobj=io.BytesIO(source.data)), max_bytes, name))
        except (OSError, EOFError, zlib.error) as error:
            raise source.error(f"the gzip file is damaged or cut short ({error}). Compress it again.") from error
    _require_text(source)
    return source


def _read_at_most(stream: IO[bytes] | gzip.GzipFile, max_bytes: int | None, name: str) -> bytes:
    if max_bytes is None:
        return stream.read()
    data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise ValueError(f"{name}: the table is over the limit of {max_bytes:,} bytes. Use a smaller one, or .h5ad.")
    return data


def _require_text(source: Source) -> None:
    way_out = "Save the table as CSV UTF-8."
    if b"\0" in source.data:  # pandas would silently end a field there
        raise source.error(f"this is not UTF-8 text: it may be a workbook, an archive or UTF-16. {way_out}")
    try:
        source.data.decode()
    except UnicodeDecodeError as error:
        line = source.data.count(b"\n", 0, error.start) + 1
        raise source.error(f"byte {source.data[error.start]:#x} is not UTF-8. {way_out}", line) from error
