"""A path in any of its forms, in an AnnData's terms."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import suggest
from .._data import Matrix
from .._kernels import BackendName
from .._path import PathRanker, SavedPath, load_path
from .._path.formats import is_path_text
from .._path.labels import as_text
from .._sums import Depth
from .cells import find_cells, find_covariates, find_groups
from .embedding import Embedding, basis_key, find_embedding
from .expression import Expression
from .loading import check_anndata, column
from .sections import find_sections, section_column


class GivenPath(NamedTuple):
    """What the array level takes of a path."""

    path: Any
    """None for a pseudotime."""
    embedding: Embedding
    """For a pseudotime, that as one dimension, with its column's name as the key."""
    clusters: pd.Series | None = None

    @property
    def is_pseudotime(self) -> bool:
        return self.path is None


def find_path(
    adata: AnnData, path: Any, basis: str | None, dims: int | Sequence[int] | None, groupby: str | None
) -> GivenPath:
    """A name is that of a column of `obs` if there is one, and otherwise that of a file."""
    check_anndata(adata)
    if path is None:
        raise ValueError("Give a path: its corners, a saved one, clusters with groupby, or a pseudotime in adata.obs.")
    if groupby is not None:
        return GivenPath(path, find_embedding(adata, basis, dims, use_z=True), column(adata.obs, groupby, "adata.obs"))
    if isinstance(path, str) and path in adata.obs.columns:
        return GivenPath(None, find_pseudotime(adata, path))
    if isinstance(path, str) and not is_path_text(path) and not os.path.isfile(path):  # noqa: PTH113  It may be long.
        raise FileNotFoundError(
            f"The path {path[:200]!r} is neither a file, nor a column of adata.obs, nor a string exported by "
            f"SlowMoMan. {suggest(path[:200], adata.obs.columns)}"
        )
    if isinstance(path, str | os.PathLike):
        path = load_path(path, lambda: find_embedding(adata, basis, dims).coords)
    if not isinstance(path, SavedPath):
        if isinstance(path, Sequence) and any(isinstance(step, str) for step in path):
            raise ValueError("For a path through clusters, name the column of adata.obs that holds them in groupby.")
        if isinstance(path, pd.Series | np.ndarray) and path.shape == (adata.n_obs,):
            raise ValueError("path has one value for each cell. Store a pseudotime in adata.obs, and pass its name.")
        return GivenPath(path, find_embedding(adata, basis, dims, use_z=_has_z(path)))
    basis, dims = basis or path.basis, path.dims if dims is None else dims
    embedding = find_embedding(adata, basis, dims, use_z=_has_z(path.points))
    other_basis = path.basis is not None and basis_key(adata, path.basis) != embedding.key
    if other_basis or path.dims not in (None, tuple(embedding.columns)):
        raise ValueError(
            f"The path was drawn on the basis {path.basis!r} with dims={path.dims}, not on {embedding.key!r} with "
            f"dims={tuple(embedding.columns.tolist())}. Leave basis and dims out, or pass its coordinates: "
            "gpurel.path.load_path(path).points."
        )
    return GivenPath(path, embedding)


def _has_z(corners: Any) -> bool:
    """Corners with two columns were drawn on the tissue as seen from above."""
    return (corners if hasattr(corners, "shape") else np.array(corners, object)).shape[1:] == (3,)


def find_pseudotime(adata: AnnData, name: str) -> Embedding:
    """A numeric column of `obs` as an embedding of one dimension. Infinite values become NaN."""
    values = column(adata.obs, name, "adata.obs")
    kind = values.dtype.categories.dtype if isinstance(values.dtype, pd.CategoricalDtype) else values.dtype
    if not pd.api.types.is_numeric_dtype(kind):
        raise TypeError(
            f"adata.obs[{name!r}] holds labels, and a pseudotime needs numbers. For a path through clusters, list "
            f"them in path, with groupby={name!r}."
        )
    times = values.astype("Float64" if values.dtype is not kind else kind).to_numpy(np.float64, na_value=np.nan)
    return Embedding(
        name, np.zeros(1, np.int64), np.where(np.isinf(times), np.nan, times)[:, None], None, [name], False
    )


class Fitting(NamedTuple):
    """The arguments of `tl.path_ranking` and `tl.compare_paths` that say how the cells are chosen and fitted."""

    cells: Any
    covariates: str | Sequence[str] | None = None
    depth: Depth = "auto"
    independent: bool | None = None
    library_key: str | None = "auto"

    def ranker(
        self, expression: Expression, given: GivenPath, backend: BackendName, indexed: Matrix | None = None
    ) -> PathRanker:
        """To rank many paths, pass the matrix `indexed` by cell."""
        adata, embedding = expression.adata, given.embedding
        saved = self._saved_column(adata, given)
        return PathRanker(
            expression.matrix if indexed is None else indexed,
            embedding.coords,
            backend,
            index=indexed is not None,
            cells=None if self.cells is None else find_cells(adata, self.cells),
            covariates=find_covariates(adata, self.covariates),
            depth=self.depth,
            independent=self._is_independent(given),
            library_key=find_groups(adata, saved) if saved else find_sections(adata, self.library_key, embedding),
        )

    def params(self, adata: AnnData, given: GivenPath, basis: str | None, dims: Any) -> dict[str, Any]:
        """What to store of these and of the path's form. `basis` and `dims` say where a pseudotime is drawn."""
        covariates = [self.covariates] if isinstance(self.covariates, str) else self.covariates
        params: dict[str, Any] = {
            "covariates": None if covariates is None or not len(covariates) else np.array(covariates, object),
            "depth": self.depth,
            "independent": self._is_independent(given),
            "library_key": section_column(adata, self._saved_column(adata, given) or self.library_key, given.embedding),
            "chosen_cells": self.cells is not None,
        }
        if given.clusters is not None:
            params |= {"groupby": given.clusters.name, "clusters": np.array([as_text(n) for n in given.path], object)}
        if given.is_pseudotime:
            can_be_drawn = basis or basis_key(adata, "umap") or basis_key(adata, "spatial")
            shown = find_embedding(adata, basis, dims) if can_be_drawn else None
            params |= {"basis": shown and shown.key, "dims": shown and shown.columns, "pseudotime": given.embedding.key}
        return params

    def _saved_column(self, adata: AnnData, given: GivenPath) -> str | None:
        """The column of sections that a saved path names, unless the user has named another."""
        name = given.path.library_key if isinstance(given.path, SavedPath) else None
        return name if self.library_key in ("auto", name) and name in adata.obs.columns else None

    def _is_independent(self, given: GivenPath) -> bool:
        return given.embedding.is_independent(self.independent)
