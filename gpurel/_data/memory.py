"""How much memory a run may take, and how many values that makes a block."""

import sys
from functools import cache
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

BLOCK_VALUES = 2**24
"""Values in a block that must be copied or read: a few hundred megabytes with its conversions."""
VALUE_BYTES = 48
"""At most, per value of a block: the value and its index, as read and as converted, in this block and the next."""
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class BlockSizes(NamedTuple):
    """How many stored values blocks may hold."""

    usual: int
    """For a block that is one of many in a pass."""
    most: int
    """For all blocks that are held at once."""

    @classmethod
    def within(cls, memory: float) -> Self:
        """For so many bytes."""
        most = max(1, int(memory) // VALUE_BYTES)
        return cls(min(BLOCK_VALUES, most), most)

    def divided(self, divisor: int) -> Self:
        """For blocks of which copies or parts are held beside them."""
        return self._replace(usual=max(1, self.usual // divisor))

    def as_large_as_fit(self) -> Self:
        """For a matrix on a GPU, where each block costs launches. cuSPARSE counts values in 32 bits."""
        return self._replace(usual=max(self.usual, min(self.most // 2, 2**30)))

    def at_least(self, values: int) -> Self:
        """With blocks of that many values if they fit, up to twice the ordinary size."""
        return self._replace(usual=max(self.usual, min(values, 2 * BLOCK_VALUES, self.most)))


def parse_limit(limit: Any) -> int | None:
    """A `memory_limit` in bytes."""
    if limit is None:
        return None
    from pydantic import ByteSize, TypeAdapter

    try:
        size = TypeAdapter(ByteSize).validate_python(f"{float(limit):f}" if isinstance(limit, Real) else limit)
    except ValueError:
        size = ByteSize(0)
    if size <= 0 or isinstance(limit, bool):
        raise ValueError(f'memory_limit must be a positive number of bytes or a size such as "4GB", not {limit!r}.')
    return int(size)


def free_memory(xp: ModuleType) -> int:
    """The bytes that arrays of `xp` can still take."""
    if xp is np:
        return _free_on_host()
    (free, total), pool = xp.cuda.runtime.memGetInfo(), xp.get_default_memory_pool()
    if xp.cuda.get_allocator() == pool.malloc:
        return min(free + pool.free_bytes(), (pool.get_limit() or total) - pool.used_bytes())
    # Another allocator cannot use what is idle in CuPy's pool. What is spare in a pool of its own counts as taken,
    # and it does not tell how much that is.
    return free if _is_rmm_without_pool() else max(free, total // 4)


def _is_rmm_without_pool() -> bool:
    """As it is after importing cuML or rapids-singlecell."""
    rmm = sys.modules.get("rmm")
    return rmm is not None and isinstance(rmm.mr.get_current_device_resource(), rmm.mr.CudaMemoryResource)


def _free_on_host() -> int:
    if sys.platform != "linux":
        import psutil

        return psutil.virtual_memory().available
    return int(min(_reported("meminfo", "MemAvailable"), _cgroup_limit() - _reported("self/status", "VmRSS")))


def _reported(file: str, name: str) -> int:
    return 1024 * int(Path("/proc", file).read_bytes().partition(f"{name}:".encode())[2].split()[0])


@cache
def _cgroup_limit() -> float:
    """The lowest limit on this process's control groups and their parents. SLURM and containers set those."""
    limits = [np.inf]
    for entry in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        own = Path(entry.split(":", 2)[2].lstrip("/"))
        for group in (own, *own.parents):
            files = _CGROUPS / group / "memory.max", _CGROUPS / "memory" / group / "memory.limit_in_bytes"
            limits += [float(file.read_text().replace("max", "inf")) for file in files if file.exists()]
    return min(limits)
