"""Comparing two arms with samples as the unit.

Each sample's mean is taken in a few segments of the path, and over all of it. A moderated t-test compares the arms in
each of those (Smyth 2004), and Simes's rule joins the tests. A sample that is in both arms is its own control.
"""

import numpy as np

from .._stats.composition import Places, beyond_composition
from .._stats.design import Samples
from .._stats.moderated import moderated_test, simes, t_test
from .._stats.sample_model import SampleModel
from .._sums import Covariates
from .arms import Arms
from .labels import Labels
from .means import GroupMeans, cross_table

N_SEGMENTS = 5
MOST_UNITS = 1000
_FEWEST_CELLS = 3
"""With fewer in a segment, a sample is left out there."""


class SampleDesign:
    """The units, each a sample's cells in one arm, and the model that compares them."""

    def __init__(self, arms: Arms, stretches: np.ndarray, samples: Labels, covariates: Covariates) -> None:
        units = Samples.of(samples.codes[arms.cells], arms.arms)
        self._n_stretches, self._n_units = int(stretches.max()) + 1, len(units.labels)
        if self._n_units > MOST_UNITS:
            raise ValueError(f"sample_key names over {MOST_UNITS:,} samples. It must label samples, and not cells.")
        if self._n_units < 3:
            raise ValueError(
                "Each group has only one sample on the path, so nothing tells how samples vary. Pass sample_key=None "
                "to test on cells, which speaks of these samples only."
            )
        segments = stretches.astype(np.intp) * N_SEGMENTS // self._n_stretches
        self.grouping = segments * self._n_units + units.of_cell, N_SEGMENTS * self._n_units
        self._composition = cross_table(*self.grouping, stretches, self._n_stretches)

        # What is the same for all cells of a sample belongs in the model of the samples.
        names = [name.strip("'") for name in covariates.names]
        names = [
            f"{name}, level {names[:i].count(name) + 1}" if name in names[:i] else name for i, name in enumerate(names)
        ]
        columns = dict(zip(names, covariates.columns[arms.cells].T.astype(np.float64), strict=True))
        if covariates.levels is not None:
            columns[covariates.levels_name.replace("'", "")] = covariates.levels[arms.cells]
        per_unit = {name: units.constant_values(values) for name, values in columns.items()}
        self._design = units.design(1, {name: values for name, values in per_unit.items() if values is not None})[1]

    def p_values(self, by_unit: GroupMeans, by_stretch: GroupMeans) -> np.ndarray:
        """Per gene. `by_unit` is for `grouping`, and `by_stretch` for each arm's stretches."""
        # A sample whose cells lie early in a segment must not seem to differ in every gene that rises.
        counts = by_stretch.counts.reshape(2, -1, 1).astype(np.float32)
        common = (counts / counts.sum(axis=0) * by_stretch.beside_all.means.reshape(2, self._n_stretches, -1)).sum(
            axis=0
        )
        shares = (self._composition / np.maximum(by_unit.counts[:, None], 1)).astype(np.float32)
        means, n_cells = self._with_whole(by_unit.beside_all.means - shares @ common, by_unit), self._cells(by_unit)

        # Beyond the usual number of cells, a sample's own departure outweighs the noise of its cells.
        usual = np.array([np.median(some[some > 0]) if some.any() else 1 for some in n_cells])[:, None]
        weights = np.minimum(n_cells / usual, 1) * (n_cells >= _FEWEST_CELLS)
        noise = self._over_units(by_unit.variances(by_unit.beside_all), by_unit) / usual
        found = moderated_test(means, self._design, weights, noise * (by_unit.unit > 0))
        errors = np.hypot(found.errors, self._errors_from_slopes(by_unit, weights))
        p_values = np.maximum(found.p_values, t_test(self._own_effects(found.effects, by_unit) / errors, found.dof))
        return np.where(by_unit.unit > 0, simes(p_values), 1)

    def _own_effects(self, effects: np.ndarray, by_unit: GroupMeans) -> np.ndarray:
        """The `effects` (tests × genes), less what normalising does to a gene when others change."""
        unit, each = by_unit.unit, np.eye(len(effects))
        levels = by_unit.mean + unit * self._over_units(by_unit.raw, by_unit)
        variances, expressing = (
            np.tile(part, (len(each), 1)) for part in (unit**2, by_unit.n_expressing / by_unit.n_cells)
        )
        places = Places(levels, effects * unit, variances, expressing)
        return beyond_composition(places.differences, places, each, 0 * each) / np.where(unit > 0, unit, 1)

    def _errors_from_slopes(self, by_unit: GroupMeans, weights: np.ndarray) -> np.ndarray:
        """Tests × genes. If one arm is deeper, an error in depth's slope moves all its samples alike."""
        adjusted = by_unit.beside_all
        moves = self._with_whole(adjusted.slope_errors, by_unit)
        of_effects = SampleModel(self._design, weights).contrast[:, None] @ moves
        return np.linalg.norm(of_effects, axis=2) * np.sqrt(adjusted.residual / adjusted.dof)

    def _cells(self, by_unit: GroupMeans) -> np.ndarray:
        """Tests × units: the segments, and then the whole path."""
        counts = by_unit.counts.reshape(N_SEGMENTS, self._n_units)
        return np.vstack([counts, counts.sum(axis=0)])

    def _with_whole(self, means: np.ndarray, by_unit: GroupMeans) -> np.ndarray:
        """From the groups' means to tests × units × columns."""
        means, n_cells = means.reshape(N_SEGMENTS, self._n_units, means.shape[1]), self._cells(by_unit)
        shares = (n_cells[:-1] / np.maximum(n_cells[-1], 1)).astype(means.dtype)
        return np.concatenate([means, np.einsum("su,suc->uc", shares, means)[None]])

    def _over_units(self, means: np.ndarray, by_unit: GroupMeans) -> np.ndarray:
        """From the groups' means to tests × genes: those over all cells."""
        counts = np.vstack([np.eye(N_SEGMENTS), np.ones(N_SEGMENTS)]).repeat(self._n_units, axis=1) * by_unit.counts
        return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).astype(np.float32) @ means
