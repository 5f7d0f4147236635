import copy
import io
import json
import random

import anndata
import numpy as np
import pandas as pd
import pytest

import gpurel
from gpurel.explorer import Session

HOSTILE = ["<img src=x onerror=alert(1)>", "=1+1", "$\\broken$"]


def ask(session, type, buffers=(), **fields):
    reply, arrays = session.handle({"type": type, "revision": session.revision, **fields}, buffers)
    reply = json.loads(json.dumps(reply, allow_nan=False))
    described = zip(reply.pop("arrays", []), arrays, strict=True)
    return reply | {name: np.frombuffer(array, dtype) for (name, dtype), array in described}


def exported(session, file, path, **fields):
    return ask(session, "export", file=file, pen={"path": path}, **fields)["content"].tobytes()


def box_around(points):
    (left, bottom), (right, top) = np.min(points, axis=0).tolist(), np.max(points, axis=0).tolist()
    return [[left, bottom], [right, bottom], [right, top], [left, top]]


@pytest.mark.parametrize("scoring", [{}, {"score": "autocorrelation", "n_points": 100, "lag": 7}, {"width": 0.5}])
def test_ranking_is_the_librarys(adata, path, scoring):
    reply = ask(Session(adata), "rank", pen={"path": path, **scoring}, plotted=[7, 3])
    expected = gpurel.path_ranking(adata.X, adata.obsm["X_umap"], path, backend="cpu", **scoring)
    assert [row["name"] for row in reply["rows"]] == list(adata.var_names[expected.order[:50]])
    np.testing.assert_array_equal(reply["cells"], expected.cells)
    np.testing.assert_array_equal(reply["outlined"], expected.members.cells)
    np.testing.assert_allclose(reply["profiles"].reshape(2, -1).T, expected.profiles([7, 3]), rtol=1e-6)


def test_a_path_that_trails_off_gets_a_caution(adata, path):
    session = Session(adata)
    assert ask(session, "rank", pen={"path": path})["problem"] is None
    beyond = (np.array(path[-1]) * 1.8).tolist()
    assert "One cell" in ask(session, "rank", pen={"path": [*path, beyond]})["problem"]


def test_search_keeps_each_genes_rank(adata, path):
    session = Session(adata)
    everything = ask(session, "rank", pen={"path": path}, limit=1000)["rows"]
    found = ask(session, "rank", pen={"path": path}, query=" BRANCH1", limit=1000)["rows"]
    assert found
    assert found == [row for row in everything if "branch1" in row["name"]]


@pytest.mark.parametrize(
    ("bad", "words"),
    [([[0, 0]], "two points"), ([[1, 1], [1, 1]], "no length"), ([[900, 900], [990, 900]], "far from the cells")],
)
def test_a_bad_path_clears_the_ranking(adata, path, bad, words):
    session = Session(adata)
    ask(session, "rank", pen={"path": path})
    reply = ask(session, "rank", pen={"path": bad})
    assert words in reply["problem"]
    assert session.ranking is None
    assert not any("score" in row for row in reply["rows"])
    assert words in ask(session, "export", file="ranking.csv", pen={"path": bad})["error"]


def test_lasso_map_and_arrows_are_the_librarys(adata, path):
    session, coords = Session(adata), adata.obsm["X_umap"]
    expected = gpurel.gene_relevance(adata.X, coords, backend="cpu")
    low, high = np.min(path, axis=0) - 0.01, np.max(path, axis=0) + 0.01
    inside = ((coords > low) & (coords < high)).all(axis=1)
    reply = ask(session, "relevance", region=box_around([low, high]), limit=1000)
    np.testing.assert_array_equal(reply["selected"], inside)
    assert {row["gene"]: row["score"] for row in reply["rows"]} == dict(enumerate(expected.local_relevance(inside)))

    genes = reply["map_genes"]
    codes = ask(session, "colors", map=genes, smoothing=0)["codes"]
    np.testing.assert_array_equal(np.append(genes, -1)[codes], expected.relevance_map(genes, 0))

    assert adata.var_names[genes[0]].startswith("branch0")
    arrows = ask(session, "arrows", gene=genes[0])
    mean_arrow = (arrows["heads"] - arrows["tails"]).reshape(-1, 2).mean(axis=0)
    assert mean_arrow @ np.subtract(path[-1], path[0]) > 0
    assert not len(ask(session, "arrows", gene=0, window=[[900, 900], [901, 901]])["tails"])
    assert "no cells" in ask(session, "relevance", region=box_around([[900, 900], [901, 901]]))["problem"]


@pytest.mark.parametrize(("method", "smoothing"), [("regression", 0), ("paper", 2)])
def test_the_map_of_all_cells_is_the_librarys(adata, method, smoothing):
    session = Session(adata, method=method)
    genes = ask(session, "relevance", region=[])["map_genes"]
    gpurel.tl.gene_relevance(adata, method=method)
    expected = gpurel.get.relevance_map(adata).cat
    assert list(adata.var_names[genes]) == list(expected.categories)
    assert ask(session, "describe")["data"]["smoothing"] == smoothing
    np.testing.assert_array_equal(ask(session, "colors", map=genes)["codes"], expected.codes)


