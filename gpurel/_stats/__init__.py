"""Statistics that several tools share."""

from .embedding_fit import leak
from .fdr import SIGNIFICANT_FDR, false_discovery_rates
from .linear import pseudo_inverse

__all__ = ["SIGNIFICANT_FDR", "false_discovery_rates", "leak", "pseudo_inverse"]
