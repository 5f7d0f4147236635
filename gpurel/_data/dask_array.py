"""Dask arrays. Work goes to the chunks, as pure tasks on the user's scheduler."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any
from uuid import uuid4

import dask
import dask.threaded
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import get_scheduler
from dask.delayed import Delayed, delayed
from dask.system import CPU_COUNT

from .._arrays import is_sparse, namespace, on_device
from .._kernels.block import Block
from .lost_chunks import check_dense, check_lazily_read
from .memory import BlockSizes
from .prefetch import prefetched
from .storage import SAMPLE_LINES, SAMPLE_VALUES, Allocate, Piece, Result, Storage, offsets_of, spans


class DaskStorage(Storage):
    """A band is the chunks that hold the same lines. Pieces are made of whole bands."""

    def __init__(self, container: Any, name: str) -> None:
        super().__init__(container, name)
        self.is_remote = get_scheduler(collections=[container]) not in (dask.threaded.get, dask.get)
        example = meta_from_array(container)
        self.sparse = is_sparse(example)
        self._device = namespace(example).cuda.runtime.getDevice() if on_device(example) and not self.is_remote else 0
        self.exact_offsets = not self.sparse
        n_down, n_across = container.numblocks
        self.by_gene = n_down == 1 and (n_across > 1 or (self.sparse and example.format == "csc"))
        self._edges = offsets_of(container.chunks[self.by_gene])
        self._starts = np.unique(self._edges)  # Of the bands that hold any line, and then the end.
        layers = container.dask.layers
        for source in (layers[key][key] for key in layers if key.startswith("original-")):
            check_dense(source, name)
        self._is_lazily_read = any(key.startswith("make_dask_chunk") for key in layers)  # By anndata.

    @cached_property
    def offsets(self) -> np.ndarray:
        """For sparse chunks, an estimate from the densest of the first, the middle and the last band."""
        if not self.sparse:
            return super().offsets
        bands = self._each_band()
        sampled = [bands[band] for band in sorted({0, len(bands) // 2, len(bands) - 1})]
        return np.arange(self.n_lines + 1, dtype=np.int64) * max(self.map(_values_per_line, sampled))

    def sample(self) -> Block:
        parts = []
        for band in self._each_band():
            parts.append(self.read(band).to(np))
            if sum(len(part.values) for part in parts) >= SAMPLE_VALUES:
                break
        block = Block.stack(parts)
        n_lines = max(SAMPLE_LINES, int(block.indptr.searchsorted(SAMPLE_VALUES)))
        if self.by_gene or n_lines >= block.n_lines:
            return block
        return block.lines(0, n_lines).checked(self.name).take_lines(np.arange(n_lines))  # A view would keep the chunk.

    def pieces_of(self, lines: np.ndarray, size: int) -> list[np.ndarray]:
        return np.split(lines, np.flatnonzero(np.diff(np.searchsorted(self._edges, lines, "right"))) + 1)

    def pieces(self, size: int) -> list[slice]:
        # Chunks that lie on workers stay apart: a task that took several would have to fetch them.
        if len(self._starts) == 2 or self._lies_on_workers:
            return self._each_band()
        return _grouped(self._starts, self.offsets[self._starts], size)

    def read(self, piece: Piece) -> Block:
        return next(self.map(_unchanged, [piece]))

    def map(self, function: Callable[[Block], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        return iter(self._compute([self._task(function, piece, len(pieces)) for piece in pieces]))

    def reduce(
        self, tasks: Sequence[Callable[[Block], Result]], pieces: Sequence[slice], merge: Callable[..., Result]
    ) -> Result:
        results = [self._task(task, piece, len(pieces)) for task, piece in zip(tasks, pieces, strict=True)]
        while len(results) > 1:
            pairs = zip(results[::2], results[1::2], strict=False)
            merged = [delayed(merge)(*pair, dask_key_name=_new_key("merge")) for pair in pairs]
            results = merged + results[2 * len(merged) :]
        return self._compute(results)[0]

    def stream(self, sizes: BlockSizes, allocate: Allocate) -> Iterator[Block]:
        """Computing starts with the first request: Dask's callbacks would get lost if it overlapped other reads."""
        batches = self._batches(sizes)
        yield from chain.from_iterable(batches if self.is_remote else prefetched(batches))

    def _batches(self, sizes: BlockSizes) -> Iterator[list[Block]]:
        """As many pieces side by side as there are cores and memory for.

        A sparse chunk's size shows only once it is made, so pieces start small, and grow as far as the last allow.
        """
        starts, per_line, densest = self._starts, self.line_length, 0
        while len(starts) > 1:
            longest = max(sizes.usual, per_line * int(np.diff(starts).max()))
            pieces = _grouped(starts, starts * per_line, sizes.usual)
            pieces = pieces[: int(np.clip(sizes.most // longest, 1, CPU_COUNT))]
            blocks = list(self.map(_unchanged, pieces))
            densest = max(densest, *map(_values_per_line, blocks))
            starts, per_line = starts[starts >= pieces[-1].stop], max(densest, per_line // 4)
            yield blocks

    def _compute(self, tasks: Sequence[Delayed]) -> Sequence[Any]:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            # Per-cell arguments must be in the graph: scattered ones would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            if not self._device:
                return dask.compute(*tasks)
            # Every new thread starts on device 0, whichever the caller has chosen.
            device = stack.enter_context(sys.modules["cupy"].cuda.Device(self._device))
            pool = ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT, initializer=device.use)
            return dask.compute(*tasks, pool=stack.enter_context(pool))

    def _task(self, function: Callable[[Block], Any], piece: Piece, n_tasks: int) -> Delayed:
        ends = (piece.start, piece.stop - 1) if isinstance(piece, slice) else piece[[0, -1]]
        first, last = np.searchsorted(self._edges, ends, "right") - 1
        heights = np.diff(self._edges[first : last + 2])
        chunks = self._chunks[first : last + 1][heights > 0].ravel()
        layout = int(self._edges[first]), heights[heights > 0], self.line_length, self.by_gene, self.name
        function = partial(_after_check, function, self.name) if self._is_lazily_read else function
        task = delayed(partial(_apply, function, piece, *layout))(*chunks, dask_key_name=_new_key("read"))
        if not self.is_remote or self._lies_on_workers or len(chunks) == 1:
            return task
        # Workers would send each other the chunks of one task. So it makes them itself, unless they share much work.
        (alone,) = dask.optimize(task)
        if len(alone.dask) > 8 + 4 * len(chunks[0].dask) / n_tasks:
            return task
        return delayed(partial(alone.compute, scheduler="sync"))(dask_key_name=_new_key("read"))

    @cached_property
    def _chunks(self) -> np.ndarray:
        """Bands × the chunks of each, without those of no width."""
        chunks = self.container.to_delayed()
        return chunks.T if self.by_gene else chunks[:, np.array(self.container.chunks[1]) > 0]

    @cached_property
    def _lies_on_workers(self) -> bool:
        return "distributed" in sys.modules and bool(sys.modules["distributed"].futures_of(self.container))

    def _each_band(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self._starts.tolist())]


def _grouped(starts: np.ndarray, offsets: np.ndarray, size: int) -> list[slice]:
    return [slice(int(starts[group.start]), int(starts[group.stop])) for group in spans(offsets, size)]


def _new_key(step: str) -> str:
    return f"gpurel-{step}-{uuid4().hex}"


def _apply(
    function: Callable[[Block], Result],
    piece: Piece,
    first_line: int,
    heights: np.ndarray,
    line_length: int,
    by_gene: bool,
    name: str,
    *chunks: Any,
) -> Result:
    """Put chunks together, and call the function on the lines of `piece`."""
    n_across = len(chunks) // len(heights)
    parts = [Block.of(chunk.tocsr() if _is_other_sparse(chunk) else chunk, name=name) for chunk in chunks]
    parts = [part if part.by_gene == by_gene else _other_layout(part.checked(name)) for part in parts]
    bands = [parts[start : start + n_across] for start in range(0, len(parts), n_across)]
    for band, height in zip(bands, heights, strict=True):
        if any(part.n_lines != height for part in band) or sum(part.line_length for part in band) != line_length:
            raise ValueError(f"The chunks of {name} lack the sizes that it declares. Call its compute_chunk_sizes().")
    block = Block.stack([Block.join(band, name) for band in bands])
    if isinstance(piece, slice):
        return function(block.starting_at(first_line).lines(piece.start - first_line, piece.stop - first_line))
    return function(block.take_lines(piece - first_line))


def _after_check(function: Callable[[Block], Result], name: str, block: Block) -> Result:
    check_lazily_read(block, name)
    return function(block)


def _is_other_sparse(chunk: Any) -> bool:
    return is_sparse(chunk) and chunk.format not in ("csr", "csc")


def _other_layout(block: Block) -> Block:
    return block.tidied() if block.by_gene else block.flipped().tidied().flipped()


def _values_per_line(block: Block) -> int:
    """At least a hundredth of a line, since a few thin chunks say little of the rest."""
    return max(-(-len(block.values) // block.n_lines), block.line_length // 100, 1)


def _unchanged(result: Result) -> Result:
    return result
