"""How loops are compiled. All that gpurel uses of Numba beyond its documented interface is in this file."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import caching, cgutils

# Wrappers that nothing calls only take time to compile.
_KERNEL: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER: dict[str, Any] = {**_KERNEL, "no_cpython_wrapper": True}
# Counting references takes atomic instructions, and a function that allocates nothing can do without.
_INLINED: dict[str, Any] = {**_HELPER, "forceinline": True, "_nrt": False}

helper: Any = numba.njit(**_HELPER)
"""For functions that only kernels call."""
inlined: Any = numba.njit(**_INLINED)
"""For helpers that allocate nothing."""
reordering: Any = numba.njit(**_INLINED, fastmath={"reassoc", "contract"})
"""For inlined helpers whose sums may be taken in any fixed order, which lets the compiler use vectors."""


class _Cache(caching.FunctionCache):
    """Compiles again where a killed run or a full disk has left a cache file cut short."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache the result if there is anywhere to write it."""
    compiled: Any = numba.njit(nogil=True, **_KERNEL)(function)
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return compiled


def data_pointer(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """The LLVM pointer to an array's first element."""
    return context.make_array(array_type)(context, builder, array).data


llvm_function: Any = cgutils.get_or_insert_function
