"""The GPU harness gives right answers, and catches each kind of fault that it is there to catch."""

import sys

import numpy as np
import pytest
import scipy.sparse

from tests.harness import CompileError, KernelError, emulated_gpu, launches, transfers
from tests.harness.compiler import build_kernel
from tests.harness.nvrtc import compile_with_nvrtc, nvrtc_version

needs_nvrtc = pytest.mark.skipif(not nvrtc_version(), reason="NVRTC is not installed")

ROW_SUMS = """
template <typename T, int WARPS>
__global__ void __launch_bounds__(256) row_sums(const T* __restrict__ x, int width, T* sums, int* n_positive) {
    __shared__ T partial[WARPS];
    T sum = 0;
    for (int start = 0; start < width; start += blockDim.x) {
        const int i = start + threadIdx.x;
        const T value = i < width ? x[blockIdx.x * width + i] : 0;
        const unsigned positive = __ballot_sync(~0u, value > 0);
        if (threadIdx.x % 32 == 0) atomicAdd(n_positive, __popc(positive));
        sum += value;
    }
    #pragma unroll
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < WARPS) atomicAdd(sums + blockIdx.x, partial[threadIdx.x]);
}
"""
MISTYPED = "template <typename T> __global__ void halve(T* x) { x[0] = x[0] >> 1; }"


@pytest.fixture
def cupy():
    with emulated_gpu() as module:
        yield module


def compiled(cupy, source, name, *options):
    return cupy.RawModule(code=source, options=("--std=c++17", *options), name_expressions=[name]).get_function(name)


def kernel(cupy, body, *options):
    source = f"template <typename T> __global__ void k(T* x, T* y, int n) {{\nconst int t = threadIdx.x;\n{body}\n}}"
    return compiled(cupy, source, "k<int>", *options)


def run(cupy, body, *options, n=0, blocks=1, shared_mem=0):
    """Run `body` in blocks of 64 threads, with x = 0, 1, ..., 63 and y = 0, and return y."""
    x, y = cupy.arange(64, dtype=np.int32), cupy.zeros(64, np.int32)
    kernel(cupy, body, *options)((blocks,), (64,), (x, y, np.int32(n)), shared_mem=shared_mem)
    return y.get()


@pytest.mark.parametrize(("c_type", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_reduction_with_shuffles_barriers_and_atomics(cupy, c_type, dtype):
    x = np.random.default_rng(0).integers(-9, 10, (50, 300)).astype(dtype)
    sums, n_positive = cupy.zeros(50, dtype), cupy.zeros(1, np.int32)
    name = f"row_sums<{c_type}, 4>"
    compiled(cupy, ROW_SUMS, name)((50,), (128,), (cupy.asarray(x), np.int32(300), sums, n_positive))
    np.testing.assert_array_equal(sums.get(), x.sum(axis=1))
    assert n_positive.item() == (x > 0).sum()
    assert launches == [name]


T = np.arange(64)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y[t] = __shfl_sync(~0u, t, 11, 8);", T // 8 * 8 + 3),
        ("y[t] = __shfl_up_sync(~0u, t, 2);", np.where(T % 32 >= 2, T - 2, T)),
        ("y[t] = __shfl_down_sync(~0u, t, 3, 16);", np.where(T % 16 < 13, T + 3, T)),
        ("y[t] = __shfl_xor_sync(~0u, t, 5);", T ^ 5),
        ("y[t] = __shfl_xor_sync(t % 32 < 16 ? 0xffffu : 0xffff0000u, t, 1);", T ^ 1),
        ("y[t] = __any_sync(~0u, t == 40);", T >= 32),
        ("y[t] = __syncthreads_or(t == 40);\ny[t] += 2 * __syncthreads_or(t == 64);", 1),
        (
            "if (t >= 40) return;\n__syncthreads();\ny[t] = __popc(__ballot_sync(~0u, 1));",
            [32] * 32 + [8] * 8 + [0] * 24,
        ),
        (
            "atomicMax(y, t); atomicOr(y + 1, t & 6); atomicMin(y + 2, -t); atomicCAS(y + 3, 0, 7);",
            [63, 6, -63, 7] + [0] * 60,
        ),
    ],
)
def test_warp_and_block_primitives(cupy, body, expected):
    np.testing.assert_array_equal(run(cupy, body), expected)


