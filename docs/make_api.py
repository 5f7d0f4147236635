"""Write api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import gpurel

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Arrays": ["gene_relevance", "Relevance", "path_ranking", "PathRanking", "nearest_neighbors", "datasets.branching"],
    **{
        title: [f"{module}.{name}" for name, _ in inspect.getmembers(getattr(gpurel, module), inspect.isfunction)]
        for title, module in {"Tools": "tl", "Results as tables": "get", "Plots": "pl", "Paths": "path"}.items()
    },
    "Explorer and tables": [
        "explore",
        "explorer.serve",
        "explorer.plot_view",
        "explorer.cells_in_lasso",
        "tables.read_tables",
    ],
}


def signature(function):
    """Without annotations, which differ between versions of Python and of the libraries."""
    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"]))


def markdown(docstring):
    """NumPy style: entries with an indented description become list items, and examples a code block."""
    text, _, examples = docstring.partition("\n\nExamples\n--------\n")
    text = re.sub(r"^(\w+)\n-+\n", r"**\1**\n\n", text, flags=re.MULTILINE)
    text = re.sub(r"^(\w[\w, ]*)\n {4}", r"- `\1`: ", text, flags=re.MULTILINE)
    return text + (f"\n\n```pycon\n{examples}\n```" if examples else "")


def members(kind):
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_") and isinstance(member, property | cached_property | type(members)):
            call = signature(member) if inspect.isfunction(member) else ""
            yield f"- `{name}{call}`: {' '.join((inspect.getdoc(member) or '').split())}"


def entry(name):
    found = attrgetter(name)(gpurel)
    if inspect.isclass(found):
        return f"### {name}\n\n{markdown(inspect.getdoc(found))}\n\n**Properties and methods**\n\n" + "\n".join(
            members(found)
        )
    return f"### {name}\n\n`gpurel.{name}{signature(found)}`\n\n{markdown(inspect.getdoc(found))}"


def page():
    sections = (f"## {title}\n\n" + "\n\n".join(map(entry, names)) for title, names in SECTIONS.items())
    return "# API\n\n`python docs/make_api.py` writes this page from the docstrings.\n\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
