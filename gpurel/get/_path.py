"""Tables of a path ranking, and of a comparison of two paths."""

from typing import Any

import pandas as pd
from anndata import AnnData

from .. import _anndata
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
    (from 0, the start, to 1, the end). A trend also has effect (its curve's highest value less its lowest), onset
    (where the curve first passes midway between those), pvalue, fdr and n_expressing (among the path's cells).

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> gpurel.get.path(adata).columns.tolist()
    ['gene', 'score', 'direction', 'peak', 'effect', 'onset', 'pvalue', 'fdr', 'n_expressing']
    """
    return _anndata.load_path_ranking(adata, key, gene_symbols=gene_symbols).best(n_genes)


@doc_params(**SHARED)
def compare_paths(
    adata: AnnData, *, key: str = "path_comparison", n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Genes that differ between two branches or conditions: by score, or by p-value if samples were tested.

    Parameters
    ----------
    adata
        After `gpurel.tl.compare_paths`.
    {key}
    n_genes
        How many genes to list. By default all.
    {gene_symbols}

    Returns
    -------
    The columns gene; higher_in; effect (the second group's curve less the first's, where they are farthest apart);
    onset (where the difference first reaches half of that) and peak, from 0 (the start) to 1 (the end); pvalue; fdr;
    score (the share of the gene's variance that the difference explains); and n_expressing (cells).

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.compare_paths(adata, "time", condition="branch", groups=["branch0", "branch1"])
    >>> best = gpurel.get.compare_paths(adata).iloc[0]
    >>> best["gene"].startswith(best["higher_in"])
    True
    """
    stored = _anndata.StoredPathComparison(adata, key, gene_symbols)
    table = stored.best(n_genes)
    codes = (table["effect"] > 0).astype(int).where(table["effect"] != 0, -1)
    table.insert(1, "higher_in", pd.Categorical.from_codes(codes, pd.Index(stored.groups)))
    return table


@doc_params(**SHARED)
def path_curves(
    adata: AnnData, genes: Any = None, *, key: str = "path", n_genes: int = 10, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Genes' fitted curves with their 95% bands. They are stored, so this needs no X.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking` with `score="trend"`, or after `gpurel.tl.compare_paths`.
    genes
        Names, positions or a mask. By default the best.
    {key}
    n_genes
        How many genes to choose if `genes` is not given.
    {gene_symbols}

    Returns
    -------
    The columns gene, position (from 0, the start, to 1, the end), value, lower and upper. For a comparison, a column
    group comes first.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(1000, 100).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> gpurel.get.path_curves(adata, n_genes=3).shape
    (303, 5)
    """
    if key not in _anndata.result_keys(adata, _anndata.StoredPathComparison.TOOL):
        ranking = _anndata.load_path_ranking(adata, key, gene_symbols=gene_symbols)
        return ranking.bands(ranking.choose_genes(genes, n_genes))
    stored = _anndata.StoredPathComparison(adata, key, gene_symbols)
    tables = stored.bands(stored.choose_genes(genes, n_genes))
    return pd.concat(tables, keys=stored.groups, names=["group"]).reset_index("group").reset_index(drop=True)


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
    """Genes along the path: a trend's fitted curves, or the values that SlowMoMan's scores were taken of.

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
    return pd.DataFrame({"cell": adata.obs_names[cells], "position": positions}, copy=False)
