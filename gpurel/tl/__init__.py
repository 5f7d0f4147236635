"""Tools: each takes an AnnData first, and stores its result there."""

from ._relevance import gene_relevance

__all__ = [
    "gene_relevance",
]
