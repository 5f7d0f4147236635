"""What `gpurel run` and `gpurel demo` write."""

from typing import Any

import pandas as pd
from anndata import AnnData

from .. import _anndata, get
from .._kernels import BackendName
from .._stats import SIGNIFICANT_FDR
from ._messages import say, show
from ._modules import write_modules
from ._outputs import Folder
from ._settings import describe

RELEVANCE_FILES = (
    *("report", "overview", "relevance", "global_relevance", "relevance_map"),
    *("islands", "markers", "modules", "sections", "regions", "group_markers"),
)
_MOST_HEAT_MAP_GROUPS, _MOST_HEAT_MAP_GENES = 150, 60
_MOST_LEGEND_ENTRIES = 40
_N_GENES, _N_GENES_A_GROUP, _N_SAVED_A_GROUP = 15, 8, 200
_MARKERS = "Genes that are higher here than in the other cells, the clearest first."
_RELEVANT = "Genes that change fastest here, the most relevant first. They need not be high here."


def write_relevance(
    adata: AnnData,
    folder: Folder,
    groupby: str | None,
    smoothing: int | None = None,
    gene_symbols: str | None = None,
    backend: BackendName = "auto",
    **reading: Any,
) -> None:
    """`reading` goes to `get.markers`, which reads the matrix again for the groups."""
    stored = _anndata.load_relevance(adata, gene_symbols=gene_symbols)
    table, report = get.relevance(adata, gene_symbols=gene_symbols), folder.report
    show(f"The most relevant of {len(table):,} genes in {adata.n_obs:,} cells:", table)
    folder.table("relevance", table)
    report.settings = describe(adata, "relevance")
    report.summary = (
        f"{len(table):,} genes in {adata.n_obs:,} cells. "
        f"{(table['fdr'] < SIGNIFICANT_FDR).sum():,} vary along the embedding, at an FDR below 5%."
    )
    if n_large := int(((table["explained"] > 0.5) & (table["fdr"] >= SIGNIFICANT_FDR)).sum()):
        report.summary += (
            f" For {n_large:,} more, the place explains over half of the variance. An embedding of few genes can do "
            "that even for noise, so the test cannot vouch for them."
        )
    report.name_leaders("The most relevant", table["gene"][table["relevance"] > 0])

    mapping = {"smoothing": smoothing, "gene_symbols": gene_symbols, "backend": backend}
    if table["relevance"].any():
        folder.plot("global_relevance", None, "global_relevance", adata, gene_symbols=gene_symbols)
        folder.plot("relevance_map", None, "relevance_map", adata, **mapping)
    else:
        say("\nNo gene is relevant anywhere, so there is no map to plot.")
    if folder.plots != "none" and (stored.has_islands or table["relevance"].any()):
        color = groupby if groupby and adata.obs[groupby].nunique() <= _MOST_LEGEND_ENTRIES else None
        _overview(adata, folder, stored.has_islands, color=color, **mapping)
    if stored.has_islands:
        _islands(adata, folder, groupby, gene_symbols)
    _ranking(folder, table, int(stored.params["cutoff"]))
    write_modules(adata, folder, "relevance", "modules", gene_symbols)
    if stored.sections is not None:
        _sections(adata, folder, stored.params["library_key"], gene_symbols)
    if groupby:
        _groups(adata, folder, groupby, gene_symbols, backend=backend, **reading)


def _overview(adata: AnnData, folder: Folder, has_islands: bool, **options: Any) -> None:
    text = "A gene is relevant in a cell if it is among those that change fastest around that cell."
    if has_islands:
        text += " That says nothing of the gaps between islands, so the islands and their markers are shown first."
    folder.report.section("Overview", text)
    caption = (
        "The bars rank genes by the share of cells in which they are relevant, and the map colours each cell by the "
        "most relevant of them. The small panels show where a gene is relevant, and with arrows which way it rises."
    )
    if has_islands:
        caption = (
            "In the upper part, a large dark dot is a marker that most cells of an island express strongly. " + caption
        )
    folder.plot("overview", caption, "overview", adata, **options)


def _islands(adata: AnnData, folder: Folder, groupby: str | None, gene_symbols: str | None) -> None:
    markers = get.markers(adata, n_genes=_N_SAVED_A_GROUP, gene_symbols=gene_symbols)
    islands = adata.obs["relevance_island"]
    folder.table("markers", markers)
    folder.table("islands", pd.DataFrame({"cell": adata.obs_names, "island": islands.array}))

    summary = _by_group(markers, markers=markers["fdr"] < SIGNIFICANT_FDR).rename(columns={"group": "island"})
    show(f"Relevance tells what changes within an island. What sets the {len(summary)} islands apart:", summary)
    if groupby:
        shares = pd.crosstab(islands.array, adata.obs[groupby].array, normalize="index")
        commonest = {island: f"{row.idxmax()} ({row.max():.0%})" for island, row in shares.iterrows()}
        summary["mostly"] = [commonest.get(island) for island in summary["island"]]
    folder.report.section("Islands", f"The embedding falls into {len(summary)} separate pieces, numbered by size.")
    folder.report.table(
        f"islands.csv has each cell's island, and markers.csv up to {_N_SAVED_A_GROUP} markers of each island.",
        summary,
        {"island": "", "n_cells": "", "mostly": f"The commonest label in {groupby}.", "markers": _MARKERS},
    )


