"""Colours for genes and categories that readers with red-green colour blindness can tell apart."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, is_color_like, to_hex, to_rgba_array

from .._anndata import StoredResult, column, find_groups

NO_COLOR = "#dcdcdc"
"""For cells without a gene or a label."""
# Both colour maps get steadily darker, so they also work in greyscale.
RELEVANCE_CMAP = LinearSegmentedColormap.from_list("relevance", ["#d3d7de", "#f3bb55", "#e2703a", "#a82d63", "#451a6e"])
EXPRESSION_CMAP = LinearSegmentedColormap.from_list("expression", ["#e6e6e6", "#b5dfd8", "#58b4cf", "#2f6fc0"])
MEASURE_CMAP = "viridis"
"""For the numbers that `color` names."""
_OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7")
_N_COLORS = 128
_MOST_NUMBERED_LABELS = 100
_PALENESS = 0.5

# Linear RGB as seen with full colour vision, protanopia and deuteranopia (Machado et al. 2009).
_VISIONS = np.array(
    [
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ]
)
# The two steps from linear RGB to Oklab, in which distance follows perceived difference.
_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_TO_OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])


class CellLabels(NamedTuple):
    """Each cell's category, with the categories' names and colours."""

    codes: np.ndarray
    """Per cell: its index in `names` and `colors`, or -1."""
    names: list[str]
    colors: list[str]


class CellValues(NamedTuple):
    """A number for each cell, or NaN."""

    values: np.ndarray
    name: str


def distinct_colors(count: int = 20) -> list[str]:
    """Return colours that are easy to tell apart, also with red-green colour blindness, the most distinct first.

    Six are from Okabe and Ito's palette, and each further one is as far as can be from all before it. They
    repeat after 128.

    Parameters
    ----------
    count
        How many colours.

    Returns
    -------
    The colours as hex strings, to pass as a `palette`.

    Examples
    --------
    >>> import gpurel
    >>> gpurel.pl.distinct_colors(3)
    ['#0072b2', '#e69f00', '#009e73']
    """
    return colors_at(range(count))


def colors_at(indices: Any) -> list[str]:
    """The colours at these indices in the sequence of `distinct_colors`."""
    return [_palette()[index % _N_COLORS] for index in indices]


def category_colors(categories: Sequence[Any], stored: Any = None) -> list[str]:
    """The colours that scanpy stored in `uns["<column>_colors"]`, if there are enough; else distinct ones."""
    if stored is None or len(stored) < len(categories):
        return distinct_colors(len(categories))
    return [to_hex(color) for color in list(stored)[: len(categories)]]


def group_colors(adata: AnnData, groupby: str, names: Any) -> list[str]:
    """The colours of some labels of an `obs` column. scanpy stores one for every category, even an empty one."""
    known = getattr(adata.obs[groupby].dtype, "categories", ()) if groupby in adata.obs.columns else ()
    colors = dict(zip(map(str, known), category_colors(known, adata.uns.get(f"{groupby}_colors")), strict=True))
    return apply_palette(list(map(str, names)), distinct_colors(len(names)), colors)


def cell_labels(adata: AnnData, groupby: str) -> CellLabels:
    """The labels in an `obs` column, in their `group_colors`."""
    groups = find_groups(adata, groupby)
    names = list(map(str, groups.categories))
    return CellLabels(groups.codes.astype(np.intp), names, group_colors(adata, groupby, names))


def cell_colors(stored: StoredResult, color: str) -> CellLabels | CellValues:
    """What `color` names: a column of `obs`, or else a gene of the matrix that was analysed."""
    adata = stored.adata
    if not isinstance(color, str):
        raise TypeError(f"color must name one column of adata.obs or one gene, not a {type(color).__name__}.")
    if color not in adata.obs.columns:
        return CellValues(stored.gene_values(color, adata.obs.columns), color)
    entries = column(adata.obs, color, "adata.obs")
    if not pd.api.types.is_numeric_dtype(entries) or pd.api.types.is_bool_dtype(entries):
        return cell_labels(adata, color)
    values = entries.to_numpy(np.float64, na_value=np.nan)
    values = np.where(np.isfinite(values), values, np.nan)
    distinct = pd.unique(values[~np.isnan(values)])
    # Clusters are often numbered, and then few numbers between the lowest and the highest are unused.
    if not len(distinct) or (
        not (distinct % 1).any() and np.ptp(distinct) < min(2 * len(distinct), _MOST_NUMBERED_LABELS)
    ):
        return cell_labels(adata, color)
    return CellValues(values, color)


def pale_colors(labels: CellLabels, gene_colors: Sequence[str]) -> list[str]:
    """For labels beside a map of genes, so that no gene seems to belong to one. The user's own colours are paled.

    Pale colours differ too little for every kind of vision, so the labels must be named on the map.
    """
    if labels.colors == distinct_colors(len(labels.colors)):
        return _farthest_colors(gene_colors, len(labels.colors), (0.68, 0.9), (0.04, 0.12), n_visions=1)
    return [to_hex(color) for color in 1 - _PALENESS * (1 - to_rgba_array(labels.colors))]


def apply_palette(names: Sequence[str], defaults: Sequence[str], palette: Any) -> list[str]:
    """Override the default colours with the user's `palette`: a list for all names, or a dict for some."""
    if palette is None:
        return list(defaults)
    if isinstance(palette, Mapping):
        palette = [palette.get(name, default) for name, default in zip(names, defaults, strict=True)]
    if isinstance(palette, str) or len(palette) < len(names) or not all(map(is_color_like, palette)):
        raise ValueError(f"palette must be a list of at least {len(names)} colours, or a dict from names to colours.")
    return [to_hex(color) for color in list(palette)[: len(names)]]


