"""The explorer in a notebook."""

import contextlib
from collections.abc import Callable
from typing import Any

import anywidget
import numpy as np
import pandas as pd
import traitlets
from anndata import AnnData
from IPython import get_ipython

from .._checks import check_count
from . import _files
from ._checksums import of_column
from ._code import reproduce
from ._server import STATIC
from ._session import Session
from ._state import SCORING, State, parse_state
from ._view import View

MAX_UPLOAD_BYTES = 10_000_000
"""Jupyter drops the connection on a message of over 10 MiB."""

_SELECTING = ("lasso", "group")
_RESULTS: dict[str, tuple[tuple[str, ...], Callable[[View], Any]]] = {
    "path": (("path",), lambda view: np.array(view.state.path) if view.state.path else None),
    "ranking": (("path", "pseudotime", *SCORING), lambda view: view.ranking_table()),
    "selection": (_SELECTING, lambda view: None if view.selection is None else view.selection.copy()),
    "relevance": (
        (*_SELECTING, "wants_relevance"),
        lambda view: view.relevance_table().table.copy() if view.wants_relevance else None,
    ),
}
"""Each trait, with the fields of the state that it depends on and how it follows from them."""


def _text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


class _Result(traitlets.Any):
    """A trait that is brought up to date when it is read, since the AnnData may have changed at any time."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        obj._update_results()
        return super().get(obj, cls)


class _Path(_Result):
    def __set__(self, obj: Any, value: Any) -> None:
        obj._set_path(value)


class Explorer(anywidget.AnyWidget):
    """The widget that `gpurel.explore` returns. These attributes are traits, so `observe` follows them.

    Attributes
    ----------
    path
        Corners × 2 in the embedding's coordinates, or None. Set it to coordinates, a saved path or a string
        exported by SlowMoMan, and the page follows.
    ranking
        The table of `gpurel.get.path`, or None if there is no path or pseudotime that can be ranked.
    selection
        The indices of the cells in the lasso or in the chosen group, or None.
    relevance
        The table of `gpurel.get.relevance`, in the selection or else in all cells shown. None until the page shows it.
    """

    _esm = _text("host-widget.js")
    _css = "".join(_text(f"{name}.css") for name in ("vendor", "explorer", "plot", "genes", "dialogs"))
    _modules = traitlets.Dict({file.name: _text(file.name) for file in STATIC.glob("*.js")}).tag(sync=True)
    _state = traitlets.Dict(None, allow_none=True).tag(sync=True)

    _events: Any = None
    """IPython's, while the widget listens to them."""

    path = _Path(None)
    ranking = _Result(None, read_only=True)
    selection = _Result(None, read_only=True)
    relevance = _Result(None, read_only=True)

    def __init__(self, adata: AnnData | None = None, *, height: int = 680, **options: Any) -> None:
        height = check_count("height", height, 300)
        self._session = Session(adata, max_upload_bytes=MAX_UPLOAD_BYTES, height=height, **options)
        self._inputs: dict[str, Any] = {}
        """Of each result: what it was last worked out from."""
        super().__init__()
        if adata is not None:
            self._show(View.first(self._session.source(None)))
        self.on_msg(self._answer)
        self._versions = self._data_versions()
        self._events = getattr(get_ipython(), "events", None)
        if self._events:
            self._events.register("post_run_cell", self._report_changed_data)

    @property
    def adata(self) -> AnnData:
        """The data in view, which the page may have opened."""
        return self._view().data.adata

    @property
    def basis(self) -> str:
        """The key in `obsm` of the embedding in view."""
        return self._view().embedding.basis

    @property
    def markers(self) -> pd.DataFrame | None:
        """The table of `gpurel.get.markers` for the selection, or None without one."""
        view = self._view()
        return None if view.selection is None else view.markers().table.copy()

    @property
    def code(self) -> str:
        """Python that reproduces the tables and the figure."""
        return reproduce(self._view())

    @property
    def state(self) -> dict[str, Any]:
        """All that was chosen in the page, as plain values. Set it to such a dict, or to the file of a saved view."""
        return self._view().state.model_dump()

    @state.setter
    def state(self, saved: Any) -> None:
        self._show(self._session.view(_files.saved_state(saved).changed(data=self._parsed_state().data)))

    def close(self) -> None:
        if self._events:
            self._events.unregister("post_run_cell", self._report_changed_data)
            self._events = None
        super().close()

    def __repr__(self) -> str:
        return "<gpurel explorer: it shows in a running notebook>"

    def _parsed_state(self) -> State:
        return parse_state(self._state or {})

    def _view(self) -> View:
        return self._session.view(self._parsed_state()).fitted()

    def _show(self, view: View) -> None:
        self._state = view.fitted().state.model_dump()

    def _set_path(self, path: Any) -> None:
        """A path from Python is ranked first, so a bad one raises and changes nothing."""
        view = _files.with_given_path(self._view(), path)
        if path is not None:
            view.rank()
        self._show(view)

    def _answer(self, _: object, content: Any, buffers: list[Any]) -> None:
        content = content if isinstance(content, dict) else {}
        reply, arrays = self._session.handle(content.get("message"), buffers)
        self.send({"id": content.get("id"), "message": reply}, arrays)

    @traitlets.observe("_state")
    def _update_results(self, _: object = None) -> None:
        if (state := self._state) is None:
            return
        source, group = self._session.source(state["data"]), state["group"] or {}
        named = [of_column(source.adata.obs, name) for name in (state["pseudotime"], group.get("column"))]
        version = source.version(state["basis"]), named
        inputs = {
            name: (version, *(state[field] for field in ("data", "basis", "dims", "section", *fields)))
            for name, (fields, _) in _RESULTS.items()
        }
        if state["pseudotime"] is not None:
            inputs["ranking"] += inputs["selection"]
        outdated = [name for name in inputs if inputs[name] != self._inputs.get(name)]
        self._inputs = inputs
        with self.hold_trait_notifications():
            for name in outdated:
                self.set_trait(name, self._result(name))

    def _result(self, name: str) -> Any:
        """None where there is no answer. The page says why."""
        with contextlib.suppress(ValueError, TypeError):
            return _RESULTS[name][1](self._view())

    def _data_versions(self) -> tuple[int, int] | None:
        if (state := self._state) is None:
            return None
        source = self._session.source(state["data"])
        return source.version(state["basis"]), source.annotations_version()

    def _report_changed_data(self, _: object = None) -> None:
        """After each of the notebook's cells, which may have changed the AnnData."""
        before, self._versions = self._versions, self._data_versions()
        if before != self._versions:
            self.send({"dataChanged": True})
