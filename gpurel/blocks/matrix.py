"""One way to slice every container."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import is_sparse, namespace, on_device, to_host
from .block import Block, float_type
from .cut import Cut, cell_totals, check_counts, check_normalize
from .disk import OnDisk
from .memory import free_memory
from .stores import InMemory, Store, offsets_of, spans

BLOCK_VALUES = 2**24
"""Values in a block that must be copied or read: a few hundred megabytes with its conversions."""
VALUE_BYTES = 48
"""At most, for each value in a block: with its index, its conversions, and its like in the block before."""
_SAMPLE_VALUES = 2**18
_FEW_COLUMNS = 16


class Matrix:
    """Cells × genes: dense or sparse, on the host or the device, in memory, on disk or in Dask.

    `genes` chooses columns, in any order. `normalize` scales each cell's counts over all columns to that total, or
    to the median if it is True, and takes log1p. Both apply as blocks are read: the container is never copied whole.
    Methods that take `room` size their blocks for that many bytes, by default for half of the free memory.
    """

    def __init__(self, container: Any, name: str = "X", *, genes: Any = None, normalize: bool | float = False) -> None:
        if hasattr(container, "obsm"):
            raise TypeError(f"{name} is an AnnData, and this function takes a matrix. Call its namesake in gpurel.tl.")
        if not hasattr(container, "dtype"):
            container = np.asarray(container)  # Lists and data frames.
        if is_sparse(container) and container.format not in ("csr", "csc"):
            container = type(container)(container).tocsr()  # The constructor checks the indices.
        if len(container.shape) != 2 or 0 in container.shape:
            raise ValueError(f"{name} must be a matrix of cells × features, but its shape is {container.shape}.")
        if np.isnan(container.shape).any():
            raise ValueError(f"{name} is a Dask array with chunks of unknown size. Call its compute_chunk_sizes().")
        if np.dtype(container.dtype).kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {container.dtype}. Drop any text columns.")
        self.container, self.name, self.normalize = container, name, check_normalize(normalize)
        self.store = _open(container, name)
        self.genes = None if genes is None else _unless_all(np.asarray(genes, np.int64), container.shape[1])
        self._has_counts = False
        self.n_cells = int(container.shape[0])
        self.n_genes = int(container.shape[1]) if self.genes is None else len(self.genes)

    @classmethod
    def of(cls, X: Any, normalize: bool | float = False) -> "Matrix":
        """X as a matrix, which it may be already."""
        if not isinstance(X, Matrix):
            return cls(X, normalize=normalize)
        return X if not check_normalize(normalize) else cls(X.container, X.name, genes=X.genes, normalize=normalize)

    @property
    def by_gene(self) -> bool:
        return self.store.by_gene

    def indexed_by_cell(self) -> "Matrix":
        """The same values, with a CSR copy in place of a CSC matrix in memory."""
        whole = self.store.whole
        if whole is None or not (self.by_gene and self.store.sparse):
            return self
        whole.checked(self.name)
        return Matrix(self.container.tocsr(), self.name, genes=self.genes, normalize=self.normalize)

    def resident(self, xp: ModuleType) -> Block | None:
        """The matrix as a block, if kernels in `xp` can read it where it lies."""
        whole = self.store.whole
        if whole is None or namespace(whole.values) is not xp or self.normalize or self.genes is not None:
            return None
        return whole if whole.values.dtype == float_type(whole.values.dtype) else None

    def blocks(self, room: int | None = None, allocate: Any = np.empty) -> Iterator[Block]:
        """All values once, in the order in which they are stored: blocks of cells, or of genes if `by_gene`.

        Reading starts at once. A block is valid until the next is asked for.
        """
        copied = self.normalize or self.genes is not None or self.container.dtype != np.float32
        size = block_values(room) // (2 if copied else 1)
        if self.by_gene and self.genes is not None:
            return self._blocks_of(np.arange(self.n_genes), True, size, size)
        cut = self.cut(None if self.by_gene else self.genes)
        return self.store.stream(cut, size, min(4 * size, _affordable(room)), allocate)

    def cell_blocks(self, room: int | None = None) -> Iterator[Block]:
        """Blocks of whole cells. If the matrix is `by_gene`, each takes a pass over it."""
        return self._wide_blocks(np.arange(self.n_cells), False, room) if self.by_gene else self.blocks(room)

    def gene_blocks(self, genes: np.ndarray, room: int | None = None) -> Iterator[Block]:
        """Blocks of all cells for these genes. `first_gene` is a position in `genes`.

        Unless the matrix is `by_gene`, each takes a pass over it.
        """
        return self._wide_blocks(genes, True, room)

    def take_cells(self, cells: np.ndarray) -> Block:
        """The rows of these ascending, distinct cells."""
        block = self._take(cells, self.genes, BLOCK_VALUES)
        return block.tidied() if block.by_gene and block.indices is None else block

    def cut(self, positions: np.ndarray | None) -> Cut:
        """What turns stored lines into this matrix's values at these positions along them, or all."""
        totals = self._totals if self.normalize and self.by_gene else None
        return Cut(
            self.name, positions, self.total, totals if totals is None or positions is None else totals[positions]
        )

    def check_counts(self) -> None:
        """If the matrix is to be normalised, refuse it unless its first values look like counts."""
        if self.normalize and not self._has_counts:
            check_counts(self.first_values(), self.name)
            self._has_counts = True

    def first_values(self) -> np.ndarray:
        """A flat sample on the host: what the container's first lines store, whatever `genes` and `normalize` are."""
        store = self.store
        start = min(int(np.searchsorted(store.offsets, 0, "right")), store.n_lines) - 1
        stop = min(int(np.searchsorted(store.offsets, _SAMPLE_VALUES)), store.n_lines)
        return to_host(store.read(slice(start, stop)).values)

    @property
    def stored_bytes(self) -> int:
        """What the result of `in_memory` takes. For sparse chunks in Dask it is an estimate from the first."""
        store, value_bytes = self.store, np.dtype(self.container.dtype).itemsize
        if not store.sparse:
            return store.n_lines * store.line_length * value_bytes
        n_values = int(store.offsets[-1])
        index_bytes = 4 if max(n_values, *self.container.shape) < 2**31 else 8
        return n_values * value_bytes + (n_values + store.n_lines + 1) * index_bytes

    def in_memory(self) -> Any:
        """The whole container as a SciPy or NumPy matrix of its own type, refused if it is damaged.

        `genes` and `normalize` do not apply. What is on the host already may be shared, not copied.
        """
        block = self.store.read(slice(0, self.store.n_lines)).checked(self.name)
        if block.indices is None:
            return to_host(block.matrix())
        layout = sparse.csc_matrix if block.by_gene else sparse.csr_matrix
        return layout(tuple(map(to_host, (block.values, block.indices, block.indptr))), self.container.shape)

    @cached_property
    def total(self) -> float | None:
        """What each cell is scaled to, if anything. The median, as scanpy's, is that of the cells with any count."""
        self.check_counts()
        if self.normalize is not True:
            return self.normalize or None
        counted = self._totals[self._totals > 0]
        return float(np.median(counted)) if len(counted) else 1.0

    @cached_property
    def _totals(self) -> np.ndarray:
        """Each cell's counts, from a pass of their own."""
        self.check_counts()
        parts = self.store.map(partial(cell_totals, name=self.name), self.store.pieces(max(1, block_values(None) // 4)))
        return np.asarray(sum(parts)) if self.by_gene else np.concatenate(list(parts))

    def _wide_blocks(self, chosen: np.ndarray, of_genes: bool, room: int | None) -> Iterator[Block]:
        """Blocks as large as the room allows, so that passes are few. A quarter of it is for reading."""
        most = _affordable(room)
        return self._blocks_of(chosen, of_genes, most, max(1, min(BLOCK_VALUES, most) // 4))

    def _blocks_of(self, chosen: np.ndarray, of_genes: bool, size: int, read_size: int) -> Iterator[Block]:
        chosen = self.genes[chosen] if of_genes and self.genes is not None else chosen
        for span in spans(offsets_of(self._sizes(chosen, of_genes, size, read_size)), size):
            if of_genes:
                yield replace(self._take(None, chosen[span], read_size), first_gene=span.start)
            else:
                yield replace(self._take(chosen[span], self.genes, read_size), first_cell=span.start)

    def _sizes(self, chosen: np.ndarray, of_genes: bool, size: int, read_size: int) -> np.ndarray:
        """How many values these genes or cells store. They are counted only if they may exceed `size`."""
        store = self.store
        if of_genes == self.by_gene:
            return store.sizes(chosen)
        if not store.sparse or len(chosen) * store.n_lines <= size:
            return np.full(len(chosen), store.n_lines)
        if store.place != "dask" and store.offsets[-1] <= size:
            return np.zeros(len(chosen), np.int64)
        return self._sum(partial(_count_positions, name=self.name), read_size)[chosen]

    def _sum(self, function: Any, read_size: int) -> Any:
        return sum(self.store.map(function, self.store.pieces(read_size)))

    def _take(self, cells: np.ndarray | None, genes: np.ndarray | None, read_size: int) -> Block:
        """These rows and columns of the container; None stands for all."""
        store: Any = self.store
        lines, positions = (genes, cells) if self.by_gene else (cells, genes)
        lines, positions = _unless_all(lines, store.n_lines), _unless_all(positions, store.line_length)
        if store.whole is not None and lines is None and positions is None and not self.normalize:
            return store.whole
        dense_file = isinstance(store, OnDisk) and not store.sparse and not self.normalize
        if dense_file and lines is None and positions is not None and len(positions) <= _FEW_COLUMNS:
            return store.columns(positions)
        distinct, order = (None, None) if lines is None else np.unique(lines, return_inverse=True)
        block = Block.stack(list(store.map(self.cut(positions), store.pieces(read_size, distinct))))
        order = _unless_all(order, block.n_lines)
        return block if order is None else block.along(order)


def block_values(room: int | None) -> int:
    return min(BLOCK_VALUES, _affordable(room))


def _affordable(room: int | None) -> int:
    return max(1, (free_memory(np) // 2 if room is None else room) // VALUE_BYTES)


def _open(container: Any, name: str) -> Store:
    if hasattr(container, "__dask_keys__") and hasattr(container, "numblocks"):
        from .lazy import Lazy

        return Lazy(container, name)
    in_memory = isinstance(container, np.ndarray) or is_sparse(container) or on_device(container)
    return InMemory(container, name) if in_memory else OnDisk(container, name)


def _unless_all(chosen: np.ndarray | None, size: int) -> np.ndarray | None:
    return None if chosen is None or (len(chosen) == size and (chosen == np.arange(size)).all()) else chosen


def _count_positions(block: Block, name: str) -> np.ndarray:
    indices: Any = block.checked(name).indices
    if indices is None or not len(indices):
        return np.full(block.line_length, block.n_lines * (indices is None))
    return to_host(namespace(indices).bincount(indices.astype(np.int64), minlength=block.line_length))
