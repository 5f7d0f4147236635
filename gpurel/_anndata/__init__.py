"""Finds inputs in an AnnData and stores outputs there. The mathematics is all at the array level."""

from .cells import find_cells, find_covariates, find_groups, find_regions
from .conditions import StoredConditions, load_conditions, store_conditions
from .embedding import Embedding, basis_key, embedding_keys, find_embedding
from .experiment import Experiment, find_conditions, find_experiment, is_crossed
from .expression import Expression, find_expression
from .genes import find_genes
from .given_path import Fitting, GivenPath, find_path
from .graph import find_component_neighbors, find_graph
from .loading import column, host_array
from .markers import Markers, find_markers, island_markers
from .modules import StoredModules, check_modules_writable, load_modules, store_modules
from .path import StoredPath, load_path_ranking, store_path
from .path_comparison import StoredPathComparison, store_path_comparison
from .ranks import StoredRanks
from .relevance import StoredRelevance, load_relevance, store_relevance
from .samples import find_samples
from .sections import find_sections, section_column
from .stored import StoredResult
from .writing import StaleError, check_writable, read_result, result_keys, write_result

__all__ = [
    "Embedding",
    "Experiment",
    "Expression",
    "Fitting",
    "GivenPath",
    "Markers",
    "StaleError",
    "StoredConditions",
    "StoredModules",
    "StoredPath",
    "StoredPathComparison",
    "StoredRanks",
    "StoredRelevance",
    "StoredResult",
    "basis_key",
    "check_modules_writable",
    "check_writable",
    "column",
    "embedding_keys",
    "find_cells",
    "find_component_neighbors",
    "find_conditions",
    "find_covariates",
    "find_embedding",
    "find_experiment",
    "find_expression",
    "find_genes",
    "find_graph",
    "find_groups",
    "find_markers",
    "find_path",
    "find_regions",
    "find_samples",
    "find_sections",
    "host_array",
    "is_crossed",
    "island_markers",
    "load_conditions",
    "load_modules",
    "load_path_ranking",
    "load_relevance",
    "read_result",
    "result_keys",
    "section_column",
    "store_conditions",
    "store_modules",
    "store_path",
    "store_path_comparison",
    "store_relevance",
    "write_result",
]
