"""The stand-in modules, built once so that their classes are the same in every test."""

from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import numpy as np
import scipy.special

from . import device, sparse
from .api import offered
from .arrays import ndarray, poisoned
from .build import CompileError
from .functions import asnumpy, functions_of
from .kernels import RawModule

MODULES = {}


def _add(name, contents):
    module = MODULES[name] = module_from_spec(ModuleSpec(name, loader=None, is_package=True))
    vars(module).update(contents)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(MODULES[parent], child, module)


def _get_array_module(*args):
    return MODULES["cupy"] if any(isinstance(arg, ndarray | sparse.spmatrix) for arg in args) else np


def _empty_pinned(shape, dtype=float, order="C"):
    return poisoned(np.empty(shape, dtype, order))


_add(
    "cupy",
    {
        **functions_of("cupy", np),
        "__version__": offered("version"),
        "RawModule": RawModule,
        "asnumpy": asnumpy,
        "get_array_module": _get_array_module,
        "get_default_memory_pool": lambda: device.DEFAULT_POOL,
        "is_available": device.CUDA["is_available"],
    },
)
_add("cupy.linalg", functions_of("cupy.linalg", np.linalg))
_add("cupy.fft", functions_of("cupy.fft", np.fft))
_add("cupy.cuda", device.CUDA)
_add("cupy.cuda.runtime", device.RUNTIME)
_add("cupy.cuda.memory", {"OutOfMemoryError": device.OutOfMemoryError})
_add("cupy.cuda.compiler", {"CompileException": CompileError})
_add("cupyx", {"empty_pinned": _empty_pinned})
_add("cupyx.scipy", {})
_add("cupyx.scipy.sparse", sparse.CONTENTS)
_add("cupyx.scipy.special", functions_of("cupyx.scipy.special", scipy.special))
