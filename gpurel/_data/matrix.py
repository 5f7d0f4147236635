"""X, with the choice of its genes and its normalisation, as a stream of batches for the summing kernel."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Container, is_dask, is_instance, is_sparse, move, namespace, on_device, to_host
from .._kernels import Backend, BackendName, select_backend
from .._kernels.block import Block, float_type
from .._kernels.interface import CellStats
from .._kernels.threads import kernel_threads
from .._messages import say
from .checking import Checker
from .counts import Normalize, check_counts, check_normalize, count_size, recognise_unlogged, size_factors
from .disk import DiskStorage
from .memory import VALUE_BYTES, BlockSizes, free_memory
from .storage import MemoryStorage, Result, Storage
from .upload import from_other_threads, pinned, uploaded

_MEMORY_BESIDE_A_MATRIX = 2**29
"""Passes over a matrix in memory are cheap, so its blocks stay small however much memory is free."""
_SAMPLED_CELLS, _N_TYPICAL_CELLS = 4096, 101


class Batch(NamedTuple):
    """A checked block, and how to read it. Its arrays belong to the backend."""

    block: Block
    columns: np.ndarray
    """Those of the block that are chosen, ascending, on the host. They are the matrix's genes from `first_gene` on."""
    first_gene: int
    cells: CellStats
    """Over all genes; or for a block of genes whose matrix was not scanned, over that block's."""
    factors: Array | None
    """Each value counts as log1p(value × its cell's factor). None leaves it as it is."""
    n_detected: Array
    """Per cell: its measure of depth."""


@dataclass
class _Findings:
    """What passes over a container have shown. All views of a `Matrix` share it."""

    cell_stats: dict[str, CellStats] = field(default_factory=dict)  # By backend, as `resident` is.
    resident: dict[str, Block | None] = field(default_factory=dict)
    median_total: float | None = None
    sample: Block | None = None
    n_detected: np.ndarray | None = None  # Where that is not the number of values other than 0.


