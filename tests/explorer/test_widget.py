"""The widget, in Python alone and in a real JupyterLab."""

import json
import os
import secrets
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import gpurel
from gpurel.explorer._widget import Explorer
from tests.explorer import library
from tests.explorer.asking import LASSO
from tests.explorer.browser import RIGHT_HALF, STROKE, Driver

CELLS = [
    "import gpurel, json\nadata = gpurel.datasets.branching(1500, 120).to_anndata()\n(view := gpurel.explore(adata))",
    "view",
    "print('STATE', json.dumps([view.state, list(view.ranking['gene']), view.selection.tolist()]))",
    "adata._inplace_subset_obs(slice(500, None))\nview.path = adata.obsm['X_umap'][:3]",
]


def test_setting_the_path_ranks_it(adata, path, tmp_path):
    view = Explorer(adata)
    assert (view.path, view.ranking, view.selection, view.relevance) == (None,) * 4
    (file := tmp_path / "path.json").write_text(gpurel.path.path_to_json(path, "umap", width=0.4))
    view.path = file
    np.testing.assert_array_equal(view.path, path)
    pd.testing.assert_frame_equal(view.ranking, library.ranking(adata, {"path": path, "width": 0.4}))
    with pytest.raises(ValueError, match="far from the cells"):
        view.path = [[900, 900], [950, 900]]
    np.testing.assert_array_equal(view.path, path)
    view.path = None
    assert view.ranking is None


def test_observers_hear_of_each_change_once(adata, path):
    view, heard = Explorer(adata), []
    view.observe(lambda change: heard.append((change["new"].tolist(), len(view.ranking))), "path")
    for change in ({"path": path}, {"query": "a"}, {"lasso": LASSO}):
        view.set_state({"_state": view.state | change})
    assert heard == [(path, 120)]


def test_the_attributes_follow_the_anndata(adata):
    scanpy = pytest.importorskip("scanpy")
    view = Explorer(adata)
    view.state = view.state | {"lasso": LASSO}
    n_before = len(view.selection)
    scanpy.pp.filter_cells(adata, min_genes=np.median(adata.X.getnnz(axis=1)))
    inside = adata.obsm["X_umap"][:, 0] > 0
    assert inside.sum() < n_before
    np.testing.assert_array_equal(view.selection, np.flatnonzero(inside))
    gpurel.tl.gene_relevance(adata, cutoff=3)
    pd.testing.assert_frame_equal(view.relevance, gpurel.get.relevance(adata, cells=inside))
    pd.testing.assert_frame_equal(view.markers, gpurel.get.markers(adata, cells=inside))
    view.state = view.state | {"pseudotime": "time"}
    for _ in range(2):
        pd.testing.assert_frame_equal(view.ranking, library.ranking(adata, view.state))
        adata.obs["time"] = -adata.obs["time"]


@pytest.fixture
def notebook_url(tmp_path):
    pytest.importorskip("jupyterlab", reason="the notebook test needs jupyterlab, of the dev extra")
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": kernel, "cells": [cell | {"source": s} for s in CELLS]}
    (tmp_path / "test.ipynb").write_text(json.dumps(notebook))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    (settings := tmp_path / "JUPYTER_CONFIG_DIR" / "labconfig").mkdir(parents=True)
    no_popup = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
    (settings / "page_config.json").write_text(json.dumps(no_popup))
    token = secrets.token_hex()
    environment = os.environ | {name: str(tmp_path / name) for name in folders} | {"JUPYTER_TOKEN": token}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command, log = [sys.executable, "-m", "jupyterlab", *options], tmp_path / "log"
    with log.open("w") as output, subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=output) as lab:
        try:
            deadline = time.monotonic() + 120
            # JupyterLab makes the file with its port before it fills it.
            while not any(file.read_text().rstrip().endswith("}") for file in tmp_path.glob("*/jpserver-*.json")):
                assert lab.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            port = json.loads(next(tmp_path.glob("*/jpserver-*.json")).read_text())["port"]
            yield f"http://127.0.0.1:{port}/doc/tree/test.ipynb?token={token}"
        finally:
            lab.terminate()


def run_cell(page, number):
    page.locator(".jp-Cell .cm-content").nth(number).click()
    page.keyboard.press("Control+Enter")


def test_two_copies_of_the_widget_in_jupyterlab(context, notebook_url, tmp_path):
    adata, page = gpurel.datasets.branching(1500, 120).to_anndata(), context.new_page()
    page.set_viewport_size({"width": 1000, "height": 1800})
    page.goto(notebook_url)
    page.get_by_text("(ipykernel) | Idle").wait_for()
    one, other = Driver(page, 0), Driver(page, 1)
    for number, driver in enumerate([one, other]):
        run_cell(page, number)
        driver.settle()

    one.drag(one.at(*STROKE), steps=1)
    shown = one.genes()
    other.search("branch1")
    other.button("Draw").click()
    for key in "ddl":  # To the notebook, D D means to delete the cell.
        page.keyboard.press(key)
    other.drag(other.at(*RIGHT_HALF), steps=1)
    assert (one.genes(), page.locator(".jp-Cell").count()) == (shown, len(CELLS))
    assert one.download("ranking.csv").startswith(b"gene,")

    unsaved = (tmp_path / "test.ipynb").read_text()
    other.button("Lasso").click()
    with page.expect_response(lambda response: response.request.method == "PUT" and "test.ipynb" in response.url):
        page.keyboard.press("Control+s")
    assert (tmp_path / "test.ipynb").read_text() != unsaved

    page.locator(".jp-Cell .cm-content").nth(1).click()
    other.button("Lasso").click()
    page.keyboard.press("Shift+Enter")
    page.locator(".jp-InputPrompt", has_text="[3]").wait_for()
    other.settle()

    run_cell(page, 2)
    printed = page.locator(".jp-OutputArea-output pre", has_text="STATE").inner_text()
    state, ranking, selection = json.loads(printed.removeprefix("STATE"))
    assert ranking[:50] == shown == library.top(library.ranking(adata, state))
    assert other.texts(".scope strong") == [f"{len(selection):,} cells in the lasso"]

    run_cell(page, 3)
    one.root.get_by_text("1,000 cells ×").wait_for()
    expected = library.ranking(adata[500:], {"path": adata.obsm["X_umap"][500:503]})
    one.search("")
    assert one.genes() == library.top(expected)
