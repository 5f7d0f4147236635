"""Whether trends along a path can be trusted, and how they compare with tradeSeq.

GPUREL_DATA=FOLDER python -m benchmarks.trends stability | branches
python -m benchmarks.trends nulls | onsets | peaks
python -m benchmarks.trends power | speed      (these two need pytradeseq)
"""

import argparse
import logging
import os
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse, special

import gpurel
from benchmarks.common import describe_cpu, print_table, seconds

N_TOP = 20


def rank(counts, coords, path=None, **options):
    return gpurel.path_ranking(counts, coords, path, backend="cpu", **{"normalize": True, **options})


def shared(first, second):
    return len(np.intersect1d(first.order[:N_TOP], second.order[:N_TOP]))


def thinned(counts, share, rng):
    kept = counts.copy()
    kept.data = rng.binomial(counts.data.astype(np.int64), share).astype(np.float32)
    kept.eliminate_zeros()
    return kept


def log_normalized(counts):
    totals = np.asarray(counts.sum(axis=1)).ravel()
    return (sparse.diags(np.median(totals) / np.maximum(totals, 1)) @ counts).log1p().astype(np.float32).tocsr()


def published(folder):
    """Each data set's name, counts, embedding and path."""
    import anndata

    def through(data, basis, column, words):
        labels = data.obs[column].astype(str)
        return np.array([np.median(data.obsm[basis][labels.str.contains(word).to_numpy()], axis=0) for word in words])

    paul = anndata.read_h5ad(folder / "paul15.h5ad")
    yield "Bone marrow", paul.X, paul.obsm["X_umap_slowmoman"], paul.uns["slowmoman_path_umap"]
    kang = anndata.read_h5ad(folder / "kang2018_pbmc.h5ad")
    kang = kang[kang.obs["condition"] == "control"].copy()
    yield "Blood", kang.X, kang.obsm["X_umap"], through(kang, "X_umap", "cell_type", ["CD4", "CD8", "NK"])
    cortex = anndata.read_h5ad(folder / "visium_dlpfc_151510.h5ad")
    yield "Cortex", cortex.X, cortex.obsm["spatial"], through(cortex, "spatial", "layer", ["3", "5", "WM"])


def stability(n_trials=6):
    """Shuffled copies of all genes among the best, and the genes that two top 20s share."""

    def rows():
        for name, whole, coords, path in published(Path(os.environ["GPUREL_DATA"])):
            for share in (1, 0.25):
                rng, diagonal = np.random.default_rng(0), np.linalg.norm(np.ptp(coords, axis=0))
                counts = thinned(sparse.csr_matrix(whole), share, rng)
                logs = log_normalized(counts)
                with_copies = sparse.hstack([logs, sparse.csr_matrix(rng.permuted(logs.toarray(), axis=0))]).tocsr()
                halves = [(half, counts - half) for half in (thinned(counts, 0.5, rng) for _ in range(n_trials))]
                moved = path + rng.normal(0, 0.007 * diagonal, (n_trials, 2, 1, 2))
                for score in ("trend", "fft"):
                    found = rank(with_copies, coords, path, score=score, normalize=False)
                    copies = found.order >= logs.shape[1]
                    by_counts = [shared(*(rank(half, coords, path, score=score) for half in two)) for two in halves]
                    by_hand = [shared(*(rank(counts, coords, line, score=score) for line in two)) for two in moved]
                    figures = copies[:N_TOP].sum(), copies[:100].sum(), np.mean(by_counts), np.mean(by_hand)
                    yield (
                        name,
                        f"{share:.0%}",
                        score,
                        len(found.members.cells),
                        *(f"{figure:.3g}" for figure in figures),
                    )

    header = (
        "Data",
        "Counts kept",
        "Score",
        "Cells",
        "Copies in top 20",
        "In top 100",
        "Shared by halves",
        "After a move",
    )
    print_table(header, rows())


def draw_counts(means, rng, depths=None):
    """Negative binomial, with depths that vary from cell to cell."""
    depths = np.exp(rng.normal(0, 0.35, len(means))) if depths is None else depths
    return sparse.csr_matrix(rng.poisson(means * depths[:, None] * rng.gamma(3, 1 / 3, means.shape)).astype(np.float32))


def planted(n_cells, n_genes, n_planted, folds, rng, level=-1.2):
    """Counts, times, and the onset of the first `n_planted` genes, which rise, fall and pass in turn."""
    times = rng.random(n_cells)
    means = np.tile(np.exp(rng.normal(level, 1.2, n_genes)), (n_cells, 1))
    onsets, durations = rng.uniform(0.15, 0.85, n_planted), rng.uniform(0.02, 0.08, n_planted)
    kinds = np.arange(n_planted) % 3
    onsets[kinds == 2] *= 0.7
    on = special.expit((times[:, None] - onsets) / durations)
    widths = 2 * durations  # A transient is half-way up at its onset.
    passing = np.exp(-np.log(2) * ((times[:, None] - onsets - widths) / widths) ** 2)
    means[:, :n_planted] *= 1 + (rng.uniform(*folds, n_planted) - 1) * np.choose(kinds, [on, 1 - on, passing])
    return draw_counts(means, rng), times, onsets


