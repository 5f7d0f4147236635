// Exact nearest landmarks. Differences are taken before they are squared, so close points keep their precision.

constexpr int BATCH = 32;

// A thread per point, which keeps its KEPT ≥ k best in registers. Points and landmarks are dims × count, and the landmarks
// are padded to whole batches with infinity. A warp's threads read the same landmarks, so one load serves them all.
template <int KEPT>
__global__ void nearest_landmarks(const float* __restrict__ points, i64 n_points, i64 first_point, i64 end_point,
                                const float* __restrict__ landmarks, i64 n_landmarks, i64 n_dims, i64 k,
                                int* __restrict__ nearest, float* __restrict__ squares) {
    const i64 point = first_point + thread_number();
    if (point >= end_point) return;
    float best_squares[KEPT];
    int best[KEPT];
#pragma unroll
    for (int i = 0; i < KEPT; ++i) best_squares[i] = infinity(), best[i] = 0;

    for (i64 first = 0; first < n_landmarks; first += BATCH) {
        float batch[BATCH] = {};
        for (i64 dim = 0; dim < n_dims; ++dim) {
            const float own = points[dim * n_points + point];
            const float4* quads = reinterpret_cast<const float4*>(landmarks + dim * n_landmarks + first);
#pragma unroll
            for (int i = 0; i < BATCH; i += 4) {
                const float4 quad = quads[i / 4];
                const float steps[4] = {quad.x - own, quad.y - own, quad.z - own, quad.w - own};
#pragma unroll
                for (int j = 0; j < 4; ++j) batch[i + j] = fmaf(steps[j], steps[j], batch[i + j]);
            }
        }
        while (true) {
            float square = batch[0];
#pragma unroll
            for (int i = 1; i < BATCH; ++i) square = fminf(square, batch[i]);
            if (!(square < best_squares[KEPT - 1])) break;
            int landmark = -1;
#pragma unroll
            for (int i = 0; i < BATCH; ++i)
                if (landmark < 0 && batch[i] == square) landmark = int(first) + i, batch[i] = infinity();
#pragma unroll
            for (int i = KEPT - 1; i >= 0; --i) {
                if (i > 0 && square < best_squares[i - 1]) best_squares[i] = best_squares[i - 1], best[i] = best[i - 1];
                else if (square < best_squares[i]) best_squares[i] = square, best[i] = landmark;
            }
        }
    }
#pragma unroll
    for (int i = 0; i < KEPT; ++i)
        if (i < k) nearest[point * k + i] = best[i], squares[point * k + i] = best_squares[i];
}
