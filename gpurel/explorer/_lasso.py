"""The cells that a lasso goes around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _anndata
from .._path.line import check_corners


def cells_in_lasso(adata: AnnData, lasso: Any, basis: str = "umap", *, dims: Sequence[int] | None = None) -> np.ndarray:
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
    coords = _anndata.find_embedding(adata, basis, 2 if dims is None else dims).coords
    if coords.shape[1] != 2:
        raise ValueError(f"A lasso lies in two dimensions, not {coords.shape[1]}. Choose two with dims.")
    return CellsByHeight(coords).in_lasso(check_corners(lasso, 2))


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
        return np.sort(self._cells[windings != 0])

    def in_box(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Ascending, without those on the upper and the right edge."""
        level = slice(*np.searchsorted(self._y, (low[1], high[1])))
        return np.sort(self._cells[level][(self._x[level] >= low[0]) & (self._x[level] < high[0])])
