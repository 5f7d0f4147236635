"""Paths that come in, and the tables, paths and figures that go out."""

import io
import os
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import to_host
from .._io import read_points, to_csv
from .._path import PathRanking, SavedPath, load_path, parse_path, path_to_json, to_slowmoman
from .._path.formats import is_path_text
from .._path.line import check_corners
from ._figure import draw_figure
from ._messages import MAX_CORNERS, Export
from ._view import View

_MAX_PATH_BYTES = 100 * MAX_CORNERS


def read_path(view: View, file: io.BytesIO) -> np.ndarray:
    """The corners in an upload. Its text is never taken for the name of a file."""
    text = file.getvalue().decode("utf-8-sig", "replace")
    if is_path_text(text):
        return _placed(view, parse_path(text, view.plane.xy))
    return _placed(view, SavedPath(read_points(file, max_bytes=_MAX_PATH_BYTES)))


def given_path(view: View, path: Any) -> np.ndarray:
    """The corners of a path from Python: coordinates, a file, or such a file's text."""
    return _placed(view, load_path(path, view.plane.xy) if isinstance(path, str | os.PathLike) else SavedPath(path))


def _placed(view: View, saved: SavedPath) -> np.ndarray:
    shown, dims = view.embedding.key.removeprefix("X_"), tuple(view.embedding.columns.tolist())
    if (saved.basis or shown).removeprefix("X_") != shown:
        raise ValueError(f"That path was drawn on {saved.basis!r}, but {shown!r} is shown. Switch the embedding first.")
    if (saved.dims or dims) != dims:
        raise ValueError(f"That path was drawn on the columns {saved.dims}, but {dims} are shown. Choose those first.")
    corners = check_corners(saved.points, 2)
    if len(corners) > MAX_CORNERS:
        raise ValueError(f"That path has {len(corners):,} points, and the explorer takes {MAX_CORNERS:,}. Thin it out.")
    return corners


def ranking_table(view: View, ranking: PathRanking) -> pd.DataFrame:
    columns = {"score": ranking.scores, "direction": ranking.directions, "peak": ranking.peaks}
    table = pd.DataFrame({"gene": view.data.genes} | {name: to_host(values) for name, values in columns.items()})
    return table.iloc[to_host(ranking.order)].reset_index(drop=True)


def relevance_table(view: View, cells: np.ndarray | None) -> pd.DataFrame:
    table = pd.DataFrame({"gene": view.data.genes, "relevance": view.relevance_in(cells)})
    return table.sort_values("relevance", ascending=False, kind="stable", ignore_index=True)


def export(view: View, request: Export) -> bytes:
    if request.file == "relevance.csv":
        return to_csv(relevance_table(view, view.cells_inside(request.region))).encode()
    ranking = view.rank(request.pen)
    match request.file:
        case "ranking.csv":
            text = to_csv(ranking_table(view, ranking))
        case "cells.csv":
            cells, positions = map(to_host, ranking.members)
            text = to_csv(pd.DataFrame({"cell": view.data.adata.obs_names[cells], "position": positions}))
        case "path.json":
            text = path_to_json(ranking.path, view.embedding.key, view.embedding.columns)
        case "path.txt":
            text = to_slowmoman(ranking.path, view.plane.xy)
        case _:
            return draw_figure(view, ranking, request)
    return text.encode()
