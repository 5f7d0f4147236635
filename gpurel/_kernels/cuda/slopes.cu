// From the tiles' sums to summaries and slopes, for `n_genes` genes from `first_gene` on.
//
// The pyramid is nodes × n_rows × n_genes. Its rows are the mean (less the first tile's), the variance, and the
// covariance with each regressor. Neighbouring threads have neighbouring genes, so loads are coalesced.

constexpr int MOST_WINDOWS = 12, ROWS_IN_FLIGHT = 8;

// A block per GENES genes.
template <typename Sum>
__global__ void build_pyramid(const Sum* __restrict__ mean, const float* __restrict__ scatter,
                              const float* __restrict__ cross, i64 width, i64 n_tiles, const int* __restrict__ children,
                              const double* __restrict__ counts, const double* __restrict__ centres, i64 first_gene,
                              i64 n_genes, i64 n_rows, float* pyramid) {
    const i64 column = blockIdx.x * GENES + threadIdx.x % GENES, gene = first_gene + column, n_z = n_rows - 2;
    const int stripe = threadIdx.x / GENES;
    const auto at = [&](i64 node, i64 row) -> float& { return pyramid[(node * n_rows + row) * n_genes + column]; };

    for (i64 tile = stripe; tile < n_tiles; tile += STRIPES) {
        const float per_cell = 1 / float(counts[tile]);
        at(tile, 0) = mean[tile * width + gene] - mean[gene];
        at(tile, 1) = scatter[tile * width + gene] * per_cell;
#pragma unroll 4
        for (i64 i = 0; i < n_z; ++i) at(tile, 2 + i) = cross[(tile * n_z + i) * width + gene] * per_cell;
    }

    // Each turn takes the next merges, a stripe each, up to the first that needs one of them.
    for (i64 done = n_tiles, n_nodes = 2 * n_tiles - 1; done < n_nodes;) {
        const i64 next = done + lane() - n_tiles;
        const bool waits = lane() >= STRIPES || done + lane() >= n_nodes || max(children[2 * next], children[2 * next + 1]) >= done;
        const int n_ready = __ffs(__ballot_sync(ALL_LANES, waits)) - 1;
        __syncthreads();
        const i64 node = done + stripe;
        done += n_ready;
        if (node >= done) continue;
        const int left = children[2 * (node - n_tiles)], right = children[2 * (node - n_tiles) + 1];
        const float share = float(counts[right]) / float(counts[node]), gap = at(right, 0) - at(left, 0);
        for (int first = 0; first < n_rows; first += ROWS_IN_FLIGHT) {
            float merged[ROWS_IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; ++i) {
                const int row = min(first + i, int(n_rows) - 1), z = max(row - 2, 0);
                const float centre_gap = centres[right * n_z + z] - centres[left * n_z + z];
                const float other_gap = row < 2 ? gap * row : centre_gap;
                merged[i] = at(left, row) + (at(right, row) - at(left, row)) * share + gap * other_gap * share * (1 - share);
            }
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; ++i)
                if (first + i < n_rows) at(node, first + i) = merged[i];
        }
    }
}

// A block per GENES genes and precision. `rows` are those of `Summary`. Sums are taken in units of the gene's deviation,
// so that float32 holds their fourth powers.
template <typename Sum, int COVARIATES>
__global__ void summarise(const float* __restrict__ pyramid, i64 first_gene, i64 n_genes, const Sum* __restrict__ origin,
                          const float* __restrict__ n_expressing, i64 width, i64 n_dims,
                          const int* __restrict__ children, const double* __restrict__ counts,
                          const double* __restrict__ centres, const double* __restrict__ covariances,
                          const float* __restrict__ precision, const float* __restrict__ weights, i64 n_tiles,
                          double* __restrict__ rows) {
    const i64 column = blockIdx.x * GENES + threadIdx.x % GENES, n_z = n_dims + COVARIATES, root = 2 * n_tiles - 2;
    const int stripe = threadIdx.x / GENES;
    const auto at = [&](i64 node, i64 row) { return pyramid[(node * (2 + n_z) + row) * n_genes + column]; };
    precision += blockIdx.y * COVARIATES * COVARIATES;
    const float deviation = at(root, 1) > 0 ? sqrtf(at(root, 1)) : 1, scale = 1 / deviation;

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

    const float mean = at(root, 0), variance = residual_variance(root) * scale * scale;
    float contrast = 0, between = 0, diagonal = 0, skew = 0, fourth = 0, expressing = 0;
#pragma unroll 4
    for (i64 tile = stripe; tile < n_tiles; tile += STRIPES) {
        const float offset = (residual_mean(tile) - mean) * scale, count = counts[tile];
        const float squares = (residual_variance(tile) * scale * scale + offset * offset) * count;
        expressing += n_expressing[tile * width + first_gene + column];
        diagonal += squares * weights[tile];
        skew += squares * offset * count;
        fourth += (squares - variance * count) * (squares - variance * count);
    }
#pragma unroll 4
    for (i64 merge = stripe; merge < n_tiles - 1; merge += STRIPES) {
        const float gap = (residual_mean(children[2 * merge + 1]) - residual_mean(children[2 * merge])) * scale;
        contrast += gap * gap * weights[n_tiles + merge];
        between += gap * gap * weights[root + 1 + n_tiles + merge];
    }
    contrast = sum_stripes(contrast), between = sum_stripes(between), diagonal = sum_stripes(diagonal);
    skew = sum_stripes(skew), fourth = sum_stripes(fourth), expressing = sum_stripes(expressing);

    // A mean that is g deviations off scores as 2g / (1 + √(1 + 2 g skewness / 3)), after Bernstein's inequality.
    // A constant gene's scores are NaN, which is greater than nothing.
    const float per_square = 1 / (variance * float(counts[root])), third = skew * per_square;
    const float skewness = sqrtf(fmaxf(third * third / variance, fourth * per_square / variance - 2));
    const float per_deviation = scale / sqrtf(variance);
    float peak = 0;
    int peak_node = 0;
#pragma unroll 4
    for (i64 node = stripe; node <= root; node += STRIPES) {
        const float gap = fabsf(residual_mean(node) - mean) * per_deviation;
        const float score = gap * 2 * weights[2 * (root + 1) + node] / (1 + sqrtf(1 + skewness * gap * (2.f / 3)));
        if (score > peak) peak = score, peak_node = node;
    }
    __shared__ float peaks[THREADS];
    __shared__ int peak_nodes[THREADS];
    peaks[threadIdx.x] = peak, peak_nodes[threadIdx.x] = peak_node;
    __syncthreads();
    if (stripe) return;
    for (int other = threadIdx.x + GENES; other < THREADS; other += GENES)
        if (peaks[other] > peak) peak = peaks[other], peak_node = peak_nodes[other];

    const i64 gene = first_gene + column;
    const double square = double(deviation) * deviation;
    const double found[] = {double(mean) + origin[gene], at(root, 1), residual_variance(root), contrast * square, between * square,
                            diagonal * square, skew * square * deviation, peak, peak > 0 ? counts[peak_node] : 0, expressing};
    constexpr int N_FOUND = sizeof(found) / sizeof(double);
    rows += blockIdx.y * (N_FOUND + n_dims) * width;
    for (int row = 0; row < N_FOUND; ++row) rows[row * width + gene] = found[row];
    for (i64 dim = 0; dim < n_dims; ++dim) rows[(N_FOUND + dim) * width + gene] = at(root, 2 + dim);
}

