"""The result of `tl.path_ranking` in an AnnData."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arrays import to_host
from .._data import Matrix
from .._kernels import BackendName
from .._path import PathRanking, TrendRanking
from .._path.curves import Curves
from .._path.scores import PEAK_STATIONS, smoothing_windows
from .._path.settings import Settings
from .._path.sheet import Sheet
from .._path.slowmoman import ProfileRanking
from .along import StoredAlongPath, checksum, pack_curves, positions_column
from .expression import Expression
from .given_path import GivenPath, find_pseudotime
from .loading import host_array
from .stored import common_entry, var_columns
from .writing import write_result

_IN_VAR = ("score", "direction", "peak", "effect", "onset", "pvalue", "fdr")
_TOLERANCE = 1e-4
"""Of a score. Well above the rounding between backends."""


def store_path(
    key: str, ranking: PathRanking, expression: Expression, given: GivenPath, params: Mapping[str, Any]
) -> None:
    """Write a ranking into the AnnData that `expression` belongs to."""
    adata, genes, fit = expression.adata, ranking.columns(), {}
    if isinstance(ranking, TrendRanking):
        genes |= {"mean": ranking.curves.genes.mean, "spread": ranking.spreads}
        fit, members = {"curves": pack_curves(ranking.curves)}, ranking.axis[:2]
    else:
        assert isinstance(ranking, ProfileRanking)
        genes["span"], members = to_host(ranking.spans), ranking.members
    positions = positions_column(adata, *map(to_host, members))
    settings = {name: getattr(ranking, name) for name in Settings._fields}
    entry = {
        **common_entry(expression, given.embedding, {**settings, **params}, genes),
        **fit,
        "points": ranking.path,
        "checksum": checksum(list(given.embedding.coords.T), positions),
    }
    shown = {f"{key}_{name}": genes[name] for name in _IN_VAR if name in genes}
    var = _outdated_columns(adata, key, shown) | var_columns(key, expression, shown)
    write_result(adata, key, StoredPath.TOOL, entry, var=var, obs={f"{key}_position": positions})


def _outdated_columns(adata: AnnData, key: str, new: Mapping[str, Any]) -> dict[str, None]:
    """Those that the last ranking wrote. Scores differ in their columns, so a `new` one may be the user's own."""
    earlier = adata.uns.get(key, {}).get("genes", ())
    written = dict.fromkeys(f"{key}_{name}" for name in _IN_VAR if name in earlier)
    if "score" in earlier and (taken := [name for name in new if name in adata.var.columns and name not in written]):
        raise ValueError(
            f"adata.var[{taken[0]!r}] holds something else, which would be lost. Choose another key_added."
        )
    return written


def load_path_ranking(
    adata: AnnData, key: str = "path", *, gene_symbols: str | None = None, backend: BackendName = "auto"
) -> "StoredPath":
    """Open what `tl.path_ranking` stored under `key`, or raise an error that says what to do."""
    return StoredPath(adata, key, gene_symbols, backend)


@dataclass(eq=False, repr=False)
class StoredPath(StoredAlongPath):
    """A stored path ranking. A trend holds its curves; SlowMoMan's profiles are read from the matrix again."""

    TOOL = "path_ranking"
    COLUMNS = (*_IN_VAR, "n_expressing")

    backend: BackendName = "auto"

    @property
    def settings(self) -> Settings:
        stored = {name: host_array(self.params[name]).item() for name in Settings._fields if name in self.params}
        return Settings(**stored)

    @property
    def is_trend(self) -> bool:
        return self.settings.score == "trend"

    @property
    def points(self) -> np.ndarray:
        """Corners × dims. For a pseudotime, its lowest and its highest value."""
        return host_array(self._entry["points"])

    @cached_property
    def curve_positions(self) -> np.ndarray:
        """Where `curves` gives values, from 0 to 1. They lie closer where the cells do."""
        return self._fit(np.arange(0)).stretches.grid() if self.is_trend else np.linspace(0, 1, PEAK_STATIONS)

    @cached_property
    def curve_cells(self) -> np.ndarray:
        """How many of the path's cells are nearest to each of `curve_positions`."""
        borders = (self.curve_positions[1:] + self.curve_positions[:-1]) / 2
        return np.diff(np.searchsorted(self.members.positions, borders), prepend=0, append=len(self.members.cells))

    def curves(self, genes: np.ndarray) -> np.ndarray:
        """`curve_positions` × the genes with these numbers: their smooth curves."""
        if self.is_trend:
            return self._fit(genes).values(self.curve_positions)
        return smoothing_windows(self.settings.n_points) @ self._scored_profiles(genes)

    def bands(self, genes: np.ndarray, positions: np.ndarray | None = None) -> pd.DataFrame:
        """The columns gene, position, value, lower and upper; by default at `curve_positions`."""
        if not self.is_trend:
            raise ValueError(
                f'The result {self.key!r} is by score="{self.settings.score}", which fits no curves. '
                'Run gpurel.tl.path_ranking with score="trend".'
            )
        return self._bands(self._fit(genes), genes, self.curve_positions if positions is None else positions)

    def profiles(self, genes: np.ndarray) -> pd.DataFrame:
        """Evenly spaced positions × the genes with these numbers: a trend's curves, or the values that were scored."""
        positions = np.linspace(0, 1, self.settings.n_points)
        values = self._fit(genes).values(positions) if self.is_trend else self._scored_profiles(genes)
        return pd.DataFrame(values, pd.Index(positions, name="position"), self.names[genes].rename("gene"))

    def _fit(self, genes: np.ndarray) -> Curves:
        return self._unpack_curves(self._entry["curves"], genes)

    def _scored_profiles(self, genes: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(genes, return_inverse=True)
        expression, cells = self._analysed_expression(), np.sort(self.members.cells)
        coords = find_pseudotime(self.adata, *self.pseudotimes).coords if self.pseudotimes else self.coords
        matrix = Matrix.of(expression.matrix.of_genes(distinct), False, self.backend)
        sheet = Sheet(cells, coords[cells].T.astype(np.float64, order="C"))
        found = ProfileRanking(self.settings, self.points, matrix, sheet, index=False, is_new=False)
        is_same = np.allclose(to_host(found.scores), self._per_gene("score")[distinct], rtol=0, atol=_TOLERANCE)
        # Scores ignore a gene's scale, so they alone would let a scaled matrix pass.
        if "span" in self._entry["genes"]:
            is_same &= np.allclose(to_host(found.spans), self._per_gene("span")[distinct], rtol=_TOLERANCE, atol=0)
        if not is_same:
            raise self._changed(expression.where)
        return to_host(found.profiles(places))