def test_views_aliases_null_pointers_macros_and_2d_grids(cupy):
    add = kernel(cupy, "const int i = blockIdx.y * gridDim.x + blockIdx.x; x[i] += STEP; if (y) y[i] += n;", "-DSTEP=3")
    x = cupy.zeros(9, np.int32)
    add((2, 3), (1,), (x[1:7], None, np.int32(0)))
    add((2, 3), (1,), (x[1:7], x[2:8], np.int32(10)))
    assert x.tolist() == [0, 6, 16, 16, 16, 16, 16, 10, 0]


@pytest.mark.parametrize(
    ("body", "good", "bad", "report"),
    [
        ("y[t] = x[t + n];", 0, 1, "heap-buffer-overflow"),
        ("y[t + n] = 1;", 0, -1, "heap-buffer-overflow"),
        ("__shared__ T a[64], b[64]; T* s = a; s[t + n] = b[t] = t; y[t] = s[t + n];", 0, 1, "global-buffer-overflow"),
        ("extern __shared__ T s[]; s[t + n] = t;", 0, 1, "use-after-poison"),
        ("T local[4] = {}; local[n] = t; y[t] = local[0];", 3, 4, "out of bounds"),
        ("y[t] = n * 65536;", 1, 65536, "signed integer overflow"),
        ("y[t] = reinterpret_cast<int4*>(x + n)->y;", 4, 1, "misaligned"),
        ("if (t < n) __syncthreads();\n__syncthreads();", 64, 9, "divergent barrier"),
        ("if (t < n) y[t] = __shfl_xor_sync(~0u, t, 1);\n__syncthreads();", 32, 9, "divergent warp"),
    ],
)
def test_faults_are_reported_with_their_line(cupy, body, good, bad, report):
    with pytest.raises(KernelError, match=report) as caught:
        run(cupy, body, n=bad, shared_mem=256)
    assert "kernel.cu:3" in str(caught.value)
    run(cupy, body, n=good, shared_mem=256)


def test_a_view_is_bounded_by_its_own_end(cupy):
    x = cupy.zeros(100, np.int32)
    with pytest.raises(KernelError, match="heap-buffer-overflow"):
        kernel(cupy, "y[t] = x[t + n];")((1,), (8,), (x[3:11], x[50:58], np.int32(1)))


@pytest.mark.parametrize(
    ("barrier", "source", "expected"),
    [
        ("__syncthreads()", "63 - t", 63 - T),
        ("__syncthreads()", "max(t - 1, 0)", np.maximum(T - 1, 0)),
        ("__syncwarp()", "t ^ 1", T ^ 1),
    ],
)
def test_a_missing_barrier_gives_wrong_answers(cupy, barrier, source, expected):
    body = f"__shared__ T s[64]; s[t] = x[t]; if (n) {barrier}; y[t] = s[{source}];"
    np.testing.assert_array_equal(run(cupy, body, n=1), expected)
    assert (run(cupy, body, n=0) != expected).any()


