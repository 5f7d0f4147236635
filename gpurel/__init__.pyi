from . import datasets as datasets
from .neighbors import nearest_neighbors as nearest_neighbors
from .relevance import Relevance as Relevance
from .relevance import gene_relevance as gene_relevance

__version__: str
