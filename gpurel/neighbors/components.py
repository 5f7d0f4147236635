"""Neighbours for users who bring no graph: in the principal components of X, found block by block."""

import numpy as np

from ..backends.source import Source
from ..blocks import Array, move, to_host
from .graph import DEFAULT_NEIGHBORS
from .search import search

N_COMPONENTS = 50
_MOST_GENES = 2000
"""The components come from the genes of highest variance, which bounds the covariance matrix."""


def expression_neighbors(source: Source, means: Array, variances: Array) -> Array:
    xp = source.backend.xp
    genes = np.sort(np.argsort(-to_host(variances), kind="stable")[:_MOST_GENES])
    if len(genes) <= N_COMPONENTS:
        return search(xp.concatenate(list(source.dense_rows(genes))), DEFAULT_NEIGHBORS, source.backend)

    def centred(rows: Array) -> Array:
        return (rows - means[move(genes, xp)].astype(rows.dtype)).astype(np.float32, copy=False)

    scatter = xp.zeros((len(genes), len(genes)), np.float64)
    for rows in map(centred, source.dense_rows(genes)):
        scatter += rows.T @ rows
    axes = move(xp.linalg.eigh(scatter)[1][:, -N_COMPONENTS:], xp, np.float32)
    components = xp.concatenate([centred(rows) @ axes for rows in source.dense_rows(genes)])
    return search(components, DEFAULT_NEIGHBORS, source.backend)