def color_scale(cmap: Any, low: float, high: float) -> ScalarMappable:
    """A colour scale. Where all values are equal, they take its low end."""
    return ScalarMappable(Normalize(low, high if high > low else low + 1), cmap)


def robust_scale(cmap: Any, values: np.ndarray) -> ScalarMappable:
    """From the lowest value to the 99th percentile of the others, as a few extreme cells would leave the rest pale."""
    low = np.nanmin(values)
    return color_scale(cmap, low, np.quantile(values[values > low], 0.99) if (values > low).any() else low)


def text_color_on(color: Any) -> str:
    """Black or white, whichever reads better on this colour."""
    return "white" if _to_oklab([color])[0, 0, 0] < 0.63 else "black"


def color_distances(first: Any, second: Any) -> np.ndarray:
    """First × second: the Oklab distance under the kind of vision that makes it smallest. Black to white is 1."""
    return _smallest_distance(_to_oklab(first)[:, :, None], _to_oklab(second)[:, None])


def _smallest_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(first - second, axis=-1).min(axis=0)


def _to_oklab(colors: Any) -> np.ndarray:
    """Kinds of vision × colours × 3: the Oklab coordinates of the colours as each kind sees them."""
    rgb = to_rgba_array(colors)[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = np.clip(linear @ _VISIONS.transpose(0, 2, 1), 0, 1)
    return np.cbrt(seen @ _TO_CONES.T) @ _TO_OKLAB.T


@cache
def _palette() -> list[str]:
    """Okabe and Ito's colours, and further ones that are not nearly black, white or grey, nor very saturated."""
    return [*_OKABE_ITO, *_farthest_colors(_OKABE_ITO, _N_COLORS - len(_OKABE_ITO), (0.36, 0.89), (0.08, 0.17))]


def _farthest_colors(
    taken: Sequence[str], count: int, lightness: tuple[float, float], chroma: tuple[float, float], n_visions: int = 3
) -> list[str]:
    """Colours within these ranges of Oklab, each as far as can be from those `taken` and those before it."""
    levels = np.linspace(0.08, 0.96, 18)
    candidates = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    light, *hue = _to_oklab(candidates)[0].T
    vivid = np.hypot(*hue)
    candidates = candidates[(light > lightness[0]) & (light < lightness[1]) & (vivid > chroma[0]) & (vivid < chroma[1])]
    seen, colors = _to_oklab(candidates)[:n_visions], []
    distances = _smallest_distance(seen[:, :, None], _to_oklab([*taken, NO_COLOR, "white"])[:n_visions, None]).min(
        axis=1
    )
    for _ in range(count):
        best = distances.argmax()
        colors.append(to_hex(candidates[best]))
        distances = np.minimum(distances, _smallest_distance(seen, seen[:, best, None]))
    return colors
