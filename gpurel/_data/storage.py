"""Where a matrix lies, and how it is read a piece at a time. A line is a row of CSR or a column of CSC."""

import functools
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
import scipy.sparse

from .._arrays import is_sparse, move, namespace, to_host
from .._kernels.block import Block
from .memory import BlockSizes

Piece: TypeAlias = slice | np.ndarray
"""A span of lines, or some of them: ascending and distinct, unless the container is in memory."""
Result = TypeVar("Result")
Allocate: TypeAlias = Callable[[int, Any], np.ndarray]
"""Makes a buffer of a length and a type."""

SAMPLE_VALUES, SAMPLE_LINES = 2**15, 32


def spans(offsets: np.ndarray, size: int) -> list[slice]:
    """Cut items that begin at `offsets`, and end at its last entry, into runs of at most `size`, or of one item."""
    edges = [0]
    while edges[-1] < len(offsets) - 1:
        edges.append(max(edges[-1] + 1, int(np.searchsorted(offsets, offsets[edges[-1]] + size, "right")) - 1))
    return [slice(*pair) for pair in pairwise(edges)]


def offsets_of(sizes: Any) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


class Storage:
    """What all containers offer. As it stands it reads a dense one by rows; subclasses override what differs.

    Every size here counts stored values.
    """

    is_remote = False
    """Whether functions given to `map` run in other processes, so that their results must travel."""
    n_reading_threads = 0
    """The threads that `stream` keeps busy."""
    by_gene = False
    sparse = False
    exact_offsets = True
    whole: Block | None = None
    """All lines as a block, if that takes no copy."""

    def __init__(self, container: Any, name: str) -> None:
        self.container, self.name = container, name

    @property
    def n_lines(self) -> int:
        return int(self.container.shape[int(self.by_gene)])

    @property
    def line_length(self) -> int:
        return int(self.container.shape[not self.by_gene])

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """How many values are stored before each line, and in all."""
        return np.arange(self.n_lines + 1, dtype=np.int64) * self.line_length

    def pieces(self, size: int) -> list[slice]:
        """All lines, about `size` values at a time."""
        return [slice(0, self.n_lines)] if self._is_within(size) else spans(self.offsets, size)

    def pieces_of(self, lines: np.ndarray, size: int) -> list[np.ndarray]:
        """These ascending, distinct lines, about `size` values at a time."""
        return (
            [lines]
            if self._is_within(size)
            else [lines[span] for span in spans(offsets_of(self.line_sizes(lines)), size)]
        )

    def line_sizes(self, lines: np.ndarray) -> np.ndarray:
        """How many values these lines store."""
        offsets = self.offsets if self.whole is None else self.whole.indptr
        lines = move(lines, namespace(offsets))
        return to_host(offsets[lines + 1] - offsets[lines])

    def read(self, piece: Piece) -> Block:
        return Block.of(self.container[piece], piece.start if isinstance(piece, slice) else 0, name=self.name)

    def read_positions(self, positions: np.ndarray) -> Block | None:
        """These positions of all lines, if that takes less than reading the lines."""
        return None

    def map(self, function: Callable[[Block], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        """Apply a function, whose results are small or few, to each piece."""
        return (function(self.read(piece)) for piece in pieces)

    def reduce(
        self, tasks: Sequence[Callable[[Block], Result]], pieces: Sequence[slice], merge: Callable[..., Result]
    ) -> Result:
        """Apply each task to its piece, and merge the results of neighbouring pieces in an order that never changes."""
        return functools.reduce(merge, (task(self.read(piece)) for task, piece in zip(tasks, pieces, strict=True)))

    def stream(self, sizes: BlockSizes, allocate: Allocate) -> Iterator[Block]:
        """All lines, a block at a time. A block is valid until the next is asked for."""
        return map(self.read, self.pieces(sizes.usual))

    def sample(self) -> Block:
        """On the host: the first cells that store anything. Or the fullest genes, which hold the largest counts."""
        if self.by_gene:
            sizes = np.diff(self.offsets)
            fullest = np.argsort(-sizes, kind="stable")
            n_taken = max(8, int(np.searchsorted(np.cumsum(sizes[fullest]), 16 * SAMPLE_VALUES, "right")))
            return self.read(np.sort(fullest[:n_taken])).to(np)
        start = min(int(np.searchsorted(self.offsets, 0, "right")), self.n_lines) - 1
        stop = max(int(np.searchsorted(self.offsets, SAMPLE_VALUES)), start + SAMPLE_LINES)
        return self.read(slice(start, min(stop, self.n_lines))).to(np)

    def in_memory(self) -> Any:
        """The container as a SciPy or NumPy matrix, refused if it is damaged. What is on the host may be shared."""
        block = self.read(slice(0, self.n_lines)).checked(self.name)
        if block.indices is None:
            return to_host(block.matrix())
        layout = scipy.sparse.csc_matrix if block.by_gene else scipy.sparse.csr_matrix
        return layout(tuple(map(to_host, (block.values, block.indices, block.indptr))), self.container.shape)

    @property
    def n_bytes(self) -> int:
        """What the result of `in_memory` takes."""
        n_values, value_bytes = int(self.offsets[-1]), np.dtype(self.container.dtype).itemsize
        index_bytes = 4 if max(n_values, *self.container.shape) < 2**31 else 8
        return n_values * value_bytes + self.sparse * (n_values + self.n_lines + 1) * index_bytes

    def _is_within(self, size: int) -> bool:
        """Told without `offsets`, which a device would have to send."""
        return self.whole is not None and len(self.whole.values) <= size


class MemoryStorage(Storage):
    """NumPy, SciPy or CuPy. Spans of lines are views, unless the array is strided."""

    def __init__(self, container: Any, name: str) -> None:
        super().__init__(container, name)
        self.sparse = is_sparse(container)
        if self.sparse or container.flags.c_contiguous:
            self.whole = Block.of(container, name=name)
        elif container.flags.f_contiguous:
            self.whole = Block.of(container.T).flipped()
        self.by_gene = self.whole is not None and self.whole.by_gene

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        return to_host(self.whole.indptr) if self.whole and self.sparse else super().offsets

    def read(self, piece: Piece) -> Block:
        if self.whole is not None and isinstance(piece, slice):
            return self.whole.lines(piece.start, piece.stop)
        return Block.of(self.container.T[piece]).flipped() if self.by_gene else super().read(piece)

    def sample(self) -> Block:
        if self.whole is None or (self.by_gene and self.sparse):
            return super().sample()
        # This needs no `offsets`, which a device would have to send.
        n_cells = max(SAMPLE_LINES, SAMPLE_VALUES * self.container.shape[0] // max(len(self.whole.values), 1))
        first = Block.of(self.container[:n_cells]) if self.by_gene else self.whole.head(n_cells)
        return first.to(np) if len(first.values) else super().sample()
