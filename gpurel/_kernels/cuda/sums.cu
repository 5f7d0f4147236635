// The one pass over X. Every sum has a fixed order, so runs repeat exactly.

// A block per group, and a warp per entry of its Σ (1, z)(1, z)ᵀ.
__global__ void add_moments(const i64* __restrict__ order, const i64* __restrict__ starts,
                            const float* __restrict__ regressors, i64 size, double* moments) {
    const i64 group = blockIdx.x;
    for (int entry = threadIdx.x / WARP; entry < size * size; entry += THREADS / WARP) {
        const int i = entry / int(size), j = entry % int(size);
        double sum = 0;
        for (i64 visit = starts[group] + lane(); visit < starts[group + 1]; visit += WARP) {
            const float* z = regressors + order[visit] * (size - 1);
            sum += double(i ? z[i - 1] : 1) * (j ? z[j - 1] : 1);
        }
        sum = warp_sum(sum);
        if (lane() == 0) moments[group * size * size + entry] += sum;
    }
}

constexpr int ROWS_IN_FLIGHT = 8;

// A gene's slots. The pivot is its value in the first cell of a run, and SUM and SQUARES are of x − pivot, which keeps
// float32 from losing the variance of a gene with a large mean. Σ x z for each regressor follows from CROSS on.
enum Slot { COUNT, SUM, SQUARES, PIVOT, CROSS };

// A block owns one group's sums for a panel of the chosen genes, in shared memory, and adds a row at a time: a row's
// genes are distinct, so no two threads meet. `gene_of` maps columns to chosen genes or −1, and is null if all are chosen.
template <typename Value, typename Index, typename Sum>
__global__ void add_sums(const Value* __restrict__ values, const Index* __restrict__ indices,
                         const i64* __restrict__ indptr, const float* __restrict__ factors, i64 n_columns,
                         const i64* __restrict__ columns, const int* __restrict__ gene_of, i64 n_genes, i64 panel_width,
                         i64 first_gene, const i64* __restrict__ order, const i64* __restrict__ starts, i64 cells_per_run,
                         const float* __restrict__ regressors, i64 n_regressors, const double* __restrict__ before,
                         i64 width, const double* __restrict__ moments, float* n_expressing, Sum* mean, float* scatter,
                         float* cross) {
    extern __shared__ double memory[];
    __shared__ i64 begins[THREADS];
    __shared__ int lengths[THREADS];
    __shared__ float row_factors[THREADS];

    const i64 group = blockIdx.x, n_cells = starts[group + 1] - starts[group], panel_start = blockIdx.y * panel_width;
    if (n_cells == 0) return;
    const int panel = int(min(panel_width, n_genes - panel_start)), thread = threadIdx.x, n_z = int(n_regressors);
    const i64 low = columns[panel_start], high = columns[panel_start + panel - 1] + 1;
    const double* old_moments = before + group * (1 + n_z) * (1 + n_z);
    const double* new_moments = moments + group * (1 + n_z) * (1 + n_z);
    Sum* slots = reinterpret_cast<Sum*>(memory);
    Sum* centred_z = slots + (CROSS + n_z) * panel;  // regressors × THREADS rows

    const auto gene_at = [&](int row, int at) {
        const i64 column = indices ? indices[begins[row] + at] : low + at;
        return int((gene_of ? gene_of[column] : column) - panel_start);
    };
    const auto add = [&](int row, int gene, Value stored, bool is_first) {
        if (stored == 0 || gene < 0) return;
        const Sum x = factors ? Sum(log1pf(float(stored) * row_factors[row])) : Sum(stored);
        Sum* slot = slots + gene;
        if (is_first) slot[PIVOT * panel] = x;
        const Sum shifted = x - slot[PIVOT * panel];
        slot[COUNT * panel] += 1, slot[SUM * panel] += shifted, slot[SQUARES * panel] += shifted * shifted;
        for (int i = 0; i < n_z; ++i) slot[(CROSS + i) * panel] += x * centred_z[i * THREADS + row];
    };

    for (i64 run = 0; run < n_cells; run += cells_per_run) {
        const i64 n_new = min(cells_per_run, n_cells - run);
        for (int gene = thread; gene < panel; gene += THREADS)
            for (int slot = 0; slot < CROSS + n_z; ++slot) slots[slot * panel + gene] = 0;

        for (i64 done = 0; done < n_new; done += THREADS) {
            lengths[thread] = 0;
            if (done + thread < n_new) {
                const i64 cell = order[starts[group] + run + done + thread], begin = indptr[cell], end = indptr[cell + 1];
                const i64 from = low ? find_gene(indices, begin, end, low) : begin;
                const i64 to = high < n_columns ? find_gene(indices, begin, end, high) : end;
                begins[thread] = from, lengths[thread] = int(to - from);
                if (factors) row_factors[thread] = factors[cell];
                for (int i = 0; i < n_z; ++i)
                    centred_z[i * THREADS + thread] = regressors[cell * n_z + i] - new_moments[1 + i] / new_moments[0];
            }
            __syncthreads();

            for (int first = 0; first < THREADS && done + first < n_new; first += ROWS_IN_FLIGHT) {
                // Loads for several rows are issued before the first barrier, which hides their latency.
                Value xs[ROWS_IN_FLIGHT] = {};
                int genes[ROWS_IN_FLIGHT] = {};
#pragma unroll
                for (int i = 0; i < ROWS_IN_FLIGHT; ++i)
                    if (thread < lengths[first + i])
                        xs[i] = values[begins[first + i] + thread], genes[i] = gene_at(first + i, thread);
#pragma unroll
                for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
                    const int row = first + i;
                    add(row, genes[i], xs[i], done + row == 0);
                    for (int at = thread + THREADS; at < lengths[row]; at += THREADS)
                        add(row, gene_at(row, at), values[begins[row] + at], done + row == 0);
                    __syncthreads();
                }
            }
        }

        // Merge into the sums so far (Chan et al. 1979). The zeros were left out, and each is −pivot.
        const double n_seen = old_moments[0] + run, share = n_new / (n_new + n_seen);
        for (int gene = thread; gene < panel; gene += THREADS) {
            const Sum* slot = slots + gene;
            const i64 column = first_gene + panel_start + gene, at = group * width + column;
            const double count = slot[COUNT * panel], pivot = slot[PIVOT * panel], old_mean = mean[at];
            const double total = slot[SUM * panel] - (n_new - count) * pivot;
            const double squares = slot[SQUARES * panel] + (n_new - count) * pivot * pivot;
            const double gap = (count ? pivot + total / n_new : 0) - old_mean;
            n_expressing[at] += count;
            mean[at] = old_mean + gap * share;
            scatter[at] += fmax(0.0, squares - total * total / n_new) + gap * gap * n_seen * share;
            for (int i = 0; i < n_z; ++i) {
                // The earlier blocks' Σ x z must count z from the group's new mean too.
                const double shift = run ? 0 : old_moments[1 + i] - old_moments[0] * new_moments[1 + i] / new_moments[0];
                cross[(group * n_z + i) * width + column] += slot[(CROSS + i) * panel] + old_mean * shift;
            }
        }
    }
}
