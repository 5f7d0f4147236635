"""The nearest of a few anchors in the embedding."""

import numpy as np

from ..._data import Array
from ..host import inlined, kernel, run
from ..interface import padded
from .launch import constant, scratch
from .simd import LANES, first_lane, kth_lowest, lanes_at_least, load, minimum, spread, store


def nearest_anchors(points: Array, anchors: Array, k: int) -> tuple[Array, Array]:
    n_dims, n_points = points.shape
    vectors = np.full((n_dims, padded(anchors.shape[1])), np.inf, np.float32)
    vectors[:, : anchors.shape[1]] = anchors
    nearest, squares = np.empty((n_points, k), np.int32), np.empty((n_points, k), np.float32)
    run(_nearest_anchors, n_points, points, vectors, constant(n_dims), nearest, squares, grain=2048)
    return nearest, squares


@kernel
def _nearest_anchors(
    start: int, stop: int, points: Array, anchors: Array, dims: tuple[int, ...], nearest: Array, squares: Array
) -> None:
    n_anchors, k = anchors.shape[1], nearest.shape[1]
    aligned, distances = scratch(anchors.size, np.float32), scratch(n_anchors, np.float32)
    for at in range(0, anchors.size, LANES):
        store(aligned, at, load(anchors, at))
    lane_minima, point = scratch(LANES, np.float32), scratch(len(dims), np.float32)
    for index in range(start, stop):
        for dim in range(len(dims)):
            point[dim] = points[dim, index]
        closest = spread(np.inf)
        for first in range(0, n_anchors, LANES):
            square = spread(0)
            for dim in range(len(dims)):
                step = load(aligned, dim * n_anchors + first) - point[dim]
                square += step * step
            store(distances, first, square)
            closest = minimum(closest, square)

        # At least k anchors lie within the k-th smallest of the lanes' minima, and seldom many more.
        reach = kth_lowest(closest, k, lane_minima, 0)
        n_found = 0
        for first in range(0, n_anchors, LANES):
            lanes = lanes_at_least(reach, load(distances, first))
            while lanes:
                anchor = first + first_lane(lanes)
                lanes &= lanes - 1
                _insert(nearest, squares, index, n_found, anchor, distances[anchor])
                n_found = min(n_found + 1, k)


@inlined
def _insert(nearest: Array, squares: Array, row: int, n_found: int, anchor: int, square: float) -> None:
    k, at = nearest.shape[1], n_found
    while at > 0 and squares[row, at - 1] > square:
        if at < k:
            nearest[row, at], squares[row, at] = nearest[row, at - 1], squares[row, at - 1]
        at -= 1
    if at < k:
        nearest[row, at], squares[row, at] = anchor, square
