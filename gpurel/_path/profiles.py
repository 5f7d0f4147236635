"""The genes' values along a path: a few rows of X, or the means of many."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .._arrays import Array, move, to_host
from .._data import Matrix, cell_blocks, take_cells
from .._kernels import Backend
from .._kernels.block import Block
from .._kernels.interface import GENE_PADDING, padded
from .._kernels.threads import kernel_threads
from .._sums import Groups, Sums, merge_sums, sum_groups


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


def of_cells(matrix: Matrix, cells: Array) -> Profiles:
    """The profiles that have one cell at each point."""
    distinct, row_of_point = np.unique(to_host(cells), return_inverse=True)
    # Starting a pool of threads costs more than the kernels do on a path's few rows.
    with kernel_threads(1):
        rows = take_cells(matrix, distinct)
    return Profiles(rows, move(row_of_point, matrix.backend.xp), matrix.backend)


def of_groups(matrix: Matrix, cells: Array, points: Array, n_points: int) -> Profiles:
    """The profiles that average, at each point, the `cells` that are paired with it in `points`."""
    backend, xp = matrix.backend, matrix.backend.xp

    def sums_of(block: Block) -> Sums:
        groups = Groups(points[block.cells], n_points, xp.zeros((block.n_cells, 0), np.float32))
        return sum_groups(Matrix.of(block.matrix(), False, matrix.backend_name), [groups])[0]

    # Only these rows are read. A cell may be listed for several points.
    means = reduce(merge_sums, map(sums_of, cell_blocks(matrix, to_host(cells.astype(np.int32))))).mean[
        :, : matrix.n_genes
    ]
    low, high = means.min(axis=0), means.max(axis=0)
    # The means of a constant differ by rounding, which must not be scored.
    constant = xp.flatnonzero(high - low < 4 * np.finfo(means.dtype).eps * xp.abs(high))
    means[:, constant] = high[constant]
    return Profiles(Block.of(means), xp.arange(n_points), backend)
