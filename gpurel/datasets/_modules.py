"""Simulated counts in which groups of genes share a pattern."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from .._arrays import slices
from .._checks import check_count

if TYPE_CHECKING:
    from anndata import AnnData

_SIZES = (60, 50, 40, 30, 20, 10)
_SPOTS = np.array([(0.2, 0.25, 0.15), (0.5, 0.55, 0.15), (0.85, 0.8, 0.2), (0.15, 0.8, 0.12), (0.7, 0.15, 0.12)])
"""Where the modules after the first are high: x, y and the spot's width."""


def modules(n_cells: int = 3000, n_genes: int = 1000, *, fold: float = 6, seed: int = 0) -> AnnData:
    """Simulate cells on a square, with six gene modules of 10 to 60 genes among noise.

    One module rises along x, and each of the others is high in a spot. Counts are negative binomial, and cells differ
    in depth. Genes differ in their level and in how far they rise.

    Parameters
    ----------
    n_cells, n_genes
        The shape of the matrix. The modules take 210 genes.
    fold
        By what factor a module's gene rises, on average.
    seed
        The same seed gives the same data.

    Returns
    -------
    An AnnData of raw counts, with the positions in `obsm["spatial"]` and the truth in `var["module"]`: from 0 for the
    largest module, and -1 for noise.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.datasets.modules(500, 300).var["module"].value_counts().tolist()
    [90, 60, 50, 40, 30, 20, 10]
    """
    import anndata
    import pandas as pd

    check_count("n_cells", n_cells, 1)
    check_count("n_genes", n_genes, sum(_SIZES))
    if not fold >= 1:
        raise ValueError(f"fold must be at least 1, not {fold!r}.")
    rng = np.random.default_rng(seed)
    xy, depths = rng.random((n_cells, 2)), rng.lognormal(0, 0.3, (n_cells, 1))
    spots = np.exp(-np.square(xy[:, None] - _SPOTS[:, :2]).sum(axis=2) / (2 * _SPOTS[:, 2] ** 2))
    patterns = np.column_stack([xy[:, 0], spots, np.zeros(n_cells)])  # The last is that of noise.
    truth = rng.permutation(np.repeat([*range(len(_SIZES)), -1], [*_SIZES, n_genes - sum(_SIZES)]))
    levels, rises = rng.lognormal(-1.5, 1, n_genes), (fold - 1) * rng.uniform(0.6, 1.4, n_genes)

    def draw(cells: slice) -> sparse.csr_matrix:
        means = depths[cells] * levels * (1 + rises * patterns[cells][:, truth])
        return sparse.csr_matrix(rng.negative_binomial(5, 5 / (5 + means)).astype(np.float32))

    X = sparse.vstack([draw(cells) for cells in slices(n_cells, 2**22 // n_genes)], format="csr")
    names = [f"{'noise' if module < 0 else f'module{module}'}_{gene}" for gene, module in enumerate(truth)]
    return anndata.AnnData(X, var=pd.DataFrame({"module": truth}, names), obsm={"spatial": xy})
