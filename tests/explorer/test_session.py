import copy
import functools
import json
import logging
import random
import threading

import anndata
import numpy as np
import pandas as pd
import pytest

import gpurel
from gpurel.explorer import Session, cells_in_lasso, plot_view
from tests.explorer import library
from tests.explorer.asking import LASSO, ask, genes, imported, send


@pytest.mark.parametrize("scoring", [{}, {"score": "autocorrelation", "n_points": 100, "lag": 7}, {"width": 0.5}])
def test_ranking_is_the_librarys(adata, path, scoring):
    reply = ask(Session(adata), "rank", path=path, plotted=list(adata.var_names[[7, 3]]), **scoring)
    expected = gpurel.path_ranking(adata.X, adata.obsm["X_umap"], path, backend="cpu", **scoring)
    assert genes(reply) == list(adata.var_names[expected.order[:50]])
    if "score" in scoring:
        np.testing.assert_array_equal(reply["cells"], expected.cells)
        np.testing.assert_array_equal(reply["outlined"], expected.members.cells)
    else:
        positions = pd.Series(expected.members.positions, expected.members.cells)
        np.testing.assert_allclose(positions[reply["cells"]], np.linspace(0, 1, 512), atol=0.03)
    np.testing.assert_allclose(reply["profiles"].reshape(2, -1).T, expected.profiles([7, 3]), rtol=1e-6)


def test_a_path_that_trails_off_gets_a_caution(adata, path):
    session = Session(adata)
    assert ask(session, "rank", path=path)["problem"] is None
    trailing = [*path, (np.array(path[-1]) * 1.8).tolist()]
    assert "One cell" in ask(session, "rank", path=trailing, score="fft")["problem"]


def test_search_lists_the_name_itself_first_and_keeps_each_genes_rank(adata, path):
    order = library.ranking(adata, {"path": path})["gene"]
    names = dict(zip(order[[0, 1, 5, 90]], ["ABCC3", "NFC3L", "C3AR1", "C3"], strict=True))
    adata.var_names = [names.get(name, name) for name in adata.var_names]
    rows = ask(Session(adata), "rank", path=path, query=" c3")["rows"]
    assert [(row["gene"], row["rank"]) for row in rows] == [("C3", 91), ("C3AR1", 6), ("ABCC3", 1), ("NFC3L", 2)]


@pytest.mark.parametrize(
    ("bad", "words"),
    [([[0, 0]], "two points"), ([[1, 1], [1, 1]], "no length"), ([[900, 900], [990, 900]], "far from the cells")],
)
def test_a_bad_path_has_no_ranking(adata, bad, words):
    reply = ask(session := Session(adata), "rank", path=bad)
    assert words in reply["problem"]
    assert not any("score" in row or row["rank"] for row in reply["rows"])
    assert words in send(session, {"type": "export", "file": "ranking.csv", "state": {"path": bad}})["error"]


@pytest.mark.parametrize("turns", [1, 1.5, 2, -2])
def test_a_lasso_holds_all_that_it_goes_around(adata, turns):
    angles = 2 * np.pi * np.linspace(0, turns, 4000)
    distances = np.linalg.norm(adata.obsm["X_umap"], axis=1)
    radius = np.sort(distances)[699:701].mean()
    found = cells_in_lasso(adata, radius * np.c_[np.cos(angles), np.sin(angles)])
    np.testing.assert_array_equal(found, np.flatnonzero(distances < radius))


