"""Answer: from the tiles' sums to each gene's statistics and slopes."""

from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, to_host
from .._data import Matrix
from .._messages import say
from .._stats import false_discovery_rates, leak
from .._sums import Groups, sum_panels
from .adjustment import separable_columns
from .copies import has_equal_rows
from .islands import Islands
from .model import Design, Model, lowest_p_values, pool_sections
from .regression import LandmarkMeans, LocalFit, Slopes
from .tiles import Tiles, lay_tiles

_LARGE_LEAK = 0.004
"""From here, which is about 400 genes, a pattern must explain a twentieth of a gene's variance to be significant."""


class Statistics(NamedTuple):
    """Per gene, on the host, over all cells in tiles."""

    means: np.ndarray
    variances: np.ndarray
    varies: np.ndarray
    n_expressing: np.ndarray
    p_values: np.ndarray
    explained: np.ndarray
    section_p_values: np.ndarray
    """Sections × genes, as the next is."""
    section_explained: np.ndarray
    sharp_p_values: np.ndarray
    """Without the allowance for the leak: the lowest of any section, times their number."""

    @property
    def fdr(self) -> np.ndarray:
        return false_discovery_rates(self.p_values, self.varies)


class Answers(NamedTuple):
    statistics: Statistics
    n_copies: int
    weights: np.ndarray
    """Each dimension's default factor in the norms."""
    fit: LocalFit
    """Without slopes, unless they were asked for."""
    islands: Islands


def answer(
    matrix: Matrix, coords: Array, design: Design, n_tiles: int, with_slopes: bool, progress: bool | None
) -> Answers:
    """Group, sum and answer. This is the one pass over X, which is repeated only if it shows copies of cells."""
    known, xp = matrix.known_cell_stats, matrix.backend.xp
    tiles = lay_tiles(coords, design.sections, n_tiles, known, matrix.backend, design.as_given)
    regressors, levels = tiles.positions, design.covariates.levels
    if design.covariates.names:
        regressors = xp.concatenate([regressors, separable_columns(design.covariates, tiles, matrix.backend)], axis=1)
    groupings = [Groups(tiles.labels, tiles.n_tiles, regressors, design.typical_depth)]
    if levels is not None:
        labels = xp.where(tiles.labels < 0, -1, move(levels, xp))
        groupings.append(Groups(labels, design.covariates.n_levels, move(regressors[:, :0], xp)))

    model, moments, panels = None, None, []
    if matrix.resident is not None:  # With the moments at hand, the host builds the model while a GPU reads X.
        groupings[0] = groupings[0].measured(matrix.n_detected())
        moments = to_host(groupings[0].moments)
    for genes, sums in sum_panels(matrix, groupings, progress):
        if known is None and has_equal_rows(matrix.cell_stats()):
            del sums
            return answer(matrix, coords, design, n_tiles, with_slopes, progress)
        model = model or Model(
            matrix, tiles, design, groupings[0], to_host(sums[0].moments) if moments is None else moments
        )
        model.islands.add(sums[0], genes.stop - genes.start)
        panels.append(model.answer(genes, with_slopes, *sums))
        del sums  # One panel's sums are freed before the next are made.
    assert model is not None

    if n_far := sum(section.n_far for section in tiles.sections):
        say(f"Cells that lie far from all others are left out: {n_far:,}.")
    *per_gene, slopes, means = zip(*panels, strict=True)
    landmarks = np.concatenate([section.frame.coordinates(section.landmarks.positions) for section in tiles.sections])
    blend = tiles.nearest, tiles.shares, groupings[0].members.order
    fit = LocalFit(matrix.backend, model.unit, landmarks, Slopes.join(slopes), LandmarkMeans.join(means), *blend)
    largest = max(tiles.sections, key=lambda section: section.n_cells)
    if with_slopes and len(short := np.flatnonzero(largest.frame.weights < 1)):
        say(
            f"Axis {short[0] + 1} is {1 / largest.frame.weights[short[0]]:,.0f} times shorter than the longest, so "
            "it is stretched and counts by its range. dims leaves it out, and weights sets how much it counts."
        )
    n_copies = sum(section.n_copies for section in tiles.sections)
    statistics = _statistics(matrix, tiles, design, *per_gene)
    return Answers(statistics, n_copies, largest.frame.weights, fit, model.islands)


def _statistics(matrix: Matrix, tiles: Tiles, design: Design, *panels: tuple) -> Statistics:
    measured, evidence = (type(parts[0])._make(map(_join, zip(*parts, strict=True))) for parts in panels[:2])
    means, variances, n_expressing = map(_join, panels[2:])
    sizes = np.array([section.n_cells for section in tiles.sections], np.float64)
    section_p_values = measured.sharp_p_values
    if not design.independent:
        explained = (sizes @ measured.explained / sizes.sum()).clip(0, variances)
        leaks = np.array([leak(variances, size, matrix.n_embedded, explained) for size in sizes])
        if (usual := float(np.partition(leaks, leaks.size // 2, axis=None)[leaks.size // 2])) > _LARGE_LEAK:
            say(
                f"An embedding of this few genes also fits their noise, so a pattern must explain about "
                f"{min(12 * usual, 1):.0%} of a gene's variance to be significant. Rank by explained variance; or if "
                "the embedding was made without these genes, pass independent=True."
            )
        evidence = evidence.with_leak(leaks, sizes[:, None], tiles.positions.shape[1])
        section_p_values = evidence.p_values()
    p_values = evidence.pooled().p_values()[0] if len(sizes) > 1 else section_p_values[0]

    # A share of the variance before any covariate was taken out. What sets whole sections apart does not count.
    adjusted = pool_sections(sizes, measured.means, measured.variances)[1]
    before = measured.variances * np.divide(variances, adjusted, out=np.ones_like(adjusted), where=adjusted > 0)
    explained, section_explained = (
        np.divide(part, whole, out=np.zeros_like(part), where=whole > 0).clip(0, 1)
        for part, whole in [(sizes @ measured.explained, sizes @ before), (measured.explained, before)]
    )
    varies = measured.varies.any(axis=0)
    sharp = lowest_p_values(measured.sharp_p_values)
    return Statistics(
        means, variances, varies, n_expressing, p_values, explained, section_p_values, section_explained, sharp
    )


def _join(panels: tuple[np.ndarray, ...]) -> np.ndarray:
    return panels[0] if len(panels) == 1 else np.concatenate(panels, axis=-1)
