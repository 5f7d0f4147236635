"""The hot primitives that each backend implements, and the arrays that they exchange.

Arrays are C-contiguous and belong to the backend's namespace. Blocks have sorted and distinct indices, float32
or float64 values, and unless stated a line per cell. Kernels trust all of that: callers check it.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from .._data import Array, Block

Result = TypeVar("Result")

GENE_PADDING = 16
N_WAVES = 7
"""They match destiny's Gaussian window to 1e-7."""


def padded(n_genes: int) -> int:
    """Dense arrays hold whole vectors of genes. The genes added are zero."""
    return -(-n_genes // GENE_PADDING) * GENE_PADDING


def gene_mask(width: int) -> np.uint32:
    """The low bits that hold any gene's index."""
    return np.uint32((1 << (width - 1).bit_length()) - 1)


class Findings(NamedTuple):
    """What one read of a block tells about it."""

    largest: float  # Absolute value; NaN or infinity if the block holds one.
    in_range: bool
    ordered: bool  # Indices ascend strictly along each line.


class Moments(NamedTuple):
    """All that the regression needs of X. Centred, so that float32 loses nothing to a gene's offset."""

    mean: Array  # tiles × padded genes, float64
    scatter: Array  # tiles × padded genes: Σ (x − mean)²
    cross: Array  # tiles × dims × padded genes: Σ x (s − the tile's centre)

    @classmethod
    def zeros(cls, n_tiles: int, n_dims: int, n_genes: int, xp: ModuleType) -> Self:
        width = padded(n_genes)
        cross = xp.zeros((n_tiles, n_dims, width), np.float32)
        return cls(xp.zeros((n_tiles, width), np.float64), xp.zeros((n_tiles, width), np.float32), cross)


class Groups(NamedTuple):
    """A block's cells by tile: tile `t` has the rows `order[starts[t]:starts[t + 1]]`, ascending.

    Cells of no tile come last.
    """

    order: Array  # int64
    starts: Array  # int64


class Tree(NamedTuple):
    """A hierarchy whose nodes are the tiles, then the merges. Children precede parents, so the root is last."""

    children: Array  # merges × 2, int32
    counts: Array  # nodes: their cells, float64
    centres: Array  # nodes × dims, float64


class Windows(NamedTuple):
    """Each landmark's windows, smallest first, as the coefficients that turn nodes' moments into a fit."""

    members: Array  # tiles × windows × members: nodes, int32
    terms: Array  # tiles × windows × members × (2 + dims): weight, leverage, weight × offset from the window's centre
    inverse: Array  # tiles × windows × dims × dims: of the cells' floored covariance
    limits: Array  # tiles × windows × 3: summed leverage, significance (0 skips the window), agreement


class Summary(NamedTuple):
    """Per padded gene, over all cells, in float64. z is x less its mean."""

    mean: Array
    contrast: Array  # Σ over merges of weight × the squared difference of the children's means
    diagonal: Array  # Σ over tiles of weight × Σ z²
    skew: Array  # Σ over tiles of Σ z × Σ z²
    peak: Array  # The highest score of a node's mean, scaled to a Gaussian's tail by the gene's skewness or kurtosis
    variance: Array
    covariance: Array  # dims × genes, with the coordinates

    @classmethod
    def of_rows(cls, rows: Array) -> Self:
        return cls(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6:])


class Ranks(NamedTuple):
    """Each cell's best genes so far, best first. Ties go to the lower gene."""

    genes: Array  # cells × cutoff, int32, -1 where empty
    norms: Array  # cells × cutoff, float32, 0 where empty


class Stencil(NamedTuple):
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
    EXACT_SEARCH_CELLS: int
    """Above this, neighbours are approximate by default."""

    def sweep(self, work: Callable[[slice], Result], size: int, item_bytes: int) -> list[Result]:
        """Run a chain of array operations on slices of `size` items, SWEEP_BYTES at a time; on the CPU, in threads."""

    def inspect(self, block: Block) -> Findings:
        """Look through any block, of either orientation, safely."""

    def densify(self, block: Block, genes: Array) -> Array:
        """Cells × padded genes, for ascending, distinct int64 `genes`, in the block's type."""

    def nearest_anchors(self, points: Array, anchors: Array, k: int) -> tuple[Array, Array]:
        """Each point's `k` ≤ 16 nearest of a few thousand anchors, and the squared distances; nearest first.

        Both inputs are dims × count, float32. Ties go to the lower anchor.
        """

    def nearest_rows(self, points: Array, k: int, exact: bool) -> Array:
        """Cells × `k`, int32: the nearest other rows of cells × features, nearest first. There are at least `k`.

        cuML's approximate search may leave -1 at the end of a row.
        """

    def add_moments(
        self, block: Block, groups: Groups, places: Array, centres: Array, seen: Array, to: Moments
    ) -> None:
        """Merge a block into moments that hold `seen` (int64) cells per tile already. `places` covers all cells.

        The CPU also takes a block with a line per gene, for all cells.
        """

    def summarise(self, moments: Moments, tree: Tree, weights: Array) -> Summary:
        """Reduce over the tree, with 2 × nodes float32 weights: in the sums, and on each mean in its score."""

    def fit_slopes(self, moments: Moments, tree: Tree, windows: Windows, doubt: Array) -> None:
        """Overwrite `moments.cross` with each gene's slope at each landmark.

        `doubt` (padded genes, float32) multiplies the windows' significance.
        """

    def rank_blends(
        self, slopes: Array, lists: Array, nearest: Array, shares: Array, order: Array, weights: Array, ranks: Ranks
    ) -> None:
        """Fill empty ranks from each cell's blend, by `shares`, of the slopes at its three `nearest` landmarks.

        `lists` (tiles × padded genes, uint32) ascend along each row. An entry is a weighted norm's float32 bits with
        those of `gene_mask` replaced by its gene, or 0 for a norm of 0.
        """

    def rank_sparse_medians(
        self, block: Block, first_gene: int, stencil: Stencil, weights: Array, ranks: Ranks
    ) -> None:
        """Merge into `ranks` the norms of Eq. 2 at the stored values of a sparse block of all cells.

        Its columns are ranked as the genes from `first_gene` on.
        """

    def medians(self, dense: Array, stencil: Stencil, stand_in: float | None, by_cell: bool) -> Array:
        """Stencil cells × dims × padded genes: Eq. 2, or destiny's variant of it if zeros have a `stand_in`.

        Rows follow the stencil's order, or with `by_cell`, for a stencil of all cells, the cells' own.
        """

    def smooth(self, derivatives: Array, orders: Array, waves: Waves) -> Array:
        """Slide a window over cells × dims × padded genes, visiting cells in each dimension's row of `orders`.

        `derivatives` may be overwritten.
        """

    def rank_dense(self, derivatives: Array, genes: Array, weights: Array, ranks: Ranks) -> None:
        """Merge into `ranks` the norms of cells × dims × padded genes, as these int64 `genes`."""
