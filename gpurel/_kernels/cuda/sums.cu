// The one pass over X. Every sum has a fixed order, so runs repeat exactly.

// A warp per group and one more, which finds where that group starts in `order`. Unsigned, the label −1 comes last.
__global__ void find_starts(const unsigned* __restrict__ labels, const i64* __restrict__ order, i64 n_cells, i64 n_groups,
                            i64* __restrict__ starts) {
    const i64 group = warp_number();
    if (group > n_groups) return;
    // The start is one of `size` places from `begin` on. Each turn, the lanes try the ends of as many parts.
    i64 begin = 0;
    for (i64 size = n_cells + 1; size > 1;) {
        size = (size + WARP - 1) / WARP;
        const i64 last = begin + (lane() + 1) * size - 1;
        begin += size * __popc(__ballot_sync(ALL_LANES, last < n_cells && labels[order[last]] < group));
    }
    if (lane() == 0) starts[group] = begin;
}

constexpr int ENTRIES = 8, CELLS_IN_FLIGHT = 4;

// A block per group, row of its Σ (1, z)(1, z)ᵀ, and ENTRIES of that row. Covariances are differences of these sums,
// so they take float64.
__global__ void add_moments(const i64* __restrict__ order, const i64* __restrict__ starts,
                            const float* __restrict__ regressors, i64 size, double* moments) {
    __shared__ double parts[WARPS][ENTRIES];
    const i64 group = blockIdx.x, end = starts[group + 1];
    const int row = blockIdx.y, first = blockIdx.z * ENTRIES;
    if (size == 1) {  // A few large groups without regressors would keep a few blocks long.
        if (threadIdx.x == 0) moments[group] += end - starts[group];
        return;
    }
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

// Numbers that one instruction moves.
template <typename Sum, int SIZE>
struct alignas(sizeof(Sum) * SIZE < 16 ? sizeof(Sum) * SIZE : 16) Pack {
    Sum part[SIZE];
};

// One gene's sums over a run of cells. The pivot is its first value that is not 0, and `sum` and `squares` are of
// x − pivot, which keeps float32 from losing the variance of a gene with a large mean.
template <typename Sum, int QUADS>
struct RunSums {
    float count;
    Sum pivot, sum, squares, cross[4 * QUADS + !QUADS];  // Regressors come in QUADS of four. No array may be empty.

    __device__ __forceinline__ void add(Sum x) {
        if (count == 0) pivot = x;
        const Sum shifted = x - pivot;
        if (x != 0) count += 1, sum += shifted, squares += shifted * shifted;
    }
};

constexpr int SUMMING_THREADS = 256, STAGED_ROWS = SUMMING_THREADS / WARP, LOADS_IN_FLIGHT = 5;

// A block has a share of one group's cells and a panel of the chosen genes. Each thread keeps the sums of OWNED genes in
// its registers. The warps take a row each and hand its values to those threads through shared memory, with a bit for
// the row. Each thread then visits only the rows whose bits it got, in their order.
//
// A group's first `share_size` cells go into its own sums. A later share that starts at `at` in `order` goes into the
// spare sums number at / share_size − 1, for `merge_shares`. So a few large groups fill the GPU as many small ones do.
// `gene_of` maps columns to chosen genes or −1. It is null, as `columns` is, if all are chosen.
template <typename Value, typename Index, typename Sum, int QUADS, int OWNED>
__global__ __launch_bounds__(SUMMING_THREADS, QUADS < 2 && sizeof(Sum) == 4 ? 4 : 2)
           void add_sums(const Value* __restrict__ values, const Index* __restrict__ indices,
                         const i64* __restrict__ indptr, const float* __restrict__ factors, i64 n_columns,
                         const int* __restrict__ columns, const int* __restrict__ gene_of, i64 n_genes, i64 panel_width,
                         i64 cells_per_run, const float* __restrict__ regressors, const double* __restrict__ moments,
                         const i64* __restrict__ order, const i64* __restrict__ starts, i64 n_groups, i64 share_size,
                         i64 n_regressors, const double* __restrict__ before, i64 first_gene, i64 width,
                         float* n_expressing, Sum* mean, float* scatter, float* cross, i64 spare_width,
                         float* spare_n_expressing, Sum* spare_mean, float* spare_scatter, float* spare_cross) {
    __shared__ Pack<Sum, OWNED> staged[STAGED_ROWS][SUMMING_THREADS];
    __shared__ unsigned staged_rows[SUMMING_THREADS];
    __shared__ Pack<Sum, 4> centred_z[STAGED_ROWS][QUADS + !QUADS];
    __shared__ i64 begins[SUMMING_THREADS], cells[SUMMING_THREADS];
    __shared__ int lengths[SUMMING_THREADS];
    __shared__ Sum centres[2][WARP];  // Rounded, and what that has lost
    // What is needed only between runs waits here, and leaves the registers to the sums.
    __shared__ GroupSums<Sum> sums;
    __shared__ i64 start, stride, n_before;
    __shared__ int n_cells, low, high, panel, panel_start;

    // A share's panels run side by side, so that they find its rows in the cache.
    const int n_panels = (n_genes + panel_width - 1) / panel_width, thread = threadIdx.x, warp = thread / WARP, n_z = n_regressors;
    const i64 share = blockIdx.x / n_panels, spare = share - n_groups, edge = (spare + 1) * share_size;
    const bool is_first = spare < 0;
    const i64 group = is_first ? share : first_where(0, n_groups, [&](i64 other) { return starts[other + 1] >= edge; });
    if (group == n_groups) return;
    const double* old_moments = before + group * (1 + n_z) * (1 + n_z);
    const double* new_moments = moments + group * (1 + n_z) * (1 + n_z);
    if (thread == 0) {
        start = is_first ? starts[group] : edge + starts[group] % share_size;
        n_cells = min(share_size, starts[group + 1] - start), n_before = is_first ? old_moments[0] : 0;
        panel_start = blockIdx.x % n_panels * panel_width, panel = min(panel_width, n_genes - panel_start);
        low = columns ? columns[panel_start] : panel_start, high = columns ? columns[panel_start + panel - 1] + 1 : low + panel;
        stride = is_first ? width : spare_width;
        const i64 row_start = (is_first ? group : spare) * stride, column = (is_first ? first_gene : 0) + panel_start;
        sums = {(is_first ? n_expressing : spare_n_expressing) + row_start + column, (is_first ? mean : spare_mean) + row_start + column,
                (is_first ? scatter : spare_scatter) + row_start + column, (is_first ? cross : spare_cross) + row_start * n_z + column};
    }
    if (thread < n_z) {
        const double centre = new_moments[1 + thread] / new_moments[0];
        centres[0][thread] = centre, centres[1][thread] = centre - Sum(centre);
    }
    for (auto& row : staged) row[thread] = {};
    staged_rows[thread] = 0;
    __syncthreads();
    if (n_cells <= 0) return;
    // The earlier blocks' Σ x z must count z from the group's new mean too.
    for (int i = 0; i < n_z && n_before; ++i) {
        const Sum shift = old_moments[1 + i] - old_moments[0] * (double(centres[0][i]) + centres[1][i]);
        for (int gene = thread; gene < panel; gene += SUMMING_THREADS) sums.cross[i * stride + gene] += sums.mean[gene] * shift;
    }

    for (int run = 0; run < n_cells; run += cells_per_run) {
        const int n_new = min(int(cells_per_run), n_cells - run);
        RunSums<Sum, QUADS> own[OWNED] = {};
        for (int done = 0; done < n_new; done += STAGED_ROWS) {
            if (done % SUMMING_THREADS == 0) {  // Each thread finds the panel's part of one of the next rows.
                const i64 cell = order[start + run + min(done + thread, n_new - 1)], begin = indptr[cell], end = indptr[cell + 1];
                const i64 from = low ? find_gene(indices, begin, end, low) : begin;
                const i64 to = high < n_columns ? find_gene(indices, begin, end, high) : end;
                cells[thread] = cell, begins[thread] = from, lengths[thread] = done + thread < n_new ? to - from : 0;
            }
            __syncthreads();  // The last rows have been summed too, so `staged` is clear.

            const int row = done % SUMMING_THREADS + warp, length = lengths[row];
            const float factor = factors ? factors[cells[row]] : 0, z = lane() < n_z ? regressors[cells[row] * n_z + lane()] : 0;
            const int* low_halves = reinterpret_cast<const int*>(indices);  // Whole 64-bit indices would spill.
            for (int first = lane(); first < length; first += LOADS_IN_FLIGHT * WARP) {
                Value stored[LOADS_IN_FLIGHT];
                int genes[LOADS_IN_FLIGHT];
#pragma unroll
                for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
                    const int at = first + i * WARP;
                    stored[i] = at < length ? values[begins[row] + at] : 0;
                    genes[i] = at >= length ? low : indices ? low_halves[(begins[row] + at) * (sizeof(Index) / 4)] : low + at;
                }
#pragma unroll
                for (int i = 0; i < LOADS_IN_FLIGHT; ++i) genes[i] = (gene_of ? gene_of[genes[i]] : genes[i]) - panel_start;
#pragma unroll
                for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
                    if (stored[i] == 0 || genes[i] < 0) continue;
                    const unsigned owner = unsigned(genes[i]) % SUMMING_THREADS, part = unsigned(genes[i]) / SUMMING_THREADS;
                    staged[warp][owner].part[part] = factors ? Sum(log1pf(float(stored[i]) * factor)) : Sum(stored[i]);
                    atomicOr(staged_rows + owner, 1u << warp);
                }
            }
            if (lane() < 4 * QUADS) centred_z[warp][lane() / 4].part[lane() % 4] = lane() < n_z ? z - centres[0][lane()] - centres[1][lane()] : 0;
            __syncthreads();

            for (unsigned rows = staged_rows[thread]; rows; rows &= rows - 1) {
                const int next = __ffs(rows) - 1;
                const Pack<Sum, OWNED> x = staged[next][thread];
                staged[next][thread] = {};
#pragma unroll
                for (int gene = 0; gene < OWNED; ++gene) own[gene].add(x.part[gene]);
#pragma unroll
                for (int quad = 0; quad < QUADS; ++quad) {
                    const Pack<Sum, 4> zs = centred_z[next][quad];
#pragma unroll
                    for (int i = 0; i < 4 * OWNED; ++i) own[i / 4].cross[4 * quad + i % 4] += x.part[i / 4] * zs.part[i % 4];
                }
            }
            staged_rows[thread] = 0;
        }

#pragma unroll
        for (int part = 0; part < OWNED; ++part) {
            const int gene = part * SUMMING_THREADS + thread;
            if (gene >= panel) break;
            // The values that are not 0 are merged with the zeros in the same way.
            const Sum count = own[part].count, shift = own[part].sum / max(count, Sum(1)), level = own[part].pivot + shift;
            const Sum within = max(Sum(0), own[part].squares - own[part].sum * shift), expressing = count / n_new;
            sums.merge(gene, n_before + run, n_new, count, level * expressing, within + level * level * expressing * (n_new - count));
#pragma unroll
            for (int i = 0; i < 4 * QUADS; ++i)
                if (i < n_z) sums.cross[i * stride + gene] = own[part].cross[i] + (n_before + run ? sums.cross[i * stride + gene] : 0);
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
