"""Ranking each cell's genes by their norms."""

import cupy
import numpy as np

from ..._arrays import Array
from ..interface import Ranks, gene_mask
from .launch import DIMS, THREADS, WARP, Kernel, thread_each, warp_each

KEY_BYTES = 8
_KEPT = (10, 32)

_rank_dense = Kernel("ranks.cu", "rank_dense")
_list_slopes = Kernel("ranks.cu", "list_slopes")
_rank_blends = Kernel("ranks.cu", "rank_blends", (DIMS, _KEPT))


def rank_dense(derivatives: Array, genes: Array, weights: Array, ranks: Ranks) -> None:
    cutoff = ranks.genes.shape[1]
    arguments = derivatives, *derivatives.shape, genes, len(genes), weights, cutoff, *ranks
    _rank_dense((), warp_each(len(derivatives)), *arguments, shared_bytes=THREADS // WARP * cutoff * KEY_BYTES)


def rank_blends(
    slopes: Array, genes: Array, nearest: Array, shares: Array, order: Array, weights: Array, ranks: Ranks
) -> None:
    (n_landmarks, n_dims, width), cutoff = slopes.shape, ranks.genes.shape[1]
    lists, mask = cupy.empty((n_landmarks, width + 1), np.uint32), gene_mask(width)
    _list_slopes((), n_landmarks, slopes, n_dims, width, weights, mask, lists)
    arguments = slopes, width, lists, mask, genes, nearest, shares, order, len(order), weights, cutoff, *ranks
    _rank_blends((n_dims, _KEPT[cutoff > _KEPT[0]]), thread_each(len(order)), *arguments)
