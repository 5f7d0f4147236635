"""From the tiles' moments to summaries and slopes, for as many genes at a time as the workspace holds."""

from collections.abc import Iterator

import cupy
import numpy as np

from ..._data import Array
from ..interface import Moments, Summary, Tree, Windows
from .launch import DIMS, WORKSPACE_BYTES, Kernel, thread_each

_fill_tiles = Kernel("slopes.cu", "fill_tiles")
_merge_tiles = Kernel("slopes.cu", "merge_tiles", (DIMS,))
_summarise = Kernel("slopes.cu", "summarise")
_fit_slopes = Kernel("slopes.cu", "fit_slopes", (DIMS,))


def summarise(moments: Moments, tree: Tree, weights: Array) -> Summary:
    n_tiles, n_dims, width = moments.cross.shape
    sums = cupy.empty((6 + n_dims, width), np.float64)
    for pyramid, first, n_genes in _pyramids(moments, tree):
        arguments = moments.mean, width, n_dims, tree.children, tree.counts, weights, n_tiles, sums
        _summarise((), thread_each(n_genes), pyramid, first, n_genes, *arguments)
    return Summary.of_rows(sums)


def fit_slopes(moments: Moments, tree: Tree, windows: Windows, doubt: Array) -> None:
    n_tiles, n_dims, width = moments.cross.shape
    for pyramid, first, n_genes in _pyramids(moments, tree):
        arguments = moments.mean, width, *windows.members.shape[1:], *windows, doubt, moments.cross
        _fit_slopes((n_dims,), (thread_each(n_genes), n_tiles), pyramid, first, n_genes, *arguments)


def _pyramids(moments: Moments, tree: Tree) -> Iterator[tuple[Array, int, int]]:
    n_tiles, n_dims, width = moments.cross.shape
    per_gene = len(tree.counts) * (2 + n_dims)
    step = min(width, WORKSPACE_BYTES // (4 * per_gene))
    pyramid = cupy.empty(per_gene * step, np.float32)
    for first in range(0, width, step):
        n_genes = min(step, width - first)
        _fill_tiles((), (thread_each(n_genes), n_tiles), *moments, width, n_dims, tree.counts, first, n_genes, pyramid)
        _merge_tiles((n_dims,), thread_each(n_genes), *tree, n_tiles, n_genes, pyramid)
        yield pyramid, first, n_genes
