"""Count data with planted gradients or modules, for tests, benchmarks and trying gpurel out."""

from ._branching import Planted, branching
from ._modules import modules

__all__ = ["Planted", "branching", "modules"]
