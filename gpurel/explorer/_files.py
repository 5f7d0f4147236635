"""Paths and saved views that come in, and the tables that go out."""

import ast
import io
import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from .. import _anndata
from .._arrays import to_host
from .._io import read_points, to_csv
from .._path import SavedPath, load_path, parse_path, to_slowmoman
from .._path.formats import is_path_text
from .._path.line import check_corners
from ._state import MAX_CORNERS, SCORING, State, parse_state
from ._view import View

VIEW_FORMAT, VIEW_VERSION = "gpurel-view", 1
_MAX_PATH_BYTES = 100 * MAX_CORNERS


def imported(view: View, file: io.BytesIO) -> View:
    """The view after an upload of a path or of a saved view. Its text is never taken for the name of a file."""
    text = file.getvalue().decode("utf-8-sig", "replace").strip()
    saved = _json_object(text)
    if saved.get("format") == VIEW_FORMAT:
        return View(view.source, saved_state(saved).changed(data=view.state.data))
    if text.startswith("["):
        return _with_path(view, SavedPath(_python_list(text)))
    if is_path_text(text):
        return _with_path(view, parse_path(text, view.embedding.plane.xy), saved)
    return _with_path(view, SavedPath(read_points(file, max_bytes=_MAX_PATH_BYTES)))


def with_given_path(view: View, path: Any) -> View:
    """The view with a path from Python: coordinates, a file, such a file's text, or None."""
    if path is None:
        return view.changed(path=[])
    if not isinstance(path, str | os.PathLike):
        return _with_path(view, SavedPath(path))
    saved = load_path(path, view.embedding.plane.xy)
    is_text = isinstance(path, str) and is_path_text(path)
    return _with_path(view, saved, _json_object(str(path) if is_text else _text_of(path)))


def saved_state(saved: Any) -> State:
    """From a state's fields, or from the file that the page saves them in."""
    if isinstance(saved, str | os.PathLike):
        name, saved = saved, _json_object(_text_of(saved))
        if saved.get("format") != VIEW_FORMAT:
            raise ValueError(f"{str(name)!r} is not a view that the explorer saved. Save one under Export.")
    if not isinstance(saved, dict) or "format" not in saved:
        return parse_state(saved)
    if saved.get("version") != VIEW_VERSION:
        raise ValueError(f"The view was saved in version {saved.get('version')!r} of the format. Upgrade gpurel.")
    return parse_state(saved.get("state"), "The saved view")


def table_text(view: View, file: str) -> str:
    match file:
        case "relevance.csv":
            return to_csv(view.relevance_table().table)
        case "ranking.csv":
            return to_csv(view.ranking_table())
        case "cells.csv":
            cells, positions = map(to_host, view.rank().members)
            return to_csv(pd.DataFrame({"cell": view.data.adata.obs_names[cells], "position": positions}))
        case _:
            return to_slowmoman(view.state.path, view.embedding.plane.xy)


def _with_path(view: View, saved: SavedPath, file: dict[str, Any] | None = None) -> View:
    """A path brings along the embedding and the scoring that were saved with it."""
    corners = check_corners(saved.points, 2)
    if len(corners) > MAX_CORNERS:
        raise ValueError(f"That path has {len(corners):,} points, and the explorer takes {MAX_CORNERS:,}. Thin it out.")
    basis = _anndata.basis_key(view.data.adata, saved.basis or view.embedding.basis)
    if basis is None:
        raise ValueError(f"That path was drawn on {saved.basis!r}, and these data have no such embedding.")
    view = View(view.source, view.state.moved_to(basis, list(saved.dims) if saved.dims else None))
    settings = (file or {}).get("settings")
    scoring = {name: settings[name] for name in SCORING if isinstance(settings, dict) and name in settings}
    fields = {"path": corners.tolist(), "checksum": view.embedding.checksum, "tab": "path", **scoring}
    return View(view.source, parse_state(view.state.model_dump() | fields, "The saved path"))


def _text_of(file: Any) -> str:
    return Path(file).read_text("utf-8-sig", "replace")


def _json_object(text: str) -> dict[str, Any]:
    """Empty for any other text."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _python_list(text: str) -> Any:
    try:
        return ast.literal_eval(text[:_MAX_PATH_BYTES])
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise ValueError("That list of points is damaged or cut short. Write it as [[0, 0], [1.5, 2]].") from None