// A thread per gene and tile, which grows the gene's window until its slope strays from a smaller one's.
template <typename Sum, int DIMS, int COVARIATES>
__global__ void fit_slopes(const float* __restrict__ pyramid, i64 first_gene, i64 n_genes,
                           const Sum* __restrict__ origin, i64 width, i64 n_summed, i64 n_windows, i64 n_members,
                           const int* __restrict__ members, const float* __restrict__ terms,
                           const float* __restrict__ sweeps, const float* __restrict__ inverse,
                           const float* __restrict__ all_limits, const float* __restrict__ strictness,
                           float* __restrict__ slopes, bool* has_slope) {
    constexpr int REGRESSORS = DIMS + COVARIATES;
    if (thread_number() >= n_genes) return;
    const auto at = [&](i64 node, int row) { return pyramid[(node * (2 + n_summed) + row) * n_genes + thread_number()]; };
    const i64 tile = blockIdx.y, gene = first_gene + thread_number();
    const float level = at(tile, 0), offset = origin[gene], rounding = level * level * 1e-12f + offset * offset * 1e-20f;
    // The smaller windows' slopes, the latest first. No index depends on the data, so they stay in registers.
    float fits[MOST_WINDOWS - 1][DIMS] = {}, tolerances[MOST_WINDOWS - 1], best[DIMS] = {}, steepest = 0;
#pragma unroll
    for (float& tolerance : tolerances) tolerance = infinity();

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
            explained += slope[dim] * covariance[dim];
        }
        const float residual = fmaxf(variance - by_covariates - explained, by_covariates * 1e-5f);

        bool strays = false;
#pragma unroll
        for (int smaller = MOST_WINDOWS - 2; smaller >= 0; --smaller) {
            float distance_square = 0;
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim)
                distance_square += (slope[dim] - fits[smaller][dim]) * (slope[dim] - fits[smaller][dim]);
            strays |= distance_square > tolerances[smaller];
            tolerances[smaller] = smaller ? tolerances[smaller - 1] : residual * agreement;
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim) fits[smaller][dim] = smaller ? fits[smaller - 1][dim] : slope[dim];
        }
        if (strays) break;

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

// A warp per chosen column.
template <typename Sum>
__global__ void quantise(const Sum* __restrict__ table, i64 n_rows, i64 width, const i64* __restrict__ columns, i64 n_columns,
                         unsigned char* __restrict__ steps, Sum* __restrict__ bounds) {
    const i64 column = warp_number();
    if (column >= n_columns) return;
    const Sum* values = table + columns[column];
    Sum low = values[0], high = low;
#pragma unroll 8
    for (i64 row = lane(); row < n_rows; row += WARP) low = min(low, values[row * width]), high = max(high, values[row * width]);
    for (int gap = WARP / 2; gap; gap /= 2)
        low = min(low, __shfl_xor_sync(ALL_LANES, low, gap)), high = max(high, __shfl_xor_sync(ALL_LANES, high, gap));
    const Sum factor = 255 / max(high - low, Sum(1e-35));
#pragma unroll 8
    for (i64 row = lane(); row < n_rows; row += WARP) steps[row * n_columns + column] = (values[row * width] - low) * factor + Sum(0.5);
    if (lane() == 0) bounds[column] = low, bounds[n_columns + column] = high;
}
