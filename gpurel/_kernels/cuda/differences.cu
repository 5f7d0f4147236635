// Medians of difference quotients (Eq. 2). A warp has a cell, a lane one of its genes, and the quotients stay in
// registers. Those left out are replaced by −∞ and +∞ in turn, which keeps the median of the rest in the middle.

constexpr int MOST_DIMS = 10;

// Per dimension and slot: 1 / Δs, or 0 where there is no neighbour or no step.
template <int SLOTS>
__device__ void invert_steps(const int* neighbors, i64 k, const double* coords, i64 n_cells, i64 n_dims, i64 cell,
                             float* inverses) {
    for (int at = lane(); at < n_dims * SLOTS; at += WARP) {
        const int slot = at % SLOTS, neighbor = slot < k ? neighbors[cell * k + slot] : -1;
        const double* along = coords + at / SLOTS * n_cells;
        const double step = neighbor >= 0 ? along[neighbor] - along[cell] : 0;
        inverses[at] = step != 0 ? float(1 / step) : 0;
    }
    __syncwarp();
}

// NaN where too few quotients are left.
template <int SLOTS>
__device__ __forceinline__ float median(const float (&changes)[SLOTS], const float* inverses, bool destiny) {
    float quotients[SLOTS], filler = -infinity();
    int n_kept = 0;
#pragma unroll
    for (int slot = 0; slot < SLOTS; ++slot) {
        quotients[slot] = changes[slot] * inverses[slot];
        if ((destiny ? quotients[slot] : inverses[slot]) == 0) quotients[slot] = filler, filler = -filler;
        else ++n_kept;
    }
    const auto order = [&](int i, int j) {
        const float low = fminf(quotients[i], quotients[j]);
        quotients[j] = fmaxf(quotients[i], quotients[j]), quotients[i] = low;
    };
    MIDDLE_NETWORK
    if (n_kept < (destiny ? 2 : 1)) return not_a_number();
    return filler > 0 ? quotients[SLOTS / 2] : (quotients[SLOTS / 2 - 1] + quotients[SLOTS / 2]) * 0.5f;
}

template <typename Value, int SLOTS>
__global__ void medians(const Value* __restrict__ dense, i64 width, const i64* __restrict__ cells, i64 n_visits,
                        const int* __restrict__ neighbors, i64 k, const double* __restrict__ coords, i64 n_dims,
                        i64 n_cells, bool destiny, double stand_in, bool by_cell, float* __restrict__ out) {
    __shared__ float all_inverses[THREADS / WARP][MOST_DIMS * SLOTS];
    const i64 visit = warp_number();
    if (visit >= n_visits) return;
    const i64 cell = cells[visit];
    float* inverses = all_inverses[threadIdx.x / WARP];
    invert_steps<SLOTS>(neighbors, k, coords, n_cells, n_dims, cell, inverses);

    for (i64 column = lane(); column < width; column += WARP) {
        const Value x = dense[cell * width + column], own = destiny && x == 0 ? Value(stand_in) : x;
        float changes[SLOTS];
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) {
            const int neighbor = slot < k ? neighbors[cell * k + slot] : -1;
            changes[slot] = neighbor >= 0 ? float(dense[neighbor * width + column] - own) : 0;
        }
        for (i64 dim = 0; dim < n_dims; ++dim)
            out[((by_cell ? cell : visit) * n_dims + dim) * width + column] =
                destiny || x != 0 ? median(changes, inverses + dim * SLOTS, destiny) : not_a_number();
    }
}

template <typename Value, typename Index, int SLOTS>
__global__ void rank_sparse_medians(const Value* __restrict__ values, const Index* __restrict__ indices,
                                    const i64* __restrict__ indptr, i64 first_gene, const i64* __restrict__ cells,
                                    i64 n_visits, const int* __restrict__ neighbors, i64 k,
                                    const double* __restrict__ coords, i64 n_dims, i64 n_cells,
                                    const float* __restrict__ weights, i64 cutoff, int* top_genes, float* top_norms) {
    extern __shared__ u64 keys[];
    __shared__ i64 all_begins[THREADS / WARP][SLOTS];
    __shared__ int all_lengths[THREADS / WARP][SLOTS];
    __shared__ float all_inverses[THREADS / WARP][MOST_DIMS * SLOTS];
    if (warp_number() >= n_visits) return;
    const i64 cell = cells[warp_number()];
    i64* begins = all_begins[threadIdx.x / WARP];
    int* lengths = all_lengths[threadIdx.x / WARP];
    float* inverses = all_inverses[threadIdx.x / WARP];

    int longest = 0;
    for (int slot = lane(); slot < SLOTS; slot += WARP) {
        const int neighbor = slot < k ? neighbors[cell * k + slot] : -1;
        begins[slot] = neighbor >= 0 ? indptr[neighbor] : 0;
        lengths[slot] = neighbor >= 0 ? int(indptr[neighbor + 1] - begins[slot]) : 0;
        longest = max(longest, lengths[slot]);
    }
    for (int gap = WARP / 2; gap; gap /= 2) longest = max(longest, __shfl_xor_sync(ALL_LANES, longest, gap));
    int first_jump = 1;
    while (2 * first_jump <= longest) first_jump *= 2;
    invert_steps<SLOTS>(neighbors, k, coords, n_cells, n_dims, cell, inverses);
    TopGenes top(keys, top_genes, top_norms, cell, cutoff);

    const i64 end = indptr[cell + 1];
    for (i64 first = indptr[cell]; first < end; first += WARP) {
        const i64 at = min(first + lane(), end - 1);
        const Index gene = indices[at];
        const Value x = values[at];

        // Binary searches in all the neighbours' rows advance together, so that their loads overlap.
        int n_before[SLOTS] = {};
        for (int jump = first_jump; jump; jump /= 2) {
#pragma unroll
            for (int slot = 0; slot < SLOTS; ++slot) {
                const int probe = n_before[slot] + jump;
                if (probe <= lengths[slot] && indices[begins[slot] + probe - 1] < gene) n_before[slot] = probe;
            }
        }
        float changes[SLOTS];
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) {
            const i64 theirs = begins[slot] + n_before[slot];
            const bool stored = n_before[slot] < lengths[slot] && indices[theirs] == gene;
            changes[slot] = float((stored ? values[theirs] : Value(0)) - x);
        }
        float square = 0;
        for (i64 dim = 0; dim < n_dims; ++dim)
            square = add_square(square, median(changes, inverses + dim * SLOTS, false), weights[dim]);
        top.offer(x != 0 && first + lane() < end ? rank_key(sqrtf(square), int(first_gene + gene)) : 0);
    }
    top.save();
}
