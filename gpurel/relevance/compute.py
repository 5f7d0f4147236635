"""From the user's arrays to a result: checks, the pass over X, and the choice of method."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, TypeAlias, get_args

import numba
import numpy as np

from ..backends import BackendName, select_backend
from ..backends.cpu.launch import kernel_threads
from ..backends.interface import Moments, Stencil
from ..backends.source import Source
from ..blocks import Array, Block, Matrix, to_host
from ..checks import check_choice, check_coords, check_count
from ..neighbors import check_graph, expression_neighbors
from ..progress import progress_bar
from .budget import ample_values, dense_genes, fixed_bytes, room_for_blocks
from .differences import Destiny, Paper
from .estimator import Estimator
from .regression import Regression
from .result import MAX_CUTOFF, Estimate, Relevance
from .significance import Statistics
from .tiles import MAX_TILES, Tiles
from .workers import moments_on_workers

Method: TypeAlias = Literal["regression", "paper", "destiny"]
METHODS: tuple[Method, ...] = get_args(Method)
DEFAULT_CUTOFF = 10


def gene_relevance(
    X: Any,
    coords: Any,
    method: Method = "regression",
    neighbors: Any = None,
    cutoff: int | None = None,
    weights: Any = None,
    backend: BackendName = "auto",
    *,
    smooth: bool = True,
    n_tiles: int = 1024,
    normalize: bool | float = False,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
) -> Relevance:
    """Find the genes that drive an embedding, and where (Angerer et al. 2020).

    In each cell, genes are ranked by the norm of their derivative along the embedding. A gene's relevance is the
    share of cells in which it is among the `cutoff` highest.

    Parameters
    ----------
    X
        Cells × genes, normalised and usually logarithmic. Dense or sparse, NumPy, SciPy or CuPy, on disk or in Dask.
    coords
        Cells × 1 to 10 dimensions.
    method
        "regression" fits local slopes and keeps what stands out from noise. "paper" is the publication's Eq. 2, and
        "destiny" what the R package of that name computes; both favour noisy genes.
    neighbors
        Each cell's neighbours in expression space: cells × k indices with -1 for none, or a cells × cells matrix of
        distances. By default, the 20 nearest in 50 principal components. The regression needs them only to smooth
        a relevance map.
    cutoff
        How many genes count as relevant in a cell. By default 10, or half of the genes if that is fewer.
    weights
        Each dimension's factor in the norms, such as a diffusion map's eigenvalues.
    backend
        "auto" takes the GPU where CuPy has one, else the CPU.
    smooth
        For "destiny": whether to smooth the derivatives along each dimension.
    n_tiles
        Into how many tiles the regression and the p-values divide the embedding.
    normalize
        For raw counts: scale each cell to this total, and take log1p, as X is read. True takes the median total, as
        scanpy does, for one more pass.
    memory_limit
        How much the run may take beside its inputs, in bytes or as in "4GB". By default it goes by the free memory.
    progress
        Whether long work shows a bar. By default, in terminals and notebooks.

    Examples
    --------
    >>> import gpurel
    >>> data = gpurel.datasets.branching(3000, 500)
    >>> result = gpurel.gene_relevance(data.X, data.coords, backend="cpu")
    >>> result.top_genes.shape
    (3000, 10)
    >>> result.global_relevance.argmax() in data.drivers
    True
    """
    if cutoff is not None:
        check_count("cutoff", cutoff, 1, MAX_CUTOFF)
    options: dict[str, Any] = {"normalize": normalize, "memory_limit": memory_limit, "progress": progress}
    found = estimate(
        X,
        coords,
        method,
        neighbors,
        weights,
        backend,
        smooth=smooth,
        n_tiles=n_tiles,
        cutoff=cutoff or DEFAULT_CUTOFF,
        **options,
    )
    return Relevance(
        **vars(found), cutoff=min(DEFAULT_CUTOFF, max(1, found.n_genes // 2)) if cutoff is None else int(cutoff)
    )


def estimate(
    X: Any,
    coords: Any,
    method: Method = "regression",
    neighbors: Any = None,
    weights: Any = None,
    backend: BackendName = "auto",
    *,
    smooth: bool = True,
    n_tiles: int = 1024,
    normalize: bool | float = False,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
    cutoff: int = 1,
) -> Estimate:
    """`gene_relevance` without the ranking of all genes, for when only some genes' derivatives or map are wanted.

    `neighbors` may also be a function that returns them, to be called if they are needed. Memory is set aside for
    `cutoff` ranks per cell.
    """
    check_choice("method", method, METHODS)
    n_tiles = check_count("n_tiles", n_tiles, 16, MAX_TILES)
    matrix, engine = Matrix.of(X, normalize), select_backend(backend)
    coords = check_coords(coords, matrix.n_cells, engine.xp)
    weights = _check_weights(weights, len(coords))
    read_graph = None if neighbors is None or callable(neighbors) else check_graph(neighbors, matrix.n_cells)

    fixed = fixed_bytes(matrix, len(coords), n_tiles, cutoff, method, engine)
    source = Source(matrix, engine, room := room_for_blocks(matrix, fixed, method, memory_limit, engine))

    # The first block is read while the tiles are laid.
    blocks = None if matrix.store.place == "cluster" else source.blocks(ample_values(matrix, n_tiles))
    tiles = Tiles(coords, n_tiles, source)

    def sum_tiles() -> Moments:
        if blocks is None:
            return moments_on_workers(matrix, tiles, backend, room)
        return _read_moments(matrix, blocks, tiles, progress)

    @cache
    def find_neighbors() -> Array:
        if neighbors is None:
            return expression_neighbors(source, statistics().means, statistics().variances)
        return (read_graph or check_graph(neighbors(), matrix.n_cells))(engine.xp)

    estimator: Estimator
    statistics: Callable[[], Statistics]
    if method == "regression":
        moments = sum_tiles()
        found = Statistics(moments, tiles, matrix.n_genes)
        estimator, statistics = Regression(tiles, moments, found), lambda: found
    else:
        # Eq. 2 needs no sums, so they wait until they are asked for, unless their pass is what checks X.
        statistics = cache(lambda: Statistics(sum_tiles(), tiles, matrix.n_genes))
        if not source.is_checked:
            statistics()
        stencil = Stencil(tiles.groups.order, find_neighbors(), tiles.coords)
        # A matrix that is read where it lies leaves the room for blocks unused.
        n_dense = dense_genes(matrix.n_cells, len(coords), engine, room * source.is_checked)
        estimator = Paper(source, stencil, n_dense, progress)
        if method == "destiny":
            estimator = Destiny(source, stencil, n_dense, progress, smooth, statistics().varies)
    return Estimate(
        method, matrix.n_cells, matrix.n_genes, weights, engine, estimator, tiles.unit, find_neighbors, statistics
    )


def _check_weights(weights: Any, n_dims: int) -> np.ndarray:
    weights = np.ones(n_dims) if weights is None else to_host(weights).astype(np.float64)
    if weights.shape != (n_dims,) or not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"weights must be {n_dims} finite numbers, one per dimension of coords, none negative and not all 0; "
            f"got {weights}."
        )
    return weights


def _read_moments(matrix: Matrix, blocks: Iterator[Block], tiles: Tiles, progress: bool | None) -> Moments:
    def counted() -> Iterator[Block]:
        for block in blocks:
            yield block
            bar.update(block.n_cells * block.n_genes)

    n_readers = matrix.store.place == "disk"
    with (
        progress_bar("Reading X", matrix.n_cells * matrix.n_genes, progress) as bar,
        kernel_threads(max(1, numba.get_num_threads() - n_readers)),
    ):
        return tiles.moments(counted(), matrix.n_genes)
