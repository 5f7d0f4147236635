"""What a state shows. The page, the exports, the figure, the code and the widget all read it here."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import _anndata
from .._arrays import to_host
from .._path import PathRanking, TrendRanking
from ..pl._arrows import ArrowGrid
from ..pl._colors import distinct_colors
from ..pl._path_panels import corridor_borders, outlined
from ..pl._plane import Plane
from ._checksums import of_column
from ._data import GeneTable
from ._embedding import Column
from ._layout import Cells
from ._notes import in_page_words, listening, say
from ._relevance import N_MAPPED, Modules
from ._source import Source
from ._state import State, parse_state

N_PLOTTED = 5
CHOOSE_A_SECTION = "A path runs within one section. Choose a section first."
EMPTY_SELECTION = "The selection holds no cells. Draw the lasso around some, or choose another group."
_ARROWS_ACROSS = 22


class Profiles(NamedTuple):
    genes: list[str]
    colors: list[str]
    values: np.ndarray
    """Genes × the points of the path."""
    bands: np.ndarray | None = None
    """For trends, 2 × genes × points: the lower and the upper end of the 95% band."""


@dataclass(frozen=True, eq=False)
class Window(Plane):
    """A plane whose bounds are given, and whose `xy` holds only the cells within them."""

    corners: Any = None

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.corners


class View:
    """A state on its data. It lasts for one request: whatever is costly is remembered by the embedding."""

    def __init__(self, source: Source, state: State, is_rough: bool = False) -> None:
        self.source, self.embedding = source, source.prepared(state.basis, state.dims)
        self.data, self.layout = self.embedding.data, self.embedding.layout(state.section)
        self.state = state.changed(basis=self.embedding.basis, dims=self.embedding.dims)
        self.is_rough = is_rough and state.score == "trend" and state.pseudotime is None
        """Whether the trend along the path rests on a sample of its corridor, and goes untested."""

    @classmethod
    def first(cls, source: Source, data: str | None = None) -> "View":
        """Before the user has chosen anything. It has their stored path, if the explorer ranks that as they did."""
        point_size = float(np.clip(round(440 / np.sqrt(source.adata.n_obs)) / 2, 1.5, 7))
        state = State(data=data, column=source.first_column, point_size=point_size, **source.first_embedding)
        blank = cls(source, state)
        for key in sorted(_anndata.result_keys(source.adata, _anndata.StoredPath.TOOL), key=lambda key: key != "path"):
            with contextlib.suppress(ValueError):  # It is stale, or cannot be ranked here.
                stored = _anndata.load_path_ranking(source.adata, key)
                expected = stored.table["score"].to_numpy()
                for view in blank._ways_to_show(stored):
                    found = to_host(view.rank().scores)
                    if found.shape == expected.shape and np.allclose(found, expected, atol=1e-4):
                        return view
        return blank

    @classmethod
    def moved(cls, source: Source, state: State, basis: str, dims: list[int] | None, section: str | None) -> "View":
        """On another embedding or section. A colouring by islands goes on, with the islands there."""
        view, islands = cls(source, state.moved_to(basis, dims, section)), None
        with contextlib.suppress(ValueError), listening():  # The last embedding may be gone, and its notes are past.
            islands = source.prepared(state.basis, state.dims).islands_column
        if state.color_by == "column" and islands is not None and state.column == islands:
            return view.changed(column=view.embedding.islands_column, wants_relevance=True)
        return view

    def _ways_to_show(self, stored: _anndata.StoredPath) -> Iterator["View"]:
        """As it was given; or else by its cells' positions, which also hold for clusters and for one lineage."""

        def view(**fields: Any) -> View:
            return View(self.source, parse_state(self.state.model_dump() | stored.settings._asdict() | fields))

        state, params = self.state, stored.params
        if stored.pseudotimes:
            yield view(pseudotime=stored.pseudotimes[0])
        elif (stored.embedding.key, stored.embedding.columns.tolist()) != (state.basis, state.dims):
            return
        elif "groupby" not in params:
            sections = self.embedding.sections
            section = None if sections is None else str(sections[stored.members.cells[0]])
            if state.section in (None, section):
                drawn = {"path": stored.points.tolist(), "section": section}
                drawn["path_checksum"] = self.embedding.layout(section).checksum
                if stored.is_trend:  # A width that the trend chose should not bind the next path.
                    yield view(**drawn, width=None)
                yield view(**drawn)
        if stored.is_trend:
            yield view(pseudotime=f"{stored.key}_position", width=None)

    def changed(self, **fields: Any) -> "View":
        return View(self.source, self.state.changed(**fields))

    def fitted(self) -> "View":
        """Without the genes and the columns that the data lack, as they may since the state was made."""
        state, genes, columns = self.state, self.data.genes, self.data.columns
        wants_relevance = self.wants_relevance or self.embedding.stored_relevance() is not None
        # Without relevance, the map or the islands would start a pass over all the data unasked.
        columns += [self.embedding.islands_column] * wants_relevance
        lost = [gene for gene in [*(state.plotted or ()), state.gene] if gene is not None and gene not in genes]
        changes: dict[str, Any] = {"plotted": state.plotted and [gene for gene in state.plotted if gene in genes]}
        named = {"column": state.column, "pseudotime": state.pseudotime, "group": state.group and state.group.column}
        for field, name in named.items():
            if name is not None and name not in columns:
                lost.append(name)
                changes[field] = None
        if lost:
            say(f"Not in these data, and so no longer shown: {', '.join(dict.fromkeys(lost))}.")
        if state.gene not in genes:
            changes["gene"] = None
        if {"gene": state.gene not in genes, "map": not wants_relevance, "module": state.module is None}.get(
            state.color_by
        ):
            changes["color_by"] = "column"
        return self.changed(**changes, wants_relevance=wants_relevance, arrows=state.arrows and wants_relevance)

    @property
    def path(self) -> list[list[float]]:
        """The drawn path. It is set aside while a pseudotime is chosen."""
        return self.state.path if self.state.pseudotime is None else []

    def rank(self) -> PathRanking:
        """Raises if there is no path that can be ranked. A pseudotime is ranked among the selected cells."""
        state, embedding = self.state, self.embedding
        if state.pseudotime is not None:
            return embedding.rank(self._column(state.pseudotime), self._region, state.scoring, False)
        if self.layout.plane.grid is not None:
            raise ValueError(CHOOSE_A_SECTION)
        return embedding.rank(state.path, self.layout.cells, state.scoring, self.is_rough)

    @property
    def ranking(self) -> PathRanking | None:
        return self._ranked[0]

    @property
    def path_problem(self) -> str | None:
        """Why the path has no ranking, or why that needs caution."""
        return self._ranked[1]

    @cached_property
    def _ranked(self) -> tuple[PathRanking | None, str | None]:
        if not self.state.path and self.state.pseudotime is None:
            return None, None
        try:
            ranking = self.rank()
        except (ValueError, TypeError) as error:
            return None, in_page_words(str(error))
        return ranking, None if self.is_rough else ranking.caution

    def ranking_table(self, genes: np.ndarray | None = None) -> pd.DataFrame:
        """The columns of `get.path`, for the genes with these numbers; by default all, best first."""
        ranking = self.rank()
        if genes is None:
            table = pd.DataFrame({"gene": self.data.names, **ranking.columns()})
            return table.iloc[to_host(ranking.order)].reset_index(drop=True)
        if self.is_rough and isinstance(ranking, TrendRanking):
            _, direction, onset, peak = map(to_host, ranking.features(genes))
            score = to_host(ranking.scores)[genes]
            return pd.DataFrame({"score": score, "direction": direction, "onset": onset, "peak": peak, "fdr": np.nan})
        return pd.DataFrame({"gene": self.data.names[genes], **ranking.columns(genes)})

    def profiles(self) -> Profiles:
        """Of the plotted genes. There are none without a ranking."""
        ranking, genes = self.ranking, self.state.plotted
        if ranking is None or genes == []:
            return Profiles([], [], np.zeros((0, 0)))
        genes = genes or list(self.data.genes[to_host(ranking.order)[:N_PLOTTED]])
        numbers, bands = self.data.find_genes(genes), None
        if isinstance(ranking, TrendRanking):
            bands = to_host(ranking.bands(numbers)).transpose(0, 2, 1)
        return Profiles(genes, distinct_colors(len(genes)), to_host(ranking.profiles(numbers)).T, bands)

    def cells_along(self) -> np.ndarray:
        """A cell for each point of the profiles."""
        ranking = self.rank()
        if not isinstance(ranking, TrendRanking):
            return to_host(ranking.cells)
        cells, positions = map(to_host, ranking.members)
        return cells[np.searchsorted((positions[1:] + positions[:-1]) / 2, np.linspace(0, 1, ranking.n_points))]

    def outlined_cells(self) -> np.ndarray:
        """SlowMoMan's scores take so few cells that they are marked one by one. A trend has its corridor."""
        if self.ranking is None or isinstance(self.ranking, TrendRanking):
            return np.zeros(0, np.intp)
        return outlined(self.ranking.members).cells

    def corridor(self) -> list[np.ndarray]:
        """The closed lines around the cells of a drawn path, each points × 2."""
        ranking = self.ranking
        if ranking is None or ranking.width is None:
            return []
        return corridor_borders(ranking.path, ranking.width, isinstance(ranking, TrendRanking))

    @property
    def selection(self) -> np.ndarray | None:
        """The cells in the lasso or in the group, or None without either."""
        return None if self._selected is None else self._selected.indices

    @cached_property
    def _selected(self) -> Cells | None:
        state = self.state
        if state.lasso:
            return self.embedding.in_lasso(self.layout, state.lasso)
        if state.group is None:
            return None
        return self.embedding.in_group(self.layout, self._column(state.group.column), state.group.label)

    @property
    def _region(self) -> Cells | None:
        """The selection, or else the section, or None for all cells."""
        if self.is_selection_empty:
            raise ValueError(EMPTY_SELECTION)
        return self._selected or self.layout.cells

    def _column(self, name: str) -> Column:
        return Column(name, of_column(self.data.adata.obs, name))

    @property
    def is_selection_empty(self) -> bool:
        return self.selection is not None and not len(self.selection)

    @property
    def wants_relevance(self) -> bool:
        return self.state.wants_relevance or bool(self.state.lasso or self.state.group)

    def relevance_table(self) -> GeneTable:
        """In the selection, or else in all cells that are shown."""
        return self.embedding.relevance_table(self._region)

    def markers(self) -> GeneTable:
        """Of the selection, against the other cells that are shown."""
        if self.selection is None:
            raise ValueError("No cells are selected. Draw a lasso around some, or click a group in the legend.")
        return self.embedding.markers(self._region, self.layout.cells)

    def modules(self) -> Modules:
        """Of the whole embedding. Raises if it has none."""
        return self.embedding.relevance().modules()

    def module_scores(self, module: str) -> np.ndarray:
        modules = self.modules()
        if module not in modules.listed.table["module"].cat.categories:
            raise ValueError(f"There is no module {module!r} any more. Choose another.")
        return modules.scores(module)

    def map_genes(self) -> list[str]:
        """The selection's best genes, or else those that `pl.relevance_map` chooses."""
        if self.selection is None:
            return self.embedding.relevance().map_genes()
        if self.is_selection_empty:
            return []
        table, genes = self.relevance_table()
        return list(genes[table["relevance"].to_numpy() > 0][:N_MAPPED])

    @cached_property
    def in_window(self) -> tuple[Window, np.ndarray]:
        """The part of the plane that is in view, and the cells in it."""
        plane, window = self.layout.plane, self.state.window
        corners = self.layout.placed.bounds if window is None else (np.min(window, axis=0), np.max(window, axis=0))
        if (corners[0] == corners[1]).any():
            raise ValueError("The view's window has no area. Show all cells.")
        cells, grid = self.layout.by_height.in_box(*corners), plane.grid
        if grid is not None:
            is_named = [((corners[0] <= place) & (place <= corners[1])).all() for place in grid.name_places]
            grid = grid._replace(names=list(compress(grid.names, is_named)), name_places=grid.name_places[is_named])
        return Window(plane.xy[cells], plane.names, y_down=plane.y_down, grid=grid, corners=corners), cells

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
