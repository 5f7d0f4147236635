"""Ranking genes, with a warp per cell."""

from typing import Any

from ..._arrays import Array
from ..interface import Ranks, gene_mask
from .launch import THREADS, WARP, Kernel, warp_each

_rank_dense = Kernel("ranks.cu", "rank_dense")
_rank_blends = Kernel("ranks.cu", "rank_blends")


def launch_ranking(
    kernel: Kernel, parameters: tuple[object, ...], n_cells: int, *arguments: Any, weights: Array, ranks: Ranks
) -> None:
    """Launch a kernel that keeps `TopGenes`."""
    cutoff = ranks.genes.shape[1]
    kernel(
        parameters, warp_each(n_cells), *arguments, weights, cutoff, *ranks, shared_bytes=THREADS // WARP * cutoff * 8
    )


def rank_dense(derivatives: Array, genes: Array, weights: Array, ranks: Ranks) -> None:
    arguments = derivatives, *derivatives.shape, genes, len(genes)
    launch_ranking(_rank_dense, (), len(derivatives), *arguments, weights=weights, ranks=ranks)


def rank_blends(
    slopes: Array, lists: Array, genes: Array, nearest: Array, shares: Array, order: Array, weights: Array, ranks: Ranks
) -> None:
    arguments = slopes, *slopes.shape[1:], lists, gene_mask(lists.shape[1]), genes, nearest, shares, order, len(order)
    launch_ranking(_rank_blends, (), len(order), *arguments, weights=weights, ranks=ranks)
