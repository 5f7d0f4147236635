"""A matrix as blocks that are safe for a backend's kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..blocks import Array, Block, Matrix, move
from .interface import Backend

LARGEST_VALUE = 1e12
"""Sums of squares stay well inside float32 up to here."""


@dataclass
class Source:
    """Every block that this yields is checked, tidy and on the backend's device. The matrix is never altered."""

    matrix: Matrix
    backend: Backend

    @cached_property
    def _whole(self) -> Block | None:
        """The matrix itself, if it needs no copy."""
        whole = self.matrix.resident(self.backend.xp)
        if whole is None:
            return None
        whole = whole.to(self.backend.xp)
        return whole if self._is_tidy(whole) else None

    def blocks(self) -> Iterator[Block]:
        """All values once, in blocks of whole cells or of whole genes."""
        return self._whole_or(self.matrix.blocks())

    def cell_blocks(self) -> Iterator[Block]:
        return self._whole_or(self.matrix.cell_blocks())

    def gene_blocks(self, genes: np.ndarray) -> Iterator[tuple[Block, Array, np.ndarray]]:
        """Blocks of all cells, each with the columns in it that hold some of the ascending `genes`, and those genes."""
        xp = self.backend.xp
        if self._whole is not None:
            yield self._whole, move(genes, xp, np.int64), genes
            return
        for block in map(self.load, self.matrix.gene_blocks(genes)):
            yield block, xp.arange(block.n_genes, dtype=np.int64), genes[block.first_gene :][: block.n_genes]

    def dense_rows(self, genes: np.ndarray) -> Iterator[Array]:
        """All cells in order, some at a time, as cells × the ascending `genes`."""
        columns = move(genes, self.backend.xp, np.int64)
        step = max(1, self.backend.WORKSPACE_BYTES // (8 * len(genes)))
        for block in self.cell_blocks():
            for start in range(0, block.n_cells, step):
                yield self.backend.densify(block.lines(start, start + step), columns)[:, : len(genes)]

    def load(self, block: Block) -> Block:
        loaded = block.to(self.backend.xp)
        return loaded if self._is_tidy(loaded) else loaded.tidied().to(self.backend.xp)

    def _whole_or(self, blocks: Iterator[Block]) -> Iterator[Block]:
        return map(self.load, blocks) if self._whole is None else iter([self._whole])

    def _is_tidy(self, block: Block) -> bool:
        found, name = self.backend.inspect(block), self.matrix.name
        if not found.in_range:
            raise ValueError(
                f"{name} is a damaged sparse matrix: some of its indices are out of range for its shape. "
                "Build or load it anew."
            )
        if not np.isfinite(found.largest):
            raise ValueError(
                f"{name} holds NaN or infinity. Drop or fill those values; a logarithm of 0, or scaling a "
                "constant gene, is the usual cause."
            )
        if found.largest > LARGEST_VALUE:
            raise ValueError(
                f"{name} holds values as large as {found.largest:.3g}, and the limit is {LARGEST_VALUE:.0e}. "
                "Scale them down, or take their logarithm."
            )
        return found.ordered and not block.by_gene