def test_lasso_map_and_arrows_are_the_librarys(adata, path):
    session, coords = Session(adata), adata.obsm["X_umap"]
    expected, inside = gpurel.gene_relevance(adata.X, coords, backend="cpu"), coords[:, 0] > 0
    reply = ask(session, "relevance", lasso=LASSO, limit=1000)
    np.testing.assert_array_equal(reply["selected"], inside)
    shares = dict(zip(adata.var_names, expected.local_relevance(inside), strict=True))
    assert {row["gene"]: row["relevance"] for row in reply["rows"]} == shares
    assert {(row["rank"] is None, row["relevance"] == 0) for row in reply["rows"]} == {(True, True), (False, False)}

    colors, mapped = ask(session, "colors", color_by="map", lasso=LASSO), adata.var_names.get_indexer(genes(reply)[:10])
    np.testing.assert_array_equal(np.append(mapped, -1)[colors["codes"]], expected.relevance_map(mapped, 0))

    rising = {"color_by": "gene", "gene": "branch0_1", "arrows": True}
    for dims in ([0, 1], [1, 0]):
        arrows = ask(session, "arrows", basis="X_umap", dims=dims, **rising)
        mean_arrow = (arrows["heads"] - arrows["tails"]).reshape(-1, 2).mean(axis=0)
        assert mean_arrow @ np.subtract(path[-1], path[0])[dims] > 0
        gpurel.tl.gene_relevance(adata)  # The second round reads a stored result with its axes swapped.
    assert not len(ask(session, "arrows", window=[[900, 900], [901, 901]], **rising)["tails"])
    assert "no cells" in ask(session, "relevance", lasso=[[900, 900], [901, 901], [900, 901]])["problem"]


@pytest.mark.parametrize("method", ["regression", "paper"])
def test_the_map_of_all_cells_is_the_librarys(adata, method):
    colors = ask(Session(adata, method=method), "colors", color_by="map")
    expected = gpurel.get.relevance_map(library.with_relevance(adata, method=method)).cat
    assert colors["names"] == list(expected.categories)
    np.testing.assert_array_equal(colors["codes"], expected.codes)


def test_a_stored_result_is_used_unless_it_is_stale_or_not_what_was_asked(adata):
    adata.layers["same"] = adata.X
    session = Session(adata)
    own = ask(session, "relevance")
    gpurel.tl.gene_relevance(adata, cutoff=3, n_tiles=64, key_added="few")
    stored = ask(session, "relevance")
    assert genes(stored) == library.top(gpurel.get.relevance(adata, key="few")) != genes(own)
    assert stored["version"] != own["version"]
    assert ask(session, "describe")["state"]["wants_relevance"]
    assert [basis["key"] for basis in ask(session, "describe")["bases"]] == ["X_umap", "X_pca"]

    assert ask(session, "relevance", basis="X_pca")["origin"].startswith("Computed here")
    for options in ({"method": "paper"}, {"mask_var": np.arange(120) < 60}, {"layer": "same"}):
        assert ask(Session(adata, **options), "relevance")["origin"].startswith("Computed here")
    adata.obsm["X_umap"] = adata.obsm["X_umap"] + 1
    stale = ask(session, "relevance")
    assert stale["cutoff"] == own["cutoff"]
    assert "'few' is stale" in stale["notes"][0]


def test_a_stored_result_serves_any_two_of_its_dimensions(adata):
    adata.obsm["X_3d"] = np.c_[adata.obsm["X_umap"], np.random.default_rng(0).normal(size=1500)]
    gpurel.tl.gene_relevance(adata, "3d", dims=3, cutoff=3)
    reply = ask(Session(adata), "relevance", basis="X_3d", dims=[2, 0])
    assert genes(reply) == library.top(gpurel.get.relevance(adata))
    assert reply["origin"].endswith("over 3 dimensions")


def test_a_stored_result_is_not_used_against_normalize(adata):
    adata.X = (adata.X.expm1() * 10).rint()
    gpurel.tl.gene_relevance(adata)
    expected = library.top(gpurel.get.relevance(library.with_relevance(adata, normalize=False)))
    assert (
        genes(ask(Session(adata, normalize=False), "relevance")) == expected != genes(ask(Session(adata), "relevance"))
    )


def test_counts_are_normalised_as_the_tools_do_and_every_embedding_says_so(adata, path):
    adata.X = (adata.X.expm1() * 10).rint()
    session = Session(adata)
    assert genes(ask(session, "rank", path=path)) == library.top(library.ranking(adata, {"path": path}))
    for basis in ("X_umap", "X_pca"):
        assert ["holds counts" in note for note in ask(session, "describe", basis=basis)["notes"]] == [True]


