"""What a state shows. The page, the exports, the figure, the code and the widget all read it here."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _anndata
from .._arrays import to_host
from .._path import PathRanking
from ..pl._arrows import ArrowGrid
from ..pl._colors import distinct_colors
from ..pl._plane import Plane
from ._notes import in_page_words, say
from ._relevance import N_MAPPED, GeneTable
from ._source import Source
from ._state import SCORING, State, parse_state

N_PLOTTED = 5
_ARROWS_ACROSS = 22


class Profiles(NamedTuple):
    genes: list[str]
    colors: list[str]
    values: np.ndarray
    """Genes × the points of the path."""


@dataclass(frozen=True, eq=False)
class Window(Plane):
    """A plane whose bounds are given, and whose `xy` holds only the cells within them."""

    corners: Any = None

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.corners


class View:
    """A state on its data. It lasts for one request: whatever is costly is remembered by the embedding."""

    def __init__(self, source: Source, state: State) -> None:
        self.source, self.embedding = source, source.prepared(state.basis, state.dims)
        self.data = self.embedding.data
        self.state = state.changed(basis=self.embedding.basis, dims=self.embedding.dims)

    @classmethod
    def first(cls, source: Source, data: str | None = None) -> "View":
        """Before the user has chosen anything. It has their stored path, if the explorer ranks that as they did."""
        point_size = float(np.clip(round(440 / np.sqrt(source.adata.n_obs)) / 2, 1.5, 7))
        state = State(data=data, column=source.first_column, point_size=point_size, **source.first_embedding)
        blank = cls(source, state)
        for key in sorted(_anndata.result_keys(source.adata, _anndata.StoredPath.TOOL), key=lambda key: key != "path"):
            with contextlib.suppress(ValueError):  # It is stale, or does not lie on this embedding.
                if view := blank._with_stored_path(key):
                    return view
        return blank

    def _with_stored_path(self, key: str) -> "View | None":
        stored = _anndata.load_path_ranking(self.data.adata, key)
        if (stored.embedding.key, stored.embedding.columns.tolist()) != (self.state.basis, self.state.dims):
            return None
        scoring = {name: _anndata.host_array(stored.params[name]).item() for name in SCORING if name in stored.params}
        fields = {"path": stored.points.tolist(), "checksum": self.embedding.checksum, **scoring}
        view = View(self.source, parse_state(self.state.model_dump() | fields))
        found, expected = to_host(view.rank().scores), stored.table["score"].to_numpy()
        return view if found.shape == expected.shape and np.allclose(found, expected, atol=1e-4) else None

    def changed(self, **fields: Any) -> "View":
        return View(self.source, self.state.changed(**fields))

    def fitted(self) -> "View":
        """Without the genes and the column that the data lack, as they may since the state was made."""
        state, genes = self.state, self.data.genes
        lost = [gene for gene in [*(state.plotted or ()), state.gene] if gene is not None and gene not in genes]
        changes: dict[str, Any] = {"plotted": state.plotted and [gene for gene in state.plotted if gene in genes]}
        if state.column is not None and state.column not in self.data.columns:
            lost.append(state.column)
            changes["column"] = None
        if lost:
            say(f"Not in these data, and so no longer shown: {', '.join(dict.fromkeys(lost))}.")
        if state.gene not in genes:
            changes["gene"] = None
        wants_relevance = self.wants_relevance or self.embedding.stored_relevance() is not None
        # A map of a new embedding would start a pass over all the data unasked.
        if {"gene": state.gene not in genes, "map": not wants_relevance}.get(state.color_by):
            changes["color_by"] = "column"
        return self.changed(**changes, wants_relevance=wants_relevance, arrows=state.arrows and wants_relevance)

    def rank(self) -> PathRanking:
        """Raises if there is no path that can be ranked."""
        return self.embedding.rank(self.state.path, self.state.scoring)

    @property
    def ranking(self) -> PathRanking | None:
        return self._ranked[0]

    @property
    def path_problem(self) -> str | None:
        """Why the path has no ranking, or why that needs caution."""
        return self._ranked[1]

    @cached_property
    def _ranked(self) -> tuple[PathRanking | None, str | None]:
        if not self.state.path:
            return None, None
        try:
            ranking = self.rank()
        except ValueError as error:
            return None, in_page_words(str(error))
        return ranking, ranking.caution

    def ranking_table(self, genes: np.ndarray | None = None) -> pd.DataFrame:
        """The columns of `get.path`, for the genes with these numbers; by default all, best first."""
        ranking = self.rank()
        genes = to_host(ranking.order) if genes is None else genes
        return pd.DataFrame({"gene": self.data.names[genes], **ranking.columns(genes)})

    def profiles(self) -> Profiles:
        """Of the plotted genes. There are none without a ranking."""
        ranking, genes = self.ranking, self.state.plotted
        if ranking is None or genes == []:
            return Profiles([], [], np.zeros((0, 0)))
        genes = genes or list(self.data.genes[to_host(ranking.order)[:N_PLOTTED]])
        return Profiles(genes, distinct_colors(len(genes)), to_host(ranking.profiles(self.data.find_genes(genes))).T)

    @property
    def selection(self) -> np.ndarray | None:
        """The cells in the lasso, or None without one."""
        return self.embedding.selection(self.state.lasso)

    @property
    def is_lasso_empty(self) -> bool:
        return self.selection is not None and not len(self.selection)

    @property
    def wants_relevance(self) -> bool:
        return self.state.wants_relevance or bool(self.state.lasso)

    def relevance_table(self) -> GeneTable:
        """In the lasso, or else in all cells."""
        if self.is_lasso_empty:
            raise ValueError("The lasso holds no cells. Draw it around some.")
        return self.embedding.relevance_table(self.state.lasso)

    def map_genes(self) -> list[str]:
        """The lasso's best genes, or else those that `pl.relevance_map` chooses."""
        if self.selection is None:
            return self.embedding.relevance().map_genes()
        if self.is_lasso_empty:
            return []
        table, genes = self.relevance_table()
        return list(genes[table["relevance"].to_numpy() > 0][:N_MAPPED])

    @cached_property
    def in_window(self) -> tuple[Window, np.ndarray]:
        """The part of the plane that is in view, and the cells in it."""
        plane, window = self.embedding.plane, self.state.window
        corners = self.embedding.placed.bounds if window is None else (np.min(window, axis=0), np.max(window, axis=0))
        if (corners[0] == corners[1]).any():
            raise ValueError("The view's window has no area. Show all cells.")
        cells = self.embedding.by_height.in_box(*corners)
        return Window(plane.xy[cells], plane.names, y_down=plane.y_down, corners=corners), cells

    @property
    def has_arrows(self) -> bool:
        return self.state.arrows and self.state.color_by == "gene" and self.state.gene is not None

    def arrows(self) -> tuple[np.ndarray, np.ndarray]:
        """Arrows × (x, y) of the tails and of the heads, for the cells in view."""
        window, cells = self.in_window
        if self.state.gene is None or not self.has_arrows or len(cells) < 2:
            return np.zeros((0, 2)), np.zeros((0, 2))
        grid = ArrowGrid(window, _ARROWS_ACROSS)
        slopes = self.embedding.relevance().derivatives(self.state.gene, cells[grid.cells], self.embedding.dims)
        centres, steps = grid.arrows(slopes)
        return centres - steps / 2, centres + steps / 2
