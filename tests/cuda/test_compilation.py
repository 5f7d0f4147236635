"""NVRTC compiles every instance of every kernel."""

import re
from importlib import import_module
from itertools import product
from pathlib import Path

import pytest

import gpurel
from tests.harness.nvrtc import compile_with_nvrtc, nvrtc_version

FOLDER = Path(gpurel.__file__).parent / "_kernels" / "cuda"


@pytest.mark.skipif(nvrtc_version() is None, reason="NVRTC is not installed")
@pytest.mark.parametrize("file", sorted(path.name for path in FOLDER.glob("*.cu")))
def test_every_instance_compiles(cupy, file):
    launch = import_module("gpurel._kernels.cuda.launch")
    module = import_module(f"gpurel._kernels.cuda.{Path(file).stem}")
    kernels = [value for value in vars(module).values() if isinstance(value, launch.Kernel)]
    assert {kernel.name for kernel in kernels} == set(re.findall(r"__global__ void (\w+)", (FOLDER / file).read_text()))

    programs = {}
    for kernel in kernels:
        for parameters in product(*kernel.domains):
            programs.setdefault(kernel.source(parameters), []).append(kernel.expression(parameters))
    for source, names in programs.items():
        for name, used in compile_with_nvrtc(source, names, launch.OPTIONS).items():
            dynamic = import_module("gpurel._kernels.cuda.sums").SHARED_BYTES
            if not name.startswith("add_sums"):
                dynamic = launch.THREADS // launch.WARP * 8 * gpurel._relevance.result.MAX_CUTOFF
            assert used.shared + dynamic <= 48 * 1024, name
