"""Sum: one pass over X gives, per group of cells and gene, all that the default answers need."""

from .._kernels.interface import Sums
from .groups import Groups
from .summing import merge_sums, sum_groups, sum_panels

__all__ = ["Groups", "Sums", "merge_sums", "sum_groups", "sum_panels"]
