"""Two branches, or two conditions along one path."""

import numpy as np
import pytest

import gpurel

from . import planted

N_CELLS = 3000
TIMES, ARMS = np.random.default_rng(1).random(N_CELLS), np.random.default_rng(2).integers(0, 2, N_CELLS)


def compare(X, coords=TIMES, *paths, **options):
    return gpurel.path.compare_paths(X, coords, *paths, **{"backend": "cpu", "independent": True, **options})


def with_common_trends(n_genes=200, times=TIMES):
    """Means of which half switch on sharply, and some only near the end."""
    means = planted.noise(len(times), n_genes)
    means[:, 100:] *= 0.01 + 6 * planted.step(times[:, None], np.linspace(0.1, 0.97, n_genes - 100))
    return means


def test_genes_that_part_ways_lead_and_say_where(backend):
    means = with_common_trends()
    means[:, 0], means[:, 1] = 0.3 + 2 * ARMS * planted.step(TIMES, 0.6), 2 - 1.2 * ARMS
    X = planted.counts(means).log1p()
    found = compare(X, condition=np.array(["control", "treated"])[ARMS], backend=backend)
    assert found.arms.names == ("control", "treated")
    assert sorted(found.order[:2]) == np.flatnonzero(found.fdr < 0.01).tolist() == [0, 1]
    np.testing.assert_allclose(found.onsets[:2], [0.6, 0], atol=0.05)
    late = [X[(arm == ARMS) & (TIMES > 0.75), :2].mean(axis=0).A1 for arm in (0, 1)]
    np.testing.assert_allclose(found.effects[:2], late[1] - late[0], atol=0.12)
    for curves, levels in zip(found.curves, late, strict=True):
        np.testing.assert_allclose(curves.values(np.array([0.87]))[0, :2], levels, atol=0.12)
    swapped = compare(X, condition=ARMS, groups=[1, 0])
    np.testing.assert_allclose(swapped.effects[:2], -found.effects[:2], rtol=1e-3)
    np.testing.assert_allclose(swapped.p_values, found.p_values, rtol=0.01, atol=1e-6)


@pytest.mark.parametrize("split", ["even", "uneven", "later"])
def test_a_random_split_calls_none(split):
    chances = {"even": 0.5, "uneven": 0.08, "later": 0.1 + 0.8 * TIMES}[split]
    found = compare(
        planted.counts(with_common_trends(1000)).log1p(), condition=np.random.default_rng(3).random(N_CELLS) < chances
    )
    assert found.fdr.min() > 0.05
    assert 0.01 < np.mean(found.p_values[:100] < 0.1) < 0.2


@pytest.mark.parametrize("samples", [None, 4 * ARMS + np.arange(N_CELLS) % 4], ids=["cells", "samples"])
def test_a_deeper_arm_differs_in_no_gene(samples):
    counts = planted.counts(
        planted.noise(N_CELLS, 400), depths=np.exp(ARMS + np.random.default_rng(0).normal(0, 0.4, N_CELLS))
    )
    options = {"condition": ARMS, "sample_key": samples, "normalize": True}
    fitted, naive = (compare(counts, depth=depth, **options).fdr for depth in ("auto", False))
    assert np.mean(naive < 0.05) > 0.2
    assert np.mean(fitted < 0.05) < 0.01


