"""Whatever state the matrix is in, the result is that of its log-normalised values, on the right genes."""

import logging

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gpurel import get, tl
from gpurel._data import Matrix
from tests.samples import log_normalised
from tests.scale.containers import CONTAINERS

RNG = np.random.default_rng(0)
COORDS = RNG.random((600, 2))
RATES = np.exp(RNG.normal(-0.7, 0.8, 120) + np.outer(COORDS[:, 0] - 0.5, np.r_[np.linspace(4, 2, 10), np.zeros(110)]))
COUNTS = RNG.poisson(RATES * np.exp(RNG.normal(0, 0.3, (600, 1)))).astype(np.float32)
LOGS = log_normalised(COUNTS)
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


def test_transcripts_per_million_get_about_the_counts_total():
    per_length = COUNTS / np.random.default_rng(0).uniform(0.5, 5, 120)
    total = Matrix(per_length / per_length.sum(axis=1, keepdims=True) * 1e6, normalize="auto").total
    assert total == pytest.approx(np.median(COUNTS.sum(axis=1)), rel=0.5)


def with_raw(rename):
    """X keeps 30 genes of `.raw`, of which the first five rise."""
    adata = annotated(np.roll(LOGS, 55, axis=1))
    adata.var_names = [f"gene_{i}" for i in range(120)]
    adata.var["ensembl"] = [f"ENS{i * 7}" for i in range(120)]
    raw, kept = adata.copy(), adata[:, 60:90].copy()
    rename(kept, raw)
    kept.raw = raw
    return kept


def from_seurat(*tables):
    for table in tables:
        table.var = pd.DataFrame({"_index": table.var_names.to_numpy()}, np.arange(table.n_vars).astype(str))


def renamed(change):
    def rename(kept, raw):
        kept.var_names = [change(name) for name in kept.var_names]
        del kept.var["ensembl"]

    return rename


@pytest.mark.parametrize(
    "rename",
    [
        lambda kept, raw: from_seurat(raw),
        from_seurat,
        renamed("human_{}".format),
        renamed("{}-GRCh38".format),
        renamed(str.upper),
        lambda kept, raw: setattr(kept, "var_names", kept.var["ensembl"].to_numpy()),
    ],
    ids=["raw numbered", "both numbered", "prefix", "suffix", "case", "by ids"],
)
def test_results_from_raw_land_on_the_right_genes(rename):
    adata, options = with_raw(rename), {"n_tiles": 64, "backend": "cpu"}
    expected = tl.gene_relevance(with_raw(lambda *_: None), copy=True, **options).var["relevance"]
    tl.gene_relevance(adata, **options)
    assert expected[:5].min() > 0.5
    assert_allclose(adata.var["relevance"], expected)
    assert get.relevance(adata)["gene"][0] in [f"gene_{i}" for i in range(55, 65)]
    assert_allclose(*(get.derivatives(adata, name)["norm"] for name in (adata.var_names[2], "gene_62")))
    adata.var["chosen"] = (np.arange(30) < 20).astype(np.int32)
    tl.gene_relevance(adata, mask_var="chosen", **options)
    assert adata.var["relevance"].notna().tolist() == [True] * 20 + [False] * 10


@pytest.mark.parametrize("names", [np.arange(30).astype(str), [f"other{i}" for i in range(30)]])
def test_names_that_do_not_settle_the_genes_of_raw_are_refused(names):
    def rename(kept, raw):
        from_seurat(raw)
        kept.var = pd.DataFrame(index=names)

    with pytest.raises(ValueError, match="use_raw=False"):
        tl.gene_relevance(with_raw(rename))


def test_counts_in_raw_are_normalised_and_genes_that_it_lacks_are_counted(expected, caplog):
    adata = annotated(np.c_[LOGS, LOGS[:, :7]])
    adata.raw = annotated(COUNTS)
    with caplog.at_level(logging.INFO, "gpurel"):
        tl.gene_relevance(adata, n_tiles=64, backend="cpu")
    assert "7 genes of adata.X are not in adata.raw" in caplog.text
    assert_allclose(adata.var["relevance"][:120], expected, atol=0.01)
