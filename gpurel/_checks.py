"""Checks of arguments, with messages that name the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np

from ._arrays import Array, is_sparse, move, namespace, to_host

MAX_DIMS = 10
_FARTHEST_WIDTHS = 5


def suggest(wanted: object, known: Iterable[object]) -> str:
    """A sentence with the names closest to a mistyped one, or else with some of those there are."""
    names = list(dict.fromkeys(str(name) for name in known))
    folded = {name.casefold(): name for name in names}
    if close := get_close_matches(str(wanted).casefold(), folded):
        return f"Did you mean {' or '.join(repr(folded[name]) for name in close)}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(map(repr, names[:8]))}{', …' if len(names) > 8 else '.'}"


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in (choices := list(choices)):
        raise ValueError(f"Unknown {name} {value!r}. {suggest(value, choices)}")


def check_count(name: str, value: Any, lowest: int, highest: float = np.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        span = f"of at least {lowest}" if highest == np.inf else f"from {lowest} to {highest:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_array(values: Any) -> Array:
    """A NumPy or CuPy array, left on the host or the device."""
    return move(values.toarray() if is_sparse(values) else values, namespace(values))


def check_coords(coords: Any, n_cells: int, xp: ModuleType, missing_ok: bool = False) -> Array:
    """An embedding as a float64 copy in `xp`, laid out dims × cells. If `missing_ok`, it may hold NaN."""
    coords = convert_coords(coords, n_cells, xp)
    check_finite(coords, missing_ok)
    return coords


def convert_coords(coords: Any, n_cells: int, xp: ModuleType) -> Array:
    """`check_coords` for a caller who looks at the values anyway."""
    coords = as_array(coords)
    if coords.dtype.kind not in "iuf":
        raise TypeError(f"coords must hold real numbers, not {coords.dtype}. Drop any text columns.")
    if coords.ndim == 1:
        coords = coords[:, None]
    if coords.ndim != 2 or len(coords) != n_cells:
        raise ValueError(
            f"X has {n_cells:,} cells (rows), but coords has the shape {coords.shape}. "
            "Both need one row per cell, in the same order; transpose X if its rows are genes."
        )
    if not 1 <= coords.shape[1] <= MAX_DIMS:
        raise ValueError(
            f"coords has {coords.shape[1]} dimensions, and 1 to {MAX_DIMS} work. Choose some, as in coords[:, :2]."
        )
    return move(coords, xp).T.astype(np.float64, order="C")


def check_finite(coords: Array, missing_ok: bool) -> None:
    """For dims × cells."""
    xp = namespace(coords)
    if xp.isfinite(coords).all():
        return
    bad = xp.flatnonzero(~xp.isfinite(coords).all(axis=0))
    if missing_ok and len(bad) < coords.shape[1]:
        bad = xp.flatnonzero(xp.isinf(coords).any(axis=0))
    if len(bad):
        raise ValueError(
            f"coords holds NaN or infinity for {len(bad):,} cells, first for cell {int(bad[0])}. "
            "Leave those cells out of both X and coords."
        )


def placed_cells(coords: Array) -> Array:
    """For cells × dims: which have coordinates, and lie within five widths of all but the few outermost cells."""
    xp = namespace(coords)
    placed = ~xp.isnan(coords).any(axis=1)
    known = [column[placed] for column in coords.T]
    n_known = len(known[0])
    if n_outermost := count_outermost(n_known):
        ends = [n_outermost, n_known - 1 - n_outermost]
        inner = to_host(xp.stack([xp.sort(column)[move(ends, xp)] for column in known], axis=1))
        for column, lowest, highest in zip(coords.T, *placed_bounds(*inner), strict=True):
            placed &= (column >= lowest) & (column <= highest)
    return placed


def count_outermost(n_cells: int) -> int:
    """Ten cells, or a ten-thousandth of them, may be an island."""
    return min(max(9, n_cells // 10_000), n_cells // 50)


def placed_bounds(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within which cells count as placed, given the bounds of all but the outermost."""
    reach = _FARTHEST_WIDTHS * (high - low).max() or np.inf
    return low - reach, high + reach


def check_selection(selection: Any, size: int, kind: str, xp: ModuleType) -> Array:
    """A mask, indices, one index or a slice of cells or genes, as int64 indices in `xp`. None selects all."""
    if selection is None or isinstance(selection, slice):
        chosen = xp.arange(size, dtype=np.int64)[slice(None) if selection is None else selection]
    else:
        chosen = as_array(selection)
    if chosen.ndim > 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise TypeError(
            f"Select {kind} by a boolean mask or a list of integer indices, not by {chosen.ndim}-D {chosen.dtype}."
        )
    chosen = move(chosen.reshape(-1), xp)
    if chosen.dtype.kind == "b":
        if len(chosen) != size:
            raise ValueError(f"The mask has {len(chosen):,} entries, but there are {size:,} {kind}.")
        chosen = xp.flatnonzero(chosen)
    if not len(chosen):
        raise ValueError(f"The selection holds no {kind}. Select at least one.")
    for index in (int(chosen.min()), int(chosen.max())):
        if not 0 <= index < size:
            raise IndexError(f"Index {index} is out of range: the {kind} are numbered 0 to {size - 1}.")
    if len(chosen) == size > 2 and index <= 1:
        raise TypeError(f"The selection of {kind} holds only 0 and 1. If it is a mask, pass it with .astype(bool).")
    return chosen.astype(np.int64, copy=False)
