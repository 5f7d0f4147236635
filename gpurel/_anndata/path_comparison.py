"""The result of `tl.compare_paths` in an AnnData."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._path import PathComparison
from .along import StoredAlongPath, checksum, pack_curves, positions_column
from .expression import Expression
from .given_path import GivenPath
from .loading import host_array
from .stored import common_entry, var_columns
from .writing import write_result

_IN_VAR = ("effect", "onset", "peak", "pvalue", "fdr")
_ARMS = ("first", "second")


def store_path_comparison(
    key: str, found: PathComparison, expression: Expression, paths: list[GivenPath], params: Mapping[str, Any]
) -> None:
    """Write a comparison into the AnnData that `expression` belongs to."""
    adata, arms = expression.adata, found.arms
    genes = {"effect": found.effects, "onset": found.onsets, "peak": found.peaks, "pvalue": found.p_values}
    genes |= {"fdr": found.fdr, "score": found.scores, "n_expressing": found.n_expressing}
    genes |= {"mean": found.means, "spread": found.spreads}
    positions, codes = positions_column(adata, arms.cells, arms.positions), np.full(adata.n_obs, -1, np.int8)
    codes[arms.cells] = arms.arms
    params, sources = {**params, "groups": np.array(arms.names, object)}, paths[:1]
    if paths[0].is_pseudotime:
        params["pseudotime"], sources = np.array([given.embedding.key for given in paths], object), paths
    entry = {
        **common_entry(expression, paths[0].embedding, params, genes),
        "curves": dict(zip(_ARMS, map(pack_curves, found.curves), strict=True)),
        "points": dict(zip(_ARMS, arms.paths, strict=False)),
        "checksum": checksum([values for given in sources for values in given.embedding.coords.T], positions),
    }
    var = var_columns(key, expression, {f"{key}_{name}": genes[name] for name in _IN_VAR})
    obs = {f"{key}_position": positions, f"{key}_group": pd.Categorical.from_codes(codes, pd.Index(arms.names))}
    write_result(adata, key, StoredPathComparison.TOOL, entry, var=var, obs=obs)


@dataclass(eq=False, repr=False)
class StoredPathComparison(StoredAlongPath):
    """A stored comparison of two branches, or of two conditions along one path."""

    TOOL = "compare_paths"
    COLUMNS = (*_IN_VAR, "score", "n_expressing")

    @property
    def groups(self) -> list[str]:
        """The reference first."""
        return host_array(self.params["groups"]).tolist()

    @property
    def paths(self) -> list[np.ndarray]:
        """The corners of the one path or of the two; none for pseudotimes."""
        points = self._entry["points"]
        return [] if self.pseudotimes else [host_array(points[arm]) for arm in _ARMS if arm in points]

    @cached_property
    def arms(self) -> np.ndarray:
        """Per cell: its index in `groups`, or -1."""
        return pd.Index(self.groups).get_indexer(self._obs_column("group").to_numpy(object))

    def bands(self, genes: np.ndarray) -> list[pd.DataFrame]:
        """For each group, over the part of the path that its cells cover: gene, position, value, lower and upper."""
        tables = []
        for code, arm in enumerate(_ARMS):
            curves, covered = self._unpack_curves(self._entry["curves"][arm], genes), self.positions[self.arms == code]
            positions = np.unique(curves.stretches.grid().clip(covered.min(), covered.max()))
            tables.append(self._bands(curves, genes, positions))
        return tables
