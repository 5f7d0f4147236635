"""Each gene's level in each group of cells, which is all that markers need of X."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._arrays import move, to_host, to_host_together
from .._data import Matrix
from .._kernels import Backend
from .._kernels.interface import Members
from .._sums import Groups, Sums, sum_groups


class Levels(NamedTuple):
    """On the host."""

    n_cells: np.ndarray  # groups
    n_expressing: np.ndarray  # groups × genes: the cells in which x is not 0
    mean: np.ndarray  # groups × genes
    scatter: np.ndarray  # groups × genes: Σ (x − mean)²

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Those of the same groups, with their genes side by side."""
        n_cells, *per_gene = zip(*parts, strict=True)
        return cls(n_cells[0], *(np.concatenate(part, axis=1) for part in per_gene))

    def of_genes(self, genes: np.ndarray | slice) -> Self:
        return type(self)(self.n_cells, *(part[:, genes] for part in self[1:]))


def measure_levels(matrix: Matrix, labels: np.ndarray, n_groups: int, progress: bool | None) -> Levels:
    """One pass over X. Cells with the label -1 are left out."""
    xp = matrix.backend.xp
    groups = Groups(move(labels, xp, np.int32), n_groups, xp.zeros((len(labels), 0), np.float32))
    (sums,) = sum_groups(matrix, [groups], progress)
    levels = Levels._make(to_host_together(sums.n_cells, sums.n_expressing, sums.mean, sums.scatter))
    return levels.of_genes(slice(matrix.n_genes))


def pool_levels(sums: Sums, n_cells: np.ndarray, pools: np.ndarray, n_genes: int, backend: Backend) -> Levels:
    """The levels in larger groups, without X. `n_cells` and `pools` are per group of `sums`, and on the host."""
    order = np.argsort(pools, kind="stable")
    starts = np.searchsorted(pools[order], np.arange(pools.max() + 2))
    members = Members(*(move(part, backend.xp, np.int64) for part in (order, starts)))
    n_expressing, mean, scatter = to_host(backend.pool_sums(sums, members))[:, :, :n_genes]
    per_gene = n_expressing.astype(np.int32), mean.astype(sums.mean.dtype), scatter.astype(np.float32)
    return Levels(np.bincount(pools, n_cells), *per_gene)
