"""Count data with planted gradients, for tests, benchmarks and trying gpurel out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numba
import numpy as np
from scipy import sparse, special

if TYPE_CHECKING:
    from anndata import AnnData
    from numpy.typing import ArrayLike

__all__ = ["Planted", "branching"]

_BRANCH_LENGTH, _BRANCH_BEND = 10.0, 0.5  # in embedding units; in radians
_ISLAND_START, _ISLAND_LENGTH = 9.0, 1.5
_RESTING_MEAN, _HIGHEST_MEAN = 0.1, 40.0  # of a driver that is off; of any gene
_COUNTS = np.arange(1024)  # at the highest mean, a count beyond these has a chance below 1e-19
_LOG1P = np.log1p(_COUNTS, dtype=np.float32)


class _Genes(NamedTuple):
    """A gene's mean count is `base`, plus a sigmoid in time on the branch that it drives."""

    base: np.ndarray
    branch: np.ndarray  # -1 for a noise gene
    rise: np.ndarray
    midpoint: np.ndarray
    duration: np.ndarray


@dataclass(frozen=True, eq=False)
class Planted:
    """A data set from `branching`, with the truth about it.

    Attributes
    ----------
    X
        Cells × genes: log1p of counts, as canonical float32 CSR.
    coords
        Cells × 2, float32: the embedding.
    branch
        Each cell's branch. The island is number `n_branches`.
    time
        How far each cell is along its branch, from 0 to 1.
    drivers
        The indices of the genes that have a gradient, ascending.
    driver_branch
        The branch along which each driver rises.
    n_branches
        The number of branches, without the island.
    """

    X: sparse.csr_matrix
    coords: np.ndarray
    branch: np.ndarray
    time: np.ndarray
    drivers: np.ndarray
    driver_branch: np.ndarray
    n_branches: int
    _genes: _Genes = field(repr=False)

    def true_norms(self, cells: ArrayLike | None = None) -> np.ndarray:
        """Return the slope of expected expression along each cell's branch, as cells × drivers.

        Slopes are per unit of the embedding. `cells` is a mask or indices; the default is all.
        """
        chosen = slice(None) if cells is None else np.asarray(cells)
        time, branch = self.time[chosen, None], self.branch[chosen, None]
        genes = _Genes(*(column[self.drivers] for column in self._genes))
        on = special.expit((time - genes.midpoint) / genes.duration)
        growth = genes.rise * on * (1 - on) / genes.duration * (branch == genes.branch)
        speed = _BRANCH_LENGTH * np.hypot(1, _BRANCH_BEND * time)
        speed[branch == self.n_branches] = _ISLAND_LENGTH
        return _expression_per_count(genes.base + genes.rise * on) * growth / speed

    def to_anndata(self) -> AnnData:
        """Return an AnnData that shares `X`, with the embedding in ``obsm["X_umap"]``.

        The truth is in ``obs["branch"]``, ``obs["time"]`` and ``var["driver"]``, and in the
        genes' names: ``branch0_17``, ``island_40``, ``noise_41``.
        """
        import anndata
        import pandas as pd

        places = [*(f"branch{number}" for number in range(self.n_branches)), "island"]
        kinds = np.array([*places, "noise"])[self._genes.branch]
        obs = pd.DataFrame(
            {"branch": pd.Categorical.from_codes(self.branch, pd.Index(places)), "time": self.time},
            index=[f"cell_{cell}" for cell in range(len(self.time))],
        )
        var = pd.DataFrame(
            {"driver": self._genes.branch >= 0},
            index=[f"{kind}_{gene}" for gene, kind in enumerate(kinds)],
        )
        return anndata.AnnData(self.X, obs, var, obsm={"X_umap": self.coords})


