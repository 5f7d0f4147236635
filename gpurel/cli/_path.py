"""What `gpurel path` writes."""

import pandas as pd
from anndata import AnnData

from .. import get
from .._kernels import BackendName
from .._stats import SIGNIFICANT_FDR
from ._messages import show
from ._modules import write_modules
from ._outputs import Folder
from ._settings import describe

_N_GENES = 25
_PLACE = "from 0, the start of the path, to 1, its end"
_EXPRESSING = "The cells on the path that express the gene."


def write_path(
    adata: AnnData, folder: Folder, groupby: str | None, gene_symbols: str | None, backend: BackendName
) -> None:
    table, cells, report = get.path(adata, gene_symbols=gene_symbols), get.path_cells(adata), folder.report
    show(f"The genes that follow the path most closely, of {len(table):,} in {len(cells):,} cells:", table)
    folder.table("path", table)
    folder.table("path_cells", cells)

    is_trend = "fdr" in table
    report.settings, report.summary = describe(adata, "path"), f"{len(table):,} genes in {len(cells):,} cells."
    if is_trend:
        report.summary += f" {_count_significant(table)} change along the path, at an FDR below 5%."
        report.name_leaders("The clearest", table["gene"][table["fdr"] < SIGNIFICANT_FDR])
    report.section("Genes along the path", "Genes that rise, fall or peak along the path are ranked above noisy ones.")
    if table["score"].any():
        caption = (
            "The path starts at the dot and ends at the arrowhead. Each row of the heat map is a gene from start to "
            "end, bright where it is high. Below are the best genes, with a curve through the cells' values."
        )
        folder.plot("path", caption, "path_overview", adata, color=groupby, gene_symbols=gene_symbols, backend=backend)
    meanings = {
        "gene": "",
        "score": "The share of the gene's variance that its curve explains." if is_trend else "SlowMoMan's score.",
        "direction": "From −1, falling, to 1, rising.",
        "effect": "The curve's highest value less its lowest.",
        "onset": f"Where the curve first passes midway between those, {_PLACE}.",
        "peak": f"Where the gene is highest, {_PLACE}.",
        "fdr": "Below 0.05, the gene changes along the path by more than chance.",
        "n_expressing": _EXPRESSING,
    }
    report.table("The best genes. path.csv has all, and path_cells.csv the cells.", table.head(_N_GENES), meanings)
    if is_trend:
        write_modules(adata, folder, "path", "path_modules", gene_symbols)


def write_path_comparison(adata: AnnData, folder: Folder, gene_symbols: str | None) -> None:
    table, report = get.compare_paths(adata, gene_symbols=gene_symbols), folder.report
    (first, n_first), (second, n_second) = adata.obs["path_comparison_group"].value_counts(sort=False).items()
    show(f"The genes that differ most between {first} ({n_first:,} cells) and {second} ({n_second:,}):", table)
    folder.table("path_comparison", table)

    report.settings = describe(adata, "path_comparison")
    report.summary = (
        f"{_count_significant(table)} of {len(table):,} genes differ between {first} ({n_first:,} cells) and {second} "
        f"({n_second:,} cells), at an FDR below 5%."
    )
    report.name_leaders("The clearest", table["gene"][table["fdr"] < SIGNIFICANT_FDR])
    report.section("Where they part ways", "Each gene gets one curve in each group, and the two curves are compared.")
    if table["peak"].notna().any():
        caption = "Both groups' curves with their 95% bands, for the best genes. A mark shows where the curves part."
        folder.plot("path_comparison", caption, "compare_paths", adata, gene_symbols=gene_symbols)
    meanings = {
        "gene": "",
        "higher_in": "",
        "effect": f"The curve of {second} less that of {first}, where they are farthest apart.",
        "onset": f"Where the difference first reaches half of that, {_PLACE}.",
        "peak": "Where the difference is largest.",
        "fdr": "Below 0.05, the curves differ by more than chance.",
        "n_expressing": _EXPRESSING,
    }
    report.table("The genes that differ most. path_comparison.csv has all.", table.head(_N_GENES), meanings)


def _count_significant(table: pd.DataFrame) -> str:
    return f"{(table['fdr'] < SIGNIFICANT_FDR).sum():,}"
