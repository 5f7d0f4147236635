"""The genes' values along a path: a few rows of X, or the means of many."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._data import Array, Block, move, to_host
from .._kernels import Backend
from .._kernels.host import kernel_threads
from .._kernels.interface import GENE_PADDING, Groups, Moments, padded
from .._kernels.source import Source


@dataclass(frozen=True)
class Profiles:
    """Points × genes, held as the distinct rows, and sparse where X is."""

    rows: Block
    row_of_point: Array
    backend: Backend

    def dense(self, genes: Array) -> Array:
        """Points × these ascending, distinct genes."""
        return self.backend.densify(self.rows, genes)[self.row_of_point][:, : len(genes)]

    def measure(self, statistics: Callable[[Array], Array], genes: Array = None) -> Array:
        """Statistics × genes, for ascending, distinct `genes` or all.

        `statistics` is given points × some genes in float32, each less its first value so that no offset costs
        precision and a constant is exactly 0. It may overwrite them, and returns a row per statistic. Genes that
        are absent from the path may be skipped, and then get 0.
        """
        xp, backend = self.backend.xp, self.backend
        wanted = self._present() if genes is None else genes

        def of_vectors(vectors: slice) -> Array:
            some = wanted[GENE_PADDING * vectors.start : GENE_PADDING * vectors.stop]
            rows = backend.densify(self.rows, some)
            rows -= rows[self.row_of_point[:1]]
            return statistics(rows.astype(np.float32, copy=False)[self.row_of_point])[:, : len(some)]

        n_vectors, vector_bytes = padded(len(wanted)) // GENE_PADDING, 4 * GENE_PADDING * len(self.row_of_point)
        found = xp.concatenate(backend.sweep(of_vectors, n_vectors, vector_bytes), axis=1)
        if genes is not None:
            return found
        complete = xp.zeros((len(found), self.rows.n_genes), found.dtype)
        complete[:, wanted] = found
        return complete

    def _present(self) -> Array:
        xp = self.backend.xp
        # On a GPU, a batch of a new size needs a new FFT plan, which costs more than the absent genes do.
        if xp is not np or self.rows.indices is None or not len(self.rows.indices):
            return xp.arange(self.rows.n_genes, dtype=np.int64)
        present = xp.zeros(self.rows.n_genes, bool)
        present[self.rows.indices] = True
        return xp.flatnonzero(present)


def of_cells(source: Source, cells: Array) -> Profiles:
    """The profiles that have one cell at each point."""
    distinct, row_of_point = np.unique(to_host(cells), return_inverse=True)
    # Starting a pool of threads costs more than the kernels do on a path's few rows.
    with kernel_threads(1):
        rows = source.load(source.matrix.take_cells(distinct))
    return Profiles(rows, move(row_of_point, source.backend.xp), source.backend)


def of_groups(source: Source, cells: Array, points: Array, n_points: int) -> Profiles:
    """The profiles that average, at each point, the `cells` that are paired with it in `points`."""
    backend, xp, n_genes = source.backend, source.backend.xp, source.matrix.n_genes
    distinct, rows = xp.unique(cells, return_inverse=True)
    # The regression's pass gives means per tile. Here the points are the tiles, and its other sums go unused.
    sums = Moments.zeros(n_points, 1, n_genes, xp)
    seen, centres = xp.zeros(n_points, np.int64), xp.zeros((n_points, 1))
    by_point = xp.lexsort(xp.stack([rows, points]))
    rows, points = rows[by_point].astype(np.int64), points[by_point]
    for block in source.cell_blocks(to_host(distinct)):
        first = block.first_cell
        inside = (rows >= first) & (rows < first + block.n_cells)
        starts = xp.searchsorted(points[inside], xp.arange(n_points + 1)).astype(np.int64)
        places = xp.zeros((1, block.n_cells), np.float32)
        backend.add_moments(block.at(0), Groups(rows[inside] - first, starts), places, centres, seen, sums)
        seen += xp.diff(starts)
    means = sums.mean[:, :n_genes]
    low, high = means.min(axis=0), means.max(axis=0)
    # The means of a constant differ by rounding, which must not be scored.
    constant = xp.flatnonzero(high - low < 1e-12 * xp.abs(high))
    means[:, constant] = high[constant]
    return Profiles(Block.of(means.astype(block.values.dtype)), xp.arange(n_points), backend)
