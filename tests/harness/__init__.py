"""Run CUDA sources and their CuPy launch code on the CPU, strictly enough to catch what a GPU would punish.

This checks logic, bounds and synchronisation. It says nothing about speed, and sees one thread order a launch.
"""

import shutil
import sys
from contextlib import contextmanager

import pytest

from .arrays import transfers
from .build import CompileError
from .device import costs
from .kernels import launches
from .modules import MODULES
from .worker import KernelError

__all__ = ["CompileError", "KernelError", "costs", "emulated_gpu", "launches", "transfers"]


@contextmanager
def emulated_gpu():
    """Make ``import cupy`` and ``import cupyx`` give the stand-ins, with `transfers`, `costs` and `launches` at zero.

    Yields the stand-in ``cupy``. Skips the calling test where kernels cannot be built.
    """
    if sys.platform != "linux" or shutil.which("g++") is None:
        pytest.skip("emulating a GPU needs Linux and g++")
    displaced = _remove_cupy()
    sys.modules.update(MODULES)
    transfers.reset()
    costs.reset()
    launches.clear()
    try:
        yield MODULES["cupy"]
    finally:
        _remove_cupy()
        sys.modules.update(displaced)


def _remove_cupy():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in ("cupy", "cupyx")}
