"""Covariates beside the place: which of them can be told from it, and the additive fit of a label with many levels.

A covariate's effect shows only in how cells differ within a region. A combination of covariates that hardly varies
there, such as an unintegrated batch, is the place under another name. It is dropped, so its variance stays with the
embedding.
"""

import operator
from contextlib import nullcontext
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from .._arrays import Array, move, to_host
from .._data import Matrix
from .._kernels import Backend
from .._kernels.threads import serial_blas
from .._messages import say
from .._sums import Covariates, Groups, Sums
from .tiles import REGION_CELLS, Tiles

_LEAST_WITHIN = 0.05
"""Of a covariate's variance, what must lie within regions."""
_ABSENT_IN = 30
"""A gene is absent from a region of this many cells if none of them expresses it."""


def separable_columns(covariates: Covariates, tiles: Tiles, backend: Backend) -> Array:
    """Cells × `covariates.columns`, or those combinations of them that can be told from place."""
    columns = move(covariates.columns, backend.xp)
    moments = to_host(Groups(tiles.labels, tiles.n_tiles, columns).measured().moments)
    design = _Design(moments[:, 1:, 1:].sum(axis=0), moments[:, 0, 1:], moments[:, 0, 0], tiles)
    kept, dropped = design.directions()
    if dropped.size:
        _say_inseparable(covariates.names[np.abs(design.scatter(np.inf) @ dropped).max(axis=1).argmax()])
    return columns if kept.shape[1] == columns.shape[1] else columns @ move(kept, backend.xp, np.float32)


def _say_inseparable(name: str) -> None:
    say(
        f"The covariate {name} cannot be told from place, wholly or in part: its values do not mix on the embedding. "
        "That variance is left with the embedding."
    )


