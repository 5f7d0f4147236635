"""Paths given in an AnnData's terms, and the result of `tl.path_ranking` in it."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import to_host
from .._checks import check_count
from .._kernels import BackendName
from .._path import PathRanker, PathRanking, SavedPath, load_path, path_ranking, path_through
from .._path.result import Members
from .embedding import Embedding, basis_key, find_embedding
from .expression import Expression
from .loading import column, host_array
from .stored import StoredResult, common_entry, var_columns
from .writing import write_result

_SETTINGS = ("score", "n_points", "lag", "width")
_TOLERANCE = 1e-4
"""Of a score. Well above the rounding between backends."""


def find_path(
    adata: AnnData, path: Any, basis: str | None, dims: int | Sequence[int] | None, groupby: str | None
) -> tuple[Any, Embedding]:
    """The corners of a path in any of its forms, and the embedding that they lie in."""
    default = "umap" if basis is None else basis
    if groupby is not None:
        embedding = find_embedding(adata, default, dims)
        return path_through(embedding.coords, column(adata.obs, groupby, "adata.obs"), path), embedding
    if isinstance(path, str | os.PathLike):
        path = load_path(path, lambda: find_embedding(adata, default, dims).coords)
    if not isinstance(path, SavedPath):
        if isinstance(path, Sequence) and any(isinstance(step, str) for step in path):
            raise ValueError("For a path through clusters, name the column of adata.obs that holds them in groupby.")
        return path, find_embedding(adata, default, dims)
    embedding = find_embedding(
        adata, (path.basis or default) if basis is None else basis, path.dims if dims is None else dims
    )
    other_basis = path.basis is not None and basis_key(adata, path.basis) != embedding.key
    if other_basis or path.dims not in (None, tuple(embedding.columns)):
        raise ValueError(
            f"The path was drawn on the basis {path.basis!r} with dims={path.dims}, not on {embedding.key!r} with "
            f"dims={tuple(embedding.columns.tolist())}. Leave basis and dims out, or pass its coordinates: "
            "gpurel.path.load_path(path).points."
        )
    return path.points, embedding


def rank_path(expression: Expression, embedding: Embedding, path: Any, **settings: Any) -> PathRanking:
    """Rank the chosen genes. They are picked from the rows on the path, so the matrix is never copied."""
    return path_ranking(expression.matrix, embedding.coords, path, **settings)


def store_path(key: str, ranking: PathRanking, expression: Expression, embedding: Embedding) -> None:
    """Write a ranking into the AnnData that `expression` belongs to."""
    adata = expression.adata
    shown = {"score": ranking.scores, "direction": ranking.directions, "peak": ranking.peaks}
    genes = {name: to_host(values) for name, values in shown.items()}
    positions = np.full(adata.n_obs, np.nan)
    positions[to_host(ranking.members.cells)] = to_host(ranking.members.positions)
    params = {
        "score": ranking.score,
        "n_points": len(ranking.points),
        "lag": int(ranking.lag),
        "width": None if ranking.width is None else float(ranking.width),
    }
    entry = {
        **common_entry(expression, embedding, params, genes),
        "points": ranking.path,
        "checksum": _checksum(embedding.coords, positions),
    }
    var = var_columns(key, expression, {f"{key}_{name}": values for name, values in genes.items()})
    write_result(adata, key, StoredPath.TOOL, entry, var=var, obs={f"{key}_position": positions})


def load_path_ranking(
    adata: AnnData, key: str = "path", *, gene_symbols: str | None = None, backend: BackendName = "auto"
) -> "StoredPath":
    """Open what `tl.path_ranking` stored under `key`, or raise an error that says what to do."""
    return StoredPath(adata, key, gene_symbols, backend)


@dataclass(eq=False, repr=False)
class StoredPath(StoredResult):
    """A stored path ranking. It holds for as long as the cells on the path are all there, and in their places."""

    TOOL = "path_ranking"

    backend: BackendName = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.embedding

    @cached_property
    def embedding(self) -> Embedding:
        """The embedding that the path runs through."""
        basis = self.params["basis"]
        try:
            found = find_embedding(self.adata, basis, host_array(self.params["dims"]).tolist())
        except ValueError as error:
            raise self._stale(f"adata.obsm[{basis!r}] is gone or has lost dimensions") from error
        grown = self.adata.n_obs > int(self._entry["n_cells"])
        if grown or _checksum(found.coords, self.positions) != int(self._entry["checksum"]):
            raise self._stale(f"cells on the path were removed, cells were added, or adata.obsm[{basis!r}] has changed")
        return found

    @property
    def points(self) -> np.ndarray:
        """Corners × dims."""
        return host_array(self._entry["points"])

    @cached_property
    def positions(self) -> np.ndarray:
        """Per cell: where along the path it was used, from 0 to 1, or NaN."""
        if (name := f"{self.key}_position") not in self.adata.obs.columns:
            raise self._stale(f"adata.obs[{name!r}] is gone")
        return column(self.adata.obs, name, "adata.obs").to_numpy(np.float64)

    @cached_property
    def members(self) -> Members:
        """The cells that were used, in order along the path, and their positions."""
        used = np.flatnonzero(~np.isnan(self.positions))
        cells = used[np.argsort(self.positions[used], kind="stable")]
        return Members(cells, self.positions[cells])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per gene, in the order of `names`: gene, score, direction and peak."""
        numbers = {name: self._per_gene(name) for name in ("score", "direction", "peak")}
        return pd.DataFrame({"gene": self.names, **numbers})

    @cached_property
    def order(self) -> np.ndarray:
        """The genes' numbers, best first. Constant genes, which have no peak, come last."""
        return np.lexsort([-self.table["score"], self.table["peak"].isna()])

    def choose_genes(self, genes: Any, n_genes: int) -> np.ndarray:
        """The numbers of `genes`, or without them of the `n_genes` best that vary."""
        if genes is not None:
            return self.find_genes(genes)
        best = self.order[: min(check_count("n_genes", n_genes, 1), self.table["peak"].count())]
        if not len(best):
            raise ValueError("No gene varies along the path. Draw another, or check the matrix that was ranked.")
        return best

    def profiles(self, genes: np.ndarray) -> pd.DataFrame:
        """Positions × the genes with these numbers, read from the matrix anew."""
        distinct, places = np.unique(genes, return_inverse=True)
        expression = self._analysed_expression()
        settings = {name: host_array(self.params[name]).item() for name in _SETTINGS if name in self.params}
        found = PathRanker(expression.matrix.of_genes(distinct), self.coords, self.backend, index=False).rank(
            self.points, **settings
        )
        if not np.allclose(to_host(found.scores), self._per_gene("score")[distinct], rtol=0, atol=_TOLERANCE):
            raise self._stale(f"{expression.where} no longer holds the values that were ranked")
        index = pd.Index(np.linspace(0, 1, len(found.points)), name="position")
        return pd.DataFrame(to_host(found.profiles(places)), index, self.names[genes].rename("gene"))


def _checksum(coords: np.ndarray, positions: np.ndarray) -> int:
    """Of the cells on the path, in whatever order they are."""
    used = ~np.isnan(positions)
    rows = np.column_stack([coords[used], positions[used]]).astype(np.float32)
    return zlib.crc32(rows[np.lexsort(rows.T)].tobytes())
