"""From the tiles' sums to summaries and slopes, for as many genes at a time as PYRAMID_BYTES hold."""

from collections.abc import Iterator

import cupy
import numpy as np

from ..._arrays import Array, slices
from ..interface import GENE_PADDING, MAX_COVARIATES, N_SUMMARY_ROWS, Sums, Tree, Windows
from .launch import DIMS, PYRAMID_BYTES, STRIPED_GENES, VALUE_TYPES, Kernel, thread_each, value_type, warp_each

_COVARIATES = (0, 1, 2, MAX_COVARIATES)

_build_pyramid = Kernel("slopes.cu", "build_pyramid", (VALUE_TYPES,))
_summarise = Kernel("slopes.cu", "summarise", (VALUE_TYPES, _COVARIATES))
_fit_slopes = Kernel("slopes.cu", "fit_slopes", (VALUE_TYPES, DIMS, _COVARIATES))
_quantise = Kernel("slopes.cu", "quantise", (VALUE_TYPES,))


def summarise(sums: Sums, tree: Tree, n_dims: int, precisions: Array, weights: Array) -> tuple[Array, Array | None]:
    n_tiles, width = sums.mean.shape
    rows = cupy.empty((len(precisions), N_SUMMARY_ROWS + n_dims, width), np.float64)
    parameters = value_type(sums.mean), precisions.shape[1]
    arguments = sums.mean, sums.n_expressing, width, n_dims, *tree, precisions, weights, n_tiles, rows
    for pyramid, first, n_genes in _pyramids(sums, tree):
        _summarise(parameters, (n_genes // STRIPED_GENES, len(rows)), pyramid, first, n_genes, *arguments)
    return rows, pyramid if n_genes == width else None


def quantise(table: Array, columns: Array) -> tuple[Array, Array]:
    steps, bounds = cupy.empty((len(table), len(columns)), np.uint8), cupy.empty((2, len(columns)), table.dtype)
    if len(columns):
        _quantise(
            (value_type(table),), warp_each(len(columns)), table, *table.shape, columns, len(columns), steps, bounds
        )
    return steps, bounds


def fit_slopes(sums: Sums, tree: Tree, pyramid: Array | None, windows: Windows, strictness: Array) -> Array:
    n_tiles, n_summed, width = sums.cross.shape
    n_covariates, n_regressors = windows.sweeps.shape[2:]
    has_slope, parameters = cupy.zeros(width, bool), (value_type(sums.mean), n_regressors - n_covariates, n_covariates)
    arguments = sums.mean, width, n_summed, *windows.members.shape[1:], *windows, strictness, sums.cross, has_slope
    for part, first, n_genes in _pyramids(sums, tree) if pyramid is None else [(pyramid, 0, width)]:
        _fit_slopes(parameters, (thread_each(n_genes), n_tiles), part, first, n_genes, *arguments)
    return has_slope


def _pyramids(sums: Sums, tree: Tree) -> Iterator[tuple[Array, int, int]]:
    n_tiles, n_summed, width = sums.cross.shape
    per_gene = len(tree.counts) * (2 + n_summed)
    step = min(width, PYRAMID_BYTES // (4 * per_gene * GENE_PADDING) * GENE_PADDING)
    pyramid = cupy.empty(per_gene * step, np.float32)
    for genes in slices(width, step):
        n_genes = genes.stop - genes.start
        arguments = *sums[2:], width, n_tiles, *tree[:3], genes.start, n_genes, 2 + n_summed, pyramid
        _build_pyramid((value_type(sums.mean),), n_genes // STRIPED_GENES, *arguments)
        yield pyramid, genes.start, n_genes
