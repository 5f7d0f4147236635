"""What a call asks of the device. A launch costs the host microseconds and a wait idles the GPU, so both must stay few.

The emulation counts them. Lower a limit when a change saves some, and raise one only for a reason.
"""

import numpy as np
import pytest
from scipy import sparse

import gpurel
from gpurel._data import Matrix, memory
from tests.cuda.test_device import on_device
from tests.cuda.test_kernels import shuffled_rows
from tests.harness import costs
from tests.samples import sample

pytestmark = pytest.mark.parametrize("cupy", ["emulated"], indirect=True)

X, COORDS, NEIGHBORS = sample(300, 112)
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


@pytest.mark.parametrize(("job", "launches", "waits"), [("default", 40, 8), ("paper", 30, 5), ("trend", 22, 5)])
def test_a_call_makes_few_launches_and_waits(cupy, job, launches, waits):
    found = cost(cupy, job)
    assert 10 < found[0] <= launches
    assert 0 < found[1] <= waits


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("reading", READINGS)
def test_other_ways_to_read_add_few_however_large_x_is(cupy, monkeypatch, job, reading):
    monkeypatch.setattr(memory, "BLOCK_VALUES", 1000)
    added = cost(cupy, job, READINGS[reading]) - cost(cupy, job)
    assert added[0] <= 15
    assert added[1] <= 2
