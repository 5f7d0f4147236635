// Measuring a search's candidates exactly.

constexpr int MOST_CANDIDATES = 144;

// A warp per row, which keeps its `k` nearest candidates, nearest first. Ties go to the lower row. The row itself is left
// out by its index, since identical rows are at distance 0 too, and so is whatever is no index.
template <typename Value, typename Index>
__global__ void keep_nearest(const Value* __restrict__ points, i64 n_rows, i64 n_features,
                             const Index* __restrict__ candidates, i64 n_candidates, i64 k, int* __restrict__ nearest) {
    __shared__ double all_squares[WARPS][MOST_CANDIDATES];
    __shared__ int all_others[WARPS][MOST_CANDIDATES];
    const i64 row = warp_number();
    if (row >= n_rows) return;
    double* squares = all_squares[threadIdx.x / WARP];
    int* others = all_others[threadIdx.x / WARP];

    for (int slot = 0; slot < n_candidates; ++slot) {
        const i64 other = candidates[row * n_candidates + slot];
        const bool counts = other >= 0 && other < n_rows && other != row;
        double square = counts ? 0 : infinity();
        for (i64 feature = lane(); counts && feature < n_features; feature += WARP) {
            const double step = points[other * n_features + feature] - points[row * n_features + feature];
            square += step * step;
        }
        square = warp_sum(square);
        if (lane() == 0) squares[slot] = square, others[slot] = counts ? int(other) : -1;
    }
    __syncwarp();
    for (int slot = lane(); slot < n_candidates; slot += WARP) {
        int rank = 0;
        for (int rival = 0; rival < n_candidates; ++rival)
            rank += squares[rival] != squares[slot] ? squares[rival] < squares[slot]
                    : others[rival] != others[slot] ? others[rival] < others[slot]
                                                    : rival < slot;
        if (rank < k) nearest[row * k + rank] = others[slot];
    }
}
