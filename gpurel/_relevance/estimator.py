"""What the three methods have in common."""

from typing import Protocol

import numpy as np

from .._data import Array
from .._kernels.interface import Ranks


class Estimator(Protocol):
    """Derivatives per unit of `Tiles.coords`. `genes` is on the host, ascending and distinct."""

    def rank(self, genes: np.ndarray, weights: Array, ranks: Ranks) -> None:
        """Fill empty ranks with the best of `genes`, without ever holding their whole tensor."""

    def derivatives(self, genes: np.ndarray, cells: Array) -> Array:
        """Cells × genes × dims, float32."""