def own_axes(counts):
    """Pseudotimes and a path that are made from these genes."""
    import anndata
    import scanpy as sc

    adata = anndata.AnnData(log_normalized(counts))
    sc.pp.pca(adata, 30)
    sc.pp.neighbors(adata)
    sc.tl.diffmap(adata)
    adata.uns["iroot"] = adata.obsm["X_diffmap"][:, 1].argmin()
    sc.tl.dpt(adata)
    sc.tl.umap(adata)
    umap = adata.obsm["X_umap"]
    yield "first PC", adata.obsm["X_pca"][:, 0], None
    yield "third PC", adata.obsm["X_pca"][:, 2], None
    yield "diffusion pseudotime", adata.obs["dpt_pseudotime"].to_numpy(), None
    yield "path on UMAP", umap, umap[[umap[:, 0].argmin(), umap[:, 0].argmax()]]


def nulls():
    """The share of genes without a trend that are called at an FDR of 0.05, and that have small p-values."""
    rng, n_cells = np.random.default_rng(0), 3000
    times = rng.random(n_cells)

    def noise(n_genes, level, depths=None):
        return draw_counts(np.tile(np.exp(rng.normal(level, 1.2, n_genes)), (n_cells, 1)), rng, depths)

    def cases():
        peaks = sparse.csr_matrix(rng.random((n_cells, 20_000), np.float32) < rng.uniform(0, 0.04, 20_000), dtype="f")
        given = {"counts": noise(5000, -1.2), "rare genes": noise(10_000, -6), "binary peaks": peaks}
        given["depth rising fourfold"] = noise(2000, -1.2, 4**times / 2 * np.exp(rng.normal(0, 0.2, n_cells)))
        for name, counts in given.items():
            options = {"normalize": name != "binary peaks", "independent": True}
            yield name, "given", rank(counts, times, **options), 0
            yield name, "given, 200 cells", rank(counts, times, cells=slice(200), **options), 0
        own = {
            "counts": (noise(1000, -1.2), 0),
            "rare genes": (noise(3000, -4), 0),
            "binary peaks": (peaks[:, :3000], 0),
        }
        own["a tenth planted"] = planted(n_cells, 1000, 100, (3, 8), rng)[0], 100
        types = np.tile(np.exp(rng.normal(-1.2, 1.2, 1000)), (n_cells, 1))
        types[:, :100] *= 1 + 4 * (rng.integers(0, 3, (n_cells, 1)) == np.arange(100) % 3)
        own["three cell types"] = draw_counts(types, rng), 100
        types[:, :100] = types[:, :100].min(axis=0) * (1 + 8 * (rng.integers(0, 2, (n_cells, 1)) == np.arange(100) % 2))
        own["two cell types"] = draw_counts(types, rng), 100
        for name, (counts, n_planted) in own.items():
            for axis, coords, path in own_axes(counts):
                yield name, axis, rank(counts, coords, path), n_planted

    def rows():
        for name, axis, found, n_planted in cases():
            fdr, p = (values[n_planted:][found.varies[n_planted:]] for values in (found.fdr, found.p_values))
            yield name, axis, *(f"{share.mean():.2%}" for share in (fdr < 0.05, p < 0.05, p < 0.001))

    print_table(("Genes", "Axis", "FDR < 0.05", "p < 0.05", "p < 0.001"), rows())


def onsets():
    """The error of planted onsets, as a share of the path, for genes that change four- to eightfold."""

    def rows():
        for n_cells in (500, 3000):
            counts, times, truth = planted(n_cells, 3000, 300, (4, 8), np.random.default_rng(0))
            errors = np.abs(rank(counts, times).onsets[:300] - truth)
            for kind, name in enumerate(("rise", "fall", "transient")):
                yield n_cells, name, f"{np.median(errors[kind::3]):.1%}", f"{np.mean(errors[kind::3] < 0.05):.0%}"

    print_table(("Cells", "Shape", "Median error", "Within 5%"), rows())


def peaks():
    """20 of 20,000 binary peaks open from 1% to 31% across a square of 3,000 cells. The others are 2% filled."""

    def rows():
        for seed in range(3):
            rng = np.random.default_rng(seed)
            coords, chances = rng.random((3000, 2)), np.full((3000, 20_000), 0.02, np.float32)
            chances[:, :20] = 0.01 + 0.3 * coords[:, :1]
            X = sparse.csr_matrix(rng.random(chances.shape, np.float32) < chances, dtype=np.float32)
            found = [rank(X, coords, [[0.05, 0.5], [0.95, 0.5]], score=s, normalize=False) for s in ("trend", "fft")]
            yield seed, *((ranking.order[:N_TOP] < 20).sum() for ranking in found)

    print_table(("Seed", "In the top 20: trend", "fft"), rows())


