"""Reading the next block while the last is computed on."""

from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, none of them None, each made on a thread while the one before is in use.

    The first is begun at once. Only one is ever under way, so an error or Ctrl-C waits for no more than that.
    """
    thread = ThreadPoolExecutor(1, "gpurel-ahead")

    def results(pending: Future[Any]) -> Generator[Item, None, None]:
        with thread:
            while (item := pending.result()) is not None:
                pending = thread.submit(next, items, None)
                yield item

    return results(thread.submit(next, items, None))
