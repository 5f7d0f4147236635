"""A progress bar that appears only on long work, in terminals and notebooks."""

import sys
import warnings
from typing import Any

_DELAY_SECONDS = 1.5


def progress_bar(description: str, total: int, show: bool | None) -> Any:
    """A tqdm bar. With `show=None` it stays out of logs and pipes."""
    with warnings.catch_warnings():
        # Without ipywidgets a notebook gets a text bar, which needs no apology.
        warnings.filterwarnings("ignore", "IProgress not found")
        from tqdm.auto import tqdm

    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=description, total=total, disable=not show, delay=_DELAY_SECONDS, leave=False, bar_format=layout)
