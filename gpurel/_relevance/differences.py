"""The paper's method (Eq. 2) and destiny's variant of it: medians of difference quotients over the neighbours."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._arrays import Array, move, slices
from .._data import Matrix, gene_blocks, value_blocks
from .._kernels.block import Block
from .._kernels.interface import N_WAVES, Neighborhoods, Ranks, Waves
from .._progress import progress_bar


@dataclass
class Paper:
    """An `Estimator` that reads X again for every request."""

    matrix: Matrix
    neighborhoods: Neighborhoods
    unit: float
    n_dense: int
    """How many genes are made dense at a time."""
    progress: bool | None

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        backend = self.matrix.backend
        with progress_bar("Ranking genes", len(genes), self.progress) as bar:
            for block, columns, some in gene_blocks(self.matrix, genes):
                if self._ranks_in_place(block, some):
                    self._rank_stored_values(block, some, weights, ranks, bar)
                    continue
                for part in slices(len(some), self.n_dense):
                    # Unnamed, so that one part's arrays are gone before the next's are made.
                    backend.rank_dense(
                        self._estimate(backend.densify(block, columns[part]), None),
                        move(some[part], backend.xp),
                        weights,
                        ranks,
                    )
                    bar.update(len(some[part]))

    def derivatives(self, genes: np.ndarray, cells: Array) -> Array:
        backend, done = self.matrix.backend, 0
        out = backend.xp.empty((len(cells), len(genes), len(self.neighborhoods.coords)), np.float32)
        for block, columns, some in gene_blocks(self.matrix, genes):
            for part in slices(len(some), self.n_dense):
                found = self._estimate(backend.densify(block, columns[part]), cells)[:, :, : len(some[part])]
                out[:, done : done + found.shape[2]] = found.transpose(0, 2, 1)
                done += found.shape[2]
        return out

    def _ranks_in_place(self, block: Block, genes: np.ndarray) -> bool:
        """Whether the block is sparse, and its columns are just these genes, numbered without a gap."""
        return block.indices is not None and len(genes) == block.n_genes == genes[-1] - genes[0] + 1

    def _rank_stored_values(self, block: Block, genes: np.ndarray, weights: Array, ranks: Ranks, bar: Any) -> None:
        backend, cells = self.matrix.backend, self.neighborhoods.cells
        for part in slices(len(cells), backend.WORKSPACE_BYTES * len(cells) // max(1, len(block.values))):
            neighborhoods = self.neighborhoods._replace(cells=cells[part])
            backend.rank_sparse_medians(block, int(genes[0]), neighborhoods, weights, ranks)
            bar.update(len(genes) * len(neighborhoods.cells) / len(cells))

    def _estimate(self, dense: Array, cells: Array | None) -> Array:
        """Cells × dims × padded genes, for these cells or all."""
        return self._medians(dense, cells, None)

    def _medians(self, dense: Array, cells: Array | None, stand_in: float | None) -> Array:
        backend = self.matrix.backend
        neighborhoods = (
            self.neighborhoods if cells is None else self.neighborhoods._replace(cells=move(cells, backend.xp))
        )
        return backend.medians(dense, neighborhoods, stand_in, cells is None)


@dataclass
class Destiny(Paper):
    """Zeros have a stand-in, and each dimension's derivatives may be smoothed along it."""

    smooth: bool
    varies: np.ndarray

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        # The stand-in gives a gene that is zero everywhere a tiny derivative, which must earn no rank.
        genes = genes[self.varies[genes]]
        if len(genes):
            super().rank(genes, weights, ranks)

    def _ranks_in_place(self, block: Block, genes: np.ndarray) -> bool:
        return False

    def _estimate(self, dense: Array, cells: Array | None) -> Array:
        if not self.smooth:
            return self._medians(dense, cells, self._stand_in)
        smoothed = self.matrix.backend.smooth(self._medians(dense, None, self._stand_in), self._orders, self._window)
        return smoothed if cells is None else smoothed[cells]

    @cached_property
    def _stand_in(self) -> float:
        """The lowest non-zero value of X, over the number of its zeros."""
        backend, matrix = self.matrix.backend, self.matrix

        def scan(values: Array, part: slice) -> tuple[float, int]:
            is_zero = values[part] == 0
            return float(backend.xp.where(is_zero, np.inf, values[part]).min()), int(backend.xp.count_nonzero(~is_zero))

        lowest, n_zeros = np.inf, matrix.n_cells * matrix.n_genes
        for block in value_blocks(matrix):
            for low, n_others in backend.sweep(partial(scan, block.values), len(block.values), 8):
                lowest, n_zeros = min(lowest, low), n_zeros - n_others
        return lowest / n_zeros if n_zeros and np.isfinite(lowest) else 0.0

    @cached_property
    def _orders(self) -> Array:
        xp = self.matrix.backend.xp
        return xp.stack([xp.argsort(along, kind="stable") for along in self.neighborhoods.coords])

    @cached_property
    def _window(self) -> Waves:
        """A Gaussian is the mean of cos(ωt) over a normal ω, so Gauss-Hermite quadrature turns it into a few waves."""
        n_cells = self.neighborhoods.coords.shape[1]
        width = max(1, n_cells // 10)
        first, last, sharpness = -(width // 2), (width - 1) // 2, 2.5 / (width / 2)
        nodes, weights = np.polynomial.hermite_e.hermegauss(2 * N_WAVES)
        reached = np.append(0, np.cumsum(np.exp(-0.5 * (sharpness * np.arange(first, last + 1)) ** 2)))
        starts = np.arange(n_cells) + first
        totals = reached[np.minimum(n_cells - starts, width)] - reached[np.maximum(-starts, 0)]
        amplitudes = 2 * weights[N_WAVES:] / weights.sum()
        return Waves(first, last, sharpness * nodes[N_WAVES:], amplitudes, move(totals, self.matrix.backend.xp))
