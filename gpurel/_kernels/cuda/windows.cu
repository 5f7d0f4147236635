// The regression's windows, step for step as in cpu/windows.py, which explains the steps.
//
// A block per tile and window. Its matrices lie in shared memory, and a thread has an entry. They are few and may be
// close to singular, so they are float64.

constexpr int MEMBERS = 16;

struct Square {
    double* entries;
    int size;
    __device__ double& operator()(int i, int j) const { return entries[i * size + j]; }
};

// Runs `work(i, j)` for all rows and columns, and waits for it.
template <typename Work>
__device__ __forceinline__ void for_entries(int n_rows, int n_columns, Work work) {
#pragma unroll 1
    for (int at = threadIdx.x; at < n_rows * n_columns; at += THREADS) work(at / n_columns, at % n_columns);
    __syncthreads();
}

template <typename Term>
__device__ __forceinline__ double sum_of(int count, Term term) {
    double sum = 0;
#pragma unroll 1
    for (int i = 0; i < count; ++i) sum += term(i);
    return sum;
}

__device__ double quadratic(const double* vector, Square matrix) {
    return sum_of(matrix.size, [&](int i) { return vector[i] * sum_of(matrix.size, [&](int j) { return matrix(i, j) * vector[j]; }); });
}

// By one thread. Jacobi's rotations leave the eigenvalues on the diagonal, and the eigenvectors in the columns of `axes`.
__device__ void diagonalise(Square matrix, Square axes, int size) {
    for (int sweep = 0; sweep < (size <= 2 ? 1 : 8); ++sweep)
        for (int p = 0; p < size; ++p)
            for (int q = 0; q < p; ++q) {
                if (fabs(matrix(p, q)) <= 1e-12 * fabs(matrix(p, p) + matrix(q, q))) continue;
                const double ratio = (matrix(q, q) - matrix(p, p)) / (2 * matrix(p, q));
                const double tangent = copysign(1.0, ratio) / (fabs(ratio) + sqrt(ratio * ratio + 1));
                const double cosine = 1 / sqrt(tangent * tangent + 1), sine = tangent * cosine;
                const auto rotate = [&](double& first, double& second) {
                    const double turned = cosine * first - sine * second;
                    second = sine * first + cosine * second, first = turned;
                };
#pragma unroll 1
                for (int i = 0; i < size; ++i) rotate(matrix(i, p), matrix(i, q)), rotate(axes(i, p), axes(i, q));
#pragma unroll 1
                for (int i = 0; i < size; ++i) rotate(matrix(p, i), matrix(q, i));
            }
}

