"""Statistics that several tools share."""

from .embedding_fit import leak
from .fdr import false_discovery_rates

__all__ = ["false_discovery_rates", "leak"]
