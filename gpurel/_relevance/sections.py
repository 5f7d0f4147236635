"""Which cells share a frame: all of them, or those of each section. Cells without a place belong to none."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, namespace, to_host
from .._checks import check_finite
from .._kernels.interface import Extent
from .._messages import say
from .._sums import label_codes
from .frame import measure_extent

MAX_SECTIONS = 1000
_FEWEST_CELLS = 4


class Sections(NamedTuple):
    """On the host."""

    names: np.ndarray | None = None
    """None if no sections were named."""
    of_cell: np.ndarray | None = None
    """Each cell's section, or -1. None if all cells lie in one."""
    extent: Extent | None = None
    """Of all cells, if they lie in one section and have been measured."""

    @property
    def members(self) -> list[np.ndarray]:
        """The cells of each section, for when `of_cell` is given."""
        assert self.of_cell is not None
        order = np.argsort(self.of_cell, kind="stable")
        return np.split(order, np.searchsorted(self.of_cell[order], np.arange(self.of_cell.max() + 1)))[1:]


def split_sections(coords: Array, library_key: Any) -> Sections:
    """For dims × cells, which may hold NaN but no infinity, and each cell's label or None."""
    n_cells, extent = coords.shape[1], measure_extent(coords)
    if has_gaps := not np.isfinite(extent.mean).all():
        check_finite(coords, missing_ok=True)
    elif library_key is None:
        return Sections(extent=extent)
    if library_key is not None and np.shape(library_key) != (n_cells,):
        raise ValueError(
            f"library_key must hold a label for each of {n_cells:,} cells, but has the shape {np.shape(library_key)}. "
            "Names of columns work only in gpurel.tl."
        )
    codes, names = (np.zeros(n_cells, int), None) if library_key is None else label_codes(library_key)
    if names is not None and len(names) > MAX_SECTIONS:
        raise ValueError(f"library_key names {len(names):,} sections, and up to {MAX_SECTIONS:,} work.")
    if has_gaps:
        is_missing = to_host(namespace(coords).isnan(coords).any(axis=0))
        say(f"{np.count_nonzero(is_missing):,} cells have no coordinates, and are left out.")
        codes = np.where(is_missing, -1, codes)
    if names is None:
        return Sections(None, codes.astype(np.int32))

    sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    kept = sizes >= _FEWEST_CELLS
    if not kept.any():
        raise ValueError(f"No section has {_FEWEST_CELLS} cells with coordinates. Check library_key.")
    if len(small := names[~kept & (sizes > 0)]):
        say(f"Sections of under {_FEWEST_CELLS} cells are left out: {', '.join(map(str, small[:8]))}.")
    return Sections(names[kept], np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)[codes])
