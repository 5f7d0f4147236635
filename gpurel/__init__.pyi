from . import datasets as datasets
from . import explorer as explorer
from . import get as get
from . import path as path
from . import pl as pl
from . import relevance as relevance
from . import tables as tables
from . import tl as tl
from .explorer import explore as explore
from .neighbors import nearest_neighbors as nearest_neighbors
from .path import PathRanking as PathRanking
from .path import path_ranking as path_ranking
from .relevance import Relevance as Relevance
from .relevance import gene_relevance as gene_relevance

__version__: str
