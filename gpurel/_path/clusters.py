"""A path through named clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from .axis import Axis
from .corridor import project
from .labels import Labels, as_text
from .line import check_corners
from .sheet import Sheet

SAMPLE_CELLS = 1000
_BODY = 3
"""A cluster's body reaches this many median distances from its centre. What lies beyond is a stray or a far part."""
_EDGE_QUANTILE = 0.98
_REFINEMENTS = 4


def path_through(coords: Any, labels: Any, names: Sequence[Any]) -> np.ndarray:
    """Make a path through the centres of clusters, from the far edge of the first to the far edge of the last.

    A corner is always one of its cluster's cells, even if the cluster is curved. If it is split, the corner lies in
    its larger part.

    Parameters
    ----------
    coords
        Cells × dimensions.
    labels
        Each cell's cluster.
    names
        The clusters to visit. They are compared as text, and may repeat.

    Returns
    -------
    Corners × dimensions, one corner for each of `names`, to pass to `gpurel.path_ranking`.

    Examples
    --------
    >>> import gpurel
    >>> coords = [[0, 0], [1, 0], [2, 0], [5, 0], [6, 0], [7, 0]]
    >>> gpurel.path.path_through(coords, ["stem"] * 3 + ["T"] * 3, ["stem", "T"]).tolist()
    [[0.0, 0.0], [7.0, 0.0]]
    """
    sheet = Sheet.of(coords, len(coords), None)
    clusters = Labels.of(labels, len(coords), "labels")
    return Route(sheet.host_coords, clusters.codes[sheet.cells], visits(clusters, names), clusters.names).corners


def visits(clusters: Labels, names: Sequence[Any]) -> list[int]:
    """The codes of the clusters that a path names, in turn."""
    if np.ndim(names) != 1 or len(set(map(as_text, names))) < 2:
        raise ValueError(f"A path through clusters needs a list of at least two different ones, not {names!r}.")
    return [clusters.code(name, "cluster") for name in names]


class Route:
    """The path through the clusters `visited`, among cells with these `coords` (dims × cells) and cluster `codes`."""

    def __init__(self, coords: np.ndarray, codes: np.ndarray, visited: list[int], names: list[str]) -> None:
        self._coords, self._visited = coords, visited
        self._members = {code: np.flatnonzero(codes == code) for code in visited}
        if empty := [names[code] for code, cells in self._members.items() if not len(cells)]:
            raise ValueError(
                f"The cluster {empty[0]!r} has no cell that is chosen and has coordinates. Leave it out of the path."
            )
        places = {code: coords[:, cells].T for code, cells in self._members.items()}
        medoids = {code: _medoid(some) for code, some in places.items()}
        bodies = {code: _body(some, medoids[code]) for code, some in places.items()}
        self._centres = centres = check_corners([medoids[code] for code in visited])
        pairs = zip(np.diff(centres, axis=0), visited, visited[1:], strict=False)
        self._steps = np.array([_across(step, bodies[first], bodies[second]) for step, first, second in pairs])
        self.corners = centres.copy()
        self.corners[0], before = _far_edge(bodies[visited[0]], centres[0], -self._heading(0))
        self.corners[-1], after = _far_edge(bodies[visited[-1]], centres[-1], self._heading(len(self._steps)))
        self._stations = np.cumsum([0, before, *np.linalg.norm(self._steps, axis=1), after])

    def axis(self, cells: np.ndarray, width: float | None) -> Axis:
        """Each cell stands at its cluster's centre, moved by as much as it lies before or after that centre.

        It never passes the next centre. Unlike the nearest point of the line, this piles no cells up at the corners.
        """
        stations, positions = self._stations, np.full(len(cells), np.nan)
        for code, members in self._members.items():
            visit = self._visited.index(code)
            offsets = self._heading(visit) @ (self._coords[:, members] - self._centres[visit][:, None])
            before, own, after = stations[visit : visit + 3]
            is_outward = ((offsets < 0) & (visit == 0)) | ((offsets > 0) & (visit == len(self._visited) - 1))
            room = np.where(offsets < 0, own - before, after - own)
            shares = offsets / np.where(room > 0, room, np.inf)
            positions[members] = own + room * np.where(is_outward, shares, np.tanh(shares))
        inside = np.flatnonzero(~np.isnan(positions))
        if width is not None:
            inside = inside[project(self._coords[:, inside], self.corners).distances <= width]
        return Axis(cells[inside], (positions[inside] / stations[-1]).clip(0, 1), self.corners, width)

    def _heading(self, visit: int) -> np.ndarray:
        """The direction at a centre: midway between the way in and the way out, or the way in if it turns back."""
        sides = self._steps[:visit][::-1], self._steps[visit:]
        ways = [step / np.linalg.norm(step) for steps in sides for step in steps[steps.any(axis=1)][:1]]
        midway = np.sum(ways, axis=0)
        return midway / size if (size := np.linalg.norm(midway)) > 1e-6 else ways[0]


def _across(step: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The part of the `step` between two centres that crosses the border between their clusters.

    Between round clusters that is all of it. Layers of tissue are long bands, whose centres may lie far apart along
    them. Fisher's discriminant finds the way across; its ridge keeps clusters that lie end to end from tilting it.
    """
    spread = sum(np.atleast_2d(np.cov(cells.T, bias=True)) for cells in (first, second)) / 2
    across = step
    for _ in range(_REFINEMENTS * step.any()):
        direction = np.linalg.solve(spread + (across @ across / 4 + 1e-9 * step @ step) * np.eye(len(step)), step)
        across = direction * (direction @ step) / (direction @ direction)
    return across


def _medoid(coords: np.ndarray) -> np.ndarray:
    """The most central cell of an even sample. Sorting first makes the sample independent of the cells' order."""
    sample = coords[np.lexsort(coords.T)[:: -(-len(coords) // SAMPLE_CELLS)]]
    distances = cdist(sample, sample)
    # Capping the distances keeps a far part of the cluster from pulling the centre to the near part's edge.
    cap = _BODY * np.median(distances, axis=1).min()
    return sample[np.minimum(distances, cap).sum(axis=1).argmin() if cap else np.median(distances, axis=1).argmin()]


def _body(coords: np.ndarray, centre: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(coords - centre, axis=1)
    return coords[distances <= _BODY * np.median(distances)]


def _far_edge(body: np.ndarray, centre: np.ndarray, outward: np.ndarray) -> tuple[np.ndarray, float]:
    """The cell where a line from the `centre` of a cluster leaves it, and how long the line is up to there."""
    reach = max(np.quantile((body - centre) @ outward, _EDGE_QUANTILE, method="higher"), 0)
    distances = np.linalg.norm(body - centre - reach * outward, axis=1)
    nearest = body[distances == distances.min()]
    return nearest[np.lexsort(nearest.T)[0]], reach
