"""The few hot primitives, once for the CPU and once for CUDA, and the choice between them."""

import sys
from importlib import import_module
from typing import Literal, TypeAlias

from .._arrays import on_device
from .._checks import check_choice
from .interface import Backend

BackendName: TypeAlias = Literal["auto", "cpu", "gpu"]

__all__ = ["Backend", "BackendName", "backend_of", "select_backend", "why_no_gpu"]


def why_no_gpu() -> str | None:
    """What keeps the GPU backend from running, or None if nothing does."""
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        if error.name == "cupy":
            return "CuPy is not installed; gpurel's extras cuda12 and cuda13 bring it"
        return f"CuPy is installed but does not load: {error}"
    try:
        n_devices = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return f"CuPy finds no working NVIDIA driver or device: {error}"
    return None if n_devices else "CuPy finds no device"


def select_backend(name: BackendName) -> Backend:
    check_choice("backend", name, ("auto", "cpu", "gpu"))
    obstacle = "not wanted" if name == "cpu" else why_no_gpu()
    if obstacle and name == "gpu":
        raise RuntimeError(f'backend="gpu" cannot run: {obstacle}. Mend that, or pass backend="cpu".')
    if obstacle:
        from . import cpu

        return cpu
    from . import cuda

    return cuda


def backend_of(array: object) -> Backend:
    """The one that can read this array where it lies."""
    name = f"{__name__}.cuda" if on_device(array) else f"{__name__}.cpu"
    return sys.modules.get(name) or import_module(name)
