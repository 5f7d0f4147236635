import numpy as np
import pytest
from scipy import sparse

from . import plain


@pytest.fixture
def adata():
    X, coords, _ = plain.scene()
    made = pytest.importorskip("anndata").AnnData(sparse.csr_matrix(X), obsm={"X_umap": coords})
    made.var_names = [f"g{gene}" for gene in range(made.n_vars)]
    made.obs["side"] = np.where(coords[:, 0] < 0.5, "left", "right")
    return made
