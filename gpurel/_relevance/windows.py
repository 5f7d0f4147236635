"""The regression's windows: all that a weighted linear fit needs and that does not depend on the gene."""

import numpy as np
from scipy.special import chdtri

from .._checks import MAX_DIMS
from .._data import Array, move, namespace
from .._kernels.interface import Windows
from .tiles import Tiles

LARGEST_SHARE = 0.35
"""Of the tiles, in the largest window."""
FEWEST_CELLS = 10
"""In the smallest window, on average."""
MEMBERS = 16
"""Larger windows are made of merged tiles."""
SPREAD_FLOOR = 0.1
"""Of a window's largest variance, under its smaller ones: thin branches give no slope across themselves."""
FALSE_SLOPE_RATE = 1e-3
"""How often noise leaves a slope in one window. In one dimension and many cells, that takes off 3.3 standard errors."""
AGREEMENT = 2.5
"""Standard errors by which a slope may differ from a smaller window's."""


def lay_windows(tiles: Tiles) -> Windows:
    xp = tiles.backend.xp
    found = [_find_members(tiles, size) for size in _window_sizes(tiles.n_tiles, tiles.n_counted)]
    members, per_cell = (xp.stack(part, axis=1) for part in zip(*found, strict=True))
    tile_bytes = members[0].nbytes * tiles.n_dims
    parts = tiles.backend.sweep(lambda some: _weigh(tiles, members[some], per_cell[some]), tiles.n_tiles, tile_bytes)
    return Windows(*map(xp.concatenate, zip(*parts, strict=True)))


def _weigh(tiles: Tiles, members: Array, per_cell: Array) -> Windows:
    """Some landmarks' windows, from their members and those members' weights per cell."""
    xp, tree = tiles.backend.xp, tiles.tree
    counts, centres = tree.counts[members], xp.take(tree.centres, members, axis=0)
    per_cell /= (per_cell * counts).sum(axis=-1, keepdims=True)
    weights = per_cell * counts
    offsets = centres - weights[..., None, :] @ centres
    pulls = weights[..., None] * offsets
    within = xp.take(tiles.scatters.reshape(len(tree.counts), -1), members, axis=0)

    def spread(cell_weights: Array) -> Array:
        """Σ over cells of weight × (s − centre)(s − centre)ᵀ."""
        between = ((cell_weights * counts)[..., None] * offsets).swapaxes(-1, -2) @ offsets
        return between + (cell_weights[..., None, :] @ within).reshape(between.shape)

    variances, axes = xp.linalg.eigh(spread(per_cell))
    floored = xp.maximum(variances, SPREAD_FLOOR * variances[..., -1:] + 1e-30)
    inverse = (axes / floored[..., None, :]) @ axes.swapaxes(-1, -2)
    n_dims = xp.maximum((variances / floored).sum(axis=-1), 1)

    leverage = (within @ inverse.reshape(*n_dims.shape, -1, 1))[..., 0]
    leverage += counts * xp.einsum("...p,...p->...", offsets @ inverse, offsets)
    leverage *= per_cell**2
    mean_leverage, slope_leverage = (per_cell * weights).sum(axis=-1), leverage.sum(axis=-1)
    unfitted = xp.maximum(1 - mean_leverage - slope_leverage, 1e-9)
    freedom = unfitted / mean_leverage
    critical, for_few_cells = _critical_squares(n_dims, xp.maximum(freedom, 2))
    significance = (freedom > 2) * critical / unfitted
    slope_variance = ((inverse @ inverse) * spread(per_cell**2)).sum(axis=(-1, -2)) / unfitted

    terms = xp.empty((*members.shape, 2 + tiles.n_dims), np.float32)
    terms[..., 0], terms[..., 1], terms[..., 2:] = weights, leverage / n_dims[..., None], pulls
    agreement = xp.minimum(AGREEMENT**2 * for_few_cells * slope_variance, 1e30)
    limits = xp.stack([slope_leverage / n_dims, significance, agreement], axis=-1)
    return Windows(move(members, xp, np.int32), terms, move(inverse, xp, np.float32), move(limits, xp, np.float32))


def _window_sizes(n_tiles: int, n_cells: int) -> list[int]:
    """In tiles, doubling. Small data need more than LARGEST_SHARE to tell a slope from noise."""
    fewest = max(4, FEWEST_CELLS * n_tiles / n_cells)
    sizes = [min(n_tiles, int(max(LARGEST_SHARE * n_tiles, 12 * fewest)))]
    while sizes[-1] // 2 >= fewest:
        sizes.append(sizes[-1] // 2)
    return sizes[::-1]


def _find_members(tiles: Tiles, size: int) -> tuple[Array, Array]:
    """Tiles × MEMBERS: the nodes that make up about `size` tiles around each landmark, and their biweights."""
    xp = tiles.backend.xp
    n_members = min(size, MEMBERS)
    n_merges = tiles.n_tiles - round(tiles.n_tiles * n_members / size)
    nodes = move(np.setdiff1d(np.arange(tiles.n_tiles + n_merges), tiles.landmarks.children[:n_merges]), xp)
    anchors = move(tiles.tree.centres[nodes].T, xp, np.float32)
    nearest, squares = tiles.backend.nearest_anchors(tiles.positions, anchors, n_members)

    # The farthest member marks the edge, where the weight is 0, unless there is nothing beyond it.
    edge = squares[:, -1:].astype(np.float64) * (4 if size == tiles.n_tiles else 1 + 1e-6) + 1e-30
    members, biweights = xp.zeros((tiles.n_tiles, MEMBERS), np.int64), xp.zeros((tiles.n_tiles, MEMBERS), np.float64)
    members[:, :n_members], biweights[:, :n_members] = nodes[nearest], (1 - squares / edge) ** 2
    return members, biweights


def _critical_squares(n_dims: Array, freedom: Array) -> tuple[Array, Array]:
    """The square of the slope, in standard errors, that noise exceeds at FALSE_SLOPE_RATE: `n_dims` × F's quantile.

    By Bartlett's approximation, which is exact in two dimensions and takes fractional degrees of freedom cheaply.
    Also the factor in it that is owed to estimating the error from few cells.
    """
    xp, whole = namespace(n_dims), np.arange(1.0, MAX_DIMS + 1)
    chi_square = xp.interp(n_dims, move(whole, xp), move(chdtri(whole, FALSE_SLOPE_RATE), xp))
    critical = freedom * xp.expm1(chi_square / (freedom + n_dims / 2 - 1))
    return critical, critical / chi_square
