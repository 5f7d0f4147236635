"""Running kernels on the host's threads.

Kernels release the GIL and run on Python's threads. Unlike Numba's `parallel=True`, that compiles quickly, is safe
inside other thread pools and after a fork, and lets Ctrl-C through between spans.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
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


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS's own threads keep spinning long after a product, and would take the cores from the kernels that follow."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Starting threads takes as long as a small kernel, so they are kept. A forked process needs its own."""
    return ThreadPoolExecutor(os.cpu_count(), "kernel", partial(numba.set_num_threads, 1))


def on_threads(work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    """The result for each item. Kernels that `work` starts get no further threads."""
    n_threads = min(numba.get_num_threads(), len(items))
    if n_threads <= 1:
        return list(map(work, items))
    results: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def take_turns() -> None:
        try:
            for number, item in iter(lambda: _next(waiting), None):
                results[number] = work(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads stop too.

    helpers = [_helpers(os.getpid()).submit(take_turns) for _ in range(n_threads - 1)]
    try:
        with kernel_threads(1):
            take_turns()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def _next(waiting: deque) -> Any:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def run(function: Callable[..., Result], size: int, *arguments: Any, grain: int = 1) -> list[Result]:
    """Call `function(start, stop, *arguments)` on spans that cover `range(size)`, of at least `grain` each."""
    n_threads = numba.get_num_threads()
    step = size if n_threads == 1 else max(grain, -(-size // (n_threads * _SPANS_PER_THREAD)))
    return on_threads(lambda span: function(span.start, span.stop, *arguments), slices(size, step) or [slice(0, 0)])
