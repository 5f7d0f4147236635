"""Whatever state the matrix is in, the result is that of its log-normalised values, on the right genes."""

import logging

import anndata
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gpurel import tl
from gpurel._data import Matrix
from tests.scale.containers import CONTAINERS, plainly_normalised

RNG = np.random.default_rng(0)
COORDS = RNG.random((600, 2))
RATES = np.exp(RNG.normal(-0.7, 0.8, 120) + np.outer(COORDS[:, 0] - 0.5, np.r_[np.linspace(4, 2, 10), np.zeros(110)]))
COUNTS = RNG.poisson(RATES * np.exp(RNG.normal(0, 0.3, (600, 1)))).astype(np.float32)
LOGS = plainly_normalised(COUNTS)
PER_CELL = COUNTS / COUNTS.sum(axis=1, keepdims=True)


def annotated(X):
    return anndata.AnnData(sparse.csr_matrix(X), obsm={"X_umap": COORDS})


@pytest.fixture(scope="module")
def expected():
    return tl.gene_relevance(annotated(LOGS), n_tiles=64, backend="cpu", copy=True).var["relevance"]


@pytest.mark.parametrize(
    "X",
    [
        COUNTS,
        COUNTS.astype(int),
        COUNTS * 0.37,
        PER_CELL * 1e4,
        PER_CELL * 50,
        COUNTS * RNG.normal(1, 0.01, COUNTS.shape),
    ],
    ids=["counts", "integers", "fractions", "per 10,000", "per 50", "nearly whole"],
)
def test_values_without_a_logarithm_are_normalised_and_one_line_says_so(X, expected, caplog):
    adata = annotated(X)
    with caplog.at_level(logging.INFO, "gpurel"):
        tl.gene_relevance(adata, n_tiles=64, backend="cpu")
    assert ["normalize=False" in line for line in caplog.messages].count(True) == 1
    assert adata.uns["relevance"]["params"]["normalize"] == pytest.approx(np.median(COUNTS.sum(axis=1)), rel=0.05)
    assert_allclose(adata.var["relevance"], expected, atol=0.05)
    tl.gene_relevance(adata, n_tiles=64, normalize=False, backend="cpu")
    assert not adata.uns["relevance"]["params"].get("normalize")


@pytest.mark.parametrize(
    "X",
    [
        LOGS,
        np.log1p(COUNTS),
        np.log2(1 + COUNTS),
        np.log2(1 + PER_CELL * 1e6),
        np.arcsinh(COUNTS / 5),
        (LOGS - LOGS.mean(axis=0)) / LOGS.std(axis=0) * 10,
        COUNTS > 0,
        COUNTS[:, :13],
        RNG.gamma(5, 100, (600, 50)),
    ],
    ids=["logs", "log counts", "log2 counts", "log2 CPM", "arcsinh", "scaled", "peaks", "few markers", "measurements"],
)
def test_all_else_is_taken_as_it_is(X, caplog):
    with caplog.at_level(logging.INFO, "gpurel"):
        assert not Matrix(X, normalize="auto").normalize
    assert not caplog.messages


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_is_recognised_alike(tmp_path, kind):
    totals = []
    for name, X in {"logs": LOGS, "counts": COUNTS, "per 10,000": PER_CELL * 1e4}.items():
        (tmp_path / name).mkdir()
        totals.append(Matrix(CONTAINERS[kind](X[:90, :37], tmp_path / name), normalize="auto").total)
    assert totals[:2] == [None, np.median(COUNTS[:90, :37].sum(axis=1))]
    assert totals[2] == pytest.approx(Matrix(PER_CELL[:90, :37] * 1e4, normalize="auto").total)
