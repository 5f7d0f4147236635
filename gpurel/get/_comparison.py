"""Tables that compare conditions, or runs."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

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
    """The genes whose gradients differ most between each condition and the reference, where both have cells.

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
    A row per condition and gene: the significant genes by falling effect, then the others by p-value.

    relevance, reference_relevance, difference
        Over pairs of neighbouring cells, one from each condition. They describe, and are not tested: a smaller
        condition has noisier ranks.
    shift
        The mean of condition less reference, in units of the matrix. A shift alone changes no gradient.
    effect
        The standard deviation of that difference over the embedding, with noise taken off.
    pvalue, fdr, significant
        That the difference is the same everywhere; significant at an FDR below 0.05. Cells count as independent, so
        this speaks of these samples, not of other donors.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> adata.obs["batch"] = ["a", "b"] * 500
    >>> gpurel.tl.compare_conditions(adata, "batch")
    >>> gpurel.get.compare_conditions(adata, n_genes=2)["condition"].tolist()
    ['b', 'b']
    """
    table = _anndata.load_conditions(adata, key, gene_symbols=gene_symbols).table
    if n_genes is not None:
        table = table.groupby("condition").head(check_count("n_genes", n_genes, 1))
    return table.reset_index(drop=True)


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
