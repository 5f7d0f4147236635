import pytest

import gpurel


@pytest.fixture(scope="session")
def planted():
    return gpurel.datasets.branching(600, 60)


@pytest.fixture
def adata(planted):
    return planted.to_anndata().copy()


@pytest.fixture
def analysed(adata):
    gpurel.tl.gene_relevance(adata, backend="cpu")
    return adata
