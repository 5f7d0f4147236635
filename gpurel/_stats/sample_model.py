"""Weighted least squares on samples, for many genes and many weightings at once."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._arrays import Array, move, slices

_RIDGE = 1e-10
"""Lets one factorisation serve designs that lose a column where some samples have no cells."""
_FEWEST_BLOCKS = 16
"""Fewer are quicker as ordinary terms."""
_VALUES_AT_ONCE = 2**18


class SampleModel:
    """For a `design` of samples × terms, whose last term is the one to test.

    `weights` (… × samples) are the same for all genes, so a fit is a matrix product. A weight of 0 leaves a sample out.
    A label of many levels, such as the pairs of a paired design, splits the samples into blocks. Its terms are fitted
    by taking off each block's mean, so that the work grows with the samples and not with their square.
    """

    def __init__(self, design: np.ndarray, weights: np.ndarray) -> None:
        self.weights = weights
        self._blocks, design = _split_blocks(design)
        self._in_block = np.zeros_like(weights, np.float64)
        """… × samples: each sample's entry in the unit vector of its block."""
        if self._blocks is not None:
            totals = self._block_sums(weights[..., None])[..., 0]
            self._in_block = np.sqrt(weights / np.where(totals > 0, totals, 1))
        weighted = np.sqrt(weights)[..., None] * design
        lengths = np.sqrt(np.square(weighted).sum(axis=-2, keepdims=True))
        lengths[lengths == 0] = 1
        weighted = self._less_blocks(weighted / lengths)
        factor = np.linalg.cholesky(weighted.swapaxes(-1, -2) @ weighted + _RIDGE * np.eye(design.shape[1]))
        self._basis = np.linalg.inv(factor) @ weighted.swapaxes(-1, -2)
        """… × terms × samples: orthonormal rows that span what the blocks leave. The last is the tested term's own."""
        self.leverages = np.square(self._basis).sum(axis=-2) + np.square(self._in_block)
        self.scale = 1 / (factor[..., -1, -1] * lengths[..., 0, -1])
        """The standard error of the tested coefficient, if a sample of weight 1 has the variance 1."""
        self.dof = np.count_nonzero(weights, axis=-1) - np.rint(self.leverages.sum(axis=-1))
        self.is_estimable = np.square(self._basis[..., -1, :]).sum(axis=-1) > 0.999
        """False where the other terms explain the tested one."""

    @property
    def contrast(self) -> np.ndarray:
        """… × samples: the factors on the values whose sum is the tested coefficient."""
        return self._basis[..., -1, :] * np.sqrt(self.weights) * self.scale[..., None]

    def fit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From … × samples × genes to the tested coefficient and the residual variance, each … × genes."""
        roots, contrast = np.sqrt(self.weights)[..., None], self.contrast[..., None, :]
        effects, squares = np.empty((2, *values.shape[:-2], values.shape[-1]))
        for genes in slices(values.shape[-1], _VALUES_AT_ONCE // self.weights.size):
            effects[..., genes] = (contrast @ values[..., genes])[..., 0, :]
            squares[..., genes] = np.square(self.residuals(roots * values[..., genes])).sum(axis=-2)
        return effects, squares / np.maximum(self.dof, 1)[..., None]

    def residuals(self, weighted: np.ndarray) -> np.ndarray:
        """What the model leaves of … × samples × columns, which are multiplied by the roots of the weights."""
        basis = self._basis.astype(weighted.dtype, copy=False)
        return self._less_blocks(weighted) - basis.swapaxes(-1, -2) @ (basis @ weighted)

    def projection(self, xp: ModuleType, dtype: DTypeLike) -> Callable[[Array], Array]:
        """`fit` for very many values, on any backend, at the price of more rounding.

        The function overwrites samples × fits × genes, weighted as for `residuals`. It gives 2 × fits × genes: the
        tested coefficient over `scale`, and the residual sum of squares.
        """
        basis, in_block = move(self._basis, xp, dtype), move(self._in_block.T[..., None], xp, dtype)
        blocks = self._blocks if self._blocks is None or xp is np else move(self._blocks.toarray(), xp)

        def project(values: Array) -> Array:
            fitted = basis @ values.swapaxes(0, 1)
            explained = (fitted * fitted).sum(axis=1)
            if blocks is not None:
                in_blocks = blocks @ (values * in_block).reshape(len(values), -1)
                in_blocks *= in_blocks
                explained += in_blocks.sum(axis=0).reshape(explained.shape)
            values *= values
            return xp.stack([fitted[:, -1], values.sum(axis=0) - explained])

        return project

    def _less_blocks(self, weighted: np.ndarray) -> np.ndarray:
        if self._blocks is None:
            return weighted
        in_block = self._in_block[..., None].astype(weighted.dtype)
        return weighted - in_block * self._block_sums(in_block * weighted)

    def _block_sums(self, values: np.ndarray) -> np.ndarray:
        """For … × samples × columns: the sum over each sample's block, in the same shape."""
        assert self._blocks is not None
        by_sample = np.moveaxis(values, -2, 0)
        sums = self._blocks @ by_sample.reshape(len(by_sample), -1)
        return np.moveaxis(sums[self._blocks.indices].reshape(by_sample.shape), 0, -2)


def _split_blocks(design: np.ndarray) -> tuple[sparse.csc_array | None, np.ndarray]:
    """Blocks × samples, if the design starts with a constant and the indicators of many levels; and the other terms."""
    terms = design[:, 1:-1]
    is_level = ((terms == 0) | (terms == 1)).all(axis=0) & (terms.cumsum(axis=1) <= 1).all(axis=0)
    n_blocks = 1 + int(np.append(is_level, False).argmin())
    if n_blocks < _FEWEST_BLOCKS or (design[:, 0] != 1).any():
        return None, design
    of_sample = (design[:, :n_blocks] @ np.arange(n_blocks)).astype(np.intp)
    entries = np.ones(len(design), np.float32), of_sample, np.arange(len(design) + 1)
    return sparse.csc_array(entries, (n_blocks, len(design))), design[:, n_blocks:]
