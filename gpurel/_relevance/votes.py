"""The smoothing step of Eq. 7."""

import numpy as np

from .._arrays import Array, move
from .._kernels import Backend


def majority(labels: Array, neighbors: Array, backend: Backend) -> Array:
    """The commonest label among each cell's neighbours, the lowest on a tie. -1 casts no vote, and means none."""
    xp = backend.xp
    with_padding = xp.concatenate([labels, xp.full(1, -1, np.int32)])

    def winners(cells: slice) -> Array:
        votes = move(xp.sort(with_padding[neighbors[cells]], axis=1).T, xp)
        runs = (votes >= 0).astype(np.int32)
        for slot in range(1, len(votes)):
            runs[slot] *= 1 + runs[slot - 1] * (votes[slot] == votes[slot - 1])
        return xp.take_along_axis(votes, runs.argmax(axis=0)[None], axis=0)[0]

    return xp.concatenate(backend.sweep(winners, len(labels), 4 * min(neighbors.shape[1], 16)))
