// The one pass over X. Every sum has a fixed order, so runs repeat exactly.

// A thread per group and one more, which finds where that group starts in `order`. Unsigned, the label −1 comes last.
__global__ void find_starts(const unsigned* __restrict__ labels, const i64* __restrict__ order, i64 n_cells, i64 n_groups,
                            i64* __restrict__ starts) {
    const i64 group = thread_number();
    if (group <= n_groups) starts[group] = first_where(0, n_cells, [&](i64 at) { return labels[order[at]] >= group; });
}

constexpr int ENTRIES = 8, CELLS_IN_FLIGHT = 4;

// A block per group, row of its Σ (1, z)(1, z)ᵀ, and ENTRIES of that row. Covariances are differences of these sums,
// so they take float64.
__global__ void add_moments(const i64* __restrict__ order, const i64* __restrict__ starts,
                            const float* __restrict__ regressors, i64 size, double* moments) {
    __shared__ double parts[WARPS][ENTRIES];
    const i64 group = blockIdx.x, end = starts[group + 1];
    const int row = blockIdx.y, first = blockIdx.z * ENTRIES;
    double sums[ENTRIES] = {};
    for (i64 visit = starts[group] + threadIdx.x; visit < end; visit += CELLS_IN_FLIGHT * THREADS) {
        float own[CELLS_IN_FLIGHT], others[CELLS_IN_FLIGHT][ENTRIES];
        i64 rows[CELLS_IN_FLIGHT];
#pragma unroll
        for (int cell = 0; cell < CELLS_IN_FLIGHT; ++cell) rows[cell] = order[min(visit + cell * THREADS, end - 1)] * (size - 1);
#pragma unroll
        for (int cell = 0; cell < CELLS_IN_FLIGHT; ++cell) {
            const auto entry = [&](int at) { return at && at < size ? regressors[rows[cell] + at - 1] : 1; };
            own[cell] = entry(row);
#pragma unroll
            for (int i = 0; i < ENTRIES; ++i) others[cell][i] = entry(first + i);
        }
#pragma unroll
        for (int cell = 0; cell < CELLS_IN_FLIGHT; ++cell)
#pragma unroll
            for (int i = 0; i < ENTRIES; ++i)
                if (first + i < size && visit + cell * THREADS < end) sums[i] += double(own[cell]) * others[cell][i];
    }
#pragma unroll
    for (int i = 0; i < ENTRIES; ++i) {
        if (first + i < size) sums[i] = warp_sum(sums[i]);
        if (lane() == 0) parts[threadIdx.x / WARP][i] = sums[i];
    }
    __syncthreads();
    if (threadIdx.x < ENTRIES && first + threadIdx.x < size)
        for (int warp = 0; warp < WARPS; ++warp) moments[(group * size + row) * size + first + threadIdx.x] += parts[warp][threadIdx.x];
}

// The arrays of `Sums` at one group, from some gene on.
template <typename Sum>
struct GroupSums {
    float* n_expressing;
    Sum* mean;
    float *scatter, *cross;

    // Merge in the sums of `n_new` more cells, but for `cross` (Chan et al. 1979).
    __device__ void merge(int gene, float n_seen, float n_new, float new_count, Sum new_mean, Sum new_scatter) const {
        if (n_seen) {
            const Sum gap = new_mean - mean[gene], share = n_new / Sum(n_new + n_seen);
            new_count += n_expressing[gene];
            new_mean = mean[gene] + gap * share;
            new_scatter += scatter[gene] + gap * gap * (n_seen * share);
        }
        n_expressing[gene] = new_count, mean[gene] = new_mean, scatter[gene] = new_scatter;
    }
};

template <typename Sum>
struct alignas(16) Quad {
    Sum part[4];
};

// A gene's first quad. The pivot is its first value that is not 0, and SUM and SQUARES are of x − pivot, which keeps
// float32 from losing the variance of a gene with a large mean. Its further quads hold Σ x z for each regressor.
enum { COUNT, SUM, SQUARES, PIVOT };

constexpr int LOADS_IN_FLIGHT = 8;

