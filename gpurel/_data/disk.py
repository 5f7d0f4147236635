"""Matrices in HDF5 files and Zarr stores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from .._arrays import is_instance, is_sparse_dataset
from .._kernels.block import Block, check_indptr, damaged
from .lost_chunks import check_dense, missing_chunks
from .memory import BlockSizes
from .prefetch import prefetched
from .storage import Allocate, Piece, Result, Storage

_SHORTEST_WINDOW = 2**16
"""Reading this many values costs about as much as starting a read."""
_FEW_COLUMNS = 16


class DiskStorage(Storage):
    """One of anndata's sparse datasets, or a dense array that gives NumPy's when it is sliced."""

    n_reading_threads = 1

    def __init__(self, container: Any, name: str) -> None:
        super().__init__(container, name)
        self.sparse = is_sparse_dataset(container)
        self.by_gene = self.sparse and container.format == "csc"
        with self._reading():
            self._arrays = [container.group[part] for part in ("data", "indices")] if self.sparse else [container]
        check_dense(container, name)
        self._chunk = (getattr(self._arrays[0], "chunks", None) or (1,))[0]

    @cached_property
    def offsets(self) -> np.ndarray:
        if not self.sparse:
            return super().offsets
        with self._reading():
            array = self.container.group["indptr"]
            indptr = array[...].astype(np.int64, copy=False)
            # Zarr writes no chunk for leading lines that are empty, but then the next is of a possible length.
            if (np.diff(indptr) > self.line_length).any() and any(missing_chunks(array, indptr, 0)):
                raise OSError("a chunk of its `indptr` is missing")
        check_indptr(indptr, self.n_lines, self._arrays[0].shape[0], self.name)
        if any(part.shape[0] != indptr[-1] for part in self._arrays):
            raise damaged(self.name, "its `indptr` does not end where its values do, as when part of a file is missing")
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
        return Block.stack([self.read(slice(int(run[0]), int(run[-1]) + 1)).take_lines(run - run[0]) for run in runs])

    def read_positions(self, positions: np.ndarray) -> Block | None:
        if self.sparse or len(positions) > _FEW_COLUMNS:
            return None
        ascending, order = np.unique(positions, return_inverse=True)
        with self._reading():
            return Block.of(self.container[:, ascending][:, order])

    def map(self, function: Callable[[Block], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        return map(function, prefetched(map(self.read, pieces)))

    def stream(self, sizes: BlockSizes, allocate: Allocate) -> Iterator[Block]:
        size = sizes.usual * 8 // max(8, sum(array.dtype.itemsize for array in self._arrays))  # Fewer if they are wide.
        band = self._chunk * self.line_length
        if not self.sparse and band <= min(4 * sizes.usual, sizes.most):  # Whole chunks are unpacked once.
            size = max(1, size // band) * band
        pieces = self.pieces(size)
        longest = max(self.offsets[piece.stop] - self.offsets[piece.start] for piece in pieces)
        # Two sets of buffers take turns: fresh memory costs as much as reading a cached file. Zarr makes its own.
        buffers = [
            [
                allocate(int(longest), array.dtype) if is_instance(array, "h5py", "Dataset") else None
                for array in self._arrays
            ]
            for _ in pieces[:2]
        ]
        return prefetched(map(self._read_span, pieces, cycle(buffers)))

    def _read_span(self, lines: slice, buffers: Sequence[np.ndarray | None]) -> Block:
        indptr = self.offsets[lines.start : lines.stop + 1]
        stored = slice(int(indptr[0]), int(indptr[-1])) if self.sparse else lines
        with self._reading():
            parts = [_read(array, stored, buffer) for array, buffer in zip(self._arrays, buffers, strict=True)]
            if self.sparse:
                self._refuse_missing_chunks(parts, stored.start)
        if not self.sparse:
            return Block.of(parts[0], lines.start)
        values, indices = parts
        return Block(values, indices, indptr - indptr[0], self.line_length, self.by_gene).starting_at(lines.start)

    def _refuse_missing_chunks(self, parts: Sequence[np.ndarray], first: int) -> None:
        values, indices = (missing_chunks(*pair, first) for pair in zip(self._arrays, parts, strict=True))
        if any(values):
            raise OSError("a chunk of its `data` is missing, or held only zeros, which `eliminate_zeros()` removes")
        for span in indices:
            # Zarr writes no chunk of zeros, and indices are rightly all 0 if each is in a line of its own.
            lines = np.searchsorted(self.offsets, np.arange(span.start, span.stop), "right")
            if not np.diff(lines).all():
                raise OSError("a chunk of its `indices` is missing")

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
        return array[span]
    shape = (span.stop - span.start, *array.shape[1:])
    values = buffer[: np.prod(shape)].reshape(shape)
    if values.size:
        array.read_direct(values, span)
    return values
