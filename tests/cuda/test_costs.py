"""What a call asks of the device. A launch costs the host microseconds and a wait idles the GPU, so both must stay few.

The emulation counts them. Lower a limit when a change saves some, and raise one only for a reason.
"""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._data import Matrix, memory
from gpurel._kernels import select_backend
from tests.cuda.test_device import on_device
from tests.cuda.test_kernels import shuffled_rows
from tests.harness import costs, launches, transfers
from tests.samples import sample

pytestmark = pytest.mark.parametrize("cupy", ["emulated"], indirect=True)

X, COORDS, NEIGHBORS = sample(1500, 112)
READINGS = {
    "counts": lambda cupy: Matrix(on_device(cupy, sparse.csr_matrix(np.ceil(3 * X))), normalize="auto"),
    "chosen genes": lambda cupy: Matrix(on_device(cupy, sparse.csr_matrix(X)), genes=np.arange(0, 112, 2)),
    "unsorted": lambda cupy: on_device(cupy, shuffled_rows(X)),
}


def relevance(cupy, X, method):
    coords, neighbors = cupy.asarray(COORDS), cupy.asarray(NEIGHBORS)
    return gpurel.gene_relevance(
        X, coords, method, neighbors if method == "paper" else None, n_tiles=32
    ).global_relevance


def cost(cupy, job, make_matrix=lambda cupy: on_device(cupy, sparse.csr_matrix(X))):
    costs.reset()
    JOBS[job](cupy, make_matrix(cupy))
    return np.array([costs.launches, costs.waits])


JOBS = {
    "default": lambda cupy, X: relevance(cupy, X, "regression"),
    "paper": lambda cupy, X: relevance(cupy, X, "paper"),
    "trend": lambda cupy, X: gpurel.path_ranking(X, cupy.asarray(COORDS), [[-0.8, -0.8], [0.8, 0.6]], width=0.4).order,
}


@pytest.mark.parametrize(("job", "most_launches", "waits"), [("default", 42, 8), ("paper", 30, 5), ("trend", 37, 5)])
def test_a_call_makes_few_launches_and_waits(cupy, job, most_launches, waits):
    found = cost(cupy, job)
    assert 10 < found[0] <= most_launches
    assert 0 < found[1] <= waits


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("reading", READINGS)
def test_other_ways_to_read_add_few_however_large_x_is(cupy, monkeypatch, job, reading):
    monkeypatch.setattr(memory, "BLOCK_VALUES", 1000)
    added = cost(cupy, job, READINGS[reading]) - cost(cupy, job)
    assert added[0] <= 15
    assert added[1] <= 2


def test_a_trend_brings_no_array_of_cells_to_the_host(cupy):
    def bytes_to_host(n_cells):
        X, coords, _ = sample(n_cells)
        arguments = on_device(cupy, sparse.csr_matrix(X)), cupy.asarray(coords), [[-0.8, -0.8], [0.8, 0.6]]
        transfers.reset()
        gpurel.path_ranking(*arguments, width=0.1, depth=False)
        return transfers.to_host

    assert 0 <= bytes_to_host(12_000) - bytes_to_host(6000) < 200  # A thousandth of the coordinates tell the bounds.


def test_each_gene_s_pyramid_is_built_once(cupy, monkeypatch):
    kernels = select_backend("gpu")
    for module in (kernels, kernels.slopes):
        monkeypatch.setattr(module, "PYRAMID_BYTES", 100_000)
    relevance(cupy, on_device(cupy, sparse.csr_matrix(X)), "regression")
    counts = Counter(name.partition("<")[0] for name in launches)
    assert counts["build_pyramid"] == counts["summarise"] == counts["fit_slopes"] > 1
