"""Group: the embedding as tiles around landmarks. Each cell belongs to the tile of its nearest landmark."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, namespace
from .._checks import placed_cells
from .._kernels import Backend
from .._kernels.interface import CellStats, Extent, Tree
from .._kernels.jit import kernel
from .copies import MOST_APART, find_copies
from .frame import Frame
from .landmarks import Landmarks, choose_landmarks, order_along_slant
from .sections import Sections

N_BLENDED = 3
REGION_CELLS = 8
"""So few neighbours are taken to lie at one place. What differs among them is not the place's doing."""
MAX_TILES = 2**14
_FEWEST_SECTION_TILES = 64


class Section(NamedTuple):
    """On the host."""

    frame: Frame
    landmarks: Landmarks
    n_cells: int
    """Those in its tiles."""
    n_copies: int
    n_far: int = 0
    first_tile: int = 0

    @property
    def tiles(self) -> slice:
        return slice(self.first_tile, self.first_tile + self.landmarks.n_tiles)

    def regions(self, n_cells: float) -> np.ndarray:
        """The nodes of its tree that have about so many cells each. Infinity gives the root."""
        return self.landmarks.cut(int(min(max(self.n_cells / n_cells, 1), self.landmarks.n_tiles)))


class Tiles(NamedTuple):
    """The tiles of all sections, numbered through."""

    sections: list[Section]
    positions: Array
    """Cells × dims, float32, each in its section's frame."""
    labels: Array
    """Each cell's tile, or -1 for a copy of another cell and for a cell that is left out."""
    nearest: Array
    """Cells × 3: the nearest landmarks."""
    shares: Array
    """Their weights in the cell's blend, by inverse squared distance; all 0 for a cell that is left out."""

    @property
    def n_tiles(self) -> int:
        return self.sections[-1].tiles.stop

    def region_starts(self, n_cells: float) -> np.ndarray:
        """The first tiles of regions that have about so many cells each, and then the end. Infinity gives sections."""
        starts = (one.first_tile + one.landmarks.spans[one.regions(n_cells), 0] for one in self.sections)
        return np.concatenate([*starts, [self.n_tiles]])


def tiles_per_section(n_tiles: int, n_sections: int, n_cells: int) -> int:
    """Many sections get fewer each: 4 × `n_tiles` in all, or one for 100 cells if that is more."""
    return min(n_tiles, max(max(4 * n_tiles, n_cells // 100) // n_sections, _FEWEST_SECTION_TILES))


def lay_tiles(
    coords: Array, sections: Sections, n_tiles: int, cells: CellStats | None, backend: Backend, as_given: bool = False
) -> Tiles:
    """For dims × cells. Copies can be left out only if the statistics of the `cells` are given.

    `as_given` keeps far cells and near copies, and stretches no axis.
    """
    if sections.of_cell is None:
        return _lay_section(coords, n_tiles, cells, backend, sections.extent, as_given=as_given)
    members = [move(some, backend.xp) for some in sections.members]
    n_tiles = tiles_per_section(n_tiles, len(members), coords.shape[1])
    parts = [_lay_section(coords[:, some], n_tiles, _of_cells(cells, some), backend) for some in members]
    return _joined(parts, members, coords.shape[1])


def _lay_section(
    coords: Array,
    n_tiles: int,
    cells: CellStats | None,
    backend: Backend,
    extent: Extent | None = None,
    check: bool = True,
    as_given: bool = False,
) -> Tiles:
    xp, frame = backend.xp, Frame.around(coords, n_tiles, extent)
    if as_given:
        frame = frame._replace(stretch=np.ones(len(coords)))
    elif check and frame.may_have_far_cells:
        near = xp.flatnonzero(placed_cells(coords.T))
        if n_far := coords.shape[1] - len(near):
            tiles = _lay_section(coords[:, near], n_tiles, _of_cells(cells, near), backend, check=False)
            return _joined(
                [tiles._replace(sections=[tiles.sections[0]._replace(n_far=n_far)])], [near], len(near) + n_far
            )

    positions, by_cell = frame.positions(coords)
    order = order_along_slant(positions)
    copies = find_copies(cells, positions, order, 0 if as_given else MOST_APART)
    if len(copies):
        order = order[~xp.isin(order, copies)]
    landmarks = choose_landmarks(positions, order, n_tiles)
    n_blended = min(N_BLENDED, landmarks.n_tiles)
    nearest, squares = backend.nearest_landmarks(positions, move(landmarks.positions, xp), n_blended)
    if n_blended < N_BLENDED:
        repeated = np.minimum(np.arange(N_BLENDED), n_blended - 1)
        nearest, squares = move(nearest[:, repeated], xp), move(squares[:, repeated], xp)
    labels, shares = backend.share_blends(nearest, squares)
    if len(copies):
        labels[copies] = -1
    section = Section(frame, landmarks, len(order), len(copies))
    return Tiles([section], by_cell, labels, nearest, shares)


def _of_cells(cells: CellStats | None, some: Array) -> CellStats | None:
    return None if cells is None else CellStats._make(part[some] for part in cells)


def _joined(parts: list[Tiles], members: list[Array], n_cells: int) -> Tiles:
    xp = namespace(parts[0].labels)
    joined = Tiles([], *(xp.zeros((n_cells, *array.shape[1:]), array.dtype) for array in parts[0][1:]))
    joined.labels[...] = -1
    for part, some in zip(parts, members, strict=True):
        first = joined.n_tiles if joined.sections else 0
        joined.sections.append(part.sections[0]._replace(first_tile=first))
        joined.positions[some], joined.shares[some] = part.positions, part.shares
        joined.labels[some], joined.nearest[some] = (
            xp.where(part.labels < 0, -1, part.labels + first),
            part.nearest + first,
        )
    return joined


def measure_tree(landmarks: Landmarks, moments: np.ndarray) -> Tree:
    """Every node's cells and regressors, on the host, from the tiles' `Sums.moments`."""
    n_nodes, size = len(landmarks.spans), moments.shape[1] - 1
    tree = Tree(landmarks.children, np.empty(n_nodes), np.empty((n_nodes, size)), np.empty((n_nodes, size, size)))
    _fill_tree(np.concatenate([moments, np.empty_like(moments[1:])]), *tree)
    return tree


@kernel
def _fill_tree(
    moments: np.ndarray, children: np.ndarray, counts: np.ndarray, centres: np.ndarray, covariances: np.ndarray
) -> None:
    """`moments` has those of the tiles, and room for those of the merges."""
    size, flat = centres.shape[1], moments.reshape(len(moments), -1)
    for merge in range(len(children)):
        node, left, right = len(children) + 1 + merge, children[merge, 0], children[merge, 1]
        for entry in range(flat.shape[1]):
            flat[node, entry] = flat[left, entry] + flat[right, entry]
    for node in range(len(counts)):
        counts[node], per_cell = moments[node, 0, 0], 1 / moments[node, 0, 0]
        for i in range(size):
            centres[node, i] = moments[node, 0, 1 + i] * per_cell
            for j in range(i + 1):
                covariance = moments[node, 1 + i, 1 + j] * per_cell - centres[node, i] * centres[node, j]
                covariances[node, i, j] = covariances[node, j, i] = covariance
