"""Dask arrays. Work goes to the chunks, as pure tasks on the user's scheduler."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from dask import threaded
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.local import get_sync
from dask.system import CPU_COUNT
from dask.task_spec import Alias, TaskRef

from .ahead import ahead
from .arrays import is_sparse, to_host
from .block import Block
from .memory import Capacity
from .stores import SAMPLE_VALUES, Allocate, Piece, Result, Store, offsets_of, spans


class Lazy(Store):
    """A band is the chunks that hold the same lines. Pieces are made of whole bands."""

    def __init__(self, container: Any, name: str) -> None:
        super().__init__(container, name)
        self.place = "dask" if get_scheduler(collections=[container]) in (threaded.get, get_sync) else "cluster"
        self.sparse = is_sparse(container._meta)
        self.exact_offsets = not self.sparse
        n_down, n_across = container.numblocks
        self.by_gene = n_down == 1 and (n_across > 1 or getattr(container._meta, "format", None) == "csc")
        self._edges = offsets_of(container.chunks[self.by_gene])
        self._starts = np.unique(self._edges)  # Of the bands that hold any line, and then the end.

    @cached_property
    def offsets(self) -> np.ndarray:
        """For sparse chunks, an estimate from the densest of the first, the middle and the last band."""
        if not self.sparse:
            return super().offsets
        bands = self._each_band()
        sampled = [bands[band] for band in sorted({0, len(bands) // 2, len(bands) - 1})]
        return np.arange(self.n_lines + 1, dtype=np.int64) * max(self.map(_values_per_line, sampled))

    def first_values(self) -> np.ndarray:
        parts = []
        for band in self._each_band():
            parts.append(to_host(self.read(band).values))
            if sum(map(len, parts)) >= SAMPLE_VALUES:
                break
        return np.concatenate(parts)

    def pieces_of(self, lines: np.ndarray, size: int) -> list[np.ndarray]:
        return np.split(lines, np.flatnonzero(np.diff(np.searchsorted(self._edges, lines, "right"))) + 1)

    def pieces(self, size: int) -> list[slice]:
        # Chunks that lie on workers stay apart: a task that took several would have to fetch them.
        if len(self._starts) == 2 or self._persisted:
            return self._each_band()
        return self._grouped(self._starts, self.offsets[self._starts], size)

    def read(self, piece: Piece) -> Block:
        return next(self.map(_unchanged, [piece]))

    def map(self, function: Callable[[Block], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
        return iter(self.run([function] * len(pieces), pieces, _unchanged))

    def stream(self, function: Callable[[Block], Block], capacity: Capacity, allocate: Allocate) -> Iterator[Block]:
        """Computing starts with the first request: Dask's callbacks would get lost if it overlapped other reads."""
        batches = self._batches(function, capacity)
        yield from chain.from_iterable(ahead(batches) if self.place == "dask" else batches)

    def run(
        self, functions: Sequence[Callable[[Block], Any]], pieces: Sequence[Piece], finish: Any, merge: Any = None
    ) -> list[Any]:
        """Apply each function to its piece, and fetch what `finish` makes of the results.

        With `merge`, neighbouring results are first merged in pairs down to one, in an order that never changes.
        """
        bands = [self._bands(piece) for piece in pieces]
        keys = [[key for band in some for key in self._keys(band)] for some in bands]
        graph = dict(self.container.__dask_optimize__(self.container.__dask_graph__(), keys))
        token, heights = uuid4().hex, np.diff(self._edges)
        results = [(f"gpurel-read-{token}", i) for i in range(len(pieces))]
        for result, function, piece, some, chunks in zip(results, functions, pieces, bands, keys, strict=True):
            layout = int(self._edges[some[0]]), heights[some], self.line_length, self.by_gene, self.name
            # A chunk that is yet to be made is made inside the task, so that it never travels.
            inputs = [TaskRef(key) if self._persisted else _definition(graph, key) for key in chunks]
            graph[result] = (partial(_apply, function, piece, *layout), *inputs)
        while merge and len(results) > 1:
            pairs = list(zip(results[::2], results[1::2], strict=False))
            merged = [(f"gpurel-merge-{token}", len(graph) + i) for i in range(len(pairs))]
            graph.update({key: (merge, *pair) for key, pair in zip(merged, pairs, strict=True)})
            results = merged + results[2 * len(pairs) :]
        graph[token] = (list, [(finish, result) for result in results])
        if self.place != "cluster":
            return Delayed(token, graph).compute()
        with warnings.catch_warnings():
            # Per-cell arguments must be in the graph: scattered ones would be lost with their worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return Delayed(token, graph).compute()

    def _batches(self, function: Callable[[Block], Block], capacity: Capacity) -> Iterator[Sequence[Block]]:
        """As many pieces side by side as there are cores and room for.

        A sparse chunk's size shows only once it is made, so pieces start small, and grow as far as the last allow.
        """
        starts, per_line, densest = self._starts, self.line_length, 0
        while len(starts) > 1:
            longest = max(capacity.usual, per_line * int(np.diff(starts).max()))
            pieces = self._grouped(starts, starts * per_line, capacity.usual)
            pieces = pieces[: int(np.clip(capacity.most // longest, 1, CPU_COUNT))]
            found, blocks = zip(*self.map(partial(_measured, function), pieces), strict=True)
            densest = max(densest, *found)
            starts, per_line = starts[starts >= pieces[-1].stop], max(densest, per_line // 4)
            yield blocks

    def _each_band(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self._starts.tolist())]

    @staticmethod
    def _grouped(starts: np.ndarray, offsets: np.ndarray, size: int) -> list[slice]:
        return [slice(int(starts[group.start]), int(starts[group.stop])) for group in spans(offsets, size)]

    @cached_property
    def _persisted(self) -> bool:
        return any(isinstance(node, TaskRef) for node in self.container.__dask_graph__().values())

    def _bands(self, piece: Piece) -> list[int]:
        ends = (piece.start, piece.stop - 1) if isinstance(piece, slice) else piece[[0, -1]]
        first, last = np.searchsorted(self._edges, ends, "right") - 1
        return [band for band in range(first, last + 1) if self._edges[band] < self._edges[band + 1]]

    def _keys(self, band: int) -> list[tuple[Any, ...]]:
        name, widths = self.container.name, self.container.chunks[1]
        return [(name, 0, band)] if self.by_gene else [(name, band, i) for i, width in enumerate(widths) if width]


def _definition(graph: dict[Any, Any], key: Any) -> Any:
    node = graph[key]
    return _definition(graph, node.target) if isinstance(node, Alias) else node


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
    n_across = len(chunks) // len(heights)
    parts = [Block.of(chunk.tocsr() if _is_other_sparse(chunk) else chunk, name=name) for chunk in chunks]
    parts = [part if part.by_gene == by_gene else _turned(part.checked(name)) for part in parts]
    bands = [parts[start : start + n_across] for start in range(0, len(parts), n_across)]
    for band, height in zip(bands, heights, strict=True):
        if any(part.n_lines != height for part in band) or sum(part.line_length for part in band) != line_length:
            raise ValueError(f"The chunks of {name} lack the sizes that it declares. Call its compute_chunk_sizes().")
    block = Block.stack([Block.join(band, name) for band in bands])
    if isinstance(piece, slice):
        return function(block.at(first_line).lines(piece.start - first_line, piece.stop - first_line))
    return function(block.along(piece - first_line))


def _is_other_sparse(chunk: Any) -> bool:
    return is_sparse(chunk) and chunk.format not in ("csr", "csc")


def _turned(block: Block) -> Block:
    return block.tidied() if block.by_gene else block.flipped().tidied().flipped()


def _values_per_line(block: Block) -> int:
    """At least a hundredth of a line, since a few thin chunks say little of the rest."""
    return max(-(-len(block.values) // block.n_lines), block.line_length // 100, 1)


def _measured(function: Callable[[Block], Block], block: Block) -> tuple[int, Block]:
    return _values_per_line(block), function(block)


def _unchanged(result: Result) -> Result:
    return result
