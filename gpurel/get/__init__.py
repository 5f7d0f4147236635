"""Stored results as tidy tables, best first."""

from ._comparison import compare_conditions, overlap
from ._relevance import derivatives, relevance, relevance_map

__all__ = [
    "compare_conditions",
    "derivatives",
    "overlap",
    "relevance",
    "relevance_map",
]
