"""Covariates beside the place: which of them can be told from it, and the additive fit of a label with many levels.

A covariate's effect shows only in how cells differ within a region. A combination of covariates that hardly varies
there, such as an unintegrated batch, is the place under another name. It is dropped, so its variance stays with the
embedding.
"""

import numpy as np

from .._arrays import Array, move, namespace, to_host
from .._messages import say
from .._sums import Covariates, Groups, Sums
from .tiles import Tiles

_REGION_CELLS = 8
_LEAST_WITHIN = 0.05
"""Of a covariate's variance, what must lie within regions."""
_ABSENT_IN = 30
"""A gene is absent from a region of this many cells if none of them expresses it."""


def separable_columns(covariates: Covariates, tiles: Tiles) -> np.ndarray:
    """Cells × the combinations of `covariates.columns` that can be told from place, uncorrelated, float32."""
    if not covariates.names:
        return covariates.columns
    labels = to_host(tiles.labels)
    columns, labels = covariates.columns[labels >= 0].astype(np.float64), labels[labels >= 0]
    by_tile = np.column_stack([np.bincount(labels, column, tiles.n_tiles) for column in columns.T])
    design = _Design(columns.T @ columns, by_tile, np.bincount(labels, minlength=tiles.n_tiles), tiles)
    kept, dropped = design.directions()
    if dropped.size:
        _say_inseparable(covariates.names[np.abs(design.covariance(np.inf) @ dropped).max(axis=1).argmax()])
    return covariates.columns @ kept.astype(np.float32)


def _say_inseparable(name: str) -> None:
    say(
        f"The covariate {name} cannot be told from place, wholly or in part: its values do not mix on the embedding. "
        "That variance is left with the embedding."
    )


