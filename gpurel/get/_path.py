"""Tables of a path ranking."""

from typing import Any

import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._checks import check_count
from .._docs import SHARED, doc_params
from .._kernels import BackendName


@doc_params(**SHARED)
def path(
    adata: AnnData, *, key: str = "path", n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Genes by their score along the path, best first. Those that are constant along it come last.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    {key}
    n_genes
        How many genes to list. By default all.
    {gene_symbols}

    Returns
    -------
    The columns gene, score, direction (the correlation with the position: from -1, falling, to 1, rising) and peak
    (from 0, the start, to 1, the end).

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> gpurel.get.path(adata).columns.tolist()
    ['gene', 'score', 'direction', 'peak']
    """
    stored = _anndata.load_path_ranking(adata, key, gene_symbols=gene_symbols)
    n_genes = None if n_genes is None else check_count("n_genes", n_genes, 1)
    return stored.table.iloc[stored.order[:n_genes]].reset_index(drop=True)


@doc_params(**SHARED)
def path_profiles(
    adata: AnnData,
    genes: Any = None,
    *,
    key: str = "path",
    n_genes: int = 10,
    gene_symbols: str | None = None,
    backend: BackendName = "auto",
) -> pd.DataFrame:
    """The values along the path that were scored.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    genes
        Names, positions or a mask. By default the best.
    {key}
    n_genes
        How many genes to choose if `genes` is not given.
    {gene_symbols, backend}

    Returns
    -------
    A row for each point of the path, indexed by its position, and a column for each gene.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> gpurel.get.path_profiles(adata, n_genes=3).shape
    (512, 3)
    """
    stored = _anndata.load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    return stored.profiles(stored.choose_genes(genes, n_genes))


@doc_params(**SHARED)
def path_cells(adata: AnnData, *, key: str = "path") -> pd.DataFrame:
    """The cells that a ranking rests on, each once, in order along the path.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    {key}

    Returns
    -------
    The columns cell (its name) and position (from 0, the start, to 1, the end).

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> gpurel.get.path_cells(adata)["position"].is_monotonic_increasing
    True
    """
    cells, positions = _anndata.load_path_ranking(adata, key).members
    return pd.DataFrame({"cell": adata.obs_names[cells], "position": positions})
