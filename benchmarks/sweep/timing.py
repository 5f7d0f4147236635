"""How the sweep measures. The command line sets `SETTINGS`."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numba
from threadpoolctl import threadpool_limits

_SLOW, _VERY_SLOW = 0.7, 12
"""Seconds."""


@dataclass
class Settings:
    clock: Callable[[], float] = time.perf_counter
    repeats: int = 5
    memory: bool = True
    environment: dict[str, str] = field(default_factory=os.environ.copy)
    """For new processes. Numba refuses a change to the number of threads in its own."""


SETTINGS = Settings()


def timed(call):
    """The best of the repeats, of which the first may compile. What is slow runs twice, and what is very slow once."""
    times = []
    while len(times) < SETTINGS.repeats:
        start = SETTINGS.clock()
        call()
        times.append(SETTINGS.clock() - start)
        if times[0] > _VERY_SLOW or (len(times) > 1 and min(times) > _SLOW):
            break
    return min(times)


def processor_time():
    """Of this process, and of its children that have ended."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def use_processor_time():
    """Other jobs on the machine hardly change it. With one thread, none counts the time that it waits for another."""
    SETTINGS.clock = processor_time
    numba.set_num_threads(1)
    threadpool_limits(1)
    SETTINGS.environment.update({f"{library}_NUM_THREADS": "1" for library in ("NUMBA", "OMP", "OPENBLAS", "MKL")})