def test_cells_without_coordinates_are_out_of_sight(adata):
    adata.obsm["X_umap"][::3, 1] = np.nan
    reply = ask(Session(adata), "describe")
    assert reply["notes"] == ["500 cells have no coordinates in this embedding, and are not shown."]
    np.testing.assert_array_equal(
        np.abs(reply["positions"]).reshape(-1, 2).max(axis=1) > 1.001, np.arange(1500) % 3 == 0
    )
    assert not (cells_in_lasso(adata, LASSO) % 3 == 0).any()
    assert len(plot_view(adata, {}).axes[0].collections[0].get_offsets()) == 1000


def test_the_first_view_has_a_stored_path_if_it_ranks_as_it_did(adata, path):
    def first_state(**options):
        return send(Session(adata, **options), {"type": "describe"})["state"]

    gpurel.tl.path_ranking(adata, path, score="autocorrelation", n_points=64, lag=5, width=0.4)
    assert genes(ask(Session(adata), "rank", **first_state())) == library.top(gpurel.get.path(adata))
    adata.layers["squared"] = adata.X.power(2)
    assert first_state(layer="squared")["path"] == first_state(basis="pca")["path"] == []
    adata.obsm["X_umap"] = adata.obsm["X_umap"] + 1
    assert first_state()["path"] == []


def test_what_the_library_says_comes_with_every_answer_that_rests_on_it(adata, monkeypatch):
    @functools.wraps(gpurel.tl.gene_relevance)
    def talkative(*arguments, run=gpurel.tl.gene_relevance, **options):
        (worker := threading.Thread(target=logging.getLogger("gpurel.part").info, args=["Decided something."])).start()
        worker.join(10)
        logging.getLogger("gpurel").debug("A detail.")
        return run(*arguments, **options)

    monkeypatch.setattr(gpurel.tl, "gene_relevance", talkative)
    session, level = Session(adata), logging.getLogger("gpurel").level
    around_one = (adata.obsm["X_umap"][0] + [[-1e-3, -1e-3], [1e-3, -1e-3], [0, 1e-3]]).tolist()
    for _ in range(2):
        *decided, warned = ask(session, "relevance", lasso=around_one)["notes"]
        assert (decided[0], "A detail." in decided, "the selection has 1" in warned) == (
            "Decided something.",
            False,
            True,
        )
    assert ask(session, "relevance")["notes"] == decided
    assert logging.getLogger("gpurel").level == level


def test_genes_of_one_name_stay_apart(adata):
    best = library.top(gpurel.get.relevance(library.with_relevance(adata)), 1)[0]
    adata = adata[:, [adata.var_names[-1], *adata.var_names[:-1]]].copy()
    adata.var["symbol"] = adata.var_names.where(~adata.var_names.isin([adata.var_names[0], best]), "TWIN")
    session = Session(adata, gene_symbols="symbol")
    assert genes(ask(session, "relevance", query="twi")) == ["TWIN-1", "TWIN"]
    assert ask(session, "colors", color_by="gene", gene="TWIN-1")["range"][1] == adata[:, best].X.max()


def test_a_state_is_fitted_to_data_that_have_changed(adata):
    session, (first, second) = Session(adata), adata.var_names[:2]
    state = ask(session, "describe")["state"] | {"plotted": [first, second], "color_by": "gene", "gene": first}
    adata._inplace_subset_var(np.arange(120) > 0)
    reply = ask(session, "describe", **state)
    assert (reply["n_genes"], reply["state"]["plotted"], reply["state"]["color_by"]) == (119, [second], "column")
    assert first in reply["notes"][0]


def test_every_backend_serves_the_page(backend):
    adata = gpurel.datasets.branching(200, 20).to_anndata()
    pen = {"path": adata.obsm["X_umap"][:4].tolist(), "n_points": 32, "lasso": LASSO}
    session, on_cpu = Session(adata, backend=backend), Session(adata, backend="cpu")
    for kind, column in {"rank": "score", "relevance": "relevance", "markers": "score"}.items():
        found, expected = ([row[column] for row in ask(one, kind, **pen)["rows"]] for one in (session, on_cpu))
        np.testing.assert_allclose(found, expected, atol=0.02)
    assert len(ask(session, "colors", color_by="map")["codes"]) == 200
    assert "tails" in ask(session, "arrows", color_by="gene", gene=adata.var_names[0], arrows=True)


