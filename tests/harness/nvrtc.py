"""Compile CUDA sources to machine code with NVRTC, which needs no GPU and no driver."""

import json
import re
from functools import cache
from typing import NamedTuple

from .build import CompileError, cached

ARCHITECTURE = "sm_90"


class Resources(NamedTuple):
    """What one kernel needs: registers a thread, and bytes of the rest."""

    registers: int
    spills: int
    stack: int
    shared: int


@cache
def nvrtc_version():
    """NVRTC's (major, minor), or None where it is not installed."""
    try:
        from cuda.bindings import nvrtc

        return tuple(nvrtc.nvrtcVersion()[1:])
    except (ImportError, RuntimeError):  # the bindings can be there without the library
        return None


def compile_with_nvrtc(source, name_expressions, options=()):
    """Return the `Resources` of each named kernel instance, or raise `CompileError` with the log."""
    names = list(name_expressions)
    # CuPy adds -ftz=true to every compilation.
    options = [*options, "-ftz=true", f"--gpu-architecture={ARCHITECTURE}", "--ptxas-options=-v"]
    path = cached(
        (nvrtc_version(), source, names, options),
        ".json",
        lambda draft: draft.write_text(json.dumps(_compile(source, names, options))),
    )
    report = json.loads(path.read_text())
    return {name: _resources(report["log"], symbol) for name, symbol in zip(names, report["symbols"], strict=True)}


def _compile(source, names, options):
    from cuda.bindings import nvrtc

    def call(function, *args):
        status, *results = function(*args)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(f"{function.__name__}: {status.name}")
        return results[0] if results else None

    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"kernel.cu", 0, [], [])
    try:
        for name in names:
            call(nvrtc.nvrtcAddNameExpression, program, name.encode())
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        buffer = bytearray(call(nvrtc.nvrtcGetProgramLogSize, program))
        call(nvrtc.nvrtcGetProgramLog, program, buffer)
        log = buffer.rstrip(b"\0").decode()
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS or not call(nvrtc.nvrtcGetCUBINSize, program):
            raise CompileError(f"NVRTC could not compile {names}:\n{log}")
        symbols = [call(nvrtc.nvrtcGetLoweredName, program, name.encode()).decode() for name in names]
        return {"log": log, "symbols": symbols}
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _resources(log, symbol):
    section = log.split(f"Compiling entry function '{symbol}'")[1].split("Compiling entry function")[0]

    def total(unit):
        return sum(map(int, re.findall(rf"(\d+) {unit}", section)))

    return Resources(total("registers"), total("bytes spill stores"), total("bytes stack frame"), total("bytes smem"))
