"""The stand-in for ``cupy.RawModule``: checks each launch, then hands it to the worker."""

import ctypes
import math
import operator
from dataclasses import dataclass

import numpy as np

from .arrays import ndarray
from .compiler import build_kernel
from .device import queue_work
from .nvrtc import compile_with_nvrtc, nvrtc_version
from .worker import KernelError, Worker

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED = 48 * 1024
PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}  # how CuPy passes them

launches = []
"""The name of each kernel launched. Its length seeds the thread order: launches differ, but a test repeats."""

_worker = Worker()


class RawModule:
    """Compiles a kernel instance when it is first asked for: with NVRTC where installed, and with g++."""

    def __init__(self, *, code, options=(), backend="nvrtc", name_expressions=None):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self.code, self.options, self.backend = code, options, backend
        self.name_expressions = tuple(name_expressions or ())
        self._kernels = {}

    def compile(self):
        for name in self.name_expressions:
            self.get_function(name)

    def get_function(self, name):
        if name not in self._kernels:
            if name not in self.name_expressions and 'extern "C"' not in self.code:
                raise KernelError(f"{name} is not among the name expressions {self.name_expressions}")
            if nvrtc_version():
                compile_with_nvrtc(self.code, [name], self.options)
            self._kernels[name] = RawKernel(name, build_kernel(self.code, name, self.options))
        return self._kernels[name]


@dataclass
class _Buffer:
    """A stretch of device memory that one argument covers, or several that overlap."""

    start: int
    stop: int
    misalignment: int
    written: bool

    @property
    def memory(self):
        return (ctypes.c_char * (self.stop - self.start)).from_address(self.start)


class RawKernel:
    """One kernel instance, called as CuPy's is."""

    def __init__(self, name, library):
        self.name, self._library = name, library
        self._parameters = _worker.describe(name, library)

    def __call__(self, grid, block, args, *, shared_mem=0, stream=None):
        grid, block = self._shape("grid", grid, MAX_GRID), self._shape("block", block, MAX_BLOCK)
        if math.prod(block) > MAX_THREADS:
            raise KernelError(f"{self.name}: block {block} has over {MAX_THREADS} threads")
        if not 0 <= operator.index(shared_mem) <= MAX_SHARED:
            raise KernelError(f"{self.name}: {shared_mem} bytes of shared memory are over the limit of {MAX_SHARED}")
        if not isinstance(args, tuple) or len(args) != len(self._parameters):
            raise TypeError(f"{self.name} takes a tuple of {len(self._parameters)} arguments, not {len(args)}")
        values = [self._checked(position, arg) for position, arg in enumerate(args)]
        buffers, arguments = _lay_out(values, [code[0] == "w" for code in self._parameters])
        launches.append(self.name)
        queue_work()
        _worker.launch(
            self.name,
            self._library,
            grid=grid,
            block=block,
            shared_mem=shared_mem,
            seed=len(launches),
            buffers=buffers,
            arguments=arguments,
        )

    def _shape(self, what, shape, limits):
        if not isinstance(shape, tuple) or not 1 <= len(shape) <= 3:
            raise TypeError(f"{self.name}: {what} must be a tuple of one to three integers, not {shape!r}")
        shape = tuple(map(operator.index, (*shape, 1, 1)[:3]))
        if not all(1 <= size <= limit for size, limit in zip(shape, limits, strict=True)):
            raise KernelError(f"{self.name}: {what} {shape} is not between (1, 1, 1) and {limits}")
        return shape

    def _checked(self, position, arg):
        """Return the argument as a NumPy array or scalar. CuPy checks none of this, and passes the raw bytes."""
        code = self._parameters[position]
        where = f"argument {position} of {self.name}"
        if code[0] == "v":
            value = PYTHON_SCALARS[type(arg)](arg) if type(arg) in PYTHON_SCALARS else arg
            if not isinstance(value, np.generic):
                raise TypeError(f"{where} must be a scalar, not {type(arg)}")
        elif arg is None:
            return np.uint64(0)
        elif not isinstance(arg, ndarray):
            raise TypeError(f"{where} must be a device array or None, not {type(arg)}")
        elif not arg.flags.c_contiguous:
            raise TypeError(f"{where} is not C-contiguous")
        else:
            value = arg._host
        is_untyped_pointer = code in ("rV0", "wV0")
        if not is_untyped_pointer and value.dtype != np.dtype(code[1:]):
            raise TypeError(f"{where} must be {np.dtype(code[1:])}, not {value.dtype}")
        return value if value.size else np.uint64(0)  # CuPy gives an empty array the null pointer.


def _lay_out(values, written):
    """Return the buffers to send, and each argument as (buffer from 1, offset) or as (0, its bits)."""
    buffers, arguments, arrays = [], {}, []
    for position, value in enumerate(values):
        if isinstance(value, np.ndarray):
            arrays.append((value.ctypes.data, position))
        else:
            arguments[position] = (0, int.from_bytes(value.tobytes(), "little"))
    for start, position in sorted(arrays):
        if not buffers or start >= buffers[-1].stop:
            buffers.append(_Buffer(start, start, _misalignment(values[position]), written=False))
        buffer = buffers[-1]
        buffer.stop = max(buffer.stop, start + values[position].nbytes)
        buffer.written |= written[position]
        arguments[position] = (len(buffers), start - buffer.start)
    return buffers, [arguments[position] for position in range(len(values))]


def _misalignment(array):
    """Device allocations are aligned for any vector load; a view is off by its offset into one."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return (array.ctypes.data - owner.ctypes.data) % 16