// A block has a share of one group's cells and a panel of the chosen genes, with the sums in shared memory. It adds a
// row at a time: a row's genes are distinct, so no two threads meet.
//
// A group's first `share_size` cells go into its own sums. A later share that starts at `at` in `order` goes into the
// spare sums number at / share_size − 1, for `merge_shares`. So a few large groups fill the GPU as many small ones do.
// `gene_of` maps columns to chosen genes or −1. It is null, as `columns` is, if all are chosen.
template <typename Value, typename Index, typename Sum, int QUADS>
__global__ __launch_bounds__(THREADS, QUADS < 2 ? 6 : 1)
           void add_sums(const Value* __restrict__ values, const Index* __restrict__ indices,
                         const i64* __restrict__ indptr, const float* __restrict__ factors, i64 n_columns,
                         const int* __restrict__ columns, const int* __restrict__ gene_of, i64 n_genes, i64 panel_width,
                         i64 cells_per_run, const float* __restrict__ regressors, const double* __restrict__ moments,
                         const i64* __restrict__ order, const i64* __restrict__ starts, i64 n_groups, i64 share_size,
                         i64 n_regressors, const double* __restrict__ before, i64 first_gene, i64 width,
                         float* n_expressing, Sum* mean, float* scatter, float* cross, i64 spare_width,
                         float* spare_n_expressing, Sum* spare_mean, float* spare_scatter, float* spare_cross) {
    extern __shared__ float4 memory[];  // Quads: (1 + QUADS) × panel, then the rows' centred z: QUADS × THREADS
    __shared__ i64 begins[THREADS + 1];
    __shared__ int lengths[THREADS + 1];
    __shared__ float row_factors[THREADS + 1];
    __shared__ double centres[4 * QUADS + 1];

    // A share's panels run side by side, so that they find its rows in the cache.
    const int n_panels = (n_genes + panel_width - 1) / panel_width, thread = threadIdx.x, n_z = n_regressors;
    const i64 share = blockIdx.x / n_panels, spare = share - n_groups, panel_start = blockIdx.x % n_panels * panel_width;
    const bool is_first = spare < 0;
    const i64 edge = (spare + 1) * share_size;
    const i64 group = is_first ? share : first_where(0, n_groups, [&](i64 other) { return starts[other + 1] >= edge; });
    if (group == n_groups) return;
    const i64 start = is_first ? starts[group] : edge + starts[group] % share_size;
    const i64 n_cells = min(share_size, starts[group + 1] - start);
    if (n_cells <= 0) return;

    const int panel = min(panel_width, n_genes - panel_start);
    const int low = columns ? columns[panel_start] : panel_start, high = columns ? columns[panel_start + panel - 1] + 1 : low + panel;
    const double* old_moments = before + group * (1 + n_z) * (1 + n_z);
    const double* new_moments = moments + group * (1 + n_z) * (1 + n_z);
    const i64 stride = is_first ? width : spare_width, column = is_first ? first_gene + panel_start : panel_start;
    const i64 row_start = (is_first ? group : spare) * stride;
    const GroupSums<Sum> sums{(is_first ? n_expressing : spare_n_expressing) + row_start + column,
                              (is_first ? mean : spare_mean) + row_start + column,
                              (is_first ? scatter : spare_scatter) + row_start + column,
                              (is_first ? cross : spare_cross) + row_start * n_z + column};
    const i64 n_before = is_first ? old_moments[0] : 0;
    Quad<Sum> *quads = reinterpret_cast<Quad<Sum>*>(memory), *centred_z = quads + (1 + QUADS) * panel;

    if (thread < n_z) centres[thread] = new_moments[1 + thread] / new_moments[0];
    if (thread == 0) begins[THREADS] = lengths[THREADS] = 0;
    __syncthreads();
    // The earlier blocks' Σ x z must count z from the group's new mean too.
    for (int i = 0; i < n_z && n_before; ++i) {
        const Sum shift = old_moments[1 + i] - old_moments[0] * centres[i];
        for (int gene = thread; gene < panel; gene += THREADS) sums.cross[i * stride + gene] += sums.mean[gene] * shift;
    }

    for (i64 run = 0; run < n_cells; run += cells_per_run) {
        const int n_new = min(cells_per_run, n_cells - run);
        for (int gene = thread; gene < panel; gene += THREADS)
            for (int quad = 0; quad <= QUADS; ++quad) quads[quad * panel + gene] = {};

        for (int done = 0; done < n_new; done += THREADS) {
            const int n_rows = min(THREADS, n_new - done);
            lengths[thread] = 0;
            if (thread < n_rows) {
                const i64 cell = order[start + run + done + thread], begin = indptr[cell], end = indptr[cell + 1];
                const i64 from = low ? find_gene(indices, begin, end, low) : begin;
                const i64 to = high < n_columns ? find_gene(indices, begin, end, high) : end;
                begins[thread] = from, lengths[thread] = to - from;
                if (factors) row_factors[thread] = factors[cell];
                for (int i = 0; i < 4 * QUADS; ++i)
                    centred_z[i / 4 * THREADS + thread].part[i % 4] = i < n_z ? regressors[cell * n_z + i] - centres[i] : 0;
            }
            __syncthreads();

            // Rows are taken in pieces of a value a thread. Several pieces are loaded at once, which hides the wait.
            for (int row = 0, offset = 0; row < n_rows;) {
                Value stored[LOADS_IN_FLIGHT];
                int rows[LOADS_IN_FLIGHT], genes[LOADS_IN_FLIGHT];
#pragma unroll
                for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
                    const int length = lengths[row], next = offset + thread;
                    rows[i] = row;
                    stored[i] = next < length ? values[begins[row] + next] : 0;
                    genes[i] = next >= length ? low : indices ? int(indices[begins[row] + next]) : low + next;
                    offset += THREADS;
                    if (offset >= length) offset = 0, row = min(row + 1, THREADS);
                }
#pragma unroll
                for (int i = 0; i < LOADS_IN_FLIGHT; ++i) genes[i] = (gene_of ? gene_of[genes[i]] : genes[i]) - int(panel_start);
#pragma unroll
                for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
                    if (stored[i] != 0 && genes[i] >= 0) {
                        const Sum x = factors ? Sum(log1pf(float(stored[i]) * row_factors[rows[i]])) : Sum(stored[i]);
                        Quad<Sum> own[1 + QUADS];
#pragma unroll
                        for (int quad = 0; quad <= QUADS; ++quad) own[quad] = quads[quad * panel + genes[i]];
                        Sum* first = own[0].part;
                        if (first[COUNT] == 0) first[PIVOT] = x;
                        const Sum shifted = x - first[PIVOT];
                        first[COUNT] += 1, first[SUM] += shifted, first[SQUARES] += shifted * shifted;
#pragma unroll
                        for (int quad = 0; quad < QUADS; ++quad) {
                            const Quad<Sum> z = centred_z[quad * THREADS + rows[i]];
#pragma unroll
                            for (int part = 0; part < 4; ++part) own[1 + quad].part[part] += x * z.part[part];
                        }
#pragma unroll
                        for (int quad = 0; quad <= QUADS; ++quad) quads[quad * panel + genes[i]] = own[quad];
                    }
                    __syncthreads();
                }
            }
        }

        for (int gene = thread; gene < panel; gene += THREADS) {
            // The values that are not 0 are merged with the zeros in the same way.
            const Quad<Sum> own = quads[gene];
            const Sum count = own.part[COUNT], shift = own.part[SUM] / max(count, Sum(1)), level = own.part[PIVOT] + shift;
            const Sum within = max(Sum(0), own.part[SQUARES] - own.part[SUM] * shift), expressing = count / n_new;
            sums.merge(gene, n_before + run, n_new, count, level * expressing, within + level * level * expressing * (n_new - count));
            for (int i = 0; i < n_z; ++i) {
                float& total = sums.cross[i * stride + gene];
                total = quads[(1 + i / 4) * panel + gene].part[i % 4] + (n_before + run ? total : 0);
            }
        }
    }
}

