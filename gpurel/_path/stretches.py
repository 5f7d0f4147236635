"""Group: cutting a path into short stretches, and reading each stretch's sums."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, is_dask, move, to_host_together
from .._data import Matrix
from .._sums import Groups, Sums, merge_sums, sum_groups

MOST_STRETCHES, FEWEST_STRETCHES = 47, 7
_CELLS_PER_STRETCH = 5
_N_QUANTILES, _GRID_POINTS = 33, 101
_QUANTILES = np.linspace(0, 1, _N_QUANTILES + 1)
_MOST_THINNING = 4
"""A thinly populated part of the path counts for its length, up to this many times its share of the cells."""
_FEW_ROWS = 0.25
"""Of a matrix that must be read or uploaded, up to this share of the rows is fetched by itself."""


class Stretches(NamedTuple):
    """Parts of a path that are equally long on a scale midway between distance and the rank of the cells.

    By distance alone a skewed pseudotime would have most cells in one stretch, and by rank alone a long thin branch
    would get one stretch. Splines are laid on the same scale. No stretch is empty.
    """

    scale: np.ndarray
    """2 × knots: positions, and where they lie on that scale. Both run from 0 to 1."""
    centres: np.ndarray
    """Per stretch: the mean position of its cells."""
    counts: np.ndarray

    @classmethod
    def cut(cls, positions: np.ndarray) -> tuple[Self, np.ndarray]:
        """The stretches for cells at these positions, and each cell's stretch."""
        ordered = np.sort(positions)
        stretches, firsts = cls.of_places(ordered, np.ones(len(ordered), np.int64))
        labels = np.zeros(len(positions), np.uint8)
        for border in ordered[firsts[1:]]:  # For so few borders, this is quicker than a binary search.
            labels += positions >= border
        return stretches, labels

    @classmethod
    def of_places(cls, places: np.ndarray, n_cells: np.ndarray) -> tuple[Self, np.ndarray]:
        """The stretches for so many cells at each of these ascending positions, and each stretch's first of them."""
        n_up_to = n_cells.cumsum()
        sample = places[n_up_to.searchsorted(np.rint(_QUANTILES * (n_up_to[-1] - 1)).astype(np.int64), "right")]
        tally = Counter(sample.tolist())
        knots, repeats = np.array([list(tally), list(tally.values())])
        shares = (repeats[1:] + repeats[:-1]) / (2 * _N_QUANTILES)
        steps = shares + np.minimum((knots[1:] - knots[:-1]) / (knots[-1] - knots[0]), _MOST_THINNING * shares)
        scale = np.array([knots, np.append(0, steps.cumsum()) / steps.sum()])

        n_wanted = min(max(int(n_up_to[-1]) // _CELLS_PER_STRETCH | 1, FEWEST_STRETCHES), MOST_STRETCHES)
        # The small offset keeps cells on a regular grid off the borders, where rounding would decide their stretch.
        # With that, and odd numbers of parts, a reversed path has the same stretches.
        borders = np.interp(0.5 + (np.arange(1, n_wanted) / n_wanted - 0.5) * (1 - 1e-5), scale[1], scale[0])
        firsts = np.array(sorted({0, *places.searchsorted(borders).tolist()}))
        counts = np.add.reduceat(n_cells, firsts)
        return cls(scale, np.add.reduceat(places * n_cells, firsts) / counts, counts), firsts

    def to_scale(self, positions: np.ndarray) -> np.ndarray:
        """Positions beyond the outermost centres count as those, so that no curve is extrapolated."""
        return np.interp(np.minimum(np.maximum(positions, self.centres[0]), self.centres[-1]), *self.scale)

    def grid(self) -> np.ndarray:
        """Positions from the first cell to the last, evenly spaced on the scale."""
        return np.interp(np.linspace(0, 1, _GRID_POINTS), self.scale[1], self.scale[0])


def sum_cells(
    matrix: Matrix,
    cells: np.ndarray | None,
    groupings: Sequence[tuple[Array, int]],
    regressors: np.ndarray,
    typical_depth: float | None,
) -> list[Sums]:
    """The sums over these ascending `cells` for each grouping: their labels, and the number of groups.

    Without `cells`, the labels cover all, with -1 for none. `regressors` has a row for every cell of the matrix. The
    sums are on the host, without padding.
    """
    # A corridor has rows in all of Dask's chunks.
    reads_rows = not (matrix.by_gene or is_dask(matrix.storage.container))
    if cells is None or not reads_rows or len(cells) > _FEW_ROWS * matrix.n_cells or matrix.resident is not None:
        found = _sum(matrix, cells, groupings, regressors, typical_depth)
    else:
        parts = (
            _sum(
                part,
                None,
                [(labels[span], n) for labels, n in groupings],
                regressors[cells[span]],
                typical_depth,
            )
            for span, part in matrix.parts(cells)
        )
        found = reduce(lambda first, second: list(map(merge_sums, first, second)), parts)
    found = [Sums._make(to_host_together(*sums)) for sums in found]
    return [Sums(sums.moments, *(part[..., : matrix.n_genes] for part in sums[1:])) for sums in found]


def _sum(
    matrix: Matrix,
    cells: np.ndarray | None,
    groupings: Sequence[tuple[Array, int]],
    regressors: np.ndarray,
    typical_depth: float | None,
) -> list[Sums]:
    xp, groups = matrix.backend.xp, []
    regressors = move(regressors, xp, np.float32) if regressors.size else xp.empty(regressors.shape, np.float32)
    for labels, n_groups in groupings:
        of_all = labels
        if len(labels) < matrix.n_cells:
            of_all = np.full(matrix.n_cells, -1, np.int32)
            of_all[cells] = labels
        groups.append(Groups(move(of_all, xp, np.int32), n_groups, regressors, typical_depth))
    return sum_groups(matrix, groups)
