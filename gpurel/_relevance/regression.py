"""The default method: a local linear fit at each landmark, blended at each cell."""

import numpy as np

from .._data import Array, move, namespace
from .._kernels.interface import Moments, Ranks, Summary, gene_mask, padded
from .significance import Statistics
from .tiles import N_BLENDED, Tiles
from .windows import lay_windows

_ROUNDING_SHARE = 1e-5
"""Of a gene's variance: what float32 sums leave unexplained of an exactly linear one."""


class Regression:
    """An `Estimator` that keeps tiles × dims × genes slopes, and never reads X."""

    def __init__(self, tiles: Tiles, moments: Moments, statistics: Statistics) -> None:
        """Takes over `moments`."""
        self._backend, self._order, self._n_genes = tiles.backend, tiles.groups.order, len(statistics.means)
        tiles.backend.fit_slopes(moments, tiles.tree, lay_windows(tiles), _doubt(statistics.p_values))
        self._slopes = moments.cross
        linear, slopes = _exactly_linear(tiles, statistics.summary, statistics.varies)
        self._slopes[:, :, linear] = slopes
        self._nearest, self._shares = _blend(tiles)

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        xp, slopes = self._backend.xp, self._slopes
        renumbered = len(genes) < self._n_genes
        if renumbered:
            slopes = xp.zeros((*slopes.shape[:2], padded(len(genes))), np.float32)
            slopes[..., : len(genes)] = self._slopes[:, :, move(genes, xp)]
        lists = self._sorted_norms(slopes, weights)
        self._backend.rank_blends(slopes, lists, self._nearest, self._shares, self._order, weights, ranks)
        if renumbered:
            ranks.genes[...] = move(np.append(genes, -1), xp, np.int32)[ranks.genes]

    def derivatives(self, genes: np.ndarray, cells: Array) -> Array:
        xp = self._backend.xp
        slopes = move(self._slopes[:, :, move(genes, xp)].transpose(0, 2, 1), xp)
        out = xp.zeros((len(cells), *slopes.shape[1:]), np.float32)

        def blend(part: slice) -> None:
            some = cells[part]
            for i in range(N_BLENDED):
                out[part] += xp.take(slopes, self._nearest[some, i], axis=0) * self._shares[some, i][:, None, None]

        self._backend.sweep(blend, len(cells), slopes[0].nbytes)
        return out

    def _sorted_norms(self, slopes: Array, weights: Array) -> Array:
        """The `lists` of `Backend.rank_blends`. With the gene in a norm's lowest bits, a plain sort orders both."""
        xp = self._backend.xp
        n_tiles, _, width = slopes.shape
        genes = xp.arange(width, dtype=np.uint32)
        lists = xp.empty((n_tiles, width), np.uint32)

        def fill(some: slice) -> None:
            weighted = slopes[some] * weights[:, None]
            squares = xp.einsum("tdg,tdg->tg", weighted, weighted)
            bits = xp.sqrt(squares, out=squares).view(np.uint32)
            lists[some] = (bits & ~gene_mask(width) | genes) * (bits > 0)
            lists[some].sort(axis=1)

        self._backend.sweep(fill, n_tiles, slopes[0].nbytes)
        return lists


def _doubt(p_values: Array) -> Array:
    """A factor on the square of the standard errors that are taken off a gene's slopes: 1 to p = 1e-4, 2 from 1e-2.

    Among thousands of windows, noise passes some. A gene that shows no pattern as a whole must therefore pass at
    about the square of the rate, which a sharp change in one small region still does.
    """
    xp = namespace(p_values)
    return (3 + xp.log10(xp.clip(p_values, 1e-4, 1e-2)) / 2).astype(np.float32)


def _exactly_linear(tiles: Tiles, summary: Summary, varies: Array) -> tuple[Array, Array]:
    """The genes that one plane fits over all cells, and its slopes.

    Windows and floors guard against noise, and these genes have none: they keep their slope across thin branches too.
    """
    xp = tiles.backend.xp
    variances, axes = xp.linalg.eigh(tiles.scatters[-1] / tiles.n_counted)
    spanned = variances > 1e-9 * variances[-1]
    slopes = (axes * (spanned / xp.where(spanned, variances, 1))) @ (axes.T @ summary.covariance)
    explained = (slopes * summary.covariance).sum(axis=0)
    overdetermined = tiles.n_counted > tiles.n_dims + 2
    linear = xp.flatnonzero(varies & (explained > (1 - _ROUNDING_SHARE) * summary.variance) & overdetermined)
    return linear, slopes[:, linear]


def _blend(tiles: Tiles) -> tuple[Array, Array]:
    """Cells × 3: landmarks, and their shares by inverse squared distance."""
    xp, nearest, squares = tiles.backend.xp, tiles.nearest, tiles.squares
    if tiles.n_tiles < N_BLENDED:
        repeated = np.minimum(np.arange(N_BLENDED), tiles.n_tiles - 1)
        nearest, squares = move(nearest[:, repeated], xp), move(squares[:, repeated], xp)
    # Relative to the nearest, so that a cell on a landmark takes that one's slope alone.
    second, third = (squares[:, 0] / (squares[:, i] + np.float32(1e-37)) for i in (1, 2))
    first = 1 / (1 + second + third)
    shares = xp.stack([first, first * second, first * third], axis=1)
    return nearest, shares