def _ranking(folder: Folder, table: pd.DataFrame, cutoff: int) -> None:
    folder.report.section(
        "Relevance",
        "Relevance finds the genes that change fast over many cells. Explained variance also finds those that mark "
        "an island or a small region. In a large data set nearly every gene is significant, so go by these two.",
    )
    meanings = {
        "gene": "",
        "relevance": f"The share of cells in which the gene is among the {cutoff} that change fastest.",
        "explained": "The share of the gene's variance that a cell's place accounts for, less noise.",
        "fdr": "Below 0.05, the gene varies along the embedding by more than chance.",
        "n_expressing": "The cells that express the gene.",
    }
    folder.report.table("The most relevant genes. relevance.csv has all.", table.head(_N_GENES), meanings)
    if len(table) > _N_GENES:
        best = table.nlargest(_N_GENES, "explained")
        folder.report.table("The genes that the embedding explains best.", best, dict.fromkeys(meanings, ""))


def _sections(adata: AnnData, folder: Folder, library_key: str, gene_symbols: str | None) -> None:
    table = get.relevance(adata, library_key, n_genes=_N_SAVED_A_GROUP, gene_symbols=gene_symbols)
    folder.table("sections", table)
    folder.report.section(
        "By section",
        "Each section was fitted by itself. A gene that leads in all of them is a pattern of the tissue; one that "
        "leads in a single section may be particular to that sample.",
    )
    folder.report.table(
        f"sections.csv has up to {_N_SAVED_A_GROUP} genes of each, with their own p-values and explained variance.",
        _by_group(table, relevant=table["relevance"] > 0).rename(columns={"group": "section"}),
        {"section": "", "n_cells": "", "relevant": _RELEVANT},
    )


def _groups(adata: AnnData, folder: Folder, groupby: str, gene_symbols: str | None, **reading: Any) -> None:
    regions = get.relevance(adata, groupby, gene_symbols=gene_symbols)
    folder.table("regions", regions)
    summary, files = _by_group(regions, relevant=regions["relevance"] > 0), "regions.csv has every gene's relevance"
    if len(summary) > 1:
        markers = get.markers(adata, groupby, n_genes=_N_SAVED_A_GROUP, gene_symbols=gene_symbols, **reading)
        folder.table("group_markers", markers)
        summary = summary.merge(
            _by_group(markers, markers=markers["fdr"] < SIGNIFICANT_FDR).drop(columns="n_cells"), "left"
        )
        files += f", and group_markers.csv up to {_N_SAVED_A_GROUP} markers,"
    folder.report.section(f"By {groupby}", "Markers tell a group from the others. Relevant genes change within it.")
    meanings = {"group": "", "n_cells": "", "markers": _MARKERS, "relevant": _RELEVANT}
    folder.report.table(f"{files} in each group.", summary, meanings)
    if folder.plots != "none" and regions["relevance"].any():
        caption = "The share of each group's cells in which a gene is relevant."
        options = _to_fit(adata, groupby, regions)
        folder.plot("regions", caption, "regions", adata, groupby, gene_symbols=gene_symbols, **options)


def _by_group(table: pd.DataFrame, **chosen: pd.Series) -> pd.DataFrame:
    """A row for each group, with its size, and under each keyword the first genes of the rows that it marks."""
    summary = table.drop_duplicates("group")[["group", "n_cells"]].reset_index(drop=True)
    for name, mask in chosen.items():
        leading = table[mask].groupby("group", observed=True).head(_N_GENES_A_GROUP)
        genes = {group: ", ".join(rows) for group, rows in leading.groupby("group", observed=True)["gene"]}
        summary[name] = [genes.get(group, "none") for group in summary["group"]]
    return summary


def _to_fit(adata: AnnData, groupby: str, regions: pd.DataFrame) -> dict[str, Any]:
    """For a heat map of many groups: the largest of them, and their leading genes in the groups' order."""
    sizes = adata.obs[groupby].value_counts()
    groups = sizes.index[sizes > 0][:_MOST_HEAT_MAP_GROUPS]
    if 3 * len(groups) <= _MOST_HEAT_MAP_GENES:  # Each group adds three genes by default.
        return {}
    # A name that several genes share cannot be asked for.
    rows = regions[regions["group"].isin(groups) & (regions["relevance"] > 0)]
    rows = rows[~rows["gene"].isin(regions["gene"][regions.duplicated(["group", "gene"])])]
    places = rows.groupby("group", observed=True).cumcount()
    chosen = rows["gene"][places.sort_values(kind="stable").index].unique()[:_MOST_HEAT_MAP_GENES]
    genes = rows.sort_values("relevance", ascending=False).drop_duplicates("gene").sort_index()["gene"]
    say(f"The heat map shows {len(chosen)} leading genes in {len(groups)} groups. regions.csv has all.")
    return {"genes": genes[genes.isin(chosen)].tolist(), "cells": adata.obs[groupby].isin(groups).to_numpy()}