def test_every_backend_serves_the_page(backend):
    adata = gpurel.datasets.branching(200, 20).to_anndata()
    pen = {"path": adata.obsm["X_umap"][:4].tolist(), "n_points": 32}
    session, on_cpu = Session(adata, backend=backend), Session(adata, backend="cpu")
    for kind, fields in {"rank": {"pen": pen}, "relevance": {"region": []}}.items():
        found, expected = ([row["score"] for row in ask(one, kind, **fields)["rows"]] for one in (session, on_cpu))
        np.testing.assert_allclose(found, expected, atol=0.02)
    assert len(ask(session, "colors", map=[0, 1], smoothing=0)["codes"]) == 200
    assert "tails" in ask(session, "arrows", gene=0)


def test_columns_of_every_kind_colour_the_cells(adata):
    adata.obs["count"] = pd.array([None, *range(1499)], "Int64")
    adata.obs["flag"] = np.arange(1500) % 2 == 0
    adata.uns["branch_colors"] = ["red", "blue", "lime", "black"]
    session = Session(adata)
    assert ask(session, "colors", column="branch")["palette"] == ["#ff0000", "#0000ff", "#00ff00", "#000000"]
    counts = ask(session, "colors", column="count")
    assert (counts["range"], counts["codes"][[0, 1, -1]].tolist()) == ([0, 1498], [-1, 0, len(counts["palette"]) - 1])
    assert ask(session, "colors", column="flag")["names"] == ["False", "True"]
    assert "too many" in ask(session, "colors", column="desc")["error"]


def test_coordinates_far_from_zero_keep_their_detail(adata):
    near = ask(Session(adata), "describe")["positions"]
    adata.obsm["X_umap"] = adata.obsm["X_umap"].astype(np.float64) + 1e9
    np.testing.assert_allclose(ask(Session(adata), "describe")["positions"], near, atol=1e-6)


def test_requests_that_were_overtaken_are_refused(adata, path):
    session = Session(adata)
    session.set_path(path)
    assert ask(session, "rank", pen={"path": []})["stale"]
    assert session.pen.path == path
    saved = exported(session, "path.json", path)
    ask(session, "embed", basis="pca", dims=[2, 0])
    assert ask(session, "rank", pen={"path": path}, paths_set=1, revision=1)["stale"]
    assert "drawn on 'X_umap'" in ask(session, "import_path", [saved], name="path.json")["error"]


@pytest.mark.parametrize("file", ["path.json", "path.txt"])
def test_an_exported_path_imports(adata, path, file):
    session = Session(adata)
    np.testing.assert_allclose(ask(session, "import_path", [exported(session, file, path)], name=file)["path"], path)


def test_an_imported_text_is_never_a_file_name(adata, tmp_path):
    (file := tmp_path / "path.csv").write_text("x,y\n0,0\n1,2\n")
    session = Session(adata)
    assert ask(session, "import_path", [file.read_bytes()], name="a")["path"] == [[0, 0], [1, 2]]
    assert "error" in ask(session, "import_path", [str(file).encode()], name=str(file))


def test_names_stay_text_in_exports(adata, path):
    adata.var_names = [*HOSTILE, *adata.var_names[3:]]
    adata.obs_names = "=" + adata.obs_names
    session = Session(adata)
    for file in ("ranking.csv", "relevance.csv"):
        assert {HOSTILE[0], "'=1+1"} < set(pd.read_csv(io.BytesIO(exported(session, file, path)))["gene"])
    assert pd.read_csv(io.BytesIO(exported(session, "cells.csv", path)))["cell"].str.startswith("'=").all()
    svg = exported(session, "figure.svg", path, plotted=[0, 1, 2], coloring={"gene": 2})
    assert b"&lt;img" in svg
    assert b"<img" not in svg
    assert exported(session, "figure.pdf", path, coloring={"column": "branch"}).startswith(b"%PDF")


def test_the_code_reproduces_the_page(adata, path):
    layer = "it's\"); raise SystemExit  # \n"
    adata.layers[layer] = adata.X.power(2)
    session = Session(adata, basis="pca", dims=(1, 0), layer=layer, mask_var=np.arange(120) % 3 > 0)
    path = (np.array(path) @ [[0.5, 1], [1, -0.5]]).tolist()
    pen, region = {"path": path, "score": "autocorrelation", "lag": 9, "width": 0.4}, box_around(path)
    names = {"adata": adata.copy()}
    exec(ask(session, "code", pen=pen, region=region)["code"], names)
    for kind, table, fields in [("rank", "ranking", {"pen": pen}), ("relevance", "relevance", {"region": region})]:
        assert [row["name"] for row in ask(session, kind, limit=10, **fields)["rows"]] == list(
            names[table]["gene"][:10]
        )
    np.testing.assert_array_equal(names["selection"], session.selection)


