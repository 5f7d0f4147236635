"""Comparing conditions on one embedding: which genes differ, overall or locally, and where."""

from .compute import Comparison, check_size, compare
from .contrast import FEWEST_CELLS
from .regions import Regions, lay_regions
from .relevance import rank_conditions
from .verdicts import Verdicts

__all__ = [
    "FEWEST_CELLS",
    "Comparison",
    "Regions",
    "Verdicts",
    "check_size",
    "compare",
    "lay_regions",
    "rank_conditions",
]
