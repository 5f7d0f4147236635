"""A user's graph, in any of its forms, as cells × k indices. It is only ever read: SciPy would sort it in place."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from .._arrays import Array, is_sparse, move, namespace, slices, sparse_namespace, to_host_together
from .._checks import as_array
from .._kernels.block import Block
from .._kernels.networks import MAX_NEIGHBORS

DEFAULT_NEIGHBORS = 20


def check_graph(graph: Any, n_cells: int) -> Callable[[ModuleType], Array]:
    """Check a graph now, and return the function that converts it, which many runs never need.

    That gives int32 indices in the namespace passed to it, without the cell itself, and with -1 for none.
    A `graph` that is a function is not even called until then.
    """
    if callable(graph):
        return lambda xp: check_graph(graph(), n_cells)(xp)
    graph = graph.tocsr() if is_sparse(graph) else as_array(graph)
    holds_indices = not is_sparse(graph) and graph.dtype.kind in "iu"
    if graph.ndim != 2 or graph.shape[0] != n_cells or not (holds_indices or graph.shape[1] == n_cells):
        raise ValueError(
            f"neighbors must be {n_cells:,} × k integer indices or a {n_cells:,} × {n_cells:,} matrix of distances, "
            f"to match X, but is {graph.dtype} of the shape {graph.shape}. Compute it for these cells."
        )
    if holds_indices:
        if not 1 <= graph.shape[1] <= MAX_NEIGHBORS:
            raise ValueError(
                f"neighbors has {graph.shape[1]} columns, and 1 to {MAX_NEIGHBORS} work. Keep the nearest."
            )
        _check_range(graph, -1, n_cells)
        return partial(_from_indices, graph)
    if not is_sparse(graph):
        if 2 * int((graph[:256] == 0).sum()) < graph[:256].size:
            return partial(_from_dense, graph)
        graph = sparse_namespace(graph).csr_matrix(graph.astype(np.float32))  # Mostly zeros, which are no edges.
    rows = Block.of(graph, name="neighbors")
    _check_range(graph.indices[: int(rows.indptr[-1])], 0, n_cells)
    return partial(_from_sparse, rows)


def _check_range(indices: Array, lowest: int, n_cells: int) -> None:
    for index in map(int, to_host_together(indices.min(), indices.max())) if indices.size else ():
        if not lowest <= index < n_cells:
            raise ValueError(
                f"neighbors holds the index {index}, out of range for cells numbered 0 to {n_cells - 1}. "
                "Subtract 1 from indices that come from R, and search again after subsetting the cells."
            )


def _from_indices(indices: Array, xp: ModuleType) -> Array:
    indices = move(indices, xp).astype(np.int32, copy=False)
    return xp.where(indices == xp.arange(len(indices), dtype=np.int32)[:, None], np.int32(-1), indices)


def _from_dense(distances: Array, xp: ModuleType) -> Array:
    """Every cell is listed, so the default number of nearest are taken."""
    here, n_cells = namespace(distances), len(distances)
    nearest = []
    for some in slices(n_cells, 256):
        rows = distances[some].astype(np.float64)
        rows[here.arange(len(rows)), here.arange(some.start, some.stop)] = np.inf
        nearest.append(here.argsort(rows, axis=1, kind="stable")[:, :DEFAULT_NEIGHBORS].astype(np.int32))
    return _from_indices(here.concatenate(nearest), xp)


def _from_sparse(rows: Block, xp: ModuleType) -> Array:
    """Stored zeros count: identical cells are true neighbours. Rows past the limit keep their nearest."""
    here = namespace(rows.indptr)
    assert rows.indices is not None
    lengths = here.diff(rows.indptr)
    longest = int(lengths.max())
    if 0 < longest <= MAX_NEIGHBORS and len(rows.values) == longest * rows.n_cells:
        return _from_indices(rows.indices.reshape(-1, longest), xp)
    neighbors = here.full((rows.n_cells, max(1, min(longest, MAX_NEIGHBORS))), -1, np.int32)
    for some in slices(rows.n_cells, 2**22 // longest) if longest else ():
        part = rows.lines(some.start, some.stop)
        stored = here.arange(longest) < lengths[some, None]
        indices = here.full(stored.shape, -1, np.int32)
        indices[stored] = part.indices
        if longest > MAX_NEIGHBORS:
            distances = here.full(stored.shape, np.inf)
            distances[stored] = part.values
            nearest = here.argsort(distances, axis=1, kind="stable")[:, :MAX_NEIGHBORS]
            indices = here.take_along_axis(indices, nearest, axis=1)
        neighbors[some] = indices
    return _from_indices(neighbors, xp)
