"""Build the worker, and CUDA sources as libraries for it, with g++."""

import re
import subprocess
from functools import cache
from pathlib import Path

from .build import CompileError, cached

HERE = Path(__file__).parent
COMMON = ["-std=c++17", "-g1", "-w", f"-I{HERE}", "-fcf-protection=none"]
KERNEL_FLAGS = [
    *("-O1", "-shared", "-fPIC", "-nostdinc", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-fno-sanitize-recover=all"),
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize=pointer-overflow,null,object-size,shift-base",  # caught anyway, or well defined in CUDA
    "-fno-sanitize-address-use-after-scope",
]
# The worker links the sanitisers but is not itself instrumented: they would take its fibers for stack corruption.
# Without -no-pie, older sanitisers crash at random under the address randomisation of newer kernels.
WORKER_FLAGS = ["-O2", "-no-pie", "-rdynamic", "-D__SANITIZE_ADDRESS__", "-U_FORTIFY_SOURCE"]
WORKER_LIBRARIES = ["-Wl,--no-as-needed", "-lasan", "-lubsan", "-ldl"]

# The unnamed namespace matters: g++ puts no red zones around the statics of a template that has external linkage.
LIBRARY = """#include "cuda.h"
namespace {{
#line 1 "kernel.cu"
{source}
}}
extern "C" int emulator_describe(char* text) {{ return emulator::describe(&{name}, text); }}
extern "C" void emulator_call(const emulator::Bits* args) {{ emulator::call(&{name}, args); }}
"""
COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
ALIGNMENT = re.compile(r"\b(?:__align__|alignas)\((?:[^()]|\([^()]*\))*\)")
DYNAMIC_SHARED = re.compile(r"\bextern\s+__shared__\s+([^;]+?)\s*\b(\w+)\s*\[\s*\]\s*;")
STATIC_SHARED = re.compile(r"\b(?:static\s+)?__shared__\b([^;]+);")
BRACKETED = (re.compile(r"\[[^][]*\]|\([^()]*\)"), re.compile(r"<[^<>]*>"))


def build_worker():
    """Return the path of the program that runs kernels."""
    return _compile((HERE / "worker.cpp").read_text(), WORKER_FLAGS, "", WORKER_LIBRARIES)


def build_kernel(source, name, options):
    """Return the path of a library that holds the kernel instance `name`."""
    source = COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), source)
    source = STATIC_SHARED.sub(_static_shared, DYNAMIC_SHARED.sub(_dynamic_shared, source))
    macros = [option for option in options if option.startswith(("-D", "-U"))]
    return _compile(LIBRARY.format(source=source, name=name), [*KERNEL_FLAGS, *macros], ".so")


def _dynamic_shared(match):
    element = ALIGNMENT.sub("", match[1])
    return f"{element}* const {match[2]} = ({element}*)emulator::dynamic_shared;"


def _static_shared(match):
    """Make the variables static, and tell the worker of them so that it can poison them for each block."""
    bare = match[1]
    for brackets in BRACKETED:
        while brackets.search(bare):
            bare = brackets.sub(" ", bare)
    names = [re.findall(r"\w+", declarator)[-1] for declarator in bare.split(",")]
    notices = (f"static bool {name}_declared = emulator::declare_shared(&{name}, sizeof {name});" for name in names)
    return f"{' '.join(ALIGNMENT.findall(match[1]))} static {ALIGNMENT.sub('', match[1])}; {' '.join(notices)}"


@cache
def _toolchain():
    version = subprocess.run(["g++", "--version"], capture_output=True, text=True, check=True).stdout
    return version, [header.read_text() for header in sorted(HERE.glob("*.h"))]


def _compile(source, flags, suffix, libraries=()):
    def make(path):
        command = ["g++", *COMMON, *flags, "-x", "c++", "-", "-o", path, *libraries]
        result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if result.returncode:
            raise CompileError(f"g++ failed:\n{result.stderr}")

    return cached((_toolchain(), source, flags, libraries), suffix, make)