class _Design:
    """Per-cell variables u, given as Σ u uᵀ and as each tile's Σ u."""

    def __init__(self, products: np.ndarray, by_tile: np.ndarray, counts: np.ndarray, tiles: Tiles) -> None:
        self._products, self._by_tile, self._counts, self._tiles = products, by_tile, counts, tiles
        self.region_means = cache(self._region_means)
        self.scatter = cache(self._scatter)

    def _region_means(self, region_cells: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per region: the mean of u, the cells and the tiles."""
        starts = self._tiles.region_starts(region_cells)
        merge = sparse.csr_array((np.ones(starts[-1]), np.arange(starts[-1]), starts))
        counts = merge @ self._counts
        return (merge @ self._by_tile) / counts[:, None], counts, np.diff(starts)

    def _scatter(self, region_cells: float) -> np.ndarray:
        """Of u about the regions' means."""
        means, counts, _ = self.region_means(region_cells)
        weighted = means * np.sqrt(counts)[:, None]
        return self._products - weighted.T @ weighted

    def covariance(self, region_cells: float) -> np.ndarray:
        n_regions = len(self.region_means(region_cells)[1])
        return self.scatter(region_cells) / max(self._counts.sum() - n_regions, 1)

    def directions(self, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Combinations of the first `size` variables, as columns: those that vary within regions, and the others."""
        within_sections, within_regions = (self.covariance(n)[:size, :size] for n in (np.inf, REGION_CELLS))
        variances, axes = np.linalg.eigh(within_sections)
        whitening = axes[:, variances > 1e-8] / np.sqrt(variances[variances > 1e-8])
        shares, axes = np.linalg.eigh(whitening.T @ within_regions @ whitening)
        return whitening @ axes[:, shares >= _LEAST_WITHIN], whitening @ axes[:, shares < _LEAST_WITHIN]


class Removal(NamedTuple):
    """What `LevelFit.remove` gives. Genes are the last axis."""

    adjusted: Sums
    means: Array
    """From before, as the variances are."""
    variances: Array
    inputs: Array
    """What the solvers make b of."""
    effects: Array
    """b"""
    left_within: Array
    """The share of the scatter within tiles that is left."""


class LevelFit:
    """Takes an effect b for each level, such as a donor, out of the tiles' sums: they become those of x − b.

    The normal equations of x = place + b + other covariates need only the tiles' sums, the levels' sums, and how many
    cells of each level lie in each tile (Searle 1971, chapter 7). The test's null has no places, so b is first fitted
    without them. That b holds part of any true pattern, so genes that show one are fitted again with a mean for each
    region.
    """

    def __init__(
        self, covariates: Covariates, tiles: Tiles, groups: Groups, moments: np.ndarray, matrix: Matrix
    ) -> None:
        self._backend, self._n_dims = matrix.backend, tiles.positions.shape[1]
        self._region_starts, self._blas = (
            tiles.region_starts(_ABSENT_IN),
            serial_blas if matrix.backend.xp is np else nullcontext,
        )
        assert covariates.levels is not None
        n_levels, labels = covariates.n_levels, to_host(tiles.labels)
        regressors = to_host(groups.all_regressors(matrix.n_detected()))
        places = (labels + 1) * np.int64(n_levels) + covariates.levels  # Cells of no tile come first, and are dropped.
        # Tiles × (1 + regressors) × levels: the cells, and the sums of their regressors.
        size, columns = (1 + tiles.n_tiles) * n_levels, (None, *regressors.T)
        totals = np.stack([np.bincount(places, z, size)[n_levels:].reshape(-1, n_levels) for z in columns], axis=1)
        table, counts = totals[:, 0], totals[:, 0].sum(axis=1)
        with self._blas():
            solvers = self._solve(totals, regressors[labels >= 0, self._n_dims :], tiles, covariates.levels_name)

        # A tile's mean takes b by its shares of the levels, and its cross products by the levels' offsets in z.
        shares = table / counts[:, None]
        offsets = totals[:, 1:] - shares[:, None] * totals[:, 1:].sum(axis=2, keepdims=True)
        parts = *solvers, shares, offsets.reshape(-1, n_levels), _whitening(moments), counts, table.sum(axis=0)
        *self._solvers, self._shares, self._offsets, self._whitening, self._counts, self._level_counts = (
            move(part, matrix.backend.xp, np.float32) for part in parts
        )

    def _solve(self, totals: np.ndarray, others: np.ndarray, tiles: Tiles, name: str) -> list[np.ndarray]:
        """Without places and with: what makes b of the levels' totals, the covariates' cross products and the means."""
        table, of_others, n_levels = totals[:, 0], totals[:, 1 + self._n_dims :], totals.shape[2]
        mixed, by_tile = of_others.sum(axis=0), np.hstack([table, of_others.sum(axis=2)])
        others = others.astype(np.float64)
        design = _Design(
            np.block([[np.diag(table.sum(axis=0)), mixed.T], [mixed, others.T @ others]]),
            by_tile,
            table.sum(axis=1),
            tiles,
        )
        kept, dropped = design.directions(n_levels)
        if dropped.size:
            _say_inseparable(name)
        basis, solvers = linalg.block_diag(kept, np.eye(len(mixed))), []
        for region_cells in (np.inf, REGION_CELLS):
            normal = basis.T @ design.scatter(region_cells) @ basis
            # The ridge is for other covariates that are level, or that the levels settle.
            inverse = basis[:n_levels] @ np.linalg.solve(normal + np.eye(len(normal)) * 1e-9 * table.sum(), basis.T)
            means, _, n_tiles = design.region_means(region_cells)
            on_regions = (inverse @ means.T).repeat(n_tiles, axis=1) * table.sum(axis=1)
            solvers.append(np.hstack([inverse, inverse[:, n_levels:] @ by_tile[:, n_levels:].T - on_regions]))
        return solvers

    def remove(self, sums: Sums, by_level: Sums) -> Removal:
        """The adjusted sums take over `sums.cross`."""
        xp, counts, level_counts = self._backend.xp, self._counts, self._level_counts
        n_cells, (n_tiles, width) = counts.sum(), sums.mean.shape
        overall = (by_level.mean * level_counts[:, None]).sum(axis=0, dtype=np.float64) / n_cells
        total, evenly = xp.empty(width, np.float32), (counts - 1) / xp.maximum((counts - 1).sum(), 1)
        adjusted = sums._replace(mean=xp.empty_like(sums.mean), scatter=xp.empty_like(sums.scatter))
        left_within = xp.empty(width, np.float32)
        all_effects, inputs = (xp.empty((size, width), np.float32) for size in self._solvers[0].shape)

        def adjust(genes: slice) -> None:
            centre = overall[genes].astype(sums.mean.dtype)
            means, level_means = ((part.mean[:, genes] - centre).astype(np.float32) for part in (sums, by_level))
            cross, in_levels = sums.cross[:, :, genes], by_level.scatter[:, genes].sum(axis=0)
            given = level_means * level_counts[:, None], cross[:, self._n_dims :].sum(axis=0), means
            inputs[:, genes] = own = xp.concatenate(given)
            all_effects[:, genes] = effects = self._solvers[0] @ own
            total[genes] = in_levels + level_counts @ xp.square(level_means)
            left = in_levels + level_counts @ xp.square(level_means - effects)
            varies = (left > 1e-4 * total[genes]).astype(np.float32)  # Of a gene that b sets, only rounding is left.
            means = (means - self._shares @ effects) * varies
            cross -= (self._offsets @ effects).reshape(cross.shape)
            cross *= varies

            # The scatter left within tiles is known only in total. If the levels explained little, it keeps its shape.
            within = xp.maximum(left * varies - counts @ xp.square(means), 0)
            before = sums.scatter[:, genes].sum(axis=0)
            left_within[genes] = xp.minimum(within / xp.maximum(before, 1e-30), 1)
            kept = xp.square(left_within[genes])
            adjusted.mean[:, genes] = means
            adjusted.scatter[:, genes] = sums.scatter[:, genes] * kept + evenly[:, None] * (
                within - kept * before
            ).clip(0, None)

        with self._blas():
            self._backend.sweep(adjust, width, 8 * n_tiles)
        return Removal(adjusted, overall, total / n_cells, inputs, all_effects, left_within)

    def prepare_slopes(self, sums: Sums, removal: Removal, genes: Array) -> None:
        """Change the adjusted sums: fit the effects of these columns again, beside the places.

        Counts are noisier where they are higher, and a slope must stand out from the noise at its own place. So no
        tile keeps less than its part of the scatter that is left. Nor can x − b scatter less than by the difference of
        the deviations of x and b. Where a gene is nearly absent, that is all its noise. Nor can it scatter less than
        the regressors explain of it, or a window's fit would seem to leave no noise.
        """
        xp, adjusted = self._backend.xp, removal.adjusted

        def refit(some: slice) -> None:
            change = (self._solvers[1] - self._solvers[0]) @ xp.take(removal.inputs, genes[some], axis=1)
            removal.effects[:, genes[some]] += change
            adjusted.mean[:, genes[some]] -= self._shares @ change
            adjusted.cross[:, :, genes[some]] -= (self._offsets @ change).reshape(*adjusted.cross.shape[:2], -1)

        def raise_scatter(some: slice) -> None:
            effects, of_x, scatter = removal.effects[:, some], sums.scatter[:, some], adjusted.scatter[:, some]
            of_b = xp.maximum(self._shares @ xp.square(effects) - xp.square(self._shares @ effects), 0)
            least = xp.square(xp.sqrt(of_x) - xp.sqrt(of_b * self._counts[:, None]))
            least = xp.maximum(least, xp.square(self._whitening @ adjusted.cross[:, :, some]).sum(axis=1))
            xp.maximum(scatter, xp.maximum(least, of_x * removal.left_within[some]), out=scatter)

        with self._blas():
            self._backend.sweep(refit, len(genes), 32 * len(self._shares))
            self._backend.sweep(raise_scatter, sums.mean.shape[1], 8 * len(self._offsets))

    def is_present(self, n_expressing: Array, genes: Array) -> Array:
        """Tiles × `genes`. Where a gene is absent, x − b still varies, and that is no slope of the gene."""
        xp, starts = self._backend.xp, self._region_starts
        sizes, in_tile = np.diff(starts), xp.take(n_expressing, genes, axis=1) > 0
        # Row i holds each region's i-th tile, or its last. NumPy's running sums down columns take far longer.
        members = move(np.minimum(starts[:-1] + np.arange(sizes.max())[:, None], starts[1:] - 1), xp)
        in_region = reduce(operator.or_, (in_tile[tiles] for tiles in members))
        return in_region[move(np.arange(len(sizes)).repeat(sizes), xp)]


def _whitening(moments: np.ndarray) -> np.ndarray:
    """Per tile: the matrix that turns Σ x z into terms whose squares add up to the scatter that z explains."""
    scatter = moments[:, 1:, 1:] - moments[:, 1:, :1] * moments[:, :1, 1:] / moments[:, :1, :1]
    # The ridge is for tiles with fewer cells than regressors, and for regressors that are constant in a tile.
    ridge = np.eye(scatter.shape[1]) * (1e-3 * scatter + 1e-8 * moments[:, :1, :1])
    return np.linalg.inv(np.linalg.cholesky(scatter + ridge))
