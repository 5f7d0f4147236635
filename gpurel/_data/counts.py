"""Raw counts: telling them from logarithms, and normalising them."""

from dataclasses import replace
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from .._arrays import Array, move, namespace
from .._kernels.block import Block

Normalize: TypeAlias = bool | float | Literal["auto"]

_FEWEST_GENES = 30
"""A total over fewer is no measure of depth. Such matrices are panels of markers, or other features."""
_FEW_ROWS = 32
_LARGEST_LOGARITHM = 20
"""log₂ of a million counts."""


class NotCountsError(ValueError):
    """A matrix that was to be normalised holds no raw counts."""


def negative_counts(name: str) -> NotCountsError:
    return NotCountsError(f"{name} holds negative values, which are no counts. Pass normalize=False, or the counts.")


def check_normalize(normalize: Any) -> Normalize:
    if normalize is None or isinstance(normalize, bool | np.bool_):
        return bool(normalize)
    if isinstance(normalize, str) and normalize == "auto":
        return "auto"
    if not isinstance(normalize, Real) or not 0 < float(normalize) < 1e30:
        raise ValueError(f'normalize must be "auto", True, False or a positive total per cell, not {normalize!r}.')
    return float(normalize)


def recognise_unlogged(sample: Block, n_genes: int) -> str | None:
    """What the matrix holds, if its `sample` of rows shows that it needs normalising; else None."""
    values = _measured(sample)
    if n_genes < _FEWEST_GENES or not len(values) or values.min() < 0:
        return None
    # Corrections for ambient RNA or for ambiguous reads leave most counts near a whole number.
    several = values[values > 1.5]
    if len(several) and min(np.cos(2 * np.pi * part).mean() for part in (values, several)) > 0.8:
        return "counts"
    has_zeros = len(values) < 0.98 * sample.n_cells * sample.n_genes or sample.indices is not None
    if (values.max() > _LARGEST_LOGARITHM and has_zeros) or count_size(sample.lines(0, _FEW_ROWS)) is not None:
        return "values without a logarithm"
    return None


def count_size(rows: Block) -> float | None:
    """What one count has become in the median cell, if each row is a multiple of whole counts; else None."""
    rows = rows.to(np).sparse()
    known = np.isfinite(rows.values) & (rows.values > 0)
    values, cells = rows.values[known], _along_lines(np.arange(rows.n_lines), rows.indptr)[known]
    smallest = np.full(rows.n_lines, np.inf, values.dtype)
    np.minimum.at(smallest, cells, values)
    counts = values / smallest[cells]
    several = counts[counts > 1.01]
    if len(several) < 20 or np.mean(np.abs(several - np.rint(several)) < 0.01) < 0.9:
        return None
    return float(np.median(smallest[np.isfinite(smallest)]))


def check_counts(sample: Block, name: str) -> None:
    """Counts may be fractional, but then they are not all small."""
    values = _measured(sample)
    if (values < 0).any():
        raise negative_counts(name)
    is_small = len(values) and values.max() < _LARGEST_LOGARITHM and np.mean(values % 1 > 0) > 0.5
    if is_small and not recognise_unlogged(sample, _FEWEST_GENES):
        raise NotCountsError(
            f"{name} looks normalised or logarithmic already: its values are fractions of at most "
            f"{values.max():.3g}. Pass normalize=False, or the raw counts."
        )


def _measured(sample: Block) -> np.ndarray:
    return sample.values[np.isfinite(sample.values) & (sample.values != 0)]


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