@pytest.mark.parametrize("form", ["drawn", "clusters", "pseudotimes"])
def test_a_shared_trunk_is_no_difference_between_a_long_and_a_short_branch(form):
    rng, is_trunk = np.random.default_rng(0), TIMES < 0.4
    beyond = np.maximum(TIMES - 0.4, 0)
    coords = np.column_stack([TIMES + beyond * ARMS, beyond * (3 * ARMS - 1)]) + rng.normal(0, 0.005, (N_CELLS, 2))
    means = planted.noise(N_CELLS, 120)
    means[:, 0], means[:, 1] = 0.3 + 2 * ARMS * planted.step(TIMES, 0.7), 0.1 + 3 * planted.step(TIMES, 0.2)
    X = planted.counts(means).log1p()
    if form == "drawn":
        found = compare(X, coords, [[0, 0], [0.4, 0], [1, -0.6]], [[0, 0], [0.4, 0], [1.6, 1.2]], width=0.02)
    elif form == "clusters":
        found = compare(
            X, coords, ["trunk", "0"], ["trunk", "1"], groupby=np.where(is_trunk, "trunk", ARMS.astype(str))
        )
    else:
        first, second = (np.where(is_trunk | (arm == ARMS), TIMES + 2 * arm * beyond, np.nan) for arm in (0, 1))
        found = compare(X, first, None, second)
    assert np.flatnonzero(found.fdr < 0.05).tolist() == [0]
    assert found.effects[0] > 0.5
    assert len(np.unique(found.arms.cells)) == len(found.arms.cells) > 0.95 * N_CELLS
    assert found.arms.arms[is_trunk[found.arms.cells]].mean() == pytest.approx(0.5, abs=0.02)


def samples_that_differ(n_samples, seed=0):
    """Each cell's sample, and means in which every sample departs from the others."""
    rng = np.random.default_rng(seed)
    samples = rng.integers(0, n_samples, N_CELLS)
    return samples, with_common_trends(400) * np.exp(rng.normal(0, 0.25, (n_samples, 400)))[samples]


def test_with_samples_as_the_unit_their_own_differences_are_not_called(backend):
    samples, means = samples_that_differ(8)
    treated = samples >= 4
    means[:, 0] = 0.3 + 3 * treated * planted.step(TIMES, 0.7)
    X = planted.counts(means).log1p()
    assert np.mean(compare(X, condition=treated).fdr < 0.05) > 0.1
    found = compare(X, condition=treated, sample_key=samples, backend=backend)
    assert found.order[0] == 0
    assert np.flatnonzero(found.fdr < 0.05).tolist() == [0]
    assert np.mean(found.p_values[1:] < 0.05) < 0.08


def test_samples_that_lie_later_on_the_path_differ_in_no_gene():
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 8, N_CELLS)
    times = np.where(samples >= 4, np.floor(TIMES * 5) / 5 + np.sqrt(rng.random(N_CELLS)) / 5, TIMES)
    values = 30 * times[:, None] * rng.normal(size=60) + rng.normal(size=(N_CELLS, 60))
    assert compare(values, times, condition=samples >= 4, sample_key=samples).fdr.min() > 0.05


@pytest.mark.parametrize("as_covariate", [False, True])
def test_a_donor_in_both_arms_is_its_own_control(as_covariate):
    rng = np.random.default_rng(0)
    donors = rng.integers(0, 6, N_CELLS)
    values = rng.normal(size=(N_CELLS, 80)) + rng.normal(0, 2, (6, 80))[donors]
    values[:, 0] += 0.5 * ARMS
    samples = 2 * donors + ARMS
    assert compare(values, condition=ARMS, sample_key=samples).fdr[0] > 0.5
    paired = (
        {"sample_key": samples, "covariates": {"donor": donors.astype(str)}} if as_covariate else {"sample_key": donors}
    )
    assert np.flatnonzero(compare(values, condition=ARMS, **paired).fdr < 0.01).tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either `other`"),
        ({"condition": np.arange(N_CELLS) % 3}, "have 3: 0, 1, 2. Choose two with `groups`"),
        ({"condition": ARMS, "groups": [0, 0]}, "two different names"),
        ({"condition": ARMS, "groups": [0, 2]}, "No cell is in a condition '2'"),
        ({"condition": np.arange(N_CELLS) < 5}, "'True' has too few cells"),
        ({"condition": TIMES > 0.5}, "hardly any part of the path in common"),
        ({"condition": ARMS, "sample_key": ARMS}, "only one sample"),
        ({"condition": ARMS, "sample_key": np.arange(N_CELLS)}, "must label samples"),
        (
            {"condition": ARMS, "sample_key": ARMS * 3 + np.arange(N_CELLS) % 3, "covariates": {"batch": ARMS}},
            "'batch'",
        ),
    ],
)
def test_what_cannot_be_compared_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare(TIMES[:, None], **options)
