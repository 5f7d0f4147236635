"""Trends at the array level: against plain least squares, planted truth and genes without a trend."""

import logging

import numpy as np
import pytest
from scipy import sparse, stats

import gpurel
from gpurel._arrays import to_host
from gpurel._path import PathRanker, path_through
from gpurel._path.splines import Shapes
from gpurel._path.stretches import Stretches

from . import plain, planted
from .test_ranking import CONTAINERS

X, TIMES = planted.lineage()
SQUARE = np.column_stack([TIMES, np.random.default_rng(1).random(len(TIMES))])
ACROSS = [[0, 0.5], [1, 0.5]]


def rank(X, coords, path=None, **options):
    return gpurel.path_ranking(X, coords, path, **{"backend": "cpu", **options})


def assert_same(found, expected, tolerance=1e-4):
    for name, values in expected.columns().items():
        if name != "peak":  # On a plateau, rounding may move it by a step.
            np.testing.assert_allclose(found.columns()[name], values, rtol=10 * tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("n_levels", [0, 3, 30])
def test_scores_and_p_values_follow_from_least_squares_on_the_cells(n_levels):
    rng, n = np.random.default_rng(0), 3000
    times, number = rng.random(n), rng.normal(size=n)
    number += times
    donors = (n_levels * (0.7 * rng.random(n) + 0.3 * times)).astype(int)
    values = rng.normal(size=(n, 12)) + np.outer(np.sin(4 * times), np.linspace(0, 0.25, 12))
    values += number[:, None] + rng.normal(size=(30, 12))[donors]
    found = rank(values, times, covariates={"number": number, "donor": donors.astype(str)}, independent=True)

    stretches, labels = Stretches.cut(found.axis.positions)
    nuisance, indicators = np.column_stack([number, np.eye(max(n_levels, 1))[donors]]), np.eye(labels.max() + 1)[labels]
    residuals, indicators = (part - nuisance @ np.linalg.lstsq(nuisance, part)[0] for part in (values, indicators))
    shapes = Shapes.of(stretches, indicators.T @ indicators)
    basis = indicators @ shapes.values
    np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-6)
    squares = shapes.weights @ (basis.T @ residuals) ** 2
    scores = (squares - shapes.weights.sum()) / (n * values.var(axis=0))
    np.testing.assert_allclose(found.scores, scores, atol=1e-4)
    chance = rng.chisquare(1, (100_000, len(shapes.weights))) @ shapes.weights
    p_values = (chance[:, None] > squares / residuals.var(axis=0)).mean(axis=0)
    seen = p_values > 1e-3
    assert seen.sum() >= 3
    np.testing.assert_allclose(np.log(found.p_values[seen]), np.log(p_values[seen]), rtol=0.1, atol=0.02)
    assert (found.p_values[~seen] < 2e-3).all()


@pytest.mark.parametrize("path", [None, ACROSS])
def test_planted_genes_lead_with_their_shapes(backend, path):
    found = rank(X, TIMES if path is None else SQUARE, path, backend=backend, independent=True)
    table = found.columns()
    order = to_host(found.order)
    assert (sorted(order[:3]), order[-1]) == ([0, 1, 2], 3)
    assert np.flatnonzero(table["fdr"] < 0.05).tolist() == [0, 1, 2]
    np.testing.assert_allclose(table["onset"][:4], [0.3, 0.6, 0.4, np.nan], atol=0.04)
    np.testing.assert_allclose(table["direction"][:4], [0.8, -0.85, 0.15, 0], atol=0.15)
    np.testing.assert_allclose(table["effect"][:4], [X[TIMES > 0.5, 0].mean()] * 3 + [0], atol=0.25)
    assert table["peak"][2] == pytest.approx(0.55, abs=0.1)
    np.testing.assert_array_equal(table["n_expressing"], X[to_host(found.members.cells)].getnnz(axis=0))
    assert (table["score"][3], table["pvalue"][3]) == (0, 1)
    some = found.columns([2, 0])
    for name, values in table.items():
        np.testing.assert_allclose(some[name], values[[2, 0]], rtol=1e-4)
    for array in (found.scores, found.fdr, found.onsets, found.profiles([0]), found.errors([0]), found.cells):
        assert isinstance(array, np.ndarray) == (backend == "cpu")


