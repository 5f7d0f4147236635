"""Group: from a path in any of its forms to the cells along it, one tissue section at a time."""

from typing import Any, NamedTuple

import numpy as np

from .._messages import say
from .axis import Axis, along_pseudotime, count_distinct, require_cells
from .clusters import Route, visits
from .corridor import USUAL_WIDTH, Corridor
from .labels import Labels
from .line import check_corners, resample
from .sheet import Sheet, require_near, require_within

_OWN_SECTION = 0.9
"""A drawn path belongs to the section that has at least this share of the cells near it."""


class Placed(NamedTuple):
    """The cells along a path, and those among which it was laid."""

    along: Axis | Corridor
    sheet: Sheet

    @property
    def axis(self) -> Axis:
        return self.along.axis if isinstance(self.along, Corridor) else self.along


class Placer:
    """Lays paths among the cells of a `sheet`. `sections` has a label for every cell of the matrix."""

    def __init__(self, sheet: Sheet, n_cells: int, sections: Labels | None) -> None:
        self.sheet, self._n_cells = sheet, n_cells
        self._sections: dict[str, Sheet] = {}
        if sections is not None:
            codes = sections.codes[sheet.cells]
            self._sections = {sections.names[code]: sheet.where(codes == code) for code in np.unique(codes[codes >= 0])}
        self._named = dict(self._sections)
        if len(self._sections) == 1:
            self.sheet = self._sections.popitem()[1]

    def within(self, section: str | None) -> "Placer":
        """For the section that a saved path was drawn on, if any."""
        if section is None:
            return self
        if section not in self._named:
            raise ValueError(
                f"The path was drawn on the section {section!r}, and none of these cells is known to lie in it. Give "
                "the sections as library_key; or to use the path on other cells, pass "
                "gpurel.path.load_path(path).points."
            )
        return Placer(self._named[section], self._n_cells, None)

    def place(self, path: Any, groupby: Any, width: float | None, max_cells: int | None = None) -> Placed:
        """The axis of a trend."""
        if path is None:
            if width is not None:
                raise ValueError("width is for a path through an embedding. On a pseudotime, choose with `cells`.")
            return Placed(along_pseudotime(self.sheet.cells, self._times()), self.sheet)
        if groupby is not None:
            routes = self._routes(path, groupby)
            axes = [route.axis(sheet.cells, width) for route, sheet in routes]
            cells, positions = (np.concatenate(parts) for parts in zip(*(axis[:2] for axis in axes), strict=True))
            order = np.argsort(cells, kind="stable")
            require_cells(len(cells), count_distinct(positions), width)
            return Placed(Axis(cells[order], positions[order], axes[0].corners, width), routes[0][1])
        corners, sheet = self.line(path, None)
        if not ((sheet.bounds[0] <= corners) & (corners <= sheet.bounds[1])).all():
            require_within(resample(corners, 64), sheet)
        corridor = sheet.corridors.along(corners, width, max_cells)
        if corridor.least_distance > USUAL_WIDTH * sheet.diagonal:
            require_near(np.array([corridor.least_distance]), sheet)
        require_cells(corridor.counts.sum(), int(np.count_nonzero(corridor.counts)), corridor.width)
        return Placed(corridor, sheet)

    def line(self, path: Any, groupby: Any) -> tuple[np.ndarray, Sheet]:
        """The corners of a path, and the cells of the one section that it runs on."""
        if path is None:
            return check_corners(np.array([self._times().min(), self._times().max()]), 1), self.sheet
        if groupby is not None:
            if len(routes := self._routes(path, groupby)) > 1:
                raise self._on_many_sections(list(self._sections))
            return routes[0][0].corners, routes[0][1]
        corners = check_corners(path, self.sheet.n_dims)
        return corners, self._section_under(corners) if self._sections else self.sheet

    def _times(self) -> np.ndarray:
        if self.sheet.n_dims != 1:
            raise ValueError("Give a path through the embedding. Without one, coords must be a pseudotime: one column.")
        return self.sheet.host_coords[0]

    def _routes(self, names: Any, groupby: Any) -> list[tuple[Route, Sheet]]:
        """A path of its own for each section that has all the clusters."""
        clusters = Labels.of(groupby, self._n_cells, "groupby")
        visited, sheets = visits(clusters, names), [self.sheet]
        if self._sections:
            whole = {n: s for n, s in self._sections.items() if np.isin(visited, clusters.codes[s.cells]).all()}
            if not whole:
                raise ValueError("No section has all of the path's clusters. Name fewer, or pass library_key=None.")
            if lacking := [name for name in self._sections if name not in whole]:
                say(f"Left out, for lack of one of the path's clusters: the sections {', '.join(lacking)}.")
            sheets = list(whole.values())
        return [(Route(s.host_coords, clusters.codes[s.cells], visited, clusters.names), s) for s in sheets]

    def _section_under(self, corners: np.ndarray) -> Sheet:
        near = {name: sheet.corridors.count_near(corners) for name, sheet in self._sections.items()}
        best = max(near, key=near.__getitem__)
        if near[best] < _OWN_SECTION * sum(near.values()):
            raise self._on_many_sections([name for name, count in near.items() if count])
        return self._sections[best]

    @staticmethod
    def _on_many_sections(names: list[str]) -> ValueError:
        return ValueError(
            f"The path runs over {len(names)} sections ({', '.join(names[:5])}{', …' if len(names) > 5 else ''}), "
            f"whose cells must not be mixed. Choose one with `cells`, as in cells=sections == {names[0]!r}; or pass "
            "library_key=None if the sections are aligned."
        )
