"""The markers of the stored islands, of the groups in an `obs` column, or of a selection."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data import Matrix
from .._data.memory import parse_limit
from .._kernels import BackendName
from .._markers import Effects, compare_with_rest, measure_levels
from .._stats import SIGNIFICANT_FDR
from .cells import find_cells, find_groups
from .expression import Expression, find_expression
from .loading import host_array
from .relevance import StoredRelevance, load_relevance
from .writing import read_result, result_keys

_READING_DEFAULTS = {"layer": None, "use_raw": None, "mask_var": None, "normalize": "auto"}


@dataclass(frozen=True, eq=False)
class Markers:
    """Each group's difference from the other cells."""

    groups: pd.Categorical
    """Each group, once."""
    genes: pd.Index
    n_cells: np.ndarray
    effects: Effects

    @staticmethod
    def measure(
        matrix: Matrix, genes: pd.Index, groups: pd.Categorical, labels: np.ndarray, progress: bool | None
    ) -> "Markers":
        """From one pass. `labels` numbers each cell's group; the next number is for other cells, and -1 for none."""
        levels = measure_levels(matrix, labels, int(labels.max()) + 1, progress)
        return _of_rows(groups, genes, levels.n_cells, compare_with_rest(levels), np.arange(len(groups)))

    def table(self, n_genes: int | None = None) -> pd.DataFrame:
        """As `get.markers` returns it."""
        order = self.order[:, :n_genes]
        rows, genes = np.arange(len(order)).repeat(order.shape[1]), order.ravel()
        effects = {name: values[rows, genes] for name, values in self.effects._asdict().items()}
        names = {"group": self.groups[rows], "gene": self.genes[genes]}
        return pd.DataFrame({**names, **effects, "n_cells": self.n_cells[rows]})

    @cached_property
    def order(self) -> np.ndarray:
        """Groups × genes: the genes' numbers, best first."""
        return np.argsort(-self.effects.score, axis=1, kind="stable")

    def leading(self, n_genes: int) -> list[np.ndarray]:
        """Per group: its best genes of those that are significantly higher in it. There may be fewer, or none."""
        return [
            row[fdr[row] < SIGNIFICANT_FDR][:n_genes] for row, fdr in zip(self.order, self.effects.fdr, strict=True)
        ]


def find_markers(
    adata: AnnData,
    groupby: str | None,
    cells: Any,
    key: str,
    gene_symbols: str | None,
    reading: Mapping[str, Any],
    backend: BackendName,
    memory_limit: int | str | None = None,
    progress: bool | None = None,
) -> Markers:
    """For the arguments of `get.markers`. `reading` holds some of those of `find_expression`."""
    reading = {**_READING_DEFAULTS, **reading}
    if groupby is None and cells is None:
        if given := [name for name, default in _READING_DEFAULTS.items() if not _is_default(reading[name], default)]:
            raise ValueError(
                f"The islands' markers are stored, so {given[0]} has no effect. "
                f"Pass groupby='{key}_island' to work them out anew."
            )
        return island_markers(load_relevance(adata, key, gene_symbols=gene_symbols))

    expression = _as_analysed(adata, key, reading)
    genes, (groups, labels) = expression.names(gene_symbols), _labels(adata, groupby, cells)
    matrix = Matrix.of(expression.matrix, False, backend).within(parse_limit(memory_limit))
    return Markers.measure(matrix, genes, groups, labels, progress)


def island_markers(stored: StoredRelevance) -> Markers:
    """Of the islands that still have cells, as they were when they were analysed."""
    islands = stored.islands
    if islands is None:
        raise ValueError(f"The result {stored.key!r} is from before gpurel found islands. Run tl.gene_relevance again.")
    if islands.levels is None:
        raise ValueError(
            "The embedding is one piece, so it has no islands to compare. Pass groupby, such as a column of "
            "clusters, or a selection as cells. gpurel.get.relevance tells what changes within the piece."
        )
    groups = pd.Categorical(islands.labels.categories, dtype=islands.labels.dtype)
    return _of_rows(groups, stored.names, islands.levels.n_cells, compare_with_rest(islands.levels), islands.numbers)


def _as_analysed(adata: AnnData, key: str, reading: dict[str, Any]) -> Expression:
    """The matrix that the result under `key` read, normalised as it was then, unless `reading` says otherwise."""
    if key == "relevance" and key not in result_keys(adata):
        return find_expression(adata, **reading)
    params = read_result(adata, key, StoredRelevance.TOOL)["params"]
    analysed = {"layer": params.get("layer"), "use_raw": bool(params["use_raw"]) and adata.raw is not None}
    is_named = reading["layer"] is not None or reading["use_raw"] is not None
    found = find_expression(adata, **(reading if is_named else reading | analysed))
    if found.normalize == "auto" and analysed == {"layer": found.layer, "use_raw": found.use_raw}:
        return replace(found, normalize=host_array(params.get("normalize", "auto")).item()).as_found()
    return found


def _is_default(value: Any, default: str | None) -> bool:
    return value is None if default is None else value == default


def _of_rows(
    groups: pd.Categorical, genes: pd.Index, n_cells: np.ndarray, effects: Effects, rows: np.ndarray
) -> Markers:
    return Markers(groups, genes, n_cells[rows].astype(np.int64), Effects._make(part[rows] for part in effects))


def _labels(adata: AnnData, groupby: str | None, cells: Any) -> tuple[pd.Categorical, np.ndarray]:
    """The groups to report, and each cell's number among them or -1. The rest of a selection has the number 1."""
    selected = np.zeros(adata.n_obs, bool)
    selected[find_cells(adata, cells)] = True
    if groupby is None:
        if selected.all():
            raise ValueError("The selection holds all cells, so none are left to compare it with. Select fewer.")
        return pd.Categorical([cells if isinstance(cells, str) else "selection"]), (~selected).astype(np.int32)
    groups = find_groups(adata, groupby)
    groups = pd.Categorical.from_codes(np.where(selected, groups.codes, -1), dtype=groups.dtype)
    groups = groups.remove_unused_categories()
    if len(groups.categories) < 2:
        raise ValueError(
            f"Markers compare groups, and these cells have {len(groups.categories)} in adata.obs[{groupby!r}]. "
            "Choose another column or more cells; or pass cells alone, to compare them with all others."
        )
    return pd.Categorical(groups.categories, dtype=groups.dtype), groups.codes
