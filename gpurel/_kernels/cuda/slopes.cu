// From the tiles' sums to summaries and slopes, for `n_genes` genes from `first_gene` on.
//
// The pyramid is nodes × rows × n_genes. Its rows are the mean (less the first tile's), the variance, and the covariance
// with each of the first `n_regressors` regressors. Neighbouring threads have neighbouring genes, so loads are coalesced.

constexpr int MOST_WINDOWS = 12;

// A thread per gene and tile.
template <typename Sum>
__global__ void fill_tiles(const Sum* __restrict__ mean, const float* __restrict__ scatter, const float* __restrict__ cross,
                           i64 width, i64 n_summed, i64 n_regressors, const double* __restrict__ counts, i64 first_gene,
                           i64 n_genes, float* __restrict__ pyramid) {
    const i64 column = thread_number(), gene = first_gene + column, tile = blockIdx.y;
    if (column >= n_genes) return;
    float* rows = pyramid + tile * (2 + n_regressors) * n_genes + column;
    const float per_cell = 1 / counts[tile];
    rows[0] = mean[tile * width + gene] - mean[gene];
    rows[n_genes] = scatter[tile * width + gene] * per_cell;
    for (i64 i = 0; i < n_regressors; ++i) rows[(2 + i) * n_genes] = cross[(tile * n_summed + i) * width + gene] * per_cell;
}

// A thread per gene.
__global__ void merge_tiles(const int* __restrict__ children, const double* __restrict__ counts,
                            const double* __restrict__ centres, i64 n_summed, i64 n_regressors, i64 n_tiles, i64 n_genes,
                            float* pyramid) {
    if (thread_number() >= n_genes) return;
    const auto at = [&](i64 node, i64 row) -> float& { return pyramid[(node * (2 + n_regressors) + row) * n_genes + thread_number()]; };
    for (i64 node = n_tiles; node < 2 * n_tiles - 1; ++node) {
        const int left = children[2 * (node - n_tiles)], right = children[2 * (node - n_tiles) + 1];
        const float share = counts[right] / counts[node], gap = at(right, 0) - at(left, 0);
        for (i64 row = 0; row < 2 + n_regressors; ++row) {
            const float other_gap = row < 2 ? gap * row : centres[right * n_summed + row - 2] - centres[left * n_summed + row - 2];
            at(node, row) = at(left, row) + (at(right, row) - at(left, row)) * share + gap * other_gap * share * (1 - share);
        }
    }
}

constexpr int GENES = 8, STRIPES = THREADS / GENES;

// Each of a gene's threads gets the sum over all of them.
__device__ double sum_stripes(double value) {
    __shared__ double parts[THREADS];
    parts[threadIdx.x] = value;
    __syncthreads();
    double sum = 0;
    for (int at = threadIdx.x % GENES; at < THREADS; at += GENES) sum += parts[at];
    __syncthreads();
    return sum;
}

