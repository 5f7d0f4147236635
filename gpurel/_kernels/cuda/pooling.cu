// The sums of groups, pooled into those of larger groups.

// A block per pool and GENES genes. Means are summed as steps from that of the pool's first group, so that a gene's offset
// costs no precision. `width` is a multiple of GENES, and the last pool has a group.
template <typename Value>
__global__ void pool_sums(const double* __restrict__ moments, const float* __restrict__ n_expressing,
                          const Value* __restrict__ mean, const float* __restrict__ scatter, i64 n_moments,
                          const i64* __restrict__ order, const i64* __restrict__ starts, i64 n_pools, i64 width,
                          double* __restrict__ pooled) {
    const i64 job = i64(blockIdx.x) * GENES + threadIdx.x % GENES, pool = job / width, gene = job % width;
    const i64 begin = starts[pool], end = starts[pool + 1];
    const double origin = mean[order[begin] * width + gene];
    double n_all = 0, count = 0, steps = 0, squares = 0;
#pragma unroll 4
    for (i64 member = begin + threadIdx.x / GENES; member < end; member += STRIPES) {
        const i64 group = order[member], at = group * width + gene;
        const double n_cells = moments[group * n_moments], step = mean[at] - origin;
        n_all += n_cells;
        count += n_expressing[at];
        steps += n_cells * step;
        squares += scatter[at] + n_cells * step * step;
    }
    n_all = sum_stripes(n_all), count = sum_stripes(count), steps = sum_stripes(steps), squares = sum_stripes(squares);
    if (threadIdx.x >= GENES) return;
    const double shift = n_all > 0 ? steps / n_all : 0;
    pooled[job] = count;
    pooled[n_pools * width + job] = origin + shift;
    pooled[2 * n_pools * width + job] = squares - steps * shift;
}