def test_bands_cover_the_true_curve_and_follow_the_local_noise():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 512)
    times = np.append([0, 1], rng.random(2000))
    values = np.sin(5 * times)[:, None] + rng.normal(size=(len(times), 200)) * (0.3 + times)[:, None]
    found = rank(values, times)
    errors = found.errors(slice(None))
    covered = np.abs(found.profiles(slice(None)) - np.sin(5 * grid)[:, None]) < 1.96 * errors
    assert 0.93 < covered[20:-20].mean() < 0.99
    assert errors[400].mean() / errors[100].mean() == pytest.approx(1.08 / 0.5, rel=0.15)


def test_p_values_are_uniform_without_a_trend():
    rng = np.random.default_rng(0)
    p_values = rank(rng.normal(size=(1000, 3000)), rng.random(1000) ** 4, independent=True).p_values
    assert stats.kstest(p_values, "uniform").statistic < 0.04
    assert 0.005 < np.mean(p_values < 0.01) < 0.015


@pytest.mark.parametrize("n_cells", [100, 1500])
@pytest.mark.parametrize("scaled", [False, True])
def test_rare_genes_are_not_called_and_do_not_lead(n_cells, scaled):
    rng = np.random.default_rng(0)
    times = rng.random(n_cells)
    peaks = (rng.random((n_cells, 6000)) < rng.uniform(1, 8, 6000) / n_cells).astype(np.float32)
    peaks[:, 0], peaks[times.argsort()[:2], 1] = rng.random(n_cells) < times**2, 5
    found = rank((peaks - peaks.mean(axis=0)) * 7 if scaled else peaks, times, independent=True, depth=False)
    assert found.order[0] == 0
    assert found.fdr[1:].min() > 0.05


@pytest.mark.parametrize(("spread", "deeper"), [(0.03, 1), (0.2, 4)])
def test_a_programme_that_raises_the_detected_genes_keeps_its_calls(spread, deeper):
    rng = np.random.default_rng(0)
    times, means = rng.random(2000), planted.noise(2000, 500, level=-1.5)
    means[:, :75] = 0.02 + 1.5 * planted.step(times, 0.5)[:, None]
    counts = planted.counts(means, depths=deeper**times * np.exp(rng.normal(0, spread, 2000)))
    found = rank(counts, times, normalize=True)
    assert sorted(found.order[:75]) == list(range(75))
    assert np.mean(found.fdr[:75] < 0.05) > 0.9


def test_depth_makes_no_trend_and_hides_none():
    rng = np.random.default_rng(0)
    times, means = rng.random(3000), planted.noise(3000, 500)
    means[:, 0] = 0.1 + 2 * times
    counts = planted.counts(means, depths=4**times / 2 * np.exp(rng.normal(0, 0.25, 3000)))
    found, naive = (rank(counts, times, normalize=True, independent=True, depth=depth) for depth in ("auto", False))
    assert np.mean(naive.fdr < 0.05) > 0.4
    assert np.mean(found.fdr[1:] < 0.05) < 0.02
    assert np.median(found.effects) < np.median(naive.effects) / 5
    assert found.fdr[0] < 1e-6
    assert (found.scores[0], found.effects[0]) == pytest.approx((naive.scores[0], naive.effects[0]), rel=1e-3)


def test_an_axis_made_from_the_genes_calls_none_of_its_noise():
    values = planted.counts(planted.noise(3000, 300), depths=np.ones(3000)).log1p().toarray()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    component = values @ np.linalg.eigh(values.T @ values)[1][:, -1]
    assert np.mean(rank(values, component, independent=True, depth=False).fdr < 0.05) > 0.1
    assert np.mean(rank(values, component, depth=False).fdr < 0.05) < 0.01


def test_an_axis_set_by_real_trends_keeps_its_power():
    data = gpurel.datasets.branching(3000, 500)
    found = rank(data.X, data.time, cells=data.branch == 0)
    assert set(np.flatnonzero(found.fdr < 0.01)) == set(data.drivers[data.driver_branch == 0])


