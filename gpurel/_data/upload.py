"""Copying the next block to the GPU while kernels run on the last.

CuPy's `asarray` copies pinned memory directly, stages any other through its pinned pool, and queues the copy on the
current stream. So a second stream is all that overlap needs.
"""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from .._arrays import on_device
from .._kernels.block import Block
from .prefetch import prefetched


def pinned(length: int, dtype: Any) -> Any:
    """A buffer to read a file into, from which the GPU copies without a stop in between."""
    return import_module("cupyx").empty_pinned((max(1, length),), dtype)


def uploaded(blocks: Iterator[Block], cupy: ModuleType) -> Iterator[Block]:
    """The same blocks on the current device."""
    device = cupy.cuda.Device().id

    def upload(block: Block) -> Block:
        # The current device and stream are each thread's own.
        with cupy.cuda.Device(device), _copy_stream(cupy, device) as stream:
            copy = block.to(cupy)
            stream.synchronize()
        return copy

    return _held(prefetched(map(upload, blocks)), cupy)


def from_other_threads(blocks: Iterator[Block], cupy: ModuleType) -> Iterator[Block]:
    """Blocks that Dask's threads may have made on the device, on other streams than the caller's."""

    def finished(block: Block) -> Block:
        if on_device(block.values):
            cupy.cuda.runtime.deviceSynchronize()
        return block

    return _held(map(finished, blocks), cupy)


def _held(blocks: Iterator[Block], cupy: ModuleType) -> Iterator[Block]:
    """Each is kept until the kernels on it have ended: the stream that made it would reuse its memory at once."""
    for block in blocks:
        try:
            yield block
        finally:
            if on_device(block.values):
                cupy.cuda.get_current_stream().synchronize()


@cache
def _copy_stream(cupy: ModuleType, device: int) -> Any:
    """One for all runs, because CuPy's pool keeps free memory by stream."""
    return cupy.cuda.Stream(non_blocking=True)
