"""From the tiles' sums to summaries and slopes, for as many genes at a time as the workspace holds."""

from collections.abc import Iterator

import cupy
import numpy as np

from ..._arrays import Array, slices
from ..interface import GENE_PADDING, MAX_COVARIATES, N_SUMMARY_ROWS, Sums, Tree, Windows
from .launch import DIMS, VALUE_TYPES, WORKSPACE_BYTES, Kernel, thread_each, value_type

_COVARIATES = (0, 1, MAX_COVARIATES)
_GENES_PER_BLOCK = 8

_fill_tiles = Kernel("slopes.cu", "fill_tiles", (VALUE_TYPES,))
_merge_tiles = Kernel("slopes.cu", "merge_tiles")
_summarise = Kernel("slopes.cu", "summarise", (_COVARIATES,))
_fit_slopes = Kernel("slopes.cu", "fit_slopes", (DIMS, _COVARIATES))


def summarise(sums: Sums, tree: Tree, n_dims: int, precision: Array, weights: Array) -> Array:
    n_tiles, n_summed, width = sums.cross.shape
    rows = cupy.empty((N_SUMMARY_ROWS + n_dims, width), np.float64)
    arguments = sums.mean[0].astype(np.float64), width, n_dims, *tree, precision, weights, n_tiles, rows
    for pyramid, first, n_genes in _pyramids(sums, tree, n_summed):
        _summarise((len(precision),), n_genes // _GENES_PER_BLOCK, pyramid, first, n_genes, *arguments)
    return rows


def fit_slopes(sums: Sums, tree: Tree, windows: Windows, strictness: Array) -> Array:
    n_tiles, n_summed, width = sums.cross.shape
    n_covariates, n_regressors = windows.sweeps.shape[2:]
    has_slope = cupy.zeros(width, bool)
    arguments = sums.mean[0].astype(np.float64), width, n_summed, *windows.members.shape[1:], *windows, strictness
    for pyramid, first, n_genes in _pyramids(sums, tree, n_regressors):
        sizes, grid = (n_regressors - n_covariates, n_covariates), (thread_each(n_genes), n_tiles)
        _fit_slopes(sizes, grid, pyramid, first, n_genes, *arguments, sums.cross, has_slope)
    return has_slope


def _pyramids(sums: Sums, tree: Tree, n_regressors: int) -> Iterator[tuple[Array, int, int]]:
    n_tiles, n_summed, width = sums.cross.shape
    per_gene = len(tree.counts) * (2 + n_regressors)
    step = min(width, WORKSPACE_BYTES // (4 * per_gene * GENE_PADDING) * GENE_PADDING)
    pyramid = cupy.empty(per_gene * step, np.float32)
    for genes in slices(width, step):
        n_genes, sizes = genes.stop - genes.start, (n_summed, n_regressors)
        arguments = sums.mean, sums.scatter, sums.cross, width, *sizes, tree.counts, genes.start, n_genes, pyramid
        _fill_tiles((value_type(sums.mean),), (thread_each(n_genes), n_tiles), *arguments)
        _merge_tiles((), thread_each(n_genes), *tree[:3], *sizes, n_tiles, n_genes, pyramid)
        yield pyramid, genes.start, n_genes
