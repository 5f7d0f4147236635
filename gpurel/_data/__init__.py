"""Read: any container of cells × genes, in memory, on disk or in Dask, as checked blocks that kernels can take."""

from .counts import Normalize
from .gather import cell_blocks, dense_rows, gene_blocks, gene_values, take_cells, value_blocks
from .matrix import Batch, Matrix

__all__ = [
    "Batch",
    "Matrix",
    "Normalize",
    "cell_blocks",
    "dense_rows",
    "gene_blocks",
    "gene_values",
    "take_cells",
    "value_blocks",
]
