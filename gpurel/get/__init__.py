"""Stored results as tidy tables, best first."""

from ._comparison import compare_conditions, condition_map, overlap
from ._markers import markers
from ._modules import gene_modules
from ._path import compare_paths, path, path_cells, path_curves, path_profiles
from ._relevance import derivatives, relevance, relevance_map

__all__ = [
    "compare_conditions",
    "compare_paths",
    "condition_map",
    "derivatives",
    "gene_modules",
    "markers",
    "overlap",
    "path",
    "path_cells",
    "path_curves",
    "path_profiles",
    "relevance",
    "relevance_map",
]
