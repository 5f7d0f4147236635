"""Tools: each takes an AnnData first, and stores its result there."""

from ._conditions import compare_conditions
from ._path import path_ranking
from ._relevance import gene_relevance

__all__ = [
    "compare_conditions",
    "gene_relevance",
    "path_ranking",
]
