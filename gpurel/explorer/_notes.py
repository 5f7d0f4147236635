"""What the library warns of or decides while it works, collected for the page."""

import logging
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

_T = TypeVar("_T")

_PAGE_WORDS = {
    r"\bn_points\b": "Points",
    r"^lag\b|`lag`": "Lag",
    r"^width\b|`width`": "Width",
    r"pass gpurel\.path\.load_path\(path\)\.points": "paste its points alone",
    r"^coords\b": "The embedding",
    r"\bcoords\b": "the embedding",
    r'^score="fft"': "FFT",
    r'^score="autocorrelation"': "Autocorrelation",
    r'Leave them out, or use "trend"': "Set Score to Trend",
    r'\bmethod="(\w+)"': r"the method \1",
    r"Lower min_genes or min_correlation, or look": "Look",
    r"gpurel\.get\.markers lists the genes that set islands apart": "Select an island for the genes that set it apart",
    # Advice that only Python can follow is left out.
    r"(?<=\.) (depth|library_key|normalize|use_raw)=\w+ .*": "",
    r"(; or if|\. If) [^.]*, pass independent=True": "",
    r"(?<=belongs to these cells), and run gpurel\.tl\.\w+ again": "",
}
_lock = threading.RLock()  # Warning filters belong to the whole process.
_listeners: list[list[str]] = []


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.ERROR:
            say(record.getMessage())


def say(note: str) -> None:
    """Add to the notes of the request that is being answered. It takes no lock, since worker threads log too."""
    for notes in _listeners[-1:]:
        if note not in notes:
            notes.append(note)


@contextmanager
def listening() -> Iterator[list[str]]:
    """Collect the warnings and the INFO records of a block. The list is complete once the block has ended."""
    logger, handler = logging.getLogger("gpurel"), _Handler(logging.INFO)
    with _lock, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        level = logger.level
        logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
        logger.addHandler(handler)
        _listeners.append([])
        try:
            yield _listeners[-1]
        finally:
            for warning in caught:
                if issubclass(warning.category, UserWarning):
                    say(str(warning.message))
            _listeners.pop()
            logger.removeHandler(handler)
            logger.setLevel(level)


def remembered(function: Callable[..., _T], size: int = 1) -> Callable[..., _T]:
    """Cache a function with its notes, so that every view which uses a result hears them."""

    @lru_cache(size)
    def run(*arguments: Any) -> tuple[_T, list[str]]:
        with listening() as notes:
            return function(*arguments), notes

    def recall(*arguments: Any) -> _T:
        result, notes = run(*arguments)
        for note in notes:
            say(note)
        return result

    return recall


def in_page_words(message: str) -> str:
    """The library names its parameters, where the page has labels or nothing."""
    for pattern, words in _PAGE_WORDS.items():
        message = re.sub(pattern, words, message)
    return message