class Matrix:
    """Cells × genes: dense or sparse, on the host or the device, in memory, on disk or in Dask.

    `genes` chooses columns, and ascends. `normalize` scales each cell's counts over all columns to that total, or to
    the median if it is True, and takes log1p; "auto" does so if the values have no logarithm yet. Both apply as blocks
    are read: the container is never copied whole. `n_embedded` is how many genes its embeddings were made from, if
    that is known.
    """

    def __init__(
        self,
        container: Container,
        name: str = "X",
        *,
        genes: np.ndarray | None = None,
        normalize: Normalize = False,
        gene_names: np.ndarray | None = None,
        n_embedded: int | None = None,
    ) -> None:
        self.storage = open_storage(container, name)
        self.name, self.n_embedded, self._findings = name, n_embedded, _Findings()
        self.n_cells, self.n_columns = map(int, self.storage.container.shape)
        self.genes = None if genes is None or len(genes) == self.n_columns else np.asarray(genes, np.int64)
        self.n_genes = self.n_columns if self.genes is None else len(self.genes)
        self._is_rescaled = False
        self.normalize = self._settle(check_normalize(normalize))
        names = np.arange(self.n_columns) if gene_names is None else gene_names
        self.checker = Checker(name, names, self.genes, bool(self.normalize))
        self.backend_name: BackendName = "cpu"
        self.backend = select_backend("cpu")
        self.memory: int | None = None
        """The bytes that blocks may take; None for half of the free memory."""

    def _settle(self, normalize: Normalize) -> bool | float:
        if normalize != "auto":
            if normalize:
                check_counts(self.sample, self.name)
            return normalize
        if found := recognise_unlogged(self.sample, self.n_columns):
            say(
                f"{self.name} holds {found}, so each cell is scaled to the median total and log1p is taken as it is "
                "read. normalize=False takes the values as they are."
            )
            self._is_rescaled = found != "counts"
        return found is not None

    @property
    def sample(self) -> Block:
        """Some cells, as they are stored, on the host. If the matrix is `by_gene`, it may hold only some genes."""
        if self._findings.sample is None:
            block = self.storage.sample().checked(self.name)
            if block.by_gene and block.n_cells > _SAMPLED_CELLS:
                block = block.take_positions(np.arange(_SAMPLED_CELLS))
            self._findings.sample = block.tidied()
        return self._findings.sample

    @classmethod
    def of(cls, X: "Container | Matrix", normalize: Normalize, backend: BackendName) -> "Matrix":
        """The user's X, to be read for this backend. What is a `Matrix` already keeps its own normalisation."""
        matrix = X if isinstance(X, Matrix) else cls(X, normalize=normalize)
        return matrix._view(backend_name=backend, backend=select_backend(backend))

    def within(self, memory: int | None) -> Self:
        return self._view(memory=memory)

    def of_genes(self, genes: slice | np.ndarray) -> Self:
        """Some of the chosen genes, ascending."""
        columns = (np.arange(self.n_genes) if self.genes is None else self.genes)[genes]
        return self if len(columns) == self.n_genes else self._view(genes=columns, n_genes=len(columns))

    def parts(self, cells: np.ndarray) -> Iterator[tuple[slice, Self]]:
        """The rows of these ascending cells, some at a time, as matrices in memory; each with its span of `cells`."""
        storage, normalize, n_detected, first = self.storage, self.total or False, self._findings.n_detected, 0
        pieces = storage.pieces_of(cells, self.block_sizes.usual)
        for piece, block in zip(pieces, storage.map(copy.copy, pieces), strict=True):
            rows = MemoryStorage(block.checked(self.name).matrix(), self.name)
            found = _Findings(n_detected=None if n_detected is None else n_detected[piece])
            part = self._view(storage=rows, n_cells=len(piece), normalize=normalize, _findings=found)
            yield slice(first, first := first + len(piece)), part

    def indexed_by_cell(self) -> Self:
        """The same values, with a CSR copy in place of a CSC matrix in memory."""
        whole = self.storage.whole
        if whole is None or not (whole.by_gene and self.storage.sparse):
            return self
        whole.checked(self.name)
        return self._view(storage=MemoryStorage(self.storage.container.tocsr(), self.name), _findings=_Findings())

    def _view(self, **changes: Any) -> Self:
        view = copy.copy(self)
        vars(view).update(changes)
        return view

    @property
    def by_gene(self) -> bool:
        return self.storage.by_gene

    @property
    def dtype(self) -> np.dtype:
        """Of the values as kernels see them."""
        return np.dtype(np.float32) if self.normalize else float_type(self.storage.container.dtype)

    @property
    def block_sizes(self) -> BlockSizes:
        return BlockSizes.within(self._room)

    @property
    def room_on_host(self) -> float:
        """The bytes that blocks may take on their way to the backend. Those of a matrix on a GPU take none."""
        return np.inf if self.backend.xp is not np and on_device(self.storage.container) else free_memory(np) // 2

    @property
    def _room(self) -> float:
        return self.memory or min(free_memory(self.backend.xp) // 2, self.room_on_host)

    @property
    def resident(self) -> Block | None:
        """The container as one checked block, if the backend can sum it where it lies. The first use scans it."""
        backend, whole, found = self.backend, self.storage.whole, self._findings
        if whole is None or namespace(whole.values) is not backend.xp:
            return None
        if whole.values.dtype not in backend.SUMMED_TYPES or (whole.by_gene and not backend.SUMS_BY_GENE):
            return None
        if backend.NAME not in found.resident:
            whole = whole.to(backend.xp, backend.SUMMED_TYPES)
            stats = self.checker.scan(whole, backend)
            # On a GPU, many blocks cost many launches, so a sorted copy is made if memory allows.
            if stats is None and on_device(whole.values) and len(whole.values) <= 2 * self.block_sizes.most:
                whole, stats = self.checker.sorted(whole, backend)
            if stats is not None:
                found.cell_stats[backend.NAME] = stats
            found.resident[backend.NAME] = None if stats is None else whole
        return found.resident[backend.NAME]

    @property
    def known_cell_stats(self) -> CellStats | None:
        """`cell_stats` if the container is resident or has been read already, and otherwise None."""
        _ = self.resident
        return self._findings.cell_stats.get(self.backend.NAME)

    def cell_stats(self) -> CellStats:
        """Over all columns, chosen or not. Unless they are known, this takes a pass."""
        if self.known_cell_stats is None:
            pieces = self.storage.pieces(self.block_sizes.divided(4).usual)
            scan = partial(_scan, self.checker, self.backend_name, self.storage.is_remote)
            self.keep_cell_stats(list(self.storage.map(scan, pieces)))
        return self._findings.cell_stats[self.backend.NAME]

    def keep_cell_stats(self, parts: Sequence[CellStats]) -> None:
        """Remember those that a pass has found, block by block."""
        xp = self.backend.xp
        fields = ([move(part, xp) for part in field] for field in zip(*parts, strict=True))
        stats = CellStats._make(map(sum if self.by_gene else xp.concatenate, fields))
        self._findings.cell_stats.setdefault(self.backend.NAME, stats)

    @property
    def total(self) -> float | None:
        """What each cell is scaled to, if anything. The median, as scanpy's, is that of the cells with any count."""
        if self.normalize is not True:
            return self.normalize or None
        if self._findings.median_total is None:
            median = self.backend.median_of_positive(self.cell_stats().totals) or 1.0
            self._findings.median_total = median / self._count_size()
        return self._findings.median_total

    def _count_size(self) -> float:
        """Counts per million have lost the cells' totals, but a typical cell's smallest value is still one count."""
        if not self._is_rescaled:
            return 1
        from .gather import take_cells

        totals, n_detected, hashes = map(to_host, self.cell_stats())
        # Hashes break the ties, so that the order of the cells plays no part.
        typical = np.lexsort([hashes, np.abs(n_detected - np.median(n_detected))])[:_N_TYPICAL_CELLS]
        stored = self._view(normalize=False, genes=None, n_genes=self.n_columns)
        rows = take_cells(stored, np.sort(typical)).to(np)
        if (size := count_size(rows)) is None and np.ptp(totals[typical]) < totals[typical].max() / 100:
            # Dividing by the genes' lengths, as for TPM, hides the multiples. Most values still were a single count.
            return float(np.median(rows.values[rows.values > 0]))
        return size or 1

    def count_as_detected(self, n_detected: np.ndarray) -> None:
        """Let batches report these numbers for the cells, in place of how many of their values are not 0."""
        self._findings.n_detected = n_detected

    def n_detected(self) -> Array:
        """Per cell, as batches report it."""
        given = self._findings.n_detected
        return self.cell_stats().n_detected if given is None else move(given, self.backend.xp)

    def stored_blocks(self, n_values: int = 0) -> Iterator[Block]:
        """The container in its own order, unchecked. A block is valid until the next is asked for.

        Blocks hold at least `n_values`, as far as memory allows.
        """
        storage, xp, memory = self.storage, self.backend.xp, self._room
        if xp is np and isinstance(storage, MemoryStorage):
            memory = min(memory, max(_MEMORY_BESIDE_A_MATRIX, n_values * VALUE_BYTES))
        sizes = BlockSizes.within(memory).at_least(0 if self.by_gene else n_values)
        sizes = sizes if storage.container.dtype == np.float32 else sizes.divided(2)
        if xp is not np and on_device(storage.container):
            sizes = sizes.as_large_as_fit()
        if xp is np or on_device(storage.container):
            return storage.stream(sizes, np.empty)
        if is_dask(storage.container):
            return from_other_threads(storage.stream(sizes, np.empty), xp)
        return uploaded(storage.stream(sizes, pinned), xp)

    def batches(self, n_values: int, needs_cell_stats: bool) -> Iterator[Batch]:
        """One pass, for work in this process. A resident container is a single batch."""
        prepare = self._preparation(needs_cell_stats)
        if self.resident is not None:
            yield prepare.batch(self.resident, self.cell_stats(), self.backend)
            return
        found: list[CellStats] = []
        for block in self.stored_blocks(n_values):
            batch = prepare(block, self.backend)
            yield batch
            found = _with_block(found, batch.cells, self.by_gene)
        self.keep_cell_stats(found)

    def reduce_on_workers(
        self,
        task_for: Callable[[slice], Callable[[Batch, Backend], Result]],
        merge: Callable[[Result, Result], Result],
        n_values: int,
        needs_cell_stats: bool,
    ) -> Result:
        """One pass on a Dask cluster. Each batch goes to the task for its cells, whose result must be on the host.

        Each worker chooses its backend by name, so a client without a GPU can drive workers that have one.
        """
        prepare, sizes = self._preparation(needs_cell_stats), self.block_sizes
        pieces = self.storage.pieces(min(2 * max(sizes.usual, 0 if self.by_gene else n_values), sizes.most))
        cells = [slice(0, self.n_cells)] * len(pieces) if self.by_gene else pieces
        tasks = [partial(_run_task, task_for(some), prepare, self.backend_name) for some in cells]
        result, found = self.storage.reduce(tasks, pieces, partial(_merge_results, merge, self.by_gene))
        self.keep_cell_stats(found)
        return result

    def _preparation(self, needs_cell_stats: bool) -> "_Preparation":
        """A block of genes cannot tell its cells' totals, so those take a pass of their own."""
        needs_scan = self.by_gene and self.resident is None and (needs_cell_stats or self.normalize)
        stats = CellStats._make(map(to_host, self.cell_stats())) if needs_scan else None
        return _Preparation(self.checker, self.genes, self.total, stats, self._findings.n_detected)


class _Preparation(NamedTuple):
    """What turns a stored block into a batch, in this process or another."""

    checker: Checker
    genes: np.ndarray | None
    total: float | None
    cell_stats: CellStats | None
    n_detected: np.ndarray | None

    def __call__(self, block: Block, backend: Backend) -> Batch:
        block, stats = self.checker(block, backend)
        if self.cell_stats is not None:
            stats = CellStats._make(move(part, backend.xp) for part in self.cell_stats)
        return self.batch(block, stats, backend)

    def batch(self, block: Block, stats: CellStats, backend: Backend) -> Batch:
        columns, first_gene = np.arange(block.n_genes), block.first_gene
        if self.genes is not None:
            first_gene, stop = np.searchsorted(self.genes, [first_gene, first_gene + block.n_genes]).tolist()
            columns = self.genes[first_gene:stop] - block.first_gene
        factors = None if self.total is None else size_factors(stats.totals, self.total)
        n_detected = stats.n_detected if self.n_detected is None else move(self.n_detected[block.cells], backend.xp)
        return Batch(block, columns, first_gene, stats, factors, n_detected)


def open_storage(container: Any, name: str) -> Storage:
    if is_instance(container, "anndata", "AnnData"):
        raise TypeError(f"{name} is an AnnData, and this function takes a matrix. Call its namesake in gpurel.tl.")
    if getattr(container, "dtype", None) is None:
        container = np.asarray(container)  # Lists and data frames.
    if is_sparse(container) and container.format not in ("csr", "csc"):
        container = type(container)(container).tocsr()  # The constructor checks the indices.
    if len(container.shape) != 2 or 0 in container.shape:
        raise ValueError(f"{name} must be a matrix of cells × features, but its shape is {container.shape}.")
    if np.isnan(container.shape).any():
        raise ValueError(f"{name} is a Dask array with chunks of unknown size. Call its compute_chunk_sizes().")
    if np.dtype(container.dtype).kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {container.dtype}. Drop any text columns.")
    if is_dask(container):
        from .dask_array import DaskStorage

        return DaskStorage(container, name)
    in_memory = isinstance(container, np.ndarray) or is_sparse(container) or on_device(container)
    return MemoryStorage(container, name) if in_memory else DiskStorage(container, name)


def _with_block(found: list[CellStats], stats: CellStats, by_gene: bool) -> list[CellStats]:
    """Blocks of genes all have the same cells, so their statistics are added up at once."""
    return [CellStats._make(map(sum, zip(*found, stats, strict=True)))] if by_gene else [*found, stats]


def _scan(checker: Checker, backend_name: BackendName, is_remote: bool, block: Block) -> CellStats:
    stats = checker(block, select_backend(backend_name))[1]
    return CellStats._make(map(to_host, stats)) if is_remote else stats


def _run_task(
    task: Callable[[Batch, Backend], Result], prepare: _Preparation, backend_name: BackendName, block: Block
) -> tuple[Result, list[CellStats]]:
    backend = select_backend(backend_name)
    with kernel_threads(1):  # The scheduler has a thread for each core already.
        batch = prepare(block, backend)
        return task(batch, backend), [CellStats._make(map(to_host, batch.cells))]


def _merge_results(
    merge: Callable[..., Result], by_gene: bool, first: Any, second: Any
) -> tuple[Result, list[CellStats]]:
    found = _with_block(first[1], second[1][0], True) if by_gene else first[1] + second[1]
    return merge(first[0], second[0]), found
