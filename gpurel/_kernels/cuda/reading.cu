// Scanning a block, and taking some of its genes.

// A thread per entry. `found` is zeros, and gets whether the entries fail to rise from 0, and the last one.
template <typename Index>
__global__ void widen_indptr(const Index* __restrict__ indptr, i64 size, i64* __restrict__ wide, i64* found) {
    const i64 at = thread_number();
    if (at >= size) return;
    wide[at] = indptr[at];
    if (at ? indptr[at] < indptr[at - 1] : indptr[at] != 0) found[0] = 1;
    if (at == size - 1) found[1] = indptr[at];
}

constexpr int LOADS_IN_FLIGHT = 4;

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
        for (i64 first = begin + lane(); first < end; first += LOADS_IN_FLIGHT * WARP) {
            Value xs[LOADS_IN_FLIGHT];
            Index genes[LOADS_IN_FLIGHT], earlier[LOADS_IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
                const i64 at = first + i * WARP;
                xs[i] = at < end ? values[at] : 0;
                genes[i] = at >= end ? 0 : indices ? indices[at] : at - begin;
                earlier[i] = indices && at < end && at > begin ? indices[at - 1] : -1;
            }
#pragma unroll
            for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
                unsigned mixed = __float_as_uint(float(xs[i])) + unsigned(genes[i]) * 0x9E3779B1u;
                mixed ^= mixed >> 15;
                if (xs[i] != 0) total += fabsf(float(xs[i])), ++count, hash += u64(mixed) * mixed;
                negative |= xs[i] < 0;
                out_of_range |= u64(genes[i]) >= u64(n_genes);
                out_of_order |= genes[i] <= earlier[i];
            }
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

// A block per row, which is sorted in shared memory if it has at most `capacity` values, and otherwise in its copy.
template <typename Value, typename Index>
__global__ void sort_indices(const Value* __restrict__ values, const Index* __restrict__ indices,
                             const i64* __restrict__ indptr, i64 capacity, Value* new_values, Index* new_indices) {
    extern __shared__ double memory[];
    const i64 begin = indptr[blockIdx.x];
    const int length = indptr[blockIdx.x + 1] - begin;
    const bool fits = length <= capacity;
    Value* own_values = fits ? reinterpret_cast<Value*>(memory) : new_values + begin;
    Index* own_indices = fits ? reinterpret_cast<Index*>(own_values + capacity) : new_indices + begin;
    for (int at = threadIdx.x; at < length; at += THREADS) own_values[at] = values[begin + at], own_indices[at] = indices[begin + at];
    __syncthreads();
    sort_in_block(length, [&](int i, int j) {
        const Index first = own_indices[i], second = own_indices[j];
        if (first <= second) return;
        const Value value = own_values[i];
        own_values[i] = own_values[j], own_values[j] = value, own_indices[i] = second, own_indices[j] = first;
    });
    for (int at = threadIdx.x; fits && at < length; at += THREADS)
        new_values[begin + at] = own_values[at], new_indices[begin + at] = own_indices[at];
}

// One thread, which takes the median of those `ascending` values that are above 0; or gives 0.
__global__ void median_of_positive(const double* __restrict__ ascending, i64 size, double* median) {
    if (thread_number()) return;
    const i64 first = first_where(0, size, [&](i64 at) { return ascending[at] > 0; });
    *median = first < size ? (ascending[(first + size - 1) / 2] + ascending[(first + size) / 2]) / 2 : 0;
}

// A warp per cell. `counts` gets a 0, and then how many values of chosen genes each cell stores.
template <typename Index>
__global__ void count_chosen(const Index* __restrict__ indices, const i64* __restrict__ indptr, i64 n_cells,
                             const int* __restrict__ gene_of, i64* __restrict__ counts) {
    const i64 cell = warp_number();
    if (cell >= n_cells) return;
    int count = 0;
#pragma unroll 4
    for (i64 at = indptr[cell] + lane(); at < indptr[cell + 1]; at += WARP) count += gene_of[indices[at]] >= 0;
    count = warp_sum(count);
    if (lane() == 0) counts[cell + 1] = count;
    if (thread_number() == 0) counts[0] = 0;
}

// A warp per cell. Without `gene_of` all genes are chosen, and the indices are not copied.
template <typename Value, typename Index, typename NewValue>
__global__ void extract(const Value* __restrict__ values, const Index* __restrict__ indices, const i64* __restrict__ indptr,
                        i64 n_cells, const int* __restrict__ gene_of, const float* __restrict__ factors,
                        NewValue* __restrict__ new_values, int* __restrict__ new_indices, const i64* __restrict__ new_indptr) {
    const i64 cell = warp_number();
    if (cell >= n_cells) return;
    for (i64 first = indptr[cell], end = indptr[cell + 1], to = new_indptr[cell]; first < end; first += WARP) {
        const i64 at = min(first + lane(), end - 1);
        const Value x = values[at];
        const int gene = first + lane() >= end ? -1 : gene_of ? gene_of[indices[at]] : 0;
        const unsigned chosen = __ballot_sync(ALL_LANES, gene >= 0);
        const i64 place = to + __popc(chosen & ((1u << lane()) - 1));
        if (gene >= 0) new_values[place] = factors ? NewValue(log1pf(float(x) * factors[cell])) : NewValue(x);
        if (gene >= 0 && gene_of) new_indices[place] = gene;
        to += __popc(chosen);
    }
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
