"""The stand-in for ``cupyx.scipy.sparse``: device arrays, lent to SciPy for each operation."""

import numpy as np
import scipy.sparse

from .api import ATTRIBUTE, offered
from .arrays import operand, transfers, unwrap, unwrap_index, wrap

VALUE_TYPES = (np.bool_, np.float32, np.float64, np.complex64, np.complex128)


class spmatrix:
    """Offers what both SciPy's class and CuPy's ``csr_matrix`` have."""

    __module__ = "cupyx.scipy.sparse"
    __array_priority__ = 101
    __hash__ = None
    ndim = 2
    _parts = ("data", "indices", "indptr")

    def __init__(self, arg1, shape=None, dtype=None, copy=False):
        is_upload = scipy.sparse.issparse(arg1)
        source = arg1.copy() if is_upload else _lend(arg1)
        if isinstance(source, list):
            raise ValueError("Unsupported initializer format")
        self._adopt(self._host_class(source, shape=shape, dtype=dtype, copy=copy))
        if is_upload:
            transfers.to_device += self._nbytes()

    def _adopt(self, host):
        if host.dtype not in VALUE_TYPES:
            raise ValueError(f"Only bool, float32, float64, complex64 and complex128 are supported, not {host.dtype}")
        self.shape = host.shape
        for part in self._parts:
            setattr(self, part, wrap(getattr(host, part)))
        return self

    def _view(self):
        """A SciPy matrix on the same memory. Its constructor would narrow 64-bit indices."""
        host = self._host_class(self.shape, dtype=self.dtype)
        for part in self._parts:
            setattr(host, part, operand(getattr(self, part)))
        if self.format == "coo":
            host.has_canonical_format = False
        return host

    def _nbytes(self):
        return sum(getattr(self, part).nbytes for part in self._parts)

    dtype = property(lambda self: self.data.dtype)
    device = property(lambda self: self.data.device)

    def get(self, stream=None):
        transfers.to_host += self._nbytes()
        return self._view().copy()

    def __getitem__(self, key):
        return _on_device(self._view()[unwrap_index(key)])

    def __len__(self):
        raise TypeError("sparse matrix length is ambiguous; use getnnz() or shape[0]")

    def __repr__(self):
        return f"<device {self.format} matrix of {self.dtype}, shape {self.shape}>"


def _lend(value):
    if isinstance(value, spmatrix):
        return value._view()
    if scipy.sparse.issparse(value):
        raise TypeError(f"Unsupported type {type(value)}: a host matrix cannot mix with device arrays")
    return type(value)(map(_lend, value)) if isinstance(value, list | tuple) else unwrap(value)


def _on_device(result):
    if scipy.sparse.issparse(result):
        return object.__new__(CLASSES[result.format])._adopt(result)
    return wrap(result)


def _method(name, parameters=None):
    def method(self, *args, **kwargs):
        if unknown := kwargs.keys() - (parameters or "").split():
            raise TypeError(f"CuPy's {name}() got an unexpected keyword argument {unknown.pop()!r}")
        host = self._view()
        result = getattr(host, name)(*_lend(args), **{key: _lend(value) for key, value in kwargs.items()})
        if result is None:  # it worked in place, and may have replaced the arrays
            self._adopt(host)
        return self if result is host else _on_device(result)

    return method


def _attribute(name):
    def read(self):
        value = getattr(self._view(), name)
        return value.item() if isinstance(value, np.generic) else _on_device(value)

    def promise(self, value):
        if value and not read(self):
            raise ValueError(f"{name} was set on a matrix of which it is not true")

    return property(read, promise if name.startswith("has_") else None)


def _class(format, **extra):
    name = f"{format}_matrix"
    members = {"__module__": spmatrix.__module__, "format": format, "_host_class": getattr(scipy.sparse, name)}
    return type(name, (spmatrix,), members | extra)


def _stack(name):
    return lambda blocks, format=None, dtype=None: _on_device(getattr(scipy.sparse, name)(_lend(blocks), format, dtype))


def _complete_spmatrix():
    for name, parameters in offered("cupyx.scipy.sparse.csr_matrix").items():
        if not hasattr(spmatrix, name) and name not in ("shape", "format"):
            is_method = parameters != ATTRIBUTE and callable(getattr(scipy.sparse.csr_matrix, name, None))
            setattr(spmatrix, name, _method(name, parameters) if is_method else _attribute(name))
    for name in ("add", "radd", "sub", "rsub", "mul", "rmul", "matmul", "rmatmul", "truediv", "neg", "abs", "ne", "gt"):
        setattr(spmatrix, f"__{name}__", _method(f"__{name}__"))


_complete_spmatrix()
CLASSES = {"csr": _class("csr"), "csc": _class("csc"), "coo": _class("coo", _parts=("data", "row", "col"))}
CONTENTS = {
    "spmatrix": spmatrix,
    "issparse": lambda x: isinstance(x, spmatrix),
    "isspmatrix": lambda x: isinstance(x, spmatrix),
    "vstack": _stack("vstack"),
    "hstack": _stack("hstack"),
    **{cls.__name__: cls for cls in CLASSES.values()},
    **{f"isspmatrix_{format}": lambda x, cls=cls: isinstance(x, cls) for format, cls in CLASSES.items()},
}
