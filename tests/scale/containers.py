"""One matrix in every container, and small data to put in them."""

import anndata
import h5py
import numpy as np
import pytest
import zarr
from scipy import sparse

from tests.samples import sample, untidy

LAYOUTS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}
ODD_ROWS = (0, 1, 9, 4, 0, 1, 45, 30)
"""Chunks of 90 cells, of which the fourth stores no value."""


def scene():
    X, coords, neighbors = sample()
    X[10:14] = 0
    X[:, 5] = 0
    return X, coords, neighbors


def counts_of(X):
    return np.round(np.expm1(X)).astype(np.int32)


def dask_array():
    pytest.importorskip("distributed", reason="needs gpurel's extra 'dask'")
    return pytest.importorskip("dask.array")


def on_disk(X, folder, kind="h5", **options):
    root = h5py.File(folder / "X.h5", "w") if kind == "h5" else zarr.open_group(folder / "X.zarr", mode="w")
    anndata.io.write_elem(root, "X", X, dataset_kwargs=options)
    return anndata.io.sparse_dataset(root["X"]) if sparse.issparse(X) else root["X"]


def in_dask(X, chunks, layout=np.asarray):
    return dask_array().from_array(X, chunks=chunks).map_blocks(layout, meta=layout(X[:1, :1]))


def lazily_read(X, folder):
    dask_array()
    element = on_disk(X, folder).group
    element.file.flush()
    return anndata.experimental.read_elem_lazy(element, chunks=(7, 37) if X.format == "csr" else (90, 7))


CONTAINERS = {
    "csr": lambda X, _: sparse.csr_array(X),
    "csc": lambda X, _: sparse.csc_array(X),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "untidy": lambda X, _: untidy(X),
    "untidy csc": lambda X, _: untidy(X.T).T,
    "h5 dense": lambda X, folder: on_disk(X, folder, chunks=(7, 5), compression="gzip"),
    "h5 csr": lambda X, folder: on_disk(sparse.csr_matrix(X), folder),
    "h5 csc": lambda X, folder: on_disk(sparse.csc_matrix(X), folder, compression="gzip"),
    "h5 untidy": lambda X, folder: on_disk(untidy(X), folder),
    "zarr dense": lambda X, folder: on_disk(X, folder, "zarr", chunks=(40, 20)),
    "zarr csr": lambda X, folder: on_disk(sparse.csr_matrix(X), folder, "zarr"),
    "lazy csr": lambda X, folder: lazily_read(sparse.csr_matrix(X), folder),
    "lazy csc": lambda X, folder: lazily_read(sparse.csc_matrix(X), folder),
    "dask dense": lambda X, _: in_dask(X, (ODD_ROWS, -1)),
    "dask csr": lambda X, _: in_dask(X, (ODD_ROWS, -1), sparse.csr_matrix),
    "dask split genes": lambda X, _: in_dask(X, (40, (1, 0, 20, 16))),
    "dask split csc": lambda X, _: in_dask(X, (40, 20), sparse.csc_matrix),
    "dask columns": lambda X, _: in_dask(X, (-1, 10)),
}
