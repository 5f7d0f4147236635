// From the tiles' moments to summaries and slopes, for `n_genes` genes from `first_gene` on.
//
// The pyramid is nodes × rows × n_genes. Its rows are the mean (less the first tile's), the variance, and the covariance
// with each dimension. Neighbouring threads have neighbouring genes, so every access is coalesced.

constexpr int MOST_WINDOWS = 12;

// A thread per gene and tile.
__global__ void fill_tiles(const double* __restrict__ mean, const float* __restrict__ scatter,
                           const float* __restrict__ cross, i64 width, i64 n_dims, const double* __restrict__ counts,
                           i64 first_gene, i64 n_genes, float* __restrict__ pyramid) {
    const i64 column = thread_number(), gene = first_gene + column, tile = blockIdx.y;
    if (column >= n_genes) return;
    float* rows = pyramid + tile * (2 + n_dims) * n_genes + column;
    const float per_cell = 1 / counts[tile];
    rows[0] = mean[tile * width + gene] - mean[gene];
    rows[n_genes] = scatter[tile * width + gene] * per_cell;
    for (i64 dim = 0; dim < n_dims; ++dim) rows[(2 + dim) * n_genes] = cross[(tile * n_dims + dim) * width + gene] * per_cell;
}

// A thread per gene.
template <int DIMS>
__global__ void merge_tiles(const int* __restrict__ children, const double* __restrict__ counts,
                            const double* __restrict__ centres, i64 n_tiles, i64 n_genes, float* pyramid) {
    if (thread_number() >= n_genes) return;
    const auto at = [&](i64 node, int row) -> float& { return pyramid[(node * (2 + DIMS) + row) * n_genes + thread_number()]; };
    for (i64 node = n_tiles; node < 2 * n_tiles - 1; ++node) {
        const int left = children[2 * (node - n_tiles)], right = children[2 * (node - n_tiles) + 1];
        const double share = counts[right] / counts[node];
        const float gap = at(right, 0) - at(left, 0);
        float merged[2 + DIMS];
#pragma unroll
        for (int row = 0; row < 2 + DIMS; ++row) {
            merged[row] = at(left, row) + (at(right, row) - at(left, row)) * float(share);
            if (row == 0) continue;
            const float other_gap = row == 1 ? gap : centres[right * DIMS + row - 2] - centres[left * DIMS + row - 2];
            merged[row] += gap * other_gap * float(share * (1 - share));
        }
#pragma unroll
        for (int row = 0; row < 2 + DIMS; ++row) at(node, row) = merged[row];
    }
}

// A thread per gene. `sums` has the rows of `Summary`.
__global__ void summarise(const float* __restrict__ pyramid, i64 first_gene, i64 n_genes,
                          const double* __restrict__ origin, i64 width, i64 n_dims, const int* __restrict__ children,
                          const double* __restrict__ counts, const float* __restrict__ weights, i64 n_tiles,
                          double* __restrict__ sums) {
    if (thread_number() >= n_genes) return;
    const auto at = [&](i64 node, i64 row) { return pyramid[(node * (2 + n_dims) + row) * n_genes + thread_number()]; };
    const i64 root = 2 * n_tiles - 2, gene = first_gene + thread_number();
    const double mean = at(root, 0), variance = at(root, 1);
    double contrast = 0, diagonal = 0, skew = 0, fourth = 0;
#pragma unroll 8
    for (i64 tile = 0; tile < n_tiles; ++tile) {
        const double z = at(tile, 0) - mean, squares = (at(tile, 1) + z * z) * counts[tile];
        diagonal += squares * weights[tile];
        skew += squares * z * counts[tile];
        fourth += (squares - variance * counts[tile]) * (squares - variance * counts[tile]);
    }
#pragma unroll 8
    for (i64 merge = 0; merge < n_tiles - 1; ++merge) {
        const double gap = at(children[2 * merge + 1], 0) - at(children[2 * merge], 0);
        contrast += gap * gap * weights[n_tiles + merge];
    }
    // A constant gene's scores are NaN, which `fmaxf` passes over.
    const double per_square = 1 / (variance * counts[root]);
    const float heaviness = sqrt(fmax(skew * skew * per_square * per_square / variance, fourth * per_square / variance - 2));
    const float per_deviation = 1 / sqrt(variance);
    float peak = 0;
#pragma unroll 8
    for (i64 node = 0; node <= root; ++node) {
        const float gap = fabsf(at(node, 0) - float(mean)) * per_deviation;
        peak = fmaxf(peak, gap * 2 * weights[root + 1 + node] / (1 + sqrtf(1 + heaviness * gap * (2.f / 3))));
    }
    sums[gene] = mean + origin[gene];
    sums[width + gene] = contrast;
    sums[2 * width + gene] = diagonal;
    sums[3 * width + gene] = skew;
    sums[4 * width + gene] = peak;
    for (i64 row = 1; row < 2 + n_dims; ++row) sums[(4 + row) * width + gene] = at(root, row);
}

