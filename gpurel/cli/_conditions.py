"""What `gpurel compare` writes."""

from typing import Any

from anndata import AnnData

from .. import get
from .._anndata import load_conditions
from ._messages import show
from ._outputs import Folder
from ._settings import describe

_N_GENES = 25
_MOST_PANELS = 24


def write_conditions(
    adata: AnnData, folder: Folder, groupby: str | None, gene_symbols: str | None, **given: Any
) -> None:
    """`given` are the settings that the result does not hold."""
    table, report = get.compare_conditions(adata, gene_symbols=gene_symbols), folder.report
    folder.table("conditions", table)

    reference, conditions = table["reference"][0], table.groupby("condition", sort=False)
    report.settings = describe(adata, "conditions", **given)
    counts = ", ".join(f"{count:,} in {name}" for name, count in conditions["significant"].sum().items())
    report.summary = f"Genes that differ from {reference}, at an FDR below 5%: {counts}."
    if conditions.ngroups == 1:
        report.name_leaders("The largest differences", table["gene"][table["significant"]])
    alike = f"with the same label in {groupby}" if groupby else "at the same place"
    report.section(
        "Where the conditions differ",
        f"Cells are compared with cells {alike}, so a cell type that only gets more common changes no gene.",
    )
    caption = (
        f"The top row shows each gene in {reference}. Below it, red is higher than that and blue is lower. A black "
        "line surrounds the region that stands out, if one does."
    )
    if load_conditions(adata).is_one_place:
        caption = "Each row shows the genes in one condition, on one scale. Only the overall shifts were tested."
    n_genes = min(4, max(1, _MOST_PANELS // (conditions.ngroups + 1)))
    folder.plot("conditions", caption, "compare_conditions", adata, n_genes=n_genes, gene_symbols=gene_symbols)

    axes = [name for name in table if name.startswith("region_") and name != "region_share"]
    meanings = {
        "gene": "",
        "change": "Local: in one region, and hardly at all in some other part. Overall: any other significant change.",
        "shift": f"The mean difference from {reference}, in units of the values above.",
        "local_shift": "The difference in the region that stands out.",
        "region": "That region.",
        **dict.fromkeys(axes, "The centre of that region."),
        "region_share": "Its share of the cells.",
        "fdr": "Below 0.05, the gene differs somewhere by more than chance.",
    }
    for name, rows in conditions:
        title = f"{name} against {reference}: {rows['significant'].sum():,} of {len(rows):,} genes differ"
        show(f"{title}, tested on {rows['unit'].iloc[0]}.", rows[[column for column in meanings if column in rows]])
        report.table(f"{title}. Those come first, by size; conditions.csv has all.", rows[:_N_GENES], meanings)
