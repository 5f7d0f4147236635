"""The hot primitives that each backend implements, and the arrays that they exchange.

Arrays are C-contiguous and belong to the backend's namespace. Blocks have sorted and distinct indices, float32
or float64 values, and unless stated a line per cell. Kernels trust all of that: callers check it.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Array, allocate, namespace
from .block import Block
from .threads import Result

GENE_PADDING = 16
MAX_COVARIATES = 14
CELLS_PER_RUN = 4096
"""Sums in float32 are merged into the result after this many cells, so that rounding does not pile up."""
MEMBERS = 16
"""The most nodes in a window. Larger windows are made of merged tiles."""
N_WAVES = 7
"""They match destiny's Gaussian window to 1e-7."""


def padded(n_genes: int) -> int:
    """Dense arrays hold whole vectors of genes. The genes added are zero."""
    return -(-n_genes // GENE_PADDING) * GENE_PADDING


def gene_mask(width: int) -> np.uint32:
    """The low bits that hold any gene's index."""
    return np.uint32((1 << (width - 1).bit_length()) - 1)


def genes_of_columns(columns: np.ndarray, n_columns: int) -> np.ndarray:
    """Per column, as int32: its place among the chosen `columns`, or -1."""
    genes = np.full(n_columns, -1, np.int32)
    genes[columns] = np.arange(len(columns))
    return genes


class CellStats(NamedTuple):
    """Per cell, over the genes of a block. Those of blocks side by side add up."""

    totals: Array  # Σ |x|, float64
    n_detected: Array  # Its values that are not 0, int32
    hashes: Array  # uint64; equal for equal rows, whatever zeros they store

    @classmethod
    def zeros(cls, n_cells: int, xp: ModuleType) -> Self:
        return cls._make(xp.zeros(n_cells, dtype) for dtype in CELL_STAT_TYPES)


CELL_STAT_TYPES = np.float64, np.int32, np.uint64


class Scan(NamedTuple):
    """What one read of a block tells about it."""

    cells: CellStats
    in_range: bool  # All indices lie within the block's shape.
    ordered: bool  # Indices ascend strictly along each line.
    has_negatives: bool
    largest_total: float  # NaN or infinity if the block holds one.


class Extent(NamedTuple):
    """Per dimension of some coordinates, on the host. If any is NaN or infinite, so is its dimension's mean."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    sample: np.ndarray  # dims × some evenly spaced cells


class Members(NamedTuple):
    """A block's cells by group: group `g` has the rows `order[starts[g]:starts[g + 1]]`, ascending."""

    order: Array  # int64; cells of no group come last
    starts: Array  # int64


class Sums(NamedTuple):
    """All that the answers need of X, per group and padded gene. z are the cells' regressors.

    They are centred within each group, so that float32 loses nothing to a gene's offset.
    """

    moments: Array  # groups × (1 + regressors)²: Σ (1, z)(1, z)ᵀ, float64.
    n_expressing: Array  # groups × genes: the cells in which x is not 0
    mean: Array  # groups × genes; float64 if X is, and like the others float32 otherwise
    scatter: Array  # groups × genes: Σ (x − mean)²
    cross: Array  # groups × regressors × genes: Σ (x − mean)(z − the group's mean of z)

    @classmethod
    def zeros(cls, n_groups: int, n_regressors: int, n_genes: int, dtype: DTypeLike, xp: ModuleType) -> Self:
        shape = n_groups, padded(n_genes)
        moments, cross = (n_groups, 1 + n_regressors, 1 + n_regressors), (n_groups, n_regressors, shape[1])
        parts = (moments, np.float64), (shape, np.float32), (shape, dtype), (shape, np.float32), (cross, np.float32)
        return cls._make(allocate(xp, *parts, zeroed=True))

    @property
    def n_cells(self) -> Array:
        """Per group, float64."""
        return self.moments[:, 0, 0]

    @property
    def centres(self) -> Array:
        """Groups × regressors: the means of z; 0 for a group without cells."""
        return self.moments[:, 0, 1:] / namespace(self.moments).maximum(self.moments[:, 0, :1], 1)

    def of_groups(self, groups: slice) -> Self:
        if (groups.start, groups.stop) == (0, len(self.moments)):
            return self
        return type(self)(*(part[groups] for part in self))


class Tree(NamedTuple):
    """A hierarchy whose nodes are the tiles, then the merges. Children precede parents, so the root is last."""

    children: Array  # merges × 2, int32
    counts: Array  # nodes: their cells, float64
    centres: Array  # nodes × regressors: the mean of z, float64
    covariances: Array  # nodes × regressors × regressors: of z, float64


class WindowPlan(NamedTuple):
    """What a tree's windows are made of, on the host. A window has the nodes nearest to its landmark, from one cut."""

    landmarks: np.ndarray  # dims × tiles, float32
    nodes: np.ndarray  # int32: window w chooses among `nodes[starts[w]:starts[w + 1]]`
    starts: np.ndarray
    n_members: np.ndarray  # Per window, up to MEMBERS
    edges: np.ndarray  # Per window: the squared distance where the weight is 0, over that of the farthest member
    least_errors: np.ndarray  # Per dimension: the standard errors that a slope's component must exceed
    is_rescaled: np.ndarray  # Per dimension
    chi_squares: np.ndarray  # The critical values for 1, 2, … dimensions
    spread_floor: float
    agreement: float

    def layouts(self, n_covariates: int) -> list[tuple[tuple[int, ...], DTypeLike]]:
        """The shapes and types of the `Windows`."""
        (n_dims, n_tiles), size = self.landmarks.shape, len(self.landmarks) + n_covariates
        shapes = (MEMBERS,), (MEMBERS, 2 + size), (n_covariates, size), (n_dims, n_dims), (3 + n_dims,)
        return [((n_tiles, len(self.edges), *shape), np.float32 if i else np.int32) for i, shape in enumerate(shapes)]


class Windows(NamedTuple):
    """Each landmark's windows, smallest first, as the float32 coefficients that turn nodes' sums into a fit.

    The regressors are the dimensions, then the covariates that are fitted within windows.
    """

    members: Array  # tiles × windows × members: nodes, int32
    terms: Array  # tiles × windows × members × (2 + regressors): weight, leverage, weight × (z − the window's mean)
    sweeps: Array  # tiles × windows × covariates × regressors: the Cholesky factor that takes the covariates out
    inverse: Array  # tiles × windows × dims × dims: of the floored covariance that the positions have left
    limits: Array  # tiles × windows × (3 + dims): see `cpu.windows._fill_limits`


class Summary(NamedTuple):
    """Per padded gene, over all cells, in float64. r is x less its mean and its linear fit on the covariates."""

    mean: Array
    variance: Array
    residual_variance: Array  # Of r
    contrast: Array  # Σ over merges of weight × the squared difference of the children's means of r
    between_regions: Array  # The same sum, with the second row of weights
    diagonal: Array  # Σ over tiles of weight × Σ r²
    skew: Array  # Σ over tiles of Σ r × Σ r²
    peak: Array  # The highest score of a node's mean, scaled to a Gaussian's tail by the gene's skewness or kurtosis
    peak_cells: Array  # The cells in that node
    n_expressing: Array
    covariance: Array  # dims × genes: of x with the coordinates

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> Self:
        return cls._make((*rows[:N_SUMMARY_ROWS], rows[N_SUMMARY_ROWS:]))


N_SUMMARY_ROWS = len(Summary._fields) - 1


class Ranks(NamedTuple):
    """Each cell's best genes so far, best first. Ties go to the lower gene."""

    genes: Array  # cells × cutoff, int32, -1 where empty
    norms: Array  # cells × cutoff, float32, 0 where empty


class Neighborhoods(NamedTuple):
    """Where finite differences are taken."""

    cells: Array  # int64: those to visit, in this order
    neighbors: Array  # all cells × k, int32, -1 where there is none
    coords: Array  # dims × all cells, float64


class Waves(NamedTuple):
    """A sliding window whose weight at offset j is Σ amplitude × cos(frequency × j)."""

    first: int  # Offsets run from `first` to `last`, both included.
    last: int
    frequencies: Array  # On the host, as the amplitudes are.
    amplitudes: Array
    totals: Array  # cells: the weight that falls inside the data at each position, float64

    def coefficients(self) -> np.ndarray:
        """Waves × 6: as complex pairs, a step's turn and the factors of the value gained and of the value lost."""
        phases = np.exp(1j * np.outer(self.frequencies, [-1, self.last, self.first - 1]))
        phases[:, 1:] *= self.amplitudes[:, None]
        return phases.view(np.float64)


class Backend(Protocol):
    """A module of primitives."""

    NAME: str
    xp: ModuleType
    WORKSPACE_BYTES: int
    """The size of a temporary array between two kernels."""
    SWEEP_BYTES: int
    """The size of a temporary array in a chain of array operations: the CPU wants it in cache, a GPU few launches."""
    PYRAMID_BYTES: int
    """The most that `summarise` keeps for `fit_slopes`. A pyramid takes less than twice the room of its sums."""
    EXACT_SEARCH_CELLS: int
    """Above this, neighbours are approximate by default."""

    SUMMED_TYPES: tuple[type, ...]
    """The types of values that `scan` and `add_sums` read."""
    SUMS_BY_GENE: bool
    """Whether those two also take a block with a line per gene."""

    def sweep(self, work: Callable[[slice], Result], size: int, item_bytes: int) -> list[Result]:
        """Run a chain of array operations on slices of `size` items, SWEEP_BYTES at a time; on the CPU, in threads."""

    def widen_indptr(self, indptr: Array) -> tuple[Array, int | None]:
        """A copy as int64, and its last entry; or None for that, unless it starts at 0 and never falls."""

    def scan(self, block: Block) -> Scan:
        """Look through a block that `add_sums` could take, even if its indices are damaged or out of order."""

    def sort_indices(self, block: Block) -> Block:
        """A copy of a sparse block that `scan` found out of order. Duplicates may remain."""

    def median_of_positive(self, totals: Array) -> float | None:
        """The median of those float64 `totals` that are above 0, if any are. None is below 0."""

    def extract(self, block: Block, columns: np.ndarray, factors: Array | None) -> Block:
        """The ascending `columns` of a sparse block, with the values that `add_sums` would count."""

    def densify(self, block: Block, genes: Array) -> Array:
        """Cells × padded genes, for ascending, distinct int64 `genes`, in the block's type."""

    def measure_extent(self, coords: Array, n_sampled: int) -> Extent:
        """For dims × cells, float64."""

    def place_cells(self, coords: Array, centre: np.ndarray, units: np.ndarray) -> tuple[Array, Array]:
        """The positions (coords − centre) / units in float32: as dims × cells, and as cells × dims."""

    def measure_along(self, positions: Array, direction: np.ndarray) -> Array:
        """Per cell: the float64 sum of its float32 products with a direction."""

    def sample_evenly(self, positions: Array, order: Array, size: int) -> np.ndarray:
        """Dims × `size`, on the host: the middle cell of each of that many equal parts of `order`."""

    def has_equal_rows(self, cells: CellStats, fewest_values: int) -> bool:
        """Whether two of the cells that detect so many genes have one hash."""

    def share_blends(self, nearest: Array, squares: Array) -> tuple[Array, Array]:
        """From each cell's three nearest landmarks: the nearest, and in place of `squares`, their shares of 1 / square.

        A cell on a landmark takes that one alone.
        """

    def append_depth(self, regressors: Array, n_detected: Array, typical: float) -> Array:
        """Cells × regressors, with two more: d = log(`n_detected`, or 1 if that is more, / `typical`), and d²."""

    def count_genes(self, top_genes: Array, cells: Array | None, n_genes: int) -> Array:
        """Per gene, int64: how often these rows, or all, list it."""

    def nearest_landmarks(self, points: Array, landmarks: Array, k: int) -> tuple[Array, Array]:
        """Each point's `k` ≤ 16 nearest of a few thousand landmarks, and the squared distances; nearest first.

        Both inputs are dims × count, float32. Ties go to the lower landmark.
        """

    def nearest_rows(self, points: Array, k: int, exact: bool) -> Array:
        """Cells × `k`, int32: the nearest other rows of cells × features, nearest first. There are at least `k`.

        cuML's approximate search may leave -1 at the end of a row.
        """

    def list_members(self, labels: Array, n_groups: int) -> Members:
        """For labels from -1, which is no group, to `n_groups` - 1."""

    def add_moments(self, members: Members, regressors: Array, moments: Array) -> None:
        """Add the cells × regressors of a block, in float32, to `Sums.moments`."""

    def add_sums(
        self,
        block: Block,
        columns: np.ndarray,
        first_gene: int,
        factors: Array | None,
        members: Members,
        regressors: Array,
        before: Array,
        sums: Sums,
    ) -> None:
        """Merge the ascending `columns` (int64, on the host) of a block into `sums`, as the genes from `first_gene` on.

        With float32 `factors`, each value x counts as log1p(x × its cell's factor). `sums.moments` covers the block's
        cells already, and `before` is what it held for the cells that these genes were summed over so far.
        """

    def summarise(
        self, sums: Sums, tree: Tree, n_dims: int, precisions: Array, weights: Array
    ) -> tuple[Array, Array | None]:
        """The rows of a `Summary` for each of the `precisions`, by a reduction over the tree; and a pyramid, or None.

        The regressors after the dimensions are covariates. A precision (float32) is the inverse of their covariance
        over all cells. `weights` (3 × nodes, float32) are those in `contrast` and `diagonal`, those in
        `between_regions`, and the factors on nodes' means in `peak`. The pyramid holds the sums of all nodes, and
        spares `fit_slopes` that work while the sums stay as they are.
        """

    def pool_sums(self, sums: Sums, pools: Members) -> Array:
        """3 × pools × padded genes, float64: `n_expressing`, `mean` and `scatter` over the groups of each pool.

        The members are groups, and every pool has one.
        """

    def lay_windows(self, tree: Tree, plan: WindowPlan, n_covariates: int) -> Windows:
        """The first `n_covariates` regressors after the dimensions are fitted within each window."""

    def quantise(self, table: Array, columns: Array) -> tuple[Array, Array]:
        """These int64 columns as uint8, in 256 steps from each one's lowest to its highest; and those two as rows."""

    def fit_slopes(self, sums: Sums, tree: Tree, pyramid: Array | None, windows: Windows, strictness: Array) -> Array:
        """Overwrite the dimensions' rows of `sums.cross` with each gene's slope at each landmark.

        `strictness` (padded genes, float32) multiplies the windows' critical values. Returns which genes have a slope.
        """

    def rank_blends(
        self, slopes: Array, genes: Array, nearest: Array, shares: Array, order: Array, weights: Array, ranks: Ranks
    ) -> None:
        """Fill empty ranks from each cell's blend, by `shares`, of the slopes at its three `nearest` landmarks.

        `slopes` is landmarks × dims × the ascending int32 `genes`. Cells are visited in `order`.
        """

    def rank_sparse_medians(
        self, block: Block, first_gene: int, neighborhoods: Neighborhoods, weights: Array, ranks: Ranks
    ) -> None:
        """Merge into `ranks` the norms of Eq. 2 at the stored values of a sparse block of all cells.

        Its columns are ranked as the genes from `first_gene` on.
        """

    def medians(self, dense: Array, neighborhoods: Neighborhoods, stand_in: float | None, by_cell: bool) -> Array:
        """Visited cells × dims × padded genes: Eq. 2, or destiny's variant of it if zeros have a `stand_in`.

        Rows follow the order of the visits, or with `by_cell`, if all cells are visited, the cells' own.
        """

    def smooth(self, derivatives: Array, orders: Array, waves: Waves) -> Array:
        """Slide a window over cells × dims × padded genes, visiting cells in each dimension's row of `orders`.

        `derivatives` may be overwritten.
        """

    def rank_dense(self, derivatives: Array, genes: Array, weights: Array, ranks: Ranks) -> None:
        """Merge into `ranks` the norms of cells × dims × padded genes, as these int64 `genes`."""
