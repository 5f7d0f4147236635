"""How much of a gene's pattern depth can account for, where depth itself follows the place.

One island may be twice as deep as another. A fit over all cells then gives depth the credit for every marker of that
island. But depth also varies among neighbouring cells, and there it shows its real effect. So the fit over all cells,
u = βᵀ(d, d²), counts only up to the largest factor s ≤ 1 that the fit of x on u within small regions allows.
"""

from functools import cached_property

import numpy as np

from .._arrays import move, namespace, to_host
from .._kernels.interface import Summary, Tree
from .._stats import pseudo_inverse
from .._sums import Sums
from .._sums.groups import N_DEPTH_REGRESSORS
from .tiles import REGION_CELLS, Section

FOLLOWS_PLACE = 0.3
"""The share of depth's variance between regions from which it could hide a pattern."""
_MARGIN, _ERRORS = 1.5, 2
"""s may be this many times its estimate, and so many standard errors more."""
_DEPTH = slice(-N_DEPTH_REGRESSORS, None)
_UNSEEN = 0.15
"""A u of up to this many of the gene's deviations always counts. Genes that every cell detects feel true depth, but not
the chance differences in the number of detected genes that neighbours mostly show."""


class DepthLimit:
    def __init__(self, section: Section, tree: Tree) -> None:
        self._section, self._tree, self._n_cells = section, tree, tree.counts[-1]
        self._regions = regions = section.regions(REGION_CELLS)
        self._total = tree.covariances[-1, _DEPTH, _DEPTH] * self._n_cells
        self._within = tree.covariances.take(regions, axis=0)[:, _DEPTH, _DEPTH].T @ tree.counts.take(regions)
        within = self._within[0, 0] * self._n_cells / max(self._n_cells - len(regions), 1)
        self.between_share = 1 - within / self._total[0, 0] if self._total[0, 0] > 1e-8 * self._n_cells else 0.0
        """Of the variance of depth."""

    @cached_property
    def _levers(self) -> np.ndarray:
        """4 × tiles: what makes Σ x (d, d²) between tiles of the tiles' means: over all cells, then within regions."""
        tree, landmarks = self._tree, self._section.landmarks
        of_tile = self._regions.repeat(np.diff(landmarks.spans[self._regions])[:, 0])
        offsets = [tree.centres[: len(of_tile), _DEPTH] - tree.centres[around, _DEPTH] for around in (-1, of_tile)]
        return np.hstack(offsets).T * tree.counts[: len(of_tile)]

    def beyond_depth(self, sums: Sums, adjusted: Summary, plain: Summary) -> tuple[np.ndarray, np.ndarray]:
        """Per gene: (1 − s)², the share of what the fit took that is the place's: at least, and most likely."""
        least, likely = np.zeros((2, len(plain.mean)))
        genes = np.flatnonzero(adjusted.residual_variance < (1 - 2 * _UNSEEN**2) * plain.residual_variance)
        if not len(genes):
            return least, likely
        xp = namespace(sums.mean)
        columns, levers = move(genes, xp), move(self._levers, xp, sums.mean.dtype)
        in_tiles = xp.take(sums.cross[:, _DEPTH].sum(axis=0), columns, axis=1)
        found = to_host(xp.concatenate([in_tiles, levers @ xp.take(sums.mean, columns, axis=1)])).astype(np.float64)
        in_tiles, over_all, in_regions = np.split(found, 3)
        beta = pseudo_inverse(self._total, 1e-6) @ (in_tiles + over_all)
        total, within = (
            np.maximum((beta * (scatter @ beta)).sum(axis=0), 1e-300) for scatter in (self._total, self._within)
        )
        estimate = np.clip((beta * (in_tiles + in_regions)).sum(axis=0) / within, 0, 1)
        deviation = np.sqrt(adjusted.residual_variance[genes])
        seen = _MARGIN * estimate + _ERRORS * deviation / np.sqrt(within)
        largest = np.hypot(seen, _UNSEEN * deviation * np.sqrt(self._n_cells / total))
        least[genes], likely[genes] = np.maximum(1 - largest, 0) ** 2, (largest < 0.9) * (1 - estimate) ** 2
        return least, likely
