"""Relevance between regions, conditions and runs."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from .. import get
from .._anndata import StoredConditions, find_regions, load_conditions, load_relevance
from .._checks import check_count
from ._charts import draw_heat_map, mark_rows
from ._colors import group_colors
from ._figure import INK, NORMAL, PLAIN, Drawn, finish, panels, percent, set_title, top_right
from ._genes import named_genes
from ._hexagons import Hexagons
from ._panels import check_panels, plane_of

_MAX_COLUMNS = 300


def regions(
    adata: AnnData,
    groupby: str | None = None,
    genes: Any = None,
    *,
    cells: Any = None,
    n_genes: int = 3,
    key: str = "relevance",
    gene_symbols: str | None = None,
    cmap: Any = None,
    title: str = "",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw local relevance as a heat map, a row for each group of cells. `gpurel.get.relevance` has the numbers.

    Parameters
    ----------
    groupby
        A column of `adata.obs`. Cells without a label are left out.
    genes
        By default, each group in turn adds its `n_genes` most relevant of those not yet shown.
    cells
        Only these: a mask, indices, names, or a boolean column of `obs`. Without `groupby` they make one row.
    cmap
        A matplotlib colour map.

    The other parameters and the result are as for `relevance_map`.
    """
    if groupby is None and cells is None:
        raise ValueError("Say which regions to show: a column of adata.obs as groupby, or a selection as cells.")
    n_genes = check_count("n_genes", n_genes, 1)
    stored = load_relevance(adata, key, gene_symbols=gene_symbols)
    chosen = None if genes is None else named_genes(stored, genes)
    groups, members = find_regions(adata, groupby, cells)
    names = list(map(str, groups.categories))
    shares = np.array([stored.local_relevance(some) for some in members])
    if chosen is None:
        chosen = _leaders(shares, n_genes if len(shares) > 1 else max(n_genes, 15))
    if len(chosen) > _MAX_COLUMNS:
        raise ValueError(f"That would be {len(chosen):,} genes, and at most {_MAX_COLUMNS} fit. Choose fewer.")
    table = pd.DataFrame(shares[:, chosen], names, stored.names[chosen])
    ax = draw_heat_map(ax, table, "Local relevance", cmap, ticks=[0, 0.5, 1], format=FuncFormatter(percent))
    if groupby is not None:
        mark_rows(ax, group_colors(adata, groupby, names))
    set_title(ax, title)
    return finish(ax, show, return_fig)


def compare_conditions(
    adata: AnnData,
    genes: Any = None,
    *,
    n_genes: int = 4,
    gridsize: int | None = None,
    key: str = "conditions",
    gene_symbols: str | None = None,
    dimensions: Sequence[int] | None = None,
    cmap: Any = None,
    vmax: float = 1,
    ax: Any = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw local relevance with shared bins and colours: a row for each condition, a column for each gene.

    Bins that hold only other conditions' cells are outlined.

    Parameters
    ----------
    adata
        After `gpurel.tl.compare_conditions`.
    genes
        By default the `n_genes` that lead `gpurel.get.compare_conditions`. Titles mark those that are not significant.
    gridsize
        By default, that of the comparison.
    ax
        Conditions × genes axes.

    The other parameters are as for `local_relevance`. The axes are listed row by row.
    """
    stored = load_conditions(adata, key, gene_symbols=gene_symbols)
    if genes is None:
        chosen, titles = _most_different(stored, check_count("n_genes", n_genes, 1))
    else:
        chosen = named_genes(stored, genes)
        titles = list(stored.names[chosen])
    plane, conditions = plane_of(stored, dimensions), stored.conditions.remove_unused_categories()
    names = conditions.categories
    if not len(names):
        raise ValueError("None of these cells took part in the comparison. Pass the whole AnnData.")
    check_panels(len(chosen) * len(names))
    hexagons = Hexagons(plane, int(stored.params["gridsize"]) if gridsize is None else gridsize, cmap, vmax, len(names))
    axes = panels(ax, len(chosen) * len(names), len(chosen), plane.size(2.5), margin=1.5)
    for column, gene in enumerate(chosen):
        relevant = stored.is_relevant(gene)
        for code, panel in enumerate(axes[column :: len(chosen)]):
            hexagons.draw(panel, relevant, conditions.codes == code)
        set_title(axes[column], titles[column])
    colors = group_colors(adata, str(stored.params["condition"]), names)
    for panel, name, color in zip(axes[:: len(chosen)], names, colors, strict=True):
        panel.set_ylabel(name, fontsize=NORMAL + 1, color=INK, labelpad=6, **PLAIN)
        panel.spines["left"].set(color=color, linewidth=3, capstyle="butt")
    hexagons.draw_key(top_right(axes))
    return finish(axes, show, return_fig)


def overlap(
    adata: AnnData,
    keys: Sequence[str] | None = None,
    *,
    p: float = 0.9,
    cmap: Any = None,
    title: str = "",
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw how alike the rankings of several runs are, by their rank-biased overlap.

    `keys` and `p` are as for `gpurel.get.overlap`. The other parameters and the result are as for `regions`.
    """
    ax = draw_heat_map(ax, get.overlap(adata, keys, p=p), f"Rank-biased overlap\n(p = {p:g})", cmap, numbers=True)
    set_title(ax, title)
    return finish(ax, show, return_fig)


def _leaders(shares: np.ndarray, n_genes: int) -> np.ndarray:
    """Of groups × genes. Among equals, the gene that matters less elsewhere goes first."""
    taken: list[int] = []
    everywhere = shares.sum(axis=0)
    for row in shares:
        order = np.lexsort((everywhere, -row))
        taken += list(order[(row[order] > 0) & ~np.isin(order, taken)][:n_genes])
    if not taken:
        raise ValueError("No gene is relevant in these cells. Select others, or name the genes to show.")
    return np.array(taken)


def _most_different(stored: StoredConditions, n_genes: int) -> tuple[np.ndarray, list[str]]:
    """Genes and their titles: the significant first, with the conditions taking turns."""
    table = stored.table
    table = table.assign(turn=table.groupby("condition").cumcount().to_numpy())
    table = table.sort_values(["significant", "turn"], ascending=[False, True], kind="stable")
    table = table[~table.index.duplicated()][:n_genes]
    if table.empty:
        raise ValueError("No gene could be compared, as none varies where the conditions meet. Name the genes to show.")
    if not table["significant"].any():
        warnings.warn("No gene differs significantly between the conditions. The closest are shown.", stacklevel=3)
    titles = table["gene"].where(table["significant"], table["gene"] + " (not significant)")
    return table.index.to_numpy(), list(titles)
