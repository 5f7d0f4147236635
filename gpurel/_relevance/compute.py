"""From the user's arrays to a result: checks, and the choice of method."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Container, SparseMatrix, to_host
from .._checks import check_choice, check_count, check_flag, convert_coords
from .._data import Matrix, Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._messages import say
from .._neighbors import check_graph
from .._sums import CovariateTable, Depth, check_covariates, typical_depth
from .budget import plan_memory
from .methods import METHODS, Analysis, Method
from .model import Design
from .result import MAX_CUTOFF, Relevance
from .sections import split_sections
from .tiles import MAX_TILES

DEFAULT_CUTOFF = 10

Graph = ArrayLike | Array | SparseMatrix | Callable[[], Array | SparseMatrix] | None

RELEVANCE_PARAMS = {
    "method": """\
        "regression" fits local slopes and keeps what stands out from noise. "paper" is the publication's Eq. 2, and
        "destiny" what the R package of that name computes; both favour noisy genes.""",
    "cutoff": "How many genes count as relevant in a cell. By default 10, or half of the genes if that is fewer.",
    "smooth": 'For "destiny": whether to smooth the derivatives along each dimension.',
    "n_tiles": "Into how many tiles the regression and the p-values divide the embedding.",
}


@doc_params(**SHARED, **RELEVANCE_PARAMS)
def gene_relevance(
    X: Container | Matrix,
    coords: ArrayLike | Array,
    method: Method = "regression",
    neighbors: Graph = None,
    cutoff: int | None = None,
    weights: ArrayLike | None = None,
    backend: BackendName = "auto",
    *,
    smooth: bool = True,
    n_tiles: int = 1024,
    normalize: Normalize = False,
    covariates: CovariateTable = None,
    depth: Depth = "auto",
    library_key: ArrayLike | None = None,
    independent: bool = False,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
) -> Relevance:
    """Find the genes that drive an embedding, and where (Angerer et al. 2020).

    In each cell, genes are ranked by the norm of their derivative along the embedding. A gene's relevance is the
    share of cells in which it is among the `cutoff` highest.

    Parameters
    ----------
    {X, coords, method}
    neighbors
        Each cell's neighbours in expression space: cells × k indices with -1 for none, or a cells × cells matrix of
        distances. By default, the 20 nearest in 50 principal components. The regression needs them only to smooth
        a relevance map.
    {cutoff}
    weights
        Each dimension's factor in the norms, such as a diffusion map's eigenvalues. By default 1; but for the
        regression, an axis that is over 30 times shorter than the longest counts by its range.
    {backend, smooth, n_tiles, normalize, covariates, depth, library_key, independent, memory_limit, progress}

    Returns
    -------
    A `Relevance`, with each cell's `top_genes`, each gene's `global_relevance`, `fdr` and `explained`, and
    `derivatives` on request.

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
    matrix = Matrix.of(X, normalize, backend)
    if cutoff is None:
        cutoff = min(DEFAULT_CUTOFF, max(1, matrix.n_genes // 2))
    cutoff = check_count("cutoff", cutoff, 1, MAX_CUTOFF)
    analysis = analyse(
        matrix,
        coords,
        method,
        neighbors,
        cutoff=cutoff,
        smooth=smooth,
        n_tiles=n_tiles,
        covariates=covariates,
        depth=depth,
        library_key=library_key,
        independent=independent,
        memory_limit=memory_limit,
        progress=progress,
    )
    if weights is None and analysis.method.fits_slopes:
        weights = analysis.answers.weights
    weights = _check_weights(weights, len(analysis.coords))
    shape, estimator = (matrix.n_cells, matrix.n_genes), analysis.method.estimator(analysis)
    return Relevance(*shape, weights, matrix.backend, estimator, method, cutoff, analysis)


def analyse(
    matrix: Matrix,
    coords: ArrayLike | Array,
    method: Method,
    neighbors: Graph,
    *,
    cutoff: int,
    smooth: bool,
    n_tiles: int,
    covariates: CovariateTable,
    depth: Depth,
    library_key: ArrayLike | None,
    independent: bool,
    memory_limit: int | str | None,
    progress: bool | None,
    as_given: bool = False,
) -> Analysis:
    """Check the arguments of `gene_relevance`, and plan its memory. No heavy work is done yet."""
    check_choice("method", method, METHODS)
    n_tiles = check_count("n_tiles", n_tiles, 16, MAX_TILES)
    coords = convert_coords(coords, matrix.n_cells, matrix.backend.xp)
    read_graph = None if neighbors is None else check_graph(neighbors, matrix.n_cells)
    sections, checked = split_sections(coords, library_key), check_covariates(covariates, matrix.n_cells)
    if covariates is not None and not METHODS[method].fits_slopes:
        say(f'The covariates act on the tests alone: method="{method}" stays as it was published.')
    budget = plan_memory(
        matrix, len(coords), sections, checked, n_tiles, cutoff, METHODS[method].dense_genes, memory_limit
    )
    matrix = matrix.within(budget.block_bytes)
    design = Design(sections, checked, typical_depth(matrix, depth), check_flag("independent", independent), as_given)
    return Analysis(matrix, coords, design, METHODS[method], n_tiles, read_graph, smooth, budget.n_dense, progress)


def _check_weights(given: ArrayLike | None, n_dims: int) -> np.ndarray:
    weights = np.ones(n_dims) if given is None else to_host(given).astype(np.float64)
    if weights.shape != (n_dims,) or not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"weights must be {n_dims} finite numbers, one per dimension of coords, none negative and not all 0; "
            f"got {weights}."
        )
    return weights
