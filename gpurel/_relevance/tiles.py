"""Group: the embedding as tiles around landmarks. Each cell belongs to the tile of its nearest landmark."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, namespace, to_host
from .._kernels import Backend
from .._kernels.interface import CellStats, Tree
from .copies import find_copies
from .landmarks import Landmarks, choose_landmarks, order_along_slant

N_BLENDED = 3
MAX_TILES = 2**14


class Frame(NamedTuple):
    """Tiles are laid out in positions, which are (coordinates − centre) / unit, so that float32 holds any embedding."""

    centre: np.ndarray
    unit: float

    @classmethod
    def around(cls, coords: Array) -> "Frame":
        low, high, centre = to_host(
            namespace(coords).stack([coords.min(axis=1), coords.max(axis=1), coords.mean(axis=1)])
        )
        if (low == high).all():
            raise ValueError("All cells lie at one point of the embedding, so no gene can vary along it. Check coords.")
        return cls(centre, float(np.maximum(high - centre, centre - low).max()))

    def positions(self, coords: Array) -> Array:
        """Dims × cells, float64."""
        shifted = coords - move(self.centre[:, None], namespace(coords))
        shifted /= self.unit
        return shifted


class Tiles(NamedTuple):
    frame: Frame
    landmarks: Landmarks
    positions: Array
    """Cells × dims, float32."""
    labels: Array
    """Each cell's tile, or -1 for a copy of another cell."""
    nearest: Array
    """Cells × 3: the nearest landmarks."""
    shares: Array
    """Their weights in the cell's blend, by inverse squared distance."""


def lay_tiles(coords: Array, n_tiles: int, cells: CellStats | None, backend: Backend) -> Tiles:
    """For dims × cells. Copies can be left out only if the statistics of the `cells` are given."""
    xp, frame = backend.xp, Frame.around(coords)
    positions = frame.positions(coords).astype(np.float32)
    order = order_along_slant(positions)
    copies = find_copies(cells, positions, order)
    if len(copies):
        order = order[~xp.isin(order, copies)]
    landmarks = choose_landmarks(positions, order, n_tiles)
    n_blended = min(N_BLENDED, landmarks.n_tiles)
    nearest, squares = backend.nearest_landmarks(positions, move(landmarks.positions, xp), n_blended)
    if n_blended < N_BLENDED:
        repeated = np.minimum(np.arange(N_BLENDED), n_blended - 1)
        nearest, squares = move(nearest[:, repeated], xp), move(squares[:, repeated], xp)
    labels = nearest[:, 0].copy()
    labels[copies] = -1
    return Tiles(frame, landmarks, xp.stack(list(positions), axis=1), labels, nearest, _shares(squares))


def _shares(squares: Array) -> Array:
    # Relative to the nearest, so that a cell on a landmark takes that one's slope alone.
    second, third = (squares[:, 0] / (squares[:, i] + np.float32(1e-37)) for i in (1, 2))
    first = 1 / (1 + second + third)
    return namespace(squares).stack([first, first * second, first * third], axis=1)


def measure_tree(landmarks: Landmarks, moments: np.ndarray) -> Tree:
    """Every node's cells and regressors, on the host, from the tiles' `Sums.moments`."""
    totals = np.add.reduceat(np.concatenate([moments, moments[:1]]), landmarks.spans.ravel())[::2]
    counts = totals[:, 0, 0].copy()
    centres = totals[:, 0, 1:] / counts[:, None]
    covariances = totals[:, 1:, 1:] / counts[:, None, None] - centres[:, :, None] * centres[:, None, :]
    return Tree(landmarks.children, counts, centres, covariances)
