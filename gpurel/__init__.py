"""Which genes drive a single-cell embedding, where, and along which path."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Everything is imported on first use, so that the array level never loads anndata or matplotlib.
# Type checkers read the same names from __init__.pyi.
_MODULES = ("datasets", "explorer", "get", "path", "pl", "tables", "tl")
_HOMES = {
    "PathRanking": "_path",
    "Relevance": "_relevance",
    "StaleError": "_anndata",
    "explore": "explorer",
    "gene_relevance": "_relevance",
    "nearest_neighbors": "_neighbors",
    "path_ranking": "_path",
}
__all__ = [*_MODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return globals().setdefault(name, getattr(import_module(f".{_HOMES[name]}", __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
