import re

import numpy as np
import pandas as pd
import pytest

import gpurel
from gpurel.explorer import Server, Session
from tests.explorer.browser import CHROMIUM, QUIET, SOFTWARE_WEBGL, Driver


@pytest.fixture
def adata():
    adata = gpurel.datasets.branching(1500, 120).to_anndata()
    adata.obsm["X_pca"] = adata.obsm["X_umap"] @ [[1, 0.5, 0], [-0.5, 1, 2]]
    adata.obs["desc"] = [f"about {name}" for name in adata.obs_names]
    return adata


@pytest.fixture
def tissue(adata):
    """Also has two sections that lie on top of each other, and in which genes run opposite ways."""
    is_second = np.arange(adata.n_obs) % 2
    adata.obs["section"] = pd.Categorical.from_codes(is_second, ["left", "right"])
    adata.obsm["spatial"] = adata.obsm["X_umap"] * (1 - 2 * is_second[:, None])
    return adata


@pytest.fixture
def path(adata):
    """Along the first branch."""
    cells = (adata.obs["branch"] == "branch0").to_numpy().nonzero()[0]
    return adata.obsm["X_umap"][cells[adata.obs["time"].to_numpy()[cells].argsort()][::60]].tolist()


@pytest.fixture(scope="package")
def chromium():
    """One window for all tests. The explorer keeps nothing in it that outlasts a tab."""
    playwright = pytest.importorskip("playwright.sync_api", reason="browser tests need playwright, of the dev extra")
    if CHROMIUM is None:
        pytest.skip("browser tests need chromium on the PATH")
    with playwright.sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=CHROMIUM, args=QUIET + SOFTWARE_WEBGL)
        window = browser.new_context(viewport={"width": 1100, "height": 700})
        window.set_default_timeout(60_000)  # The first test may have to compile the kernels.
        window.new_page()  # Keeps it open.
        yield window
        browser.close()


@pytest.fixture
def context(chromium):
    yield chromium
    for page in chromium.pages[1:]:
        page.close()


@pytest.fixture
def serve(request):
    def serve(adata=None, **options):
        server = Server(Session(adata, **options)).__enter__()
        request.addfinalizer(server.__exit__)
        return server

    return serve


@pytest.fixture
def visit(context):
    """Opens a server's page in a new tab. It must log no error, and ask no other server for anything."""
    faults = []

    def visit(server, has_data=True):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((server.url, "blob:")) or faults.append(sent.url))
        page.goto(server.url)
        driver = Driver(page)
        if has_data:
            driver.settle()
        return driver

    yield visit
    assert not [fault for fault in faults if not re.search("net::ERR_|status of 403", fault)]  # Tests cause those.


@pytest.fixture
def driver(visit, serve, adata):
    return visit(serve(adata))
