"""Landmarks that cover an embedding, whatever the order of its cells, and the hierarchy above them."""

from typing import NamedTuple

import numpy as np

from .._data import Array, move, namespace, to_host
from .._kernels.host import inlined, kernel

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
    n_most = 2 * n_wanted - 1
    spans, central = np.zeros((n_most, 2), np.int64), np.zeros(n_most, np.int64)
    split_nodes = np.zeros(n_wanted, np.int64)
    n_splits = _halve(pool, spans, split_nodes, central, np.zeros(n_most), *np.zeros((2, n_most, len(places))))
    spans, split_nodes = spans[: 2 * n_splits + 1], split_nodes[:n_splits]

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
def _halve(
    pool: np.ndarray,
    spans: np.ndarray,
    split_nodes: np.ndarray,
    central: np.ndarray,
    claims: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> int:
    """Fill the arrays after `pool`, and count the splits.

    Split number `i` makes the nodes `2i + 1` and `2i + 2`, and sorts their rows of `pool` apart. The group to split
    next is the one with most cells × √extent, so sparse islands get more than their share.
    """
    spans[0, 1] = len(pool)
    n_splits = n_measured = 0
    while True:
        for node in range(n_measured, 2 * n_splits + 1):
            claims[node] = _measure(pool, spans, node, means, variances)
        n_measured, node, strongest = 2 * n_splits + 1, 0, 0.0
        for other in range(n_measured):
            if claims[other] > strongest:
                node, strongest = other, claims[other]
        if n_splits == len(split_nodes) - 1 or not strongest:
            break
        start, stop, widest = spans[node, 0], spans[node, 1], 0
        for dim in range(1, pool.shape[1]):
            if variances[node, dim] > variances[node, widest] * (1 + _NUDGE):
                widest = dim
        edge = means[node, widest] + _NUDGE * np.sqrt(variances[node, widest] / (stop - start))
        middle = _partition(pool, start, stop, widest, edge)
        spans[n_measured, 0], spans[n_measured, 1] = start, middle
        spans[n_measured + 1, 0], spans[n_measured + 1, 1] = middle, stop
        split_nodes[n_splits], claims[node] = node, -1
        n_splits += 1

    for node in range(n_measured):
        if claims[node] != -1:
            central[node] = _most_central(pool, spans, node, means, variances)
    return n_splits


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
