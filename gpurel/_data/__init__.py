"""Any container of cells × genes, in memory, on disk or in Dask, as blocks that a kernel can read."""

from .arrays import Array, is_sparse, move, namespace, slices, to_host
from .block import Block
from .matrix import Matrix

__all__ = ["Array", "Block", "Matrix", "is_sparse", "move", "namespace", "slices", "to_host"]
