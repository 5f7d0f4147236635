"""Group: the tiles within which conditions are compared, and the regions of neighbouring tiles that are tested."""

from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, squareform

from .._arrays import move, to_host
from .._kernels import Backend
from .._relevance.frame import Frame
from .._relevance.landmarks import choose_landmarks, order_along_slant

_CELLS_PER_TILE, _FEWEST_CELLS_PER_TILE = 100, 20
"""Of the smallest condition. Each tile fits slopes of its own, which takes cells."""
_MOST_TILES, _FEWEST_TILES = 128, 24
_MOST_GROUPS, _CELLS_PER_GROUP = 6400, 6
"""A group is one sample's cells in one tile. These bound the tiles where there are many samples."""
_MOST_CENTRES, _FEWEST_CENTRES = 64, 24
"""For the discs of each size."""
_ISLAND_GAP = 1.3


class Regions(NamedTuple):
    """On the host."""

    tiles: np.ndarray
    """Each cell's tile, or -1."""
    positions: np.ndarray
    """Cells × dims, float32: the regressors that allow for where in its tile a cell lies. There may be no dims."""
    members: np.ndarray
    """Regions × tiles, boolean. Regions overlap."""
    priors: np.ndarray
    """Each region's weight when their tests are combined."""
    names: np.ndarray
    """Each region's label or section. Empty if there is neither."""

    @classmethod
    def of_labels(cls, labels: np.ndarray, names: list[str]) -> "Regions":
        """Each label is a tile and a region."""
        return cls(
            labels.astype(np.int32),
            np.empty((len(labels), 0), np.float32),
            np.eye(len(names), dtype=bool),
            np.ones(len(names)),
            np.array(names, object),
        )

    @property
    def n_tiles(self) -> int:
        return self.members.shape[1]


def lay_regions(coords: np.ndarray, conditions: np.ndarray, n_samples: int, sections: Any, backend: Backend) -> Regions:
    """Tile the cells that have a condition (not -1). No tile or region reaches from one section into another.

    `sections` is None, or has the `codes` and `categories` of a categorical.
    """
    cells = np.flatnonzero(conditions >= 0)
    if sections is not None:
        coords = _side_by_side(coords, np.where(conditions >= 0, sections.codes, -1))
    chosen = coords if len(cells) == len(coords) else coords[cells]
    n_tiles, chosen = _count_tiles(np.bincount(conditions[cells]), n_samples), chosen.T.astype(np.float64, order="C")
    positions = Frame.around(chosen, n_tiles).positions(chosen)[0]
    landmarks = choose_landmarks(positions, order_along_slant(positions), n_tiles).positions
    tiles = to_host(backend.nearest_landmarks(move(positions, backend.xp), move(landmarks, backend.xp), 1)[0])[:, 0]
    distances = cdist(landmarks.T, landmarks.T)
    if sections is not None:
        pairs, tiles = np.unique(sections.codes[cells].astype(np.intp) * len(distances) + tiles, return_inverse=True)
        section, landmark = np.divmod(pairs, len(distances))
        distances = np.where(section[:, None] == section, distances[np.ix_(landmark, landmark)], np.inf)
    members, priors = _candidates(distances)
    names = [] if sections is None else [str(name) for name in sections.categories[section[members.argmax(axis=1)]]]
    regions = Regions(
        np.full(len(coords), -1, np.int32), np.zeros(coords.shape, np.float32), members, priors, np.array(names, object)
    )
    regions.tiles[cells] = tiles
    for column, along in zip(regions.positions.T, positions, strict=True):
        column[cells] = along
    return regions


def _count_tiles(n_cells: np.ndarray, n_samples: int) -> int:
    """From the cells of each condition."""
    affordable = min(_MOST_GROUPS, n_cells.sum() // _CELLS_PER_GROUP) // n_samples
    wanted = np.clip(min(n_cells.min() // _CELLS_PER_TILE, affordable), _FEWEST_TILES, _MOST_TILES)
    # Slopes are fitted within groups, so those need two cells on average.
    return int(np.clip(min(n_cells.min() // _FEWEST_CELLS_PER_TILE, n_cells.sum() // (2 * n_samples)), 1, wanted))


def _candidates(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Regions.members` and `Regions.priors`, from the distances between tiles, which are infinite across sections.

    Islands, clusters and discs each get an equal share of the prior, and a region gets its part of that by its size.
    """
    kinds = [_clusters(distances, "single", _ISLAND_GAP), _clusters(distances, "ward", 1), _discs(distances)]
    sizes = [kind.sum(axis=1) for kind in kinds]
    members, numbers = np.unique(np.concatenate(kinds), axis=0, return_inverse=True)
    # A lone small island must not take the share of all islands.
    return members, np.bincount(numbers.ravel(), np.concatenate([s / max(s.sum(), len(distances)) for s in sizes]))


def _clusters(distances: np.ndarray, method: str, gap: float) -> np.ndarray:
    """The nodes of a hierarchy that lie `gap` times as far from the rest as their two parts from each other."""
    n_tiles = len(distances)
    if n_tiles < 3:
        return np.zeros((0, n_tiles), bool)
    merges = linkage(squareform(distances.clip(max=1e3), checks=False), method)
    members, kept = np.eye(2 * n_tiles - 1, n_tiles, dtype=bool), np.zeros(2 * n_tiles - 1, bool)
    heights = np.append(np.full(n_tiles, np.inf), merges[:, 2])
    for node, children in enumerate(merges[:, :2].astype(np.intp), n_tiles):
        members[node], kept[children] = members[children].any(axis=0), heights[node] >= gap * heights[children]
    return members[kept & (heights < 1e3) & (3 * members.sum(axis=1) <= 2 * n_tiles)]


def _discs(distances: np.ndarray) -> np.ndarray:
    """The 1, 2, 3, 4, 6, 9, … tiles nearest to each of some centres, up to half of all."""
    n_tiles = len(distances)
    ranks = np.where(np.isfinite(distances), distances.argsort(axis=1, kind="stable").argsort(axis=1), n_tiles)
    discs, size = [], max(1, n_tiles // _MOST_CENTRES)
    while size <= max(1, n_tiles // 2):
        n_centres = min(n_tiles, np.clip(2 * n_tiles // size, _FEWEST_CENTRES, _MOST_CENTRES))
        # Tiles are numbered along a tree of halvings, so even steps spread over the embedding.
        discs.append(ranks[np.arange(n_centres) * n_tiles // n_centres] < size)
        size += max(1, size // 2)
    return np.concatenate(discs)


def _side_by_side(coords: np.ndarray, sections: np.ndarray) -> np.ndarray:
    """Move each section to a place of its own in a grid. Cells of the section -1 get NaN."""
    n_sections, placed = int(sections.max()) + 1, sections >= 0
    low, high = np.full((2, n_sections + 1, coords.shape[1]), np.nan)
    for dim, along in enumerate(coords[placed].T.astype(np.float64)):
        np.fmin.at(low[:, dim], sections[placed], along)
        np.fmax.at(high[:, dim], sections[placed], along)
    n_across = int(np.ceil(np.sqrt(n_sections))) if coords.shape[1] > 1 else n_sections
    places = np.column_stack(np.divmod(np.arange(n_sections + 1), n_across)[::-1])[:, : coords.shape[1]]
    low[:, :2] -= places * 1.15 * np.nanmax(high - low, axis=0)[:2]
    return coords - low[sections]
