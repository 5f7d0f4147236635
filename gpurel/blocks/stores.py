"""Containers as lines that are read a piece at a time. A line is a cell, or a gene if the container is stored so."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from .arrays import is_sparse, move, namespace, on_device, to_host
from .block import Block

Piece: TypeAlias = slice | np.ndarray
"""A span of lines, or some ascending, distinct ones."""
Result = TypeVar("Result")


def spans(offsets: np.ndarray, size: int) -> list[slice]:
    """Cut items that begin at `offsets`, and end at its last entry, into runs of at most `size`, or of one item."""
    edges = [0]
    while edges[-1] < len(offsets) - 1:
        edges.append(max(edges[-1] + 1, int(np.searchsorted(offsets, offsets[edges[-1]] + size, "right")) - 1))
    return [slice(*pair) for pair in pairwise(edges)]


def offsets_of(sizes: Any) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


class Store:
    """The base: a dense container that is sliced by rows."""

    place: Literal["host", "device", "disk", "dask"] = "host"
    by_gene = False
    sparse = False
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

    @cached_property
    def offsets(self) -> np.ndarray:
        """How many values are stored before each line, and in all."""
        return np.arange(self.n_lines + 1, dtype=np.int64) * self.line_length

    def pieces(self, size: int, lines: np.ndarray | None = None) -> Sequence[Piece]:
        """These lines or all, about `size` stored values at a time."""
        if self.whole is not None and len(self.whole.values) <= size:
            return [slice(0, self.n_lines) if lines is None else lines]
        if lines is None:
            return spans(self.offsets, size)
        return [lines[span] for span in spans(offsets_of(self.sizes(lines)), size)]

    def sizes(self, lines: np.ndarray) -> np.ndarray:
        """How many values these lines store."""
        offsets = self.offsets if self.whole is None else self.whole.indptr
        lines = move(lines, namespace(offsets))
        return to_host(offsets[lines + 1] - offsets[lines])

    def read(self, piece: Piece) -> Block:
        return self._placed(Block.of(self.container[piece], name=self.name), piece)

    def map(self, function: Callable[[Block], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        """Apply a function, whose results are small or few, to each piece."""
        return (function(self.read(piece)) for piece in pieces)

    def stream(self, function: Callable[[Block], Block], size: int, most: int, allocate: Any) -> Iterator[Block]:
        """Apply a function to all lines, in pieces of `size` values, or up to `most` where that suits the container.

        A result is valid until the next is asked for. `allocate(length, dtype)` makes any buffers.
        """
        return (function(self.read(piece)) for piece in self.pieces(size))

    def _placed(self, block: Block, piece: Piece) -> Block:
        return block.at(piece.start) if isinstance(piece, slice) else block


class InMemory(Store):
    """NumPy, SciPy or CuPy. Spans of lines are views, unless the array is strided."""

    def __init__(self, container: Any, name: str) -> None:
        super().__init__(container, name)
        self.place, self.sparse = "device" if on_device(container) else "host", is_sparse(container)
        if self.sparse or container.flags.c_contiguous:
            self.whole = Block.of(container, name=name)
        elif container.flags.f_contiguous:
            self.whole = Block.of(container.T).flipped()
        self.by_gene = self.whole is not None and self.whole.by_gene

    @cached_property
    def offsets(self) -> np.ndarray:
        return to_host(self.whole.indptr) if self.whole and self.sparse else super().offsets

    def read(self, piece: Piece) -> Block:
        if self.whole is not None and isinstance(piece, slice):
            return self.whole.lines(piece.start, piece.stop)
        return Block.of(self.container.T[piece]).flipped() if self.by_gene else super().read(piece)
