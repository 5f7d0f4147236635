"""Group: the two sets of cells that a comparison sets side by side, on one scale of positions."""

from typing import Any, NamedTuple, Self

import numpy as np

from .axis import FEWEST_CELLS, Axis
from .labels import Labels, as_text

_TRUNK_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Arms(NamedTuple):
    """Two branches, or two conditions along one path. Every cell is in one arm."""

    cells: np.ndarray
    """Ascending."""
    positions: np.ndarray
    arms: np.ndarray
    """Per cell: 0 for the reference, or 1."""
    names: tuple[str, str]
    paths: tuple[np.ndarray, ...]
    """The corners of the one path, or of the two."""

    @classmethod
    def of_conditions(cls, axis: Axis, conditions: Labels, groups: Any) -> Self:
        codes = conditions.codes[axis.cells]
        if groups is None:
            groups = [conditions.names[code] for code in np.unique(codes[codes >= 0])]
            if len(groups) != 2:
                raise ValueError(
                    f"A comparison needs two conditions, and the path's cells have {len(groups)}: "
                    f"{', '.join(groups[:8])}. Choose two with `groups`, the reference first."
                )
        names = _two_names(groups)
        first, second = (codes == conditions.code(name, "condition") for name in names)
        used = first | second
        return cls(axis.cells[used], axis.positions[used], second[used].astype(np.uint8), names, (axis.corners,))

    @classmethod
    def of_branches(cls, first: Axis, second: Axis, groups: Any) -> Self:
        """Cells on both branches, as in a common trunk, get one position, and go to the two arms in turn."""
        names = _two_names(("first", "second") if groups is None else groups)
        _, *shared = np.intersect1d(first.cells, second.cells, assume_unique=True, return_indices=True)
        ones, others = _aligned(first.positions, second.positions, *shared)
        trunk = (ones[shared[0]] + others[shared[1]]) / 2
        turns = np.empty(len(trunk), np.uint8)
        turns[np.argsort(trunk, kind="stable")] = np.arange(len(trunk)) % 2
        own = np.delete(np.arange(len(others)), shared[1])
        cells, positions = np.append(first.cells, second.cells[own]), np.append(ones, others[own])
        arms = (np.arange(len(cells)) >= len(ones)).astype(np.uint8)
        positions[shared[0]], arms[shared[0]] = trunk, turns
        order = np.argsort(cells, kind="stable")
        return cls(cells[order], positions[order], arms[order], names, (first.corners, second.corners))

    def where(self, mask: np.ndarray) -> Self:
        return self._replace(cells=self.cells[mask], positions=self.positions[mask], arms=self.arms[mask])

    def require_cells(self) -> None:
        for name, count in zip(self.names, np.bincount(self.arms, minlength=2), strict=True):
            if count < FEWEST_CELLS:
                raise ValueError(
                    f"{name!r} has too few cells on the path to compare: {count}, where {FEWEST_CELLS} are the least. "
                    "Choose a longer or wider path, or other groups."
                )


def _aligned(
    first: np.ndarray, second: np.ndarray, in_first: np.ndarray, in_second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both branches' positions, stretched so that the cells they share lie alike in both, and their ends too.

    Otherwise the trunk would take up more of a short branch than of a long one, and every gene in it would differ.
    """
    shared = first[in_first], second[in_second]
    if len(in_first) < FEWEST_CELLS or np.cov(*shared)[0, 1] <= 0.5 * shared[0].std() * shared[1].std():
        return first, second
    anchors = [np.concatenate([[-1e-9], np.quantile(some, _TRUNK_QUANTILES), [1 + 1e-9]]) for some in shared]
    common = np.mean(anchors, axis=0)
    return np.interp(first, anchors[0], common).clip(0, 1), np.interp(second, anchors[1], common).clip(0, 1)


def _two_names(groups: Any) -> tuple[str, str]:
    if np.ndim(groups) != 1 or len(names := [as_text(name) for name in groups]) != 2 or names[0] == names[1]:
        raise ValueError(f"groups must be two different names, the reference first, not {groups!r}.")
    return names[0], names[1]
