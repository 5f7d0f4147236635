"""Count data with planted gradients, for tests, benchmarks and trying gpurel out."""

from ._branching import Planted, branching

__all__ = ["Planted", "branching"]
