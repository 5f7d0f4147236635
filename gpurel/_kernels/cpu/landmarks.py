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
    kth_lowest,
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
    found, found_squares = scratch(n_boxes * LANES, np.int32), scratch((n_boxes + 1) * LANES, np.float32)
    spare = scratch(LANES, np.float32)
    to_landmarks, opened = scratch(n_boxes * LANES, np.float32), scratch(n_boxes, np.int64)
    for row in range(start, stop):
        for dim in range(len(dims)):
            point[dim] = points[dim, row]
        for first in range(0, n_boxes, LANES):
            store(to_boxes, first, _to_boxes(point, lows, highs, first, dims))
        # The k-th nearest landmark in the nearest box bounds how far the search must reach.
        in_nearest_box = _to_landmarks(point, landmarks, _nearest_box(to_boxes, n_boxes), dims)
        reach = min(kth_lowest(in_nearest_box, k, spare, 0), _FARTHEST) * np.float32(1.00001)
        closest, n_opened = spread(np.inf), 0
        for first in range(0, n_boxes, 4 * LANES):
            boxes = 0
            for offset in range(0, min(4 * LANES, n_boxes - first), LANES):
                boxes |= lanes_at_least(reach, load(to_boxes, first + offset)) << offset
            while boxes:
                box = first + first_lane(boxes)
                boxes &= boxes - 1
                square = _to_landmarks(point, landmarks, box, dims)
                store(to_landmarks, n_opened * LANES, square)
                closest, opened[n_opened] = minimum(closest, square), box
                n_opened += 1
        # The lanes of `closest` hold different landmarks, so they bound it more closely.
        reach, n_found = min(kth_lowest(closest, k, spare, 0), _FARTHEST), 0
        for at in range(n_opened):
            lanes = lanes_at_least(reach, load(to_landmarks, at * LANES))
            while lanes:
                found[n_found] = opened[at] * LANES + first_lane(lanes)
                found_squares[n_found] = to_landmarks[at * LANES + first_lane(lanes)]
                lanes &= lanes - 1
                n_found += 1
        _keep_nearest(found, found_squares, n_found, spare, nearest[row], squares[row])


@inlined
def _keep_nearest(
    found: Array, found_squares: Array, n_found: int, spare: Array, nearest: Array, squares: Array
) -> None:
    """Each landmark's place is the number of nearer ones, and of earlier ones that are as near."""
    for place in range(len(nearest)):
        nearest[place] = -1
    for first in range(0, n_found, LANES):
        own, n_nearer = load(found_squares, first), spread(0)
        for other in range(np.uint64(n_found)):
            n_nearer += if_greater(own, found_squares[other], 1, 0)
        store(spare, 0, n_nearer)
        for lane in range(min(LANES, n_found - first)):
            place = int(spare[lane])
            while place < len(nearest) and nearest[place] >= 0:
                place += 1
            if place < len(nearest):
                nearest[place], squares[place] = found[first + lane], found_squares[first + lane]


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
