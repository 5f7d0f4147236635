"""One way to slice every container."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from .arrays import is_sparse, namespace, on_device, to_host
from .block import Block, float_type

BLOCK_VALUES = 2**24
"""Values in a block that must be copied or read: a few hundred megabytes with its conversions."""


class Matrix:
    """Cells × genes: dense or sparse, on the host or the device, in memory, on disk or in Dask."""

    def __init__(self, container: Any, name: str = "X") -> None:
        if not hasattr(container, "dtype"):
            container = np.asarray(container)  # Lists and data frames.
        if is_sparse(container) and container.format not in ("csr", "csc"):
            container = container.tocsr()
        if len(container.shape) != 2 or 0 in container.shape:
            raise ValueError(f"{name} must be a matrix of cells × features, but its shape is {container.shape}.")
        if np.dtype(container.dtype).kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {container.dtype}. Drop any text columns.")
        self.container, self.name = container, name
        self.n_cells, self.n_genes = map(int, container.shape)

    @cached_property
    def _whole(self) -> Block | None:
        """The matrix as a block, if that takes no copy."""
        container = self.container
        in_memory = isinstance(container, np.ndarray) or on_device(container)
        return Block.of(container) if is_sparse(container) or (in_memory and container.flags.c_contiguous) else None

    def resident(self, xp: ModuleType) -> Block | None:
        """The matrix as a block, if kernels in `xp` can read it where it lies."""
        whole = self._whole
        if whole is None or namespace(whole.values) is not xp:
            return None
        return whole if whole.values.dtype == float_type(whole.values.dtype) else None

    @property
    def by_gene(self) -> bool:
        return getattr(self.container, "format", None) == "csc"

    def blocks(self) -> Iterator[Block]:
        """All values once, in the order in which they are stored: blocks of cells, or of genes if `by_gene`."""
        if (whole := self._whole) is not None:
            indptr = whole.indptr
            xp = namespace(indptr)
            cuts = to_host(xp.searchsorted(indptr, xp.arange(BLOCK_VALUES, int(indptr[-1]), BLOCK_VALUES)))
            for start, stop in pairwise(np.unique([0, *cuts, whole.n_lines]).tolist()):
                yield whole.lines(start, stop)
        elif self.by_gene:
            for genes in _spans(self.n_genes, self.n_cells):
                yield Block.of(_realised(self.container[:, genes]), first_gene=genes.start)
        else:
            yield from self.cell_blocks()

    def cell_blocks(self) -> Iterator[Block]:
        """Blocks of whole cells."""
        if self._whole is not None and not self.by_gene:
            yield from self.blocks()
            return
        for cells in _spans(self.n_cells, self._density * self.n_genes):
            yield Block.of(_realised(self.container[cells]), first_cell=cells.start)

    def gene_blocks(self, genes: np.ndarray) -> Iterator[Block]:
        """Blocks of all cells for these ascending genes. `first_gene` is a position in `genes`."""
        for span in _spans(len(genes), self._density * self.n_cells):
            chosen = genes[span]
            unbroken = chosen[-1] - chosen[0] == len(chosen) - 1
            columns = slice(int(chosen[0]), int(chosen[-1]) + 1) if unbroken else chosen
            yield Block.of(_realised(self.container[:, columns]), first_gene=span.start)

    def take_cells(self, cells: np.ndarray) -> Block:
        """The rows of these ascending, distinct cells."""
        return Block.of(_realised(self.container[cells]))

    @property
    def _density(self) -> float:
        return 1.0 if self._whole is None else len(self._whole.values) / (self.n_cells * self.n_genes)


def _spans(n_lines: int, values_per_line: float) -> Iterator[slice]:
    step = max(1, int(BLOCK_VALUES / max(1, values_per_line)))
    return (slice(start, min(start + step, n_lines)) for start in range(0, n_lines, step))


def _realised(part: Any) -> Any:
    return part.compute() if hasattr(part, "compute") else part
