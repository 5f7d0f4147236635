"""Telling the user what the library has decided for them."""

import logging
import sys


class _Fallback(logging.Handler):
    """Shows the lines to a user who has not set up logging."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers:
            print(f"gpurel: {self.format(record)}", file=sys.stderr)


_LOGGER = logging.getLogger("gpurel")
_LOGGER.addHandler(_Fallback())
_LOGGER.setLevel(_LOGGER.level or logging.INFO)


def say(text: str) -> None:
    """One line on a decision. `logging.getLogger("gpurel").setLevel("WARNING")` silences them."""
    _LOGGER.info(text)
