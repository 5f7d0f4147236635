"""Statistics that several tools share."""

from .fdr import false_discovery_rates

__all__ = ["false_discovery_rates"]