def test_an_axis_that_is_half_real_calls_none_of_its_noise():
    rng, means = np.random.default_rng(0), planted.noise(3000, 400)
    means[:, :40] *= 1 + 8 * rng.integers(0, 2, (3000, 1))
    values = planted.counts(means, depths=np.ones(3000)).log1p().toarray()
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    components = values @ np.linalg.eigh(values.T @ values)[1][:, -2:]
    axis = (components / components.std(axis=0)).sum(axis=1)
    assert np.mean(rank(values, axis, independent=True, depth=False).fdr[40:] < 0.05) > 0.1
    found = rank(values, axis, depth=False).fdr < 0.05
    assert found[:40].mean() > 0.9
    assert found[40:].mean() < 0.02


@pytest.mark.parametrize("n_donors", [2, 40])
def test_a_gene_set_by_donor_has_no_trend(backend, n_donors):
    rng = np.random.default_rng(0)
    donors = (n_donors * (TIMES + rng.normal(0, 0.3, len(TIMES))).clip(0, 0.999)).astype(int)
    values = np.column_stack(
        [X[:, :3].toarray(), donors / n_donors, donors / n_donors + rng.normal(0, 0.1, len(TIMES))]
    )
    assert rank(values, TIMES, independent=True).fdr.max() < 1e-10
    table = rank(values, TIMES, covariates={"donor": donors.astype(str)}, independent=True, backend=backend).columns()
    assert (table["fdr"] < 0.01).tolist() == [True] * 3 + [False] * 2
    assert table["score"][3:].max() < 0.002
    assert table["effect"][3:].max() < 0.03


def test_a_covariate_that_is_the_path_is_left_in_and_that_is_said(caplog):
    with caplog.at_level(logging.INFO):
        found = rank(X, TIMES, covariates=TIMES)
    assert "not adjusted for" in caplog.text
    assert_same(found, rank(X, TIMES))


def test_a_skewed_pseudotime_is_resolved_where_its_cells_are():
    skewed = np.expm1(6 * TIMES) / np.expm1(6)
    found = rank(X, skewed)
    np.testing.assert_allclose(np.log1p(found.onsets[:3] * np.expm1(6)) / 6, [0.3, 0.6, 0.4], atol=0.04)


def test_cells_without_a_time_and_other_lineages_play_no_part():
    times, chosen = np.append(TIMES, [np.inf, np.nan, -np.inf, 1e4, 0.5]), np.arange(len(TIMES) + 4)
    more = sparse.vstack([X, np.full((5, X.shape[1]), 9, np.float32)], "csr")
    assert_same(rank(more, times, cells=chosen, independent=True), rank(X, TIMES, independent=True))


@pytest.mark.parametrize("score", ["trend", "fft"])
def test_far_and_unplaced_cells_change_nothing(score):
    coords, more = np.vstack([[[100, 0.5], [np.nan, 0.5]], SQUARE]), sparse.vstack([X[:2], X], "csr")
    found, expected = (rank(*data, ACROSS, score=score, independent=True) for data in ((more, coords), (X, SQUARE)))
    assert_same(found, expected)
    np.testing.assert_array_equal(found.members.cells, expected.members.cells + 2)
    with pytest.raises(ValueError, match="far from the cells"):
        rank(more, coords, [[3, 0], [3, 1]], score=score)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers_change_nothing(kind, tmp_path, monkeypatch):
    counts = X[:, :110].expm1().rint().toarray()
    options = {"normalize": True, "covariates": {"donor": (np.arange(len(TIMES)) % 7).astype(str)}}
    expected = [rank(counts, SQUARE, ACROSS, width=width, **options) for width in (0.05, 0.3)]
    monkeypatch.setattr("gpurel._data.memory.BLOCK_VALUES", 6000)
    container = (
        CONTAINERS[kind](counts, tmp_path)
        if "dask" not in kind
        else CONTAINERS[kind](counts, tmp_path).rechunk((500, 60))
    )
    for ranking in expected:
        assert_same(rank(container, SQUARE, ACROSS, width=ranking.width, **options), ranking, 3e-4)


