"""The benchmark of everything still runs, and leaves nothing out."""

import inspect
from typing import get_args

import pytest

import gpurel
from benchmarks.sweep.case import Case
from benchmarks.sweep.operations import operations
from gpurel.explorer._messages import Request


def public_functions(module):
    return [name for name in getattr(module, "__all__", dir(module)) if inspect.isfunction(getattr(module, name))]


@pytest.mark.filterwarnings("ignore")
def test_every_function_and_request_is_timed():
    names = set()
    for operation in operations(Case(300, 60)):
        names.add(operation.name.split(",")[0])
        if operation.in_process:
            operation.call()
    wanted = {"gene_relevance", "nearest_neighbors", "path_ranking"}
    for module in ("tl", "get", "pl", "path", "tables", "datasets"):
        wanted |= {f"{module}.{name}" for name in public_functions(getattr(gpurel, module))}
    wanted |= {f"explorer: {get_args(kind.model_fields['type'].annotation)[0]}" for kind in get_args(Request)}
    assert wanted - names == {"path.path_ranking"}  # The same as the one at the top.


def test_chosen_operations_find_what_they_need():
    (chosen,) = operations(Case(300, 60), "get.path_cells", ["annotated"])
    assert len(chosen.call()) > 0
