// Medians of difference quotients (Eq. 2). A thread has one gene of one cell, and its quotients stay in registers.
// Those left out are replaced by −∞ and +∞ in turn, which keeps the median of the rest in the middle.

constexpr int MOST_DIMS = 10;

// A cell's steps to its neighbours, along one dimension.
template <int SLOTS>
struct alignas(16) Steps {
    float inverses[SLOTS];  // 1 / Δs, or 0 where there is no neighbour or no step
    float fillers[SLOTS];   // 0, or there −∞ and +∞ in turn
    int n_missing;

    // By one warp.
    __device__ void measure(const int* neighbors, i64 k, const double* coords, i64 cell) {
        int missing = 0;
        for (int slot = lane(); slot - lane() < SLOTS; slot += WARP) {
            const int neighbor = slot < k ? neighbors[cell * k + slot] : -1;
            const float step = neighbor >= 0 ? coords[neighbor] - coords[cell] : 0;
            const unsigned lanes = __ballot_sync(ALL_LANES, slot < SLOTS && step == 0);
            const float filler = (missing + __popc(lanes & ((1u << lane()) - 1))) % 2 ? infinity() : -infinity();
            if (slot < SLOTS) inverses[slot] = step != 0 ? 1 / step : 0, fillers[slot] = step != 0 ? 0 : filler;
            missing += __popc(lanes);
        }
        if (lane() == 0) n_missing = missing;
    }

    // NaN where too few quotients are left. destiny also leaves out those that are 0.
    __device__ __forceinline__ float median(const float (&changes)[SLOTS], bool destiny) const {
        float quotients[SLOTS];
        int missing = destiny ? 0 : n_missing;
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) {
            quotients[slot] = fmaf(changes[slot], inverses[slot], destiny ? 0 : fillers[slot]);
            if (destiny && quotients[slot] == 0) quotients[slot] = missing++ & 1 ? infinity() : -infinity();
        }
        const auto order = [&](int i, int j) {
            const float low = fminf(quotients[i], quotients[j]);
            quotients[j] = fmaxf(quotients[i], quotients[j]), quotients[i] = low;
        };
        MIDDLE_NETWORK
        if (SLOTS - missing < (destiny ? 2 : 1)) return not_a_number();
        return missing & 1 ? quotients[SLOTS / 2] : (quotients[SLOTS / 2 - 1] + quotients[SLOTS / 2]) * 0.5f;
    }
};

// A warp per cell.
template <typename Value, bool DESTINY, int SLOTS>
__global__ void medians(const Value* __restrict__ dense, i64 width, const i64* __restrict__ cells, i64 n_visits,
                        const int* __restrict__ neighbors, i64 k, const double* __restrict__ coords, i64 n_dims,
                        i64 n_cells, double stand_in, bool by_cell, float* __restrict__ out) {
    __shared__ Steps<SLOTS> all_steps[WARPS][MOST_DIMS];
    const i64 visit = warp_number();
    if (visit >= n_visits) return;
    const i64 cell = cells[visit];
    Steps<SLOTS>* steps = all_steps[threadIdx.x / WARP];
    for (int dim = 0; dim < n_dims; ++dim) steps[dim].measure(neighbors, k, coords + dim * n_cells, cell);
    __syncwarp();

    for (i64 column = lane(); column < width; column += WARP) {
        const Value x = dense[cell * width + column], own = DESTINY && x == 0 ? Value(stand_in) : x;
        float changes[SLOTS];
#pragma unroll
        for (int slot = 0; slot < SLOTS; ++slot) {
            // A slot without a neighbour counts for nothing, so any row serves, and the loads need no branch.
            const int neighbor = max(neighbors[cell * k + min(slot, int(k) - 1)], 0);
            changes[slot] = float(dense[neighbor * width + column] - own);
        }
#pragma unroll 1
        for (int dim = 0; dim < n_dims; ++dim)
            out[((by_cell ? cell : visit) * n_dims + dim) * width + column] =
                DESTINY || x != 0 ? steps[dim].median(changes, DESTINY) : not_a_number();
    }
}

constexpr int REACH = 8192;  // The columns that one turn can span

