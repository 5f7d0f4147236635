"""Sections, unequal axes, layers, far cells, near copies, and cells without coordinates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpurel
from gpurel._relevance import METHODS
from tests.samples import assert_close, log_normalised, run, sample, square_counts

SHARP = {"independent": True, "backend": "cpu"}


@pytest.mark.parametrize("method", METHODS)
def test_each_section_gets_what_it_would_get_alone(backend, method):
    parts = [sample(90, seed=0)[:2], sample(130, seed=1)[:2]]
    parts[1] = parts[1][0], parts[1][1] * 40 + 7
    order = np.random.default_rng(0).permutation(220)
    X, coords = (np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True))
    sections = np.repeat(["b", "a"], [90, 130])[order]
    options = {"n_tiles": 16, "independent": True}
    found = run(X, coords, method, library_key=sections, backend=backend, **options)
    assert found.result.sections.tolist() == ["a", "b"]
    for number, cells in enumerate([sections == "a", sections == "b"]):
        alone = run(X[cells], coords[cells], method, backend="cpu", **options)
        assert_close(found.derivatives[cells], alone.derivatives, 2e-3)
        assert_close(found.top_norms[cells], alone.top_norms, 2e-3)
        assert_allclose(gpurel._arrays.to_host(found.result.section_p_values)[number], alone.p_values, rtol=1e-2)


@pytest.mark.parametrize("degrees", [180, 90, 37])
def test_a_turned_copy_of_a_section_leaves_its_top_genes(degrees):
    counts, coords = square_counts()
    X, angle = log_normalised(counts), np.radians(degrees)
    turned = (coords - 0.5) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + 0.5
    alone = gpurel.gene_relevance(X, coords, **SHARP).top_genes
    both = gpurel.gene_relevance(np.r_[X, X], np.r_[coords, turned], library_key=np.repeat([0, 1], 3000), **SHARP)
    assert_array_equal(both.top_genes[:3000], alone)
    assert (alone[:, :, None] == both.top_genes[3000:, None]).any(axis=2)[alone >= 0].mean() > 0.85


def test_sections_pool_their_evidence_and_their_levels_are_no_pattern():
    rng = np.random.default_rng(0)
    coords, sections = rng.random((9000, 2)), np.arange(9000) % 30
    rates = np.geomspace(0.02, 2, 1000) * rng.lognormal(0, 0.5, (30, 1000))[sections]
    rates[:, -10:] *= 1 + 0.25 * coords[:, :1]
    result = gpurel.gene_relevance(np.log1p(rng.poisson(rates)), coords, library_key=sections, **SHARP)
    assert np.mean(result.p_values[:-10] < 0.05) <= 0.065
    assert np.median(result.p_values[-10:]) < 0.01 < np.median(result.section_p_values[:, -10:])


@pytest.mark.parametrize("ratio", [100, 1000, 10_000])
def test_slopes_along_a_short_axis_are_found_in_the_user_s_units(backend, ratio):
    rng = np.random.default_rng(0)
    unit = rng.random((1500, 2))
    X = unit @ [[0, 6, 0], [3, 0, 0]] + rng.normal(size=(1500, 3)) * 0.2
    found = run(X, unit * [ratio, 1], n_tiles=128, backend=backend)
    assert_allclose(np.median(found.derivatives, axis=0) * [ratio, 1], [[0, 3], [6, 0], [0, 0]], rtol=0.2, atol=0.1)
    assert (found.top_genes[:, 0] == 1).mean() > 0.95


@pytest.mark.parametrize(("n_layers", "spacing"), [(2, 1), (5, 1), (12, 1), (5, 200), (30, 1)])
def test_serial_sections_give_a_slope_across_themselves(n_layers, spacing):
    rng = np.random.default_rng(0)
    coords = np.c_[rng.random((6000, 2)) * 1000, rng.integers(n_layers, size=6000) * spacing]
    slopes = np.diag(3 / np.ptp(coords, axis=0))
    found = run(coords @ slopes + rng.normal(size=(6000, 3)) * 0.5, coords, backend="cpu").derivatives
    assert_allclose(np.median(found, axis=0) / np.diag(slopes), np.eye(3), atol=0.3)


@pytest.mark.parametrize("place", [100, -1e9, np.nan])
def test_a_cell_far_away_or_without_a_place_changes_nothing(backend, place):
    counts, coords = square_counts(500, 32)
    X, options = np.log1p(counts), {"n_tiles": 32, "backend": backend}
    expected = run(X[1:], coords[1:], **options)
    coords[0, 0] = place
    found = run(X, coords, **options)
    assert_close(found.derivatives[1:], expected.derivatives, 1e-3)
    assert_allclose(found.p_values, expected.p_values, rtol=1e-3)
    assert_allclose(found.global_relevance, expected.global_relevance, atol=0 if np.isnan(place) else 0.003)
    assert np.isnan(found.derivatives[0]).all()
    assert (found.top_genes[0] == -1).all()


@pytest.mark.parametrize("method", ["paper", "destiny"])
def test_eq_2_leaves_out_cells_without_a_place(method):
    X, coords, neighbors = sample()
    coords[80:] = np.nan
    found = run(X, coords, method, neighbors, backend="cpu")
    expected = run(X[:80], coords[:80], method, np.where(neighbors < 80, neighbors, -1)[:80], backend="cpu")
    assert_close(found.derivatives[:80], expected.derivatives)
    assert_allclose(found.global_relevance, expected.global_relevance)


def test_a_small_island_far_away_is_kept():
    counts, coords = square_counts(2000, 32)
    coords[:40] = coords[:40] / 10 + 100
    counts[:40, 20] += 9
    assert gpurel.gene_relevance(np.log1p(counts), coords, **SHARP).fdr[20] < 1e-10


@pytest.mark.parametrize("apart", [0, 0.01, 0.02])
def test_copies_of_cells_beside_each_other_are_no_pattern(backend, apart):
    rng = np.random.default_rng(0)
    cells = np.r_[:1000, :100]
    X, coords = np.log1p(rng.poisson(1, (1000, 96)))[cells], rng.random((1000, 2))[cells]
    coords[1000:] += apart * rng.choice([-0.7, 0.7], (100, 2))
    found = run(X, coords, n_tiles=128, independent=True, backend=backend)
    assert found.result.n_copies == 100
    assert found.fdr.min() > 0.05


@pytest.mark.parametrize("n_moved", [10, 1500])
@pytest.mark.parametrize("widths", [40, 1000])
def test_empty_space_makes_no_axis_long(n_moved, widths):
    rng = np.random.default_rng(0)
    coords = rng.random((3000, 2))
    X = coords * [3, 4] + rng.normal(size=(3000, 2)) * 0.2
    coords[:n_moved, 0] += widths
    found = run(X, coords, backend="cpu")
    assert found.result.weights.tolist() == [1, 1]
    assert_allclose(np.median(found.derivatives, axis=0), np.diag([3, 4]), atol=0.6)
