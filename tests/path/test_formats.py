import contextlib
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurel
from gpurel._path import from_slowmoman, load_path, parse_path, path_through, path_to_json, to_slowmoman
from gpurel._path.formats import OLD_HEADING

from . import plain

# SlowMoMan's canvas then runs from -11 to 11 in x, and from 11 to 33 in y.
COORDS = np.array([[-10.0, 10], [10, 30]])


@pytest.mark.parametrize(
    "text", ["M0,0M0,0L350,700L700,175", " M0,0M0,0L3.5e2,700M700.0,175\n", "M 0,0 L 350, 700 L 700,175"]
)
def test_slowmoman_pixels(text):
    np.testing.assert_allclose(parse_path(text, COORDS).points, [[-11, 11], [0, 33], [11, 16.5]], atol=1e-12)


@given(st.lists(st.tuples(st.floats(-50, 50), st.floats(-50, 50)), min_size=1, max_size=20))
def test_round_trips(points):
    points = np.array([(99, 99), *points])
    np.testing.assert_allclose(from_slowmoman(to_slowmoman(points, COORDS), COORDS), points, atol=1e-12)
    saved = parse_path(path_to_json(points, 'a "basis"', np.array([2, 0])))
    assert (saved.points.tolist(), saved.basis, saved.dims) == (points.tolist(), 'a "basis"', (2, 0))


def test_every_form_of_a_path_ranks_alike(tmp_path):
    X, coords, path = plain.scene()
    texts = {
        "path.json": "\ufeff" + path_to_json(path),
        "path.txt": to_slowmoman(path, coords),
        "path.csv": "x,y\n" + "\n".join(f"{x},{y}" for x, y in path),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    expected = gpurel.path_ranking(X, coords, path, backend="cpu").scores
    for form in [path.tolist(), texts["path.txt"], str(tmp_path / "path.csv"), *tmp_path.iterdir()]:
        np.testing.assert_array_equal(gpurel.path_ranking(X, coords, form, backend="cpu").scores, expected)


def _saved(**changes):
    return json.dumps(json.loads(path_to_json(COORDS)) | changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("M0,0", "at least two points"),
        ("M0,0M5,5", "at least two points"),
        ("M0,0M5,5L5,5", "no length"),
        ("M0,0M5,5L7,", "Point 1 of"),
        ("M0,0M5,5C1,2,3,4,5,6", "Point 0 of"),
        ("M0,0M5,5L1e999,1", "infinity"),
        ("hello", "neither a path saved"),
        ('{"points": [[0, 0], [1, 1]]}', "not a path saved by gpurel"),
        (_saved()[:-5], "cut short"),
        pytest.param('{"a":' * 100_000, "damaged", id="deep"),
        (_saved(version=3), "Upgrade gpurel"),
        (_saved(basis=3), "must be a name"),
        (_saved(dims=[0, 1, 2]), "2 coordinates"),
        (_saved(points=None), "rows of numbers"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_path(text, COORDS)


def test_slowmoman_needs_its_embedding():
    for coords, message in [(None, "in pixels"), (np.eye(3), "two dimensions"), (np.ones((3, 2)), "vary along both")]:
        with pytest.raises(ValueError, match=message):
            from_slowmoman("M0,0M1,1L2,2", coords)


@pytest.mark.parametrize("name", ["missing.json", "x" * 9000, "a\0b", ""], ids=["missing", "long", "null", "empty"])
def test_a_missing_file_is_named(name):
    with pytest.raises(FileNotFoundError, match="neither a file nor"):
        load_path(name)


def test_mangled_text_gives_a_sound_path_or_a_value_error():
    rng = random.Random(0)
    pieces = [*'ML,.-+e019 \n{}[]":', "null", "NaN", "1e400", "9" * 400, "true", "٣", "\0", ""]
    n_read = 0
    for _ in range(3000):
        text = list(
            rng.choice([path_to_json(COORDS, "umap", [0, 1]), "M0,0M1.5,2L30,4e1L7,8", f"{OLD_HEADING}\n1,2\n3,4"])
        )
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 3)] = [rng.choice(pieces)]
        with contextlib.suppress(ValueError):
            points = parse_path("".join(text), COORDS).points
            assert points.ndim == 2
            assert np.isfinite(points).all()
            assert np.ptp(points, axis=0).any()
            n_read += 1
    assert 0 < n_read < 1500


def test_centres_lie_on_curved_and_split_clusters():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 1.2 * np.pi, 2500)
    arc = 5 * np.column_stack([np.cos(angles), np.sin(angles)])
    split = rng.normal(size=(1000, 2)) + np.repeat([[20, 0], [60, 0]], [550, 450], axis=0)
    coords, labels = np.vstack([arc, split]), np.repeat([7, 8], [2500, 1000])
    path = path_through(coords, labels, [7, "8", 7, 8])
    np.testing.assert_allclose(path[2], arc[1250], atol=0.1)
    np.testing.assert_allclose(path[1], [20, 0], atol=0.4)
    assert np.linalg.norm(path[0]) == pytest.approx(5)
    assert path[0, 0] < arc[1250, 0] - 1
    assert 21.5 < path[3, 0] < 23
    shuffled = rng.permutation(3500)
    np.testing.assert_array_equal(path_through(coords[shuffled], labels[shuffled], [7, 8, 7, 8]), path)


@pytest.mark.parametrize(
    ("names", "message"), [(["Stem", "ery"], "Did you mean 'Ery'"), (["Ery"] * 2, "two different"), ("Ery", "a list")]
)
def test_bad_clusters_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        path_through(COORDS, ["Stem", "Ery"], names)
