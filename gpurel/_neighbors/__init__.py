"""Each cell's neighbours in expression space: searched for, or read from the user's graph."""

from .components import N_COMPONENTS, expression_neighbors
from .graph import MAX_NEIGHBORS, check_graph
from .search import nearest_neighbors

__all__ = ["MAX_NEIGHBORS", "N_COMPONENTS", "check_graph", "expression_neighbors", "nearest_neighbors"]
