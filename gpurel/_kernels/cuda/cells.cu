// The steps between the coordinates and the groups, and between the ranks and the shares. A thread has a cell.

// A grid of blocks × dims. `found` is dims × (3 blocks + n_sampled): each block's lowest, highest and total, and then
// evenly spaced cells. A NaN shows in the total.
__global__ void measure_extent(const double* __restrict__ all_coords, i64 n_cells, i64 n_sampled, double* __restrict__ all_found) {
    __shared__ double parts[3][THREADS];
    const double* coords = all_coords + blockIdx.y * n_cells;
    double* found = all_found + blockIdx.y * (3 * gridDim.x + n_sampled);
    double low = infinity(), high = -infinity(), total = 0;
#pragma unroll 8
    for (i64 cell = thread_number(); cell < n_cells; cell += gridDim.x * THREADS)
        low = fmin(low, coords[cell]), high = fmax(high, coords[cell]), total += coords[cell];
    for (i64 pick = thread_number(); pick < n_sampled; pick += gridDim.x * THREADS)
        found[3 * gridDim.x + pick] = coords[pick * n_cells / n_sampled];

    for (int thread = threadIdx.x, half = THREADS / 2; half; half /= 2) {
        if (thread >= half && thread < 2 * half) parts[0][thread] = low, parts[1][thread] = high, parts[2][thread] = total;
        __syncthreads();
        if (thread < half)
            low = fmin(low, parts[0][thread + half]), high = fmax(high, parts[1][thread + half]), total += parts[2][thread + half];
    }
    if (threadIdx.x == 0) found[blockIdx.x] = low, found[gridDim.x + blockIdx.x] = high, found[2 * gridDim.x + blockIdx.x] = total;
}

// `frame` is the centre, then the units.
__global__ void place_cells(const double* __restrict__ coords, i64 n_dims, i64 n_cells, const double* __restrict__ frame,
                            float* __restrict__ by_dim, float* __restrict__ by_cell) {
    const i64 cell = thread_number();
    for (i64 dim = 0; dim < n_dims && cell < n_cells; ++dim)
        by_dim[dim * n_cells + cell] = by_cell[cell * n_dims + dim] = (coords[dim * n_cells + cell] - frame[dim]) / frame[n_dims + dim];
}

// Rounded as NumPy does it, so that both backends order the cells alike.
__global__ void measure_along(const float* __restrict__ positions, i64 n_dims, i64 n_cells, const float* __restrict__ direction,
                              double* __restrict__ along) {
    const i64 cell = thread_number();
    if (cell >= n_cells) return;
    double sum = 0;
    for (i64 dim = 0; dim < n_dims; ++dim) sum += __fmul_rn(positions[dim * n_cells + cell], direction[dim]);
    along[cell] = sum;
}

__global__ void sample_evenly(const float* __restrict__ positions, i64 n_dims, i64 n_cells, const i64* __restrict__ order,
                              i64 n_ordered, i64 size, float* __restrict__ sample) {
    const i64 pick = thread_number();
    for (i64 dim = 0; dim < n_dims && pick < size; ++dim)
        sample[dim * size + pick] = positions[dim * n_cells + order[(2 * pick + 1) * n_ordered / (2 * size)]];
}

// Puts the hashes into a table of 2^bits zeros, each at the first free place from its own. The entry after the table
// is set if one is there already.
__global__ void find_equal_rows(const u64* __restrict__ hashes, const int* __restrict__ n_detected, i64 n_cells, i64 fewest,
                                i64 bits, u64* table) {
    if (thread_number() >= n_cells || n_detected[thread_number()] < fewest) return;
    const u64 hash = max(hashes[thread_number()], 1ull), size = 1ull << bits;
    for (u64 place = hash * 0x9E3779B97F4A7C15ull >> (64 - bits);; place = (place + 1) & (size - 1)) {
        const u64 held = atomicCAS(table + place, 0ull, hash);
        if (held == hash) table[size] = 1;
        if (held == hash || held == 0) return;
    }
}

// Turns the squared distances into the shares.
__global__ void share_blends(const int* __restrict__ nearest, i64 n_cells, float* squares, int* __restrict__ labels) {
    const i64 cell = thread_number();
    if (cell >= n_cells) return;
    float* own = squares + 3 * cell;
    const float second = own[0] / (own[1] + 1e-37f), third = own[0] / (own[2] + 1e-37f), first = 1 / (1 + second + third);
    own[0] = first, own[1] = first * second, own[2] = first * third;
    labels[cell] = nearest[3 * cell];
}

// A thread per entry of `all`.
__global__ void append_depth(const float* __restrict__ given, i64 n_cells, i64 n_given, const int* __restrict__ n_detected,
                             float typical, float* __restrict__ all) {
    const i64 cell = thread_number() / (n_given + 2), column = thread_number() % (n_given + 2);
    if (cell >= n_cells) return;
    const float depth = logf(max(n_detected[cell], 1) / typical);
    all[thread_number()] = column < n_given ? given[cell * n_given + column] : column == n_given ? depth : depth * depth;
}

constexpr int COUNTED_GENES = 8192;

// A grid of blocks × panels of genes. A few genes lead in most cells, so each block counts in shared memory first.
__global__ void count_genes(const int* __restrict__ top_genes, i64 cutoff, const i64* __restrict__ cells, i64 n_cells,
                            i64 n_genes, u64* counts) {
    __shared__ unsigned own[COUNTED_GENES];
    const int first = blockIdx.y * COUNTED_GENES, panel = min(n_genes - first, i64(COUNTED_GENES));
    for (int gene = threadIdx.x; gene < panel; gene += THREADS) own[gene] = 0;
    __syncthreads();
#pragma unroll 4
    for (i64 at = thread_number(); at < n_cells * cutoff; at += gridDim.x * THREADS) {
        const int gene = top_genes[cells ? cells[at / cutoff] * cutoff + at % cutoff : at] - first;
        if (gene >= 0 && gene < panel) atomicAdd(own + gene, 1u);
    }
    __syncthreads();
    for (int gene = threadIdx.x; gene < panel; gene += THREADS)
        if (own[gene]) atomicAdd(counts + first + gene, u64(own[gene]));
}