// The grid is tiles × windows. The arguments after the tree's are those of `WindowPlan`, then those of `Windows`.
__global__ void lay_windows(const double* __restrict__ counts, const double* __restrict__ centres,
                            const double* __restrict__ covariances, i64 n_summed, i64 n_dims, i64 size,
                            const float* __restrict__ landmarks, const int* __restrict__ nodes, const i64* __restrict__ starts,
                            const i64* __restrict__ all_n_members, const double* __restrict__ edges,
                            const double* __restrict__ least_errors, const bool* __restrict__ is_rescaled,
                            const double* __restrict__ chi_squares, double spread_floor, double agreement, int* all_members,
                            float* all_terms, float* all_sweeps, float* all_inverses, float* all_limits) {
    extern __shared__ double memory[];
    __shared__ u64 nearest[MEMBERS];
    __shared__ int members[MEMBERS];
    __shared__ double biweights[MEMBERS], weights[MEMBERS], per_cell[MEMBERS], leverages[MEMBERS];
    const int n = size, thread = threadIdx.x, n_members = all_n_members[blockIdx.y];
    const Square spread{memory, n}, spread_of_squares{memory + n * n, n}, residual{memory + 2 * n * n, n};
    const Square axes{memory + 3 * n * n, n}, form = axes, work{memory + 4 * n * n, n}, offsets{memory + 5 * n * n, n};
    const i64 window = blockIdx.x * gridDim.y + blockIdx.y;
    float *terms = all_terms + window * MEMBERS * (2 + n), *sweeps = all_sweeps + window * (n - n_dims) * n;
    float *inverse = all_inverses + window * n_dims * n_dims, *limits = all_limits + window * (3 + n_dims);

    // The nearest nodes are those with the highest keys.
    const int* own_nodes = nodes + starts[blockIdx.y];
    if (thread < MEMBERS) nearest[thread] = 0;
    __syncthreads();
    for (int at = thread, n_nodes = starts[blockIdx.y + 1] - starts[blockIdx.y]; thread < WARP && at - thread < n_nodes; at += WARP) {
        float square = 0;
        for (int dim = 0; dim < n_dims && at < n_nodes; ++dim) {
            const float step = float(centres[own_nodes[at] * n_summed + dim]) - landmarks[dim * gridDim.x + blockIdx.x];
            square = __fadd_rn(square, __fmul_rn(step, step));
        }
        TopGenes{nearest, nullptr, nullptr, n_members}.offer(at < n_nodes ? ~(u64(__float_as_uint(square)) << 32 | at) : 0);
    }
    __syncthreads();
    for_entries(1, MEMBERS, [&](int, int member) {
        const double near = 1 - norm_of_key(~nearest[member]) / (norm_of_key(~nearest[n_members - 1]) * edges[blockIdx.y] + 1e-30);
        all_members[window * MEMBERS + member] = members[member] = member < n_members ? own_nodes[gene_of_key(nearest[member])] : 0;
        biweights[member] = member < n_members ? near * near : 0;
    });

    // Weigh the members.
    for_entries(1, MEMBERS, [&](int, int member) {
        per_cell[member] = biweights[member] / sum_of(MEMBERS, [&](int m) { return biweights[m] * counts[members[m]]; });
        weights[member] = per_cell[member] * counts[members[member]];
    });
    for_entries(1, n, [&](int, int i) {
        const double centre = sum_of(MEMBERS, [&](int m) { return weights[m] * centres[members[m] * n_summed + i]; });
        for (int m = 0; m < MEMBERS; ++m) offsets(m, i) = centres[members[m] * n_summed + i] - centre;
    });
    const auto product = [&](int m, int i, int j) {
        return covariances[(members[m] * n_summed + i) * n_summed + j] + offsets(m, i) * offsets(m, j);
    };
    for_entries(n, n, [&](int i, int j) {
        spread(i, j) = sum_of(MEMBERS, [&](int m) { return product(m, i, j) * weights[m]; });
        spread_of_squares(i, j) = sum_of(MEMBERS, [&](int m) { return product(m, i, j) * weights[m] * per_cell[m]; });
        residual(i, j) = axes(i, j) = i == j;
    });
    double widest = 0;
    bool in_one_layer = false;
    for (int dim = 0; dim < n_dims && thread == 0; ++dim) widest = fmax(widest, spread(dim, dim));
    for (int dim = 0; dim < n_dims && thread == 0; ++dim) in_one_layer |= is_rescaled[dim] && spread(dim, dim) < spread_floor * widest;

    // Take the covariates out one by one. `work` holds the factors meanwhile.
    for (int own = n_dims; own < n; ++own) {
        const auto is_later = [&](int i) { return i < n_dims || i > own; };
        for_entries(1, n, [&](int, int i) {
            const double scale = spread(own, own) > 1e-8 ? 1 / sqrt(spread(own, own)) : 0;
            sweeps[(own - n_dims) * n + i] = work(0, i) = i == own ? scale : is_later(i) ? spread(i, own) * scale : 0;
            residual(own, i) *= scale;
        });
        for_entries(n, n, [&](int i, int j) {
            if (is_later(i)) residual(i, j) -= work(0, i) * residual(own, j), spread(i, j) -= work(0, i) * work(0, own) * spread(own, j);
        });
    }

    // Invert the positions' part, with small eigenvalues raised.
    __shared__ double least_spread;
    if (thread == 0) {
        diagonalise(spread, axes, n_dims);
        least_spread = 1e-4 * widest + 1e-30;
        for (int dim = 0; dim < n_dims; ++dim) least_spread = fmax(least_spread, spread_floor * spread(dim, dim));
    }
    __syncthreads();
    for_entries(n_dims, n_dims, [&](int i, int j) {
        inverse[i * n_dims + j] = sum_of(n_dims, [&](int dim) { return axes(i, dim) * axes(j, dim) / fmax(spread(dim, dim), least_spread); });
    });
    for_entries(n_dims, n, [&](int i, int j) { work(i, j) = sum_of(n_dims, [&](int k) { return inverse[i * n_dims + k] * residual(k, j); }); });
    for_entries(n, n, [&](int i, int j) { form(i, j) = sum_of(n_dims, [&](int k) { return residual(k, i) * work(k, j); }); });

    if (thread >= WARP) return;
    const double spanned = fmax(1.0, sum_of(n_dims, [&](int dim) { return spread(dim, dim) / fmax(spread(dim, dim), least_spread); }));
    if (const int member = thread; member < MEMBERS) {
        float* term = terms + member * (2 + n);
        leverages[member] = per_cell[member] * weights[member] * sum_of(n * n, [&](int at) { return form.entries[at] * product(member, at / n, at % n); });
        term[0] = weights[member], term[1] = leverages[member] / spanned;
        for (int i = 0; i < n; ++i) term[2 + i] = weights[member] * offsets(member, i);
    }
    __syncwarp();
    if (thread) return;

    const double mean_leverage = sum_of(MEMBERS, [&](int m) { return per_cell[m] * weights[m]; });
    const double slope_leverage = sum_of(MEMBERS, [&](int m) { return leverages[m]; });
    const double by_covariates = sum_of(n - n_dims, [&](int i) { return quadratic(&residual(n_dims + i, 0), spread_of_squares); });
    const double unfitted = fmax(1 - mean_leverage - slope_leverage - by_covariates, 1e-9), freedom = unfitted / mean_leverage;
    for (int i = 0; i < 3 + n_dims; ++i) limits[i] = 0;
    if (freedom > 2) {
        const int whole = spanned;
        const double chi_square = chi_squares[whole - 1] + (spanned - whole) * (chi_squares[whole] - chi_squares[whole - 1]);
        const double critical = freedom * expm1(chi_square / (freedom + spanned / 2 - 1));
        const double total_variance = sum_of(n_dims, [&](int dim) {
            const double variance = quadratic(&work(dim, 0), spread_of_squares) / unfitted * critical / chi_square;
            limits[3 + dim] = fmin(least_errors[dim] * least_errors[dim] * variance, 1e30);
            return variance;
        });
        limits[0] = slope_leverage / spanned, limits[1] = critical / unfitted;
        limits[2] = fmin(agreement * agreement * total_variance, 1e30);
    }
    if (in_one_layer) limits[2] = 1e30;
}