def branching(
    n_cells: int = 3000,
    n_genes: int = 1000,
    *,
    n_branches: int = 3,
    rare_share: float = 0.01,
    values_per_cell: float | None = None,
    seed: int = 0,
    first_cell: int = 0,
) -> Planted:
    """Simulate curved branches that leave one root, and a small island apart from them.

    Each driver gene switches on along one branch or the island; all other genes are noise.
    There are 22 drivers for each branch, but at most half of the genes, and one in 11 of
    them is the island's. Counts are negative binomial. Cells and genes are in random order.

    Parameters
    ----------
    n_cells, n_genes
        The shape of the matrix.
    n_branches
        The number of branches.
    rare_share
        A cell's chance to lie on the island. With 0, the island has no drivers either.
    values_per_cell
        The mean number of stored values in a row, reached by scaling the noise genes.
        By default about a quarter of the matrix is stored.
    seed
        The same seed gives the same data.
    first_cell
        Start at this row. A row depends on neither `n_cells` nor the other rows, so a large
        data set can be made block by block.
    """
    for name, value, least in [
        ("n_cells", n_cells, 1),
        ("n_genes", n_genes, 2),
        ("n_branches", n_branches, 1),
        ("first_cell", first_cell, 0),
    ]:
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    if not 0 <= rare_share < 1:
        raise ValueError(f"rare_share must be at least 0 and below 1, not {rare_share!r}.")

    gene_stream, cell_stream = map(np.random.PCG64, np.random.SeedSequence(seed).spawn(2))
    genes = _draw_genes(np.random.Generator(gene_stream), n_genes, n_branches, rare_share > 0)
    if values_per_cell is not None:
        genes = _calibrate(genes, values_per_cell, n_branches, rare_share)

    # Each cell takes exactly seven numbers from the stream, so it can be entered at any cell.
    cell_stream.advance(7 * int(first_cell))
    draws = np.random.Generator(cell_stream).random((n_cells, 7)).T
    branch = np.where(draws[0] < rare_share, n_branches, draws[1] * n_branches).astype(np.int32)
    time = draws[2].copy()
    coords = _embed(branch, time, special.ndtri(draws[3:6]), n_branches)
    X = _draw_matrix(genes, branch, time, seeds=(draws[6] * 2**53).astype(np.uint64))
    drivers = np.flatnonzero(genes.branch >= 0)
    return Planted(X, coords, branch, time, drivers, genes.branch[drivers], n_branches, genes)


def _embed(branch: np.ndarray, time: np.ndarray, normal: np.ndarray, n_branches: int) -> np.ndarray:
    """Place cells in the complex plane: along their branch, across it, and with some jitter."""
    rare = branch == n_branches
    along = np.where(rare, _ISLAND_START + _ISLAND_LENGTH * time, _BRANCH_LENGTH * time)
    across = np.where(rare, 0.2, 0.45) * normal[0]
    jitter = np.where(rare, 0.05, 0.15) * (normal[1] + 1j * normal[2])
    # The island lies midway between the tips of the last branch and the first.
    bend = _BRANCH_BEND * np.where(rare, 1, time)
    angle = 2 * np.pi * (branch - 0.5 * rare) / n_branches + bend
    points = 1j * np.exp(1j * angle) * (along + 1j * across) + jitter
    return np.column_stack([points.real, points.imag]).astype(np.float32)


