// Ranking each cell's genes by their norms.

// A warp per cell.
__global__ void rank_dense(const float* __restrict__ derivatives, i64 n_cells, i64 n_dims, i64 width,
                           const i64* __restrict__ genes, i64 n_genes, const float* __restrict__ weights, i64 cutoff,
                           int* top_genes, float* top_norms) {
    extern __shared__ u64 keys[];
    const i64 cell = warp_number();
    if (cell >= n_cells) return;
    TopGenes top{keys + threadIdx.x / WARP * cutoff, top_genes + cell * cutoff, top_norms + cell * cutoff, int(cutoff)};
    top.load();
    for (i64 first = 0; first < n_genes; first += WARP) {
        const i64 column = first + lane();
        float square = 0;
        for (i64 dim = 0; dim < n_dims && column < n_genes; ++dim)
            square = add_square(square, derivatives[(cell * n_dims + dim) * width + column], weights[dim]);
        top.offer(column < n_genes ? rank_key(sqrtf(square), int(genes[column])) : 0);
    }
    top.save();
}

// A block per landmark, which lists its genes with a slope, steepest first, and then a 0. An entry is a norm's bits,
// with those of `gene_mask` replaced by its gene. `lists` is landmarks × (width + 1).
__global__ void list_slopes(const float* __restrict__ slopes, i64 n_dims, i64 width, const float* __restrict__ weights,
                            unsigned gene_mask, unsigned* lists) {
    __shared__ int count;
    unsigned* list = lists + blockIdx.x * (width + 1);
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    for (int gene = threadIdx.x; gene < width; gene += THREADS) {
        float square = 0;
        for (i64 dim = 0; dim < n_dims; ++dim)
            square = add_square(square, slopes[(blockIdx.x * n_dims + dim) * width + gene], weights[dim]);
        if (square > 0) list[atomicAdd(&count, 1)] = (__float_as_uint(sqrtf(square)) & ~gene_mask) | gene;
    }
    __syncthreads();
    if (threadIdx.x == 0) list[count] = 0;
    sort_in_block(count, [&](int i, int j) {
        const unsigned first = list[i], second = list[j];
        if (first < second) list[i] = second, list[j] = first;
    });
}

// Fagin's threshold algorithm: a blend's norm is at most the blend of the norms, so the lists' heads suffice.
//
// A thread per cell, with its best keys in registers; a cutoff above KEPT takes several rounds. A warp's cells lie in one
// tile, so they read the same few lists and slopes.
template <int DIMS, int KEPT>
__global__ void rank_blends(const float* __restrict__ slopes, i64 width, const unsigned* __restrict__ lists,
                            unsigned gene_mask, const int* __restrict__ genes, const int* __restrict__ nearest,
                            const float* __restrict__ all_shares, const i64* __restrict__ order, i64 n_cells,
                            const float* __restrict__ weights, i64 cutoff, int* top_genes, float* top_norms) {
    if (thread_number() >= n_cells) return;
    const i64 cell = order[thread_number()];
    const int landmarks[3] = {nearest[3 * cell], nearest[3 * cell + 1], nearest[3 * cell + 2]};
    const float shares[3] = {all_shares[3 * cell], all_shares[3 * cell + 1], all_shares[3 * cell + 2]};

    // Every rounding is spelt out, so that a gene on several lists gets the very same key each time.
    const auto square_of = [&](unsigned entry) {
        const int column = entry & gene_mask;
        float square = 0;
#pragma unroll
        for (int dim = 0; dim < DIMS; ++dim) {
            float blend = 0;
#pragma unroll
            for (int i = 0; i < 3; ++i) blend = fmaf(shares[i], slopes[(landmarks[i] * DIMS + dim) * width + column], blend);
            square = add_square(square, blend, weights[dim]);
        }
        return square;
    };

    u64 ceiling = ~0ull;
    for (int done = 0; done < cutoff && ceiling; done += KEPT) {
        // Places that are not needed are blocked from the top, so that the key to beat is always the last.
        const int n_blocked = max(0, done + KEPT - int(cutoff));
        u64 best[KEPT];
#pragma unroll
        for (int i = 0; i < KEPT; ++i) best[i] = i < n_blocked ? ~0ull : 0;

        unsigned entries[3] = {1, 1, 1};
        for (int depth = 0;; ++depth) {
            float bound = 0;
#pragma unroll
            for (int i = 0; i < 3; ++i) {
                if (entries[i]) entries[i] = lists[landmarks[i] * (width + 1) + depth];
                if (entries[i]) bound += shares[i] * __uint_as_float(entries[i] | gene_mask);
            }
            if (!(bound * 1.00001f > norm_of_key(best[KEPT - 1]))) break;
            const float squares[3] = {square_of(entries[0]), square_of(entries[1]), square_of(entries[2])};
#pragma unroll
            for (int list = 0; list < 3; ++list) {
                const u64 key = rank_key(sqrtf(squares[list]), entries[list] & gene_mask);
                if (key <= best[KEPT - 1] || key >= ceiling) continue;
                bool is_listed = false;
#pragma unroll
                for (int i = 0; i < KEPT; ++i) is_listed |= best[i] == key;
                if (is_listed) continue;
#pragma unroll
                for (int i = KEPT - 1; i >= 0; --i)
                    if (key > best[i]) best[i] = i && key > best[i - 1] ? best[i - 1] : key;
            }
        }
#pragma unroll
        for (int i = 0; i < KEPT; ++i) {
            const i64 at = cell * cutoff + done + i - n_blocked;
            if (i >= n_blocked && best[i]) top_genes[at] = genes[gene_of_key(best[i])], top_norms[at] = norm_of_key(best[i]);
        }
        ceiling = best[KEPT - 1];
    }
}
