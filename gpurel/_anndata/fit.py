"""The regression's fit in an AnnData: slopes and means at the landmarks in `uns`, and each cell's blend in `obsm`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._arrays import move, to_host_together
from .._kernels import Backend
from .._relevance.regression import LandmarkMeans, LocalFit, Slopes
from .loading import computed, host_array

OBSM_NAMES = ("landmarks", "shares")


def pack_fit(fit: LocalFit, n_genes: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What goes into `uns`, and the arrays for `OBSM_NAMES`. Most slopes are 0, so they are kept as a sparse matrix."""
    values, nearest, shares, *means = to_host_together(fit.slopes.values, fit.nearest, fit.shares, *fit.means)
    values = values.reshape(fit.landmarks.size, -1)
    places = np.flatnonzero(values != 0)
    starts = np.searchsorted(places, np.arange(len(values) + 1) * values.shape[1])
    genes = np.broadcast_to(fit.slopes.genes.astype(np.int32), values.shape).flat[places]
    entry = {
        "unit": fit.unit,
        "landmarks": fit.landmarks,
        "slopes": sparse.csr_matrix((values.flat[places], genes, starts), (len(values), n_genes)),
        "means": LandmarkMeans._make(means)._asdict(),
    }
    return entry, dict(zip(OBSM_NAMES, (nearest, shares), strict=True))


def unpack_fit(
    entry: Mapping[str, Any],
    nearest: np.ndarray,
    shares: np.ndarray,
    rows: np.ndarray,
    backend: Backend,
    with_slopes: bool = True,
) -> LocalFit:
    """The fit of the stored genes `rows` alone, which are numbered from 0 in that order."""
    xp, landmarks = backend.xp, host_array(entry["landmarks"])
    wanted = rows if with_slopes else rows[:0]
    slopes = computed(entry["slopes"])[:, wanted].toarray().reshape(*landmarks.shape, len(wanted))
    sloped = np.flatnonzero(slopes.any(axis=(0, 1)))
    stored = LandmarkMeans._make(host_array(entry["means"][name]) for name in LandmarkMeans._fields)
    _, patterned, columns = np.intersect1d(rows, stored.genes, return_indices=True)
    return LocalFit(
        backend,
        float(entry["unit"]),
        landmarks,
        Slopes(sloped, move(slopes[:, :, sloped], xp, np.float32)),
        LandmarkMeans(patterned, move(stored.steps[:, columns], xp), move(stored.bounds[:, columns], xp)),
        move(nearest.clip(0, len(landmarks) - 1), xp, np.int32),  # Kernels trust these indices.
        move(shares, xp, np.float32),
        xp.arange(len(nearest), dtype=np.int64),
    )
