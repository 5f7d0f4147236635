"""Each cell's colour, as a code into a short palette."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_hex
from natsort import index_natsorted

from .._anndata.cells import MOST_GROUPS
from .._relevance.leaders import relabelled
from ..pl._colors import category_colors, distinct_colors
from ._view import View

NO_COLOR = "#cfd4dc"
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
    missing: str | None = None
    """What the code -1 stands for, if any cell has it."""


def cell_colors(view: View) -> CellColors:
    """Before the user's edits."""
    state, data = view.state, view.data
    if state.color_by == "map":
        return _of_map(view)
    if state.color_by == "gene" and state.gene is not None:
        return _of_numbers(state.gene, data.values(state.gene))
    if state.color_by == "module" and state.module is not None:
        return _of_numbers(f"Module {state.module}", view.module_scores(state.module))
    if state.column is None:
        return CellColors("", np.zeros(data.adata.n_obs, np.int32), ["#8fa3c2"])
    entries = view.embedding.column(state.column)
    if pd.api.types.is_any_real_numeric_dtype(entries):
        return _of_numbers(state.column, entries.to_numpy(np.float64, na_value=np.nan))
    return _of_classes(state.column, pd.Categorical(entries), data.adata.uns.get(f"{state.column}_colors"))


def _of_classes(title: str, classes: pd.Categorical, stored_colors: object) -> CellColors:
    names = [str(category) for category in classes.categories]
    if len(names) > MOST_GROUPS:
        raise ValueError(f"The column {title!r} has {len(names):,} different entries, too many to colour by.")
    palette = category_colors(names, stored_colors)
    # An order that someone chose is kept, but the alphabet's would put 10 before 2.
    order = index_natsorted(names) if names == sorted(names) and not classes.ordered else list(range(len(names)))
    codes = _places(classes.codes, order, len(names))
    missing = "No label" if (codes < 0).any() else None
    return CellColors(title, codes, [palette[i] for i in order], [names[i] for i in order], missing=missing)


def _of_numbers(title: str, values: np.ndarray) -> CellColors:
    known = np.isfinite(values)
    finite = values[known].astype(np.float64)
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    codes = np.full(len(values), -1, np.int32)
    codes[known] = np.rint((finite - low) / (high - low or 1) * (_RAMP.N - 1))
    palette = [to_hex(_RAMP(entry)) for entry in range(_RAMP.N)]
    return CellColors(title, codes, palette, range=(low, high), missing=None if known.all() else "No value")


def _of_map(view: View) -> CellColors:
    genes, codes = view.map_genes(), np.full(view.data.adata.n_obs, -1, np.int32)
    if genes:
        relevance = view.embedding.relevance()
        labels = relevance.map(tuple(genes), view.state.smoothing)
        codes = _places(labels, relevance.find_genes(genes), len(relevance.genes))
    missing = "None of them" if (codes < 0).any() else None
    return CellColors("Most relevant of the mapped genes", codes, distinct_colors(len(genes)), genes, missing=missing)


def _places(labels: np.ndarray, listed: list[int] | np.ndarray, n_labels: int) -> np.ndarray:
    """Each label's place among those `listed`, or -1."""
    return relabelled(labels, np.asarray(listed, np.intp), np.arange(len(listed)), n_labels)
