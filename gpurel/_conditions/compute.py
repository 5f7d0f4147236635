"""From a matrix, its samples and its regions to the comparison of each condition with the reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import move, to_host
from .._data import Matrix
from .._kernels.threads import serial_blas
from .._stats.design import Samples
from .._sums import Groups, sum_panels
from .contrast import Contrast, Estimates
from .regions import Regions
from .tile_fit import TileMeans
from .verdicts import Verdicts, judge

_PANEL_BYTES = 2**30
"""Where the sums of all genes would take more, some genes are summed at a time."""
_MOST_FACTORS = 10**8
"""Of regions × samples × tiles or terms, which `Contrast` holds several times over."""


class Comparison(NamedTuple):
    """A condition against the reference."""

    n_shared: int
    """How many cells of each can be matched with one of the other in the same tile."""
    overlap: float
    """That, as a share of the smaller condition: about 0.8 or more if they are well mixed."""
    verdicts: Verdicts
    """NaN if the conditions have too little in common."""
    tile_weights: np.ndarray
    reference_levels: np.ndarray
    """Tiles × genes, as `differences` are."""
    differences: np.ndarray
    """Their weighted mean is the shift that was tested."""


def check_size(designs: Sequence[tuple[np.ndarray, np.ndarray]], regions: Regions) -> None:
    for _, design in designs:
        if len(regions.members) * len(design) * max(regions.n_tiles, design.shape[1]) > _MOST_FACTORS:
            raise ValueError(
                f"{len(design):,} samples in {len(regions.members):,} regions, with {design.shape[1]:,} terms in the "
                "design, are too many to fit in memory. Pass fewer groups as groupby, or fewer covariates."
            )


def compare(
    matrix: Matrix,
    samples: Samples,
    designs: Sequence[tuple[np.ndarray, np.ndarray]],
    on_samples: bool,
    regions: Regions,
    covariates: np.ndarray,
    typical_depth: float | None,
    progress: bool | None,
) -> list[Comparison]:
    """Sum X once per tile and sample, and test each of the `designs`. `covariates` are cells × regressors."""
    backend, n_samples = matrix.backend, len(samples.labels)
    labels = np.where(
        (regions.tiles < 0) | (samples.of_cell < 0), -1, regions.tiles * np.int32(n_samples) + samples.of_cell
    )
    regressors = np.hstack([regions.positions, covariates]) if covariates.size else regions.positions
    groups = Groups(
        move(labels, backend.xp), regions.n_tiles * n_samples, move(regressors, backend.xp, np.float32), typical_depth
    )
    contrasts: list[Contrast] = []
    panels = []
    # The products are small, and already run side by side. Threads within them would take twenty times as long.
    with serial_blas():
        for _, (sums,) in sum_panels(matrix, [groups], progress, _PANEL_BYTES):
            moments = to_host(sums.moments).reshape(regions.n_tiles, n_samples, *sums.moments.shape[1:])
            contrasts = contrasts or [Contrast(moments, *design, regions.members, on_samples) for design in designs]
            panels.append([contrast.estimate(sums, backend) for contrast in contrasts])
            del sums  # One panel's sums are freed before the next are made.
        by_contrast = zip(contrasts, *panels, strict=True)
        return [_conclude(contrast, parts, matrix.n_genes, regions) for contrast, *parts in by_contrast]


def _conclude(
    contrast: Contrast, panels: Sequence[tuple[Estimates, TileMeans]], n_genes: int, regions: Regions
) -> Comparison:
    estimates, means = (
        [np.hstack(part)[:, :n_genes] for part in zip(*kind, strict=True)] for kind in zip(*panels, strict=True)
    )
    tiles, weights, n_shared = TileMeans(*means), contrast.tile_weights, int(contrast.n_shared.sum())
    if contrast.is_testable:
        verdicts = judge(contrast, Estimates(*estimates), tiles, regions)
    else:
        verdicts = Verdicts._make(
            [*np.full((7, n_genes), np.nan), np.zeros(n_genes, bool), np.full(n_genes, -1, np.int32)]
        )
    differences = tiles.differences + (verdicts.shift - weights @ tiles.differences / max(weights.sum(), 1))
    overlap = n_shared / max(contrast.n_cells.sum(axis=0).min(), 1)
    return Comparison(
        n_shared, overlap, verdicts, weights, tiles.levels - tiles.differences / 2, differences.astype(np.float32)
    )
