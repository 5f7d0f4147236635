"""The explorer's Python side, for any transport: a message and its buffers in, a reply and its buffers out."""

import hashlib
import io
import json
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .._checks import check_count
from .._io import read_tables
from . import _files, _messages, _replies
from ._code import reproduce
from ._colors import cell_colors
from ._figure import draw_view, save_figure
from ._notes import in_page_words, listening
from ._replies import Reply
from ._source import Source
from ._state import State
from ._view import View

MAX_UPLOAD_BYTES = 500_000_000

_N_BUFFERS = {"open_tables": 2, "import": 1}
_LISTS: dict[type, Callable[[View], Reply]] = {
    _messages.Rank: _replies.list_ranking,
    _messages.Relevance: _replies.list_relevance,
    _messages.Markers: _replies.list_markers,
    _messages.Modules: _replies.list_modules,
}


class Session:
    """The data sets that are open. It keeps no state of any view, so views cannot disturb each other.

    The parameters are those of `gpurel.explore` and `serve`.
    """

    def __init__(
        self,
        adata: AnnData | None = None,
        *,
        max_upload_bytes: int = MAX_UPLOAD_BYTES,
        height: int | None = None,
        **options: Any,
    ) -> None:
        self.max_upload_bytes = check_count("max_upload_bytes", max_upload_bytes, 0)
        self.too_large = f"The upload is over the limit of {max_upload_bytes:,} bytes. Read larger data in Python."
        self._host = {"max_upload_bytes": self.max_upload_bytes, "height": height}
        self._options_of_uploads = {name: options[name] for name in ("method", "backend") if name in options}
        self._sources: dict[str | None, Source] = {} if adata is None else {None: Source(adata, **options)}
        self._lock = threading.Lock()

    def handle(self, message: object, buffers: Sequence[Any] = ()) -> tuple[Reply, list[memoryview]]:
        """Answer a message. This never raises: a reply that holds "error" says what went wrong."""
        with self._lock:
            try:
                with listening() as notes:
                    reply = self._answer(_messages.parse(message), buffers)
                return _pack({**reply, "notes": [in_page_words(note) for note in notes]})
            except (ValueError, TypeError, IndexError) as error:
                return {"error": in_page_words(str(error))}, []
            except Exception as error:
                logging.getLogger(__name__).exception("The explorer could not answer a request.")
                return {"error": f"That failed with {type(error).__name__}: {error}"}, []

    def source(self, data: str | None) -> Source:
        if data not in self._sources:
            raise ValueError("No data are open. Open tables or the demo in the page first.")
        return self._sources[data]

    def view(self, state: State, is_rough: bool = False) -> View:
        return View(self.source(state.data), state, is_rough)

    def _answer(self, request: _messages.Request, buffers: Sequence[Any]) -> Reply:
        if len(buffers) != (expected := _N_BUFFERS.get(request.type, 0)):
            raise ValueError(f"The request {request.type} comes with {expected} files, not {len(buffers)}.")
        if sum(map(len, buffers)) > self.max_upload_bytes:
            raise ValueError(self.too_large)
        match request:
            case _messages.OpenDemo():
                return self._open_demo()
            case _messages.OpenTables():
                return self._open_tables(request.names, buffers)
            case _messages.Describe():
                return self._describe(request)
        view = self.view(request.state, isinstance(request, _messages.Rank) and request.is_drawing)
        return {**_answer_question(view, request, buffers), "version": view.source.version(view.state.basis)}

    def _describe(self, request: _messages.Describe) -> Reply:
        state = request.state
        if state is None and request.data not in self._sources:
            return {"host": self._host}
        if state is None:
            view = View.first(self.source(request.data), request.data)
        elif request.basis is None:
            view = self.view(state)
        else:
            view = View.moved(self.source(state.data), state, request.basis, request.dims, request.section)
        version = view.source.version(view.state.basis)
        return {**_replies.describe_cells(view.fitted()), "host": self._host, "version": version}

    def _open_demo(self) -> Reply:
        from scanpy.datasets import pbmc68k_reduced  # Slow to import. The data come with scanpy.

        loading = "import scanpy\n\nadata = scanpy.datasets.pbmc68k_reduced()"
        return self._open("demo", pbmc68k_reduced, "Blood cells (pbmc68k_reduced)", loading)

    def _open_tables(self, names: list[str], contents: Sequence[Any]) -> Reply:
        embedding, features = map(_named_file, names, contents)
        digests = [hashlib.sha256(content).hexdigest() for content in contents]
        return self._open(
            hashlib.sha256(ascii([names, digests]).encode()).hexdigest(),
            lambda: read_tables(features, embedding, max_bytes=self.max_upload_bytes),
            features.name,
            f"adata = gpurel.tables.read_tables({features.name!r}, {embedding.name!r})",
        )

    def _open(self, data: str, read: Callable[[], AnnData], name: str, loading: str) -> Reply:
        """Data sets stay open, since a tab or an undo may return to any of them."""
        if data not in self._sources:
            with listening() as notes:
                adata = read()
            self._sources[data] = Source(adata, name=name, loading=loading, notes=notes, **self._options_of_uploads)
        return {"data": data}


def _answer_question(view: View, request: _messages.Question, buffers: Sequence[Any]) -> Reply:
    if type(request) in _LISTS:
        return _LISTS[type(request)](view)
    match request:
        case _messages.Colors():
            return cell_colors(view)._asdict()
        case _messages.Arrows():
            return dict(zip(("tails", "heads"), map(view.layout.to_positions, view.arrows()), strict=True))
        case _messages.Cell():
            cell = view.layout.cell_at(request.point, request.radius)
            return {"cell": None if cell is None else _replies.describe_cell(view, cell)}
        case _messages.Import():
            return {"state": _files.imported(view, _named_file(request.name, buffers[0])).state.model_dump()}
        case _messages.Export():
            return {"content": np.frombuffer(_exported(view, request.file), np.uint8)}
        case _:
            return {"code": reproduce(view)}


def _exported(view: View, file: str) -> bytes:
    if not file.startswith("figure."):
        return _files.table_text(view, file).encode()
    content = io.BytesIO()
    save_figure(draw_view(view), content, file.removeprefix("figure."))
    return content.getvalue()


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
