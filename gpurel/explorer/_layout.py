"""Where the cells are shown, and which of them a lasso goes around."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._arrays import column_bounds
from .._checks import suggest
from .._path.line import check_corners
from ..pl._plane import Plane
from ._data import dim_label
from ._notes import say

_OUT_OF_SIGHT = 1e9
"""The position of a cell that is not shown. WebGL leaves open where NaN is drawn."""


def cells_in_lasso(
    adata: AnnData,
    lasso: Any,
    basis: str = "umap",
    *,
    dims: Sequence[int] | None = None,
    library_key: str | None = "auto",
    section: str | None = None,
) -> np.ndarray:
    """Find the cells that the explorer's lasso selects: all that it goes around, once or more often.

    Parameters
    ----------
    adata
        With an embedding. It is not altered.
    lasso
        Corners × 2, in the embedding's coordinates. The last is joined to the first.
    basis
        The embedding in `obsm`, with or without "X_" in front.
    dims
        Its two columns, counted from 0. By default the leading two.
    library_key
        The column of `obs` with the sections, as in the tools.
    section
        The section that the lasso was drawn on. By default all, as the explorer lays them side by side.

    Returns
    -------
    The cells' indices, ascending.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 50).to_anndata()
    >>> cells = gpurel.explorer.cells_in_lasso(adata, [[0, -99], [99, -99], [99, 99], [0, 99]])
    >>> bool(len(cells) == (adata.obsm["X_umap"][:, 0] > 0).sum())
    True
    """
    found = _anndata.find_embedding(adata, basis, 2 if dims is None else dims)
    if found.coords.shape[1] != 2:
        raise ValueError(f"A lasso lies in two dimensions, not {found.coords.shape[1]}. Choose two with dims.")
    layout = Layout(found, _anndata.find_sections(adata, library_key, found), section)
    return layout.by_height.in_lasso(check_corners(lasso, 2))


@dataclass(frozen=True, eq=False)
class Cells:
    """Ascending indices. Unlike an array, this can be the key of a cache."""

    indices: np.ndarray


class Layout:
    """Two dimensions of an embedding. Of its sections, one is shown in its own frame, or else all side by side."""

    def __init__(self, found: _anndata.Embedding, sections: pd.Categorical | None, section: str | None) -> None:
        plane = Plane.of(found.coords, found.axis_labels, y_down=found.y_down)
        if n_missing := np.count_nonzero(np.isnan(plane.xy[:, 0] + plane.xy[:, 1])):
            say(f"{n_missing:,} cells have no coordinates in this embedding, and are not shown.")
        self.cells: Cells | None = None
        """Those of the one section."""
        if section is not None:
            if sections is None:
                raise ValueError(
                    f"{found.key} has no sections, and so no {section!r}. Name their column in library_key."
                )
            if not (is_shown := has_label(sections, section))[plane.placed].any():
                names = sections.categories.astype(str)
                raise ValueError(f"{found.key} has no cells in a section {section!r}. {suggest(section, names)}")
            self.cells = Cells(np.flatnonzero(is_shown))
            plane = replace(plane, xy=np.where(is_shown[:, None], plane.xy, np.nan))
        elif sections is not None:
            plane = plane.side_by_side(sections)
        self.plane, self.placed = plane, replace(plane, xy=plane.xy[plane.placed])
        """With all cells, and with only those that are shown."""
        low, high = column_bounds(self.placed.xy) if plane.grid is None else self.placed.bounds
        if (low == high).any():
            flat = dim_label(found.key, found.columns[(high - low).argmin()])
            raise ValueError(
                f"All cells have the same place along dimension {flat} of {found.key.removeprefix('X_')}. "
                "Choose another dimension or embedding."
            )
        self.centre, self.unit = (low + high) / 2, float((high - low).max() / 2)
        self.extent = (high - low) / (2 * self.unit)
        self.checksum = zlib.crc32(plane.xy.astype(np.float32).tobytes())

    @cached_property
    def by_height(self) -> "CellsByHeight":
        return CellsByHeight(self.plane.xy)

    def to_positions(self, points: np.ndarray) -> np.ndarray:
        """Centred and scaled to at most ±1, so that float32 keeps the detail of any coordinates."""
        return np.nan_to_num(((points - self.centre) / self.unit).astype(np.float32), copy=False, nan=_OUT_OF_SIGHT)

    def cell_at(self, point: list[float], radius: float) -> int | None:
        cells = self.by_height.in_box(np.subtract(point, radius), np.add(point, radius))
        return int(cells[np.hypot(*(self.plane.xy[cells] - point).T).argmin()]) if len(cells) else None

    def labelled(self, labels: Any, label: str) -> np.ndarray:
        """The cells with this label, of the section if there is one."""
        has_it = has_label(labels, label)
        return np.flatnonzero(has_it) if self.cells is None else self.cells.indices[has_it[self.cells.indices]]


def has_label(labels: Any, label: str) -> np.ndarray:
    """Per cell. The page knows labels as text."""
    labels = pd.Categorical(labels)
    return np.append([str(name) == label for name in labels.categories], False)[labels.codes]


class CellsByHeight:
    """Cells sorted by y, so that those level with a line or a box are one slice."""

    def __init__(self, xy: np.ndarray) -> None:
        self._cells = np.argsort(xy[:, 1])
        self._x, self._y = (xy[self._cells, axis].astype(np.float64) for axis in (0, 1))

    def in_lasso(self, corners: np.ndarray) -> np.ndarray:
        """Ascending. A cell is inside if the lasso's winding number around it is not 0."""
        windings = np.zeros(len(self._cells), np.int32)
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            if y0 != y1:
                level = slice(*np.searchsorted(self._y, sorted((y0, y1))))
                is_left = self._x[level] < x0 + (self._y[level] - y0) * ((x1 - x0) / (y1 - y0))
                windings[level] += is_left if y1 > y0 else -is_left.astype(np.int8)
        is_inside = np.zeros(len(self._cells), bool)
        is_inside[self._cells[windings != 0]] = True
        return np.flatnonzero(is_inside)

    def in_box(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Ascending, without those on the upper and the right edge."""
        level = slice(*np.searchsorted(self._y, (low[1], high[1])))
        return np.sort(self._cells[level][(self._x[level] >= low[0]) & (self._x[level] < high[0])])
