"""The sums of groups, pooled into those of larger groups."""

import cupy
import numpy as np

from ..._arrays import Array
from ..interface import Members, Sums
from .launch import STRIPED_GENES, VALUE_TYPES, Kernel, value_type

_pool_sums = Kernel("pooling.cu", "pool_sums", (VALUE_TYPES,))


def pool_sums(sums: Sums, pools: Members) -> Array:
    n_pools, width = len(pools.starts) - 1, sums.mean.shape[1]
    pooled = cupy.empty((3, n_pools, width), np.float64)
    arguments = *sums[:4], sums.moments.shape[1] ** 2, *pools, n_pools, width, pooled
    _pool_sums((value_type(sums.mean),), n_pools * width // STRIPED_GENES, *arguments)
    return pooled
