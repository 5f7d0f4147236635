import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import gpurel


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="package")
def _analysed_square():
    rng = np.random.default_rng(0)
    xy = rng.random((3000, 2))
    x, y = xy.T
    treated = np.arange(len(xy)) % 2
    genes = {
        "left": 8 * np.minimum(x, 0.6),
        "right": -8 * np.maximum(x, 0.6),
        "$up$": 2 * y,
        "_induced": 4 * y * treated,
        "flat": 0 * x,
    }
    X = np.column_stack(list(genes.values())) + rng.normal(0, 0.02, (len(xy), len(genes))) * [1, 1, 1, 1, 0]
    obs = {
        "side": pd.Categorical(np.where(x < 0.6, "_west", "$east$"), ["unused", "_west", "$east$"]),
        "condition": pd.Categorical.from_codes(treated, ["control", "treated"]),
    }
    adata = AnnData(X.astype(np.float32), obs, obsm={"X_umap": xy, "spatial": xy.copy(), "X_pca": xy.copy()})
    adata.var_names = list(genes)
    adata.var["symbol"] = [name.upper() for name in genes]
    gpurel.tl.gene_relevance(adata, cutoff=1, backend="cpu")
    gpurel.tl.gene_relevance(adata, basis="spatial", cutoff=3, key_added="_tissue", backend="cpu")
    gpurel.tl.compare_conditions(adata, "condition", cutoff=2, gridsize=10, backend="cpu")
    return adata


@pytest.fixture
def square(_analysed_square):
    """Cells in the unit square. "left" rises with x up to 0.6 and "right" falls from there; "$up$" rises gently with
    y, "_induced" does so in the treated half of the cells only, and "flat" is constant."""
    return _analysed_square.copy()


@pytest.fixture(scope="package")
def branching():
    """Shared between tests: do not change it."""
    adata = gpurel.datasets.branching(5000, 200).to_anndata()
    gpurel.tl.gene_relevance(adata, backend="cpu")
    return adata
