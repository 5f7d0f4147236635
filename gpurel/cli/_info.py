"""`gpurel info`."""

import platform
from argparse import Namespace
from importlib.metadata import distributions

import numba

from .. import __version__
from .._kernels import select_backend, why_no_gpu

_PACKAGES = ("numpy", "scipy", "numba", "anndata", "scanpy", "cupy", "cuml", "dask")


def info(_: Namespace) -> None:
    obstacle = why_no_gpu()
    print(f"gpurel {__version__}, Python {platform.python_version()}")
    print(f"backend   {'gpu, because CuPy has a device' if obstacle is None else f'cpu, because {obstacle}'}")
    print(f"cpu       {platform.machine()}, {numba.get_num_threads()} threads (NUMBA_NUM_THREADS sets them)")
    if obstacle is None:
        print(f"gpu       {describe_gpu()}")
    found = {
        f"{package.name} {package.version}" for package in distributions() if package.name.split("-")[0] in _PACKAGES
    }
    print(f"packages  {', '.join(sorted(found))}")


def describe_gpu() -> str:
    cuda = select_backend("gpu").xp.cuda
    device = cuda.Device()
    name = cuda.runtime.getDeviceProperties(device.id)["name"].decode()
    free, total = (size / 2**30 for size in device.mem_info)
    major, minor = divmod(cuda.runtime.runtimeGetVersion() // 10, 100)
    return f"{name}, {free:.1f} of {total:.1f} GiB free, CUDA {major}.{minor}"
