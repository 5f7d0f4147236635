"""Gene modules: genes with a like pattern over an embedding, or a like trend along a path. All is on the host."""

from .clustering import Modules, find_modules
from .patterns import Patterns, most_fitted_noise, smooth_patterns

__all__ = ["Modules", "Patterns", "find_modules", "most_fitted_noise", "smooth_patterns"]
