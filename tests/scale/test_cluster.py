"""A real cluster of two worker processes."""

import os
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from gpurel._data import memory
from gpurel._relevance import METHODS
from tests.samples import assert_same, run
from tests.scale.containers import CONTAINERS, ODD_ROWS, in_dask, scene

distributed = pytest.importorskip("distributed", reason="needs gpurel's extra 'dask'")

X, COORDS, NEIGHBORS = scene()
analyse = partial(run, coords=COORDS, neighbors=NEIGHBORS, n_tiles=16, backend="cpu")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_VALUES", 200)


def fetched(client):
    """The names of all that workers have fetched from each other."""
    logs = client.run(lambda dask_worker: [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]])
    return {key[0] if isinstance(key, tuple) else key for keys in logs.values() for key in keys}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["dask csr", "dask columns"])
def test_workers_give_what_memory_gives(client, kind, method):
    assert_same(analyse(CONTAINERS[kind](X, None), method=method), analyse(X, method=method))


@pytest.mark.parametrize("persist", [False, True])
def test_only_sums_travel(client, persist):
    import dask

    def make(block_info=None):
        return sparse.csr_matrix(X[slice(*block_info[None]["array-location"][0])])

    lazy = dask.array.map_blocks(make, chunks=((3,) * 30, (37,)), meta=sparse.csr_matrix(X[:1]))
    if persist:
        lazy = lazy.persist()
        distributed.wait(lazy)
    before = fetched(client)
    assert_same(analyse(lazy), analyse(X))
    moved = fetched(client) - before
    assert moved
    assert all(name.startswith("gpurel") for name in moved), moved


def test_a_killed_worker_changes_nothing(client, tmp_path):
    def die_once(part):
        if part.shape[0] == 45:
            with suppress(FileExistsError):
                (tmp_path / "killed").touch(exist_ok=False)
                os._exit(1)
        return part

    lazy = in_dask(X, (ODD_ROWS, -1), sparse.csr_matrix)
    wanted, found = analyse(lazy), analyse(lazy.map_blocks(die_once, meta=lazy._meta))
    assert (tmp_path / "killed").exists()
    for name in ("derivatives", "top_genes", "p_values"):
        np.testing.assert_array_equal(getattr(found, name), getattr(wanted, name))
