"""What the library says of a view's state, by its public calls alone."""

import io
import warnings

import numpy as np
import pandas as pd

import gpurel


def ranking(adata, state):
    adata = adata.copy()
    scoring = {name: state[name] for name in ("score", "n_points", "lag", "width") if name in state}
    with warnings.catch_warnings(action="ignore"):
        gpurel.tl.path_ranking(adata, state["path"], state.get("basis"), dims=state.get("dims"), **scoring)
    return gpurel.get.path(adata)


def with_relevance(adata, basis="X_umap", **options):
    return gpurel.tl.gene_relevance(adata, basis, copy=True, **options)


def cells_inside(coords, lasso):
    """Those around which the lasso's angles add up to a turn or more."""
    corners = np.array(lasso) @ [1, 1j] - (coords @ [1, 1j])[:, None]
    return np.flatnonzero(np.abs(np.angle(np.roll(corners, -1, axis=1) / corners).sum(axis=1)) > np.pi)


def relevance(analysed, state):
    coords = analysed.obsm[state["basis"]][:, state["dims"]]
    return gpurel.get.relevance(analysed, cells=cells_inside(coords, state["lasso"]) if state["lasso"] else None)


def top(table, count=50):
    return list(table["gene"][:count])


def assert_csv_holds(content, table):
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))  # CSV has no categories.
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(content)), table, check_dtype=False, rtol=1e-4, atol=1e-6)