class WatchedRows:
    """Stands for a matrix on disk, and counts the values that are read."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.n_read = values, values.shape, values.dtype, 0

    def __getitem__(self, index):
        self.n_read += self.values[index].size
        return self.values[index]


def test_only_the_needed_rows_and_columns_are_read(adata, path, monkeypatch):
    X = WatchedRows(adata.X.toarray())
    monkeypatch.setattr(anndata.AnnData, "X", property(lambda _: X))
    session = Session(adata)
    ask(session, "describe")
    assert X.n_read == 0
    n_cells = len(set(ask(session, "rank", pen={"path": path})["cells"]))
    ask(session, "colors", gene=5)
    assert X.n_read == n_cells * 120 + 1500


@pytest.mark.parametrize("how", ["backed", "lazy"])
def test_data_on_disk_give_the_same_answers(adata, path, tmp_path, how):
    adata.write_h5ad(file := tmp_path / "cells.h5ad")
    if how == "lazy":
        pytest.importorskip("dask")
        pytest.importorskip("xarray")
    on_disk = anndata.read_h5ad(file, backed="r") if how == "backed" else anndata.experimental.read_lazy(file)
    sessions = Session(on_disk), Session(adata)
    cell = {"point": path[0], "radius": 1, "column": "branch", "gene": 3}
    requests = {"describe": {}, "rank": {"pen": {"path": path}}, "colors": {"gene": 3}, "cell": cell}
    for kind, fields in (requests | {"relevance": {"region": []}}).items():
        found, expected = (ask(session, kind, **fields) for session in sessions)
        assert "error" not in found
        if kind == "describe":  # A lazy obs lists its columns in another order.
            assert set(found["data"].pop("columns")) == set(expected["data"].pop("columns"))
        np.testing.assert_equal(found, expected)


JUNK = [
    None,
    True,
    -1,
    0,
    1,
    2**31 - 1,
    10**400,
    1e99,
    1e-320,
    np.nan,
    np.inf,
    "",
    "\ud800",
    [],
    [[]],
    {},
    [0, 0],
    b"x",
]


def damaged(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(JUNK)
    value, key = copy.copy(value), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = damaged(value[key], rng)
    return value


def test_damaged_messages_get_replies_and_alter_nothing(adata, path, caplog):
    before, session, rng = adata.copy(), Session(adata), random.Random(0)
    pen = {"path": path[:3], "score": "autocorrelation", "n_points": 32, "lag": 2, "width": 1.0}
    valid = {
        "describe": {},
        "embed": {"basis": "umap", "dims": [0, 1]},
        "open_tables": {"names": ["a", "b"]},
        "colors": {"column": "branch", "gene": None, "map": [0, 1], "smoothing": 0},
        "cell": {"point": path[0], "radius": 1.0, "column": "time", "gene": 1},
        "rank": {"pen": pen, "plotted": [1], "query": "a", "limit": 3, "drawing": False},
        "relevance": {"region": box_around(path), "limit": 3},
        "arrows": {"gene": 1, "window": path[:2]},
        "import_path": {"name": "a"},
        "export": {"file": "ranking.csv", "pen": pen, "palette": ["#000000"]},
        "code": {"pen": pen, "region": box_around(path)},
    }
    n_errors = 0
    for _ in range(1500):
        kind = rng.choice(list(valid))
        message = damaged({"type": kind, "revision": session.revision, **valid[kind]}, rng)
        n_buffers = {"open_tables": 2, "import_path": 1}.get(kind, rng.random() < 0.05)
        buffers = [rng.choice([b"", b"M0,0M", b"{}", b"x,y\n1", rng.randbytes(20)]) for _ in range(n_buffers)]
        reply, _ = session.handle(message, buffers)
        json.dumps(reply, allow_nan=False)
        n_errors += "error" in reply
    assert 1000 < n_errors < 1500
    assert not caplog.records  # Nothing fell through to the handler of unforeseen errors.
    assert ask(session, "rank", pen={"path": path})["rows"]
    assert repr(adata) == repr(before)
    assert (adata.X != before.X).nnz == 0
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    np.testing.assert_array_equal(adata.obsm["X_umap"], before.obsm["X_umap"])


@pytest.mark.parametrize("message", [None, [], {"type": "eval"}, {"type": "rank"}, {"type": "describe", "more": 1}])
def test_a_malformed_message_is_named_so(message):
    assert "malformed" in Session().handle(message)[0]["error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"basis": "umpa"}, "Did you mean"), ({"color": "brnch"}, "Did you mean"), ({"basis": "pca", "dims": 3}, "two")],
)
def test_bad_options_fail_at_once(adata, options, words):
    with pytest.raises(ValueError, match=words):
        Session(adata, **options)


def test_served_code_begins_by_loading_the_data(adata, monkeypatch):
    replies, loading = [], "import anndata\nadata = anndata.read_h5ad('cells.h5ad')"
    monkeypatch.setattr(
        "gpurel.explorer._server.Server.wait", lambda server: replies.append(ask(server.session, "code", pen={}))
    )
    gpurel.explorer.serve(adata, open_browser=False, loading=loading)
    assert replies[0]["code"].startswith(f"import gpurel\n\n{loading}\n\ngpurel.tl.")
