"""The widget, in Python alone and in a real JupyterLab."""

import json
import os
import secrets
import subprocess
import sys
import time

import numpy as np
import pytest

import gpurel
from gpurel.explorer._widget import Explorer
from tests.explorer.browser import Driver

CELLS = [
    "import gpurel, json\nadata = gpurel.datasets.branching(1500, 120).to_anndata()\n(view := gpurel.explore(adata))",
    "print('STATE', json.dumps([view.path.tolist(), list(view.ranking['gene']), view.selection.tolist()]))",
    "view.path = adata.obsm['X_umap'][:3]",
]


def test_setting_the_path_ranks_it(adata, path):
    view = Explorer(adata)
    assert (view.path, view.ranking, view.selection, view.relevance) == (None,) * 4
    view.path = gpurel.path.path_to_json(path, "umap")
    np.testing.assert_array_equal(view.path, path)
    order = gpurel.path_ranking(adata.X, adata.obsm["X_umap"], path, backend="cpu").order
    assert list(view.ranking["gene"]) == list(adata.var_names[order])
    with pytest.raises(ValueError, match="far from the cells"):
        view.path = [[900, 900], [950, 900]]
    np.testing.assert_array_equal(view.path, path)
    view.path = None
    assert view.ranking is None


def test_observers_hear_of_a_path_once_the_pen_is_lifted(adata, path):
    view, heard = Explorer(adata), []
    view.observe(lambda change: heard.append((change["new"].tolist(), len(view.ranking))), "path")
    for drawing in (True, False, False):
        message = {"type": "rank", "revision": 1, "pen": {"path": path}, "drawing": drawing}
        view._handle_custom_msg({"id": 1, "message": message}, [])
        assert heard == ([] if drawing else [(path, 120)])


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
            while "is running at" not in log.read_text():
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


def test_the_widget_in_jupyterlab(page, notebook_url):
    adata = gpurel.datasets.branching(1500, 120).to_anndata()
    coords = adata.obsm["X_umap"]

    def ranked(path):
        return list(adata.var_names[gpurel.path_ranking(adata.X, coords, path, backend="cpu").order])

    page.set_viewport_size({"width": 1400, "height": 1200})
    page.goto(notebook_url)
    page.get_by_text("(ipykernel) | Idle").wait_for()
    run_cell(page, 0)
    driver = Driver(page)
    driver.settle()
    driver.drag(driver.at((0.3, 0.7), (0.5, 0.5), (0.6, 0.3)))
    shown = driver.genes()
    page.keyboard.press("l")
    driver.drag(driver.at((0.5, 0.15), (0.9, 0.15), (0.9, 0.9), (0.5, 0.9)))
    scope = driver.root.locator(".scope strong").inner_text()
    assert driver.download("ranking.csv").startswith(b"gene,")

    run_cell(page, 1)
    state = page.locator(".jp-OutputArea-output pre", has_text="STATE").inner_text()
    path, ranking, selection = json.loads(state.removeprefix("STATE"))
    assert ranking == ranked(path)
    assert shown == ranking[:50]
    assert scope == f"{len(selection):,} cells in the lasso"

    driver.root.get_by_role("tab", name="Along the path").click()
    run_cell(page, 2)
    names = "[...document.querySelectorAll('.gpurel td.name')].map((cell) => cell.textContent)"
    page.wait_for_function(f"(expected) => String({names}) === String(expected)", arg=ranked(coords[:3])[:50])

    driver.click("Import path")
    driver.root.get_by_label("Or paste it").fill(gpurel.path.path_to_json(path))
    driver.click("Import")
    driver.root.get_by_role("dialog").wait_for(state="detached")
    driver.settle()
    assert driver.genes() == shown
