"""The regression and the test on one panel of the tiles' sums, section by section."""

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
from .._stats import pseudo_inverse
from .._sums import Covariates, Groups, Sums
from .._sums.groups import N_DEPTH_REGRESSORS
from .adjustment import LevelFit
from .depth_limit import FOLLOWS_PLACE, DepthLimit
from .islands import Islands
from .regression import LandmarkMeans, Slopes, exactly_linear, strictness
from .sections import Sections
from .significance import Evidence, ShuffleTest, is_varying
from .tiles import Section, Tiles, measure_tree
from .windows import plan_windows

_PATTERN_LEVEL = 0.01
"""A gene with a p-value below this keeps its means at the landmarks, as one with a slope does."""


class Design(NamedTuple):
    """What is fitted beside the place, and what the test allows for."""

    sections: Sections
    covariates: Covariates
    typical_depth: float | None
    independent: bool
    as_given: bool = False
    """Whether to keep far cells, near copies and unequal axes as they are, as results of format 1 did."""


class Measured(NamedTuple):
    """Sections × genes."""

    means: np.ndarray
    variances: np.ndarray
    varies: np.ndarray
    explained: np.ndarray
    """A variance, and not yet a share."""
    sharp_p_values: np.ndarray


class PanelAnswers(NamedTuple):
    """What the sums of some genes have given. Genes are the last axis of every array."""

    measured: Measured
    evidence: Evidence
    means: np.ndarray
    variances: np.ndarray
    n_expressing: np.ndarray
    slopes: Slopes
    landmark_means: LandmarkMeans


class _Tested(NamedTuple):
    """What the test has found in one section."""

    summary: Summary
    """With all covariates."""
    varies: np.ndarray
    evidence: Evidence
    """With depth and without."""
    explained: np.ndarray
    pyramid: Array | None


def lowest_p_values(p_values: np.ndarray) -> np.ndarray:
    """From sections × genes: each gene's lowest, with Bonferroni's correction."""
    return np.minimum(p_values.min(axis=0) * len(p_values), 1)