// A thread per group and gene, which merges the group's later shares into its sums.
template <typename Sum>
__global__ void merge_shares(const i64* __restrict__ starts, i64 n_genes, i64 share_size, i64 n_regressors,
                             const double* __restrict__ before, i64 first_gene, i64 width, float* __restrict__ n_expressing,
                             Sum* __restrict__ mean, float* __restrict__ scatter, float* __restrict__ cross, i64 spare_width,
                             const float* __restrict__ spare_n_expressing, const Sum* __restrict__ spare_mean,
                             const float* __restrict__ spare_scatter, const float* __restrict__ spare_cross) {
    const i64 group = blockIdx.x, gene = blockIdx.y * THREADS + threadIdx.x, n_cells = starts[group + 1] - starts[group];
    if (gene >= n_genes || n_cells <= share_size) return;
    const i64 first = starts[group] / share_size, n_later = (n_cells - 1) / share_size, at = group * width + first_gene + gene;
    const float n_before = before[group * (1 + n_regressors) * (1 + n_regressors)];
    float own_count = n_expressing[at], own_scatter = scatter[at];
    Sum own_mean = mean[at];
#pragma unroll 4
    for (i64 later = 0; later < n_later; ++later) {
        const i64 from = (first + later) * spare_width + gene, done = (1 + later) * share_size;
        GroupSums<Sum>{&own_count, &own_mean, &own_scatter}.merge(
            0, n_before + done, min(share_size, n_cells - done), spare_n_expressing[from], spare_mean[from], spare_scatter[from]);
    }
    n_expressing[at] = own_count, mean[at] = own_mean, scatter[at] = own_scatter;
    for (i64 i = 0; i < n_regressors; ++i) {
        float total = 0;
#pragma unroll 4
        for (i64 later = 0; later < n_later; ++later) total += spare_cross[((first + later) * n_regressors + i) * spare_width + gene];
        cross[(group * n_regressors + i) * width + first_gene + gene] += total;
    }
}
