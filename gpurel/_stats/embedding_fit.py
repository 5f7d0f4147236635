"""The leak: an embedding or a pseudotime that was made from the tested genes has fitted some of their noise."""

import numpy as np

USUAL_EMBEDDED = 2000
"""How many variable genes most pipelines embed."""
_MARGIN = 1.25
"""A UMAP or t-SNE bends, and so fits somewhat more than a principal component does."""


def leak(
    variances: np.ndarray, n_cells: float, n_embedded: int | None = None, explained: np.ndarray | None = None
) -> np.ndarray:
    """Per gene: the share of its variance that one direction of the embedding is expected to fit by chance.

    The leading component of pure noise in G genes holds (1 + √(G / n))² / G of all variance (Marchenko and Pastur
    1967), and more cells do not bring that to 0. A gene's part in it grows with its share of the variance, unless the
    genes were scaled. Which it was is unknown, so each gene gets the larger of the two shares.

    The embedding is taken to come from the `n_embedded` genes of highest variance: by default all, up to 2,000. A
    gene can have made an axis of its own noise only so far as it holds much of all the variance that is `explained`.
    """
    if explained is not None and explained.any():
        variances = variances - explained * (1 - np.minimum(2 * explained / explained.sum(), 1))
    pool = np.sort(variances[variances > 0])[::-1][: n_embedded or USUAL_EMBEDDED]
    if not len(pool):
        return np.zeros_like(variances)
    # Genes that were embedded but are not tested are taken to be like the others.
    size = max(len(pool), (n_embedded or 0) - int((variances <= 0).sum()))
    shares = np.maximum(variances / pool.mean(), 1) / size
    return np.minimum(_MARGIN * shares * (1 + np.sqrt(size / n_cells)) ** 2, 1)
