"""A matrix as blocks that are safe for a backend's kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data import Array, Block, Matrix, move, slices
from .._data.block import damaged
from .._data.memory import VALUE_BYTES
from .interface import Backend
from .upload import pinned, uploaded

LARGEST_VALUE = 1e12
"""Sums of squares stay well inside float32 up to here."""
_ROOM_BESIDE_MEMORY = 2**29
"""Passes over a matrix in memory are cheap, so its blocks stay small however much memory is free."""


@dataclass
class Source:
    """Every block that this yields is checked, tidy and on the backend's device. The matrix is never altered.

    `room` is how many bytes the blocks may take, by default half of the host's free memory.
    """

    matrix: Matrix
    backend: Backend
    room: int | None = None

    @cached_property
    def _whole(self) -> Block | None:
        """The matrix itself, in either orientation, if it needs no copy."""
        whole = self.matrix.resident(self.backend.xp)
        if whole is None or (whole.by_gene and self.backend.xp is not np):
            return None
        whole = whole.to(self.backend.xp)
        return whole if _inspect(whole, self.backend, self.matrix.name) else None

    @property
    def is_checked(self) -> bool:
        """Whether all of the matrix has been checked where it lies. Otherwise each block is, as it is read."""
        return self._whole is not None

    def blocks(self, ample: int = 0) -> Iterator[Block]:
        """All values once, for `add_moments`, in blocks of whole cells or of whole genes.

        A file's reading starts at once. A block is valid until the next is asked for, and has `ample` values if it can.
        """
        if self._whole is not None:
            return iter([self._whole])
        if self.backend.xp is not np and self.matrix.store.place in ("host", "disk"):
            blocks = uploaded(self.matrix.blocks(self.room, pinned), self.backend.xp)
        else:
            blocks = self.matrix.blocks(self._room_for(ample), ample=ample)
        return (load(block, self.backend, self.matrix.name, any_orientation=True) for block in blocks)

    def cell_blocks(self, cells: np.ndarray | None = None) -> Iterator[Block]:
        """Blocks of all genes, for all cells or these. `first_cell` is a position in `cells`."""
        if cells is None and not self.matrix.by_gene:
            return self.blocks()
        return map(self.load, self.matrix.cell_blocks(self._room_for(0), cells))

    def gene_blocks(self, genes: np.ndarray) -> Iterator[tuple[Block, Array, np.ndarray]]:
        """Blocks of all cells, each with the columns in it that hold some of the ascending `genes`, and those genes."""
        xp = self.backend.xp
        if not self.matrix.by_gene and self._whole is not None:
            yield self._whole, move(genes, xp, np.int64), genes
            return
        for block in map(self.load, self.matrix.gene_blocks(genes, self._room_for(0))):
            yield block, xp.arange(block.n_genes, dtype=np.int64), genes[block.first_gene :][: block.n_genes]

    def dense_rows(self, genes: np.ndarray) -> Iterator[Array]:
        """All cells in order, some at a time, as new arrays of cells × the ascending `genes`."""
        columns = move(genes, self.backend.xp, np.int64)
        for block in self.cell_blocks():
            for some in slices(block.n_cells, self.backend.WORKSPACE_BYTES // (8 * len(genes))):
                yield self.backend.densify(block.lines(some.start, some.stop), columns)[:, : len(genes)]

    def load(self, block: Block) -> Block:
        return load(block, self.backend, self.matrix.name)

    def _room_for(self, n_values: int) -> int | None:
        if self.matrix.store.place != "host" or self.backend.xp is not np:
            return self.room
        wanted = max(_ROOM_BESIDE_MEMORY, n_values * VALUE_BYTES)
        return min(self.room or wanted, wanted)


def load(block: Block, backend: Backend, name: str, *, any_orientation: bool = False) -> Block:
    """A block as kernels need it. With `any_orientation` it is for `add_moments`, which on the CPU takes genes too."""
    loaded = block.to(backend.xp)
    ordered = _inspect(loaded, backend, name)
    oriented = not loaded.by_gene or (any_orientation and backend.xp is np)
    return loaded if ordered and oriented else loaded.tidied().to(backend.xp)


def _inspect(block: Block, backend: Backend, name: str) -> bool:
    """Refuse what no kernel may see, and tell whether the indices are in order."""
    if block.indices is None and len(block.values) != block.n_lines * block.line_length:
        raise ValueError(
            f"{name} gave {len(block.values):,} values for a dense block of {block.n_cells:,} cells × "
            f"{block.n_genes:,} genes. Build or load it anew."
        )
    found = backend.inspect(block)
    if not found.in_range:
        raise damaged(name)
    if not np.isfinite(found.largest):
        raise ValueError(
            f"{name} holds NaN or infinity. Drop or fill those values; a logarithm of 0, or scaling a "
            "constant gene, is the usual cause."
        )
    if found.largest > LARGEST_VALUE:
        raise ValueError(
            f"{name} holds values as large as {found.largest:.3g}, and the limit is {LARGEST_VALUE:.0e}. "
            "Scale them down, or take their logarithm."
        )
    return found.ordered
