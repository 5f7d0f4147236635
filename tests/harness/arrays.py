"""The stand-in for ``cupy.ndarray``, and the rules by which NumPy's functions act on it."""

import operator
import sys
from dataclasses import dataclass

import numpy as np

from .api import ATTRIBUTE, offered
from .device import Device, get_current_stream, queue_work

SCALARS = (bool, int, float, complex, np.generic)
# Parameters that CuPy wants as device arrays, where NumPy would also take a list.
ARRAY_PARAMETERS = {"a", "b", "x", "y", "v", "ary", "arr", "array", "keys", "condition", "weights", "a_min", "a_max"}
# Parameters that it wants as host integers: a device scalar has no __index__.
SIZE_PARAMETERS = {"shape", "*shape", "newshape", "axis", "kth"}
WITHOUT_WORK = {"empty", "empty_like", "view", "transpose", "swapaxes", "shape", "ndim"}
COPYING_IF_NEEDED = {"reshape", "ravel", "astype", "asarray", "ascontiguousarray"}
# CuPy waits for the device in these, to learn the size of the result.
WAITING = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount", "compress", "extract", "setdiff1d"}


@dataclass
class Transfers:
    """Bytes copied so far in each direction. Reading a device scalar counts too."""

    to_host: int = 0
    to_device: int = 0

    def reset(self):
        self.to_host = self.to_device = 0


transfers = Transfers()


@dataclass
class _MemoryPointer:
    owner: np.ndarray
    offset: int = 0
    ptr = property(lambda self: self.owner.ctypes.data + self.offset)

    def __add__(self, offset):
        return _MemoryPointer(self.owner, self.offset + offset)


class ndarray:
    """An array on the emulated device. It holds a NumPy array, but will not mix with one."""

    __module__ = "cupy"
    __slots__ = ("__weakref__", "_host")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, *, order="C"):
        if memptr is None:
            self._host = poisoned(np.empty(shape, dtype, order))
        else:
            self._host = np.ndarray(shape, dtype, memptr.owner, memptr.offset, order=order)

    device = property(lambda self: Device())
    base = property(lambda self: wrap(self._host.base))
    data = property(lambda self: _MemoryPointer(self._host))

    @property
    def flags(self):
        return _Flags(self._host.flags.c_contiguous, self._host.flags.f_contiguous, self._host.flags.owndata)

    def get(self, stream=None, order="C", out=None, blocking=True):
        transfers.to_host += self.nbytes
        if blocking:
            get_current_stream().synchronize()
        if out is None:
            return self._host.copy(order)
        self._check_twin(out)
        out[...] = self._host
        return out

    def set(self, arr, stream=None):
        self._check_twin(arr)
        if not (self.flags.c_contiguous or self.flags.f_contiguous):
            raise RuntimeError("Cannot set to non-contiguous array")
        transfers.to_device += self.nbytes
        self._host[...] = arr

    def _check_twin(self, host):
        if not isinstance(host, np.ndarray) or host.dtype != self.dtype:
            raise TypeError(f"expected a numpy.ndarray of {self.dtype}")
        if host.shape != self.shape:
            raise ValueError(f"Shape mismatch: {host.shape} and {self.shape}")

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    # As with CuPy, NumPy's own functions pass device arrays on to their namesakes.
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        namesake = getattr(sys.modules.get("cupy"), ufunc.__name__, None)
        if namesake is None:
            return NotImplemented
        inputs = [x[()] if isinstance(x, np.ndarray) and x.ndim == 0 else x for x in inputs]
        return getattr(namesake, method)(*inputs, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        namesake = getattr(sys.modules.get(function.__module__.replace("numpy", "cupy")), function.__name__, None)
        return NotImplemented if namesake in (None, function) else namesake(*args, **kwargs)

    def __getitem__(self, key):
        result = self._host[unwrap_index(key)]
        if _gathers(key):
            queue_work()
        # What CuPy gathers is C-contiguous; NumPy's layout depends on the index.
        return wrap(result if np.may_share_memory(result, self._host) else np.asarray(result, order="C"))

    def __setitem__(self, key, value):
        queue_work()
        with np.errstate(all="ignore"):
            self._host[unwrap_index(key)] = operand(value)

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __copy__(self):
        return self.copy()

    def __repr__(self):
        return repr(self._host)

    def __format__(self, spec):
        return format(self.get(), spec)


@dataclass(frozen=True)
class _Flags:
    c_contiguous: bool
    f_contiguous: bool
    owndata: bool

    def __getitem__(self, name):
        return getattr(self, name.lower())


def poisoned(host):
    """Fill with huge values. NaN or -1 would pass for a result that the kernels do write."""
    host[...] = True if host.dtype == bool else np.frombuffer(b"\x7f" * host.itemsize, host.dtype)[0]
    return host


def wrap(result):
    """Put what NumPy returned on the device, without a copy."""
    if isinstance(result, np.ndarray | np.generic):
        if result.dtype.kind not in "biufc" or result.dtype in (np.longdouble, np.clongdouble):
            raise ValueError(f"Unsupported dtype {result.dtype}")
        array = object.__new__(ndarray)
        array._host = np.asarray(result)
        return array
    if isinstance(result, list | tuple):
        return (list if isinstance(result, list) else tuple)(map(wrap, result))
    return result


def unwrap(value):
    """Replace device arrays, also inside sequences, by what they hold. Refuse host arrays."""
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(unwrap, value))
    if hasattr(value, "__array__") and not isinstance(value, np.generic | type):
        raise TypeError(f"Unsupported type {type(value)}: a host array cannot mix with device arrays")
    return value


