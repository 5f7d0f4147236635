"""What the library says of a view's state, by its public calls alone."""

import io
import warnings

import numpy as np
import pandas as pd

import gpurel


def ranking(adata, state, **options):
    adata = adata.copy()
    options |= {name: state[name] for name in ("score", "n_points", "lag", "width") if name in state}
    along, cells = state.get("path"), in_section(adata, state)
    if state.get("pseudotime"):
        along, cells, options["width"] = state["pseudotime"], region(adata, state), None
    with warnings.catch_warnings(action="ignore"):
        gpurel.tl.path_ranking(adata, along, state.get("basis"), dims=state.get("dims"), cells=cells, **options)
    return gpurel.get.path(adata)


def with_relevance(adata, basis="X_umap", **options):
    return gpurel.tl.gene_relevance(adata, basis, copy=True, **options)


def cells_inside(coords, lasso):
    """Those around which the lasso's angles add up to a turn or more."""
    corners = np.array(lasso) @ [1, 1j] - (coords @ [1, 1j])[:, None]
    return np.flatnonzero(np.abs(np.angle(np.roll(corners, -1, axis=1) / corners).sum(axis=1)) > np.pi)


def in_section(adata, state):
    return (adata.obs["section"] == state["section"]).to_numpy() if state.get("section") else None


def selection(adata, state):
    """A mask, or None."""
    basis, shown = state.get("basis", "X_umap"), in_section(adata, state)
    if group := state.get("group"):
        cells = np.flatnonzero(adata.obs[group["column"]] == group["label"])
    elif not state.get("lasso"):
        return None
    elif basis == "spatial" and shown is None:  # Only the explorer knows where it lays the sections.
        cells = gpurel.explorer.cells_in_lasso(adata, state["lasso"], basis)
    else:
        cells = cells_inside(adata.obsm[basis][:, state.get("dims", [0, 1])], state["lasso"])
    return np.isin(np.arange(adata.n_obs), cells) & (True if shown is None else shown)


def region(adata, state):
    return in_section(adata, state) if (cells := selection(adata, state)) is None else cells


def relevance(analysed, state):
    return gpurel.get.relevance(analysed, cells=region(analysed, state))


def markers(adata, state):
    cells, shown = selection(adata, state), in_section(adata, state)
    return (
        gpurel.get.markers(adata, cells=cells)
        if shown is None
        else gpurel.get.markers(adata[shown].copy(), cells=cells[shown])
    )


def top(table, count=50):
    return list(table["gene"][:count])


def assert_csv_holds(content, table):
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))  # CSV has no categories.
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(content)), table, check_dtype=False, rtol=1e-4, atol=1e-6)
