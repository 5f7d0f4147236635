"""Tables of a path ranking."""

from typing import Any

import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._checks import check_count
from .._kernels import BackendName


def path(
    adata: AnnData, *, key: str = "path", n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Genes by their score along the path, best first. Those that are constant along it come last.

    Parameters
    ----------
    adata
        After `gpurel.tl.path_ranking`.
    key
        The run's `key_added`.
    n_genes
        How many genes to list. By default all.
    gene_symbols
        The column of `var` that names the genes.

    Returns
    -------
    The columns gene, score, direction (the correlation with the position: from -1, falling, to 1, rising) and peak
    (from 0, the start, to 1, the end).
    """
    stored = _anndata.load_path_ranking(adata, key, gene_symbols=gene_symbols)
    n_genes = None if n_genes is None else check_count("n_genes", n_genes, 1)
    return stored.table.iloc[stored.order[:n_genes]].reset_index(drop=True)


def path_profiles(
    adata: AnnData,
    genes: Any = None,
    *,
    key: str = "path",
    n_genes: int = 10,
    gene_symbols: str | None = None,
    backend: BackendName = "auto",
) -> pd.DataFrame:
    """The values that were scored: a row for each point of the path, by its position, and a column for each gene.

    Parameters
    ----------
    adata, key, gene_symbols
        As for `path`.
    genes
        Names, positions or a mask. By default the `n_genes` best.
    backend
        Where the rows on the path are read again.
    """
    stored = _anndata.load_path_ranking(adata, key, gene_symbols=gene_symbols, backend=backend)
    return stored.profiles(stored.choose_genes(genes, n_genes))


def path_cells(adata: AnnData, *, key: str = "path") -> pd.DataFrame:
    """The cells that a ranking rests on, each once, in order along the path.

    Returns
    -------
    The columns cell (its name) and position (from 0, the start, to 1, the end).
    """
    cells, positions = _anndata.load_path_ranking(adata, key).members
    return pd.DataFrame({"cell": adata.obs_names[cells], "position": positions})
