"""The explorer in a notebook."""

from typing import Any

import anywidget
import numpy as np
import pandas as pd
import traitlets
from anndata import AnnData

from .._checks import check_count
from . import _files
from ._code import reproduce
from ._server import STATIC
from ._session import Session

MAX_UPLOAD_BYTES = 10_000_000
"""Jupyter drops the connection on a message of over 10 MiB."""


def _text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


class _PathTrait(traitlets.Any):
    allow_none = False  # Or None, which clears the path, would skip the validator.


class Explorer(anywidget.AnyWidget):
    """The widget that `gpurel.explore` returns. Its attributes are traits, so `observe` follows them.

    Attributes
    ----------
    path
        Corners × 2 in the embedding's coordinates, or None. Set it to coordinates, a saved path or a string
        exported by SlowMoMan, and the page follows.
    ranking
        All genes along the path, best first, or None if there is no path that can be ranked.
    selection
        The indices of the cells in the lasso, or None.
    relevance
        All genes by their relevance in the lasso, or else in all cells. None until the page has computed it.
    """

    _esm = _text("host-widget.js")
    _css = "".join(_text(f"{name}.css") for name in ("vendor", "explorer", "plot", "genes", "dialogs"))
    _modules = traitlets.Dict({file.name: _text(file.name) for file in STATIC.glob("*.js")}).tag(sync=True)

    path = _PathTrait(None)
    ranking = traitlets.Any(None, read_only=True)
    selection = traitlets.Any(None, read_only=True)
    relevance = traitlets.Any(None, read_only=True)

    def __init__(self, adata: AnnData | None = None, *, height: int = 680, **options: Any) -> None:
        height = check_count("height", height, 300)
        self._session = Session(adata, max_upload_bytes=MAX_UPLOAD_BYTES, height=height, **options)
        self._published: tuple[Any, ...] = (self._session.pen, None)
        self._is_publishing = False
        super().__init__()
        self.on_msg(self._answer)

    @property
    def adata(self) -> AnnData:
        """The data in view, which the page may have opened."""
        return self._session.require_view().data.adata

    @property
    def basis(self) -> str:
        """The key in `obsm` of the embedding in view."""
        return self._session.require_view().embedding.key

    @property
    def code(self) -> str:
        """Python that reproduces the path, the selection and their tables."""
        session = self._session
        return reproduce(session.require_view(), session.pen, session.region)

    def __repr__(self) -> str:
        return "<gpurel explorer: it shows in a running notebook>"

    @traitlets.validate("path")
    def _rank_path(self, proposal: Any) -> np.ndarray | None:
        """A path from Python is ranked first, so a bad one raises and changes nothing."""
        if not self._is_publishing:
            self._session.set_path(proposal["value"])
            self._publish_ranking()
            self.send({"changedBy": "python"})
        return np.array(self._session.pen.path) if self._session.pen.path else None

    def _answer(self, _: object, content: Any, buffers: list[Any]) -> None:
        content = content if isinstance(content, dict) else {}
        session, message = self._session, content.get("message")
        before = session.revision
        reply, arrays = session.handle(message, buffers)
        self.send({"id": content.get("id"), "message": reply}, arrays)
        if "error" in reply:
            return
        if message["type"] == "relevance" or session.revision != before:
            table = _files.relevance_table(session.require_view(), session.selection) if "rows" in reply else None
            with self.hold_trait_notifications():
                self.set_trait("selection", session.selection)
                self.set_trait("relevance", table)
        # Whole tables would slow the pen, so they wait until it is lifted.
        if not session.drawing and self._published != (session.pen, session.ranking):
            self._publish_path()

    def _publish_path(self) -> None:
        self._is_publishing = True
        try:
            with self.hold_trait_notifications():
                self.path = self._session.pen.path
                self._publish_ranking()
        finally:
            self._is_publishing = False

    def _publish_ranking(self) -> None:
        session = self._session
        self._published = session.pen, session.ranking
        table: pd.DataFrame | None = session.ranking and _files.ranking_table(session.require_view(), session.ranking)
        self.set_trait("ranking", table)
