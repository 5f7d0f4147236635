from . import datasets as datasets
from . import explorer as explorer
from . import get as get
from . import path as path
from . import pl as pl
from . import tables as tables
from . import tl as tl
from ._anndata import StaleError as StaleError
from ._neighbors import nearest_neighbors as nearest_neighbors
from ._path import PathRanking as PathRanking
from ._path import path_ranking as path_ranking
from ._relevance import Relevance as Relevance
from ._relevance import gene_relevance as gene_relevance
from .explorer import explore as explore

__version__: str
