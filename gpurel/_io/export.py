"""Tables as CSV text in which a spreadsheet finds no formula."""

import re

import pandas as pd

from .spelling import NUMBER

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def to_csv(frame: pd.DataFrame) -> str:
    """Write a table as CSV, with an apostrophe before any text that a spreadsheet would run as a formula.

    Parameters
    ----------
    frame
        The table. Its index is written too, unless it is an unnamed one of integers.

    Returns
    -------
    The text, with ``\\n`` line ends.

    Examples
    --------
    >>> to_csv(pd.DataFrame({"gene": ["=1+1"], "score": [-2]})).split()
    ['gene,score', "'=1+1,-2"]
    """
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    safe = frame.rename(columns=_as_text).rename_axis(columns=[None] * frame.columns.nlevels)
    for position, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, column.astype(object).map(_as_text))
    return safe.to_csv(index=False, lineterminator="\n")


def _as_text(value: object) -> object:
    if not isinstance(value, str):
        return value
    is_negative_number = value.startswith("-") and NUMBER.fullmatch(value)
    if _FORMULA.match(value) and not is_negative_number:
        value = "'" + value
    # The writer may leave a bare carriage return unquoted, and a spreadsheet would start a new row there.
    return value.replace("\r\n", "\n").replace("\r", "\n")
