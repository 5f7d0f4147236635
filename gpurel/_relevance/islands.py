"""Islands: the separate pieces of an embedding, found from the size, centre and spread of its tiles.

Tiles are joined across ever longer links, as in single linkage. A link is as long as the empty gap between its tiles,
and longer where either is sparse, so that stray cells make no bridge (mutual reachability; Campello et al. 2013).
A piece is complete once the links are longer than its own cells lie apart, and two complete pieces are never joined.
Strays and fragments never become complete, and so go to the nearest island.
"""

from functools import cached_property

import numpy as np

from .._arrays import Array, move
from .._kernels import Backend, select_backend
from .._kernels.jit import inlined, kernel
from .._markers import Levels, pool_levels
from .._sums import Sums
from .tiles import Section, Tiles

_N_LINKS = 15
"""How many of its nearest tiles each tile is linked to."""
_FEWEST_CELLS = 5
"""In an island."""
_CROWD = 15
"""A gap must be wider than the distance within which a cell has this many neighbours, or a tile's worth if more."""
_THINNING = 12
"""A tile counts as a gap where a crowd's room holds about this many times fewer cells, or less."""
_HAIRLINE = 0.1
"""A gap narrower than this share of the smaller piece's radius is a crack, however many cells there are."""
_MARGIN = 1.1
"""Over the typical spacing, which in coordinates rounded to a grid is also the length of most links."""


class Islands:
    """Found from the tiles' `Sums.moments`. Each panel's sums are then pooled by island."""

    def __init__(self, tiles: Tiles, moments: np.ndarray, backend: Backend) -> None:
        self._nearest, self._shares = tiles.nearest, tiles.shares
        self._backend, self._counts = backend, moments[:, 0, 0]
        pieces = np.concatenate([one.first_tile + _of_section(one, moments[one.tiles]) for one in tiles.sections])
        by_size = np.argsort(-np.bincount(pieces, self._counts), kind="stable")
        self._of_tile = np.argsort(by_size)[pieces]
        self._panels: list[Levels] = []

    def add(self, sums: Sums, n_genes: int) -> None:
        if self._of_tile.any():
            self._panels.append(pool_levels(sums, self._counts, self._of_tile, n_genes, self._backend))

    @cached_property
    def levels(self) -> Levels | None:
        """None for a single island, which there is nothing to compare with."""
        return Levels.join(self._panels) if self._panels else None

    @cached_property
    def of_cell(self) -> Array:
        """Numbered from the largest down; -1 for a cell that is left out."""
        xp = self._backend.xp
        of_tile = move(self._of_tile, xp, np.int16 if self._of_tile.max() < 2**15 else np.int32)
        # Copies are in no tile, but lie where their originals do.
        of_cell = xp.take(of_tile, self._nearest[:, 0])
        if len(of_cell) > self._counts.sum():
            of_cell[self._shares[:, 0] == 0] = -1
        return of_cell


def _of_section(section: Section, moments: np.ndarray) -> np.ndarray:
    """Serial sections are not islands, so their axis is left out."""
    axes = 1 + np.flatnonzero(~section.frame.is_layered)
    counts = np.ascontiguousarray(moments[:, 0, 0])
    centres = moments[:, 0, axes] / counts[:, None]
    covariances = moments[:, axes[:, None], axes] / counts[:, None, None] - centres[:, :, None] * centres[:, None]
    return join_tiles(counts, np.ascontiguousarray(centres), np.ascontiguousarray(covariances))


