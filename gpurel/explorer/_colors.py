"""Each cell's colour, as a code into a short palette."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_hex

from .._anndata.cells import MOST_GROUPS
from .._arrays import to_host
from .._relevance import METHODS
from .._relevance.leaders import relabelled
from ..pl._colors import category_colors, distinct_colors
from ._messages import Coloring
from ._view import View

_RAMP = LinearSegmentedColormap.from_list("ramp", ["#d9dee6", "#fbc766", "#ee7b3c", "#bd2b52", "#4a1268"], N=128)


class CellColors(NamedTuple):
    title: str
    codes: np.ndarray
    """Per cell: its entry in `palette`, or -1."""
    palette: list[str]
    names: list[str] | None = None
    """For classes: each entry's name."""
    range: tuple[float, float] | None = None
    """For numbers: what the first and the last entry stand for."""


def cell_colors(view: View, coloring: Coloring) -> CellColors:
    data = view.data
    if coloring.gene is not None:
        values = data.values(coloring.gene)
        return _of_numbers(data.genes[coloring.gene], values)
    if coloring.map is not None:
        return _of_map(view, data.check_genes(coloring.map), coloring.smoothing)
    if coloring.column is None:
        return CellColors("", np.zeros(data.adata.n_obs, np.int32), ["#8fa3c2"])
    name, entries = coloring.column, data.column(coloring.column)
    if pd.api.types.is_any_real_numeric_dtype(entries):
        return _of_numbers(name, entries.to_numpy(np.float64, na_value=np.nan))
    classes = pd.Categorical(entries)
    names = [str(category) for category in classes.categories]
    if len(names) > MOST_GROUPS:
        raise ValueError(f"The column {name!r} has {len(names):,} different entries, too many to colour by.")
    palette = category_colors(names, data.adata.uns.get(f"{name}_colors"))
    return CellColors(name, classes.codes.astype(np.int32), palette, names)


def _of_numbers(title: str, values: np.ndarray) -> CellColors:
    known = np.isfinite(values)
    finite = values[known].astype(np.float64)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    codes = np.full(len(values), -1, np.int32)
    codes[known] = np.rint((finite - low) / (high - low or 1) * (_RAMP.N - 1))
    return CellColors(title, codes, [to_hex(_RAMP(entry)) for entry in range(_RAMP.N)], range=(low, high))


def _of_map(view: View, genes: np.ndarray, smoothing: int | None) -> CellColors:
    smoothing = METHODS[view.data.method].map_smoothing if smoothing is None else smoothing
    names = view.data.genes
    codes = relabelled(to_host(view.relevance_map(tuple(genes), smoothing)), genes, np.arange(len(genes)), len(names))
    return CellColors("Most relevant gene", codes, distinct_colors(len(genes)), list(names[genes]))
