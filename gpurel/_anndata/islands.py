"""The islands of a result in an AnnData: a label in `obs`, their numbers in `obsm`, and the genes' levels in `uns`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._arrays import to_host
from .._markers import Levels
from .._relevance.islands import Islands
from .loading import host_array


class StoredIslands(NamedTuple):
    labels: pd.Categorical
    """Per cell. The categories are the islands that still have cells."""
    numbers: np.ndarray
    """Per category: its row in `levels`."""
    levels: Levels | None
    """Of all islands that were found, or None if there was just one."""


def pack_islands(islands: Islands) -> tuple[dict[str, Any], pd.Categorical, np.ndarray]:
    """What goes into `uns`, `obs` and `obsm`. Users may rename the labels, so the numbers are stored beside them."""
    of_cell, levels = to_host(islands.of_cell), islands.levels
    entry = {} if levels is None else levels._asdict()
    return {"n_islands": 1 if levels is None else len(levels.n_cells), **entry}, _named(of_cell), of_cell[:, None]


def unpack_islands(entry: Mapping[str, Any], column: Any, of_cell: np.ndarray, genes: np.ndarray) -> StoredIslands:
    """With the stored `genes` only. Islands have the names in the `obs` column, as long as it has one for each."""
    labels, placed = _named(of_cell).remove_unused_categories(), of_cell >= 0
    if column is not None:
        given = pd.Categorical(column).remove_unused_categories()
        if len(given.categories) == len(labels.categories) and np.array_equal(given.codes >= 0, placed):
            numbers = _numbers(given, of_cell)
            labels = given if np.array_equal(numbers[given.codes[placed]], of_cell[placed]) else labels
    levels = None
    if int(entry["n_islands"]) > 1:
        levels = Levels._make(host_array(entry[name]) for name in Levels._fields).of_genes(genes)
    return StoredIslands(labels, _numbers(labels, of_cell), levels)


def _named(of_cell: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(of_cell, pd.Index([str(number + 1) for number in range(of_cell.max() + 1)]))


def _numbers(labels: pd.Categorical, of_cell: np.ndarray) -> np.ndarray:
    """Per category: the island of one of its cells."""
    numbers = np.zeros(len(labels.categories) + 1, np.intp)  # The last entry takes the cells without a label.
    numbers[labels.codes] = of_cell
    return numbers[:-1]
