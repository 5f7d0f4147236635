"""Which genes drive a single-cell embedding, where, and along which path."""

import lazy_loader

__version__ = "0.1.0"

# Names are listed in __init__.pyi and imported on first use, so the array level never loads anndata or matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
