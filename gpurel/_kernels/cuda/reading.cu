// Scanning a block, and making some of its genes dense.

// A warp per cell. `found` is zeros, and gets the bits of the largest total, then flags: an index is out of range,
// indices are out of order, a value is negative.
template <typename Value, typename Index>
__global__ void scan(const Value* __restrict__ values, const Index* __restrict__ indices, const i64* __restrict__ indptr,
                     i64 n_cells, i64 n_genes, double* totals, int* n_detected, u64* hashes, unsigned* found) {
    unsigned largest = 0;
    bool out_of_range = false, out_of_order = false, negative = false;
    for (i64 cell = warp_number(); cell < n_cells; cell += gridDim.x * (THREADS / WARP)) {
        const i64 begin = indptr[cell], end = indptr[cell + 1];
        float total = 0;
        int count = 0;
        u64 hash = 0;
#pragma unroll 4
        for (i64 at = begin + lane(); at < end; at += WARP) {
            const Value x = values[at];
            const i64 gene = indices ? indices[at] : at - begin;
            unsigned mixed = __float_as_uint(float(x)) + unsigned(gene) * 0x9E3779B1u;
            mixed ^= mixed >> 15;
            if (x != 0) total += fabsf(float(x)), ++count, hash += u64(mixed) * mixed;
            negative |= x < 0;
            out_of_range |= u64(gene) >= u64(n_genes);
            out_of_order |= indices && at > begin && gene <= indices[at - 1];
        }
        total = warp_sum(total), count = warp_sum(count), hash = warp_sum(hash);
        if (lane() == 0) totals[cell] = total, n_detected[cell] = count, hashes[cell] = hash;
        // Without their signs, floats order as their bits do, NaN last.
        largest = max(largest, __float_as_uint(total) & 0x7fffffffu);
    }
    if (lane() == 0) atomicMax(found, largest);
    if (out_of_range) atomicOr(found + 1, 1u);
    if (out_of_order) atomicOr(found + 2, 1u);
    if (negative) atomicOr(found + 3, 1u);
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
