// Ranking a cell's genes.

// Keys order by norm, then by the lower gene. 0 is an empty place, and reads as the gene -1 with the norm 0.
__device__ __forceinline__ u64 rank_key(float norm, int gene) {
    return norm > 0 ? u64(__float_as_uint(norm)) << 32 | ~unsigned(gene) : 0;
}

__device__ __forceinline__ int gene_of_key(u64 key) { return int(~unsigned(key)); }
__device__ __forceinline__ float norm_of_key(u64 key) { return __uint_as_float(unsigned(key >> 32)); }

// One dimension's part of Eq. 3; none where it is undefined.
__device__ __forceinline__ float add_square(float total, float derivative, float weight) {
    const float weighted = derivative * weight;
    return isnan(weighted) ? total : fmaf(weighted, weighted, total);
}

// One cell's best genes, kept by one warp in shared memory. All lanes make every call together.
struct TopGenes {
    u64* keys;
    int* genes;
    float* norms;
    int cutoff;

    __device__ void load() {
        for (int at = lane(); at < cutoff; at += WARP) keys[at] = rank_key(norms[at], genes[at]);
        __syncwarp();
    }

    // Each lane offers a key.
    __device__ void offer(u64 key) {
        while (const unsigned lanes = __ballot_sync(ALL_LANES, key > keys[cutoff - 1])) {
            const u64 chosen = __shfl_sync(ALL_LANES, key, __ffs(lanes) - 1);
            if (key == chosen) key = 0;
            insert(chosen);
        }
    }

    __device__ void insert(u64 key) {
#pragma unroll 1
        for (int first = (cutoff - 1) / WARP * WARP; first >= 0; first -= WARP) {
            const int at = first + lane();
            const bool shifts = at < cutoff && keys[at] < key;
            const u64 above = shifts && at > 0 ? keys[at - 1] : key;
            __syncwarp();
            if (shifts) keys[at] = above < key ? above : key;
            __syncwarp();
        }
    }

    __device__ void save() const {
        for (int at = lane(); at < cutoff; at += WARP) genes[at] = gene_of_key(keys[at]), norms[at] = norm_of_key(keys[at]);
    }
};
