"""The frame that tiles are laid out in: positions are (coordinates − centre) / units, so float32 holds any embedding.

All axes share one unit, unless they cannot be on one scale, as with pixels and section numbers.
"""

from typing import NamedTuple, Self

import numpy as np

from .._arrays import Array, move, namespace
from .._kernels import backend_of
from .._kernels.interface import Extent

_N_SAMPLED = 512
_MOST_UNEQUAL = 30
"""An axis that is this many times shorter than the longest is stretched."""
_MOST_LAYERS = 64


def measure_extent(coords: Array) -> Extent:
    """For dims × cells."""
    return backend_of(coords).measure_extent(coords, _N_SAMPLED)


class Frame(NamedTuple):
    centre: np.ndarray
    unit: float
    stretch: np.ndarray
    """Per axis: what its positions are multiplied by."""
    weights: np.ndarray
    """Per axis: its default factor in the norms. A stretched one counts by its range, and not by its tiny unit."""
    may_have_far_cells: bool
    is_layered: np.ndarray
    """Per axis: whether it has only a few values, as that across serial sections does."""

    @classmethod
    def around(cls, coords: Array, n_tiles: int, extent: Extent | None = None) -> Self:
        """For dims × cells, whose `extent` may have been measured already."""
        (low, high, centre, sample), (n_dims, n_cells) = extent or measure_extent(coords), coords.shape
        sample = np.sort(sample, axis=1)
        if (low == high).all():
            raise ValueError("All cells lie at one point of the embedding, so no gene can vary along it. Check coords.")

        lengths = (high - low) / (high - low).max()
        gaps = np.sort(np.diff(sample), axis=1)
        n_values = 1 + np.count_nonzero(gaps, axis=1)
        # Empty space, as between pieces of tissue, makes no axis long. So the widest 3% of the gaps are left out,
        # which in an even sample are 13% of the length. An axis that varies only by rounding is level.
        occupied = 1.15 * max(own[: len(own) - count // 32].sum() for own, count in zip(gaps, n_values, strict=True))
        is_short = (high - low > 1e-6 * np.abs(centre)) & (_MOST_UNEQUAL * (high - low) < occupied)
        wanted = np.where(is_short, 1, lengths)
        # Serial sections are brought to within two tiles of each other, so that a window holds several.
        is_layered = (n_values > 1) & (n_values <= min(_MOST_LAYERS, n_values.max() / 4)) & (is_short | (n_dims > 2))
        tile_widths = (n_values / min(n_tiles, n_cells)) ** (1 / max(n_dims - 1, 1))
        wanted = np.where(is_layered, np.minimum(wanted, np.maximum(2 * (n_values - 1) * tile_widths, 0.1)), wanted)

        inner = sample[:, -_N_SAMPLED // 25] - sample[:, _N_SAMPLED // 25]
        return cls(
            centre,
            float(np.maximum(high - centre, centre - low).max()),
            np.divide(wanted, lengths, out=np.ones(n_dims), where=lengths > 0),
            np.where(is_short, lengths, 1),
            bool((high - low).max() > 4 * inner.max()),
            is_layered,
        )

    def positions(self, coords: Array) -> tuple[Array, Array]:
        """For dims × cells, in float32: as dims × cells, and as cells × dims."""
        return backend_of(coords).place_cells(coords, self.centre, self.unit / self.stretch)

    def unstretched(self, coords: Array) -> Array:
        """Dims × cells, float64."""
        shifted = coords - move(self.centre[:, None], namespace(coords))
        shifted /= self.unit
        return shifted

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        """From dims × points back to the user's points × dims."""
        return self.centre + self.unit / self.stretch * positions.T
