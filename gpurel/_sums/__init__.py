"""Sum: one pass over X gives, per group of cells and gene, all that the default answers need."""

from .._kernels.interface import Sums
from .covariates import Covariates, CovariateTable, check_covariates, label_codes
from .depth import Depth, typical_depth
from .groups import Groups
from .summing import merge_sums, sum_groups, sum_panels

__all__ = [
    "CovariateTable",
    "Covariates",
    "Depth",
    "Groups",
    "Sums",
    "check_covariates",
    "label_codes",
    "merge_sums",
    "sum_groups",
    "sum_panels",
    "typical_depth",
]
