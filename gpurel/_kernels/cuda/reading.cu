// Checking a block, and making some of its genes dense.

// A warp per line. `found` is zeros, and gets the bits of the largest value, then a flag each for range and order.
template <typename Value, typename Index>
__global__ void inspect(const Value* __restrict__ values, const Index* __restrict__ indices,
                        const i64* __restrict__ indptr, i64 n_lines, i64 line_length, unsigned* found) {
    unsigned largest = 0;
    bool out_of_range = false, out_of_order = false;
    for (i64 line = warp_number(); line < n_lines; line += gridDim.x * (THREADS / WARP)) {
        const i64 begin = indptr[line], end = indptr[line + 1];
#pragma unroll 4
        for (i64 at = begin + lane(); at < end; at += WARP) {
            const Value size = values[at] < 0 ? -values[at] : values[at];
            const bool finite_beyond_float = size > Value(3e38) && size < Value(infinity());
            // Without their signs, floats order as their bits do, NaN last.
            largest = max(largest, __float_as_uint(finite_beyond_float ? 3e38f : float(size)) & 0x7fffffffu);
            if (indices) {
                out_of_range |= u64(indices[at]) >= u64(line_length);
                out_of_order |= at > begin && indices[at] <= indices[at - 1];
            }
        }
    }
    for (int gap = WARP / 2; gap; gap /= 2) largest = max(largest, __shfl_xor_sync(ALL_LANES, largest, gap));
    if (lane() == 0) atomicMax(found, largest);
    if (out_of_range) atomicOr(found + 1, 1u);
    if (out_of_order) atomicOr(found + 2, 1u);
}

// A thread per entry of `dense`.
template <typename Value, typename Index>
__global__ void densify(const Value* __restrict__ values, const Index* __restrict__ indices,
                        const i64* __restrict__ indptr, i64 n_cells, const i64* __restrict__ genes, i64 n_genes,
                        i64 width, Value* __restrict__ dense) {
    const i64 cell = thread_number() / width, column = thread_number() % width;
    if (cell >= n_cells) return;
    Value value = 0;
    if (column < n_genes) {
        const i64 gene = genes[column], end = indptr[cell + 1];
        const i64 at = find_gene(indices, indptr[cell], end, gene);
        if (!indices || (at < end && indices[at] == gene)) value = values[at];
    }
    dense[thread_number()] = value;
}
