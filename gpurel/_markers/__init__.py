"""Markers: the genes that are higher in one group of cells than in the others."""

from .effects import Effects, compare_with_rest
from .levels import Levels, measure_levels, pool_levels

__all__ = ["Effects", "Levels", "compare_with_rest", "measure_levels", "pool_levels"]
