"""The names and parameters that real CuPy offers; the stand-in offers no others.

To refresh ``cupy_api.json``, run this file where CuPy is installed. It needs no GPU.
"""

import inspect
import json
import re
from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("cupy_api.json")
SHARED = "<shared>"  # the very object that NumPy has: a dtype, a constant
UFUNC = "<ufunc>"
ATTRIBUTE = "<attribute>"


@cache
def offered(namespace):
    """Map each name in a CuPy module or class to one of the markers above, or to its parameters' names."""
    return json.loads(TABLE.read_text())[namespace]


def _parameters(function):
    try:
        text = str(inspect.signature(function))
    except ValueError:  # Cython puts the signature in the docstring instead
        text = (function.__doc__ or "").strip().partition("\n")[0]
    inner = re.sub(r"\([^()]*\)", "", text[text.find("(") + 1 : text.rfind(")")])
    names = [part.split("=")[0].split(":")[0].split()[-1] for part in inner.split(",") if part.strip()]
    return " ".join(name for name in names if name not in ("self", "/"))


def _record():
    import cupy
    import cupyx.scipy.sparse
    import cupyx.scipy.special
    import numpy
    import scipy.sparse
    import scipy.special

    def describe(theirs, ours):
        if theirs is ours:
            return SHARED
        if isinstance(theirs, cupy.ufunc):
            return UFUNC
        return _parameters(theirs) if callable(theirs) else ATTRIBUTE

    pairs = {
        "cupy": (cupy, numpy),
        "cupy.linalg": (cupy.linalg, numpy.linalg),
        "cupy.fft": (cupy.fft, numpy.fft),
        "cupy.ndarray": (cupy.ndarray, numpy.ndarray),
        "cupyx.scipy.special": (cupyx.scipy.special, scipy.special),
        "cupyx.scipy.sparse.csr_matrix": (cupyx.scipy.sparse.csr_matrix, scipy.sparse.csr_matrix),
    }
    table = {
        namespace: {
            name: describe(getattr(device, name), getattr(host, name))
            for name in dir(host)
            if not name.startswith("_") and hasattr(device, name) and not inspect.ismodule(getattr(host, name))
        }
        for namespace, (device, host) in pairs.items()
    }
    TABLE.write_text(json.dumps({"version": cupy.__version__, **table}, indent=0) + "\n")


if __name__ == "__main__":
    _record()
