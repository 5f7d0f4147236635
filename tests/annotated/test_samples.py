"""Finding the replicates in `obs`."""

import numpy as np
import pandas as pd
import pytest

from gpurel._anndata import find_samples

CONDITIONS = pd.Categorical(["control", "treated"] * 300)


@pytest.mark.parametrize("name", ["sample", "Sample_ID", "orig.ident", "donor_id", "PatientID", "replicate", "mouse"])
def test_usual_names_are_found(adata, name):
    adata.obs[name] = np.arange(600) % 6
    assert find_samples(adata).name == name
    assert find_samples(adata, None) is None


def test_columns_without_replicates_are_passed_over(adata):
    adata.obs["sample_id"], adata.obs["sample"], adata.obs["orig.ident"] = adata.obs_names, CONDITIONS, "project"
    adata.obs["sample_score"] = np.arange(600) % 6
    assert find_samples(adata, "auto", CONDITIONS) is None
    adata.obs["donor"] = np.arange(600) % 3
    assert find_samples(adata, "auto", CONDITIONS).name == "donor"
    with pytest.raises(ValueError, match=r"one sample of 'control' and of 'treated'.*sample_key=None"):
        find_samples(adata, "sample", CONDITIONS)
