"""Which cells lie along a path, and where."""

from typing import NamedTuple

import numpy as np

FEWEST_CELLS, FEWEST_POSITIONS = 20, 5
"""For a trend."""


class Axis(NamedTuple):
    """The cells of a corridor, of some clusters or of a lineage, each once. All of it is on the host."""

    cells: np.ndarray
    """Ascending."""
    positions: np.ndarray
    """Per one of those: from 0 (the start) to 1 (the end)."""
    corners: np.ndarray
    """Corners × dims. A pseudotime has two: its lowest and its highest value."""
    width: float | None = None
    """How far from the path the cells may lie; None where no distance chose them."""


def along_pseudotime(cells: np.ndarray, times: np.ndarray) -> Axis:
    """For the finite `times` of these cells."""
    if len(cells) < FEWEST_CELLS:
        raise ValueError(
            f"Only {len(cells)} cells have a pseudotime, and a trend needs {FEWEST_CELLS}. Choose more cells."
        )
    if (n_distinct := count_distinct(times)) < FEWEST_POSITIONS:
        raise ValueError(
            f"The pseudotime has too few distinct values for a trend: {n_distinct}, where {FEWEST_POSITIONS} are the "
            "least. Use a continuous one, as from scanpy.tl.dpt, or give the stages as clusters with groupby."
        )
    low, high = times.min(), times.max()
    return Axis(cells, (times - low) / (high - low), np.array([[low], [high]]))


def require_cells(n_cells: int, n_distinct: int, width: float | None) -> None:
    """Refuse a path that has too little for a trend."""
    if n_cells < FEWEST_CELLS:
        where = "in its clusters" if width is None else f"within {width:.3g} of it"
        raise ValueError(
            f"The path has too few cells for a trend: {n_cells} lie {where}, and {FEWEST_CELLS} are the least. "
            "Draw a longer path through the cells, or raise `width`, whose units are those of the embedding."
        )
    if n_distinct < FEWEST_POSITIONS:
        raise ValueError(
            f"The cells lie at too few places along the path for a trend: {n_distinct}, where {FEWEST_POSITIONS} are "
            "the least. Draw a longer path, along the cells and not across them."
        )


def count_distinct(values: np.ndarray) -> int:
    """Exact below `FEWEST_POSITIONS`. The first few values usually settle that there are more."""
    n_first = len(np.unique(values[:100]))
    return n_first if n_first >= FEWEST_POSITIONS else len(np.unique(values))
