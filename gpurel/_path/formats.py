"""Paths as text: gpurel's JSON, and what SlowMoMan exports."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from .._arrays import column_bounds, to_host
from .._checks import as_array
from .._docs import doc_params
from .labels import as_text
from .line import check_corners
from .settings import Score, Settings

FORMAT, FORMAT_VERSION = "gpurel-path", 2
CANVAS_PIXELS, CANVAS_STRETCH = 700, 1.1
OLD_HEADING, OLD_CANVAS_PIXELS = "Copy Path Coordinates Below:", 512
"""SlowMoMan's first version exports this line, then a pixel per line."""

N_WITNESSES = 64
"""A saved path records where so many cells lie. Some are still there after subsetting, and none in a new embedding."""

_SVG_START = re.compile(r"\s*M\s*[-+.\d]+(?:[eE][-+]?\d+)?\s*,")
_NUMBER = r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*"
_POINT = re.compile(f"{_NUMBER},{_NUMBER}", re.ASCII)

_doc_format = doc_params(
    path="Corners × dimensions.",
    coords="""The cells × 2 of the embedding, or a function that returns them. Only SlowMoMan's format needs them,
        because its pixels are relative to the extent of the cells.""",
)


class SavedPath(NamedTuple):
    """A path, with the embedding that it was drawn on and the settings that it was ranked by, where known."""

    points: np.ndarray
    basis: str | None = None
    dims: tuple[int, ...] | None = None
    """The columns of the basis, from 0."""
    settings: Mapping[str, Any] = MappingProxyType({})
    """Those of score, n_points, lag and width that were saved."""
    witnesses: np.ndarray | None = None
    """A few cells × dims: where they lay in the embedding."""
    section: str | None = None
    """The section of tissue that it was drawn on. Only that one's cells are used."""
    library_key: str | None = None
    """The column of `obs` that named the sections."""

    def check_embedding(self, coords: Any) -> None:
        """Refuse an embedding, cells × dims, in which no cell lies where one did when the path was saved."""
        if self.witnesses is None:
            return
        coords = _rows(coords)
        # That allows for float32, and for a table written with six digits.
        tolerance = 5e-6 * np.abs(self.witnesses).max()
        if coords.shape[1] == self.witnesses.shape[1]:
            first = np.ascontiguousarray(coords[:, 0])
            near = (np.abs(coords[np.abs(first - cell[0]) <= tolerance] - cell) for cell in self.witnesses)
            found = sum(bool((offsets <= tolerance).all(axis=1).any()) for offsets in near)
            # Among very many cells, a few lie in those places by chance.
            if found > min(len(coords) // 500_000, len(self.witnesses) // 2):
                return
        raise ValueError(
            "The path was saved on another embedding: no cell lies where its cells did. The embedding was computed "
            "again, or is that of other cells. Draw the path anew, or to use it as it is, pass "
            "gpurel.path.load_path(path).points."
        )


@_doc_format
def path_to_json(
    path: Any,
    basis: str | None = None,
    dims: Any = None,
    *,
    coords: Any = None,
    section: Any = None,
    library_key: str | None = None,
    score: Score | None = None,
    n_points: int | None = None,
    lag: int | None = None,
    width: float | None = None,
) -> str:
    """Write a path as JSON, which `load_path` reads back exactly.

    Parameters
    ----------
    {path}
    basis
        The name of the embedding that it was drawn on, to be saved with it.
    dims
        The columns of that embedding, counted from 0.
    coords
        That embedding, cells × dimensions. A few cells' places are saved, by which another embedding is refused.
    section, library_key
        The section of tissue that it was drawn on, and the column of `obs` with the sections. Only that section's cells
        are then ranked.
    score, n_points, lag, width
        The settings of `gpurel.path_ranking` to save. They become its defaults for this path.

    Returns
    -------
    The text, to save in a file.

    Examples
    --------
    >>> import gpurel
    >>> text = gpurel.path.path_to_json([[0, 0], [1, 2]], "X_pca", dims=[0, 2], width=0.5)
    >>> saved = gpurel.path.parse_path(text)
    >>> saved.dims, saved.settings
    ((0, 2), {'width': 0.5})
    """
    dims = None if dims is None else [int(dim) for dim in dims]
    points = check_corners(path, None if dims is None else len(dims))
    saved = {"format": FORMAT, "version": FORMAT_VERSION, "basis": basis, "dims": dims, "points": points.tolist()}
    saved["settings"] = _checked({"score": score, "n_points": n_points, "lag": lag, "width": width})
    if section is not None:
        saved |= {"section": as_text(section), "library_key": library_key}
    if coords is not None:
        saved["witnesses"] = _witnesses(_rows(coords), points.shape[1]).tolist()
    return json.dumps(saved)


def is_path_text(text: str) -> bool:
    """Whether this text starts like gpurel's JSON or like an export of SlowMoMan."""
    return text.lstrip().startswith(("{", OLD_HEADING)) or _SVG_START.match(text) is not None


@_doc_format
def parse_path(text: str, coords: Any = None) -> SavedPath:
    """Read a path from text. Unlike `load_path`, this never opens a file.

    Parameters
    ----------
    text
        What `path_to_json` writes or SlowMoMan exports.
    {coords}

    Returns
    -------
    A `SavedPath`: the corners as `points`; the `basis`, `dims` and `section` that they were drawn on, or None; and
    `settings`.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.path.parse_path(gpurel.path.path_to_json([[0, 0], [1, 2]])).points.tolist()
    [[0.0, 0.0], [1.0, 2.0]]
    """
    text = text.lstrip("\ufeff")
    if not is_path_text(text):
        raise ValueError(
            f"{text[:40]!r} is neither a path saved by gpurel, which starts with '{{', nor one exported by SlowMoMan, "
            "which starts with 'M0,0'. For a table of points, use gpurel.tables.read_points."
        )
    return _from_json(text) if text.lstrip().startswith("{") else SavedPath(from_slowmoman(text, coords))


@_doc_format
def load_path(source: str | os.PathLike[str], coords: Any = None) -> SavedPath:
    """Read a path from a file, or from a string that holds such a file's text.

    Parameters
    ----------
    source
        What `path_to_json` writes or SlowMoMan exports, or the name of a table with a row per point.
    {coords}

    Returns
    -------
    A `SavedPath`: the corners as `points`; the `basis`, `dims` and `section` that they were drawn on, or None; and
    `settings`.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.path.load_path(gpurel.path.path_to_json([[0, 0], [1, 2]], "X_umap")).basis
    'X_umap'
    """
    if isinstance(source, str) and is_path_text(source):
        return parse_path(source, coords)
    if not os.path.isfile(source):  # noqa: PTH113  Path.is_file raises for a long text.
        raise FileNotFoundError(
            f"The path {str(source)[:200]!r} is neither a file nor a string exported by SlowMoMan. "
            "Check its name and folder."
        )
    with Path(source).open(encoding="utf-8-sig", errors="replace") as file:
        if is_path_text(head := file.read(1000)):
            return parse_path(head + file.read(), coords)
    from .._io import read_points  # Imported late, so that the other formats work without pandas.

    return SavedPath(read_points(source))


@_doc_format
def from_slowmoman(text: str, coords: Any) -> np.ndarray:
    """Convert a path that SlowMoMan exported from pixels to the units of the embedding.

    Separate strokes are joined by straight lines, as they are in SlowMoMan.

    Parameters
    ----------
    text
        The exported string, from the current version or the first.
    {coords}

    Returns
    -------
    Corners × 2.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.path.from_slowmoman("M0,0M0,0L350,700", coords=[[0, 0], [10, 10]]).tolist()
    [[0.0, 0.0], [5.5, 11.0]]
    """
    low, high = _extent(coords)
    text = text.strip()
    if text.startswith(OLD_HEADING):
        # That canvas is centred on the cells, and y points up.
        pixels = _pixels(text.removeprefix(OLD_HEADING).split())
        shares = (pixels - (OLD_CANVAS_PIXELS - 1) / 2) / OLD_CANVAS_PIXELS * [1, -1]
        return (low + high) / 2 + shares * CANVAS_STRETCH * (high - low)
    if not text.startswith("M"):
        raise ValueError("A path from SlowMoMan starts with 'M0,0'. Export it again, and copy all of it.")
    # Every export starts with a move to (0, 0), which is not part of the drawing.
    steps = re.split("[ML]", re.sub(r"^M\s*0\s*,\s*0\s*(?=M|$)", "", text))[1:]
    return CANVAS_STRETCH * (low + _pixels(steps) / CANVAS_PIXELS * (high - low))


@_doc_format
def to_slowmoman(path: Any, coords: Any) -> str:
    """Convert a path on a two-dimensional embedding to SlowMoMan's pixels.

    Parameters
    ----------
    {path, coords}

    Returns
    -------
    The string to paste into SlowMoMan.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.path.to_slowmoman([[0, 0], [5.5, 11]], coords=[[0, 0], [10, 10]])
    'M0,0M0.0,0.0L350.0,700.0'
    """
    low, high = _extent(coords)
    pixels = (check_corners(path, 2) / CANVAS_STRETCH - low) / (high - low) * CANVAS_PIXELS
    return "M0,0M" + "L".join(f"{x!r},{y!r}" for x, y in pixels.tolist())


def _pixels(steps: list[str]) -> np.ndarray:
    pixels = np.empty((len(steps), 2))
    for index, step in enumerate(steps):
        if not (match := _POINT.fullmatch(step)):
            raise ValueError(f"Point {index} of the SlowMoMan path, {step[:40]!r}, is not x,y. Copy all of it again.")
        pixels[index] = float(match[1]), float(match[2])
    return check_corners(pixels, 2)


def _extent(coords: Any) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest coordinates, to which SlowMoMan fits its canvas."""
    if coords is None:
        raise ValueError("A path from SlowMoMan is in pixels. Pass the coords that it was drawn on, to place it.")
    coords = as_array(coords() if callable(coords) else coords)
    if coords.ndim != 2 or coords.shape[1] != 2:
        raise ValueError("SlowMoMan's paths are for embeddings of two dimensions. Choose the two that it shows.")
    coords = to_host(coords)
    low, high = (
        column_bounds(coords[np.isfinite(coords).all(axis=1)]) if np.isfinite(coords).any() else np.zeros((2, 2))
    )
    if not (high > low).all():
        raise ValueError("SlowMoMan's canvas needs finite coordinates that vary along both axes. Check coords.")
    return low, high


def _from_json(text: str) -> SavedPath:
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The saved path is damaged or cut short ({error}). Save it again.") from error
    if saved.get("format") != FORMAT:
        raise ValueError(f'This JSON is not a path saved by gpurel: it lacks "format": "{FORMAT}".')
    if saved.get("version") not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"The path was saved in version {saved.get('version')!r} of the format, and this gpurel reads up to "
            f"{FORMAT_VERSION}. Upgrade gpurel."
        )
    basis, dims = saved.get("basis"), saved.get("dims")
    has_dims = isinstance(dims, list) and all(type(dim) is int and dim >= 0 for dim in dims)
    if not isinstance(basis, str | None) or not (dims is None or has_dims):
        raise ValueError('The saved path is damaged: "basis" must be a name, and "dims" a list of column numbers.')
    section, library_key = saved.get("section"), saved.get("library_key")
    if not all(isinstance(name, str | None) for name in (section, library_key)):
        raise ValueError('The saved path is damaged: "section" and "library_key" must be names, in quotes.')
    points = check_corners(saved.get("points"), len(dims) if has_dims else None)
    try:
        settings, witnesses = _checked(saved.get("settings", {})), saved.get("witnesses")
        witnesses = None if witnesses is None else _witnesses(np.array(witnesses, np.float64), points.shape[1])
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f'The saved path has damaged "settings" or "witnesses" ({error}). Save it again.') from error
    return SavedPath(points, basis, tuple(dims) if has_dims else None, settings, witnesses, section, library_key)


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given, as plain numbers and text."""
    given = {name: value for name, value in settings.items() if name in Settings._fields and value is not None}
    return {name: value for name, value in Settings().updated(**given)._asdict().items() if name in given}


def _rows(coords: Any) -> np.ndarray:
    coords = to_host(as_array(coords))
    return coords[:, None] if coords.ndim == 1 else coords


def _witnesses(coords: np.ndarray, n_dims: int) -> np.ndarray:
    if coords.ndim != 2 or coords.shape[1] != n_dims or not np.isfinite(coords).all(axis=1).any():
        raise ValueError(f"coords must be cells × the path's {n_dims} dimensions, and not all NaN.")
    coords = coords[np.isfinite(coords).all(axis=1)]
    return coords[:: -(-len(coords) // N_WITNESSES)].astype(np.float64)
