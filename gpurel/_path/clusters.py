"""A path through named clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .._arrays import move, to_host
from .._checks import as_array, check_coords, suggest

SAMPLE_CELLS = 1000


def path_through(coords: Any, labels: Any, names: Sequence[Any]) -> np.ndarray:
    """Make a path that visits the centres of clusters in turn.

    A centre is always one of the cluster's cells, even if the cluster is curved. If it is split, the centre lies in
    its larger part.

    Parameters
    ----------
    coords
        Cells × dimensions.
    labels
        Each cell's cluster.
    names
        The clusters to visit. They are compared as text, and may repeat.

    Returns
    -------
    Corners × dimensions, one corner for each of `names`, to pass to `gpurel.path_ranking`.

    Examples
    --------
    >>> import gpurel
    >>> coords = [[0, 0], [1, 0], [2, 0], [5, 4], [5, 5], [5, 6]]
    >>> gpurel.path.path_through(coords, ["stem"] * 3 + ["T"] * 3, ["stem", "T"]).tolist()
    [[1.0, 0.0], [5.0, 5.0]]
    """
    coords, labels = as_array(coords), to_host(labels).astype(str)
    if labels.shape != coords.shape[:1]:
        raise ValueError(f"labels needs one entry for each of {len(coords):,} cells, but its shape is {labels.shape}.")
    if np.ndim(names) != 1 or len(wanted := dict.fromkeys(map(str, names))) < 2:
        raise ValueError(f"A path through clusters needs a list of at least two different ones, not {names!r}.")
    centres = {}
    for name in wanted:
        cells = np.flatnonzero(labels == name)
        if not len(cells):
            raise ValueError(f"No cell is in a cluster {name!r}. {suggest(name, np.unique(labels))}")
        centres[name] = _medoid(check_coords(move(coords[cells], np), len(cells), np).T)
    return np.array([centres[str(name)] for name in names])


def _medoid(coords: np.ndarray) -> np.ndarray:
    """The most central cell of an even sample. Sorting first makes the sample independent of the cells' order."""
    sample = coords[np.lexsort(coords.T)[:: -(-len(coords) // SAMPLE_CELLS)]]
    distances = cdist(sample, sample)
    # Capping the distances keeps a far part of the cluster from pulling the centre to the near part's edge.
    cap = 3 * np.median(distances, axis=1).min()
    return sample[np.minimum(distances, cap).sum(axis=1).argmin() if cap else np.median(distances, axis=1).argmin()]
