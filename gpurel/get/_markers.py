"""Tables of markers."""

from typing import Any

import pandas as pd
from anndata import AnnData

from .._anndata import find_markers
from .._checks import check_count
from .._data import Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName


@doc_params(**SHARED)
def markers(
    adata: AnnData,
    groupby: str | None = None,
    cells: Any = None,
    n_genes: int | None = None,
    *,
    key: str = "relevance",
    gene_symbols: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    backend: BackendName = "auto",
    memory_limit: int | str | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The genes that are higher in each island, group or selection than in the other cells, best first.

    The islands' markers were stored by `gpurel.tl.gene_relevance`, and are those of the cells and the matrix that it
    analysed. With `groupby` or `cells`, the matrix is read once, and no analysis needs to have run.

    Parameters
    ----------
    {adata}
    groupby
        A column of `obs` with the groups. Cells without a label are left out. By default, the islands.
    cells
        A mask, indices, names, or the name of a boolean column of `obs`. Alone, these cells are compared with all
        others. With `groupby`, the groups are compared among these cells only.
    n_genes
        How many genes to list for each group. By default all, with those that are lower in the group last.
    {key, gene_symbols}
    layer, use_raw
        The matrix to read, as in scanpy. By default the one that was analysed under `key`, if any was. With
        `normalize="auto"`, that one is normalised as it was then.
    mask_var
        The genes to compare: a boolean array, or such a column of `var`. By default all, whichever were analysed.
    {normalize, backend, memory_limit, progress}

    Returns
    -------
    A row per group and gene, with these columns after group and gene:

    `score`
        What genes are ranked by: the effect, times the share of the higher mean that the other side lacks.
    `effect`
        The difference of the means, in standard deviations (Cohen's d).
    `log2_fold_change`
        As in scanpy, for log-normalised values.
    `mean_in`, `mean_out`, `share_in`, `share_out`
        The mean, and the share of cells that express the gene, in the group and in the other cells.
    `pvalue`, `fdr`
        Whether the gene is higher in the group. They count cells, not samples, and are too small for groups that
        were made from these genes, as islands and clusters are.
    `n_cells`
        In the group.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 200).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.get.markers(adata, n_genes=3)["group"].tolist()
    ['1', '1', '1', '2', '2', '2']
    >>> gpurel.get.markers(adata, cells=adata.obs["branch"] == "branch1")["gene"][0].startswith("branch1")
    True
    """
    n_genes = None if n_genes is None else check_count("n_genes", n_genes, 1)
    reading = {"layer": layer, "use_raw": use_raw, "mask_var": mask_var, "normalize": normalize}
    found = find_markers(adata, groupby, cells, key, gene_symbols, reading, backend, memory_limit, progress)
    return found.table(n_genes)
