"""The sanitised process that kernels run in. ``worker.cpp`` is the other end of its pipes."""

import atexit
import os
import struct
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress

from .compiler import build_worker

# Wide red zones catch an index that is off by whole rows.
ASAN_OPTIONS = "detect_leaks=0:detect_stack_use_after_return=0:redzone=2048:quarantine_size_mb=8:print_legend=0"


class KernelError(RuntimeError):
    """A launch was invalid, or its kernel did something that is undefined on a GPU."""


def _words(*values):
    return struct.pack(f"={len(values)}Q", *values)


class Worker:
    """Starts on first use, and again after a fault has ended it."""

    def __init__(self):
        self._process = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def describe(self, name, library):
        """Return a code for each of the kernel's parameters; ``cuda.h`` explains them."""
        with self._request(name, library, is_launch=False) as process:
            process.stdin.flush()
            codes = process.stdout.readline()
            if not codes:
                raise EOFError
            return codes.decode().split()

    def launch(self, name, library, *, grid, block, shared_mem, seed, buffers, arguments):
        """Run the kernel, and copy back the buffers that it may have written."""
        with self._request(name, library, is_launch=True) as process:
            process.stdin.write(_words(*grid, *block, shared_mem, seed, len(buffers)))
            for buffer in buffers:
                process.stdin.write(_words(buffer.misalignment, len(buffer.memory), buffer.written))
                process.stdin.write(buffer.memory)
            process.stdin.write(_words(len(arguments), *(word for argument in arguments for word in argument)))
            process.stdin.flush()
            for buffer in buffers:
                if buffer.written:
                    process.stdout.readinto(buffer.memory)
            if not process.stdout.readline():
                raise EOFError

    @contextmanager
    def _request(self, name, library, *, is_launch):
        with self._lock:
            if self._process is None:
                self._start()
            path = os.fsencode(library)
            try:
                self._process.stdin.write(_words(is_launch, len(path)) + path)
                yield self._process
            except (EOFError, BrokenPipeError):
                self._process.wait()
                report = self._log.read().decode(errors="replace")
                self._stop()
                raise KernelError(f"{name} failed:\n{report}") from None
            except BaseException:  # an interrupt leaves the pipes in mid-message
                self._stop()
                raise
            print(self._log.read().decode(errors="replace"), end="")

    def _start(self):
        program = build_worker()
        environment = {**os.environ, "ASAN_OPTIONS": ASAN_OPTIONS, "LD_PRELOAD": ""}
        with tempfile.NamedTemporaryFile() as log:
            self._log = open(log.name, "rb")  # noqa: PTH123, SIM115 (stays open for as long as the process runs)
            pipe = subprocess.PIPE
            self._process = subprocess.Popen([program], stdin=pipe, stdout=pipe, stderr=log, env=environment)

    def _stop(self):
        if self._process is not None:
            with suppress(BrokenPipeError), self._log, self._process:
                self._process.kill()
            self._process = None
