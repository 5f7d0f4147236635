"""One way to slice every container."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from .arrays import is_sparse, namespace, on_device, to_host
from .block import Block, float_type
from .counts import cell_totals, check_counts, check_normalize
from .cut import Cut
from .disk import OnDisk
from .memory import Capacity
from .stores import Allocate, InMemory, Store, offsets_of, spans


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
        self._totals: np.ndarray | None = None
        self._total = None if isinstance(self.normalize, bool) else self.normalize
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

    def blocks(self, room: int | None = None, allocate: Allocate = np.empty, ample: int = 0) -> Iterator[Block]:
        """All values once, in the order in which they are stored: blocks of cells, or of genes if `by_gene`.

        A block is valid until the next is asked for, and has `ample` values if they fit and need no copy.
        """
        copied = self.normalize or self.genes is not None or self.container.dtype != np.float32
        capacity = Capacity.of(room).at_least(ample)
        capacity = capacity.for_copies() if copied else capacity
        if self.by_gene and self.genes is not None:
            return self._blocks_of(np.arange(self.n_genes), True, capacity.usual, capacity)
        return self.store.stream(self.cut(None if self.by_gene else self.genes, capacity), capacity, allocate)

    def cell_blocks(self, room: int | None = None, cells: np.ndarray | None = None) -> Iterator[Block]:
        """Blocks of all genes, for all cells or these. If the matrix is `by_gene`, each takes a pass over it.

        `first_cell` is a position in `cells`. The cells in a row of a two-dimensional `cells` stay in one block.
        """
        if cells is None and not self.by_gene:
            return self.blocks(room)
        capacity = Capacity.of(room)
        size = capacity.most if self.by_gene else capacity.for_gathering().usual
        return self._blocks_of(
            np.arange(self.n_cells) if cells is None else cells, False, size, capacity.for_gathering()
        )

    def gene_blocks(self, genes: np.ndarray, room: int | None = None) -> Iterator[Block]:
        """Blocks of all cells for these genes. Unless the matrix is `by_gene`, each takes a pass over it.

        `first_gene` is a position in `genes`.
        """
        capacity = Capacity.of(room)
        return self._blocks_of(genes, True, capacity.most, capacity.for_gathering())

    def take_cells(self, cells: np.ndarray) -> Block:
        """The rows of these cells."""
        block = self._take(cells, self.genes, Capacity.of(None))
        return block.tidied() if block.by_gene and block.indices is None else block

    def check_counts(self) -> None:
        """If the matrix is to be normalised, refuse it unless its first values look like counts."""
        if self.normalize and not self._has_counts:
            check_counts(self.store.first_values(), self.name)
            self._has_counts = True

    @property
    def total(self) -> float | None:
        """What each cell is scaled to, if anything."""
        return self.cut(None, Capacity.of(None)).total

    def cut(self, positions: np.ndarray | None, capacity: Capacity) -> Cut:
        """What turns stored lines into this matrix's values at these positions along them, or all.

        The first call takes a pass of its own, if it needs the counts of all cells.
        """
        self.check_counts()
        if self._totals is None and (self.normalize is True or (self.normalize and self.by_gene)):
            pieces = self.store.pieces(capacity.for_gathering().usual)
            parts = self.store.map(partial(cell_totals, name=self.name), pieces)
            counted = np.asarray(sum(parts)) if self.by_gene else np.concatenate(list(parts))
            if self.normalize is True:  # The median, as scanpy's, is that of the cells with any count.
                self._total = float(np.median(counted[counted > 0])) if counted.any() else 1.0
            self._totals = counted  # Last, since it tells another thread, or a second try, that both are there.
        totals = self._totals if self.by_gene else None
        return Cut(
            self.name, positions, self._total, totals if totals is None or positions is None else totals[positions]
        )

    def _blocks_of(self, chosen: np.ndarray, of_genes: bool, size: int, reading: Capacity) -> Iterator[Block]:
        """These genes or cells, `size` values at a time."""
        chosen = self.genes[chosen] if of_genes and self.genes is not None else chosen
        sizes = self._sizes(chosen.ravel(), of_genes, size, reading).reshape(len(chosen), -1).sum(axis=1)
        for span in spans(offsets_of(sizes), size):
            if of_genes:
                yield replace(self._take(None, chosen[span], reading), first_gene=span.start)
            else:
                yield replace(self._take(chosen[span].ravel(), self.genes, reading), first_cell=span.start)

    def _sizes(self, chosen: np.ndarray, of_genes: bool, size: int, reading: Capacity) -> np.ndarray:
        """How many values these genes or cells store. They are counted only if they may exceed `size`."""
        store = self.store
        if of_genes == self.by_gene:
            return store.sizes(chosen)
        if not store.sparse or len(chosen) * store.n_lines <= size:
            return np.full(len(chosen), store.n_lines)
        if store.exact_offsets and store.offsets[-1] <= size:
            return np.zeros(len(chosen), np.int64)
        if not of_genes and len(chosen) < self.n_cells:  # Cells, unlike genes, are alike enough to save a pass.
            return np.full(len(chosen), store.offsets[-1] // self.n_cells + 1)
        counts = store.map(partial(_count_positions, name=self.name), store.pieces(reading.usual))
        return np.asarray(sum(counts))[chosen]

    def _take(self, cells: np.ndarray | None, genes: np.ndarray | None, reading: Capacity) -> Block:
        """These rows and columns of the container; None stands for all."""
        store = self.store
        lines, positions = (genes, cells) if self.by_gene else (cells, genes)
        lines, cut = _unless_all(lines, store.n_lines), self.cut(_unless_all(positions, store.line_length), reading)
        if store.whole is not None and cut.is_idle:
            return store.whole if lines is None else store.read(lines)
        only_chooses = lines is None and cut.total is None
        if only_chooses and cut.positions is not None and (block := store.few_positions(cut.positions)):
            return block
        distinct, order = (None, None) if lines is None else np.unique(lines, return_inverse=True)
        pieces = store.pieces(reading.usual) if distinct is None else store.pieces_of(distinct, reading.usual)
        block = Block.stack(list(store.map(cut, pieces)))
        order = _unless_all(order, block.n_lines)
        return block if order is None else block.along(order)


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