def _draw_genes(rng: np.random.Generator, n_genes: int, n_branches: int, island: bool) -> _Genes:
    drivers = rng.choice(n_genes, min(22 * n_branches, n_genes // 2), replace=False)
    branch = np.full(n_genes, -1, np.int32)
    branch[drivers] = np.arange(len(drivers)) % n_branches
    if island and len(drivers) > n_branches:
        branch[drivers[-max(1, len(drivers) // 11) :]] = n_branches
    noise, rare = branch < 0, branch == n_branches
    return _Genes(
        base=np.where(noise, rng.lognormal(-1.8, 1.6, n_genes), _RESTING_MEAN).clip(max=_HIGHEST_MEAN),
        branch=branch,
        rise=np.where(noise, 0, rng.uniform(2, 12, n_genes)),
        midpoint=np.where(rare, 0.5, rng.uniform(0.1, 0.9, n_genes)),
        duration=np.where(rare, 0.2, rng.uniform(0.04, 0.12, n_genes)),
    )


def _calibrate(genes: _Genes, values_per_cell: float, n_branches: int, rare_share: float) -> _Genes:
    """Scale the noise genes' means so that a cell is expected to store `values_per_cell`."""
    from scipy.optimize import brentq

    noise = genes.branch < 0
    drivers = _Genes(*(column[~noise] for column in genes))
    times = np.linspace(0.005, 0.995, 100)[:, None]
    means = drivers.base + drivers.rise * special.expit((times - drivers.midpoint) / drivers.duration)
    share = np.where(drivers.branch == n_branches, rare_share, (1 - rare_share) / n_branches)
    gained = share @ (_zero_chance(drivers.base) - _zero_chance(means).mean(axis=0))

    def scaled(log_scale: float) -> np.ndarray:
        return (genes.base * np.exp(log_scale * noise)).clip(max=_HIGHEST_MEAN)

    def stored(log_scale: float) -> float:
        return float(gained + np.sum(1 - _zero_chance(scaled(log_scale))))

    if not stored(-30) < values_per_cell < stored(30):
        raise ValueError(
            f"With {len(noise)} genes, values_per_cell must lie between {stored(-30):.1f} "
            f"and {stored(30):.1f}, not {values_per_cell!r}."
        )
    return genes._replace(base=scaled(brentq(lambda x: stored(x) - values_per_cell, -30, 30)))


def _zero_chance(mean: np.ndarray) -> np.ndarray:
    """Counts are negative binomial of size 2: P(k) = (k + 1) (1 - q)² qᵏ, q = mean / (mean + 2)."""
    return (2 / (mean + 2)) ** 2


def _expression_per_count(mean: np.ndarray) -> np.ndarray:
    """Return the derivative of E[log1p(count)] by the mean count."""
    grid = np.geomspace(_RESTING_MEAN, _HIGHEST_MEAN, 300)[:, None]
    chance = (_COUNTS + 1) * _zero_chance(grid) * (grid / (grid + 2)) ** _COUNTS
    slopes = (chance * (_COUNTS - grid) / (grid + grid**2 / 2)) @ _LOG1P
    return np.interp(mean, grid[:, 0], slopes)


def _draw_matrix(genes: _Genes, branch: np.ndarray, time: np.ndarray, seeds: np.ndarray) -> sparse.csr_matrix:
    """Draw the rows block by block, straight into the arrays of the result."""
    n_cells, n_genes = len(branch), len(genes.base)
    always_zero = _zero_chance(genes.base + genes.rise)
    edges = np.concatenate([[0], np.cumsum(-np.log(always_zero))])
    guide = np.searchsorted(edges, np.linspace(0, edges[-1], 8 * n_genes), side="right") - 1

    # Room for 20 standard deviations above the mean; what stays unwritten takes no memory.
    expected = np.sum(1 - always_zero) * np.array([1, n_cells])
    row_room, room = (int(mean + 20 * np.sqrt(mean)) + 100 for mean in expected)
    index_type = sparse.get_index_dtype(maxval=max(room, n_cells, n_genes))
    indptr, indices, data = np.zeros(n_cells + 1, index_type), np.empty(room, index_type), np.empty(room, np.float32)
    block = min(n_cells, max(16, 2**22 // row_room))
    columns, values = np.empty((block, row_room), np.int32), np.empty((block, row_room), np.float32)
    for start in range(0, n_cells, block):
        rows = slice(start, start + block)
        sizes = _draw_rows(genes, always_zero, edges, guide, branch[rows], time[rows], seeds[rows], columns, values)
        ends = indptr[start] + np.cumsum(sizes)
        indptr[1:][rows] = ends
        written = np.arange(sizes.max()) < sizes[:, None]
        for target, source in (indices, columns), (data, values):
            target[indptr[start] : ends[-1]] = source[: len(sizes), : sizes.max()][written]
    return sparse.csr_matrix((data[: indptr[-1]], indices[: indptr[-1]], indptr), shape=(n_cells, n_genes))


@numba.njit(parallel=True, cache=True, error_model="numpy")
def _draw_rows(
    genes: _Genes,
    always_zero: np.ndarray,
    edges: np.ndarray,
    guide: np.ndarray,
    branch: np.ndarray,
    time: np.ndarray,
    seeds: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Write each cell's non-zeros at the start of its row of `columns` and `values`; return how many.

    A count is the quantile of a uniform number, and those below `always_zero` give 0 in any
    cell. To skip them at no cost, genes lie on a line between `edges`, each -log(always_zero)
    long: a step of exponential length passes over a gene with just that chance. `guide` holds
    the gene at evenly spaced points of the line.
    """
    base, driven, rise, midpoint, duration = genes
    sizes = np.empty(len(seeds), np.int64)
    guide_scale = (len(guide) - 1) / edges[-1]
    for cell in numba.prange(len(seeds)):
        state, gene, size = seeds[cell], -1, 0
        while size < columns.shape[1]:
            state, step = _uniform(state)
            position = edges[gene + 1] - np.log(step)
            if position >= edges[-1]:
                break
            gene = max(gene + 1, guide[int(position * guide_scale)])
            while edges[gene + 1] <= position:
                gene += 1

            mean = base[gene]
            if driven[gene] == branch[cell]:
                mean += rise[gene] / (1 + np.exp((midpoint[gene] - time[cell]) / duration[gene]))
            state, level = _uniform(state)
            q = mean / (mean + 2)
            weight = (1 - q) ** 2
            left = always_zero[gene] + level * (1 - always_zero[gene]) - weight
            if left <= 0:
                continue
            count = 0
            while left > 0 and count < len(_LOG1P) - 1:
                count += 1
                weight *= q
                left -= (count + 1) * weight
            columns[cell, size], values[cell, size] = gene, _LOG1P[count]
            size += 1
        sizes[cell] = size
    return sizes


@numba.njit(cache=True)
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """Step SplitMix64, which is cheap to seed for each row; return its state and a u in (0, 1]."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return state, float(np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53
