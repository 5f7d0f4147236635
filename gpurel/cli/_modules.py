"""Gene modules, as `gpurel run` and `gpurel path` write them."""

from anndata import AnnData

from .. import get, tl
from ._messages import say, show
from ._outputs import Folder

_N_GENES, _MOST_DRAWN = 10, 12


def write_modules(adata: AnnData, folder: Folder, key: str, name: str, gene_symbols: str | None) -> None:
    """Of the result under `key`, to the files `name`."""
    where = "along the path" if key == "path" else "over the embedding"
    folder.report.section("Modules", f"A module is a set of genes that rise and fall together {where}.")
    try:
        tl.gene_modules(adata, key)
    except ValueError as error:  # To find none is an answer too. The advice after the first sentence is for Python.
        say("\n" + (text := f"There are no modules. {str(error).partition('. ')[0]}."))
        return folder.report.text(text)
    table = get.gene_modules(adata, key, gene_symbols=gene_symbols)
    folder.table(name, table)

    modules = table.groupby("module", observed=True)["gene"]
    summary = modules.agg(n_genes="size", genes=lambda genes: ", ".join(genes.head(_N_GENES))).reset_index()
    show(f"Genes that rise and fall together {where}, in {len(summary)} modules:", summary)
    drawn = list(summary["module"][:_MOST_DRAWN])
    caption = "The mean pattern of each module's genes, under the names of the most typical ones."
    caption += f" These are the {len(drawn)} largest of {len(summary)} modules." * (len(drawn) < len(summary))
    folder.plot(name, caption, "gene_modules", adata, key, drawn, gene_symbols=gene_symbols)
    meanings = {"module": "", "n_genes": "", "genes": "Those closest to the module's mean pattern come first."}
    return folder.report.table(f"{name}.csv has all genes that are in a module.", summary, meanings)
