"""The real data sets, and embeddings as scanpy makes them."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import gpurel

from .cache import on_disk

COUNT_FILES = {"paul15": "paul15.h5ad", "kang2018": "kang2018_pbmc.h5ad", "cortex": "visium_dlpfc_151510.h5ad"}
N_GENES, N_COMPONENTS, N_NEIGHBORS = 1000, 30, 20


@dataclass
class Dataset:
    """`counts` has every gene, for normalising. `X` and `genes` have the `variable` ones."""

    counts: sparse.csr_matrix
    variable: np.ndarray
    X: sparse.csr_matrix
    genes: pd.Index
    obs: pd.DataFrame
    embeddings: dict
    basis: str
    """The embedding that the data are usually shown on."""

    @cached_property
    def neighbors(self):
        return gpurel.nearest_neighbors(self.embeddings["pca"], N_NEIGHBORS, backend="cpu")

    def coords(self, basis=None):
        return self.embeddings[basis or self.basis][:, :2]

    def relevance(self, method, basis=None, X=None, cutoff=None):
        """Of `X`, by default the data's own, on the data's embedding and neighbours."""
        weights = self.embeddings["eigenvalues"] if basis == "diffmap" else None
        X = self.X if X is None else X
        return gpurel.gene_relevance(X, self.coords(basis), method, self.neighbors, cutoff, weights, "cpu")


def read(file):
    return anndata.read_h5ad(Path(os.environ["GPUREL_DATA"]) / file)


@cache
def load(name):
    adata = read(COUNT_FILES[name])
    sc.pp.filter_genes(adata, min_cells=10)
    counts = sparse.csr_matrix(adata.X, dtype=np.int64)
    adata.X = log_normalised(counts)
    sc.pp.highly_variable_genes(adata, n_top_genes=min(N_GENES, adata.n_vars))
    variable = adata.var["highly_variable"].to_numpy()
    X = adata.X[:, variable]
    embeddings = embed(X, ("umap", "tsne", "diffmap"))
    if "spatial" in adata.obsm:
        embeddings["spatial"] = np.asarray(adata.obsm["spatial"], np.float32)
    basis = "spatial" if "spatial" in embeddings else "umap"
    return Dataset(counts, variable, X, adata.var_names[variable], adata.obs, embeddings, basis)


@on_disk
def embed(X, bases):
    """The principal components, their loadings, and the embeddings named in `bases`."""
    adata = anndata.AnnData(X)
    sc.pp.pca(adata, n_comps=min(N_COMPONENTS, adata.n_vars - 1))
    sc.pp.neighbors(adata, N_NEIGHBORS + 1, use_rep="X_pca", transformer="sklearn")
    found = {"pca": adata.obsm["X_pca"], "loadings": adata.varm["PCs"]}
    if "umap" in bases:
        sc.tl.umap(adata)
        found["umap"] = adata.obsm["X_umap"]
    if "tsne" in bases:
        sc.tl.tsne(adata, use_rep="X_pca")
        found["tsne"] = adata.obsm["X_tsne"]
    if "diffmap" in bases:
        sc.tl.diffmap(adata)
        found["diffmap"], found["eigenvalues"] = adata.obsm["X_diffmap"][:, 1:3], adata.uns["diffmap_evals"][1:3]
    return found


def log_normalised(counts):
    adata = anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32, copy=True))
    adata.X.eliminate_zeros()
    sc.pp.normalize_total(adata)
    return adata.X.log1p()


def split_counts(counts, rng):
    """Two halves: each molecule goes to one or the other by a coin."""
    half = counts.copy()
    half.data = rng.binomial(counts.data, 0.5)
    return half, counts - half
