"""Tissue sections, each of which has a frame of its own, laid side by side."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

_GAP = 0.12
_NAME_ROOM = 0.07
"""Between sections, and above each for its name, as shares of the longest side of any."""


class SectionGrid(NamedTuple):
    """Sections are only moved, so that they share a scale and keep their directions."""

    names: list[str]
    shifts: np.ndarray
    """Sections × 2: what is added to their coordinates."""
    name_places: np.ndarray
    """Sections × 2: just above the middle of each one's room."""
    size: np.ndarray
    """The width and height of that room, with the gaps."""

    @classmethod
    def of(cls, xy: np.ndarray, sections: pd.Categorical, y_down: bool) -> Self:
        """For cells × 2 coordinates, which may hold NaN. Each section has a cell with a place."""
        cells = pd.DataFrame(xy).groupby(sections, observed=False)
        low, high = cells.min().to_numpy(), cells.max().to_numpy()
        room = (high - low).max(axis=0)
        longest = room.max() or 1.0
        n_columns = int(np.clip(np.ceil(np.sqrt(len(low) * (room[1] + _GAP * longest) / longest)), 1, len(low)))
        size = room + longest * np.array([_GAP, _GAP + _NAME_ROOM * np.sqrt(n_columns)])
        rows, columns = np.divmod(np.arange(len(low)), n_columns)
        down = 1 if y_down else -1
        centres = np.column_stack([columns, down * rows]) * size
        names = list(map(str, sections.categories))
        return cls(names, centres - (low + high) / 2, centres - [0, down * (room[1] / 2 + _GAP * longest / 4)], size)

    def moved(self, xy: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Points in the sections with these codes, where they are drawn. NaN for the code -1."""
        return xy + np.vstack([self.shifts, [np.nan, np.nan]])[codes]
