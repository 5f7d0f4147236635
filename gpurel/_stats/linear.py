"""Linear algebra on small covariance matrices."""

import numpy as np


def pseudo_inverse(covariance: np.ndarray, tolerance: float) -> np.ndarray:
    """Directions with under this share of the largest variance are left out. This is quicker than NumPy's `pinv`."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > tolerance * variances.max(initial=0)
    return axes[:, kept] / variances[kept] @ axes[:, kept].T
