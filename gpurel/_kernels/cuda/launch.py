"""Compiling and launching the kernels in this folder's .cu files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import cupy

from ..._arrays import slices
from ..._checks import MAX_DIMS
from ..block import Block
from ..networks import middle_network
from ..threads import Result

THREADS, WARP, STRIPED_GENES = 128, 32, 8
WORKSPACE_BYTES, SWEEP_BYTES, PYRAMID_BYTES = 2**28, 2**26, 2**30
OPTIONS = ("--std=c++17",)

VALUE_TYPES, INDEX_TYPES = ("float", "double"), ("int", "long long")
FLAGS = ("false", "true")
DIMS = range(1, MAX_DIMS + 1)

_PLAIN_KERNELS: dict[str, set[str]] = defaultdict(set)
_FUNCTIONS: dict[tuple[object, ...], Any] = {}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel template, with values for tests to compile it with: all of each parameter's, or the telling ones."""

    file: str
    name: str
    domains: tuple[Sequence[object], ...] = ()
    selects_medians: bool = False
    """If so, the last template parameter is a number of slots, and the source gets the network for it."""
    threads: int = THREADS
    """In a block."""

    def __post_init__(self) -> None:
        if not self.domains:
            _PLAIN_KERNELS[self.file].add(self.name)

    def expression(self, parameters: Sequence[object]) -> str:
        return f"{self.name}<{', '.join(map(str, parameters))}>" if parameters else self.name

    def source(self, parameters: Sequence[Any]) -> str:
        parts = [(files(__package__) / name).read_text() for name in ("common.cuh", "top_genes.cuh", self.file)]
        if self.selects_medians:
            comparisons = " ".join(f"order({i}, {j});" for i, j in middle_network(parameters[-1]))
            parts.insert(0, f"#define MIDDLE_NETWORK {comparisons}")
        return "\n".join(parts)

    def __call__(
        self, parameters: tuple[object, ...], grid: int | tuple[int, ...], *arguments: Any, shared_bytes: int = 0
    ) -> None:
        """Python's integers arrive as `long long`, and its floats as `double`."""
        key = self.file, self.name, parameters, cupy.cuda.runtime.getDevice()
        if key not in _FUNCTIONS:
            self._compile(parameters, key[-1])
        _FUNCTIONS[key](
            grid if isinstance(grid, tuple) else (grid,), (self.threads,), arguments, shared_mem=shared_bytes
        )

    def _compile(self, parameters: tuple[object, ...], device: int) -> None:
        """A file's kernels that are no templates are part of any module that is made from it."""
        expressions = {(name, ()): name for name in sorted(_PLAIN_KERNELS[self.file])}
        wanted = expressions | {(self.name, parameters): self.expression(parameters)}
        module = cupy.RawModule(code=self.source(parameters), options=OPTIONS, name_expressions=list(wanted.values()))
        for key, expression in wanted.items():
            _FUNCTIONS[self.file, *key, device] = module.get_function(expression)


def thread_each(count: int) -> int:
    """The grid that gives each of `count` jobs a thread."""
    return -(-count // THREADS)


def warp_each(count: int) -> int:
    return thread_each(count * WARP)


def value_type(array: Any) -> str:
    return VALUE_TYPES[array.itemsize == 8]


def index_type(array: Any) -> str:
    return INDEX_TYPES[array is not None and array.itemsize == 8]


def block_arrays(block: Block) -> tuple[Any, ...]:
    """Kernels take null indices to mean dense, and CuPy gives an empty array the null pointer."""
    indices = block.indices
    return block.values, indices if indices is None or len(indices) else cupy.zeros(1, indices.dtype), block.indptr


def block_types(block: Block) -> tuple[str, str]:
    return value_type(block.values), index_type(block.indices)


def sweep(work: Callable[[slice], Result], size: int, item_bytes: int) -> list[Result]:
    return list(map(work, slices(size, SWEEP_BYTES // item_bytes)))
