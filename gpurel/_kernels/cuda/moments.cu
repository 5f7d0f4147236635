// The one pass over X. A block owns one tile's sums for a panel of genes, in shared memory, and adds a row at a time:
// a row's genes are distinct, so no two threads meet, and every sum has a fixed order.

constexpr int ROWS_IN_FLIGHT = 8;

template <typename Value, typename Index, int DIMS>
__global__ void add_moments(const Value* __restrict__ values, const Index* __restrict__ indices,
                            const i64* __restrict__ indptr, i64 first_cell, i64 first_gene, i64 n_genes,
                            i64 panel_width, const i64* __restrict__ order, const i64* __restrict__ starts,
                            const float* __restrict__ places, i64 n_places, const double* __restrict__ centres,
                            const i64* __restrict__ seen, i64 width, double* mean, float* scatter, float* cross) {
    extern __shared__ double sums[];  // x, x², then x·s per dimension; each for `panel` genes
    __shared__ i64 begins[THREADS];
    __shared__ int lengths[THREADS];
    __shared__ double offsets[DIMS][THREADS];

    const i64 tile = blockIdx.x, count = starts[tile + 1] - starts[tile];
    if (count == 0) return;
    const i64 panel_start = blockIdx.y * panel_width;
    const int panel = int(min(panel_width, n_genes - panel_start)), thread = threadIdx.x;
    for (int at = thread; at < (2 + DIMS) * panel; at += THREADS) sums[at] = 0;

    const auto column_at = [&](int row, int at) { return indices ? int(indices[begins[row] + at] - panel_start) : at; };
    const auto add = [&](int row, int column, double x) {
        sums[column] += x;
        sums[panel + column] += x * x;
#pragma unroll
        for (int dim = 0; dim < DIMS; ++dim) sums[(2 + dim) * panel + column] += x * offsets[dim][row];
    };

    for (i64 done = 0; done < count; done += THREADS) {
        lengths[thread] = 0;
        if (done + thread < count) {
            const i64 cell = order[starts[tile] + done + thread], begin = indptr[cell], end = indptr[cell + 1];
            const i64 from = panel_start ? find_gene(indices, begin, end, panel_start) : begin;
            const i64 to = panel_start + panel < n_genes ? find_gene(indices, begin, end, panel_start + panel) : end;
            begins[thread] = from, lengths[thread] = int(to - from);
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim)
                offsets[dim][thread] = places[dim * n_places + first_cell + cell] - centres[tile * DIMS + dim];
        }
        __syncthreads();

        for (int first = 0; first < THREADS && done + first < count; first += ROWS_IN_FLIGHT) {
            // Loads for several rows are issued before the first barrier, which hides their latency.
            Value xs[ROWS_IN_FLIGHT] = {};
            int columns[ROWS_IN_FLIGHT] = {};
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; ++i)
                if (thread < lengths[first + i])
                    xs[i] = values[begins[first + i] + thread], columns[i] = column_at(first + i, thread);
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
                const int row = first + i;
                if (xs[i] != 0) add(row, columns[i], xs[i]);
                for (int at = thread + THREADS; at < lengths[row]; at += THREADS)
                    add(row, column_at(row, at), values[begins[row] + at]);
                __syncthreads();
            }
        }
    }

    const double share = double(count) / (count + seen[tile]);
    for (int column = thread; column < panel; column += THREADS) {
        const i64 gene = first_gene + panel_start + column, at = tile * width + gene;
        const double own_mean = sums[column] / count, gap = own_mean - mean[at];
        mean[at] += gap * share;
        scatter[at] += fmax(0.0, sums[panel + column] - own_mean * sums[column]) + gap * gap * seen[tile] * share;
#pragma unroll
        for (int dim = 0; dim < DIMS; ++dim) cross[(tile * DIMS + dim) * width + gene] += sums[(2 + dim) * panel + column];
    }
}
