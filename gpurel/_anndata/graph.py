"""The user's neighbours in expression space."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import is_sparse
from .._checks import as_array, suggest
from .._kernels import BackendName
from .._neighbors import N_COMPONENTS, nearest_neighbors
from .embedding import basis_key
from .loading import computed


def find_graph(
    adata: AnnData, neighbors_key: str | None = None, backend: BackendName = "auto"
) -> Callable[[], Any] | None:
    """The array level's `neighbors` argument: a function, so that nothing is read or searched until it is needed.

    It gives the stored graph, or else the neighbours in the stored principal components. With neither, this returns
    None, and the array level searches in components of its own.
    """
    key = neighbors_key or "neighbors"
    entry = adata.uns.get(key)
    entry = entry if isinstance(entry, Mapping) else {}
    for kind in ("distances", "connectivities"):
        name = entry.get(f"{kind}_key", kind if key == "neighbors" else f"{key}_{kind}")
        if name in adata.obsp:
            return partial(_from_obsp, adata, name, kind)
        if kind in entry:
            return partial(_as_distances, entry[kind], kind)
    if neighbors_key is not None:
        if neighbors_key in adata.obsp:
            kind = "connectivities" if "connectivities" in neighbors_key else "distances"
            return partial(_from_obsp, adata, neighbors_key, kind)
        known = [name for name, value in adata.uns.items() if isinstance(value, Mapping) and "params" in value]
        known = [name for name in known if name != key and "n_neighbors" in adata.uns[name]["params"]]
        raise ValueError(
            f"Found no graph for neighbors_key={neighbors_key!r}. {suggest(neighbors_key, [*known, *adata.obsp])} "
            "To make one, run scanpy.pp.neighbors."
        )
    return find_component_neighbors(adata, backend)


def find_component_neighbors(
    adata: AnnData, backend: BackendName, cells: Any = slice(None)
) -> Callable[[], Any] | None:
    """A function that searches among these cells in the stored principal components, or None if there are none."""
    if (key := basis_key(adata, "pca")) is None:
        return None

    def search() -> Any:
        components = adata.obsm[key]
        components = components.to_numpy() if isinstance(components, pd.DataFrame) else components
        return nearest_neighbors(components[:, :N_COMPONENTS][cells], backend=backend)

    return search


def _from_obsp(adata: AnnData, name: str, kind: str) -> Any:
    return _as_distances(adata.obsp[name], kind)


def _as_distances(graph: Any, kind: str) -> Any:
    """Only the order of distances counts, so strong connections become short ones by their sign."""
    graph = computed(graph)
    if not is_sparse(graph):
        graph = as_array(graph).astype(np.float64, copy=False)  # Integers would be read as indices.
        return graph if kind == "distances" else -graph
    if kind == "connectivities":
        graph = graph.tocsr().copy()
        graph.data = -graph.data.astype(np.float32)
    return graph
