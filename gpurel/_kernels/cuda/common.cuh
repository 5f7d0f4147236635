// Precedes every kernel. NVRTC has no standard headers. Offsets are 64-bit throughout.

using i64 = long long;
using u64 = unsigned long long;

constexpr int THREADS = 128;
constexpr int WARP = 32, WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ __forceinline__ float infinity() { return __uint_as_float(0x7f800000u); }
__device__ __forceinline__ float not_a_number() { return __uint_as_float(0x7fc00000u); }

__device__ __forceinline__ i64 thread_number() { return i64(blockIdx.x) * THREADS + threadIdx.x; }
__device__ __forceinline__ i64 warp_number() { return thread_number() / WARP; }
__device__ __forceinline__ int lane() { return threadIdx.x % WARP; }

// Every lane gets the sum over the warp.
template <typename Number>
__device__ __forceinline__ Number warp_sum(Number value) {
    for (int gap = WARP / 2; gap; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
    return value;
}

// Where a block has GENES genes, its threads share the rows of a table in stripes. A row is then one sector of memory.
constexpr int GENES = 8, STRIPES = THREADS / GENES;

// Each of a gene's threads gets the sum over all of them.
template <typename Number>
__device__ Number sum_stripes(Number value) {
    __shared__ Number parts[THREADS];
    parts[threadIdx.x] = value;
    __syncthreads();
    Number sum = 0;
    for (int at = threadIdx.x % GENES; at < THREADS; at += GENES) sum += parts[at];
    __syncthreads();
    return sum;
}

// Sorts by all threads of a block, which must have seen the items. `order(i, j)`, for i < j, puts two of them in order.
// This is Batcher's bitonic network with every comparison pointing one way, so that any count works.
template <typename Order>
__device__ __forceinline__ void sort_in_block(int count, Order order) {
    for (int run = 1; run < count; run *= 2)
        for (int gap = run; gap; gap /= 2) {
            for (int pair = threadIdx.x;; pair += THREADS) {
                const int i = 2 * pair - (pair & (gap - 1)), j = gap == run ? i ^ (2 * run - 1) : i + gap;
                if (i >= count) break;
                if (j < count) order(i, j);
            }
            __syncthreads();
        }
}

// The first number from `begin` on for which `holds` is true, as it is for all after it; or `end`.
template <typename Test>
__device__ __forceinline__ i64 first_where(i64 begin, i64 end, Test holds) {
    while (begin < end) {
        const i64 middle = (begin + end) / 2;
        if (holds(middle)) end = middle;
        else begin = middle + 1;
    }
    return begin;
}

// The first offset in a row whose gene is at least `gene`. A dense row has no indices, and holds every gene.
template <typename Index>
__device__ __forceinline__ i64 find_gene(const Index* indices, i64 begin, i64 end, i64 gene) {
    return indices ? first_where(begin, end, [&](i64 at) { return indices[at] >= gene; }) : begin + gene;
}
