"""Landmarks that cover an embedding, whatever the order of its cells, and the hierarchy above them."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, namespace
from .._kernels import backend_of
from .._kernels.jit import inlined, kernel, reordering

_SAMPLED_PER_LANDMARK = 32
_NUDGE = 1e-3 * np.pi
"""Breaks the exact ties of a grid, so that rounding does not decide them."""
_NODE_BITS = 2**20 - 1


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
        if n_nodes == self.n_tiles:
            return np.arange(n_nodes)
        end = 2 * self.n_tiles - n_nodes
        nodes = self.children[end - self.n_tiles :].ravel() if n_nodes > 1 else np.array([end - 1])
        nodes = nodes.compress(nodes < end)
        return nodes.take(self.spans.take(nodes, axis=0)[:, 0].argsort())


def choose_landmarks(positions: Array, order: Array, n_wanted: int) -> Landmarks:
    """Halve the cells into groups, and take the most central cell of each. Fewer come back if cells coincide.

    `order` is the `order_along_slant` of the cells that count.
    """
    size, n_most = min(_SAMPLED_PER_LANDMARK * n_wanted, len(order)), 2 * n_wanted - 1
    samples = np.empty((2, len(positions), size))
    samples[0] = backend_of(positions).sample_evenly(positions, order, size)
    spans, split_nodes = np.zeros((n_most, 3), np.int64), np.zeros(n_wanted, np.int64)
    central, means, variances = np.zeros((3, n_most, len(positions)))
    n_splits = _halve(samples, spans, split_nodes, central, np.zeros(n_most), means, variances)
    spans, split_nodes = spans[: 2 * n_splits + 1, :2], split_nodes[:n_splits]

    # A leaf starts at the sample's start or where a split has cut it, so sorting those places numbers the leaves.
    borders, n_before = np.sort(spans[::2, 0]), np.empty(size + 1, np.int64)
    n_before[borders], n_before[size] = np.arange(n_splits + 1), n_splits + 1
    spans = n_before.take(spans)
    numbers = spans[:, 0].copy()
    numbers[split_nodes] = np.arange(2 * n_splits, n_splits, -1)
    nodes = np.empty_like(numbers)
    nodes[numbers] = np.arange(len(numbers))
    return Landmarks(
        np.ascontiguousarray(central.take(nodes[: n_splits + 1], axis=0).T, np.float32),
        np.ascontiguousarray(numbers[1:].reshape(-1, 2)[::-1], np.int32),
        spans.take(nodes, axis=0),
    )


def order_along_slant(positions: Array) -> Array:
    """The cells in their order along a direction that no grid line follows."""
    direction = np.exp(-np.arange(len(positions)) / 7).astype(np.float32)
    return namespace(positions).argsort(backend_of(positions).measure_along(positions, direction))


@kernel
def _halve(
    samples: np.ndarray,
    spans: np.ndarray,
    split_nodes: np.ndarray,
    central: np.ndarray,
    priorities: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> int:
    """Fill the arrays after `samples`, and count the splits.

    Split number `i` makes the nodes `2i + 1` and `2i + 2`, and sorts their cells apart, into the other of the two
    `samples` (dims × cells). A node's span is its start, its stop and its sample. The group to split next is the one
    with most cells × √extent, so sparse islands get more than their share.
    """
    spans[0, 1] = samples.shape[2]
    # With the node in a priority's lowest bits, a plain maximum finds both.
    keys = priorities.view(np.int64)
    n_splits = n_measured = 0
    while True:
        for node in range(n_measured, 2 * n_splits + 1):
            priorities[node] = _measure(samples[spans[node, 2]], spans, node, means, variances)
            keys[node] = (keys[node] | _NODE_BITS) - node
        n_measured, highest = 2 * n_splits + 1, 0
        for other in range(np.uint64(n_measured)):
            highest = max(highest, keys[other])
        if n_splits == len(split_nodes) - 1 or highest <= _NODE_BITS:
            break
        node = _NODE_BITS - (highest & _NODE_BITS)
        start, stop, side, widest = spans[node, 0], spans[node, 1], spans[node, 2], 0
        for dim in range(1, samples.shape[1]):
            if variances[node, dim] > variances[node, widest] * (1 + _NUDGE):
                widest = dim
        edge = means[node, widest] + _NUDGE * np.sqrt(variances[node, widest] / (stop - start))
        middle = _partition(samples[side], samples[1 - side], start, stop, widest, edge)
        spans[n_measured, 0], spans[n_measured, 1], spans[n_measured, 2] = start, middle, 1 - side
        spans[n_measured + 1, 0], spans[n_measured + 1, 1], spans[n_measured + 1, 2] = middle, stop, 1 - side
        split_nodes[n_splits], keys[node] = node, -1
        n_splits += 1

    for node in range(n_measured):
        if keys[node] != -1:
            _find_central(samples[spans[node, 2]], spans, node, means, variances, central[node])
    return n_splits


@reordering
def _measure(sample: np.ndarray, spans: np.ndarray, node: int, means: np.ndarray, variances: np.ndarray) -> float:
    """Store a node's mean and variance, and return its priority to be split: exactly 0 if its cells coincide."""
    start, stop = spans[node, 0], spans[node, 1]
    spread = 0.0
    for dim in range(len(sample)):
        total, square, first = 0.0, 0.0, sample[dim, start]
        for cell in range(np.uint64(start), np.uint64(stop)):
            step = _less(sample[dim, cell], first)
            total += step
            square += step * step
        shift = total / (stop - start)
        means[node, dim], variances[node, dim] = first + shift, square / (stop - start) - shift * shift
        spread += variances[node, dim]
    return (stop - start) * np.sqrt(np.sqrt(spread)) * (1 + _NUDGE * start / sample.shape[1])


@inlined
def _less(value: float, other: float) -> float:
    """A difference that is taken before it is added up, whatever the order of the sum."""
    return value - other


@inlined
def _partition(source: np.ndarray, target: np.ndarray, start: int, stop: int, along: int, edge: float) -> np.int64:
    """Copy the cells below the edge to the front and the others to the back, two dimensions at a time."""
    one, front = np.uint64(1), np.uint64(start)
    for dim in range(0, len(source), 2):
        front, back, other = np.uint64(start), np.uint64(stop - 1), min(dim + 1, len(source) - 1)
        for cell in range(np.uint64(start), np.uint64(stop)):
            first, second, is_below = source[dim, cell], source[other, cell], np.uint64(source[along, cell] < edge)
            place = back + (front - back) * is_below
            target[dim, place], target[other, place] = first, second
            front, back = front + is_below, back + is_below - one
    return np.int64(front)


@inlined
def _find_central(
    sample: np.ndarray, spans: np.ndarray, node: int, means: np.ndarray, variances: np.ndarray, central: np.ndarray
) -> None:
    for dim in range(len(sample)):
        central[dim] = means[node, dim] + _NUDGE * np.sqrt(variances[node, dim] / (dim + 1))
    best, best_square = 0, np.inf
    for cell in range(spans[node, 0], spans[node, 1]):
        square = 0.0
        for dim in range(len(sample)):
            square += (sample[dim, cell] - central[dim]) ** 2
        best, best_square = cell if square < best_square else best, min(square, best_square)
    for dim in range(len(sample)):
        central[dim] = sample[dim, best]
