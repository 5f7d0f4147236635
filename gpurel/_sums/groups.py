"""What the Group step hands to the Sum step."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from .._arrays import Array, move, namespace
from .._kernels import backend_of
from .._kernels.interface import Members

N_DEPTH_REGRESSORS = 2


@dataclass(frozen=True, eq=False)
class Groups:
    """Each cell's group and regressors. The arrays belong to the backend."""

    labels: Array
    """Per cell: its group's number, or -1 for none."""
    n_groups: int
    regressors: Array
    """Cells × a few columns, float32. There may be none."""
    typical_depth: float | None = None
    """If given, two more regressors follow: d = log(the genes that a cell detects / this), and d²."""
    moments: Array | None = None
    """`Sums.moments`, if they were `measured` ahead of the pass."""

    @property
    def n_regressors(self) -> int:
        return self.regressors.shape[1] + N_DEPTH_REGRESSORS * (self.typical_depth is not None)

    @cached_property
    def members(self) -> Members:
        return backend_of(self.labels).list_members(self.labels, self.n_groups)

    def measured(self, n_detected: Array | None = None) -> "Groups":
        """The same groups, with depth among their regressors, and with their moments."""
        backend, size = backend_of(self.labels), 1 + self.n_regressors
        moments = backend.xp.zeros((self.n_groups, size, size), np.float64)
        groups = Groups(self.labels, self.n_groups, self.all_regressors(n_detected), None, moments)
        backend.add_moments(groups.members, groups.regressors, moments)
        return groups

    def of_cells(self, cells: slice, xp: ModuleType) -> "Groups":
        if cells.stop - cells.start == len(self.labels) and xp is namespace(self.labels):
            return self
        return Groups(move(self.labels[cells], xp), self.n_groups, move(self.regressors[cells], xp), self.typical_depth)

    def all_regressors(self, n_detected: Array | None) -> Array:
        """Cells × `n_regressors`."""
        if self.typical_depth is None:
            return self.regressors
        assert n_detected is not None
        return backend_of(self.labels).append_depth(self.regressors, n_detected, self.typical_depth)
