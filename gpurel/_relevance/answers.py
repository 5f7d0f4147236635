"""Answer: from the tiles' sums to each gene's statistics and slopes."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._arrays import Array, move, move_together, to_host
from .._data import Matrix
from .._kernels import Backend
from .._kernels.interface import Summary, Tree, Windows
from .._kernels.threads import Result
from .._messages import say
from .._stats import leak
from .._sums import Covariates, Groups, Sums, sum_panels
from .._sums.groups import N_DEPTH_REGRESSORS
from .adjustment import LevelFit, separable_columns
from .copies import has_equal_rows
from .islands import IslandFinder, Islands
from .regression import LandmarkMeans, LocalFit, Slopes, exactly_linear, strictness
from .sections import Sections
from .significance import Evidence, ShuffleTest, is_varying
from .tiles import Section, Tiles, lay_tiles, measure_tree
from .windows import plan_windows

_PATTERN_LEVEL = 0.01
"""A gene with a p-value below this keeps its means at the landmarks, as one with a slope does."""
_LARGE_LEAK = 0.04
"""From here, which is about 40 genes, a pattern must explain half of a gene's variance to be significant."""


class Design(NamedTuple):
    """What is fitted beside the place, and what the test allows for."""

    sections: Sections
    covariates: Covariates
    typical_depth: float | None
    independent: bool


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


class Answers(NamedTuple):
    statistics: Statistics
    n_copies: int
    weights: np.ndarray
    """Each dimension's default factor in the norms."""
    fit: LocalFit
    """Without slopes, unless they were asked for."""
    islands: Islands


class _Measured(NamedTuple):
    """Sections × genes."""

    means: np.ndarray
    variances: np.ndarray
    varies: np.ndarray
    explained: np.ndarray
    """A variance, and not yet a share."""
    sharp_p_values: np.ndarray


class _Panel(NamedTuple):
    """What the sums of some genes have given. Genes are the last axis of every array."""

    measured: _Measured
    evidence: Evidence
    means: np.ndarray
    variances: np.ndarray
    n_expressing: np.ndarray
    slopes: Slopes
    landmark_means: LandmarkMeans


def answer(
    matrix: Matrix, coords: Array, design: Design, n_tiles: int, with_slopes: bool, progress: bool | None
) -> Answers:
    """Group, sum and answer. This is the one pass over X, which is repeated only if it shows copies of cells."""
    known, xp = matrix.known_cell_stats, matrix.backend.xp
    tiles = lay_tiles(coords, design.sections, n_tiles, known, matrix.backend)
    regressors, levels = tiles.positions, design.covariates.levels
    if design.covariates.names:
        regressors = xp.concatenate([regressors, separable_columns(design.covariates, tiles, matrix.backend)], axis=1)
    groupings = [Groups(tiles.labels, tiles.n_tiles, regressors, design.typical_depth)]
    if levels is not None:
        labels = xp.where(tiles.labels < 0, -1, move(levels, xp))
        groupings.append(Groups(labels, design.covariates.n_levels, move(regressors[:, :0], xp)))

    model, panels = None, []
    for genes, sums in sum_panels(matrix, groupings, progress):
        if known is None and has_equal_rows(matrix.cell_stats()):
            del sums
            return answer(matrix, coords, design, n_tiles, with_slopes, progress)
        model = model or _Model(matrix, tiles, design, groupings[0], to_host(sums[0].moments))
        model.islands.add(sums[0], genes.stop - genes.start)
        panels.append(model.answer(genes, with_slopes, *sums))
        del sums  # One panel's sums are freed before the next are made.
    assert model is not None

    if n_far := sum(section.n_far for section in tiles.sections):
        say(f"{n_far:,} cells lie far from all others, and are left out.")
    *per_gene, slopes, means = zip(*panels, strict=True)
    landmarks = np.concatenate([section.frame.coordinates(section.landmarks.positions) for section in tiles.sections])
    blend = tiles.nearest, tiles.shares, groupings[0].members.order
    fit = LocalFit(matrix.backend, model.unit, landmarks, Slopes.join(slopes), LandmarkMeans.join(means), *blend)
    largest = max(tiles.sections, key=lambda section: section.n_cells)
    n_copies = sum(section.n_copies for section in tiles.sections)
    statistics = _statistics(matrix, tiles, design, *per_gene)
    return Answers(statistics, n_copies, largest.frame.weights, fit, model.islands.result())


