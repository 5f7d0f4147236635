"""Adding up a matrix's batches: in place, or on Dask's workers, from where only the sums travel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil

import numba
import numpy as np

from .._arrays import slices, to_host
from .._data import Batch, Matrix
from .._kernels import Backend
from .._kernels.interface import GENE_PADDING, Sums, padded
from .._kernels.threads import kernel_threads
from .._progress import progress_bar
from .groups import Groups

_PANEL_BYTES = 2**28


def sum_groups(matrix: Matrix, groupings: Sequence[Groups], progress: bool | None = False) -> list[Sums]:
    """The sums of all genes for each way of grouping the cells, from one pass."""
    # Merging a block's sums takes as long for few cells as for many, so blocks should outweigh the sums.
    n_values = matrix.n_genes * max(groups.n_groups for groups in groupings)
    needs_depth = any(groups.typical_depth is not None for groups in groupings)
    xp = matrix.backend.xp
    if matrix.storage.is_remote:
        merge = _join_genes if matrix.by_gene else _join_cells

        def task_for(cells: slice) -> partial[tuple[list[Sums], int]]:
            return partial(_sum_batch, [groups.of_cells(cells, np) for groups in groupings], matrix.dtype)

        found = matrix.reduce_on_workers(task_for, merge, n_values, needs_depth)[0]
        return [Sums._make(xp.array(part) for part in sums) for sums in found]

    results = [_no_sums(groups, matrix.n_genes, matrix.dtype, matrix.backend) for groups in groupings]
    n_threads = max(1, numba.get_num_threads() - matrix.storage.n_reading_threads)
    with progress_bar("Reading X", matrix.n_cells * matrix.storage.container.shape[1], progress) as bar:
        for batch in matrix.batches(n_values, needs_depth):
            for groups, sums in zip(groupings, results, strict=True):
                if matrix.by_gene:  # Every block has all cells, which must be counted once.
                    sums.moments[...] = 0
                with kernel_threads(n_threads):
                    _add(batch, groups.of_cells(batch.block.cells, xp), sums, matrix.backend)
            bar.update(batch.block.n_cells * batch.block.n_genes)
    return results


def sum_panels(
    matrix: Matrix, groupings: Sequence[Groups], progress: bool | None = False, most_bytes: float = np.inf
) -> Iterator[tuple[slice, list[Sums]]]:
    """The same sums, for some genes at a time. Only to stay within `most_bytes` is a file read more than once."""
    if (whole := matrix.resident) is not None:
        most_bytes = min(most_bytes, max(_PANEL_BYTES, whole.values.nbytes))
        if room := matrix.backend.PYRAMID_BYTES:  # A panel whose pyramid fits has it built only once.
            most_bytes = min(most_bytes, room // 2)
    gene_bytes = sum(groups.n_groups * 4 * (3 + groups.n_regressors) for groups in groupings)
    n_panels = max(1, ceil(gene_bytes * matrix.n_genes / most_bytes))
    for genes in slices(matrix.n_genes, padded(ceil(matrix.n_genes / n_panels))):
        yield genes, sum_groups(matrix.of_genes(genes), groupings, progress)


def _no_sums(groups: Groups, n_genes: int, dtype: np.dtype, backend: Backend) -> Sums:
    return Sums.zeros(groups.n_groups, groups.n_regressors, n_genes, dtype, backend.xp)


def _add(batch: Batch, groups: Groups, sums: Sums, backend: Backend) -> None:
    regressors, before = groups.all_regressors(batch.n_detected), sums.moments.copy()
    if groups.moments is None:
        backend.add_moments(groups.members, regressors, sums.moments)
    else:
        sums.moments[...] = groups.moments
    if len(batch.columns):
        arguments = batch.block, batch.columns, batch.first_gene, batch.factors
        backend.add_sums(*arguments, groups.members, regressors, before, sums)


def _sum_batch(groupings: list[Groups], dtype: np.dtype, batch: Batch, backend: Backend) -> tuple[list[Sums], int]:
    """A worker's task: the sums of one batch, on the host, and the number of their genes."""
    results = []
    for groups in groupings:
        # Arrays that came over a network may be read-only, and Numba would compile anew for those.
        own = replace(groups, labels=backend.xp.array(groups.labels), regressors=backend.xp.array(groups.regressors))
        sums = _no_sums(groups, len(batch.columns), dtype, backend)
        _add(batch._replace(first_gene=0), own, sums, backend)
        results.append(Sums._make(map(to_host, sums)))
    return results, len(batch.columns)


def _join_cells(first: tuple[list[Sums], int], second: tuple[list[Sums], int]) -> tuple[list[Sums], int]:
    return list(map(merge_sums, first[0], second[0])), first[1]


def _join_genes(first: tuple[list[Sums], int], second: tuple[list[Sums], int]) -> tuple[list[Sums], int]:
    (lefts, n_left), (rights, n_right) = first, second

    def join(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        padding = np.zeros((*left.shape[:-1], -(n_left + n_right) % GENE_PADDING), left.dtype)
        return np.concatenate([left[..., :n_left], right[..., :n_right], padding], axis=-1)

    joined = [Sums(left.moments, *map(join, left[1:], right[1:])) for left, right in zip(lefts, rights, strict=True)]
    return joined, n_left + n_right


def merge_sums(first: Sums, second: Sums) -> Sums:
    """The sums over two sets of cells (Chan et al. 1979). Neither is altered, so that a task can run again."""
    moments = first.moments + second.moments
    share = (second.n_cells / moments[:, 0, 0].clip(1))[:, None]
    gap = second.mean - first.mean
    weighted = (gap * (share * first.n_cells[:, None])).astype(np.float32)
    cross = weighted[:, None] * (second.centres - first.centres).astype(np.float32)[:, :, None]
    cross += first.cross
    cross += second.cross
    scatter = (first.scatter + second.scatter + gap * weighted).astype(np.float32, copy=False)
    return Sums(
        moments, first.n_expressing + second.n_expressing, first.mean + gap * share.astype(gap.dtype), scatter, cross
    )
