"""Timing, peak memory and tables, for all benchmarks."""

import os
import platform
import time
import tracemalloc
from pathlib import Path
from statistics import median


def seconds(call, repeats=5, warm=True, finish=lambda: None):
    """The median time of `call`. `finish` waits for a device."""
    times = []
    for _ in range(warm + repeats):
        finish()
        start = time.perf_counter()
        call()
        finish()
        times.append(time.perf_counter() - start)
    return median(times[warm:])


def peak_megabytes(call):
    """The most that `call` has allocated at once. NumPy and Numba both report to tracemalloc."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def describe_cpu():
    info = Path("/proc/cpuinfo")
    names = (
        [line.split(": ")[1] for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    )
    return f"{names[0] if names else platform.processor()}, {os.cpu_count()} cores"


def print_table(header, rows):
    """As Markdown, a row as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
