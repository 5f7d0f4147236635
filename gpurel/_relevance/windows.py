"""The regression's windows: all that a weighted linear fit needs and that does not depend on the gene.

In a window, cell i has the weight wᵢ, with Σ w = 1, and the position sᵢ, less its weighted least-squares fit on 1 and
the covariates. With S = Σ wᵢ sᵢ sᵢᵀ, a gene's slope is S⁻¹ Σ wᵢ sᵢ xᵢ, and a cell's leverage on it is wᵢ² sᵢᵀ S⁻¹ sᵢ
(local linear regression: Fan and Gijbels 1996, section 3.1). All cells of a node have one weight, so the nodes' counts,
centres and covariances give these sums exactly. The backend works them out, from the plan made here.
"""

import numpy as np
from scipy.special import chdtri

from .._checks import MAX_DIMS
from .._kernels.interface import MEMBERS, WindowPlan
from .landmarks import Landmarks

LARGEST_SHARE = 0.35
"""Of the tiles, in the largest window."""
FEWEST_CELLS = 10
"""In the smallest window, on average."""
SPREAD_FLOOR = 0.1
"""Of a window's largest variance, under its smaller ones: thin branches give no slope across themselves."""
FALSE_SLOPE_RATE = 1e-3
"""How often noise leaves a slope in one window. In one dimension and many cells, that takes off 3.3 standard errors."""
AGREEMENT = 2.5
"""Standard errors by which a slope may differ from a smaller window's."""
STRETCHED_ERRORS = 5
"""Standard errors that a slope along a stretched axis must exceed: in the user's units, its noise would be huge."""

_CHI_SQUARES = chdtri(np.arange(1.0, MAX_DIMS + 2), FALSE_SLOPE_RATE)


def plan_windows(landmarks: Landmarks, n_cells: int, stretch: np.ndarray) -> WindowPlan:
    """`stretch` is the frame's."""
    n_tiles = landmarks.n_tiles
    sizes = np.array(_window_sizes(n_tiles, n_cells), np.int64)
    n_members = np.minimum(sizes, MEMBERS)
    # So many of a cut's nodes make up about `size` tiles.
    cuts = [landmarks.cut(round(n_nodes)) for n_nodes in (n_tiles * n_members / sizes).tolist()]
    return WindowPlan(
        landmarks.positions,
        np.concatenate(cuts, dtype=np.int32),
        np.cumsum([0, *map(len, cuts)], dtype=np.int64),
        n_members,
        # The farthest member marks the edge, unless there is nothing beyond it.
        np.where(sizes == n_tiles, 4, 1 + 1e-6),
        np.where(stretch > 1, STRETCHED_ERRORS, 0.0),
        stretch != 1,
        _CHI_SQUARES,
        SPREAD_FLOOR,
        AGREEMENT,
    )


def _window_sizes(n_tiles: int, n_cells: int) -> list[int]:
    """In tiles, doubling. Small data need more than LARGEST_SHARE to tell a slope from noise."""
    fewest = max(4, FEWEST_CELLS * n_tiles / n_cells)
    sizes = [min(n_tiles, int(max(LARGEST_SHARE * n_tiles, 12 * fewest)))]
    while sizes[-1] // 2 >= fewest:
        sizes.append(sizes[-1] // 2)
    return sizes[::-1]