// A block per GENES genes, whose threads share the nodes. `rows` are those of `Summary`.
template <int COVARIATES>
__global__ void summarise(const float* __restrict__ pyramid, i64 first_gene, i64 n_genes, const double* __restrict__ origin,
                          i64 width, i64 n_dims, const int* __restrict__ children, const double* __restrict__ counts,
                          const double* __restrict__ centres, const double* __restrict__ covariances,
                          const float* __restrict__ precision, const float* __restrict__ weights, i64 n_tiles,
                          double* __restrict__ rows) {
    const i64 column = blockIdx.x * GENES + threadIdx.x % GENES, n_z = n_dims + COVARIATES, root = 2 * n_tiles - 2;
    const int stripe = threadIdx.x / GENES;
    const auto at = [&](i64 node, i64 row) { return pyramid[(node * (2 + n_z) + row) * n_genes + column]; };

    // The residual is x − βᵀ(c − its mean), for the least-squares β over all cells.
    float beta[COVARIATES + 1] = {};
    for (int i = 0; i < COVARIATES; ++i)
        for (int j = 0; j < COVARIATES; ++j) beta[i] += at(root, 2 + n_dims + j) * precision[i * COVARIATES + j];
    const auto residual_mean = [&](i64 node) {
        float mean = at(node, 0);
        for (int i = 0; i < COVARIATES; ++i)
            mean -= beta[i] * float(centres[node * n_z + n_dims + i] - centres[root * n_z + n_dims + i]);
        return mean;
    };
    const auto residual_variance = [&](i64 node) {
        float variance = at(node, 1);
        for (int i = 0; i < COVARIATES; ++i) {
            float change = -2 * at(node, 2 + n_dims + i);
            for (int j = 0; j < COVARIATES; ++j)
                change += beta[j] * float(covariances[(node * n_z + n_dims + i) * n_z + n_dims + j]);
            variance += beta[i] * change;
        }
        return fmaxf(variance, 0);
    };

    const double mean = at(root, 0), variance = residual_variance(root);
    double contrast = 0, between = 0, diagonal = 0, skew = 0, fourth = 0;
    for (i64 tile = stripe; tile < n_tiles; tile += STRIPES) {
        const double offset = residual_mean(tile) - mean, squares = (residual_variance(tile) + offset * offset) * counts[tile];
        diagonal += squares * weights[tile];
        skew += squares * offset * counts[tile];
        fourth += (squares - variance * counts[tile]) * (squares - variance * counts[tile]);
    }
    for (i64 merge = stripe; merge < n_tiles - 1; merge += STRIPES) {
        const double gap = residual_mean(children[2 * merge + 1]) - residual_mean(children[2 * merge]);
        contrast += gap * gap * weights[n_tiles + merge];
        between += gap * gap * weights[root + 1 + n_tiles + merge];
    }
    contrast = sum_stripes(contrast), between = sum_stripes(between), diagonal = sum_stripes(diagonal);
    skew = sum_stripes(skew), fourth = sum_stripes(fourth);

    // A mean that is g deviations off scores as 2g / (1 + √(1 + 2 g skewness / 3)), after Bernstein's inequality.
    // A constant gene's scores are NaN, which is greater than nothing.
    const double per_square = 1 / (variance * counts[root]);
    const float skewness = sqrt(fmax(skew * skew * per_square * per_square / variance, fourth * per_square / variance - 2));
    const float per_deviation = 1 / sqrt(variance);
    __shared__ float peaks[THREADS], peak_cells[THREADS];
    peaks[threadIdx.x] = peak_cells[threadIdx.x] = 0;
    for (i64 node = stripe; node <= root; node += STRIPES) {
        const float gap = fabsf(residual_mean(node) - float(mean)) * per_deviation;
        const float score = gap * 2 * weights[2 * (root + 1) + node] / (1 + sqrtf(1 + skewness * gap * (2.f / 3)));
        if (score > peaks[threadIdx.x]) peaks[threadIdx.x] = score, peak_cells[threadIdx.x] = counts[node];
    }
    __syncthreads();
    if (stripe) return;
    int best = threadIdx.x;
    for (int other = best + GENES; other < THREADS; other += GENES) best = peaks[other] > peaks[best] ? other : best;

    const i64 gene = first_gene + column;
    const double found[] = {mean + origin[gene], at(root, 1), variance, contrast, between, diagonal, skew, peaks[best], peak_cells[best]};
    constexpr int N_FOUND = sizeof(found) / sizeof(double);
    for (int row = 0; row < N_FOUND; ++row) rows[row * width + gene] = found[row];
    for (i64 dim = 0; dim < n_dims; ++dim) rows[(N_FOUND + dim) * width + gene] = at(root, 2 + dim);
}

