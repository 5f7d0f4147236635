"""How much of a gene's pattern depth can account for, where depth itself follows the place.

One island may be twice as deep as another. A fit over all cells then gives depth the credit for every marker of that
island. But depth also varies among neighbouring cells, and there it shows its real effect. So the fit over all cells,
u = βᵀ(d, d²), counts only up to the largest factor s ≤ 1 that the fit of x on u within small regions allows.
"""

import numpy as np

from .._arrays import move, namespace, to_host
from .._kernels.interface import Summary, Tree
from .._sums import Sums
from .._sums.groups import N_DEPTH_REGRESSORS
from .landmarks import Landmarks

FOLLOWS_PLACE = 0.3
"""The share of depth's variance between regions from which it could hide a pattern."""
_REGION_CELLS = 8
_MARGIN, _ERRORS = 1.5, 2
"""s may be this many times its estimate, and so many standard errors more."""
_UNSEEN = 0.15
"""A u of up to this many of the gene's deviations always counts. Genes that every cell detects feel true depth, but not
the chance differences in the number of detected genes that neighbours mostly show."""


class DepthLimit:
    def __init__(self, landmarks: Landmarks, tree: Tree) -> None:
        depth, n_tiles, self._n_cells = slice(-N_DEPTH_REGRESSORS, None), landmarks.n_tiles, tree.counts[-1]
        regions = landmarks.cut(int(np.clip(self._n_cells / _REGION_CELLS, 1, n_tiles)))
        self._total = tree.covariances[-1, depth, depth] * self._n_cells
        self._within = np.tensordot(tree.counts[regions], tree.covariances[regions][:, depth, depth], 1)
        within = self._within[0, 0] * self._n_cells / max(self._n_cells - len(regions), 1)
        self.between_share = 1 - within / self._total[0, 0] if self._total[0, 0] > 1e-8 * self._n_cells else 0.0
        """Of the variance of depth."""
        of_tile = regions.repeat(np.diff(landmarks.spans[regions])[:, 0])
        offsets = [tree.centres[:n_tiles, depth] - tree.centres[around, depth] for around in (-1, of_tile)]
        self._levers = np.hstack(offsets).T * tree.counts[:n_tiles]

    def beyond_depth(self, sums: Sums, adjusted: Summary, plain: Summary) -> tuple[np.ndarray, np.ndarray]:
        """Per gene: (1 − s)², the share of what the fit took that is the place's: at least, and most likely."""
        least, likely = np.zeros((2, len(plain.mean)))
        genes = np.flatnonzero(adjusted.residual_variance < (1 - 2 * _UNSEEN**2) * plain.residual_variance)
        if self.between_share < FOLLOWS_PLACE or not len(genes):
            return least, likely
        xp = namespace(sums.mean)
        columns, levers = move(genes, xp), move(self._levers, xp, sums.mean.dtype)
        in_tiles = xp.take(sums.cross[:, -N_DEPTH_REGRESSORS:].sum(axis=0), columns, axis=1)
        found = to_host(xp.concatenate([in_tiles, levers @ xp.take(sums.mean, columns, axis=1)])).astype(np.float64)
        in_tiles, over_all, in_regions = np.split(found, 3)
        beta = np.linalg.pinv(self._total, 1e-6, hermitian=True) @ (in_tiles + over_all)
        total, within = (
            np.maximum((beta * (scatter @ beta)).sum(axis=0), 1e-300) for scatter in (self._total, self._within)
        )
        estimate = np.clip((beta * (in_tiles + in_regions)).sum(axis=0) / within, 0, 1)
        deviation = np.sqrt(adjusted.residual_variance[genes])
        seen = _MARGIN * estimate + _ERRORS * deviation / np.sqrt(within)
        largest = np.hypot(seen, _UNSEEN * deviation * np.sqrt(self._n_cells / total))
        least[genes], likely[genes] = np.maximum(1 - largest, 0) ** 2, (largest < 0.9) * (1 - estimate) ** 2
        return least, likely
