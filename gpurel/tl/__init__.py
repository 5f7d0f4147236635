"""Tools: each takes an AnnData first, and stores its result there."""

from ._conditions import compare_conditions
from ._modules import gene_modules
from ._path import compare_paths, path_ranking
from ._relevance import gene_relevance

__all__ = [
    "compare_conditions",
    "compare_paths",
    "gene_modules",
    "gene_relevance",
    "path_ranking",
]
