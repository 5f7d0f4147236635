"""From the user's arrays to a result: checks, and the choice of method."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from .._checks import check_choice, check_coords, check_count
from .._data import Matrix, to_host
from .._kernels import BackendName, select_backend
from .._kernels.interface import Stencil
from .._kernels.source import Source
from .._neighbors import check_graph
from .budget import plan_memory
from .differences import Destiny, Paper
from .estimator import Estimator
from .regression import Regression
from .result import MAX_CUTOFF, Estimate, Relevance
from .survey import Survey
from .tiles import MAX_TILES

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
    read_graph = None if neighbors is None else check_graph(neighbors, matrix.n_cells)
    budget = plan_memory(matrix, len(coords), n_tiles, cutoff, method, memory_limit, engine)
    survey = Survey(Source(matrix, engine, budget.room), coords, n_tiles, read_graph, backend, progress)

    estimator: Estimator
    if method == "regression":
        moments = survey.sum_tiles()
        estimator = Regression(survey.tiles, moments, survey.statistics)
    else:
        # Eq. 2 needs no sums, so they wait until they are asked for, unless their pass is what checks X.
        if not survey.source.is_checked:
            survey.sum_tiles()
        stencil = Stencil(survey.tiles.groups.order, survey.neighbors, survey.tiles.coords)
        inputs = survey.source, stencil, budget.n_dense, progress
        estimator = Paper(*inputs) if method == "paper" else Destiny(*inputs, smooth, survey.statistics.varies)
    survey.release_tiles()
    return Estimate(method, matrix.n_cells, matrix.n_genes, weights, engine, estimator, survey)


def _check_weights(weights: Any, n_dims: int) -> np.ndarray:
    weights = np.ones(n_dims) if weights is None else to_host(weights).astype(np.float64)
    if weights.shape != (n_dims,) or not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"weights must be {n_dims} finite numbers, one per dimension of coords, none negative and not all 0; "
            f"got {weights}."
        )
    return weights