// A thread per gene and tile, which grows the gene's window until its slope strays from a smaller one's.
template <int DIMS, int COVARIATES>
__global__ void fit_slopes(const float* __restrict__ pyramid, i64 first_gene, i64 n_genes,
                           const double* __restrict__ origin, i64 width, i64 n_summed, i64 n_windows, i64 n_members,
                           const int* __restrict__ members, const float* __restrict__ terms,
                           const float* __restrict__ sweeps, const float* __restrict__ inverse,
                           const float* __restrict__ all_limits, const float* __restrict__ strictness,
                           float* __restrict__ slopes, bool* has_slope) {
    constexpr int REGRESSORS = DIMS + COVARIATES;
    if (thread_number() >= n_genes) return;
    const auto at = [&](i64 node, int row) { return pyramid[(node * (2 + REGRESSORS) + row) * n_genes + thread_number()]; };
    const i64 tile = blockIdx.y, gene = first_gene + thread_number();
    const float level = at(tile, 0), rounding = level * level * 1e-12f + float(origin[gene] * origin[gene]) * 1e-20f;
    float fits[MOST_WINDOWS][DIMS], tolerances[MOST_WINDOWS], best[DIMS] = {}, steepest = 0;
    int n_fits = 0;

    for (i64 window = tile * n_windows; window < (tile + 1) * n_windows; ++window) {
        const float* limits = all_limits + window * (3 + DIMS);
        const float leverage = limits[0], critical = limits[1], agreement = limits[2];
        if (critical == 0) continue;
        float mean = 0, square = 0, levered_mean = 0, levered_square = 0, covariance[REGRESSORS] = {};
#pragma unroll 4
        for (i64 member = window * n_members; member < (window + 1) * n_members; ++member) {
            const float* term = terms + member * (2 + REGRESSORS);
            const int node = members[member];
            const float gap = at(node, 0) - level, own_square = at(node, 1) + gap * gap;
            mean += gap * term[0], square += own_square * term[0];
            levered_mean += gap * term[1], levered_square += own_square * term[1];
#pragma unroll
            for (int i = 0; i < REGRESSORS; ++i) covariance[i] += at(node, 2 + i) * term[0] + gap * term[2 + i];
        }
        const float variance = square - mean * mean;
        const float noise = fmaxf(variance * leverage, levered_square + mean * (mean * leverage - 2 * levered_mean));

        float by_covariates = 0;
#pragma unroll
        for (int own = DIMS; own < REGRESSORS; ++own) {
            const float* sweep = sweeps + (window * COVARIATES + own - DIMS) * REGRESSORS;
            const float part = covariance[own] * sweep[own];
            by_covariates += part * part;
#pragma unroll
            for (int other = 0; other < REGRESSORS; ++other) covariance[other] -= part * sweep[other];
        }

        float slope[DIMS] = {}, explained = 0;
#pragma unroll
        for (int dim = 0; dim < DIMS; ++dim) {
#pragma unroll
            for (int other = 0; other < DIMS; ++other)
                slope[dim] += covariance[other] * inverse[(window * DIMS + dim) * DIMS + other];
            explained += slope[dim] * covariance[dim], fits[n_fits][dim] = slope[dim];
        }
        const float residual = fmaxf(variance - by_covariates - explained, by_covariates * 1e-5f);

        bool strays = false;
        for (int smaller = 0; smaller < n_fits; ++smaller) {
            float distance_square = 0;
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim)
                distance_square += (slope[dim] - fits[smaller][dim]) * (slope[dim] - fits[smaller][dim]);
            strays |= distance_square > tolerances[smaller];
        }
        if (strays) break;
        tolerances[n_fits++] = residual * agreement;

        float length_square = 0;
#pragma unroll
        for (int dim = 0; dim < DIMS; ++dim) {
            if (slope[dim] * slope[dim] < residual * limits[3 + dim]) slope[dim] = 0;
            length_square += slope[dim] * slope[dim];
        }
        // Where nothing varies this is NaN, which is greater than nothing.
        const float kept = 1 - sqrtf(residual / variance * (noise / explained) * critical * strictness[gene]);
        const float steepness = sqrtf(length_square) * kept;
        if (variance > rounding && steepness > steepest) {
            steepest = steepness;
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim) best[dim] = slope[dim] * kept;
        }
    }
#pragma unroll
    for (int dim = 0; dim < DIMS; ++dim) slopes[(tile * n_summed + dim) * width + gene] = best[dim];
    if (steepest > 0) has_slope[gene] = true;
}
