// A sliding window in constant time a step: each wave's sum turns by its frequency, gains a cell and loses one.
//
// That recurrence is linear, so stretches of it run side by side: once from zero, then, after `carry` has worked out
// the sums at which each really starts, again for the output. `sums` is stretches × (2 WAVES + 1) × columns; its last
// row counts the NaNs in the window. A column is one gene in one dimension.

constexpr int STEPS_IN_FLIGHT = 4;

// A thread per stretch and column. Without `out`, this is the first run. Only the sums' changes within the stretch
// are added up, and `waves` holds each turn less 1. Both are small beside the sums, so float32 is enough.
template <int WAVES>
__global__ void slide(const float* __restrict__ values, i64 n_cells, i64 n_columns, i64 width,
                      const i64* __restrict__ orders, i64 first, i64 last, i64 stretch_length,
                      const float* __restrict__ waves, const float* __restrict__ totals, float* __restrict__ sums,
                      float* __restrict__ out) {
    const i64 stretch = thread_number() / n_columns, column = thread_number() % n_columns;
    const i64 start = stretch * stretch_length - last, stop = min(start + stretch_length, n_cells);
    if (start >= n_cells) return;
    const i64* order = orders + column / width * n_cells;
    float* stored = sums + stretch * (2 * WAVES + 1) * n_columns + column;
    float initial[2 * WAVES], changes[2 * WAVES] = {}, n_undefined = out ? stored[2 * WAVES * n_columns] : 0;
#pragma unroll
    for (int row = 0; row < 2 * WAVES; ++row) initial[row] = out ? stored[row * n_columns] : 0;

    const auto row_at = [&](i64 position) { return order[min(max(position, 0ll), n_cells - 1)]; };
    for (i64 batch = start; batch < stop; batch += STEPS_IN_FLIGHT) {
        float gained[STEPS_IN_FLIGHT], lost[STEPS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < STEPS_IN_FLIGHT; ++i) {
            gained[i] = values[row_at(batch + i + last) * n_columns + column];
            lost[i] = values[row_at(batch + i + first - 1) * n_columns + column];
        }
#pragma unroll
        for (int i = 0; i < STEPS_IN_FLIGHT; ++i) {
            const i64 position = batch + i;
            if (position >= stop) break;
            float gain = position + last < n_cells ? gained[i] : 0, loss = position + first > 0 ? lost[i] : 0;
            if (isnan(gain)) gain = 0, ++n_undefined;
            if (isnan(loss)) loss = 0, --n_undefined;
            float total = 0;
#pragma unroll
            for (int wave = 0; wave < WAVES; ++wave) {
                const float* factors = waves + 6 * wave;
                const float real = initial[2 * wave] + changes[2 * wave], imaginary = initial[2 * wave + 1] + changes[2 * wave + 1];
                changes[2 * wave] += gain * factors[2] - loss * factors[4] + real * factors[0] - imaginary * factors[1];
                changes[2 * wave + 1] += gain * factors[3] - loss * factors[5] + real * factors[1] + imaginary * factors[0];
                total += initial[2 * wave] + changes[2 * wave];
            }
            if (out && position >= 0)
                out[order[position] * n_columns + column] = n_undefined > 0 ? not_a_number() : __fdividef(total, totals[position]);
        }
    }
#pragma unroll
    for (int row = 0; row < 2 * WAVES; ++row) stored[row * n_columns] = changes[row];
    stored[2 * WAVES * n_columns] = n_undefined;
}

// A thread per column and wave, and one more for the count. `turns` is each wave's turn over a whole stretch.
// These steps are few, and their errors would pile up over all cells, so they are taken in float64.
__global__ void carry(float* __restrict__ sums, i64 n_stretches, i64 n_waves, i64 n_columns,
                      const double* __restrict__ turns) {
    const i64 column = thread_number(), wave = blockIdx.y;
    if (column >= n_columns) return;
    const bool counts = wave == n_waves;
    const double cosine = counts ? 1 : turns[2 * wave], sine = counts ? 0 : turns[2 * wave + 1];
    double real = 0, imaginary = 0;
    for (i64 stretch = 0; stretch < n_stretches; ++stretch) {
        float* stored = sums + (stretch * (2 * n_waves + 1) + 2 * wave) * n_columns + column;
        const double next_real = stored[0] + real * cosine - imaginary * sine;
        const double next_imaginary = counts ? 0 : stored[n_columns] + real * sine + imaginary * cosine;
        stored[0] = real;
        if (!counts) stored[n_columns] = imaginary;
        real = next_real, imaginary = next_imaginary;
    }
}
