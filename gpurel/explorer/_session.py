"""The explorer's Python side, for any transport: a message and its buffers in, a reply and its buffers out."""

import io
import json
import logging
import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData

from .._checks import check_count
from .._io import read_tables
from .._kernels import BackendName
from .._path import PathRanking
from .._relevance import METHODS
from . import _files, _listing, _messages
from ._arrows import arrows_of
from ._code import reproduce
from ._colors import cell_colors
from ._data import Data
from ._messages import Pen
from ._view import View

MAX_UPLOAD_BYTES = 500_000_000

Reply: TypeAlias = dict[str, Any]

_N_BUFFERS = {"open_tables": 2, "import_path": 1}
_NEED_NO_DATA = ("describe", "open_demo", "open_tables")


class Session:
    """What is open and what is drawn on it. The parameters are those of `gpurel.explore` and `serve`."""

    def __init__(
        self,
        adata: AnnData | None = None,
        *,
        basis: str | None = None,
        dims: Any = None,
        backend: BackendName = "auto",
        max_upload_bytes: int = MAX_UPLOAD_BYTES,
        height: int | None = None,
        **options: Any,
    ) -> None:
        self.max_upload_bytes = check_count("max_upload_bytes", max_upload_bytes, 0)
        self.too_large = f"The upload is over the limit of {max_upload_bytes:,} bytes. Read larger data in Python."
        self.view: View | None = None
        self.pen = Pen()
        self.ranking: PathRanking | None = None
        """Of `pen`, if that can be ranked."""
        self.drawing = False
        self.region: list[list[float]] = []
        self.selection: np.ndarray | None = None
        """The cells in `region`."""
        self.revision = self._n_opened = self._paths_set = 0
        self._backend, self._height, self._method = backend, height, options.get("method", "regression")
        self._lock = threading.Lock()
        if adata is not None:
            self._show(View(Data(adata, backend=backend, **options), basis, dims))

    def handle(self, message: object, buffers: Sequence[Any] = ()) -> tuple[Reply, list[memoryview]]:
        """Answer a message. This never raises: a reply that holds "error" says what went wrong."""
        with self._lock:
            try:
                return _pack(self._answer(_messages.parse(message), buffers))
            except (ValueError, TypeError, IndexError) as error:
                return {"error": str(error)}, []
            except Exception as error:
                logging.getLogger(__name__).exception("The explorer could not answer a request.")
                return {"error": f"That failed with {type(error).__name__}: {error}"}, []

    def set_path(self, path: Any) -> None:
        """Take a path from Python, or None. A path that cannot be ranked raises, and changes nothing."""
        with self._lock:
            view = self.require_view()
            corners = [] if path is None else _files.given_path(view, path).tolist()
            pen = self.pen.model_copy(update={"path": corners})
            self.ranking = view.rank(pen) if corners else None
            self.pen, self.drawing = pen, False
            self._paths_set += 1

    def require_view(self) -> View:
        if self.view is None:
            raise ValueError("No data are open. Open tables or the demo in the page first.")
        return self.view

    def _answer(self, request: _messages.Request, buffers: Sequence[Any]) -> Reply:
        if len(buffers) != (expected := _N_BUFFERS.get(request.type, 0)):
            raise ValueError(f"The request {request.type} comes with {expected} files, not {len(buffers)}.")
        if sum(map(len, buffers)) > self.max_upload_bytes:
            raise ValueError(self.too_large)
        if request.type not in _NEED_NO_DATA and request.revision != self.revision:
            return {"error": "Another page has changed the data or the embedding.", "stale": True}
        return getattr(self, f"_on_{request.type}")(request, *buffers)

    def _show(self, view: View) -> None:
        """A path or a region means nothing on another embedding, so they go."""
        self._n_opened += self.view is None or view.data is not self.view.data
        self.view, self.revision = view, self.revision + 1
        self.pen = self.pen.model_copy(update={"path": [], "width": None})
        self.ranking, self.region, self.selection = None, [], None

    def _open(self, adata: AnnData, name: str, loading: str) -> Reply:
        self._show(View(Data(adata, name=name, loading=loading, method=self._method, backend=self._backend)))
        return self._on_describe()

    def _on_describe(self, _: object = None) -> Reply:
        host = {"max_upload_bytes": self.max_upload_bytes, "height": self._height}
        reply: Reply = {"host": host, "pen": self.pen.model_dump(), "region": self.region, "data": None}
        reply["paths_set"] = self._paths_set
        if (view := self.view) is None:
            return reply
        data, embedding = view.data, view.embedding
        reply["positions"] = view.to_positions(view.plane.xy)
        reply["data"] = {
            "opened": self._n_opened,
            "revision": self.revision,
            "name": data.name,
            "n_cells": data.adata.n_obs,
            "n_genes": len(data.genes),
            "columns": data.columns,
            "color": data.color,
            "smoothing": METHODS[data.method].map_smoothing,
            "bases": [{"key": key, "name": key.removeprefix("X_"), "dims": dims} for key, dims in data.bases.items()],
            "basis": embedding.key,
            "dims": embedding.columns.tolist(),
            "y_down": embedding.y_down,
            "centre": view.centre.tolist(),
            "unit": view.unit,
            "extent": view.extent.tolist(),
        }
        return reply

    def _on_open_demo(self, _: _messages.OpenDemo) -> Reply:
        from scanpy.datasets import pbmc68k_reduced  # Slow to import. The data come with scanpy.

        loading = "import scanpy\nadata = scanpy.datasets.pbmc68k_reduced()"
        return self._open(pbmc68k_reduced(), "Blood cells (pbmc68k_reduced)", loading)

    def _on_open_tables(self, request: _messages.OpenTables, *contents: Any) -> Reply:
        embedding, features = map(_named_file, request.names, contents)
        adata = read_tables(features, embedding, max_bytes=self.max_upload_bytes)
        loading = f"adata = gpurel.tables.read_tables({features.name!r}, {embedding.name!r})"
        return self._open(adata, features.name, loading)

    def _on_embed(self, request: _messages.Embed) -> Reply:
        self._show(View(self.require_view().data, request.basis, request.dims))
        return self._on_describe()

    def _on_colors(self, request: _messages.Colors) -> Reply:
        return cell_colors(self.require_view(), request)._asdict()

    def _on_cell(self, request: _messages.Cell) -> Reply:
        view = self.require_view()
        cell = view.cell_at(request.point, request.radius)
        return {"cell": None if cell is None else view.data.describe_cell(cell, request.column, request.gene)}

    def _on_rank(self, request: _messages.Rank) -> Reply:
        view = self.require_view()
        if request.paths_set != self._paths_set:
            return {"error": "Python has set another path.", "stale": True}
        self.pen, self.ranking, self.drawing = request.pen, None, request.drawing
        try:
            self.ranking = view.rank(request.pen)
        except ValueError as error:
            return {**_listing.list_unranked(view.data, request), "problem": str(error) if request.pen.path else None}
        return _listing.list_ranking(view.data, self.ranking, request)

    def _on_relevance(self, request: _messages.Relevance) -> Reply:
        view = self.require_view()
        if request.region != self.region:
            self.region, self.selection = request.region, view.cells_inside(request.region)
        return _listing.list_relevance(view, self.selection, request)

    def _on_arrows(self, request: _messages.Arrows) -> Reply:
        return arrows_of(self.require_view(), request.gene, request.window)

    def _on_import_path(self, request: _messages.ImportPath, content: Any) -> Reply:
        return {"path": _files.read_path(self.require_view(), _named_file(request.name, content)).tolist()}

    def _on_export(self, request: _messages.Export) -> Reply:
        return {"content": np.frombuffer(_files.export(self.require_view(), request), np.uint8)}

    def _on_code(self, request: _messages.Code) -> Reply:
        return {"code": reproduce(self.require_view(), request.pen, request.region)}


def _named_file(name: str, content: Any) -> io.BytesIO:
    file = io.BytesIO(content)
    file.name = name
    return file


def _pack(reply: Reply) -> tuple[Reply, list[memoryview]]:
    """Move the arrays out of a reply into buffers, and list their names and types under "arrays"."""
    arrays = {name: value for name, value in reply.items() if isinstance(value, np.ndarray)}
    rest = {name: value for name, value in reply.items() if name not in arrays}
    rest["arrays"] = [(name, array.dtype.name) for name, array in arrays.items()]
    json.dumps(rest, allow_nan=False)  # What no transport could carry must fail here, where it gets a reply.
    return rest, [array.ravel().view(np.uint8).data for array in arrays.values()]