def test_only_a_narrow_corridors_rows_are_read_from_disk(tmp_path):
    values, inside = X.toarray(), np.abs(SQUARE[:, 1] - 0.5) < 0.06
    expected = rank(values, SQUARE, ACROSS, width=0.05, depth=False)
    values[~inside] = np.nan
    assert_same(rank(CONTAINERS["csr on disk"](values, tmp_path), SQUARE, ACROSS, width=0.05, depth=False), expected)


def test_a_corridor_holds_the_cells_within_its_width_at_their_nearest_points():
    _, coords, path = plain.scene(n_cells=2000)
    found, points = rank(coords, coords, path, width=0.04), plain.resample(path, 512)
    nearest = plain.nearest(coords, points)
    inside = np.flatnonzero(np.linalg.norm(coords - points[nearest], axis=1) <= 0.04)
    np.testing.assert_array_equal(found.axis.cells, inside)
    np.testing.assert_allclose(found.axis.positions, nearest[inside] / 511, atol=1e-9)
    np.testing.assert_array_equal(found.cells, inside[plain.nearest(points, coords[inside])])
    assert TIMES[rank(X, SQUARE, [[0.3, 0.5], [0.7, 0.5]], width=0.2).axis.cells].max() == pytest.approx(
        0.72, abs=0.005
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_a_wide_corridor_stops_just_beyond_both_ends(backend, direction):
    path = [[0.3, 0.5], [0.7, 0.5]][::direction]
    cells = rank(X, SQUARE, path, width=2, backend=backend).axis.cells
    np.testing.assert_array_equal(cells, np.flatnonzero(np.abs(TIMES - 0.5) <= 0.22))


def test_the_width_grows_in_a_sparse_sheet_and_stops_at_the_edge_of_a_branch():
    rng = np.random.default_rng(0)
    dense = rng.random((50_000, 2))
    assert rank(dense, dense, ACROSS).width == pytest.approx(0.04 * 2**0.5, rel=0.01)
    assert rank(X, SQUARE, ACROSS).width == pytest.approx(0.25)
    branches = np.column_stack([rng.random(1200), rng.uniform(-0.04, 0.04, 1200) + np.repeat([0, 0.15], 600)])
    assert rank(branches, branches, [[0, 0], [1, 0]]).axis.cells.tolist() == list(range(600))


def test_a_sample_of_the_corridor_finds_the_same_genes():
    coords, many = np.tile(SQUARE, (20, 1)), sparse.vstack([X] * 20, "csr")
    ranker = PathRanker(many, coords, "cpu")
    whole, sample = ranker.rank(ACROSS), ranker.rank(ACROSS, max_cells=150)
    assert 100 < len(sample.axis.cells) <= 150
    assert np.isin(sample.axis.cells, whole.axis.cells).all()
    assert sorted(sample.order[:3]) == [0, 1, 2]
    assert_same(ranker.rank(ACROSS, max_cells=30_000), whole, 0)


def test_a_path_through_clusters_runs_from_end_to_end_on_their_cells():
    rng = np.random.default_rng(0)
    coords = np.column_stack([TIMES, np.abs(TIMES - 0.5) / 2 + rng.normal(0, 0.02, len(TIMES))])
    clusters = np.where(rng.random(len(TIMES)) < 0.2, np.nan, np.floor(3 * TIMES))
    hormone = rng.poisson(3 * (TIMES > 0.92))[:, None]
    found = rank(sparse.hstack([X[:, 4:], np.log1p(hormone)], "csr"), coords, [0, 1, "2"], groupby=clusters)
    assert found.order[0] == X.shape[1] - 4
    np.testing.assert_array_equal(found.axis.cells, np.flatnonzero(~np.isnan(clusters)))
    np.testing.assert_allclose(found.axis.positions, TIMES[found.axis.cells], atol=0.08)
    np.testing.assert_allclose(path_through(coords, clusters, [0, 1, 2])[:, 0], [0, 0.5, 1], atol=0.04)
    narrow = rank(X, coords, [0, 1, 2], groupby=clusters, width=0.02)
    assert 0.3 < len(narrow.axis.cells) / len(found.axis.cells) < 0.8


def test_a_path_through_oblique_layers_runs_across_them():
    coords = np.random.default_rng(0).random((4000, 2)) * [3, 1]
    depth = coords[:, 1] + 0.25 * coords[:, 0]
    found = rank(coords, coords, [1, 2, 3, 4, 5], groupby=np.floor(4 * depth))
    assert np.corrcoef(found.axis.positions, depth[found.axis.cells])[0, 1] > 0.98


@pytest.mark.parametrize("score", ["trend", "fft"])
def test_sections_are_never_mixed(score):
    sections, both = np.repeat(["A", "B"], len(TIMES)), sparse.vstack([X, X], "csr")
    options = {"score": score, "library_key": sections, "independent": True}
    expected, turned = rank(X, SQUARE, ACROSS, score=score, independent=True), np.vstack([SQUARE, 1 - SQUARE])
    with pytest.raises(ValueError, match=r"runs over 2 sections \(A, B\).*cells"):
        rank(both, turned, ACROSS, **options)
    assert_same(rank(both, turned, ACROSS, cells=sections == "A", **options), expected)
    assert_same(rank(both, np.vstack([SQUARE, SQUARE + [0, 0.7]]), ACROSS, **options), expected)  # noqa: RUF005


def test_a_path_through_clusters_is_laid_in_each_section():
    thirds, sections = np.tile(np.floor(3 * TIMES), 2), np.repeat(["A", "B"], len(TIMES))
    both, turned = sparse.vstack([X, X], "csr"), np.vstack([SQUARE, 1 - SQUARE])
    found = rank(both, turned, [0, 1, 2], groupby=thirds, library_key=sections)
    np.testing.assert_allclose(*found.axis.positions.reshape(2, -1), atol=0.02)
    assert sorted(found.order[:3]) == [0, 1, 2]
    assert found.caution is None


def test_a_path_across_a_gap_gets_a_caution():
    apart = SQUARE + np.outer(TIMES > 0.5, [3, 0])
    with pytest.warns(UserWarning, match="^[56].% of the path is far from any cell"):
        rank(X, apart, [[0, 0.5], [4, 0.5]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coords": np.floor(4 * TIMES)}, "too few distinct values for a trend: 4.*groupby"),
        ({"coords": TIMES, "cells": slice(10)}, "Only 10 cells.*Choose more"),
        ({"coords": np.where(TIMES < 0.5, np.inf, TIMES), "cells": TIMES < 0.5}, "None of the chosen cells"),
        ({"coords": TIMES, "width": 1}, "On a pseudotime"),
        ({"coords": SQUARE}, "Give a path"),
        ({"coords": SQUARE, "path": ACROSS, "width": 0.002}, "too few cells for a trend.*raise `width`"),
        ({"coords": SQUARE, "path": [[0.5, 0.5], [0.5, 0.51]]}, "too few cells for a trend"),
        ({"coords": np.floor(3 * SQUARE), "path": [[0, 1], [2, 1]]}, "too few places"),
        ({"coords": SQUARE, "path": [[0, 1.2], [1, 1.2]]}, "far from the cells"),
        ({"coords": TIMES, "score": "fft", "covariates": TIMES}, "cannot fit covariates"),
        (
            {"coords": SQUARE, "path": [False, True], "groupby": TIMES > 0.5, "cells": TIMES > 0.5},
            "'False' has no cell",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_way_out(arguments, message):
    with pytest.raises(ValueError, match=message):
        rank(X, **arguments)


def test_five_stages_are_enough():
    found = rank(X, np.floor(5 * TIMES))
    assert sorted(found.order[:3]) == [0, 1, 2]
    assert np.isfinite(found.errors([0, 3])).all()


def test_a_wide_corridor_does_not_hide_a_gap():
    rng = np.random.default_rng(0)
    coords = rng.random((600, 2)) + np.outer(np.arange(600) % 2, [4, 0])
    with pytest.warns(UserWarning, match=r"6\d% of the path is far from any cell"):
        gpurel.path_ranking(rng.random((600, 5), np.float32), coords, [[0, 0.5], [5, 0.5]], width=3, backend="cpu")
