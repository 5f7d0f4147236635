"""Matrices in HDF5 files and Zarr stores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from .ahead import ahead
from .block import Block, check_indptr
from .stores import Piece, Result, Store

_SHORTEST_WINDOW = 2**16
"""Reading this many values costs about as much as starting a read."""
_FEWEST_SUSPECT_ZEROS = 1024


class OnDisk(Store):
    """One of anndata's sparse datasets, or a dense array that gives NumPy's when it is sliced."""

    place = "disk"

    def __init__(self, container: Any, name: str) -> None:
        super().__init__(container, name)
        self.sparse = hasattr(container, "group")
        self.by_gene = self.sparse and container.format == "csc"
        with self._reading():
            self._arrays = [container.group[part] for part in ("data", "indices")] if self.sparse else [container]
        self._chunk = (getattr(self._arrays[0], "chunks", None) or (1,))[0]

    @cached_property
    def offsets(self) -> np.ndarray:
        if not self.sparse:
            return super().offsets
        with self._reading():
            indptr = self.container.group["indptr"][...].astype(np.int64, copy=False)
        check_indptr(indptr, self.n_lines, min(array.shape[0] for array in self._arrays), self.name)
        return indptr

    def read(self, piece: Piece) -> Block:
        if isinstance(piece, slice):
            return self._read_span(piece, [None] * len(self._arrays))
        if not self.sparse:
            with self._reading():
                return super().read(piece)
        # Lines in one chunk are read together, so that it is unpacked once.
        window = max(_SHORTEST_WINDOW, self._chunk)
        runs = np.split(piece, np.flatnonzero(np.diff(self.offsets[piece] // window)) + 1)
        return Block.stack([self.read(slice(int(run[0]), int(run[-1]) + 1)).along(run - run[0]) for run in runs])

    def columns(self, genes: np.ndarray) -> Block:
        """A few genes of a dense array, from only the chunks that hold them."""
        ascending, order = np.unique(genes, return_inverse=True)
        with self._reading():
            return Block.of(self.container[:, ascending][:, order])

    def map(self, function: Callable[[Block], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        return map(function, ahead(map(self.read, pieces)))

    def stream(self, function: Callable[[Block], Block], size: int, most: int, allocate: Any) -> Iterator[Block]:
        size = size * 8 // max(8, sum(array.dtype.itemsize for array in self._arrays))  # Wide types get fewer.
        band = self._chunk * self.line_length
        if not self.sparse and band <= most:
            size = max(1, size // band) * band
        pieces: Any = self.pieces(size)
        longest = max(self.offsets[piece.stop] - self.offsets[piece.start] for piece in pieces)
        # Two sets of buffers take turns: fresh memory costs as much as reading a cached file. Zarr makes its own.
        buffers = [
            [allocate(int(longest), array.dtype) if hasattr(array, "read_direct") else None for array in self._arrays]
            for _ in pieces[:2]
        ]
        return map(function, ahead(map(self._read_span, pieces, cycle(buffers))))

    def _read_span(self, lines: slice, buffers: Sequence[np.ndarray | None]) -> Block:
        indptr = self.offsets[lines.start : lines.stop + 1]
        stored = slice(int(indptr[0]), int(indptr[-1])) if self.sparse else lines
        with self._reading():
            parts = [_read(array, stored, buffer) for array, buffer in zip(self._arrays, buffers, strict=True)]
        if not self.sparse:
            return Block.of(parts[0], lines.start)
        values, indices = parts
        return Block(values, indices, indptr - indptr[0], self.line_length, self.by_gene).at(lines.start)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise OSError(
                f"{self.name} could not be read: {error}. If its file is still open, it is truncated or damaged: "
                "copy or write it anew."
            ) from error


def _read(array: Any, span: slice, buffer: np.ndarray | None) -> np.ndarray:
    if buffer is None:
        values = array[span]
        if len(array.shape) == 1 and hasattr(array, "store"):
            _refuse_missing_chunks(values[-span.start % array.chunks[0] :], array.chunks[0])
        return values
    shape = (span.stop - span.start, *array.shape[1:])
    values = buffer[: np.prod(shape)].reshape(shape)
    if values.size:
        array.read_direct(values, span)
    return values


def _refuse_missing_chunks(values: np.ndarray, chunk: int) -> None:
    """Zarr gives zeros for a chunk whose file is missing, and a sparse matrix has no reason to store so many."""
    for start in np.flatnonzero(values[::chunk] == 0) * chunk:
        part = values[start : start + chunk]
        if len(part) >= _FEWEST_SUSPECT_ZEROS and not part.any():
            raise OSError("a chunk is missing, or holds only zeros that `eliminate_zeros()` should have removed")
