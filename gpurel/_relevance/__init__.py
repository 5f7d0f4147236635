"""Gene relevance (Angerer et al. 2020): which genes drive an embedding, and where."""

from .compute import analyse, gene_relevance
from .methods import METHODS, Analysis, Method
from .result import Gradients, Relevance

__all__ = ["METHODS", "Analysis", "Gradients", "Method", "Relevance", "analyse", "gene_relevance"]
