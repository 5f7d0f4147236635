"""Every function, command and explorer action, on every container and shape: python -m benchmarks.sweep [PART ...]

Each time stands beside one read of the same X, `X.T @ ones`. It takes some minutes, on the CPU backend.
"""

import io
import os
import subprocess
import sys
import warnings
from functools import cache, partial
from itertools import product
from tempfile import TemporaryDirectory

import anndata
import dask.array
import numpy as np
from matplotlib import pyplot
from scipy.spatial import KDTree

import gpurel
from benchmarks.common import describe_cpu, peak_megabytes, print_table, seconds
from benchmarks.path import along_a_branch
from benchmarks.relevance import as_graph
from gpurel import get, pl, tl
from gpurel.explorer.session import Session

CELLS, GENES = (300, 30_000, 1_000_000), (13, 2000, 30_000)
MOST_DENSE = 4e8
"""Cells × genes, for dense copies and for "destiny", whose work is that product."""


@cache
def planted(n_cells, n_genes):
    return gpurel.datasets.branching(n_cells, n_genes, values_per_cell=None if n_genes < 100 else 150, seed=11)


def graph(data, k=20):
    return KDTree(data.coords).query(data.coords, k + 1, workers=-1)[1][:, 1:].astype(np.int32)


def timed(call):
    """The better of two, of which the first may compile. What is slow runs once."""
    first = seconds(call, 1, warm=False)
    return first if first > 5 else min(first, seconds(call, 1, warm=False))


def one_read(X):
    return timed(partial(X.T.dot, np.ones(X.shape[0], X.dtype)))


def beside(time, read):
    return f"{time * 1e3:,.0f} ms, {time / read:,.0f}×"


def relevance(X, coords, *arguments, **options):
    return gpurel.gene_relevance(X, coords, *arguments, backend="cpu", **options).global_relevance


def containers():
    def row(n_cells, n_genes):
        data = planted(n_cells, n_genes)
        X, read = data.X, one_read(data.X)
        with TemporaryDirectory() as folder:
            anndata.AnnData(X).write_h5ad(f"{folder}/cells.h5ad")
            forms = [
                lambda: X,
                X.tocsc,
                lambda: X.toarray() if n_cells * n_genes <= MOST_DENSE else None,
                lambda: anndata.read_h5ad(f"{folder}/cells.h5ad", backed="r").X,
                lambda: dask.array.from_array(X, chunks=(100_000, -1), asarray=False, name=False),
            ]
            times = [
                "–" if (given := form()) is None else beside(timed(partial(relevance, given, data.coords)), read)
                for form in forms
            ]
        return f"{n_cells:,} × {n_genes:,}", *times

    print_table(
        ("The default", "CSR", "CSC", "Dense", "On disk", "Dask"), (row(*each) for each in product(CELLS, GENES))
    )


def parameters():
    data = planted(30_000, 2000)
    read, wide = one_read(data.X), np.c_[data.coords, np.random.default_rng(0).normal(size=(30_000, 8))]

    def row(n_dims, k):
        inputs, neighbors = (data.X, wide[:, :n_dims]), graph(data, k)
        times = (timed(partial(relevance, *inputs, method, neighbors)) for method in gpurel.relevance.METHODS)
        return f"{n_dims} dimensions, k = {k}", *(beside(time, read) for time in times)

    print_table(
        ("30,000 × 2,000", *gpurel.relevance.METHODS), (row(*each) for each in [(2, 5), (2, 20), (2, 100), (10, 20)])
    )


def operations(data):
    """Name and call, in an order in which each finds what it needs."""
    X, coords, neighbors, path = data.X, data.coords, graph(data), along_a_branch(data)
    adata, gene = data.to_anndata(), int(data.drivers[0])
    adata.obsp["distances"], adata.obs["half"] = as_graph(neighbors), np.where(np.arange(len(coords)) % 2, "a", "b")
    result = gpurel.gene_relevance(X, coords, neighbors=neighbors, backend="cpu")
    for method in gpurel.relevance.METHODS:
        if method != "destiny" or np.prod(X.shape) <= MOST_DENSE:
            yield f'gene_relevance, "{method}"', partial(relevance, X, coords, method, neighbors)
    yield "derivatives of 10 genes", partial(result.derivatives, slice(10))
    yield "relevance_map", partial(result.relevance_map, slice(10))
    yield "local_relevance", partial(result.local_relevance, data.branch == 0)
    yield "path_ranking", partial(gpurel.path_ranking, X, coords, path, backend="cpu")
    yield "path_ranking, width", partial(gpurel.path_ranking, X, coords, path, width=0.5, backend="cpu")

    name = adata.var_names[gene]
    calls = [(tl.gene_relevance,), (tl.path_ranking, path), (tl.compare_conditions, "half"), (get.relevance, "branch")]
    calls += [
        (get.derivatives, name),
        (get.relevance_map,),
        (get.compare_conditions,),
        (get.path,),
        (get.path_profiles,),
    ]
    for function, *arguments in calls:
        yield f"{function.__module__.split('.')[1]}.{function.__name__}", partial(function, adata, *arguments)
    for function, *arguments in [(pl.overview,), (pl.regions, "branch"), (pl.compare_conditions,), (pl.path_overview,)]:
        yield f"pl.{function.__name__}", partial(drawn, function, adata, *arguments)

    yield "explorer: open", partial(Session, adata)
    session, shifts = Session(adata), iter(np.arange(1, 100) * 1e-3)

    def ask(**message):
        reply, _ = session.handle({"revision": session.revision, **message})
        assert "error" not in reply, reply

    yield "explorer: draw", lambda: ask(type="rank", pen={"path": (path + next(shifts)).tolist()})
    yield "explorer: lasso", partial(ask, type="relevance", region=[[-5.0, 0.0], [5.0, 0.0], [0.0, 12.0]])
    yield "explorer: colour by class", partial(ask, type="colors", column="branch")
    yield "explorer: colour by gene", lambda: ask(type="colors", gene=round(next(shifts) * 1e3) % X.shape[1])
    yield "explorer: arrows", partial(ask, type="arrows", gene=gene)
    yield "explorer: hover", partial(ask, type="cell", point=path[2].tolist(), radius=0.1)
    yield (
        "explorer: export",
        partial(ask, type="export", file="figure.png", pen={"path": path.tolist()}, plotted=[gene]),
    )


