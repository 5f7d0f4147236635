"""The embedding as tiles around landmarks, and the one pass that sums X over them."""

from collections.abc import Iterable

import numpy as np

from .._data import Array, Block, move, namespace, to_host
from .._kernels.interface import Groups, Moments, Tree
from .._kernels.source import Source
from .copies import find_copies
from .landmarks import choose_landmarks, sweep_order

N_BLENDED = 3
MAX_TILES = 2**14


class Tiles:
    """Each cell belongs to the tile of its nearest landmark.

    Attributes
    ----------
    coords, unit
        The embedding (dims × cells), centred and divided by `unit`, its reach. All lengths below are in that unit.
    places
        The same in float32.
    nearest, squares
        Cells × 3: the nearest landmarks, and the squared distances to them.
    tile_of
        Each cell's tile; for a copy of another cell, one past the last, which no sum covers.
    n_counted
        The cells that are no copies.
    tree, scatters
        The hierarchy, and each node's Σ (s − centre)(s − centre)ᵀ.
    """

    def __init__(self, coords: Array, n_tiles: int, source: Source) -> None:
        """Takes over `coords`, which is dims × cells."""
        backend = self.backend = source.backend
        xp = backend.xp
        self.n_dims, self.n_cells = coords.shape
        if (coords.min(axis=1) == coords.max(axis=1)).all():
            raise ValueError("All cells lie at one point of the embedding, so no gene can vary along it. Check coords.")
        coords -= coords.mean(axis=1, keepdims=True)
        self.unit = max(float(coords.max()), -float(coords.min()))
        coords /= self.unit
        self.coords, self.places = coords, coords.astype(np.float32)

        order = sweep_order(self.places)
        copies = move(find_copies(source, self.places, order), xp)
        self.n_counted = self.n_cells - len(copies)
        if len(copies):
            counted = xp.ones(self.n_cells, bool)
            counted[copies] = False
            order = order[counted[order]]
        self.landmarks = choose_landmarks(self.places, order, n_tiles)
        self.positions = move(self.landmarks.positions, xp)
        self.n_tiles = self.positions.shape[1]
        self.nearest, self.squares = backend.nearest_anchors(self.places, self.positions, min(N_BLENDED, self.n_tiles))
        self.tile_of = self.nearest[:, 0].astype(np.int16)
        self.tile_of[copies] = self.n_tiles
        self.groups = group_by_tile(self.tile_of, self.n_tiles)
        self.tree, self.scatters = self._measure()

    def moments(self, blocks: Iterable[Block], n_genes: int, centres: Array = None) -> Moments:
        """Sum blocks that hold each value once."""
        xp = self.backend.xp
        centres = self.tree.centres if centres is None else centres
        moments = Moments.zeros(self.n_tiles, self.n_dims, n_genes, xp)
        seen = xp.zeros(self.n_tiles, np.int64)
        for block in blocks:
            all_cells = block.n_cells == self.n_cells
            tile_of = self.tile_of[block.first_cell :][: block.n_cells]
            groups = self.groups if all_cells else group_by_tile(tile_of, self.n_tiles)
            self.backend.add_moments(block, groups, self.places, centres, seen, moments)
            if not all_cells:
                seen += xp.diff(groups.starts)
        return moments

    def _measure(self) -> tuple[Tree, Array]:
        xp, n_dims = self.backend.xp, self.n_dims
        # The coordinates as genes, measured from their landmarks so that float32 holds their scatter.
        offsets = xp.empty((self.n_cells, n_dims), np.float64)
        for dim in range(n_dims):
            offsets[:, dim] = self.places[dim] - self.positions[dim].astype(np.float64)[self.nearest[:, 0]]
        own = self.moments([Block.of(offsets)], n_dims, move(self.positions.T, xp, np.float64))

        count = np.diff(to_host(self.groups.starts)).astype(np.float64)
        shift = to_host(own.mean[:, :n_dims])
        centre = self.landmarks.positions.T + shift
        square = to_host(own.cross[:, :, :n_dims]) + count[:, None, None] * (outer(centre) - outer(shift))
        counts = self._per_node(count)
        centres = self._per_node(count[:, None] * centre) / counts[:, None]
        scatters = self._per_node(square) - counts[:, None, None] * outer(centres)
        return Tree(move(self.landmarks.children, xp), move(counts, xp), move(centres, xp)), move(scatters, xp)

    def _per_node(self, per_tile: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.concatenate([per_tile, per_tile[:1]]), self.landmarks.spans.ravel())[::2]


def group_by_tile(tile_of: Array, n_tiles: int) -> Groups:
    xp = namespace(tile_of)
    starts = xp.zeros(n_tiles + 1, np.int64)
    starts[1:] = xp.cumsum(xp.bincount(tile_of, minlength=n_tiles)[:n_tiles])
    return Groups(xp.argsort(tile_of, kind="stable"), starts)


def outer(vectors: Array) -> Array:
    return vectors[..., :, None] * vectors[..., None, :]
