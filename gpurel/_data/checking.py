"""Refusing what no kernel may see."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._arrays import namespace, to_host
from .._kernels import Backend
from .._kernels.block import Block, damaged
from .._kernels.interface import CellStats
from .counts import negative_counts

LARGEST_VALUE = 1e12
"""Sums of squares stay well inside float32 up to here."""


@dataclass(frozen=True, eq=False)
class Checker:
    """Checks the blocks of one matrix. It holds no values, so that it can travel to where they are."""

    name: str
    gene_names: np.ndarray
    """Of every column, for messages."""
    genes: np.ndarray | None = None
    """The columns whose values matter; None for all."""
    expects_counts: bool = False

    def of_columns(self, columns: np.ndarray | None) -> Self:
        """For blocks that hold these columns alone, with their final values."""
        names = self.gene_names if columns is None else self.gene_names[columns]
        return replace(self, gene_names=names, genes=None, expects_counts=False)

    def __call__(self, block: Block, backend: Backend) -> tuple[Block, CellStats]:
        """The block as the backend's `add_sums` needs it, copied only if it must be, and its cells' statistics."""
        if block.indices is None and len(block.values) != block.n_lines * block.line_length:
            raise ValueError(
                f"{self.name} gave {len(block.values):,} values for a dense block of {block.n_cells:,} cells × "
                f"{block.n_genes:,} genes. Build or load it anew."
            )
        block = block.to(backend.xp, backend.SUMMED_TYPES)
        if block.by_gene and not backend.SUMS_BY_GENE:
            block = block.checked(self.name).tidied().to(backend.xp)
        stats = self.scan(block, backend)
        return self.sorted(block, backend) if stats is None else (block, stats)

    def sorted(self, block: Block, backend: Backend) -> tuple[Block, CellStats]:
        """A copy of a block that `scan` found out of order, with its duplicates summed, and its cells' statistics."""
        block = backend.sort_indices(block)
        while (stats := self.scan(block, backend)) is None:
            block = block.summed().to(backend.xp)
        return block, stats

    def scan(self, block: Block, backend: Backend) -> CellStats | None:
        """Check a block that the backend can read as it is. None means that its indices need sorting first."""
        found = backend.scan(block)
        if not found.in_range:
            raise damaged(self.name)
        if not found.ordered:
            return None
        if not found.largest_total <= LARGEST_VALUE:
            self._refuse_bad_values(block)
        if found.has_negatives and self.expects_counts:
            raise negative_counts(self.name)
        return found.cells

    def _refuse_bad_values(self, block: Block) -> None:
        xp = namespace(block.values)
        places = xp.flatnonzero(~(xp.abs(block.values) <= LARGEST_VALUE))
        if block.by_gene:
            genes = xp.searchsorted(block.indptr, places, side="right") - 1
        else:
            genes = places % block.n_genes if block.indices is None else block.indices[places]
        genes, values = to_host(genes) + block.first_gene, to_host(block.values[places])
        if self.genes is not None and not self.expects_counts:  # A cell's total is over all genes.
            genes, values = (part[np.isin(genes, self.genes)] for part in (genes, values))
        if not len(genes):
            return
        where = f"first in the gene {self.gene_names[genes[:1]].tolist()[0]!r}"
        if np.isfinite(values[0]):
            raise ValueError(
                f"{self.name} holds values as large as {values[0]:.3g}, {where}, and the limit is "
                f"{LARGEST_VALUE:.0e}. Scale them down, or take their logarithm."
            )
        raise ValueError(
            f"{self.name} holds NaN or infinity, {where}. Drop or fill those values; a logarithm of 0, or scaling a "
            "constant gene, is the usual cause."
        )
