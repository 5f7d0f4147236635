"""Plots of what `gpurel.tl` stored. They follow scanpy's conventions, and never write to the AnnData."""

from ._colors import distinct_colors as distinct_colors
from ._comparison import overlap as overlap
from ._comparison import regions as regions
from ._conditions import compare_conditions as compare_conditions
from ._markers import markers as markers
from ._modules import gene_modules as gene_modules
from ._overview import overview as overview
from ._path import compare_paths as compare_paths
from ._path import path as path
from ._path import path_heatmap as path_heatmap
from ._path import path_overview as path_overview
from ._path import path_profiles as path_profiles
from ._relevance import differential_map as differential_map
from ._relevance import global_relevance as global_relevance
from ._relevance import local_relevance as local_relevance
from ._relevance import relevance_map as relevance_map