class _Design:
    """Per-cell variables u, given as Σ u uᵀ and as each tile's Σ u."""

    def __init__(self, products: np.ndarray, by_tile: np.ndarray, counts: np.ndarray, tiles: Tiles) -> None:
        self._products, self._by_tile, self._counts, self._tiles = products, by_tile, counts, tiles

    def at_region_means(self, region_cells: float) -> np.ndarray:
        """Each tile's Σ u, if every cell had the mean of its region."""
        starts = self._tiles.region_starts(region_cells)
        means = np.add.reduceat(self._by_tile, starts[:-1]) / np.add.reduceat(self._counts, starts[:-1])[:, None]
        return means.repeat(np.diff(starts), axis=0) * self._counts[:, None]

    def scatter(self, region_cells: float) -> np.ndarray:
        """Of u about the regions' means."""
        return self._products - self._by_tile.T @ (self.at_region_means(region_cells) / self._counts[:, None])

    def covariance(self, region_cells: float) -> np.ndarray:
        n_regions = len(self._tiles.region_starts(region_cells)) - 1
        return self.scatter(region_cells) / max(self._counts.sum() - n_regions, 1)

    def directions(self, size: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Combinations of the first `size` variables, as columns: those that vary within regions, and the others."""
        within_sections, within_regions = (self.covariance(n)[:size, :size] for n in (np.inf, _REGION_CELLS))
        variances, axes = np.linalg.eigh(within_sections)
        whitening = axes[:, variances > 1e-8] / np.sqrt(variances[variances > 1e-8])
        shares, axes = np.linalg.eigh(whitening.T @ within_regions @ whitening)
        return whitening @ axes[:, shares >= _LEAST_WITHIN], whitening @ axes[:, shares < _LEAST_WITHIN]


class LevelFit:
    """Takes an effect b for each level, such as a donor, out of the tiles' sums: they become those of x − b.

    The normal equations of x = place + b + other covariates need only the tiles' sums, the levels' sums, and how many
    cells of each level lie in each tile (Searle 1971, chapter 7). The test's null has no places, so b is first fitted
    without them. That b holds part of any true pattern, so genes that show one are fitted again with a mean for each
    region.
    """

    def __init__(self, covariates: Covariates, tiles: Tiles, groups: Groups, n_detected: Array) -> None:
        xp, n_levels, n_dims = namespace(tiles.labels), covariates.n_levels, tiles.positions.shape[1]
        labels = to_host(tiles.labels)
        assert covariates.levels is not None
        places = (labels * np.int64(n_levels) + covariates.levels)[labels >= 0]
        regressors = to_host(groups.all_regressors(n_detected))[labels >= 0]
        size, shape = tiles.n_tiles * n_levels, (tiles.n_tiles, n_levels)
        table = np.bincount(places, minlength=size).reshape(shape).astype(np.float64)
        totals = np.stack([np.bincount(places, z, size).reshape(shape) for z in regressors.T], axis=1)
        counts, others = table.sum(axis=1), regressors[:, n_dims:].astype(np.float64)

        mixed, by_tile = totals[:, n_dims:].sum(axis=0), np.hstack([table, totals[:, n_dims:].sum(axis=2)])
        products = np.block([[np.diag(table.sum(axis=0)), mixed.T], [mixed, others.T @ others]])
        design = _Design(products, by_tile, counts, tiles)
        kept, dropped = design.directions(n_levels)
        if dropped.size:
            _say_inseparable(covariates.levels_name)
        basis = np.block(
            [[kept, np.zeros((n_levels, len(mixed)))], [np.zeros((len(mixed), kept.shape[1])), np.eye(len(mixed))]]
        )

        def solver(region_cells: float) -> tuple[Array, Array]:
            """b = the first × (the levels' totals, the tiles' cross products) + the second × the tiles' means."""
            inverse = (
                basis[:n_levels] @ np.linalg.pinv(basis.T @ design.scatter(region_cells) @ basis, 1e-9, True) @ basis.T
            )
            on_means = np.hstack([0 * table, by_tile[:, n_levels:]]) - design.at_region_means(region_cells)
            return move(inverse, xp, np.float32), move(inverse @ on_means.T, xp, np.float32)

        shares = table / counts[:, None]
        self._without_places, self._with_places = solver(np.inf), solver(_REGION_CELLS)
        self._shares = move(shares, xp, np.float32)
        self._offsets = move((totals - shares[:, None] * totals.sum(axis=2, keepdims=True)), xp, np.float32)
        self._counts, self._level_counts = (move(part, xp, np.float32) for part in (counts, table.sum(axis=0)))
        self._n_dims, self._region_starts = n_dims, tiles.region_starts(_ABSENT_IN)

    def remove(self, sums: Sums, by_level: Sums) -> tuple[Sums, Array, Array]:
        """The adjusted sums, which take over `sums.cross`; and each gene's mean and variance before."""
        xp, counts, level_counts = namespace(sums.mean), self._counts, self._level_counts
        n_cells = counts.sum()
        overall = (by_level.mean * level_counts[:, None]).sum(axis=0, dtype=np.float64) / n_cells
        means, level_means = (
            (part.mean - overall.astype(part.mean.dtype)).astype(np.float32) for part in (sums, by_level)
        )
        total = by_level.scatter.sum(axis=0) + level_counts @ xp.square(level_means)

        given = xp.concatenate([level_means * level_counts[:, None], sums.cross[:, self._n_dims :].sum(axis=0)])
        effects = self._without_places[0] @ given + self._without_places[1] @ means
        self._remaining = given, means, effects
        means = means - self._shares @ effects
        sums.cross[...] -= (self._offsets.reshape(-1, len(effects)) @ effects).reshape(sums.cross.shape)

        # The scatter left within tiles is known only in total. If the levels explained little, it keeps its shape.
        left = by_level.scatter.sum(axis=0) + level_counts @ xp.square(level_means - effects)
        within, before = xp.maximum(left - counts @ xp.square(means), 0), sums.scatter.sum(axis=0)
        kept = xp.square(xp.minimum(within / xp.maximum(before, 1e-30), 1))
        evenly = (counts - 1) / xp.maximum((counts - 1).sum(), 1)
        scatter = sums.scatter * kept + evenly[:, None] * (within - kept * before).clip(0, None)

        varies = (left > 1e-4 * total).astype(np.float32)  # Of a gene that the levels set, only rounding is left.
        for part in (means, scatter, sums.cross):
            part *= varies
        return sums._replace(mean=means.astype(sums.mean.dtype), scatter=scatter), overall, total / n_cells

    def refit(self, adjusted: Sums, genes: Array) -> None:
        """For these columns of what `remove` gave last, fit the effects again beside the places."""
        given, means, effects = (part[:, genes] for part in self._remaining)
        change = self._with_places[0] @ given + self._with_places[1] @ means - effects
        adjusted.mean[:, genes] -= self._shares @ change
        adjusted.cross[:, :, genes] -= (self._offsets.reshape(-1, len(change)) @ change).reshape(
            *adjusted.cross.shape[:2], -1
        )

    def is_present(self, n_expressing: Array) -> Array:
        """Tiles × genes. Where a gene is absent, x − b still varies, and the slope of that is no slope of the gene."""
        xp, starts = namespace(n_expressing), self._region_starts
        running = xp.concatenate(
            [xp.zeros((1, n_expressing.shape[1]), np.int32), xp.cumsum((n_expressing > 0).astype(np.int32), axis=0)]
        )
        first, last = (move(edge.repeat(np.diff(starts)), xp) for edge in (starts[:-1], starts[1:]))
        return running[last] > running[first]
