import pytest

import gpurel
from gpurel.explorer import Server, Session
from tests.explorer.browser import CHROMIUM, QUIET, SOFTWARE_WEBGL, WINDOW, Driver


@pytest.fixture
def adata():
    adata = gpurel.datasets.branching(1500, 120).to_anndata()
    adata.obsm["X_pca"] = adata.obsm["X_umap"] @ [[1, 0.5, 0], [-0.5, 1, 2]]
    adata.obs["desc"] = [f"about {name}" for name in adata.obs_names]
    return adata


@pytest.fixture
def path(adata):
    """Along the first branch."""
    cells = (adata.obs["branch"] == "branch0").to_numpy().nonzero()[0]
    return adata.obsm["X_umap"][cells[adata.obs["time"].to_numpy()[cells].argsort()][::60]].tolist()


@pytest.fixture(scope="package")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="browser tests need playwright, of the dev extra")
    if CHROMIUM is None:
        pytest.skip("browser tests need chromium on the PATH")
    with playwright.sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=CHROMIUM, args=QUIET + SOFTWARE_WEBGL)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    page = chromium.new_page(viewport=WINDOW)
    page.set_default_timeout(120_000)  # The first test may have to compile the kernels.
    yield page
    page.close()


@pytest.fixture
def visit(page, request):
    """Opens a new session's page. It must log no error, and ask no other server for anything."""
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))

    def visit(adata=None, **options):
        server = Server(Session(adata, **options)).__enter__()
        request.addfinalizer(server.__exit__)
        page.on("request", lambda sent: sent.url.startswith((server.url, "blob:")) or faults.append(sent.url))
        page.goto(server.url)
        driver = Driver(page)
        if adata is not None:
            driver.settle()
        return driver, server.session

    yield visit
    assert not faults