@pytest.mark.parametrize("declaration", ["__shared__ float s[64];", "extern __shared__ __align__(16) float s[];"])
def test_shared_memory_is_poisoned_for_every_block(cupy, declaration):
    y = run(cupy, f"{declaration} atomicAdd(y + t, isnan(s[t])); s[t] = 0;", blocks=3, shared_mem=256)
    np.testing.assert_array_equal(y, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: (x, x), "3 arguments"),
        (lambda x: (x, x, 1), "must be int32, not int64"),
        (lambda x: (x, x, np.float32(1)), "must be int32, not float32"),
        (lambda x: (x, x, x[0]), "must be a scalar"),
        (lambda x: (x.astype(np.int64), x, np.int32(1)), "must be int32, not int64"),
        (lambda x: (x.get(), x, np.int32(1)), "must be a device array"),
        (lambda x: (x[::2], x, np.int32(1)), "contiguous"),
    ],
)
def test_arguments_are_checked_against_the_signature(cupy, arguments, message):
    with pytest.raises(TypeError, match=message):
        kernel(cupy, "")((1,), (1,), arguments(cupy.zeros(4, np.int32)))


@pytest.mark.parametrize(
    ("grid", "block", "shared_mem", "message"),
    [
        ((0,), (1,), 0, "grid"),
        ((1, 65536), (1,), 0, "grid"),
        ((1,), (1025,), 0, "block"),
        ((1,), (64, 32), 0, "block"),
        ((1,), (1,), 48 * 1024 + 1, "shared memory"),
        ((1,), (1,), 48 * 1024, "shared memory"),  # too much only with the static array
    ],
)
def test_launch_limits(cupy, grid, block, shared_mem, message):
    with pytest.raises(KernelError, match=message):
        kernel(cupy, "__shared__ T s[8]; s[t] = n;")(grid, block, (None, None, np.int32(0)), shared_mem=shared_mem)


def test_a_type_error_in_a_template_does_not_compile(cupy):
    compiled(cupy, MISTYPED, "halve<int>")
    with pytest.raises(CompileError, match="NVRTC" if nvrtc_version() else "g[+][+]"):
        compiled(cupy, MISTYPED, "halve<float>")
    with pytest.raises(CompileError, match="invalid operands"):
        build_kernel(MISTYPED, "halve<float>", ())


@needs_nvrtc
def test_nvrtc_reports_each_kernel():
    source = (
        ROW_SUMS + "__global__ void local(int* x) { int a[99]; for (int i = 0; i < 99; ++i) a[x[i]] = i; *x = a[*x]; }"
    )
    found = compile_with_nvrtc(source, ["row_sums<float, 4>", "row_sums<double, 8>", "local"], ["--std=c++17"])
    assert [kernel.shared for kernel in found.values()] == [16, 64, 0]
    assert [kernel.stack >= 99 * 4 for kernel in found.values()] == [False, False, True]
    assert all(kernel.registers > 0 and kernel.spills == 0 for kernel in found.values())


@pytest.mark.parametrize(
    "misuse",
    [
        lambda cupy, device, host: device + host,
        lambda cupy, device, host: host * device,
        lambda cupy, device, host: host @ device,
        lambda cupy, device, host: host.__iadd__(device),
        lambda cupy, device, host: device + [1, 2, 3],  # noqa: RUF005
        lambda cupy, device, host: np.asarray(device),
        lambda cupy, device, host: host[device],
        lambda cupy, device, host: device.__setitem__(slice(None), host),
        lambda cupy, device, host: cupy.sum(host),
        lambda cupy, device, host: cupy.where(device > 0, device, host),
        lambda cupy, device, host: cupy.concatenate([device, host]),
        lambda cupy, device, host: cupy.asarray([device[0], 1]),
        lambda cupy, device, host: cupy.zeros(device.max()),
        lambda cupy, device, host: range(device.max()),
        lambda cupy, device, host: cupy.lexsort((device, device)),
        lambda cupy, device, host: cupy.divide(device, 2, where=device > 0),
        lambda cupy, device, host: device.max(initial=0),
    ],
)
def test_what_cupy_refuses_is_refused(cupy, misuse):
    with pytest.raises(TypeError):
        misuse(cupy, cupy.arange(3), np.arange(3))


