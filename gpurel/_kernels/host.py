"""Compiling loops for the host once, and running them on threads: the CPU backend's, and a few that both need.

Kernels release the GIL and run on Python's threads. Unlike Numba's `parallel=True`, that compiles quickly, is safe
inside other thread pools and after a fork, and lets Ctrl-C through between spans.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import numba

from .._data import slices
from .interface import Result

# Wrappers that nothing calls only take time to compile.
_KERNEL: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER: dict[str, Any] = {**_KERNEL, "no_cpython_wrapper": True}
# Most helpers allocate nothing, so they need not count references to their arrays, which takes atomic instructions.
_INLINED: dict[str, Any] = {**_HELPER, "forceinline": True, "_nrt": False}
helper: Any = numba.njit(**_HELPER)
inlined: Any = numba.njit(**_INLINED)

_SPANS_PER_THREAD = 8


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and cache the result if there is anywhere to write it."""
    compiled: Any = numba.njit(nogil=True, **_KERNEL)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


@contextmanager
def kernel_threads(count: int) -> Iterator[None]:
    """Let the kernels that this thread starts use so many threads."""
    before = numba.get_num_threads()
    numba.set_num_threads(count)
    try:
        yield
    finally:
        numba.set_num_threads(before)


def on_threads(work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    """The result for each item. Kernels that `work` starts get no further threads."""
    n_threads = min(numba.get_num_threads(), len(items))
    if n_threads <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(n_threads, initializer=numba.set_num_threads, initargs=(1,)) as pool:
        return list(pool.map(work, items))


def run(function: Callable[..., Result], size: int, *arguments: Any, grain: int = 1) -> list[Result]:
    """Call `function(start, stop, *arguments)` on spans that cover `range(size)`, of at least `grain` each."""
    n_threads = numba.get_num_threads()
    step = size if n_threads == 1 else max(grain, -(-size // (n_threads * _SPANS_PER_THREAD)))
    return on_threads(lambda span: function(span.start, span.stop, *arguments), slices(size, step) or [slice(0, 0)])
