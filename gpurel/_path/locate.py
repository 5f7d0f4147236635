"""Finding the cells on a path.

A quick search, by a tree or by float32 scans, leaves a few candidates. Plain float64 arithmetic then decides among
them, so the answer is exact, and the same for every search and backend. Coordinates are dims × count.
"""

import numpy as np
from scipy.spatial import cKDTree

from .._arrays import Array, move, namespace, slices
from .._kernels import Backend

SAMPLE_CELLS = 2048
MAX_LANDMARKS = 2048
STAND_INS = 64
RIVALS = 4
"""Float32 may misjudge which point is nearest to a cell, so this many are compared again."""
ROUNDING = 1e-6
"""Exceeds float32's error in a distance, as a share of the lengths that it is computed from."""
FAR_SHARE = 0.04
"""Of the diagonal. Narrower gaps are common within one structure, however many cells it has."""


class Locator:
    """The cells of an embedding, to be found by their place. An `index` pays off from the third search or so."""

    def __init__(self, coords: Array, backend: Backend, index: bool) -> None:
        xp = backend.xp
        self.coords, self._backend = coords, backend
        low, high = move(xp.stack([coords.min(axis=1), coords.max(axis=1)]), np)
        self.diagonal = float(np.linalg.norm(high - low))
        if not self.diagonal:
            raise ValueError("All cells lie at one point of the embedding, so no path runs through them. Check coords.")
        self.spacing = coords.shape[1] ** (-1 / len(coords))
        """About how far apart evenly spread cells would be, as a share of the diagonal."""
        self.far = max(FAR_SHARE, self.spacing) * self.diagonal
        self.bounds = np.stack([low, high])
        self._centre = move((low + high)[:, None] / 2, xp)
        # Distances that differ by less are ties: that much is lost in placing the points.
        self._tie = 1e-9 * self.diagonal + 1e-15 * float(np.abs(self.bounds).max())
        self._places = self._scaled(coords)
        # A GPU scans a million cells faster than it could walk a tree.
        self._tree = (
            cKDTree(coords.T, leafsize=64, compact_nodes=False, balanced_tree=False) if index and xp is np else None
        )

    def nearest_cells(self, points: Array) -> tuple[Array, Array]:
        """Each point's nearest cell and the distance to it. Ties go to the lowest coordinates, then the lowest cell."""
        xp = self._backend.xp
        search = self._scan if self._tree is None else self._look_up
        cells = xp.concatenate([search(points[:, part]) for part in slices(points.shape[1], MAX_LANDMARKS)])
        return cells, xp.sqrt(((self.coords[:, cells] - points) ** 2).sum(axis=0))

    def corridor(self, points: Array, width: float) -> tuple[Array, Array]:
        """The cells within `width` of a point, ascending, and the nearest point of each. Ties go to the earlier."""
        xp = self._backend.xp
        reach = width + self._tie
        best, owner = xp.full(self.coords.shape[1], np.inf), xp.zeros(self.coords.shape[1], np.int64)
        for part in slices(points.shape[1], MAX_LANDMARKS):
            some = points[:, part]
            landmarks = self._scaled(some)
            cells = self._roughly_within(landmarks, reach / self.diagonal)
            if not len(cells):
                continue
            places = xp.ascontiguousarray(self._places[:, cells])
            rivals = xp.sort(self._backend.nearest_landmarks(places, landmarks, min(RIVALS, some.shape[1]))[0], axis=1)
            chosen, distances = self._first_nearest(self.coords[:, cells, None], some[:, rivals])
            closer = xp.flatnonzero(distances < best[cells] - self._tie)
            best[cells[closer]] = distances[closer]
            owner[cells[closer]] = part.start + rivals[closer, chosen[closer]]
        inside = xp.flatnonzero(best <= reach)
        return inside, owner[inside]

    def _roughly_within(self, landmarks: Array, reach: float) -> Array:
        """All cells within `reach` of a landmark, and a few more. Some landmarks stand in for those around them."""
        xp, nearest_landmarks = self._backend.xp, self._backend.nearest_landmarks
        stand_ins = xp.ascontiguousarray(landmarks[:, :: -(-landmarks.shape[1] // STAND_INS)])
        reach += float(nearest_landmarks(landmarks, stand_ins, 1)[1].max()) ** 0.5
        squares = nearest_landmarks(self._places, stand_ins, 1)[1][:, 0]
        return xp.flatnonzero(squares <= min(reach * (1 + ROUNDING) + 10 * ROUNDING, 1e9) ** 2)

    def _decide(self, points: Array, candidates: Array) -> Array:
        """Each point's nearest of these cells."""
        xp = self._backend.xp
        candidates = candidates[xp.lexsort(xp.concatenate([candidates[None], self.coords[::-1, candidates]]))]
        places = self.coords[:, candidates][:, None]

        def of_points(some: slice) -> Array:
            return self._first_nearest(points[:, some, None], places)[0]

        return candidates[xp.concatenate(self._backend.sweep(of_points, points.shape[1], 8 * len(candidates)))]

    def _first_nearest(self, these: Array, those: Array) -> tuple[Array, Array]:
        """For dims × rows × columns, broadcast: each row's first column with the least distance, and that distance."""
        squares: Array = sum((this - that) ** 2 for this, that in zip(these, those, strict=True))
        least = namespace(these).sqrt(squares.min(axis=1))
        return (squares <= (least[:, None] + self._tie) ** 2).argmax(axis=1), least

    def _scaled(self, coords: Array) -> Array:
        return ((coords - self._centre) / self.diagonal).astype(np.float32, order="C")

    def _look_up(self, points: np.ndarray) -> np.ndarray:
        assert self._tree is not None
        distances, cells = self._tree.query(points.T, k=2)
        tied = distances[:, 1] <= distances[:, 0] + 2 * self._tie
        if tied.any():
            rivals = self._tree.query_ball_point(points.T[tied], distances[tied, 0] + 2 * self._tie)
            cells[tied, 0] = self._decide(points[:, tied], np.unique(np.concatenate(rivals)))
        return cells[:, 0]

    def _scan(self, points: Array) -> Array:
        """Keep the cells that are as close to some point as a sample's nearest is; repeat with a sample of those."""
        xp, nearest_landmarks = self._backend.xp, self._backend.nearest_landmarks
        landmarks, places = self._scaled(points), self._places
        cells = xp.arange(places.shape[1], dtype=np.int64)
        few_enough = max(SAMPLE_CELLS, self._backend.SWEEP_BYTES // (8 * points.shape[1]))
        while (n_before := len(cells)) > SAMPLE_CELLS // 8:
            sample = xp.ascontiguousarray(places[:, :: -(-n_before // SAMPLE_CELLS)])
            radii = xp.sqrt(nearest_landmarks(landmarks, sample, 1)[1][:, 0])
            squared_radii = (radii * (1 + ROUNDING) + (ROUNDING + self._tie / self.diagonal)) ** 2
            # Lifting each point into a further dimension makes all radii equal, so one search tests them all.
            largest = squared_radii.max()
            lifted = xp.concatenate([landmarks, xp.sqrt(largest - squared_radii)[None]])
            flat = xp.concatenate([places, xp.zeros((1, n_before), np.float32)])
            kept = xp.flatnonzero(nearest_landmarks(flat, lifted, 1)[1][:, 0] <= largest * (1 + ROUNDING))
            cells, places = cells[kept], places[:, kept]
            if len(cells) <= few_enough or len(cells) > 0.9 * n_before:
                break
        return self._decide(points, cells)