def pool_sections(sizes: np.ndarray, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance over all sections."""
    shares = sizes / sizes.sum()
    mean = shares @ means
    return mean, shares @ (variances + (means - mean) ** 2)


class Model:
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
        shares = np.array([one.depth_limit.between_share if one.depth_limit else 0 for one in self._sections])
        self._depth_follows = shares[:, None] >= FOLLOWS_PLACE
        if (share := shares.mean()) >= FOLLOWS_PLACE:
            say(
                f"Sequencing depth follows the embedding, with {share:.0%} of its variance, and what it accounts for "
                "is taken out. depth=False leaves that in."
            )
        self.islands = Islands(tiles, moments, matrix.backend)
        self._levels = None
        if design.covariates.levels is not None:
            self._levels = LevelFit(design.covariates, tiles, groups, moments, matrix)

    def answer(self, genes: slice, with_slopes: bool, sums: Sums, by_level: Sums | None = None) -> PanelAnswers:
        xp, own = self._xp, slice(genes.stop - genes.start)
        removal = None if self._levels is None or by_level is None else self._levels.remove(sums, by_level)
        adjusted = sums if removal is None else removal.adjusted
        # Many pyramids would take much memory, and a refit of the levels outdates them.
        keeps_pyramid = with_slopes and len(self._sections) == 1 and removal is None
        tested = self._each_section(lambda i: self._sections[i].test(adjusted, keeps_pyramid))
        summaries, evidence = [one.summary for one in tested], Evidence.stack([one.evidence for one in tested])
        p_values = evidence.p_values()
        measured = Measured(
            np.array([summary.mean for summary in summaries]),
            np.array([summary.variance for summary in summaries]),
            np.array([one.varies for one in tested]),
            np.array([one.explained for one in tested]) * (p_values < 0.05),
            p_values,
        )
        if removal is None:
            means, variances = pool_sections(self._sizes, measured.means, measured.variances)
        else:
            means, variances = removal.means, removal.variances

        lowest = lowest_p_values(p_values)
        has_slope = np.zeros(len(lowest), bool)
        if with_slopes:
            if self._levels is not None and removal is not None:
                # The second fit of the levels is the noisier, so it is kept for genes whose pattern is beyond doubt.
                self._levels.prepare_slopes(sums, removal, move(np.flatnonzero(lowest < 1e-4), xp))
            may_be_depth = self._depth_follows
            if may_be_depth.any():
                may_be_depth = may_be_depth & (Evidence._make(one[-1:] for one in evidence).p_values() < _PATTERN_LEVEL)
            factors = strictness(p_values, may_be_depth)
            has_slope = np.any(
                self._each_section(lambda i: self._sections[i].fit(adjusted, tested[i], factors[i])), axis=0
            )
        sloped, patterned = np.flatnonzero(has_slope), np.flatnonzero(has_slope | (lowest < _PATTERN_LEVEL))
        on_backend = move_together(xp, sloped, patterned)
        return PanelAnswers(
            Measured._make(part[:, own] for part in measured),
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
        """Landmarks × dims × genes, from where `_SectionModel.fit` has put them."""
        xp = self._xp
        slopes = xp.take(sums.cross, genes, axis=2)[:, : self._n_dims]
        if (self._rates != 1).any():
            slopes = slopes * move(self._rates, xp)
        if self._levels is not None and len(genes):
            slopes = slopes * self._levels.is_present(sums.n_expressing, genes)[:, None]
        return slopes


class _SectionModel:
    """The test and the windows of one section. The regressors are the dimensions, the covariates, then depth."""

    def __init__(self, section: Section, moments: np.ndarray, has_depth: bool, backend: Backend) -> None:
        self._section, self._backend, self._n_dims = section, backend, len(section.frame.centre)
        self._tree = measure_tree(section.landmarks, moments)
        self._test = ShuffleTest(self._tree)
        self.depth_limit = DepthLimit(section, self._tree) if has_depth else None
        covariance = self._tree.covariances[-1, self._n_dims :, self._n_dims :]
        self._n_in_windows = len(covariance) - has_depth  # Within a window, depth acts linearly.
        # A gene's own values are part of its cell's depth, so adjusting can also make a pattern.
        # So a pattern must show both with depth and without.
        fitted = [len(covariance), len(covariance) - N_DEPTH_REGRESSORS][: 1 + has_depth]
        precisions = np.array([_precision(covariance, count) for count in fitted], np.float32)
        self._precisions, self._weights, *tree = move_together(backend.xp, precisions, self._test.weights, *self._tree)
        self._tree_on_backend = Tree._make(tree)

    def test(self, sums: Sums, keeps_pyramid: bool) -> _Tested:
        sums = sums.of_groups(self._section.tiles)
        rows, pyramid = self._backend.summarise(
            sums, self._tree_on_backend, self._n_dims, self._precisions, self._weights
        )
        summaries = list(map(Summary.of_rows, to_host(rows)))
        varies = is_varying(summaries[0], self._section.n_cells)
        evidence = [self._test.evidence(summary, varies) for summary in summaries]
        explained = [self._test.explained(summary) for summary in summaries]
        if self.depth_limit is not None and self.depth_limit.between_share >= FOLLOWS_PLACE:
            least, likely = self.depth_limit.beyond_depth(sums, *summaries)
            evidence[0] = evidence[0].towards(evidence[1], least)
            explained[0] += likely * (explained[1] - explained[0])
        both = Evidence.stack(evidence, axis=0), np.min(explained, axis=0)
        return _Tested(summaries[0], varies, *both, pyramid if keeps_pyramid else None)

    def fit(self, sums: Sums, tested: _Tested, strictness: np.ndarray) -> np.ndarray:
        """Put the slopes into `sums.cross`, and return which genes have any."""
        xp, sums = self._backend.xp, sums.of_groups(self._section.tiles)
        found = self._backend.fit_slopes(
            sums, self._tree_on_backend, tested.pyramid, self._windows, move(strictness, xp)
        )
        linear, planes = exactly_linear(self._tree, tested.summary, tested.varies)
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
    precision[:count, :count] = pseudo_inverse(covariance[:count, :count] * outer, 1e-4) * outer
    return precision
