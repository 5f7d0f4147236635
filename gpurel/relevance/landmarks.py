"""Landmarks that cover an embedding, whatever the order of its cells, and the hierarchy above them."""

import heapq
from typing import NamedTuple

import numpy as np

from ..backends.cpu.launch import inlined, kernel
from ..blocks import Array, move, namespace, to_host

_POOL_PER_LANDMARK = 32
_NUDGE = 1e-3 * np.pi
"""Breaks the exact ties of a grid, so that rounding does not decide them."""


class Landmarks(NamedTuple):
    """On the host. Nodes are the landmarks, then the merges; each node covers a span of landmarks."""

    positions: np.ndarray  # dims × landmarks, float32
    children: np.ndarray  # merges × 2, int32
    spans: np.ndarray  # nodes × 2


def choose_landmarks(places: Array, order: Array, n_wanted: int) -> Landmarks:
    """Halve the cells into groups, and take the most central cell of each. Fewer come back if cells coincide.

    `order` is the `sweep_order` of the cells that count.
    """
    pool = _even_sample(places, order, _POOL_PER_LANDMARK * n_wanted)
    spans, split_nodes, central = _halve(pool, n_wanted)

    leaves = np.setdiff1d(np.arange(len(spans)), split_nodes)
    leaves = leaves[np.argsort(spans[leaves, 0])]
    nodes = np.concatenate([leaves, split_nodes[::-1]])
    children = np.argsort(nodes)[1:].reshape(-1, 2)[::-1]
    return Landmarks(
        np.ascontiguousarray(pool[central[leaves]].T, np.float32),
        np.ascontiguousarray(children, np.int32),
        np.searchsorted(spans[leaves, 0], spans[nodes]),
    )


def sweep_order(places: Array) -> Array:
    """The cells in their order along a direction that no grid line follows."""
    along = places[0].astype(np.float64)
    for dim in range(1, len(places)):
        along += places[dim] * np.float32(np.exp(-dim / 7))
    return namespace(places).argsort(along)


def _even_sample(places: Array, order: Array, size: int) -> np.ndarray:
    """Cells × dims, evenly spaced in `order`."""
    size = min(size, len(order))
    picks = move((2 * np.arange(size) + 1) * len(order) // (2 * size), namespace(places))
    return np.ascontiguousarray(to_host(places[:, order[picks]]).T, np.float64)


@kernel
def _halve(pool: np.ndarray, n_leaves: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split number `i` makes the nodes `2i + 1` and `2i + 2`, and sorts their rows of `pool` apart.

    The group to split next is the one with most cells × √extent, so sparse islands get more than their share.
    """
    n_most, n_dims = 2 * n_leaves - 1, pool.shape[1]
    spans, split_nodes = np.zeros((n_most, 2), np.int64), np.zeros(n_leaves, np.int64)
    means, variances = np.zeros((n_most, n_dims)), np.zeros((n_most, n_dims))
    spans[0, 1] = len(pool)
    queue = [(-_measure(pool, spans, 0, means, variances), 0)]
    n_splits = 0
    while n_splits < n_leaves - 1 and queue[0][0] < 0:
        node = heapq.heappop(queue)[1]
        widest = 0
        for dim in range(1, n_dims):
            if variances[node, dim] > variances[node, widest] * (1 + _NUDGE):
                widest = dim
        edge = means[node, widest] + _NUDGE * np.sqrt(variances[node, widest] / (spans[node, 1] - spans[node, 0]))
        middle = _partition(pool, spans[node, 0], spans[node, 1], widest, edge)
        left, right = 2 * n_splits + 1, 2 * n_splits + 2
        spans[left, 0], spans[left, 1], spans[right, 0], spans[right, 1] = (
            spans[node, 0],
            middle,
            middle,
            spans[node, 1],
        )
        split_nodes[n_splits] = node
        n_splits += 1
        for child in (left, right):
            heapq.heappush(queue, (-_measure(pool, spans, child, means, variances), child))

    central = np.zeros(n_most, np.int64)
    for _, leaf in queue:
        central[leaf] = _most_central(pool, spans, leaf, means, variances)
    return spans[: 2 * n_splits + 1], split_nodes[:n_splits], central


@inlined
def _measure(pool: np.ndarray, spans: np.ndarray, node: int, means: np.ndarray, variances: np.ndarray) -> float:
    """Store a node's mean and variance, and return its claim to be split: exactly 0 if its cells coincide."""
    start, stop = spans[node, 0], spans[node, 1]
    spread = 0.0
    for dim in range(pool.shape[1]):
        total = square = 0.0
        for row in range(start, stop):
            step = pool[row, dim] - pool[start, dim]
            total += step
            square += step * step
        shift = total / (stop - start)
        means[node, dim], variances[node, dim] = pool[start, dim] + shift, square / (stop - start) - shift * shift
        spread += variances[node, dim]
    return (stop - start) * spread**0.25 * (1 + _NUDGE * start / len(pool))


@inlined
def _partition(pool: np.ndarray, start: int, stop: int, dim: int, edge: float) -> int:
    middle = start
    for row in range(start, stop):
        below = pool[row, dim] < edge
        for column in range(pool.shape[1]):
            pool[middle, column], pool[row, column] = pool[row, column], pool[middle, column]
        middle += below
    return middle


@inlined
def _most_central(pool: np.ndarray, spans: np.ndarray, node: int, means: np.ndarray, variances: np.ndarray) -> int:
    best, best_square = 0, np.inf
    for row in range(spans[node, 0], spans[node, 1]):
        square = 0.0
        for dim in range(pool.shape[1]):
            step = pool[row, dim] - means[node, dim] - _NUDGE * np.sqrt(variances[node, dim] / (dim + 1))
            square += step * step
        if square < best_square:
            best, best_square = row, square
    return best
