"""The manual's examples and the notebooks run."""

import doctest
import re
from importlib import import_module
from inspect import isclass, isfunction, ismodule
from operator import attrgetter
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import gpurel

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = sorted(
    path.relative_to(ROOT) for path in (ROOT / "gpurel").rglob("*.py") if ">>>" in path.read_text("utf-8")
)


@pytest.mark.parametrize("notebook", sorted((ROOT / "docs/notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run_and_draw(notebook, monkeypatch, request):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.delenv("MPLBACKEND")
    if "GPUREL_DATA" in notebook.read_text("utf-8"):  # Without that folder, it would download its data.
        request.getfixturevalue("real_data")
    executed = nbclient.NotebookClient(nbformat.read(notebook, 4), timeout=600).execute()
    assert any("image/png" in output.get("data", {}) for cell in executed.cells for output in cell.get("outputs", []))


@pytest.mark.parametrize("file", WITH_EXAMPLES, ids=str)
def test_docstring_examples_hold(file):
    failed, attempted = doctest.testmod(import_module(".".join(file.with_suffix("").parts)))
    plt.close("all")
    assert attempted
    assert not failed


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg")
def test_the_readme_s_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)[1], names)
    assert names["adata"].var["relevance"].max() > 0.2


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_lists_every_public_function_and_class_once():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/api").glob("*.md") if page.stem != "index")
    listed = [attrgetter(name)(gpurel) for name in re.findall(r"^   (\w[\w.]*)$", pages, re.MULTILINE)]
    modules = [gpurel, *filter(ismodule, attrgetter(*gpurel.__all__)(gpurel))]
    members = [
        getattr(module, name)
        for module in modules
        for name in getattr(module, "__all__", dir(module))
        if not name.startswith("_")
    ]
    assert set(listed) == {member for member in members if isfunction(member) or isclass(member)}
    assert len(listed) == len(set(listed))


def test_the_version_is_the_same_everywhere():
    assert f"\nversion: {gpurel.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {gpurel.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
