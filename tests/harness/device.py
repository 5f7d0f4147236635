"""What ``cupy.cuda`` says of the emulated device: one, shaped like an H100, on which all work is synchronous."""

import threading
import time
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

MEMORY = 8 * 2**30
CUDA_VERSION = 12090
MULTIPROCESSORS = 4  # few, so that grids sized by this stay small and their loops take several turns


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA runtime error {status}")
        self.status = status


class OutOfMemoryError(MemoryError):
    pass


class _Synchronous(AbstractContextManager):
    def __exit__(self, *exception):
        return None

    def use(self):
        return self

    def synchronize(self):
        pass


class Device(_Synchronous):
    id = 0
    compute_capability = "90"
    mem_info = (MEMORY, MEMORY)

    def __init__(self, device=None):
        if device is not None and int(device) != 0:
            raise CUDARuntimeError(101)

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device)

    @property
    def attributes(self):
        return {
            "MultiProcessorCount": MULTIPROCESSORS,
            "MaxThreadsPerBlock": 1024,
            "MaxThreadsPerMultiProcessor": 2048,
            "MaxSharedMemoryPerBlock": 48 * 1024,
            "WarpSize": 32,
        }


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._time = None

    def record(self, stream=None):
        self._time = time.perf_counter()

    def synchronize(self):
        pass


@dataclass
class Costs:
    """What the host has asked of the device so far. An array operation counts as one launch."""

    launches: int = 0
    waits: int = 0

    def reset(self):
        self.launches = self.waits = 0


costs = Costs()


def queue_work():
    costs.launches += 1
    get_current_stream().done = False


class _ThreadState(threading.local):
    allocator = None
    streams = ()


_state = _ThreadState()


@dataclass(eq=False)
class Stream(_Synchronous):
    null: bool = False
    non_blocking: bool = False
    ptds: bool = False
    ptr = 0
    done = True
    """False from the first work queued on it until the host has waited for it, as if the device were slow."""

    def __enter__(self):
        _state.streams += (self,)
        return self

    def __exit__(self, *exception):
        _state.streams = _state.streams[:-1]

    def synchronize(self):
        costs.waits += 1
        self.done = True

    def record(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        pass


Stream.null = Stream(null=True)


def get_current_stream(device_id=-1):
    return (Stream.null, *_state.streams)[-1]


class MemoryPool:
    """A pool that is always empty and has no limit."""

    def used_bytes(self):
        return 0

    free_bytes = total_bytes = get_limit = used_bytes

    def free_all_blocks(self, stream=None):
        pass

    def malloc(self, size):
        raise NotImplementedError("the stand-in's arrays lie in NumPy's memory")


DEFAULT_POOL = MemoryPool()
_allocator = [DEFAULT_POOL.malloc]


def set_allocator(allocator=None):
    if _state.allocator is not None:
        raise ValueError("Can't change the global allocator inside `using_allocator` context manager")
    _allocator[0] = allocator


@contextmanager
def using_allocator(allocator):
    before, _state.allocator = _state.allocator, allocator
    try:
        yield
    finally:
        _state.allocator = before


def _properties(device):
    return {
        "name": b"Emulated GPU",
        "major": 9,
        "minor": 0,
        "totalGlobalMem": Device(device).mem_info[1],
        "multiProcessorCount": MULTIPROCESSORS,
    }


RUNTIME = {
    "CUDARuntimeError": CUDARuntimeError,
    "is_hip": False,
    "getDeviceCount": lambda: 1,
    "getDevice": lambda: 0,
    "getDeviceProperties": _properties,
    "memGetInfo": lambda: Device.mem_info,
    "runtimeGetVersion": lambda: CUDA_VERSION,
    "driverGetVersion": lambda: CUDA_VERSION,
    "deviceSynchronize": lambda: None,
}
CUDA = {
    "Device": Device,
    "Event": Event,
    "Stream": Stream,
    "is_available": lambda: True,
    "get_current_stream": get_current_stream,
    "get_allocator": lambda: _state.allocator or _allocator[0],
    "set_allocator": set_allocator,
    "using_allocator": using_allocator,
    "get_elapsed_time": lambda start, end: 1000 * (end._time - start._time),
}
