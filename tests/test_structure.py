"""Imports follow the table in docs/architecture.md, and public functions are documented in full."""

import ast
import doctest
import inspect
import os
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import gpurel

ROOT = Path(__file__).parents[1]
PACKAGES = (ROOT / "docs/architecture.md").read_text("utf-8").split("\n## Packages")[1].split("\n## ")[0]
TABLE = re.findall(r"^\| (`.+?`) \|", PACKAGES, re.MULTILINE)
ROW = {package: row for row, names in enumerate(TABLE) for package in re.findall(r"`(\w+)`", names)}


def imports_between_packages():
    """The file, its package, and the parts of the imported name after "gpurel". Imports in functions count too."""
    for file in sorted(ROOT.glob("gpurel/*/**/*.py")):
        folders = file.relative_to(ROOT).parent.parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            for alias in node.names:
                name = alias.name
                if isinstance(node, ast.ImportFrom):
                    name = f"{resolve_name('.' * node.level + (node.module or ''), '.'.join(folders))}.{name}"
                top, *parts = name.split(".")
                if top == "gpurel" and parts and parts[0] != folders[1]:
                    yield file.relative_to(ROOT).as_posix(), folders[1], parts


IMPORTS = list(imports_between_packages())


def test_the_table_lists_every_package():
    assert set(ROW) == {file.parent.name for file in ROOT.glob("gpurel/*/__init__.py")}
    assert ("gpurel/tl/_path.py", "tl", ["_anndata"]) in IMPORTS


def test_imports_point_down_the_table():
    upwards = [(file, parts) for file, own, parts in IMPORTS if parts[0] in ROW and ROW[parts[0]] < ROW[own]]
    # A path may be given as the name of a table. Its reader is imported only then.
    assert upwards == [("gpurel/_path/formats.py", ["_io", "read_points"])]


def test_only_the_documented_modules_look_public():
    files = [file.relative_to(ROOT / "gpurel").with_suffix("") for file in ROOT.glob("gpurel/**/*.py")]
    public = {"/".join(part for part in file.parts if part != "__init__") for file in files}
    public = {name for name in public if not re.search("(^|/)_", name)}
    assert public == {"", "cli", "datasets", "explorer", "get", "path", "pl", "tables", "tl"}


def test_the_gpu_tests_need_only_the_array_level_s_libraries():
    absent = ["anndata", "dask", "h5py", "hypothesis", "matplotlib", "pandas", "psutil", "scanpy", "sklearn", "zarr"]
    program = f"import sys, pytest; sys.modules.update(dict.fromkeys({absent})); sys.exit(pytest.main())"
    command = [sys.executable, "-c", program, "--collect-only", "-q", "-m", "gpu", "-p", "no:cacheprovider"]
    listed = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    for file in (b"cuda/test_device.py", b"relevance/test_equations.py", b"path/test_ranking.py", b"test_neighbors.py"):
        assert file in listed


MODULES_NOT_YET_DOCUMENTED = ("gpurel.explorer",)


def docstring_faults(function):
    """What the docstring lacks of scanpy's standard: every parameter, Returns, and an example that doctest finds."""
    _, *parts = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(function) or "")
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    yield from (f"no {name} section" for name in ("Returns", "Examples") if name not in sections)
    entries = re.findall(r"^(\S.*)\n {4}\S", sections.get("Parameters", ""), re.MULTILINE)
    described = {name.lstrip("*") for entry in entries for name in entry.split(", ")}
    parameters = set(inspect.signature(function).parameters)
    yield from (f"{name} is not described" for name in sorted(parameters - described))
    yield from (f"{name} is not a parameter" for name in sorted(described - parameters))
    tests = doctest.DocTestFinder().find(inspect.getmodule(function))
    examples = [example for test in tests if test.name.endswith(f".{function.__name__}") for example in test.examples]
    if not any(f"{function.__name__}(" in example.source for example in examples):
        yield "no doctest calls it"


@pytest.mark.parametrize("name", ["top level", "datasets", "get", "path", "pl", "tables", "tl"])
def test_public_functions_are_documented_in_full(name):
    pytest.importorskip("anndata")
    module = gpurel if name == "top level" else getattr(gpurel, name)
    members = inspect.getmembers(module, inspect.isfunction)
    public = [function for key, function in members if key in getattr(module, "__all__", [key]) and key[0] != "_"]
    assert public
    public = [function for function in public if not function.__module__.startswith(MODULES_NOT_YET_DOCUMENTED)]
    assert [f"{function.__name__}: {fault}" for function in public for fault in docstring_faults(function)] == []
