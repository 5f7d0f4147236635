"""Running kernels on the host's threads.

Kernels release the GIL and run on Python's threads. Unlike Numba's `parallel=True`, that compiles quickly, is safe
inside other thread pools and after a fork, and lets Ctrl-C through between spans.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numba

from .._arrays import slices

Result = TypeVar("Result")

_SPANS_PER_THREAD = 8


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
