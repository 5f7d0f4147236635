"""Raw counts: telling them from logarithms, summing them, and normalising them."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .arrays import Array, move, namespace, to_host
from .block import Block, float_type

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
    if block.by_gene or xp is not np:
        return to_host(block.checked(name).matrix() @ xp.ones(block.n_genes))
    totals, filled = np.zeros(block.n_cells), np.diff(block.indptr) > 0
    totals[filled] = np.add.reduceat(block.values, block.indptr[:-1][filled], dtype=float_type(block.values.dtype))
    return totals


def normalised(block: Block, factors: np.ndarray) -> Block:
    """log1p of a `summed` block's values, each times its cell's factor."""
    xp = namespace(block.values)
    per_cell = move(factors, xp, np.float64 if block.values.dtype == np.float64 else np.float32)
    if block.indices is None:
        rows = block.values.reshape(block.n_lines, -1)
        values = xp.multiply(rows, per_cell if block.by_gene else per_cell[:, None], dtype=per_cell.dtype).reshape(-1)
    else:
        values = xp.take(per_cell, block.indices) if block.by_gene else _along_lines(per_cell, block.indptr)
        xp.multiply(values, block.values, out=values, dtype=values.dtype)
    return replace(block, values=xp.log1p(values, out=values))


def _refuse_negatives(values: Array, name: str) -> None:
    if len(values) and values.min() < 0:
        raise NotCountsError(f"{name} holds negative values, which are no counts. Leave normalize out, or pass counts.")


def _along_lines(per_line: Array, indptr: Array) -> Array:
    """Each line's entry, once for each of its stored values."""
    xp = namespace(indptr)
    if xp is np:
        return np.repeat(per_line, np.diff(indptr))
    return per_line[xp.searchsorted(indptr, xp.arange(int(indptr[-1])), side="right") - 1]