def test_columns_of_every_kind_colour_the_cells(adata):
    adata.obs["count"] = pd.array([None, *range(1499)], "Int64")
    adata.obs["flag"] = np.arange(1500) % 2 == 0
    adata.obs["leiden"] = pd.Categorical(["0", "1", "10", "2", None] * 300)
    adata.obs["stage"] = pd.Categorical(["late", "early"] * 750, ["late", "early"])
    adata.uns["leiden_colors"] = ["red", "blue", "lime", "black"]
    session = Session(adata)
    leiden = ask(session, "colors", column="leiden")
    assert (leiden["names"], leiden["codes"][:5].tolist()) == (["0", "1", "2", "10"], [0, 1, 3, 2, -1])
    assert (leiden["palette"], leiden["missing"]) == (["#ff0000", "#0000ff", "#000000", "#00ff00"], "No label")
    assert ask(session, "colors", column="stage")["names"] == ["late", "early"]
    counts = ask(session, "colors", column="count")
    assert (counts["range"], counts["codes"][[0, 1, -1]].tolist()) == ([0, 1498], [-1, 0, len(counts["palette"]) - 1])
    assert ask(session, "colors", column="flag")["names"] == ["False", "True"]
    assert "too many" in ask(session, "colors", column="desc")["error"]


def test_coordinates_far_from_zero_keep_their_detail(adata):
    near = ask(Session(adata), "describe")["positions"]
    adata.obsm["X_umap"] = adata.obsm["X_umap"].astype(np.float64) + 1e9
    np.testing.assert_allclose(ask(Session(adata), "describe")["positions"], near, atol=1e-6)


def test_a_saved_path_brings_its_embedding_and_keeps_what_was_drawn(adata, path):
    session, other = Session(adata), [[0, 0], [1, 1]]
    state = imported(session, gpurel.path.path_to_json(other, "pca", (2, 0)), path=path)["state"]
    assert (state["basis"], state["dims"], state["path"]) == ("X_pca", [2, 0], other)
    assert send(session, {"type": "describe", "state": state, "basis": "X_umap"})["state"]["path"] == path
    assert "no such embedding" in imported(session, gpurel.path.path_to_json(other, "tsne"))["error"]


def test_an_imported_text_is_never_a_file_name(adata, tmp_path):
    (file := tmp_path / "path.csv").write_text("x,y\n0,0\n1,2\n")
    session = Session(adata)
    assert imported(session, file.read_text())["state"]["path"] == [[0, 0], [1, 2]]
    assert "error" in imported(session, str(file))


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
    session = Session(adata, normalize=False)
    ask(session, "describe")
    assert X.n_read == 0
    n_cells = len(set(ask(session, "rank", path=path, score="fft")["cells"]))
    ask(session, "colors", color_by="gene", gene=adata.var_names[5])
    assert X.n_read == n_cells * 120 + 1500


