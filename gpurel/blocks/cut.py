"""Choosing within a block, and normalising counts, as the block goes by."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .arrays import Array, move, namespace, to_host
from .block import Block

_LARGEST_LOGARITHM = 20
"""log₂ of a million counts."""


class NotCountsError(ValueError):
    """A matrix that was to be normalised holds no raw counts."""


def check_normalize(normalize: Any) -> bool | float:
    if normalize is None or isinstance(normalize, bool | np.bool_):
        return bool(normalize)
    if not isinstance(normalize, Real) or not 0 < float(normalize) < 1e30:
        raise ValueError(f"normalize must be True, False or a positive total per cell, not {normalize!r}.")
    return float(normalize)


def check_counts(sample: np.ndarray, name: str) -> None:
    """Counts may be fractional, but then they are not all small."""
    _refuse_negatives(sample, name)
    values = sample.astype(np.float64)
    values = values[np.isfinite(values) & (values > 0)]
    if len(values) and values.max() < _LARGEST_LOGARITHM and np.mean(values % 1 > 0) > 0.5:
        raise NotCountsError(
            f"{name} looks normalised or logarithmic already: its values are fractions of at most "
            f"{values.max():.3g}. Leave normalize out, or pass the raw counts."
        )


def cell_totals(block: Block, name: str) -> np.ndarray:
    """Each cell's counts in this block."""
    xp = namespace(block.values)
    _refuse_negatives(block.values, name)
    if block.indices is None:
        return to_host(block.matrix().sum(axis=1, dtype=np.float64))
    return to_host(block.checked(name).matrix() @ xp.ones(block.n_genes))


@dataclass(frozen=True, eq=False)
class Cut:
    """What is done to lines as they are read. It holds no data, so that it can travel to where they are."""

    name: str
    positions: np.ndarray | None
    """Those to keep along each line; None for all."""
    total: float | None
    totals: np.ndarray | None
    """The counts of the cells at `positions`, if lines are genes. A line that is a cell has its own."""

    def __call__(self, block: Block) -> Block:
        totals = cell_totals(block, self.name) if self.total and self.totals is None else self.totals
        if self.positions is not None:
            block = block.checked(self.name).across(self.positions)
        if self.total is None or totals is None:
            return block
        with np.errstate(invalid="ignore"):  # Infinite counts become NaN, which is refused later.
            return _normalised(block.checked(self.name).summed(), self.total / np.where(totals > 0, totals, 1))


def _refuse_negatives(values: Array, name: str) -> None:
    if len(values) and values.min() < 0:
        raise NotCountsError(f"{name} holds negative values, which are no counts. Leave normalize out, or pass counts.")


def _normalised(block: Block, factors: np.ndarray) -> Block:
    xp = namespace(block.values)
    per_cell = move(factors, xp, np.float64 if block.values.dtype == np.float64 else np.float32)
    if block.indices is None:
        rows = block.values.reshape(block.n_lines, -1)
        values = xp.multiply(rows, per_cell if block.by_gene else per_cell[:, None], dtype=per_cell.dtype).reshape(-1)
    else:
        values = xp.take(per_cell, block.indices) if block.by_gene else _along_lines(per_cell, block.indptr)
        xp.multiply(values, block.values, out=values, dtype=values.dtype)
    return replace(block, values=xp.log1p(values, out=values))


def _along_lines(per_line: Array, indptr: Array) -> Array:
    """Each line's entry, once for each of its stored values."""
    xp = namespace(indptr)
    if xp is np:
        return np.repeat(per_line, np.diff(indptr))
    return per_line[xp.searchsorted(indptr, xp.arange(int(indptr[-1])), side="right") - 1]