def _statistics(matrix: Matrix, tiles: Tiles, design: Design, *panels: tuple) -> Statistics:
    measured, evidence = (type(parts[0])._make(map(_join, zip(*parts, strict=True))) for parts in panels[:2])
    means, variances, n_expressing = map(_join, panels[2:])
    sizes = np.array([section.n_cells for section in tiles.sections], np.float64)
    section_p_values = measured.sharp_p_values
    if not design.independent:
        leaks = np.array([leak(variances, size, matrix.n_embedded) for size in sizes])
        if np.median(leaks) > _LARGE_LEAK:
            say(
                "An embedding of so few genes can fit any of them, so hardly any is significant: rank them by explained "
                "variance. If it was made without them, pass independent=True."
            )
        evidence = evidence.with_leak(leaks, sizes[:, None], tiles.positions.shape[1])
        section_p_values = evidence.p_values()
    p_values = evidence.pooled().p_values()[0] if len(sizes) > 1 else section_p_values[0]

    # A share of the variance before any covariate was taken out. What sets whole sections apart does not count.
    adjusted = _pool(sizes, measured.means, measured.variances)[1]
    before = measured.variances * np.divide(variances, adjusted, out=np.ones_like(adjusted), where=adjusted > 0)
    explained, section_explained = (
        np.divide(part, whole, out=np.zeros_like(part), where=whole > 0).clip(0, 1)
        for part, whole in [(sizes @ measured.explained, sizes @ before), (measured.explained, before)]
    )
    varies = measured.varies.any(axis=0)
    sharp = np.minimum(measured.sharp_p_values.min(axis=0) * len(sizes), 1)
    return Statistics(
        means, variances, varies, n_expressing, p_values, explained, section_p_values, section_explained, sharp
    )