@pytest.mark.parametrize("how", ["backed", "lazy", "view", "backed, with raw"])
def test_data_of_every_kind_give_the_same_answers(adata, path, tmp_path, how):
    if "raw" in how:
        adata.raw = adata.copy()
    adata.write_h5ad(file := tmp_path / "cells.h5ad")
    if how == "lazy":
        pytest.importorskip("dask")
        pytest.importorskip("xarray")
        other = anndata.experimental.read_lazy(file)
    else:
        other = adata[np.arange(1500)] if how == "view" else anndata.read_h5ad(file, backed="r")
    sessions = Session(other), Session(adata)
    state = {"path": path, "score": "fft", "color_by": "gene", "gene": adata.var_names[3], "column": "branch"}
    state["group"] = {"column": "branch", "label": "branch1"}
    messages = [{"type": kind} for kind in ("describe", "rank", "colors", "relevance", "markers", "code")]
    for message in [*messages, {"type": "cell", "point": path[0], "radius": 1}]:
        found, expected = (send(session, message | {"state": state}) for session in sessions)
        assert "error" not in found, found
        assert found.pop("version") == ask(sessions[0], "describe")["version"]
        del expected["version"]
        assert set(found.pop("columns", ())) == set(expected.pop("columns", ()))  # A lazy obs has another order.
        # Sums over other blocks round in another way.
        assert found.pop("best", 0) == pytest.approx(expected.pop("best", 0), rel=1e-4)
        pd.testing.assert_frame_equal(*(pd.DataFrame(one.pop("rows", [])) for one in (found, expected)), rtol=1e-4)
        np.testing.assert_equal(found, expected)
    assert other.is_view == (how == "view")
    assert not other.uns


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
    gene = adata.var_names[1]
    state = {"basis": "X_umap", "dims": [0, 1], "path": path[:3], "lasso": LASSO, "window": path[:2]}
    state |= {"score": "autocorrelation", "n_points": 32, "lag": 2, "width": 1.0, "plotted": [gene], "limit": 3}
    state |= {"color_by": "gene", "gene": gene, "column": "time", "arrows": True, "smoothing": 0, "query": "a"}
    state |= {"section": None, "pseudotime": None, "group": {"column": "branch", "label": "branch1"}}
    valid = {
        kind: {"state": state} for kind in ("rank", "relevance", "markers", "modules", "colors", "arrows", "code")
    } | {
        "describe": {"state": state, "basis": "X_pca", "dims": [0, 1]},
        "open_tables": {"names": ["a", "b"]},
        "cell": {"state": state, "point": path[0], "radius": 1.0},
        "import": {"state": state, "name": "a"},
        "export": {"state": state, "file": "ranking.csv"},
    }
    files = [b"", b"M0,0M", b"{}", b"x,y\n1", b"[[1, {}]]", b"[" * 999, b'{"format": "gpurel-view", "version": 1}']
    n_errors = 0
    for _ in range(500):
        kind = rng.choice(list(valid))
        message = damaged({"type": kind, **valid[kind]}, rng)
        n_buffers = {"open_tables": 2, "import": 1}.get(kind, rng.random() < 0.05)
        reply, _ = session.handle(message, [rng.choice([*files, rng.randbytes(20)]) for _ in range(n_buffers)])
        json.dumps(reply, allow_nan=False)
        n_errors += "error" in reply
    assert 350 < n_errors < 500
    assert not [record for record in caplog.records if record.exc_info]  # No error was unforeseen.
    assert ask(session, "rank", path=path)["rows"]
    assert repr(adata) == repr(before)
    assert (adata.X != before.X).nnz == 0
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    np.testing.assert_array_equal(adata.obsm["X_umap"], before.obsm["X_umap"])


@pytest.mark.parametrize("message", [None, [], {"type": "eval"}, {"type": "rank"}, {"type": "describe", "more": 1}])
def test_a_malformed_message_is_named_so(message):
    assert "malformed" in Session().handle(message)[0]["error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"basis": "umpa"}, "Did you mean"),
        ({"color": "brnch"}, "Did you mean"),
        ({"basis": "pca", "dims": 3}, "two"),
        ({"covariates": ["tme"]}, "Did you mean"),
        ({"depth": "n_counts"}, "are covariates"),
        ({"library_key": "brnch"}, "Did you mean"),
        ({"section": "left"}, "has no sections"),
        ({"library_key": "branch", "section": "brnch0"}, "Did you mean"),
    ],
)
def test_bad_options_fail_at_once(adata, options, words):
    with pytest.raises(ValueError, match=words):
        Session(adata, **options)


def test_served_code_begins_by_loading_the_data(adata, monkeypatch):
    replies, loading = [], "import anndata\nadata = anndata.read_h5ad('cells.h5ad')"
    monkeypatch.setattr(
        "gpurel.explorer._server.Server.wait", lambda server: replies.append(ask(server.session, "code"))
    )
    gpurel.explorer.serve(adata, open_browser=False, loading=loading)
    assert replies[0]["code"].startswith(f"import gpurel\n\n{loading}\n\n")
