"""Gene relevance (Angerer et al. 2020): which genes drive an embedding, and where."""

from .compute import METHODS, Method, estimate, gene_relevance
from .result import Estimate, Relevance

__all__ = ["METHODS", "Estimate", "Method", "Relevance", "estimate", "gene_relevance"]
