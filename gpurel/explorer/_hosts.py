"""Starting the explorer."""

import contextlib
import sys
import tempfile
import webbrowser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anndata import AnnData

from .._data import Normalize
from .._kernels import BackendName
from .._relevance import Method
from .._sums import Depth
from ._server import Server
from ._session import MAX_UPLOAD_BYTES, Session

if TYPE_CHECKING:
    from ._widget import Explorer


def explore(
    adata: AnnData | None = None,
    basis: str | None = None,
    *,
    dims: tuple[int, int] | None = None,
    section: str | None = None,
    color: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    covariates: str | Sequence[str] | None = None,
    depth: Depth = "auto",
    independent: bool | None = None,
    library_key: str | None = "auto",
    gene_symbols: str | None = None,
    neighbors_key: str | None = None,
    method: Method | None = None,
    backend: BackendName = "auto",
    name: str | None = None,
    height: int = 680,
) -> "Explorer | None":
    """Draw paths on an embedding and see their genes; lasso regions and see theirs.

    In a notebook this returns a widget, whose `path`, `selection`, `ranking` and `relevance` follow the page.
    Elsewhere it opens a browser and serves the page until Ctrl-C, as `gpurel.explorer.serve` does.

    Parameters
    ----------
    adata
        In memory, on a GPU, on disk or in Dask. It is never altered. Without it, the page offers to open tables or
        a demo.
    basis
        The embedding in `obsm` to show first. By default a UMAP, or else the likeliest other one.
    dims
        Its two columns, counted from 0. By default the leading two.
    section
        The tissue section to show first. By default all, side by side.
    color
        The column of `obs` that colours the cells first. By default one that looks like cell types or clusters.
    layer, use_raw, mask_var, normalize, covariates, depth, independent, library_key, neighbors_key, method, backend
        As in `gpurel.tl.gene_relevance`. If that has stored a result for the embedding, the page shows it, unless it
        was made with other settings than are named here.
    gene_symbols
        The column of `var` with the names to show.
    name
        What the page calls the data.
    height
        Of the widget, in pixels.

    Returns
    -------
    The widget in a notebook, and elsewhere None.
    """
    options = {"dims": dims, "color": color, "layer": layer, "use_raw": use_raw, "mask_var": mask_var, "name": name}
    options |= {"gene_symbols": gene_symbols, "neighbors_key": neighbors_key, "method": method, "backend": backend}
    options |= {"normalize": normalize, "covariates": covariates, "depth": depth, "independent": independent}
    options |= {"library_key": library_key, "section": section}
    if not _in_notebook():
        serve(adata, basis=basis, **options)
        return None
    from ._widget import Explorer

    return Explorer(adata, basis=basis, height=height, **options)


def serve(
    adata: AnnData | None = None,
    *,
    port: int = 0,
    open_browser: bool = True,
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
    loading: str | None = None,
    **options: Any,
) -> None:
    """Serve the explorer to this machine alone, print its address, and return on Ctrl-C.

    Parameters
    ----------
    adata
        As for `gpurel.explore`.
    port
        0 takes any free one.
    open_browser
        Whether to open the address in the default browser.
    max_upload_bytes
        The most that the page may upload at once, and that each table may hold after decompression.
    loading
        The code that makes `adata`, to head what the Code dialog shows.
    options
        The other parameters of `gpurel.explore`, except `height`.
    """
    session = Session(adata, max_upload_bytes=max_upload_bytes, loading=loading, **options)
    with Server(session, port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"The explorer is at {server.url}\nPress Ctrl-C to stop it.", flush=True)
        with _opened_in_browser(server.url) if open_browser else contextlib.nullcontext():
            server.wait()


@contextlib.contextmanager
def _opened_in_browser(url: str) -> Iterator[None]:
    """Every user can read a command line, so the browser gets a private file that leads to the address."""
    with tempfile.TemporaryDirectory(prefix="gpurel-") as folder:
        file = Path(folder, "explorer.html")
        file.touch(0o600)
        file.write_text(f'<meta http-equiv="refresh" content="0; url={url}"><a href="{url}">Open the explorer</a>')
        webbrowser.open(file.as_uri())
        yield


def _in_notebook() -> bool:
    if "marimo" in sys.modules and sys.modules["marimo"].running_in_notebook():
        return True
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
