"""The one pass over a Dask array on a cluster: each task sums its own cells or genes, and only the sums travel."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from .._data import Array, Block, move, namespace, to_host
from .._data.cut import Cut
from .._data.memory import Capacity
from .._kernels import BackendName, select_backend
from .._kernels.host import kernel_threads
from .._kernels.interface import Moments
from .._kernels.source import Source, load
from .budget import ample_values
from .tiles import Tiles, group_by_tile

if TYPE_CHECKING:
    from .._data.lazy import Lazy


class Sums(NamedTuple):
    moments: Moments
    counts: Array  # Cells per tile


@dataclass(frozen=True, eq=False)
class Summing:
    """A task, with all that it needs to know of its cells."""

    cut: Cut
    lines: np.ndarray | None
    """Those of its block that count; None for all."""
    tile_of: np.ndarray
    places: np.ndarray
    centres: np.ndarray
    backend: BackendName

    def __call__(self, block: Block) -> Sums:
        backend = select_backend(self.backend)
        xp, n_tiles = backend.xp, len(self.centres)
        with kernel_threads(1):  # The scheduler has a thread for each core already.
            block = self.cut(block if self.lines is None else block.along(self.lines)).at(0)
            block = load(block, backend, self.cut.name, any_orientation=True)
            groups = group_by_tile(move(self.tile_of, xp), n_tiles)
            moments = Moments.zeros(n_tiles, len(self.places), block.n_genes, xp)
            # Copies, because arrays that came over a network may be read-only, which Numba would compile for anew.
            places, centres = xp.array(self.places, order="C"), xp.array(self.centres)
            backend.add_moments(block, groups, places, centres, xp.zeros(n_tiles, np.int64), moments)
        return Sums(moments, xp.diff(groups.starts))


def moments_on_workers(source: Source, tiles: Tiles, backend: BackendName) -> Moments:
    """Each worker chooses its backend by name, so a client without a GPU can drive workers that have one."""
    matrix = source.matrix
    store, xp, capacity = cast("Lazy", matrix.store), tiles.backend.xp, Capacity.of(source.room)
    # A task's sums must travel too, so it takes twice as much.
    pieces = store.pieces(min(2 * max(capacity.usual, ample_values(matrix, tiles.n_tiles)), capacity.most))
    tile_of, places, centres = map(to_host, (tiles.tile_of, tiles.places, tiles.tree.centres[: tiles.n_tiles]))
    if not matrix.by_gene:
        cut = matrix.cut(matrix.genes, capacity)
        tasks = [Summing(cut, None, tile_of[cells], places[:, cells], centres, backend) for cells in pieces]
        (sums,) = store.run(tasks, pieces, _on_host, merge)
        return Moments(*(xp.array(part) for part in sums))

    genes = np.arange(matrix.n_genes) if matrix.genes is None else matrix.genes
    held = [(piece, np.flatnonzero((genes >= piece.start) & (genes < piece.stop))) for piece in pieces]
    pieces, columns = [piece for piece, some in held if len(some)], [some for _, some in held if len(some)]
    lines = [
        None if matrix.genes is None else genes[some] - piece.start for piece, some in zip(pieces, columns, strict=True)
    ]
    tasks = [Summing(matrix.cut(None, capacity), some, tile_of, places, centres, backend) for some in lines]
    moments = Moments.zeros(tiles.n_tiles, tiles.n_dims, matrix.n_genes, xp)
    for some, sums in zip(columns, store.run(tasks, pieces, _on_host), strict=True):
        for whole, part in zip(moments, sums, strict=True):
            whole[..., move(some, xp)] = move(part[..., : len(some)], xp)
    return moments


def merge(first: Sums, second: Sums) -> Sums:
    """The sums over two sets of cells (Chan et al. 1979). Neither is altered, so that a task can run again."""
    xp = namespace(first.counts)
    own, other = first.moments, Moments(*(move(part, xp) for part in second.moments))
    counts = first.counts + move(second.counts, xp)
    share = ((counts - first.counts) / xp.maximum(counts, 1))[:, None]
    gap = other.mean - own.mean
    scatter = xp.square(gap, dtype=np.float32)
    scatter *= (share * first.counts[:, None]).astype(np.float32)
    scatter += own.scatter
    scatter += other.scatter
    gap *= share
    gap += own.mean
    return Sums(Moments(gap, scatter, own.cross + other.cross), counts)


def _on_host(sums: Sums) -> list[np.ndarray]:
    return [to_host(part) for part in sums.moments]
