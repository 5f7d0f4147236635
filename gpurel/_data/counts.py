"""Raw counts: telling them from logarithms, and normalising them."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .._arrays import Array, move, namespace
from .._kernels.block import Block

_LARGEST_LOGARITHM = 20
"""log₂ of a million counts."""


class NotCountsError(ValueError):
    """A matrix that was to be normalised holds no raw counts."""


def negative_counts(name: str) -> NotCountsError:
    return NotCountsError(f"{name} holds negative values, which are no counts. Pass normalize=False, or the counts.")


def check_normalize(normalize: Any) -> bool | float:
    if normalize is None or isinstance(normalize, bool | np.bool_):
        return bool(normalize)
    if not isinstance(normalize, Real) or not 0 < float(normalize) < 1e30:
        raise ValueError(f"normalize must be True, False or a positive total per cell, not {normalize!r}.")
    return float(normalize)


def check_counts(sample: Block, name: str) -> None:
    """Counts may be fractional, but then they are not all small."""
    values = sample.values[np.isfinite(sample.values) & (sample.values != 0)]
    if (values < 0).any():
        raise negative_counts(name)
    if len(values) and values.max() < _LARGEST_LOGARITHM and np.mean(values % 1 > 0) > 0.5:
        raise NotCountsError(
            f"{name} looks normalised or logarithmic already: its values are fractions of at most "
            f"{values.max():.3g}. Pass normalize=False, or the raw counts."
        )


def size_factors(totals: Array, target: float) -> Array:
    """What scales each cell's counts to the `target` total, in float32."""
    return (target / namespace(totals).where(totals > 0, totals, 1)).astype(np.float32)


def log_normalized(block: Block, factors: Array) -> Block:
    """log1p of a block's values, each times its cell's factor. Its indices must be distinct."""
    xp = namespace(block.values)
    factors = move(factors, xp)
    if block.indices is None:
        rows = block.values.reshape(block.n_lines, -1)
        values = xp.multiply(rows, factors if block.by_gene else factors[:, None], dtype=np.float32, casting="unsafe")
    else:
        values = xp.take(factors, block.indices) if block.by_gene else _along_lines(factors, block.indptr)
        xp.multiply(values, block.values, out=values, dtype=np.float32, casting="unsafe")
    return replace(block, values=xp.log1p(values, out=values).reshape(-1))


def _along_lines(per_line: Array, indptr: Array) -> Array:
    """Each line's entry, once for each of its stored values."""
    xp = namespace(indptr)
    if xp is np:
        return np.repeat(per_line, np.diff(indptr))
    return per_line[xp.searchsorted(indptr, xp.arange(int(indptr[-1])), side="right") - 1]
