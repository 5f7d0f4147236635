"""One test body runs on the CPU backend, on the CUDA backend in the harness, and on a real GPU where there is one."""

import contextlib
import os
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

from gpurel._kernels import why_no_gpu
from tests.harness import emulated_gpu

with contextlib.suppress(ImportError):
    from hypothesis import settings

    settings.register_profile("quick", deadline=None, derandomize=True, max_examples=25, database=None)
    settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")
# A job started in the background inherits an ignored SIGINT, and some tests press Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A GPU node may have only CuPy, NumPy, SciPy, Numba and pytest. The array level is tested there all the same.
_ABOVE_ARRAYS = [
    "annotated",
    "explorer",
    "markers",
    "modules",
    "pl",
    "scale",
    "tables",
    "path/test_[afps]*",
    "test_cli.py",
    "test_docs.py",
    "test_report.py",
]
collect_ignore_glob = [] if find_spec("anndata") else [*_ABOVE_ARRAYS, "test_invariants.py", "test_sweep.py"]

NO_GPU = why_no_gpu()
if NO_GPU:
    # anndata accepts device arrays only if it finds CuPy when it is first imported.
    with contextlib.suppress(ImportError, pytest.skip.Exception), emulated_gpu():
        import anndata  # noqa: F401


def pytest_report_header():
    return "anndata is not installed, so only the array level is tested" if collect_ignore_glob else []


@pytest.fixture(params=["cpu", "emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    """The `backend` argument to pass."""
    with _device(request.param):
        yield "cpu" if request.param == "cpu" else "gpu"


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def cupy(request):
    """CuPy or its stand-in, for what only the GPU backend does."""
    with _device(request.param):
        yield pytest.importorskip("cupy")


def _device(kind):
    if kind == "gpu" and NO_GPU:
        pytest.skip(NO_GPU)
    if kind == "emulated" and not NO_GPU:
        pytest.skip("the real GPU runs this test")
    return emulated_gpu() if kind == "emulated" else contextlib.nullcontext()


@pytest.fixture(scope="session")
def real_data():
    """The folder with the published data sets."""
    if not os.environ.get("GPUREL_DATA"):
        pytest.skip("GPUREL_DATA does not name a folder with the published data sets")
    return Path(os.environ["GPUREL_DATA"])
