"""Path ranking as it is defined, with no thought of speed."""

import numpy as np


def nearest(points, others):
    return np.linalg.norm(points[:, None] - others, axis=2).argmin(axis=1)


def resample(corners, n_points):
    """Walk the segments one by one."""
    steps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    points = []
    for left in np.linspace(0, steps.sum(), n_points):
        at = 0
        while at < len(steps) - 1 and left > steps[at]:
            left, at = left - steps[at], at + 1
        points.append(corners[at] + (corners[at + 1] - corners[at]) * left / steps[at])
    return np.array(points)


def profiles(X, coords, points, width=None):
    values = X[nearest(points, coords)].astype(np.float64)
    if width is not None:
        owner = nearest(coords, points)
        inside = np.linalg.norm(coords - points[owner], axis=1) <= width
        for point in np.unique(owner[inside]):
            values[point] = X[inside & (owner == point)].mean(axis=0, dtype=np.float64)
    return values


def fft_score(v):
    if np.ptp(v) == 0:
        return 0.0
    magnitudes = np.abs(np.fft.fft(v))[1:]
    return (magnitudes / np.arange(1, len(v))).sum() / magnitudes.sum()


def autocorrelation(v, lag):
    if np.ptp(v) == 0:
        return 0.0
    z = v - v.mean()
    return sum(z[t] * z[t + lag] for t in range(len(v) - lag)) / (z**2).sum()


def scene(n_cells=300, n_genes=20, n_dims=2, seed=0):
    """Sparse noise, and a path of four corners. Gene 0 rises with the first coordinate; 1 and 2 are constant."""
    rng = np.random.default_rng(seed)
    coords = rng.random((n_cells, n_dims))
    X = (rng.random((n_cells, n_genes)) * (rng.random((n_cells, n_genes)) < 0.3)).astype(np.float32)
    X[:, 0], X[:, 1], X[:, 2] = coords[:, 0], 0, 0.1
    path = 0.2 + 0.6 * rng.random((4, n_dims))
    path[:, 0] = [0.05, 0.3, 0.7, 0.95]
    return X, coords, path
