"""Genes' smooth patterns over some places, such as tiles, and how much of each is more than noise."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

_CELLS_IN_WINDOW = 100
_WINDOW_TILES = (9, 32)
"""The fewest and the most tiles that are averaged."""
_FAINT_SHARE, _FAINT_CHANGE = 0.02, 0.12
"""A pattern is faint if it has less than this share of the gene's variance, and changes its mean by less than this."""


class Patterns(NamedTuple):
    shapes: np.ndarray
    """Places × genes, float32, with the mean 0 and the variance 1 over the cells."""
    shares: np.ndarray
    """Each place's share of the cells."""
    reliability: np.ndarray
    """Per gene: the share of its shape's variance that is not noise."""
    strength: np.ndarray
    """Per gene: its pattern's standard deviation, as a share of its cells'."""
    is_faint: np.ndarray
    """Per gene. When some genes rise, normalising lowers all others a little, which among many cells is significant."""

    @classmethod
    def of(
        cls, values: np.ndarray, counts: np.ndarray, noise: np.ndarray, means: np.ndarray, variances: np.ndarray
    ) -> Self:
        """From smooth values at places with so many cells.

        Per gene, `noise` is the variance that noise alone gives those values; `means` and `variances` are the cells'.
        """
        shares = (counts / counts.sum()).astype(np.float32)
        shapes, spread = standardised(values, shares)
        signal = np.maximum(spread - noise, 0)
        is_faint = signal < np.minimum(_FAINT_SHARE * variances, (_FAINT_CHANGE * means) ** 2)
        reliability = (signal / np.where(spread > 0, spread, 1)).astype(np.float32)
        return cls(shapes, shares, reliability, np.sqrt(spread / np.where(variances > 0, variances, 1)), is_faint)


def most_fitted_noise(n_cells: int, n_genes: int, n_dims: int) -> float:
    """A bound on the shares of their variance, summed over genes of pure noise, that their own embedding explains.

    No direction fits more than the top eigenvalue, (1 + √(genes / cells))² (Marchenko and Pastur 1967). Half as much
    again is allowed for an embedding that is not linear.
    """
    return 1.5 * n_dims * (1 + np.sqrt(n_genes / n_cells)) ** 2


def standardised(values: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with the mean 0 and the variance 1 over the cells, in float32; and the variances that they had."""
    shapes = (values - values[0]).astype(np.float32, copy=False)
    shapes -= shares @ shapes
    variances = shares @ np.square(shapes)
    shapes /= np.sqrt(np.where(variances > 0, variances, 1))
    return shapes, variances


def smooth_patterns(
    values: np.ndarray,
    counts: np.ndarray,
    landmarks: np.ndarray,
    islands: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> Patterns:
    """From the means of tiles × genes, and each tile's cells, position and island. No window spans two islands.

    With the smoother S and the cells' variance σ², noise gives a tile's smoothed mean the variance σ² Σⱼ Sᵢⱼ² / nⱼ.
    σ² is estimated in the same way from what smoothing takes away.
    """
    smoother = _smoother(counts, landmarks, islands)
    smooth = smoother @ values
    removed = sparse.eye_array(len(counts)) - smoother
    kept_noise, removed_noise = (counts @ (part.power(2) @ (1 / counts)) for part in (smoother, removed))
    cell_noise = counts.astype(np.float32) @ np.square(values - smooth) / max(removed_noise, 1e-9)
    return Patterns.of(smooth, counts, cell_noise * kept_noise / counts.sum(), means, variances)


def _smoother(counts: np.ndarray, landmarks: np.ndarray, islands: np.ndarray) -> sparse.csr_array:
    """Tiles × tiles: Epanechnikov's weights on the cells of each tile's nearest tiles. Rows add up to 1."""
    from scipy.spatial import KDTree

    n_tiles, spans = len(counts), np.ptp(landmarks, axis=0).clip(1e-300)
    # An axis that is far shorter than another has other units.
    units = np.where(spans < spans.max() / 30, spans, spans.max())
    points = np.column_stack([(landmarks - landmarks[0]) / units, 4 * islands])
    k = min(int(np.clip(_CELLS_IN_WINDOW / counts.mean(), *_WINDOW_TILES)), n_tiles)
    distances, nearest = KDTree(points).query(points, range(1, k + 1))
    is_near = islands[nearest] == islands[:, None]
    reach = 1.1 * (distances * is_near).max(axis=1, keepdims=True) + 1e-12
    weights = is_near * counts[nearest] * (1 - (distances / reach) ** 2)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return sparse.csr_array((weights.ravel(), nearest.ravel(), k * np.arange(n_tiles + 1)), (n_tiles, n_tiles))
