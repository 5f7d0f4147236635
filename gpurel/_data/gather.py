"""Some rows or columns of a matrix as blocks of their final values, for all that is not made of sums.

Blocks are checked, have a line per cell and float values, and belong to the matrix's backend.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._arrays import Array, move, namespace, slices, to_host
from .._kernels import backend_of
from .._kernels.block import Block
from .checking import Checker
from .counts import log_normalized, size_factors
from .matrix import Matrix
from .storage import offsets_of, spans


def take_cells(matrix: Matrix, cells: np.ndarray) -> Block:
    """The rows of these cells."""
    return _take(matrix, cells, matrix.genes)


def cell_blocks(matrix: Matrix, cells: np.ndarray | None = None) -> Iterator[Block]:
    """Blocks of all genes, for all cells or these. If the matrix is `by_gene`, each takes a pass over it.

    `first_cell` is a position in `cells`. The cells in a row of a two-dimensional `cells` stay in one block.
    """
    if cells is None and (whole := _as_it_lies(matrix)) is not None and matrix.genes is None:
        yield whole
    elif cells is None and not matrix.by_gene:
        select = _selection(matrix, matrix.genes)
        yield from (_finish(matrix, select(block), matrix.genes) for block in matrix.stored_blocks())
    else:
        cells, limits = np.arange(matrix.n_cells) if cells is None else cells, matrix.block_sizes
        size = limits.most if matrix.by_gene else limits.divided(4).usual
        n_values = _count_values(matrix, cells.ravel(), False, size).reshape(len(cells), -1).sum(axis=1)
        for span in spans(offsets_of(n_values), size):
            yield replace(take_cells(matrix, cells[span].ravel()), first_cell=span.start)


def gene_blocks(matrix: Matrix, genes: np.ndarray) -> Iterator[tuple[Block, Array, np.ndarray]]:
    """Blocks of all cells, each with the columns in it that hold some of the ascending `genes`, and those genes.

    Unless the matrix is `by_gene`, each takes a pass over it.
    """
    xp, columns = matrix.backend.xp, genes if matrix.genes is None else matrix.genes[genes]
    if matrix.genes is None and (whole := _as_it_lies(matrix)) is not None:
        yield whole, move(columns, xp, np.int64), genes
        return
    size, whole = matrix.block_sizes.most, matrix.storage.whole
    is_small_csr = whole is not None and matrix.storage.sparse and not whole.by_gene and len(whole.values) <= 2 * size
    if is_small_csr and len(genes) == matrix.n_genes and (whole := matrix.resident) is not None:
        factors = None if matrix.total is None else size_factors(matrix.cell_stats().totals, matrix.total)
        yield matrix.backend.extract(whole, columns, factors), move(np.arange(len(genes)), xp), genes
        return
    for span in spans(offsets_of(_count_values(matrix, columns, True, size)), size):
        yield _take(matrix, None, columns[span]), xp.arange(span.stop - span.start, dtype=np.int64), genes[span]


def value_blocks(matrix: Matrix) -> Iterator[Block]:
    """Blocks that hold every value once, from a single pass."""
    if matrix.by_gene:
        return (block for block, _, _ in gene_blocks(matrix, np.arange(matrix.n_genes)))
    return cell_blocks(matrix)


def gene_values(matrix: Matrix, genes: np.ndarray) -> np.ndarray:
    """Cells × a few genes, in any order, dense and on the host."""
    distinct, places = np.unique(genes, return_inverse=True)
    block = _take(matrix, None, distinct if matrix.genes is None else matrix.genes[distinct]).to(np)
    return (block.matrix() if block.indices is None else block.matrix().toarray())[:, places]


def dense_rows(matrix: Matrix, genes: np.ndarray) -> Iterator[Array]:
    """All cells in order, some at a time, as new arrays of cells × the ascending `genes`."""
    backend = matrix.backend
    columns = move(genes, backend.xp, np.int64)
    for block in cell_blocks(matrix):
        for some in slices(block.n_cells, backend.WORKSPACE_BYTES // (8 * len(genes))):
            yield backend.densify(block.lines(some.start, some.stop), columns)[:, : len(genes)]


def _as_it_lies(matrix: Matrix) -> Block | None:
    """The whole container, if it needs no conversion at all."""
    is_final = not (matrix.normalize or matrix.by_gene) and matrix.storage.container.dtype == matrix.dtype
    return matrix.resident if is_final else None


@dataclass(frozen=True, eq=False)
class _Selection:
    """What is done to lines where they are read: some positions along them are kept, and counts are normalised."""

    checker: Checker
    positions: np.ndarray | None
    total: float | None
    factors: np.ndarray | None
    """Of the cells at `positions`, if lines are genes. A line that is a cell tells its own total."""

    def __call__(self, block: Block) -> Block:
        factors = self.factors
        if self.total and factors is None:
            block, stats = self.checker(block, backend_of(block.values))
            factors = size_factors(stats.totals, self.total)
        else:
            block = block.checked(self.checker.name)
        if self.positions is not None:
            block = block.take_positions(self.positions)
        return block if factors is None else log_normalized(block.summed(), factors)


def _selection(matrix: Matrix, positions: np.ndarray | None) -> _Selection:
    total, factors = matrix.total, None
    if total and matrix.by_gene:
        factors = to_host(size_factors(matrix.cell_stats().totals, total))
        factors = factors if positions is None else factors[positions]
    return _Selection(matrix.checker, positions, total, factors)


def _take(matrix: Matrix, cells: np.ndarray | None, columns: np.ndarray | None) -> Block:
    """These rows and columns of the container, in any order. None stands for all."""
    storage, size = matrix.storage, matrix.block_sizes.divided(4).usual
    lines, positions = (columns, cells) if matrix.by_gene else (cells, columns)
    lines, positions = _unless_all(lines, storage.n_lines), _unless_all(positions, storage.line_length)
    block = None
    if not matrix.normalize and positions is None and storage.whole is not None:
        block = storage.whole if lines is None else storage.read(lines)
    elif not matrix.normalize and positions is not None and lines is None:
        block = storage.read_positions(positions)
    if block is None:
        distinct, order = (None, None) if lines is None else np.unique(lines, return_inverse=True)
        pieces = storage.pieces(size) if distinct is None else storage.pieces_of(distinct, size)
        block = Block.stack(list(storage.map(_selection(matrix, positions), pieces)))
        if (order := _unless_all(order, block.n_lines)) is not None:
            block = block.take_lines(order)
    return _finish(matrix, replace(block, first_cell=0, first_gene=0), columns)


def _finish(matrix: Matrix, block: Block, columns: np.ndarray | None) -> Block:
    block = matrix.checker.of_columns(columns)(block, matrix.backend)[0]
    return (block.tidied() if block.by_gene else block).to(matrix.backend.xp)


def _count_values(matrix: Matrix, chosen: np.ndarray, of_genes: bool, size: int) -> np.ndarray:
    """How many values these columns or cells store. They are counted only if they may exceed `size`."""
    storage = matrix.storage
    if of_genes == matrix.by_gene:
        return storage.line_sizes(chosen)
    if not storage.sparse or len(chosen) * storage.n_lines <= size:
        return np.full(len(chosen), storage.n_lines)
    if storage.exact_offsets and storage.offsets[-1] <= size:
        return np.zeros(len(chosen), np.int64)
    if not of_genes and len(chosen) < matrix.n_cells:  # Cells, unlike genes, are alike enough to save a pass.
        return np.full(len(chosen), storage.offsets[-1] // matrix.n_cells + 1)
    pieces = storage.pieces(matrix.block_sizes.divided(4).usual)
    return np.asarray(sum(storage.map(partial(_count_positions, name=matrix.name), pieces)))[chosen]


def _count_positions(block: Block, name: str) -> np.ndarray:
    indices = block.checked(name).indices
    if indices is None or not len(indices):
        return np.full(block.line_length, block.n_lines * (indices is None))
    return to_host(namespace(indices).bincount(indices.astype(np.int64), minlength=block.line_length))


def _unless_all(chosen: np.ndarray | None, size: int) -> np.ndarray | None:
    return None if chosen is None or (len(chosen) == size and (chosen == np.arange(size)).all()) else chosen