def _join(panels: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.concatenate(panels, axis=-1)


def _pool(sizes: np.ndarray, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance over all sections."""
    shares = sizes / sizes.sum()
    mean = shares @ means
    return mean, shares @ (variances + (means - mean) ** 2)


class _Model:
    """All that the tiles and the covariates settle without any gene."""

    def __init__(self, matrix: Matrix, tiles: Tiles, design: Design, groups: Groups, moments: np.ndarray) -> None:
        self._backend, self._xp, self._n_dims = matrix.backend, matrix.backend.xp, tiles.positions.shape[1]
        self.unit = max(section.frame.unit for section in tiles.sections)
        has_depth = design.typical_depth is not None
        self._sections = [_SectionModel(one, moments[one.tiles], has_depth, matrix.backend) for one in tiles.sections]
        self._sizes = np.array([section.n_cells for section in tiles.sections], np.float64)
        # Each section's slopes are per its own unit and stretch.
        rates = [
            np.tile(one.frame.stretch * self.unit / one.frame.unit, (one.landmarks.n_tiles, 1))
            for one in tiles.sections
        ]
        self._rates = np.concatenate(rates)[:, :, None].astype(np.float32)
        self.islands = IslandFinder(tiles, moments, matrix.backend)
        self._levels = None
        if design.covariates.levels is not None:
            self._levels = LevelFit(design.covariates, tiles, groups, matrix)

    def answer(self, genes: slice, with_slopes: bool, sums: Sums, by_level: Sums | None = None) -> _Panel:
        xp, adjusted, own = self._xp, sums, slice(genes.stop - genes.start)
        if self._levels is not None and by_level is not None:
            adjusted, means, variances = self._levels.remove(sums, by_level)
        # Many pyramids would take much memory, and a refit of the levels outdates them.
        keeps_pyramid = with_slopes and len(self._sections) == 1 and self._levels is None
        tested = self._each_section(lambda i: self._sections[i].test(adjusted, keeps_pyramid))
        summaries = [summary for summary, _, _ in tested]
        evidence = Evidence.stack([part for _, part, _ in tested])
        p_values = evidence.p_values()
        measured = _Measured(
            np.array([summary.mean for summary in summaries]),
            np.array([summary.variance for summary in summaries]),
            np.array([is_varying(*pair) for pair in zip(summaries, self._sizes, strict=True)]),
            np.array([explained for _, _, explained in tested]) * (p_values < 0.05),
            p_values,
        )
        if self._levels is None:
            means, variances = _pool(self._sizes, measured.means, measured.variances)

        patterned = p_values.min(axis=0) < _PATTERN_LEVEL / len(p_values)
        sloped = np.zeros_like(patterned)
        if with_slopes:
            if self._levels is not None:
                # The second fit of the levels is the noisier, so it is kept for genes whose pattern is beyond doubt.
                clear = np.flatnonzero(p_values.min(axis=0) < 1e-4 / len(p_values))
                self._levels.prepare_slopes(sums, adjusted, move(clear, xp))
            found = self._each_section(lambda i: self._sections[i].fit(adjusted, summaries[i], p_values[i]))
            sloped = np.any(found, axis=0)
        sloped, patterned = np.flatnonzero(sloped), np.flatnonzero(sloped | patterned)
        on_backend = move_together(xp, sloped, patterned)
        return _Panel(
            _Measured._make(part[:, own] for part in measured),
            Evidence._make(part[..., own] for part in evidence),
            to_host(means)[own],
            to_host(variances)[own],
            np.sum([summary.n_expressing for summary in summaries], axis=0)[own],
            Slopes(genes.start + sloped, self._slopes(sums, on_backend[0])),
            LandmarkMeans(genes.start + patterned, *self._backend.quantise(sums.mean, on_backend[1])),
        )

    def _each_section(self, work: Callable[[int], Result]) -> list[Result]:
        """On the CPU, many small sections keep the threads busier side by side than one after the other."""
        return self._backend.sweep(lambda one: work(one.start), len(self._sections), self._backend.SWEEP_BYTES)

    def _slopes(self, sums: Sums, genes: Array) -> Array:
        xp = self._xp
        slopes = xp.take(sums.cross, genes, axis=2)[:, : self._n_dims]
        if (self._rates != 1).any():
            slopes = slopes * move(self._rates, xp)
        if self._levels is not None and len(genes):
            slopes = slopes * self._levels.is_present(xp.take(sums.n_expressing, genes, axis=1))[:, None]
        return slopes


class _SectionModel:
    """The test and the windows of one section. The regressors are the dimensions, the covariates, then depth."""

    def __init__(self, section: Section, moments: np.ndarray, has_depth: bool, backend: Backend) -> None:
        self._section, self._backend, self._n_dims = section, backend, len(section.frame.centre)
        self._tree = measure_tree(section.landmarks, moments)
        self._test = ShuffleTest(self._tree)
        covariance = self._tree.covariances[-1, self._n_dims :, self._n_dims :]
        self._n_in_windows = len(covariance) - has_depth  # Within a window, depth acts linearly.
        # A gene's own values are part of its cell's depth, so adjusting can also make a pattern.
        # So a pattern must show both with depth and without.
        fitted = [len(covariance), len(covariance) - N_DEPTH_REGRESSORS][: 1 + has_depth]
        precisions = np.array([_precision(covariance, count) for count in fitted], np.float32)
        self._precisions, self._weights, *tree = move_together(backend.xp, precisions, self._test.weights, *self._tree)
        self._tree_on_backend = Tree._make(tree)
        self._pyramid: Array | None = None

    def test(self, sums: Sums, keeps_pyramid: bool) -> tuple[Summary, Evidence, np.ndarray]:
        """The summary with all covariates, the evidence with and without depth, and the explained variance."""
        arguments = sums.of_groups(self._section.tiles), self._tree_on_backend, self._n_dims
        rows, pyramid = self._backend.summarise(*arguments, self._precisions, self._weights)
        summaries, self._pyramid = list(map(Summary.of_rows, to_host(rows))), pyramid if keeps_pyramid else None
        evidence = Evidence.stack([self._test.evidence(summary) for summary in summaries], axis=0)
        return summaries[0], evidence, np.min([self._test.explained(summary) for summary in summaries], axis=0)

    def fit(self, sums: Sums, summary: Summary, p_values: np.ndarray) -> np.ndarray:
        """Put the slopes into `sums.cross`, and return which genes have any."""
        xp, sums = self._backend.xp, sums.of_groups(self._section.tiles)
        arguments = self._tree_on_backend, self._pyramid, self._windows, move(strictness(p_values), xp)
        found, self._pyramid = self._backend.fit_slopes(sums, *arguments), None
        linear, planes = exactly_linear(self._tree, summary, is_varying(summary, self._section.n_cells))
        if linear.any():
            sums.cross[:, : self._n_dims, move(np.flatnonzero(linear), xp)] = move(planes[:, linear], xp, np.float32)
        return to_host(found) | linear

    @cached_property
    def _windows(self) -> Windows:
        plan = plan_windows(self._section.landmarks, self._section.n_cells, self._section.frame.stretch)
        return self._backend.lay_windows(self._tree_on_backend, plan, self._n_in_windows)


def _precision(covariance: np.ndarray, count: int) -> np.ndarray:
    """The inverse for the first `count` covariates, and zeros for the others and for those that are level."""
    variances, precision = np.diag(covariance)[:count], np.zeros_like(covariance)
    if not count:
        return precision
    scales = np.divide(1, np.sqrt(np.abs(variances)), out=np.zeros(count), where=variances > 1e-8)
    outer = np.outer(scales, scales)
    precision[:count, :count] = np.linalg.pinv(covariance[:count, :count] * outer, 1e-4, hermitian=True) * outer
    return precision
