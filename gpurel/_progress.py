"""A progress bar that appears only on long work, in terminals and notebooks."""

import sys
import warnings
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

_DELAY_SECONDS = 1.5


def progress_bar(description: str, total: int, show: bool | None) -> Any:
    """A context with `update(amount)`. With `show=None` the bar stays out of logs and pipes."""
    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not show:
        return nullcontext(SimpleNamespace(update=lambda _: None))
    with warnings.catch_warnings():
        # Without ipywidgets a notebook gets a text bar, which needs no apology.
        warnings.filterwarnings("ignore", "IProgress not found")
        from tqdm.auto import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    return tqdm(desc=description, total=total, delay=_DELAY_SECONDS, leave=False, bar_format=layout)
