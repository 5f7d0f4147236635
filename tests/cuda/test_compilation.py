"""NVRTC compiles every kernel, with each of the values that it lists for its parameters."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import gpurel
from gpurel._relevance.result import MAX_CUTOFF
from tests.harness.nvrtc import compile_with_nvrtc, nvrtc_version

FOLDER = Path(gpurel.__file__).parent / "_kernels" / "cuda"


def instances(domains):
    """All first values; the last ones, which need most memory; and each of the others once."""
    longest = max(map(len, domains), default=1)
    return {tuple(domain[i % len(domain)] for domain in domains) for i in range(-1, longest)}


def most_dynamic_bytes(kernel):
    keys = 8 * MAX_CUTOFF
    sorting = import_module("gpurel._kernels.cuda.reading").SORTING_BYTES
    return {"sort_indices": sorting, "rank_dense": 4 * keys, "rank_sparse_medians": keys}.get(kernel, 0)


@pytest.mark.skipif(nvrtc_version() is None, reason="NVRTC is not installed")
@pytest.mark.parametrize("file", sorted(path.name for path in FOLDER.glob("*.cu")))
def test_every_instance_compiles(cupy, file):
    launch = import_module("gpurel._kernels.cuda.launch")
    module = import_module(f"gpurel._kernels.cuda.{Path(file).stem}")
    kernels = [value for value in vars(module).values() if isinstance(value, launch.Kernel)]
    assert {kernel.name for kernel in kernels} == set(
        re.findall(r"__global__[^;{]*? void (\w+)", (FOLDER / file).read_text())
    )

    programs = {}
    for kernel in kernels:
        for parameters in instances(kernel.domains):
            programs.setdefault(kernel.source(parameters), []).append(kernel.expression(parameters))
    for source, names in programs.items():
        for name, used in compile_with_nvrtc(source, names, launch.OPTIONS).items():
            assert used.shared + most_dynamic_bytes(name.partition("<")[0]) <= 48 * 1024, name


DEFAULT_INSTANCES = {
    "reading.cu": ["scan<float, int>"],
    "landmarks.cu": ["nearest_landmarks<3>"],
    "sums.cu": ["add_moments", "add_sums<float, int, float, 1, 4>", "add_sums<float, long long, float, 1, 4>"],
    "windows.cu": ["lay_windows"],
    "slopes.cu": ["build_pyramid<float>", "summarise<float, 2>", "fit_slopes<float, 2, 1>"],
    "ranks.cu": ["list_slopes", "rank_blends<2, 10>"],
}


@pytest.mark.skipif(nvrtc_version() is None, reason="NVRTC is not installed")
@pytest.mark.parametrize(("file", "names"), DEFAULT_INSTANCES.items())
def test_the_default_s_kernels_keep_their_arrays_in_registers(cupy, file, names):
    launch = import_module("gpurel._kernels.cuda.launch")
    source = getattr(import_module(f"gpurel._kernels.cuda.{Path(file).stem}"), f"_{names[0].partition('<')[0]}").source(
        ()
    )
    for name, used in compile_with_nvrtc(source, names, launch.OPTIONS).items():
        assert used.spills == used.stack == 0, name
