"""A rectangle of a matrix, as the flat arrays that kernels take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from types import ModuleType
from typing import Any, Self

import numpy as np

from .._arrays import Array, is_sparse, move, namespace, sparse_namespace, to_host_together


def float_type(dtype: Any) -> np.dtype:
    """The type in which kernels read values: float32, unless that would round them."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def check_indptr(indptr: Array, n_lines: int, n_stored: int, name: str) -> tuple[Array, int]:
    """An `indptr` as int64, and how many of the `n_stored` values it covers."""
    from . import backend_of  # The backends import this module.

    indptr, n_covered = backend_of(indptr).widen_indptr(indptr) if len(indptr) == n_lines + 1 else (indptr, None)
    if n_covered is None or n_covered > n_stored:
        raise damaged(name, "its `indptr` does not fit its values")
    return indptr, n_covered


def damaged(name: str, cause: str = "some of its indices are out of range for its shape") -> ValueError:
    return ValueError(f"{name} is a damaged sparse matrix: {cause}. Build or load it anew.")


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
        n_lines, line_length = (n_genes, n_cells) if by_gene else (n_cells, n_genes)
        indptr, n_covered = check_indptr(matrix.indptr, n_lines, min(len(matrix.data), len(matrix.indices)), name)
        stored = slice(n_covered)
        return cls(matrix.data[stored], matrix.indices[stored], indptr, line_length, by_gene, first_cell, first_gene)

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> Self:
        """The lines of these blocks, one after the other."""
        blocks = cls._of_one_kind(blocks)
        first, xp = blocks[0], namespace(blocks[0].values)
        if len(blocks) == 1:
            return first
        ends = accumulate(len(block.values) for block in blocks)
        later = (block.indptr[1:] + end for block, end in zip(blocks[1:], ends, strict=False))
        return replace(
            first,
            values=xp.concatenate([block.values for block in blocks]),
            indices=None if first.indices is None else xp.concatenate([block.indices for block in blocks]),
            indptr=xp.concatenate([first.indptr, *later]),
        )

    @classmethod
    def join(cls, blocks: Sequence[Self], name: str) -> Self:
        """Blocks of the same lines, side by side."""
        blocks = cls._of_one_kind(blocks)
        first = blocks[0]
        if len(blocks) == 1:
            return first
        library = namespace(first.values) if first.indices is None else sparse_namespace(first.values)
        joined = library.hstack([block.checked(name)._by_line() for block in blocks])
        return first._with_lines(joined if first.indices is None else joined.tocsr())

    @classmethod
    def _of_one_kind(cls, blocks: Sequence[Self]) -> Sequence[Self]:
        """These blocks, all sparse if any is. A Dask array may have chunks of both kinds."""
        if all(block.indices is None for block in blocks):
            return blocks
        return [block.sparse() for block in blocks]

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
        stored = slice(*map(int, to_host_together(indptr[0], indptr[-1])))
        return replace(
            self,
            values=self.values[stored],
            indices=None if self.indices is None else self.indices[stored],
            indptr=indptr - stored.start,
            first_cell=self.first_cell + (0 if self.by_gene else start),
            first_gene=self.first_gene + (start if self.by_gene else 0),
        )

    def head(self, n_lines: int) -> Self:
        """The first lines, on the host. A device sends values on a guess, so that it is waited for only once."""
        guess = slice(2 * n_lines * len(self.values) // self.n_lines)
        parts = {"values": self.values[guess], "indptr": self.indptr[: n_lines + 1]}
        parts |= {} if self.indices is None else {"indices": self.indices[guess]}
        sent = replace(self, **dict(zip(parts, to_host_together(*parts.values()), strict=True)))  # type: ignore[arg-type]
        return (sent if sent.indptr[-1] <= len(sent.values) else self).lines(0, n_lines).to(np)

    def starting_at(self, first_line: int) -> Self:
        return replace(self, first_gene=first_line) if self.by_gene else replace(self, first_cell=first_line)

    @property
    def cells(self) -> slice:
        return slice(self.first_cell, self.first_cell + self.n_cells)

    def flipped(self) -> Self:
        """The same lines, with cells and genes in each other's roles."""
        return replace(self, by_gene=not self.by_gene, first_cell=self.first_gene, first_gene=self.first_cell)

    def take_lines(self, lines: np.ndarray) -> Self:
        """A copy of these lines."""
        return self._with_lines(self._by_line()[move(lines, namespace(self.values))]).starting_at(0)

    def take_positions(self, positions: np.ndarray) -> Self:
        """These positions along each line of a `checked` block."""
        xp, first = namespace(self.values), int(positions[0])
        if (np.diff(positions) == 1).all():
            return self._with_lines(self._by_line()[:, first : first + len(positions)])
        rows, chosen = self._by_line(), move(positions, xp)
        return self._with_lines(xp.take(rows, chosen, axis=1) if self.indices is None else rows[:, chosen])

    def matrix(self) -> Any:
        """Cells × genes, dense or sparse, on the same memory where it can be."""
        return self._by_line().T if self.by_gene else self._by_line()

    def checked(self, name: str) -> Self:
        """Refuse indices that are out of range: SciPy and CuPy would write to where they point."""
        indices = self.indices
        if indices is not None and len(indices) and (indices.min() < 0 or indices.max() >= self.line_length):
            raise damaged(name)
        return self

    def to(self, xp: ModuleType, kept_types: Sequence[type] = ()) -> Self:
        """The same block in `xp`, with float32 or float64 values unless they are of one of the `kept_types`."""
        dtype = self.values.dtype
        return replace(
            self,
            values=move(self.values, xp, dtype if dtype in kept_types else float_type(dtype)),
            indices=None if self.indices is None else move(self.indices, xp, self._index_type),
            indptr=move(self.indptr, xp),
        )

    def summed(self) -> Self:
        """A `checked` block with sorted indices and duplicates summed, copied only if it must be."""
        if self.indices is None or (rows := self._by_line()).has_canonical_format:
            return self
        rows = rows.copy()
        rows.sum_duplicates()
        return self._with_lines(rows)

    def tidied(self) -> Self:
        """A `checked` block with a line per cell, sorted indices and duplicates summed."""
        if not self.by_gene:
            return self.summed()
        rows = self.matrix() if self.indices is None else self.matrix().tocsr()
        return self.of(rows, self.first_cell, self.first_gene).summed()

    def sparse(self) -> Self:
        if self.indices is not None:
            return self
        rows = self._by_line().astype(float_type(self.values.dtype), copy=False)
        return self._with_lines(sparse_namespace(rows).csr_matrix(rows))

    @property
    def _index_type(self) -> type[np.signedinteger]:
        narrow = self.indices is not None and np.can_cast(self.indices.dtype, np.int32)
        return np.int32 if narrow else np.int64

    def _by_line(self) -> Any:
        """Lines × positions, dense or CSR."""
        shape = self.n_lines, self.line_length
        if self.indices is None:
            return self.values.reshape(shape)
        index_type = self._index_type if max(len(self.values), *shape) < 2**31 else np.int64
        values = self.values.astype(float_type(self.values.dtype), copy=False)
        # SciPy's constructor would copy arrays that are views.
        rows = sparse_namespace(values).csr_matrix(shape, dtype=values.dtype)
        rows.data, rows.indices = values, self.indices.astype(index_type, copy=False)
        rows.indptr = self.indptr.astype(index_type, copy=False)
        return rows

    def _with_lines(self, rows: Any) -> Self:
        return replace(self.of(rows, self.first_cell, self.first_gene), by_gene=self.by_gene)
