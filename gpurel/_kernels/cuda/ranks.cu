// Ranking genes, with a warp per cell.

__global__ void rank_dense(const float* __restrict__ derivatives, i64 n_cells, i64 n_dims, i64 width,
                           const i64* __restrict__ genes, i64 n_genes, const float* __restrict__ weights, i64 cutoff,
                           int* top_genes, float* top_norms) {
    extern __shared__ u64 keys[];
    const i64 cell = warp_number();
    if (cell >= n_cells) return;
    TopGenes top(keys, top_genes, top_norms, cell, cutoff);
    for (i64 first = 0; first < n_genes; first += WARP) {
        const i64 column = first + lane();
        float square = 0;
        for (i64 dim = 0; dim < n_dims && column < n_genes; ++dim)
            square = add_square(square, derivatives[(cell * n_dims + dim) * width + column], weights[dim]);
        top.offer(column < n_genes ? rank_key(sqrtf(square), int(genes[column])) : 0);
    }
    top.save();
}

// Fagin's threshold algorithm: a blend's norm is at most the blend of the norms, so the lists' heads suffice.
__global__ void rank_blends(const float* __restrict__ slopes, i64 n_dims, i64 width, const unsigned* __restrict__ lists,
                            unsigned gene_mask, const int* __restrict__ genes, const int* __restrict__ nearest,
                            const float* __restrict__ shares,
                            const i64* __restrict__ order, i64 n_cells, const float* __restrict__ weights, i64 cutoff,
                            int* top_genes, float* top_norms) {
    extern __shared__ u64 keys[];
    if (warp_number() >= n_cells) return;
    const i64 cell = order[warp_number()];
    const int* landmarks = nearest + 3 * cell;
    const float* share = shares + 3 * cell;
    TopGenes top(keys, top_genes, top_norms, cell, cutoff);
    for (i64 head = width - 1; head >= 0; head -= WARP) {
        float bound = 0;
        for (int i = 0; i < 3; ++i)
            if (const unsigned entry = lists[landmarks[i] * width + head]) bound += share[i] * __uint_as_float(entry | gene_mask);
        if (bound * 1.00001f <= top.lowest_norm()) break;

        // A gene on several lists must get the very same key each time, so this stays one loop body.
#pragma unroll 1
        for (int list = 0; list < 3; ++list) {
            const int gene = head >= lane() ? lists[landmarks[list] * width + head - lane()] & gene_mask : 0;
            float square = 0;
            for (i64 dim = 0; dim < n_dims; ++dim) {
                float blend = 0;
                for (int i = 0; i < 3; ++i) blend = fmaf(share[i], slopes[(landmarks[i] * n_dims + dim) * width + gene], blend);
                square = add_square(square, blend, weights[dim]);
            }
            top.offer(square > 0 ? rank_key(sqrtf(square), genes[gene]) : 0);
        }
    }
    top.save();
}
