"""Landmarks that cover an embedding, whatever the order of its cells, and the hierarchy above them."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, namespace, to_host
from .._kernels.jit import inlined, kernel

_SAMPLED_PER_LANDMARK = 32
_NUDGE = 1e-3 * np.pi
"""Breaks the exact ties of a grid, so that rounding does not decide them."""


class Landmarks(NamedTuple):
    """On the host. Nodes are the landmarks, then the merges; each node covers a span of landmarks."""

    positions: np.ndarray  # dims × landmarks, float32
    children: np.ndarray  # merges × 2, int32
    spans: np.ndarray  # nodes × 2

    @property
    def n_tiles(self) -> int:
        return self.positions.shape[1]

    def cut(self, n_nodes: int) -> np.ndarray:
        """The nodes that the tree had when it had this many leaves, in the order of their landmarks."""
        n_merges = self.n_tiles - n_nodes
        is_leaf = np.ones(self.n_tiles + n_merges, bool)
        is_leaf[self.children[:n_merges]] = False
        nodes = np.flatnonzero(is_leaf)
        return nodes[np.argsort(self.spans[nodes, 0])]


def choose_landmarks(positions: Array, order: Array, n_wanted: int) -> Landmarks:
    """Halve the cells into groups, and take the most central cell of each. Fewer come back if cells coincide.

    `order` is the `order_along_slant` of the cells that count.
    """
    sample = _even_sample(positions, order, _SAMPLED_PER_LANDMARK * n_wanted)
    n_most = 2 * n_wanted - 1
    spans, central = np.zeros((n_most, 2), np.int64), np.zeros(n_most, np.int64)
    split_nodes = np.zeros(n_wanted, np.int64)
    n_splits = _halve(sample, spans, split_nodes, central, np.zeros(n_most), *np.zeros((2, n_most, len(positions))))
    spans, split_nodes = spans[: 2 * n_splits + 1], split_nodes[:n_splits]

    leaves = np.delete(np.arange(len(spans)), split_nodes)
    leaves = leaves[np.argsort(spans[leaves, 0])]
    nodes = np.concatenate([leaves, split_nodes[::-1]])
    children = np.argsort(nodes)[1:].reshape(-1, 2)[::-1]
    return Landmarks(
        np.ascontiguousarray(sample[central[leaves]].T, np.float32),
        np.ascontiguousarray(children, np.int32),
        np.searchsorted(spans[leaves, 0], spans[nodes]),
    )


def order_along_slant(positions: Array) -> Array:
    """The cells in their order along a direction that no grid line follows."""
    along = positions[0].astype(np.float64)
    for dim in range(1, len(positions)):
        along += positions[dim] * np.float32(np.exp(-dim / 7))
    return namespace(positions).argsort(along)


def _even_sample(positions: Array, order: Array, size: int) -> np.ndarray:
    """Cells × dims, evenly spaced in `order`."""
    size = min(size, len(order))
    picks = move((2 * np.arange(size) + 1) * len(order) // (2 * size), namespace(positions))
    return np.ascontiguousarray(to_host(positions[:, order[picks]]).T, np.float64)


@kernel
def _halve(
    sample: np.ndarray,
    spans: np.ndarray,
    split_nodes: np.ndarray,
    central: np.ndarray,
    priorities: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> int:
    """Fill the arrays after `sample`, and count the splits.

    Split number `i` makes the nodes `2i + 1` and `2i + 2`, and sorts their rows of `sample` apart. The group to split
    next is the one with most cells × √extent, so sparse islands get more than their share.
    """
    spans[0, 1] = len(sample)
    n_splits = n_measured = 0
    while True:
        for node in range(n_measured, 2 * n_splits + 1):
            priorities[node] = _measure(sample, spans, node, means, variances)
        n_measured, node, highest = 2 * n_splits + 1, 0, 0.0
        for other in range(n_measured):
            if priorities[other] > highest:
                node, highest = other, priorities[other]
        if n_splits == len(split_nodes) - 1 or not highest:
            break
        start, stop, widest = spans[node, 0], spans[node, 1], 0
        for dim in range(1, sample.shape[1]):
            if variances[node, dim] > variances[node, widest] * (1 + _NUDGE):
                widest = dim
        edge = means[node, widest] + _NUDGE * np.sqrt(variances[node, widest] / (stop - start))
        middle = _partition(sample, start, stop, widest, edge)
        spans[n_measured, 0], spans[n_measured, 1] = start, middle
        spans[n_measured + 1, 0], spans[n_measured + 1, 1] = middle, stop
        split_nodes[n_splits], priorities[node] = node, -1
        n_splits += 1

    for node in range(n_measured):
        if priorities[node] != -1:
            central[node] = _most_central(sample, spans, node, means, variances)
    return n_splits


@inlined
def _measure(sample: np.ndarray, spans: np.ndarray, node: int, means: np.ndarray, variances: np.ndarray) -> float:
    """Store a node's mean and variance, and return its priority to be split: exactly 0 if its cells coincide."""
    start, stop = spans[node, 0], spans[node, 1]
    spread = 0.0
    for dim in range(sample.shape[1]):
        total = square = 0.0
        for row in range(start, stop):
            step = sample[row, dim] - sample[start, dim]
            total += step
            square += step * step
        shift = total / (stop - start)
        means[node, dim], variances[node, dim] = sample[start, dim] + shift, square / (stop - start) - shift * shift
        spread += variances[node, dim]
    return (stop - start) * spread**0.25 * (1 + _NUDGE * start / len(sample))


@inlined
def _partition(sample: np.ndarray, start: int, stop: int, dim: int, edge: float) -> int:
    middle = start
    for row in range(start, stop):
        below = sample[row, dim] < edge
        for column in range(sample.shape[1]):
            sample[middle, column], sample[row, column] = sample[row, column], sample[middle, column]
        middle += below
    return middle


@inlined
def _most_central(sample: np.ndarray, spans: np.ndarray, node: int, means: np.ndarray, variances: np.ndarray) -> int:
    best, best_square = 0, np.inf
    for row in range(spans[node, 0], spans[node, 1]):
        square = 0.0
        for dim in range(sample.shape[1]):
            step = sample[row, dim] - means[node, dim] - _NUDGE * np.sqrt(variances[node, dim] / (dim + 1))
            square += step * step
        if square < best_square:
            best, best_square = row, square
    return best
