"""Comparing two conditions on one embedding. All of it runs on the host.

Shares of ranks are relative, and depend on how many cells a condition has, so they cannot tell whether a difference
is real. Conditions are tested on expression instead. Each cell is paired with one of the other condition at the same
place. If a gene has the same gradient in both, its difference within a pair is the same all over the embedding.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.spatial import KDTree

from .._data import Matrix, cell_blocks
from .._kernels.block import Block
from .._stats import false_discovery_rates
from .bins import HexBins, hex_bins
from .result import share_of_cells

FEWEST_PAIRS = 30
_MOST_PAIRS_PER_BIN = 200
"""Bounds the work, and keeps the test from finding the smallest of differences in the densest places."""
_PAIRING_ROUNDS = 3
_REGION_GRIDS = (2, 4, 8, 16)
"""Differences are summed over regions of each of these sizes, to find both broad and local ones."""


class Contrast(NamedTuple):
    """A condition against a reference, where both have cells. Arrays are per gene, and NaN with too few pairs."""

    n_pairs: int
    overlap: float
    """The share of the smaller condition's cells that found a partner: about 0.8 or more if they are well mixed."""
    relevance: np.ndarray
    reference_relevance: np.ndarray
    shift: np.ndarray
    """The mean of condition less reference, in units of X."""
    effect: np.ndarray
    """The standard deviation of that difference over the embedding, with noise taken off."""
    pvalue: np.ndarray
    """That the difference is the same everywhere. It errs on the side of caution."""
    fdr: np.ndarray


def contrast_conditions(
    matrix: Matrix, coords: np.ndarray, top_genes: np.ndarray, cells: np.ndarray, reference: np.ndarray, bins: HexBins
) -> Contrast:
    """Compare two conditions, given as the indices of their cells.

    `matrix`, `coords`, `top_genes` and `bins` cover all cells; each condition's top genes come from its own cells.
    """
    # Cells in the order of their bins keep the search trees' branches in the cache.
    cells, reference = (some[np.argsort(bins.of_cell[some], kind="stable")] for some in (cells, reference))
    pairs = pair_cells(coords, cells, reference, bins.width)
    overlap = len(pairs) / min(len(cells), len(reference))
    pairs = pairs[_places_in_line(bins.of_cell[pairs[:, 0]]) < _MOST_PAIRS_PER_BIN]
    if len(pairs) < FEWEST_PAIRS:
        return Contrast(len(pairs), overlap, *np.full((6, matrix.n_genes), np.nan))

    shared, bin_of_pair, counts = np.unique(bins.of_cell[pairs[:, 0]], return_inverse=True, return_counts=True)
    sums, squares = _sum_differences(matrix, pairs, bin_of_pair)
    found = []
    for gridsize in _REGION_GRIDS:
        merge = _summing(hex_bins(bins.centres[shared], gridsize).of_cell)
        found.append(_unevenness(merge @ counts, merge @ sums, merge @ squares))
    effects, p_values = zip(*found, strict=True)
    p = np.minimum(len(found) * np.min(p_values, axis=0), 1)
    return Contrast(
        len(pairs),
        overlap,
        share_of_cells(top_genes, matrix.n_genes, pairs[:, 0]),
        share_of_cells(top_genes, matrix.n_genes, pairs[:, 1]),
        sums.sum(axis=0) / len(pairs),
        np.max(effects, axis=0),
        p,
        false_discovery_rates(p, squares.any(axis=0)),
    )


def pair_cells(coords: np.ndarray, cells: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """Pairs × 2, closest first: one of `cells` and one of `others` that are each other's nearest, within `reach`.

    Those left over try again a few times. No cell is in two pairs.
    """
    pairs, gaps = [np.empty((0, 2), np.int64)], [np.empty(0)]
    for _ in range(_PAIRING_ROUNDS):
        gap, nearest = _nearest(coords[others], coords[cells], reach)
        seeking = np.flatnonzero(np.isfinite(gap))
        mutual = seeking[_nearest(coords[cells], coords[others[nearest[seeking]]], reach)[1] == seeking]
        pairs.append(np.column_stack([cells[mutual], others[nearest[mutual]]]))
        gaps.append(gap[mutual])
        cells, others = np.delete(cells, mutual), np.delete(others, nearest[mutual])
    return np.concatenate(pairs)[np.argsort(np.concatenate(gaps), kind="stable")]


def _nearest(points: np.ndarray, queries: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    return tree.query(queries, distance_upper_bound=reach, workers=-1)


def _places_in_line(labels: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier ones have its label."""
    order = np.argsort(labels, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return places


def _summing(labels: np.ndarray) -> sparse.csr_array:
    """The matrix that sums rows by their labels."""
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def _sum_differences(matrix: Matrix, pairs: np.ndarray, bin_of_pair: np.ndarray) -> np.ndarray:
    """2 × bins × genes: the sums of the differences within pairs, and of their squares."""
    totals = np.zeros((2, bin_of_pair.max() + 1, matrix.n_genes))
    for block in cell_blocks(matrix, pairs):
        rows = _host_rows(block)
        differences = rows[::2] - rows[1::2]
        bins, local = np.unique(bin_of_pair[block.first_cell :][: differences.shape[0]], return_inverse=True)
        by_bin = _summing(local)
        totals[0, bins] += by_bin @ differences
        totals[1, bins] += by_bin @ (differences * differences)
    return totals


def _host_rows(block: Block) -> Any:
    rows = block.to(np).matrix()
    return rows if block.indices is None else sparse.csr_array(rows)


def _unevenness(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per gene: how much the mean difference varies between regions, and the p-value of Cochran's Q for that.

    A region's variance is its raw sum of squares. Where the two cells of a pair are interchangeable, a sum scaled by
    that has tails no heavier than a Gaussian's, however rare or skewed the gene is (Efron 1969).
    """
    if len(counts) < 2:
        return np.zeros(sums.shape[1]), np.ones(sums.shape[1])
    n, n_pairs = counts[:, None], counts.sum()
    means, mean_square = sums / n, squares.sum(axis=0) / n_pairs
    spread = n * (means - sums.sum(axis=0) / n_pairs) ** 2 - squares / n * (1 - n / n_pairs)
    effects = np.sqrt(np.maximum(spread.sum(axis=0), 0) / n_pairs)

    # One more pair of the usual size keeps a region of zeros from being infinitely certain.
    weights = n**2 / (squares + np.where(mean_square > 0, mean_square, 1))
    common = (weights * means).sum(axis=0) / weights.sum(axis=0)
    return effects, special.chdtrc(len(counts) - 1, (weights * (means - common) ** 2).sum(axis=0))
