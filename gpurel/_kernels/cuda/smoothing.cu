// A sliding window in constant time a step: each wave's sum turns by its frequency, gains a cell and loses one.
//
// That recurrence is linear, so stretches of it run side by side: once from zero, then, after `carry` has worked out
// the sums at which each really starts, again for the output. `sums` is stretches × (2 WAVES + 1) × columns; its last
// row counts the NaNs in the window. A column is one gene in one dimension.

// A thread per stretch and column. Without `out`, this is the first run.
template <int WAVES>
__global__ void slide(const float* __restrict__ values, i64 n_cells, i64 n_columns, i64 width,
                      const i64* __restrict__ orders, i64 first, i64 last, i64 stretch_length,
                      const double* __restrict__ waves, const double* __restrict__ totals, double* __restrict__ sums,
                      float* __restrict__ out) {
    const i64 stretch = thread_number() / n_columns, column = thread_number() % n_columns;
    const i64 start = stretch * stretch_length - last, stop = min(start + stretch_length, n_cells);
    if (start >= n_cells) return;
    const i64* order = orders + column / width * n_cells;
    double* stored = sums + stretch * (2 * WAVES + 1) * n_columns + column;
    double own[2 * WAVES + 1];
#pragma unroll
    for (int row = 0; row <= 2 * WAVES; ++row) own[row] = out ? stored[row * n_columns] : 0;

    for (i64 position = start; position < stop; ++position) {
        const float gained = position + last < n_cells ? values[order[position + last] * n_columns + column] : 0;
        const float lost = position + first > 0 ? values[order[position + first - 1] * n_columns + column] : 0;
        own[2 * WAVES] += int(isnan(gained)) - int(isnan(lost));
        const double gain = isnan(gained) ? 0 : gained, loss = isnan(lost) ? 0 : lost;
        double total = 0;
#pragma unroll
        for (int wave = 0; wave < WAVES; ++wave) {
            const double* factors = waves + 6 * wave;
            const double real = own[2 * wave], imaginary = own[2 * wave + 1];
            own[2 * wave] = gain * factors[2] - loss * factors[4] + real * factors[0] - imaginary * factors[1];
            own[2 * wave + 1] = gain * factors[3] - loss * factors[5] + real * factors[1] + imaginary * factors[0];
            total += own[2 * wave];
        }
        if (out && position >= 0)
            out[order[position] * n_columns + column] = own[2 * WAVES] > 0 ? not_a_number() : float(total / totals[position]);
    }
#pragma unroll
    for (int row = 0; row <= 2 * WAVES; ++row) stored[row * n_columns] = own[row];
}

// A thread per column and wave, and one more for the count. `turns` is each wave's turn over a whole stretch.
__global__ void carry(double* __restrict__ sums, i64 n_stretches, i64 n_waves, i64 n_columns,
                      const double* __restrict__ turns) {
    const i64 column = thread_number(), wave = blockIdx.y;
    if (column >= n_columns) return;
    const bool counts = wave == n_waves;
    const double cosine = counts ? 1 : turns[2 * wave], sine = counts ? 0 : turns[2 * wave + 1];
    double real = 0, imaginary = 0;
    for (i64 stretch = 0; stretch < n_stretches; ++stretch) {
        double* stored = sums + (stretch * (2 * n_waves + 1) + 2 * wave) * n_columns + column;
        const double next_real = stored[0] + real * cosine - imaginary * sine;
        const double next_imaginary = counts ? 0 : stored[n_columns] + real * sine + imaginary * cosine;
        stored[0] = real;
        if (!counts) stored[n_columns] = imaginary;
        real = next_real, imaginary = next_imaginary;
    }
}