def join_tiles(counts: np.ndarray, centres: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The first tile of each tile's island, from its cells, their mean position (tiles × dims) and their covariance."""
    n_tiles, n_dims = centres.shape
    points = np.ascontiguousarray(centres.T, np.float32)
    nearest = select_backend("cpu").nearest_landmarks(points, points, min(_N_LINKS + 1, n_tiles))[0]

    crowd, exponent = max(_CROWD, counts.mean()), 1 / min(n_dims, 2)
    variances = np.maximum(np.einsum("tii->t", covariances), 0)
    sparseness = np.sqrt(3 * variances) * (crowd / _THINNING / counts) ** exponent
    lengths, spacings = np.empty(nearest.shape), np.empty(n_tiles)
    _measure_links(nearest, counts, centres, covariances, sparseness, crowd, lengths, spacings)

    by_spacing = np.argsort(spacings)
    typical = _MARGIN * spacings[by_spacing[np.searchsorted(np.cumsum(counts[by_spacing]), counts.sum() / 2)]]
    # No piece is complete below the typical spacing, so the order of shorter links does not matter.
    short, long = np.flatnonzero(lengths <= typical), np.flatnonzero(lengths > typical)
    links = np.concatenate([short, long[lengths.take(long).argsort()]])
    totals = counts[:, None] * np.column_stack(
        [
            np.ones(n_tiles),
            np.maximum(spacings, 3 * sparseness),
            variances + np.einsum("ti,ti->t", centres, centres),
            centres,
        ]
    )
    pieces = np.arange(n_tiles)
    _join(links, nearest, lengths, typical, crowd, exponent, totals, np.zeros(n_tiles, bool), pieces)
    return pieces


@kernel
def _measure_links(
    nearest: np.ndarray,
    counts: np.ndarray,
    centres: np.ndarray,
    covariances: np.ndarray,
    sparseness: np.ndarray,
    crowd: float,
    lengths: np.ndarray,
    spacings: np.ndarray,
) -> None:
    """Fill each link's length, and each tile's spacing: the distance within which other tiles hold a `crowd`."""
    for tile in range(len(nearest)):
        n_passed = spacings[tile] = 0.0
        for link in range(nearest.shape[1]):
            other, square, own_spread, other_spread = nearest[tile, link], 0.0, 0.0, 0.0
            for i in range(centres.shape[1]):
                step = centres[other, i] - centres[tile, i]
                square += step * step
                for j in range(centres.shape[1]):
                    product = step * (centres[other, j] - centres[tile, j])
                    own_spread += product * covariances[tile, i, j]
                    other_spread += product * covariances[other, i, j]
            distance = np.sqrt(square)
            # Evenly spread cells reach √3 standard deviations from their centre.
            reach = (np.sqrt(3 * abs(own_spread)) + np.sqrt(3 * abs(other_spread))) / max(distance, 1e-30)
            lengths[tile, link] = max(distance - reach, sparseness[tile], sparseness[other])
            if other != tile and n_passed < crowd:
                n_passed += counts[other]
                spacings[tile] = distance


@kernel
def _join(
    links: np.ndarray,
    nearest: np.ndarray,
    lengths: np.ndarray,
    typical: float,
    crowd: float,
    exponent: float,
    totals: np.ndarray,
    complete: np.ndarray,
    pieces: np.ndarray,
) -> None:
    """Leave in `pieces` the lowest tile of each tile's island. That tile's row of `totals` sums the piece."""
    for link in links:
        tile, slot = divmod(link, nearest.shape[1])
        first, second = _root(pieces, tile), _root(pieces, nearest[tile, slot])
        if first == second:
            continue
        length = lengths[tile, slot]
        if length > typical:
            complete[first] |= length > _spacing(totals, first, crowd, exponent)
            complete[second] |= length > _spacing(totals, second, crowd, exponent)
        both_complete = complete[first] and complete[second]
        if not (both_complete and length > _HAIRLINE * min(_radius(totals, first), _radius(totals, second))):
            first, second = min(first, second), max(first, second)
            pieces[second] = first
            complete[first] |= complete[second]
            for column in range(totals.shape[1]):
                totals[first, column] += totals[second, column]
    for tile in range(len(pieces)):
        pieces[tile] = _root(pieces, tile)


@inlined
def _root(pieces: np.ndarray, tile: int) -> int:
    while pieces[tile] != tile:
        pieces[tile] = pieces[pieces[tile]]
        tile = pieces[tile]
    return tile


@inlined
def _spacing(totals: np.ndarray, piece: int, crowd: float, exponent: float) -> float:
    """The mean of its tiles' spacings. Those of a small piece reach across the gap, so its radius caps it."""
    n_cells = totals[piece, 0]
    if n_cells < _FEWEST_CELLS:
        return np.inf
    # The radius of a few cells is small by chance now and then, so three of them do not count.
    return min(totals[piece, 1] / n_cells, _radius(totals, piece) * (crowd / (n_cells - 3)) ** exponent)


@inlined
def _radius(totals: np.ndarray, piece: int) -> float:
    n_cells = totals[piece, 0]
    variance = totals[piece, 2] / n_cells
    for column in range(3, totals.shape[1]):
        variance -= (totals[piece, column] / n_cells) ** 2
    return np.sqrt(3 * abs(variance) * n_cells / (n_cells - 1))
