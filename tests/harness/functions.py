"""CuPy's functions, made from NumPy's and SciPy's. Only those that behave differently are written out."""

from functools import wraps

import numpy as np

from .api import ATTRIBUTE, SHARED, UFUNC, offered
from .arrays import lift, ndarray, operand, poisoned, run, stably, transfers, unwrap, unwrap_index, wrap


class ufunc:
    """An elementwise function. Most of CuPy's lack the methods that NumPy's have."""

    def __init__(self, function, name):
        self._function, self.__name__ = function, name

    def __call__(self, *args, out=None, dtype=None, casting=None):
        options = {"out": unwrap(out), "dtype": dtype, "casting": casting}
        options = {key: value for key, value in options.items() if value is not None}
        return run(self._function, map(operand, args), options, (*args, out))

    def _method(self, method, supported):
        if self.__name__ not in supported:
            raise NotImplementedError(f"`cupy.{self.__name__}.{method}` is not supported yet")
        return getattr(self._function, method)

    def reduce(self, *args, **kwargs):
        method = self._method("reduce", ("add", "multiply"))
        return lift(method, "reduce", "array axis dtype out keepdims")(*args, **kwargs)

    def accumulate(self, *args, **kwargs):
        method = self._method("accumulate", ("add", "multiply"))
        return lift(method, "accumulate", "array axis dtype out")(*args, **kwargs)

    def reduceat(self, array, indices, axis=0, dtype=None):
        return run(self._method("reduceat", ("add",)), (operand(array), unwrap_index(indices), axis, dtype), {})

    def at(self, a, indices, b=None):
        supported = ("add", "subtract", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor")
        run(self._method("at", supported), (operand(a), unwrap_index(indices), operand(b)), {})

    def outer(self, a, b):
        return run(self._function.outer, (operand(a), operand(b)), {})


def _holds_device_array(value):
    return isinstance(value, ndarray) or (isinstance(value, list | tuple) and any(map(_holds_device_array, value)))


def _all_device_arrays(value):
    return isinstance(value, ndarray) or (isinstance(value, list | tuple) and all(map(_all_device_arrays, value)))


def array(obj, dtype=None, copy=True, order="K", ndmin=0, *, blocking=False):
    if _holds_device_array(obj):
        if not _all_device_arrays(obj):
            raise TypeError("Implicit conversion to a NumPy array is not allowed: a list mixes host and device values")
        convert = np.array if copy else np.asarray
        result = run(convert, (unwrap(obj), dtype), {"order": order}, (obj,))
    else:
        result = wrap(np.array(obj, dtype, order=order))
        transfers.to_device += result.nbytes
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


def asarray(a, dtype=None, order=None, *, copy=None, blocking=False):
    return array(a, dtype, copy, order or "K")


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return a.get(order=order, out=out) if isinstance(a, ndarray) else np.asarray(a, order=order)


def _then(function, finish):
    return wraps(function)(lambda *args, **kwargs: finish(function(*args, **kwargs)))


def _in_column_order(result):
    """cuSOLVER and CuPy's einsum often return transposed arrays, so no caller may count on C order."""
    if isinstance(result, tuple):
        return tuple(map(_in_column_order, result))
    return np.asarray(result, order="F")


WRITTEN_OUT = {"array": array, "asarray": asarray, "asanyarray": asarray, "ndarray": ndarray, "ufunc": ufunc}
ADJUSTED = {
    np.empty: _then(np.empty, poisoned),
    np.empty_like: _then(np.empty_like, poisoned),
    np.sort: stably(np.sort),
    np.argsort: stably(np.argsort),
    **{f: _then(f, np.asarray) for f in (np.allclose, np.array_equal, np.array_equiv, np.count_nonzero)},
    **{
        f: _then(f, _in_column_order)
        for f in (np.einsum, np.linalg.eigh, np.linalg.svd, np.linalg.qr, np.linalg.solve, np.linalg.inv)
    },
}


def functions_of(namespace, host):
    """Return the contents of a CuPy module, given its twin on the host."""
    contents = {}
    for name, parameters in offered(namespace).items():
        if parameters == ATTRIBUTE or name not in dir(host):
            continue
        original = getattr(host, name)
        if parameters == SHARED:
            contents[name] = original
        elif name in WRITTEN_OUT:
            contents[name] = WRITTEN_OUT[name]
        elif parameters == UFUNC:
            contents[name] = ufunc(original, name)
        else:
            contents[name] = lift(ADJUSTED.get(original, original), name, parameters)
    return contents