def drawn(plot, *arguments):
    figure = plot(*arguments, show=False, return_fig=True)
    figure.savefig(io.BytesIO())
    pyplot.close(figure)


def by_operation(title, shapes, measure):
    columns = [{name: measure(call, shape) for name, call in operations(planted(*shape))} for shape in shapes]
    return (title, *(f"{n_cells:,} × {n_genes:,}" for n_cells, n_genes in shapes)), columns


def functions():
    shapes = [(300, 2000), (30_000, 13), (30_000, 30_000), (1_000_000, 2000)]
    reads = {shape: one_read(planted(*shape).X) for shape in shapes}
    header, columns = by_operation("CSR", shapes, lambda call, shape: beside(timed(call), reads[shape]))
    print_table(header, ((name, *(column.get(name, "–") for column in columns)) for name in columns[0]))


def growth():
    """Goals: at most 12× the time, and 11× the memory."""
    shapes = [(10_000, 2000), (100_000, 2000), (10_000, 20_000)]
    _, (base, *larger) = by_operation("", shapes, lambda call, _: np.array([timed(call), peak_megabytes(call)]))
    rows = ((name, *("{:.1f}×, {:.1f}×".format(*each[name] / base[name]) for each in larger)) for name in base)
    print_table(("Time and memory against 10,000 × 2,000", "10× the cells", "10× the genes"), rows)


def neighbors():
    from sklearn.neighbors import NearestNeighbors

    def row(n_cells):
        X = planted(n_cells, 2000).X[:, :500].toarray()
        X -= X.mean(axis=0)
        points = X @ np.linalg.eigh(X.T @ X)[1][:, -50:]
        ours = timed(partial(gpurel.nearest_neighbors, points, backend="cpu"))
        theirs = timed(lambda: NearestNeighbors(n_neighbors=20).fit(points).kneighbors())
        return f"{n_cells:,}", f"{ours:.2f} s", f"{theirs:.2f} s"

    print_table(("Cells × 50, k = 20", "nearest_neighbors", "scikit-learn"), map(row, (3000, 30_000, 100_000)))


def starting():
    def python(*arguments, repeats=5, **environment):
        call = partial(subprocess.check_output, [sys.executable, *arguments], env=os.environ | environment)
        return seconds(call, repeats, warm=not environment)

    first_call = (
        "import gpurel; d = gpurel.datasets.branching(3000, 2000); gpurel.gene_relevance(d.X, d.coords, backend='cpu')"
    )
    with TemporaryDirectory() as folder:
        data = planted(30_000, 2000)
        data.to_anndata().write_h5ad(f"{folder}/cells.h5ad")
        np.savetxt(f"{folder}/line.csv", along_a_branch(data), delimiter=",")
        command, files = partial(python, "-m", "gpurel", repeats=1), (f"{folder}/cells.h5ad", "--out", folder)
        times = {
            "import scipy.sparse": python("-c", "import scipy.sparse"),
            "import anndata": python("-c", "import anndata"),
            "import gpurel": python("-c", "import gpurel"),
            "gpurel --help": command("--help"),
            "gpurel info": command("info"),
            "gpurel demo": command("demo", "--out", folder),
            "gpurel run, 30,000 × 2,000": command("run", *files),
            "gpurel path, 30,000 × 2,000": command("path", *files, "--path", f"{folder}/line.csv"),
            "a first call on 3,000 cells, compiling": python(
                "-c", first_call, repeats=1, NUMBA_CACHE_DIR=f"{folder}/cache"
            ),
            "the same, compiled before": python("-c", first_call, repeats=1),
        }
    print_table(("In a new process", "Seconds"), ((name, f"{time:.2f}") for name, time in times.items()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pyplot.switch_backend("agg")
    parts = {part.__name__: part for part in (containers, parameters, functions, growth, neighbors, starting)}
    print(describe_cpu())
    for name in sys.argv[1:] or parts:
        parts[name]()
