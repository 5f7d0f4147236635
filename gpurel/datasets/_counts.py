"""Drawing a sparse matrix of counts, in time proportional to its number of non-zeros."""

import numpy as np
from scipy import sparse

from .._kernels.jit import inlined, kernel
from .._kernels.threads import run
from ._genes import LOG1P, Genes, zero_chance


def draw_matrix(genes: Genes, branch: np.ndarray, time: np.ndarray, seeds: np.ndarray) -> sparse.csr_matrix:
    """Draw the rows block by block, straight into the arrays of the result."""
    n_cells, n_genes = len(branch), len(genes.base)
    min_zero_chance = zero_chance(genes.base + genes.rise)
    edges = np.concatenate([[0], np.cumsum(-np.log(min_zero_chance))])
    lookup = np.searchsorted(edges, np.linspace(0, edges[-1], 8 * n_genes), side="right") - 1

    # Allocate 20 standard deviations more than expected. Pages that are never written take no memory.
    expected = np.sum(1 - min_zero_chance) * np.array([1, n_cells])
    row_capacity, capacity = (int(mean + 20 * np.sqrt(mean)) + 100 for mean in expected)
    index_type = sparse.get_index_dtype(maxval=max(capacity, n_cells, n_genes))
    indptr = np.zeros(n_cells + 1, index_type)
    indices, data = np.empty(capacity, index_type), np.empty(capacity, np.float32)
    block = min(n_cells, max(16, 2**22 // row_capacity))
    columns, values = np.empty((block, row_capacity), np.int32), np.empty((block, row_capacity), np.float32)
    for start in range(0, n_cells, block):
        rows = slice(start, start + block)
        arguments = genes, min_zero_chance, edges, lookup, branch[rows], time[rows], seeds[rows], columns, values
        sizes = np.concatenate(run(_draw_rows, len(seeds[rows]), *arguments, grain=64))
        ends = indptr[start] + np.cumsum(sizes)
        indptr[1:][rows] = ends
        written = np.arange(sizes.max()) < sizes[:, None]
        for target, source in (indices, columns), (data, values):
            target[indptr[start] : ends[-1]] = source[: len(sizes), : sizes.max()][written]
    return sparse.csr_matrix((data[: indptr[-1]], indices[: indptr[-1]], indptr), shape=(n_cells, n_genes))


@kernel
def _draw_rows(
    start: int,
    stop: int,
    genes: Genes,
    min_zero_chance: np.ndarray,
    edges: np.ndarray,
    lookup: np.ndarray,
    branch: np.ndarray,
    time: np.ndarray,
    seeds: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Write each cell's non-zeros at the start of its row of `columns` and `values`; return how many.

    A count is drawn by inverting its distribution at a uniform number. Numbers below a gene's `min_zero_chance` give 0
    in every cell, so most genes can be skipped without a draw. For that, each gene is an interval between `edges` of
    length -log(min_zero_chance): an exponentially distributed step jumps over it with exactly that chance. `lookup`
    holds the gene at evenly spaced positions, to find quickly where a step lands.
    """
    base, driven, rise, midpoint, duration = genes
    sizes = np.empty(stop - start, np.int64)
    lookup_scale = (len(lookup) - 1) / edges[-1]
    for cell in range(start, stop):
        state, gene, size = seeds[cell], -1, 0
        while size < columns.shape[1]:
            state, step = _uniform(state)
            position = edges[gene + 1] - np.log(step)
            if position >= edges[-1]:
                break
            gene = max(gene + 1, lookup[int(position * lookup_scale)])
            while edges[gene + 1] <= position:
                gene += 1

            mean = base[gene]
            if driven[gene] == branch[cell]:
                mean += rise[gene] / (1 + np.exp((midpoint[gene] - time[cell]) / duration[gene]))
            state, level = _uniform(state)
            q = mean / (mean + 2)
            weight = (1 - q) ** 2
            left = min_zero_chance[gene] + level * (1 - min_zero_chance[gene]) - weight
            if left <= 0:
                continue
            count = 0
            while left > 0 and count < len(LOG1P) - 1:
                count += 1
                weight *= q
                left -= (count + 1) * weight
            columns[cell, size], values[cell, size] = gene, LOG1P[count]
            size += 1
        sizes[cell - start] = size
    return sizes


@inlined
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """Step SplitMix64, which is cheap to seed for each row; return its state and a u in (0, 1]."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return state, float(np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53
