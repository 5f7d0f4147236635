"""One embedding of the data, prepared for many questions. It holds no choice of any view."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from .. import _anndata
from .._anndata.given_path import find_pseudotime
from .._anndata.sections import say_sections
from .._path import PathRanker, PathRanking
from ._checksums import stored_results
from ._data import Data, GeneTable
from ._layout import Cells, Layout
from ._notes import listening, remembered
from ._relevance import Relevance, compute, find_stored

_N_REMEMBERED = 4
"""Of each kind of answer. Searching, ticking and exporting all ask for the last again, in each tab."""
_CELLS_UNDER_THE_PEN = 2000


class Column(NamedTuple):
    """A column of `obs` as the key of a cache."""

    name: str
    version: object


class PreparedEmbedding:
    """Two dimensions of an embedding. X is read only for the rows of a path, until relevance or markers are wanted."""

    def __init__(self, data: Data, basis: str, dims: tuple[int, ...], section_column: str | None) -> None:
        if len(dims) != 2:
            raise ValueError(
                f"The explorer shows two dimensions, not {len(dims)}. Choose another basis, or other dims."
            )
        self.data, self.basis, self.dims, self.section_column = data, basis, list(dims), section_column
        self.found = _anndata.find_embedding(data.adata, basis, self.dims)
        sections: dict[str, Any] = {"library_key": section_column} if section_column else {}
        self.fitting_options = data.fitting_options | sections
        """Those of the data, with the sections by their column's name."""
        self.sections = _anndata.find_sections(data.adata, section_column, self.found)
        if self.sections is not None and "library_key" not in data.fitting_options:
            say_sections(section_column, self.sections)

        self.layout = remembered(self._new_layout, _N_REMEMBERED)
        self._ranker = remembered(self._new_ranker, _N_REMEMBERED)
        self._rank = remembered(self._new_ranking, _N_REMEMBERED)
        self._in_lasso = remembered(
            lambda layout, lasso: Cells(layout.by_height.in_lasso(np.array(lasso))), _N_REMEMBERED
        )
        self.in_group = remembered(
            lambda layout, column, label: Cells(layout.labelled(self.column(column.name), label)), _N_REMEMBERED
        )
        self._table = remembered(lambda relevance, cells: relevance.table(cells and cells.indices), _N_REMEMBERED)
        self.markers = remembered(
            lambda cells, among: data.markers(cells.indices, among and among.indices), _N_REMEMBERED
        )
        self._stored = remembered(lambda _results: find_stored(data, basis, self.dims))
        self._computed = remembered(lambda: compute(data, basis, self.dims, self.fitting_options))

    def rank(
        self, along: list[list[float]] | Column, cells: Cells | None, scoring: dict[str, Any], is_rough: bool
    ) -> PathRanking:
        """Along a drawn path or a pseudotime. A rough trend rests on a sample of the corridor."""
        settings = scoring | {"max_cells": _CELLS_UNDER_THE_PEN if is_rough else None}
        if isinstance(along, Column):
            return self._rank(along, cells, None, tuple(settings.items()))
        if len(along) < 2:
            raise ValueError("A path needs at least two points. Hold the button down and drag across the cells.")
        return self._rank(None, cells, _hashable(along), tuple(settings.items()))

    def in_lasso(self, layout: Layout, lasso: list[list[float]]) -> Cells:
        return self._in_lasso(layout, _hashable(lasso))

    def stored_relevance(self) -> Relevance | None:
        return self._stored(stored_results(self.data.adata))

    def relevance(self) -> Relevance:
        return self.stored_relevance() or self._computed()

    def relevance_table(self, cells: Cells | None) -> GeneTable:
        return self._table(self.relevance(), cells)

    @property
    def relevance_key(self) -> str:
        """Under which the result is stored, or would be."""
        return stored.key if (stored := self.stored_relevance()) else self.data.free_key("relevance")

    @property
    def islands_column(self) -> str:
        return f"{self.relevance_key}_island"

    def column(self, name: str) -> Any:
        """Of `obs`; or the islands, where the explorer has to find them."""
        is_own = name not in self.data.adata.obs.columns and name == self.islands_column
        return self.relevance().column(name) if is_own else self.data.column(name)

    def _new_layout(self, section: str | None) -> Layout:
        layout = Layout(self.found, self.sections, section)
        # Load the kernels now and not under the pen, if a few rows cost nothing to read.
        if layout.plane.grid is None:
            with contextlib.suppress(ValueError), listening():
                ranker = self._ranker(None, layout.cells)
                if self.data.matrix.storage.whole is not None:
                    ranker.rank(layout.placed.xy[:8], max_cells=100).columns([0])
        return layout

    def _new_ranker(self, pseudotime: Column | None, cells: Cells | None) -> PathRanker:
        data = self.data
        axis = self.found if pseudotime is None else find_pseudotime(data.adata, pseudotime.name)
        fitting = _anndata.Fitting(cells and cells.indices, **self.fitting_options)
        return fitting.ranker(data.expression, _anndata.GivenPath(None, axis), data.backend, data.indexed_matrix())

    def _new_ranking(self, pseudotime: Column | None, cells: Cells | None, path: Any, settings: Any) -> PathRanking:
        return self._ranker(pseudotime, cells).rank(path and np.array(path), **dict(settings))


def _hashable(line: Any) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, line))
