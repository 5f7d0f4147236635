"""Tables that compare conditions, or runs."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._checks import check_count
from .._docs import SHARED, doc_params
from .._relevance.overlap import rank_biased_overlap


@doc_params(**SHARED)
def compare_conditions(
    adata: AnnData, *, key: str = "conditions", n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """The genes that differ between each condition and the reference: whether overall or locally, and where.

    Parameters
    ----------
    adata
        After `gpurel.tl.compare_conditions`.
    {key}
    n_genes
        How many genes to list, for each condition. By default all.
    {gene_symbols}

    Returns
    -------
    A row per condition and gene: the significant genes by the size of their difference, then the others by p-value.
    Differences are the condition less the reference, among cells at the same place, in units of the matrix.

    change
        "local" if the gene differs in one region and hardly at all in some other part, "overall" if it is significant
        otherwise, and else "none".
    shift, shift_fdr
        The mean difference over the embedding, and the FDR of its test.
    local_shift, local_fdr
        The difference in the region that stands out, and the FDR of the test that it is the same everywhere.
    region_UMAP1, region_UMAP2, region_share
        That region's centre, named after the axes, and its share of the cells. With `groupby` or sections, `region` has
        its label. They are empty, as `local_shift` is, where no region stands out.
    effect
        The standard deviation of the difference over the embedding, with the noise of the cells taken off.
    relevance, reference_relevance, difference
        Over as many cells of each condition at each place. They describe, and are not tested.
    pvalue, fdr, significant
        That the gene differs nowhere; significant at an FDR below 0.05.
    unit
        What was counted as independent. With "cells", the p-values speak of these samples, not of other donors.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> adata.obs["treatment"] = ["control", "drug"] * 500
    >>> gpurel.tl.compare_conditions(adata, "treatment")
    >>> gpurel.get.compare_conditions(adata, n_genes=1)[["condition", "change", "unit"]]
      condition change   unit
    0      drug   none  cells
    """
    table = _anndata.load_conditions(adata, key, gene_symbols=gene_symbols).table
    if n_genes is not None:
        table = table.groupby("condition").head(check_count("n_genes", n_genes, 1))
    return table.reset_index(drop=True)


@doc_params(**SHARED)
def condition_map(
    adata: AnnData, gene: str | int, condition: Any = None, *, key: str = "conditions", gene_symbols: str | None = None
) -> pd.DataFrame:
    """Where a gene differs between a condition and the reference, cell by cell. It needs no X.

    Parameters
    ----------
    adata
        After `gpurel.tl.compare_conditions`.
    gene
        By name or position.
    condition
        By default, the first that was compared with the reference.
    {key, gene_symbols}

    Returns
    -------
    A row per cell. The numbers are those of the cell's tile, and NaN where the two conditions do not meet.

    reference
        The gene's mean in the reference.
    difference
        The condition less the reference.
    in_region
        Whether the cell lies in the region that `gpurel.get.compare_conditions` gives for the gene.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> adata.obs["treatment"] = ["control", "drug"] * 500
    >>> gpurel.tl.compare_conditions(adata, "treatment")
    >>> list(gpurel.get.condition_map(adata, adata.var_names[0]))
    ['reference', 'difference', 'in_region']
    """
    stored = _anndata.load_conditions(adata, key, gene_symbols=gene_symbols)
    if len(genes := stored.find_genes(gene)) != 1:
        raise ValueError(f"A map is of one gene, but got {len(genes)}. Call it for each.")
    found = stored.gene_map(int(genes[0]), stored.conditions.categories[1] if condition is None else condition)
    return pd.DataFrame(found._asdict(), adata.obs_names)


@doc_params(**SHARED)
def overlap(adata: AnnData, keys: Sequence[str] | None = None, *, p: float = 0.9) -> pd.DataFrame:
    """How alike the rankings of several runs are: of other embeddings, cutoffs or methods.

    Parameters
    ----------
    adata
        After `gpurel.tl.gene_relevance` with a different `key_added` for each run.
    keys
        Those keys. By default all.
    p
        How far down the rankings the weight reaches. With 0.9, the first ten ranks carry 86% of it.

    Returns
    -------
    Keys × keys: the rank-biased overlap, from 0 to 1, of the genes with a relevance above 0.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.gene_relevance(adata)
    >>> gpurel.tl.gene_relevance(adata, cutoff=5, key_added="top5")
    >>> gpurel.get.overlap(adata).shape
    (2, 2)
    """
    keys = _anndata.result_keys(adata) if keys is None else [keys] if isinstance(keys, str) else list(keys)
    runs = [_anndata.load_relevance(adata, key) for key in keys]
    if len(runs) < 2:
        raise ValueError(
            f"An overlap needs two results, but got {keys}. Run gpurel.tl.gene_relevance with a key_added for each."
        )
    rankings = [run.identities[run.leading_genes(len(run.names))].tolist() for run in runs]
    overlaps = np.empty((len(runs), len(runs)))
    for i, j in combinations_with_replacement(range(len(runs)), 2):
        overlaps[i, j] = overlaps[j, i] = rank_biased_overlap(rankings[i], rankings[j], p)
    return pd.DataFrame(overlaps, pd.Index(keys), pd.Index(keys))