// A thread per gene and tile, which grows the gene's window until its slope strays from a smaller one's.
template <int DIMS>
__global__ void fit_slopes(const float* __restrict__ pyramid, i64 first_gene, i64 n_genes,
                           const double* __restrict__ origin, i64 width, i64 n_windows, i64 n_members,
                           const int* __restrict__ members, const float* __restrict__ terms,
                           const float* __restrict__ inverse, const float* __restrict__ limits,
                           const float* __restrict__ doubt, float* __restrict__ slopes) {
    if (thread_number() >= n_genes) return;
    const auto at = [&](i64 node, int row) { return pyramid[(node * (2 + DIMS) + row) * n_genes + thread_number()]; };
    const i64 tile = blockIdx.y, gene = first_gene + thread_number();
    const float level = at(tile, 0), rounding = level * level * 1e-12f + float(origin[gene] * origin[gene]) * 1e-20f;
    float fits[MOST_WINDOWS][DIMS], tolerances[MOST_WINDOWS], best[DIMS] = {}, steepest = 0;
    int n_fits = 0;

    for (i64 window = tile * n_windows; window < (tile + 1) * n_windows; ++window) {
        const float leverage = limits[3 * window], significance = limits[3 * window + 1], agreement = limits[3 * window + 2];
        if (significance == 0) continue;
        float mean = 0, square = 0, levered_mean = 0, levered_square = 0, covariance[DIMS] = {};
#pragma unroll 4
        for (i64 member = window * n_members; member < (window + 1) * n_members; ++member) {
            const float* term = terms + member * (2 + DIMS);
            const int node = members[member];
            const float gap = at(node, 0) - level, own_square = at(node, 1) + gap * gap;
            mean += gap * term[0], square += own_square * term[0];
            levered_mean += gap * term[1], levered_square += own_square * term[1];
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim) covariance[dim] += at(node, 2 + dim) * term[0] + gap * term[2 + dim];
        }
        const float variance = square - mean * mean;
        const float noise = fmaxf(variance * leverage, levered_square + mean * (mean * leverage - 2 * levered_mean));

        float slope[DIMS] = {}, explained = 0, length_square = 0;
#pragma unroll
        for (int dim = 0; dim < DIMS; ++dim) {
#pragma unroll
            for (int other = 0; other < DIMS; ++other)
                slope[dim] += covariance[other] * inverse[(window * DIMS + dim) * DIMS + other];
            explained += slope[dim] * covariance[dim], length_square += slope[dim] * slope[dim];
            fits[n_fits][dim] = slope[dim];
        }
        const float residual = fmaxf(variance - explained, 0);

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

        // Where nothing varies this is NaN, which is greater than nothing.
        const float kept = 1 - sqrtf(residual / variance * (noise / explained) * significance * doubt[gene]);
        const float steepness = sqrtf(length_square) * kept;
        if (variance > rounding && steepness > steepest) {
            steepest = steepness;
#pragma unroll
            for (int dim = 0; dim < DIMS; ++dim) best[dim] = slope[dim] * kept;
        }
    }
#pragma unroll
    for (int dim = 0; dim < DIMS; ++dim) slopes[(tile * DIMS + dim) * width + gene] = best[dim];
}
