"""Choosing within a block, and normalising it, as it goes by."""

from dataclasses import dataclass

import numpy as np

from .block import Block
from .counts import cell_totals, normalised


@dataclass(frozen=True, eq=False)
class Cut:
    """What is done to lines as they are read. It holds no data, so that it can travel to where they are."""

    name: str
    positions: np.ndarray | None
    """Those to keep along each line; None for all."""
    total: float | None
    totals: np.ndarray | None
    """The counts of the cells at `positions`, if lines are genes. A line that is a cell has its own."""

    @property
    def is_idle(self) -> bool:
        return self.positions is None and self.total is None

    def __call__(self, block: Block) -> Block:
        totals = cell_totals(block, self.name) if self.total and self.totals is None else self.totals
        if self.positions is not None:
            block = block.checked(self.name).across(self.positions)
        if self.total is None or totals is None:
            return block
        with np.errstate(invalid="ignore"):  # Infinite counts become NaN, which is refused later.
            return normalised(block.checked(self.name).summed(), self.total / np.where(totals > 0, totals, 1))