// A block per cell, which takes its genes in turns, a thread each. The neighbours' rows are read once, front to back,
// and their values are scattered over the turn's genes in shared memory.
template <typename Value, typename Index, int SLOTS>
__global__ void rank_sparse_medians(const Value* __restrict__ values, const Index* __restrict__ indices,
                                    const i64* __restrict__ indptr, i64 first_gene, const i64* __restrict__ cells,
                                    i64 n_visits, const int* __restrict__ neighbors, i64 k,
                                    const double* __restrict__ coords, i64 n_dims, i64 n_cells,
                                    const float* __restrict__ weights, i64 cutoff, int* top_genes, float* top_norms) {
    // With many neighbours, a turn takes fewer genes, so that all fits into 48 KB of shared memory.
    constexpr int FITTING = (SLOTS <= 64 ? 24576 : 16384) / (SLOTS * sizeof(Value));
    constexpr int PLACES = FITTING < THREADS ? FITTING : THREADS;
    constexpr int ROWS_IN_FLIGHT = SLOTS <= 32 ? SLOTS / WARPS : 4;
    extern __shared__ u64 best[];
    __shared__ Value theirs[SLOTS][PLACES];
    __shared__ uint4 place_memory[REACH / sizeof(uint4)];
    __shared__ Steps<SLOTS> steps[MOST_DIMS];
    __shared__ u64 keys[THREADS];
    __shared__ i64 cursors[SLOTS];
    __shared__ int unread[SLOTS], n_taken;
    // Per column from the turn's first on: the thread that has this gene, counted from 1; or 0.
    unsigned char* place_of = reinterpret_cast<unsigned char*>(place_memory);

    const int thread = threadIdx.x, warp = thread / WARP;
    const i64 cell = cells[blockIdx.x], end = indptr[cell + 1];
    TopGenes top{best, top_genes + cell * cutoff, top_norms + cell * cutoff, int(cutoff)};
    if (thread < SLOTS) {
        const int neighbor = thread < k ? neighbors[cell * k + thread] : -1;
        cursors[thread] = neighbor >= 0 ? indptr[neighbor] : 0;
        unread[thread] = neighbor >= 0 ? int(indptr[neighbor + 1] - indptr[neighbor]) : 0;
    }
    for (int dim = warp; dim < n_dims; dim += WARPS) steps[dim].measure(neighbors, k, coords + dim * n_cells, cell);
    if (warp == WARPS - 1) top.load();
    for (int at = thread; at < REACH / sizeof(uint4); at += THREADS) place_memory[at] = make_uint4(0, 0, 0, 0);
    __syncthreads();

    for (i64 first = indptr[cell]; first < end;) {
        const i64 at = min(first + thread, end - 1);
        const int gene = int(indices[at]), following = int(indices[min(at + 1, end - 1)]), low = int(indices[first]);
        const int high = low + min(int(indices[min(first + PLACES, end) - 1]) - low, REACH - 1);
        const Value x = values[at];
        const bool has_gene = first + thread < end && gene <= high;
        if (has_gene) {
            place_of[gene - low] = thread + 1;
            if (at + 1 == end || following > high) n_taken = thread + 1;
#pragma unroll
            for (int slot = 0; slot < SLOTS; ++slot) theirs[slot][thread] = 0;
        }
        __syncthreads();
        first += n_taken;

#pragma unroll 1
        for (int slot = warp * ROWS_IN_FLIGHT; slot < SLOTS; slot += WARPS * ROWS_IN_FLIGHT) {
            int done[ROWS_IN_FLIGHT] = {};
            for (bool is_over = false; !is_over;) {
                int columns[ROWS_IN_FLIGHT];
                Value found[ROWS_IN_FLIGHT];
#pragma unroll
                for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
                    const int next = done[i] + lane();
                    columns[i] = next < unread[slot + i] ? int(indices[cursors[slot + i] + next]) : high + 1;
                    found[i] = next < unread[slot + i] ? values[cursors[slot + i] + next] : 0;
                }
                is_over = true;
#pragma unroll
                for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
                    const int place = unsigned(columns[i] - low) <= unsigned(high - low) ? place_of[columns[i] - low] : 0;
                    if (place) theirs[slot + i][place - 1] = found[i];
                    const unsigned used = __ballot_sync(ALL_LANES, columns[i] <= high);
                    done[i] += __popc(used), is_over &= used != ALL_LANES;
                }
            }
            __syncwarp();
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; ++i)
                if (lane() == 0) cursors[slot + i] += done[i], unread[slot + i] -= done[i];
        }
        __syncthreads();

        float square = 0;
        if (has_gene) {
            place_of[gene - low] = 0;
            float changes[SLOTS];
#pragma unroll
            for (int slot = 0; slot < SLOTS; ++slot) changes[slot] = float(theirs[slot][thread] - x);
#pragma unroll 1
            for (int dim = 0; dim < n_dims; ++dim) square = add_square(square, steps[dim].median(changes, false), weights[dim]);
        }
        keys[thread] = x != 0 ? rank_key(sqrtf(square), int(first_gene + gene)) : 0;
        __syncthreads();
        if (warp == WARPS - 1)
#pragma unroll 1
            for (int key = lane(); key < THREADS; key += WARP) top.offer(keys[key]);
    }
    if (warp == WARPS - 1) top.save();
}
