"""The nearest of a few landmarks in the embedding.

Landmarks that follow each other usually lie close together, so each vector of them has a small bounding box, and a
point needs to look into only a few boxes.
"""

from typing import Any

import numpy as np

from ..._arrays import Array
from ..interface import padded
from ..jit import inlined, kernel
from ..threads import run
from .launch import constant, scratch
from .simd import (
    LANES,
    first_lane,
    if_greater,
    lanes_at_least,
    load,
    lowest,
    maximum,
    minimum,
    spread,
    store,
)

_FARTHEST = np.float32(1e38)
"""Less than the infinite distance to padding."""


def nearest_landmarks(points: Array, landmarks: Array, k: int) -> tuple[Array, Array]:
    (n_dims, n_points), n_landmarks = points.shape, landmarks.shape[1]
    firsts = np.arange(0, n_landmarks, LANES)
    vectors = _padded(landmarks)
    lows, highs = (_padded(extreme.reduceat(landmarks, firsts, axis=1)) for extreme in (np.minimum, np.maximum))
    nearest, squares = np.empty((n_points, k), np.int32), np.empty((n_points, k), np.float32)
    run(_nearest_landmarks, n_points, points, vectors, lows, highs, constant(n_dims), nearest, squares, grain=4096)
    return nearest, squares


def _padded(points: Array) -> Array:
    vectors = np.full((len(points), padded(points.shape[1])), np.inf, np.float32)
    vectors[:, : points.shape[1]] = points
    return vectors


@kernel
def _nearest_landmarks(
    start: int,
    stop: int,
    points: Array,
    landmarks: Array,
    lows: Array,
    highs: Array,
    dims: tuple[int, ...],
    nearest: Array,
    squares: Array,
) -> None:
    n_boxes, k = lows.shape[1], nearest.shape[1]
    to_boxes, point = scratch(n_boxes, np.float32), scratch(len(dims), np.float32)
    to_landmarks, opened = scratch(n_boxes * LANES, np.float32), scratch(n_boxes, np.int64)
    for row in range(start, stop):
        for dim in range(len(dims)):
            point[dim] = points[dim, row]
        closest = spread(np.inf)
        for first in range(0, n_boxes, LANES):
            store(to_boxes, first, _to_boxes(point, lows, highs, first, dims))
        # The k-th nearest landmark in the nearest box bounds how far the search must reach.
        reach = min(_kth(_to_landmarks(point, landmarks, _nearest_box(to_boxes, n_boxes), dims), k), _FARTHEST)
        n_opened = 0
        for first in range(0, n_boxes, 4 * LANES):
            boxes = 0
            for offset in range(0, min(4 * LANES, n_boxes - first), LANES):
                boxes |= lanes_at_least(reach * np.float32(1.00001), load(to_boxes, first + offset)) << offset
            while boxes:
                box = first + first_lane(boxes)
                boxes &= boxes - 1
                square = _to_landmarks(point, landmarks, box, dims)
                store(to_landmarks, n_opened * LANES, square)
                closest, opened[n_opened] = minimum(closest, square), box
                n_opened += 1
        for rank in range(k):
            least = lowest(closest)
            best = 0
            for at in range(n_opened - 1, -1, -1):
                lanes = lanes_at_least(least, load(to_landmarks, at * LANES))
                best = at * LANES + first_lane(lanes) if lanes else best
            nearest[row, rank], squares[row, rank] = opened[best // LANES] * LANES + best % LANES, least
            to_landmarks[best] = np.inf
            closest = spread(np.inf)
            for at in range(n_opened):
                closest = minimum(closest, load(to_landmarks, at * LANES))


@inlined
def _nearest_box(to_boxes: Array, n_boxes: int) -> Any:
    closest = spread(np.inf)
    for first in range(0, n_boxes, LANES):
        closest = minimum(closest, load(to_boxes, first))
    least, best = lowest(closest), 0
    for first in range(0, n_boxes, LANES):
        lanes = lanes_at_least(least, load(to_boxes, first))
        best = first + first_lane(lanes) if lanes else best
    return best


@inlined
def _kth(square: Any, k: int) -> Any:
    for _ in range(k - 1):
        square = if_greater(square, lowest(square), square, np.inf)
    return lowest(square)


@inlined
def _to_boxes(point: Array, lows: Array, highs: Array, first: int, dims: tuple[int, ...]) -> Any:
    square = spread(0)
    for dim in range(len(dims)):
        at = dim * lows.shape[1] + first
        step = maximum(maximum(load(lows, at) - point[dim], point[dim] - load(highs, at)), 0)
        square += step * step
    return square


@inlined
def _to_landmarks(point: Array, landmarks: Array, box: int, dims: tuple[int, ...]) -> Any:
    square = spread(0)
    for dim in range(len(dims)):
        step = load(landmarks, dim * landmarks.shape[1] + box * LANES) - point[dim]
        square += step * step
    return square
