"""The sums of groups, pooled into those of larger groups."""

import numpy as np

from ..._arrays import Array
from ..interface import Members, Sums
from ..jit import kernel
from ..threads import run


def pool_sums(sums: Sums, pools: Members) -> Array:
    width = sums.mean.shape[1]
    pooled = np.zeros((3, len(pools.starts) - 1, width))
    run(_pool_sums, width, *sums[:4], *pools, pooled, grain=4096)
    return pooled


@kernel
def _pool_sums(
    start: int,
    stop: int,
    moments: Array,
    n_expressing: Array,
    mean: Array,
    scatter: Array,
    order: Array,
    starts: Array,
    pooled: Array,
) -> None:
    """Means are summed as steps from that of a pool's first group, so that a gene's offset costs no precision."""
    for pool in range(len(starts) - 1):
        counts, steps, squares = pooled[0, pool, start:stop], pooled[1, pool, start:stop], pooled[2, pool, start:stop]
        origin, n_all = mean[order[starts[pool]], start:stop], 0.0
        for group in order[starts[pool] : starts[pool + 1]]:
            n_cells = moments[group, 0, 0]
            n_all += n_cells
            own = n_expressing[group, start:stop], mean[group, start:stop], scatter[group, start:stop]
            for gene in range(stop - start):
                step = np.float64(own[1][gene]) - origin[gene]
                counts[gene] += own[0][gene]
                steps[gene] += n_cells * step
                squares[gene] += own[2][gene] + n_cells * step * step
        for gene in range(stop - start):
            shift = steps[gene] / max(n_all, 1)
            squares[gene] -= steps[gene] * shift
            steps[gene] = origin[gene] + shift