def test_what_cupy_lacks_is_missing(cupy):
    assert not any(hasattr(cupy, name) for name in ("errstate", "insert", "nanquantile"))
    with pytest.raises(NotImplementedError):
        cupy.maximum.accumulate(cupy.arange(3))


@pytest.mark.parametrize(
    "compute",
    [
        lambda xp, x: np.float32(2) * x - x.mean(axis=0),
        lambda xp, x: np.float32(0.5) < x,
        lambda xp, x: x[np.array([2, 0])][:, [1]],
        lambda xp, x: x[1, 2],
        lambda xp, x: np.sqrt(x).sum(),
        lambda xp, x: np.concatenate([x, x]).reshape(2, -1),
        lambda xp, x: xp.count_nonzero(x > 0.5),
        lambda xp, x: xp.take_along_axis(x, xp.argsort(-x, axis=1, kind="stable"), axis=1),
        lambda xp, x: xp.linalg.eigh(xp.einsum("ij,ik->jk", x, x))[0],
        lambda xp, x: xp.abs(xp.fft.rfft(x.T @ x, axis=0)),
        lambda xp, x: xp.bincount(xp.searchsorted(xp.sort(x[0]), x[1]), weights=x[2], minlength=5),
        lambda xp, x: xp.matmul(x, x.T, out=xp.empty((4, 4))).view(np.int64).astype(np.float32).clip(0, 1),
        lambda xp, x: xp.asarray([x.min(), x.max()]),
    ],
)
def test_results_equal_numpy_and_stay_on_the_device(cupy, compute):
    x = np.random.default_rng(0).random((4, 3))
    result = compute(cupy, cupy.asarray(x))
    assert isinstance(result, cupy.ndarray)
    assert transfers.to_host == 0
    np.testing.assert_allclose(result.get(), compute(np, x), strict=True)


def test_copies_are_counted_and_share_nothing(cupy):
    host = np.zeros(10, np.float32)
    device = cupy.asarray(host)
    assert cupy.asarray(device) is device
    device += 1
    cupy.asnumpy(device[:5])[:] = 7
    assert float(device.sum()) == 10
    assert not host.any()
    assert (transfers.to_device, transfers.to_host) == (40, 24)


def test_empty_arrays_are_poisoned(cupy):
    assert (cupy.empty((2, 3), np.float32) > 1e30).all()
    assert (cupy.empty_like(cupy.zeros(3, np.int32)) > 1e9).all()


def test_sparse_matrices(cupy):
    from cupyx.scipy import sparse

    dense = np.array([[0, 1, 0], [2, 0, 3.0]])
    x = sparse.csr_matrix(scipy.sparse.csr_matrix(dense))
    assert sparse.issparse(x)
    assert not scipy.sparse.issparse(x)
    assert (type(x).__module__, x.nnz, x.T.format, x.indptr.tolist()) == ("cupyx.scipy.sparse", 3, "csc", [0, 1, 3])
    np.testing.assert_array_equal(x[1:][:, cupy.asarray([2, 0])].toarray().get(), [[3, 2]])
    np.testing.assert_array_equal((cupy.ones(2) @ x.tocsc().astype(np.float32)).get(), dense.sum(axis=0))
    twice = sparse.csr_matrix((cupy.ones(2), cupy.asarray([1, 1]), cupy.asarray([0, 2])), shape=(1, 2))
    assert not twice.has_canonical_format
    twice.sum_duplicates()
    assert twice.get().data.tolist() == [2]
    with pytest.raises(TypeError, match="host"):
        x @ np.ones(3)
    with pytest.raises(ValueError, match="float32"):
        x.astype(np.int32)


def test_the_modules_come_and_go():
    before = sys.modules.get("cupy")
    with emulated_gpu() as first:
        import cupy.cuda.runtime

        assert cupy is first
        assert cupy.cuda.runtime.getDeviceCount() == 1
    assert sys.modules.get("cupy") is before
    with emulated_gpu() as second:
        assert second is first