def operand(value):
    """Unwrap what has to be a device array or a scalar."""
    if value is None or isinstance(value, (ndarray, *SCALARS)):
        return unwrap(value)
    raise TypeError(f"Unsupported type {type(value)}: expected a device array or a scalar")


def _gathers(key):
    return any(isinstance(part, ndarray | np.ndarray | list) for part in (key if isinstance(key, tuple) else [key]))


def unwrap_index(key):
    """Unwrap an index, whose arrays may be on either side."""
    if isinstance(key, tuple):
        return tuple(map(unwrap_index, key))
    if isinstance(key, slice):
        return slice(*(int(end) if isinstance(end, ndarray) else end for end in (key.start, key.stop, key.step)))
    if isinstance(key, np.ndarray):
        transfers.to_device += key.nbytes
    if isinstance(key, ndarray) and key.dtype == bool:
        get_current_stream().synchronize()  # CuPy counts a mask first.
    return key._host if isinstance(key, ndarray) else key


def _lies_in(result, arrays):
    return any(isinstance(array, ndarray) and np.may_share_memory(result, array._host) for array in arrays)


def run(function, args, kwargs, originals=()):
    """Call NumPy without floating-point warnings, as on a GPU. An array that it hands back keeps its identity."""
    with np.errstate(all="ignore"):
        result = function(*args, **kwargs)
    name = getattr(function, "__name__", "")
    if name not in WITHOUT_WORK and not (name in COPYING_IF_NEEDED and _lies_in(result, originals)):
        queue_work()
    if name in WAITING:
        get_current_stream().synchronize()
    for original in originals:
        if isinstance(original, ndarray) and original._host is result:
            return original
    return wrap(result)


def lift(function, name, parameters):
    """Make a NumPy function act on device arrays, with only the parameters that CuPy's namesake has."""
    names = parameters.split()
    starred = next((i for i, parameter in enumerate(names) if parameter.startswith("*")), len(names))
    is_variadic = starred < len(names) and names[starred] != "*"

    def convert(parameter, value):
        if parameter in SIZE_PARAMETERS:
            return value
        return operand(value) if parameter in ARRAY_PARAMETERS else unwrap(value)

    def lifted(*args, **kwargs):
        if len(args) > starred and not is_variadic:
            raise TypeError(f"CuPy's {name}() takes at most {starred} positional arguments")
        if "**kwargs" not in names and (unknown := kwargs.keys() - names):
            raise TypeError(f"CuPy's {name}() got an unexpected keyword argument {unknown.pop()!r}")
        host_args = [convert(names[min(i, starred)], arg) for i, arg in enumerate(args)]
        host_kwargs = {key: convert(key, value) for key, value in kwargs.items()}
        return run(function, host_args, host_kwargs, (*args, kwargs.get("out")))

    lifted.__name__ = lifted.__qualname__ = name
    return lifted


def stably(sort):
    """CuPy's sorts are all stable, and refuse to be anything else."""

    def stable_sort(a, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        return sort(a, axis=axis, kind="stable")

    return stable_sort


def _operator(name):
    def method(self, *others):
        if any(type(other).__module__.startswith(("cupyx", "dask")) for other in others):
            return NotImplemented
        return run(getattr(self._host, name), map(operand, others), {}, (self,))

    return method


def _on_host(convert):
    return lambda self, *args: convert(self.get(), *args)


def _complete_ndarray():
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"):
        for form in ("", "r", "i"):
            setattr(ndarray, f"__{form}{name}__", _operator(f"__{form}{name}__"))
    for name in "lshift rshift rlshift rrshift divmod lt le gt ge eq ne neg pos abs invert".split():  # noqa: SIM905
        setattr(ndarray, f"__{name}__", _operator(f"__{name}__"))
    for convert in (bool, int, float, complex, str):
        setattr(ndarray, f"__{convert.__name__}__", _on_host(convert))
    for name in ("item", "tolist", "tobytes"):
        setattr(ndarray, name, _on_host(getattr(np.ndarray, name)))
    for name, parameters in offered("cupy.ndarray").items():
        if hasattr(ndarray, name) or name == "flat" or not hasattr(np.ndarray, name):
            continue
        if parameters == ATTRIBUTE:
            setattr(ndarray, name, property(lambda self, get=operator.attrgetter(name): wrap(get(self._host))))
        else:
            method = getattr(np.ndarray, name)
            setattr(
                ndarray,
                name,
                lift(stably(method) if name in ("sort", "argsort") else method, name, f"self {parameters}"),
            )


_complete_ndarray()
