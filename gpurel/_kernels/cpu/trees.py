"""Random trees that part rows into groups of near ones."""

from itertools import pairwise

import numpy as np

from ..._arrays import Array
from ..jit import kernel
from ..networks import MAX_NEIGHBORS
from ..threads import run
from .simd import LANES, load, narrow, spread, total

_LEAF_ROWS = 2048
"""At most, on average. With 50 features, a leaf then about fills a core's cache."""
_SAMPLE_PER_LEAF = 32


class Forest:
    """Trees over rows that are padded to whole vectors. They are the same in every run, whatever the rows' order."""

    def __init__(self, points: Array) -> None:
        self._points, self._rng = points, np.random.default_rng(0)
        self._ranking = np.argsort(np.einsum("rf,f->r", points, self._rng.normal(size=points.shape[1])))
        # Few rows get smaller leaves, to give each thread some.
        self._depth = int(max(np.ceil(np.log2(len(points) / _LEAF_ROWS)), np.clip(np.log2(len(points) / 512), 0, 4)))

    def grow(self) -> list[Array]:
        """The rows in each leaf of a new tree, those of one branch side by side."""
        points, ranking = self._points, self._ranking
        sample = points[ranking[self._rng.integers(len(points), size=_SAMPLE_PER_LEAF << self._depth)]]
        normals, offsets = _planes((sample - sample[0]).astype(np.float32), self._depth, self._rng)
        leaf_of = np.empty(len(points), np.min_scalar_type(max(len(offsets), 256)))
        run(_descend, len(points), points, sample[0], normals, offsets, leaf_of, grain=4096)
        return _evened(ranking[np.argsort(leaf_of[ranking], kind="stable")], np.bincount(leaf_of))


def _evened(rows: Array, sizes: Array) -> list[Array]:
    """Leaves with enough rows for any k, and not too many. No plane parts identical rows, so `sizes` can be any."""
    edges = [0]
    for end in np.cumsum(sizes).tolist():
        if min(end - edges[-1], len(rows) - end) > MAX_NEIGHBORS:
            edges.append(end)
    leaves = [rows[start:stop] for start, stop in pairwise([*edges, len(rows)])]
    return [part for leaf in leaves for part in np.array_split(leaf, 1 + len(leaf) // (3 * _LEAF_ROWS))]


def _planes(sample: Array, depth: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The planes that halve each node's sample, level by level. Node `i` has the children `2i` and `2i + 1`."""
    normals, offsets = np.zeros((2**depth, sample.shape[1]), np.float32), np.zeros(2**depth, np.float32)
    for level in range(depth):
        nodes, rows = slice(2**level, 2 ** (level + 1)), sample.reshape(2**level, -1, sample.shape[1])
        # Random signs favour the directions of most spread, and keep the trees unlike each other.
        signs = rng.permuted(np.resize(np.array([1, -1], np.float32), rows.shape[:2]), axis=1)
        normals[nodes] = np.einsum("nr,nrf->nf", signs, rows)
        heights = np.einsum("nf,nrf->nr", normals[nodes], rows)
        offsets[nodes] = np.median(heights, axis=1)
        sample = rows[np.arange(len(rows))[:, None], np.argsort(heights, axis=1)].reshape(sample.shape)
    return normals, offsets


@kernel
def _descend(start: int, stop: int, points: Array, origin: Array, normals: Array, offsets: Array, leaf: Array) -> None:
    n_leaves, width = normals.shape
    for row in range(start, stop):
        node = 1
        while node < n_leaves:
            heights = spread(0)
            for at in range(0, width, LANES):
                heights += narrow(load(points, row * width + at) - load(origin, at)) * load(normals, node * width + at)
            node = 2 * node + (total(heights) > offsets[node])
        leaf[row] = node - n_leaves
