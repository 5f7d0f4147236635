"""The default method against known slopes, planted truth and shuffled decoys."""

import numpy as np
import pytest
from scipy import sparse

import gpurel
from tests.samples import assert_same, run, sample


def shape(name, n_cells, rng):
    t = rng.uniform(0, 3, n_cells)
    return {
        "square": lambda: rng.uniform(-1, 1, (n_cells, 2)),
        "thin arc": lambda: np.c_[np.cos(t), np.sin(t)] + rng.normal(size=(n_cells, 2)) * 0.003,
        "grid": lambda: np.c_[np.arange(n_cells) % 12, np.arange(n_cells) // 12].astype(float),
        "line": lambda: t[:, None],
        "ten dimensions": lambda: rng.normal(size=(n_cells, 10)) * np.geomspace(1, 0.05, 10),
        "far away": lambda: rng.normal(size=(n_cells, 2)) + 1e6,
        "tiny": lambda: rng.normal(size=(n_cells, 3)) * 1e-4,
    }[name]()


@pytest.mark.parametrize("name", ["square", "thin arc", "grid", "line", "ten dimensions", "far away", "tiny"])
def test_a_linear_gene_has_its_exact_slope(backend, name):
    """The last gene has one outlier, so no plane fits it over all cells and its slopes come from the windows."""
    rng = np.random.default_rng(0)
    coords = shape(name, 150, rng)
    slopes = rng.normal(size=(3, coords.shape[1]))
    X = coords @ slopes.T
    X[coords[:, 0].argmax(), 2] += 5 * X[:, 2].std()
    found = run(X, coords, backend=backend).derivatives
    np.testing.assert_allclose(found[:, :2], np.broadcast_to(slopes[:2], found[:, :2].shape), atol=1e-4)

    far_from_outlier = found[coords[:, 0] < np.median(coords[:, 0]), 2]
    if name in ("thin arc", "ten dimensions"):  # Windows flatten slopes along their thin axes, so these fall short.
        assert 0 < np.median(far_from_outlier @ slopes[2]) < slopes[2] @ slopes[2]
    else:
        np.testing.assert_allclose(far_from_outlier - slopes[2], 0, atol=5e-3 * np.linalg.norm(slopes[2]))


def test_windows_give_each_side_of_a_kink_its_exact_slope(backend):
    coords = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    gene = 2 * np.abs(coords[:, :1]) + coords[:, 1:]
    found = run(gene, coords, n_tiles=256, backend=backend).derivatives[:, 0]
    clear = np.abs(coords[:, 0]) > 0.4
    np.testing.assert_allclose(found[clear], np.c_[2 * np.sign(coords[:, 0]), np.ones(2000)][clear], atol=5e-3)


def test_one_window_is_a_weighted_least_squares_fit(backend):
    """Sixteen cells make a single window each, so the whole method can be written out."""
    rng = np.random.default_rng(1)
    coords = rng.normal(size=(16, 2))
    gene = coords @ [3, -2] + rng.normal(size=16) * 0.3
    result = run(gene[:, None], coords, independent=True, backend=backend)
    found, doubt = result.derivatives[:, 0], np.interp(np.log10(result.p_values[0]), [-4, -2], [1, 2])
    for cell in range(16):
        squares = ((coords - coords[cell]) ** 2).sum(axis=1)
        weights = (1 - squares / (4 * squares.max())) ** 2
        weights /= weights.sum()
        s, x = coords - weights @ coords, gene - weights @ gene
        inverse = np.linalg.inv((s.T * weights) @ s)
        slope = inverse @ (s.T * weights) @ x
        leverage = weights**2 * ((s @ inverse) * s).sum(axis=1)
        unfitted = 1 - weights @ weights - leverage.sum()
        residual, explained = weights @ (x - s @ slope) ** 2 / unfitted, weights @ (s @ slope) ** 2
        noise = max(leverage.sum(), leverage @ x**2 / (weights @ x**2)) / 2
        freedom = unfitted / (weights @ weights)
        critical = freedom * (1e-3 ** (-2 / freedom) - 1)  # Twice the quantile of F(2, freedom).
        np.testing.assert_allclose(
            found[cell], slope * (1 - np.sqrt(doubt * critical * residual * noise / explained)), rtol=1e-4
        )


def test_thin_branches_give_no_slope_across_themselves():
    rng = np.random.default_rng(0)
    coords = np.c_[rng.uniform(0, 10, 5000), rng.normal(size=5000) * 1e-3]
    derivatives = run(coords[:, :1] + rng.normal(size=(5000, 1)), coords, backend="cpu").derivatives[:, 0]
    assert np.median(derivatives[:, 0]) == pytest.approx(1, abs=0.25)
    assert np.abs(derivatives[:, 1]).max() < 0.05


@pytest.mark.parametrize(("n_cells", "local", "rare"), [(1000, 0.85, 0), (5000, 0.94, 0.47), (40_000, 0.97, 0.95)])
def test_planted_gradients_are_found_where_they_are(n_cells, local, rare):
    data = gpurel.datasets.branching(n_cells, 1000)
    result = gpurel.gene_relevance(data.X, data.coords, backend="cpu")
    assert np.isin(np.argsort(-result.global_relevance)[:30], data.drivers).all()
    steepest = data.drivers[np.argsort(-data.true_norms(), axis=1)[:, :5]]
    found = (steepest[:, :, None] == result.top_genes[:, None]).any(axis=2).mean(axis=1)
    island = data.branch == data.n_branches
    assert found[~island].mean() >= local
    assert found[island].mean() >= rare


def test_a_gene_in_one_cell_does_not_lead(backend):
    X, coords, _ = sample(200)
    spikes = np.zeros((200, 20), np.float32)
    spikes[np.argsort(-np.abs(coords).sum(axis=1))[::10], np.arange(20)] = 50
    relevance = run(np.c_[X, spikes], coords, backend=backend).global_relevance
    assert relevance[37:].max() < 0.02 < 0.5 < relevance[:37].max()


def test_thirteen_markers_get_an_informative_ranking():
    rng = np.random.default_rng(0)
    coords = rng.uniform(-1, 1, (5000, 2))
    X = np.sin(coords @ rng.normal(size=(2, 13))) * np.linspace(3, 0.3, 13) + rng.normal(size=(5000, 13)) * 0.1
    result = gpurel.gene_relevance(X, coords, backend="cpu")
    assert result.cutoff == 6
    assert result.global_relevance[:4].mean() > 0.6 > 0.2 > result.global_relevance[-4:].mean()


@pytest.mark.parametrize("n_dims", [1, 2, 5])
def test_the_gpu_agrees_with_the_cpu(cupy, n_dims):
    X, coords, _ = sample(700, 40, n_dims)
    X = sparse.csr_matrix(np.tile(X, 1 + 27 * (n_dims == 2)))  # Wider than one panel of shared memory.
    found, expected = (run(X, coords, n_tiles=32, backend=backend) for backend in ("gpu", "cpu"))
    assert (expected.top_genes >= 0).mean() > 0.5
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("name", "basis"), [("paul15", "X_umap_slowmoman"), ("kang2018_pbmc", "X_umap"), ("visium_dlpfc_151510", "spatial")]
)
def test_shuffled_genes_take_few_places(real_data, name, basis):
    sc = pytest.importorskip("scanpy")

    adata = sc.read_h5ad(real_data / f"{name}.h5ad")
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    X = adata.X.toarray()
    with_decoys = np.c_[X, np.random.default_rng(0).permuted(X, axis=0)]
    embeddings = [(adata.obsm[basis], None, 0.02)]
    if name == "paul15":
        sc.pp.pca(adata, 30)
        sc.pp.neighbors(adata)
        sc.tl.diffmap(adata)
        embeddings.append((adata.obsm["X_diffmap"][:, 1:3], adata.uns["diffmap_evals"][1:3], 0.05))
    for coords, weights, most in embeddings:
        top = gpurel.gene_relevance(with_decoys, coords, weights=weights, backend="cpu").top_genes
        assert (top >= adata.n_vars).sum() <= most * (top >= 0).sum()
