"""Telling the user what the library has decided for them."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class _Fallback(logging.Handler):
    """Shows the lines to a user who has not set up logging."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers:
            print(f"gpurel: {self.format(record)}", file=sys.stderr)


_IS_SILENT = ContextVar("is_silent", default=False)
_LOGGER = logging.getLogger("gpurel")
_LOGGER.addHandler(_Fallback())
_LOGGER.setLevel(_LOGGER.level or logging.INFO)


def say(text: str) -> None:
    """One line on a decision. `logging.getLogger("gpurel").setLevel("WARNING")` silences them."""
    if not _IS_SILENT.get():
        _LOGGER.info(text)


@contextmanager
def silently() -> Iterator[None]:
    """For a step on some of the cells, whose lines would pass for findings about all."""
    token = _IS_SILENT.set(True)
    try:
        yield
    finally:
        _IS_SILENT.reset(token)
