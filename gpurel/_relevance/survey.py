"""What all three methods learn of the cells: their tiles at once, and the rest when it is first needed."""

from collections.abc import Callable, Iterator
from functools import cached_property
from types import ModuleType

import numba

from .._data import Array, Block
from .._kernels import BackendName
from .._kernels.host import kernel_threads
from .._kernels.interface import Moments
from .._kernels.source import Source
from .._neighbors import expression_neighbors
from .._progress import progress_bar
from .budget import ample_values
from .significance import Statistics
from .tiles import Tiles
from .workers import moments_on_workers


class Survey:
    """Work that is interrupted, or asked for by two threads at once, is simply done again."""

    def __init__(
        self,
        source: Source,
        coords: Array,
        n_tiles: int,
        read_graph: Callable[[ModuleType], Array] | None,
        workers_backend: BackendName,
        progress: bool | None,
    ) -> None:
        self.source, self._read_graph = source, read_graph
        self._workers_backend, self._progress = workers_backend, progress
        self._statistics: Statistics | None = None
        self._ample = ample_values(source.matrix, n_tiles)
        # What is in memory is checked, and a file's first block is read, before or while the tiles are laid.
        self._begun = [] if source.matrix.store.place == "cluster" else [source.blocks(self._ample)]
        self.tiles = Tiles(coords, n_tiles, source)
        self.unit = self.tiles.unit

    def sum_tiles(self) -> Moments:
        """Take the pass over X. It also gives `statistics`."""
        matrix = self.source.matrix
        if matrix.store.place == "cluster":
            moments = moments_on_workers(self.source, self.tiles, self._workers_backend)
        else:
            moments = self._sum_here()
        self._statistics = Statistics(moments, self.tiles, matrix.n_genes)
        return moments

    def release_tiles(self) -> None:
        """Free their arrays, one entry a cell, unless the pass over X is yet to come."""
        if self._statistics is not None:
            del self.tiles

    @property
    def statistics(self) -> Statistics:
        while self._statistics is None:
            self.sum_tiles()
        return self._statistics

    @cached_property
    def neighbors(self) -> Array:
        if self._read_graph is None:
            return expression_neighbors(self.source, self.statistics.means, self.statistics.variances)
        return self._read_graph(self.source.backend.xp)

    def _sum_here(self) -> Moments:
        matrix = self.source.matrix
        try:
            blocks = self._begun.pop()
        except IndexError:
            blocks = self.source.blocks(self._ample)

        def counted() -> Iterator[Block]:
            for block in blocks:
                yield block
                bar.update(block.n_cells * block.n_genes)

        n_reading_threads = 1 if matrix.store.place == "disk" else 0
        with (
            progress_bar("Reading X", matrix.n_cells * matrix.n_genes, self._progress) as bar,
            kernel_threads(max(1, numba.get_num_threads() - n_reading_threads)),
        ):
            return self.tiles.moments(counted(), matrix.n_genes)
