"""Simulated cells on curved branches, with the ground truth."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse, special

from .._checks import check_count
from ._counts import draw_matrix
from ._genes import Genes, calibrate, draw_genes, expression_per_count

if TYPE_CHECKING:
    from anndata import AnnData
    from numpy.typing import ArrayLike

_BRANCH_LENGTH = 10.0
_BRANCH_BEND = 0.5  # In radians, from root to tip.
_ISLAND_START, _ISLAND_LENGTH = 9.0, 1.5


@dataclass(frozen=True, eq=False)
class Planted:
    """A data set from `branching`, with its ground truth.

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
    _genes: Genes = field(repr=False)

    def true_norms(self, cells: ArrayLike | None = None) -> np.ndarray:
        """Return the slope of expected expression along each cell's branch, as cells × drivers.

        Slopes are per unit of the embedding. `cells` is a mask or indices; the default is all.
        """
        chosen = slice(None) if cells is None else np.asarray(cells)
        time, branch = self.time[chosen, None], self.branch[chosen, None]
        genes = self._genes.subset(self.drivers)
        on = genes.activation(time)
        growth = genes.rise * on * (1 - on) / genes.duration * (branch == genes.branch)
        speed = _BRANCH_LENGTH * np.hypot(1, _BRANCH_BEND * time)
        speed[branch == self.n_branches] = _ISLAND_LENGTH
        return expression_per_count(genes.base + genes.rise * on) * growth / speed

    def to_anndata(self) -> AnnData:
        """Return an AnnData that shares `X`, with the embedding in ``obsm["X_umap"]``.

        The truth is in ``obs["branch"]``, ``obs["time"]`` and ``var["driver"]``, and in the
        genes' names: ``branch0_17``, ``island_40``, ``noise_41``.
        """
        import anndata
        import pandas as pd

        branches = [*(f"branch{number}" for number in range(self.n_branches)), "island"]
        kinds = np.array([*branches, "noise"])[self._genes.branch]
        obs = pd.DataFrame(
            {"branch": pd.Categorical.from_codes(self.branch, pd.Index(branches)), "time": self.time},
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

    Returns
    -------
    A `Planted` with the log counts `X`, the embedding `coords`, each cell's `branch` and `time`, and the indices of
    the `drivers`. Its method `to_anndata` gives the same as an AnnData.

    Examples
    --------
    >>> import gpurel
    >>> data = gpurel.datasets.branching(1000, 200)
    >>> data.X.shape, data.coords.shape, len(data.drivers)
    ((1000, 200), (1000, 2), 66)
    >>> list(data.to_anndata().obs)
    ['branch', 'time']
    """
    check_count("n_cells", n_cells, 1)
    check_count("n_genes", n_genes, 2)
    check_count("n_branches", n_branches, 1)
    check_count("first_cell", first_cell, 0)
    if not 0 <= rare_share < 1:
        raise ValueError(f"rare_share must be at least 0 and below 1, not {rare_share!r}.")

    gene_stream, cell_stream = map(np.random.PCG64, np.random.SeedSequence(seed).spawn(2))
    genes = draw_genes(np.random.Generator(gene_stream), n_genes, n_branches, rare_share > 0)
    if values_per_cell is not None:
        genes = calibrate(genes, values_per_cell, n_branches, rare_share)

    # Each cell takes exactly seven numbers from the stream, so it can be entered at any cell.
    cell_stream.advance(7 * int(first_cell))
    draws = np.random.Generator(cell_stream).random((n_cells, 7)).T
    branch = np.where(draws[0] < rare_share, n_branches, draws[1] * n_branches).astype(np.int32)
    time = draws[2].copy()
    coords = _embed(branch, time, special.ndtri(draws[3:6]), n_branches)
    X = draw_matrix(genes, branch, time, seeds=(draws[6] * 2**53).astype(np.uint64))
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
