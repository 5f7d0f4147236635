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
from .._path.labels import as_text
from .._path.line import check_corners
from ._state import MAX_CORNERS, State, parse_state
from ._view import CHOOSE_A_SECTION, View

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
        return _with_path(view, parse_path(text, view.layout.plane.xy))
    return _with_path(view, SavedPath(read_points(file, max_bytes=_MAX_PATH_BYTES)))


def with_given_path(view: View, path: Any) -> View:
    """The view with a path from Python: coordinates, a file, such a file's text, or None."""
    if path is None:
        return view.changed(path=[])
    if not isinstance(path, str | os.PathLike):
        return _with_path(view, SavedPath(path))
    return _with_path(view, load_path(path, view.layout.plane.xy))


def saved_state(saved: Any) -> State:
    """From a state's fields, or from the file that the page saves them in."""
    if isinstance(saved, str | os.PathLike):
        name, saved = saved, _json_object(Path(saved).read_text("utf-8-sig", "replace"))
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
        case "markers.csv":
            return to_csv(view.markers().table)
        case "modules.csv":
            return to_csv(view.modules().listed.table)
        case "ranking.csv":
            return to_csv(view.ranking_table())
        case "cells.csv":
            cells, positions = map(to_host, view.rank().members)
            return to_csv(pd.DataFrame({"cell": view.data.adata.obs_names[cells], "position": positions}))
        case _:
            return to_slowmoman(view.state.path, view.layout.plane.xy)


def _with_path(view: View, saved: SavedPath) -> View:
    """A path brings along the embedding, the section and the scoring that were saved with it."""
    corners = check_corners(saved.points, 2)
    if len(corners) > MAX_CORNERS:
        raise ValueError(f"That path has {len(corners):,} points, and the explorer takes {MAX_CORNERS:,}. Thin it out.")
    basis = _anndata.basis_key(view.data.adata, saved.basis or view.embedding.basis)
    if basis is None:
        raise ValueError(f"That path was drawn on {saved.basis!r}, and these data have no such embedding.")
    section = view.state.section if basis == view.state.basis else None
    view = View.moved(view.source, view.state, basis, list(saved.dims) if saved.dims else None, section)
    if saved.section is not None:
        view = View.moved(view.source, view.state, basis, view.state.dims, _section_of(view, saved))
    saved.check_embedding(view.embedding.found.coords)
    if view.layout.plane.grid is not None:
        raise ValueError(CHOOSE_A_SECTION)
    fields = {"path": corners.tolist(), "pseudotime": None, "path_checksum": view.layout.checksum, "tab": "path"}
    if saved.settings:  # A path that was saved without a width has none.
        fields |= {"width": None, **saved.settings}
    return View(view.source, parse_state(view.state.model_dump() | fields, "The saved path"))


def _section_of(view: View, saved: SavedPath) -> str | None:
    """What the page calls the section of a saved path."""
    sections, column, data = view.embedding.sections, saved.library_key, view.data
    if column in data.columns and column != view.embedding.section_column and data.column(column).nunique() > 1:
        raise ValueError(
            f"That path was drawn on a section in {column!r}. Open the explorer with that column as its "
            "sections, or paste the path's points alone."
        )
    if sections is None:  # The data were cut down to one section.
        return None
    return next((str(label) for label in sections.categories if as_text(label) == saved.section), saved.section)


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
