"""Imports follow the table in docs/architecture.md."""

import ast
import os
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = re.findall(
    r"^\| (`.+?`) \|", (ROOT / "docs/architecture.md").read_text("utf-8").split("\n## ")[0], re.MULTILINE
)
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