def branches():
    """Genes called between random halves of one real lineage, and the rank of a gene planted in one half's end."""
    import anndata

    def rows():
        data = anndata.read_h5ad(Path(os.environ["GPUREL_DATA"]) / "paul15.h5ad")
        coords, path = data.obsm["X_umap_slowmoman"], data.uns["slowmoman_path_umap"]
        axis, is_late = rank(data.X, coords, path).axis, np.zeros(data.n_obs, bool)
        is_late[axis.cells] = axis.positions > 0.6
        for seed in range(5):
            rng = np.random.default_rng(seed)
            halves, options = rng.integers(0, 2, data.n_obs), {"normalize": True, "independent": True, "backend": "cpu"}
            counts = sparse.hstack(
                [sparse.csr_matrix(rng.poisson(0.3 + 0.9 * halves * is_late)[:, None]), data.X], "csr"
            )
            found = gpurel.path.compare_paths(counts, coords, path, condition=halves, **options)
            yield (
                seed,
                (found.fdr[1:] < 0.05).sum(),
                f"{np.mean(found.p_values[1:] < 0.05):.1%}",
                found.order.argmin() + 1,
                f"{found.onsets[0]:.2f}",
            )

    print_table(("Seed", "Called", "p < 0.05", "Rank of the planted gene", "Its onset (0.6)"), rows())


def tradeseq_p_values(counts, times, totals):
    from pytradeseq import associationTest, fitGAM

    options = {"pseudotime": times, "cellWeights": np.ones(len(times)), "offset": np.log(totals), "verbose": False}
    return associationTest(fitGAM(counts.T, **options))["pvalue"].fillna(1).to_numpy()


def found_at_true_fdr(p_values, n_planted):
    """Which planted genes are in the longest list of the best genes that has at most 5% false ones."""
    order = np.argsort(p_values, kind="stable")
    lengths = np.flatnonzero(np.cumsum(order >= n_planted) <= 0.05 * np.arange(1, len(order) + 1))
    return np.isin(np.arange(n_planted), order[: lengths[-1] + 1 if len(lengths) else 0])


def power(n_genes=5000, n_tested=1200, n_planted=300):
    """At a true FDR of 0.05. Both tools test the same genes, and take depth from all."""

    def rows():
        for n_cells, level, folds in (
            (500, -1.2, (1.3, 3)),
            (500, -3, (2, 8)),
            (500, 1, (1.2, 2)),
            (3000, -1.2, (1.1, 1.8)),
        ):
            counts, times, _ = planted(n_cells, n_genes, n_planted, folds, np.random.default_rng(1), level)
            totals = np.asarray(counts.sum(axis=1)).ravel()
            tools = {
                "gpurel": rank(counts, times).p_values,
                "gpurel, independent": rank(counts, times, independent=True).p_values,
                "tradeSeq": tradeseq_p_values(counts[:, :n_tested], times, totals),
            }
            for tool, p_values in tools.items():
                found = found_at_true_fdr(p_values[:n_tested], n_planted)
                shares = (f"{some.mean():.0%}" for some in (found, found[::3], found[1::3], found[2::3]))
                yield n_cells, f"{np.exp(level):.2g}", tool, *shares

    print_table(("Cells", "Median count", "Tool", "All", "Rises", "Falls", "Transients"), rows())


def speed(n_genes=20_000, n_timed=100):
    """From raw counts to every gene's test and features. tradeSeq fits one gene at a time, and is timed on some."""
    data = gpurel.datasets.branching(3000, n_genes, n_branches=1, rare_share=0, values_per_cell=2000)
    counts = data.X.expm1().rint()
    totals = np.asarray(counts.sum(axis=1)).ravel()

    def ours():
        found = rank(counts, data.time)
        return found.order, found.fdr, found.onsets

    tradeseq_p_values(counts[:, :2], data.time, totals)
    own = seconds(ours)
    peer = seconds(lambda: tradeseq_p_values(counts[:, :n_timed], data.time, totals), 1, False) * n_genes / n_timed
    print(describe_cpu())
    print_table(("gpurel, s", "tradeSeq, s", "Ratio"), [(f"{own:.3f}", f"{peer:.0f}", f"{peer / own:,.0f}")])


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (stability, nulls, onsets, peaks, branches, power, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=jobs, nargs="+")
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    for name in parser.parse_args().what:
        print(f"\n{jobs[name].__doc__}")
        jobs[name]()
