"""A rectangle of a matrix, as the flat arrays that kernels take."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Self

import numpy as np

from .arrays import Array, is_sparse, move, namespace, sparse_namespace


def float_type(dtype: Any) -> np.dtype:
    """The type in which kernels read values: float32, unless that would round them."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


@dataclass(frozen=True)
class Block:
    """Line `i` holds `values[indptr[i]:indptr[i + 1]]`, at `indices`, or at every position if there are none.

    A line is a cell, or a gene if `by_gene`. `indptr` is int64.
    """

    values: Array
    indices: Array | None
    indptr: Array
    line_length: int
    by_gene: bool = False
    first_cell: int = 0
    first_gene: int = 0

    @classmethod
    def of(cls, matrix: Any, first_cell: int = 0, first_gene: int = 0, name: str = "X") -> Self:
        """Wrap a dense, CSR or CSC matrix. Only a dense one that is not C-contiguous is copied."""
        xp = namespace(matrix)
        n_cells, n_genes = matrix.shape
        if not is_sparse(matrix):
            indptr = xp.arange(n_cells + 1, dtype=np.int64) * n_genes
            return cls(move(matrix, xp).reshape(-1), None, indptr, n_genes, False, first_cell, first_gene)
        by_gene = matrix.format == "csc"
        indptr = matrix.indptr.astype(np.int64)
        n_stored = min(len(matrix.data), len(matrix.indices))
        n_lines, line_length = (n_genes, n_cells) if by_gene else (n_cells, n_genes)
        if len(indptr) != n_lines + 1 or (indptr[0] != 0) | (indptr[-1] > n_stored) | (indptr[1:] < indptr[:-1]).any():
            raise ValueError(
                f"{name} is a damaged sparse matrix: its `indptr` does not fit its values. Build or load it anew."
            )
        return cls(matrix.data, matrix.indices, indptr, line_length, by_gene, first_cell, first_gene)

    @property
    def n_lines(self) -> int:
        return len(self.indptr) - 1

    @property
    def n_cells(self) -> int:
        return self.line_length if self.by_gene else self.n_lines

    @property
    def n_genes(self) -> int:
        return self.n_lines if self.by_gene else self.line_length

    def lines(self, start: int, stop: int) -> Self:
        """A view of some lines."""
        indptr = self.indptr[start : stop + 1]
        stored = slice(int(indptr[0]), int(indptr[-1]))
        return replace(
            self,
            values=self.values[stored],
            indices=None if self.indices is None else self.indices[stored],
            indptr=indptr - stored.start,
            first_cell=self.first_cell + (0 if self.by_gene else start),
            first_gene=self.first_gene + (start if self.by_gene else 0),
        )

    def to(self, xp: ModuleType) -> Self:
        """The same block in `xp`, with the types that kernels read."""
        return replace(
            self,
            values=move(self.values, xp, float_type(self.values.dtype)),
            indices=None if self.indices is None else move(self.indices, xp),
            indptr=move(self.indptr, xp),
        )

    def tidied(self) -> Self:
        """A copy of a sparse block with a line per cell, sorted indices and duplicates summed."""
        sparse = sparse_namespace(self.values)
        layout = sparse.csc_matrix if self.by_gene else sparse.csr_matrix
        arrays = (self.values.astype(float_type(self.values.dtype), copy=False), self.indices, self.indptr)
        matrix = layout(arrays, shape=(self.n_cells, self.n_genes), copy=not self.by_gene).tocsr()
        matrix.sum_duplicates()
        return self.of(matrix, self.first_cell, self.first_gene)
