"""What a user can call, in an order in which each call finds what it needs."""

import io
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

import gpurel
from benchmarks.sweep.case import MOST_DENSE, MOST_IN_TABLES, drawn, one_read, python
from benchmarks.sweep.timing import SETTINGS, timed
from gpurel import get, pl, tl
from gpurel._relevance import METHODS
from gpurel.explorer import Session


class Operation(NamedTuple):
    name: str
    call: Callable
    yardstick: str = "one read"
    measure: Callable | None = None
    """The yardstick's seconds, unless it is one read of X."""
    in_process: bool = True
    is_needed: bool = False
    """Whether later operations read what it stores."""


def relevance(X, coords, *arguments, **options):
    return gpurel.gene_relevance(X, coords, *arguments, backend="cpu", progress=False, **options).global_relevance


def operations(case, only="", groups=None):
    """Those of these groups in whose names the pattern `only` is found. Of the others, what is needed runs here."""
    groups = groups or GROUPS
    for name, group in GROUPS.items():
        if name in groups or (name == "annotated" and {"plots", "tables", "explorer"} & set(groups)):
            for operation in group(case):
                if name in groups and re.search(only, operation.name):
                    yield operation
                elif operation.is_needed:
                    operation.call()


def _called(function, *arguments, note="", **options):
    public = ("tl", "get", "pl", "path", "tables", "datasets")
    module = next(name for name in public if function in vars(getattr(gpurel, name)).values())
    call = partial(function, *arguments, **options)
    return Operation(f"{module}.{function.__name__}{note}", call, is_needed=module == "tl" and not note)


def _arrays(case):
    data, neighbors = case.data, case.neighbors()
    stored = data.X.nnz / case.n_cells if case.n_genes > 100 else None
    yield _called(gpurel.datasets.branching, case.n_cells, case.n_genes, values_per_cell=stored)
    modules = _called(gpurel.datasets.modules, min(case.n_cells, 20_000), 500)
    yield modules._replace(yardstick="one read of what it makes", measure=lambda: one_read(modules.call().X))
    for method in METHODS:
        if method != "destiny" or case.size <= MOST_DENSE:
            yield Operation(f'gene_relevance, "{method}"', partial(relevance, data.X, data.coords, method, neighbors))
    search = "scikit-learn's search", lambda: case.exact_search
    yield Operation('gene_relevance, "paper", no graph', partial(relevance, data.X, data.coords, "paper"), *search)
    counts = data.X.expm1().rint()
    yield Operation("gene_relevance, normalize", partial(relevance, counts, data.coords, normalize=True))
    del counts
    yield Operation("nearest_neighbors", partial(gpurel.nearest_neighbors, case.components, backend="cpu"), *search)

    result = gpurel.gene_relevance(data.X, data.coords, neighbors=neighbors, backend="cpu")
    yield Operation("Relevance.derivatives, 10 genes", partial(result.derivatives, slice(10)))
    yield Operation("Relevance.relevance_map", partial(result.relevance_map, data.drivers[:10]))
    yield Operation("Relevance.local_relevance", partial(result.local_relevance, data.branch == 0))
    yield Operation("Relevance.rank, 100", partial(result.rank, 100))


def _paths(case):
    data, path, paths = case.data, case.path, gpurel.path
    rank = partial(gpurel.path_ranking, data.X, data.coords, path, backend="cpu")
    yield Operation("path_ranking", rank)
    yield Operation("path_ranking, pseudotime", partial(gpurel.path_ranking, data.X, data.time, backend="cpu"))
    yield Operation("path_ranking, fft", partial(rank, "fft"))
    yield Operation("path_ranking, autocorrelation", partial(rank, "autocorrelation"))
    yield Operation("path_ranking, fft, width", partial(rank, "fft", width=0.5))
    yield _called(paths.compare_paths, data.X, data.time, condition=data.branch, groups=[0, 1], backend="cpu")
    ranking = rank()
    yield Operation("PathRanking.profiles, 10 genes", partial(ranking.profiles, slice(10)))
    yield Operation("PathRanking.trends", ranking.trends)

    saved, exported = paths.path_to_json(path), paths.to_slowmoman(path, data.coords)
    yield _called(paths.path_through, data.coords, data.branch, [0, 1, 2])
    yield _called(paths.path_to_json, path)
    yield _called(paths.parse_path, saved)
    yield _called(paths.load_path, case.path_file)
    yield _called(paths.to_slowmoman, path, data.coords)
    yield _called(paths.from_slowmoman, exported, data.coords)


def _annotated(case):
    adata = case.adata
    tl.gene_relevance(adata, cutoff=5, key_added="top5")
    # Among few genes, none would pass the allowance for an embedding that was made from them, so none had a module.
    yield _called(tl.gene_relevance, adata, independent=case.n_genes < 100)
    yield _called(tl.path_ranking, adata, case.path)
    yield _called(tl.compare_conditions, adata, "half")
    yield _called(get.relevance, adata, "branch")
    yield _called(get.condition_map, adata, 0)
    yield _called(get.markers, adata, "branch")
    yield _called(tl.gene_modules, adata, min_genes=2)
    yield _called(get.gene_modules, adata)
    yield _called(get.derivatives, adata, adata.var_names[case.data.drivers[0]])
    for function in (get.relevance_map, get.compare_conditions, get.overlap, get.path, get.path_cells):
        yield _called(function, adata)
    yield _called(get.path_profiles, adata)
    yield _called(get.path_curves, adata)
    yield _called(tl.compare_paths, adata, case.path, condition="half")
    yield _called(get.compare_paths, adata)


def _adjusted(case):
    for note, covariates in {", covariates": ["mito", "lane"], ", many donors": "donor"}.items():
        yield _called(tl.gene_relevance, case.experiment, covariates=covariates, note=note)
        yield _called(tl.path_ranking, case.experiment, case.path, covariates=covariates, note=note)
    tl.path_ranking(case.experiment, case.path, independent=True)
    yield _called(tl.gene_modules, case.experiment, "path", min_genes=2, note=", on a path")


def _samples(case):
    adata = case.experiment
    yield _called(tl.gene_relevance, adata, covariates="sample", note=", samples")
    for key, note in {"sample": ", samples", "donor": ", many paired donors"}.items():
        yield _called(tl.compare_conditions, adata, "treatment", sample_key=key, note=note)
        yield _called(tl.compare_paths, adata, case.path, condition="treatment", sample_key=key, note=note)
    compare = partial(_called, tl.compare_conditions, adata, "treatment", sample_key="sample")
    yield compare(covariates="patient", note=", paired samples")
    yield compare(groupby="branch", note=", samples by cell type")


def _sections(case):
    adata, options = case.experiment, {"basis": "spatial", "library_key": "section", "note": ", sections"}
    yield _called(tl.gene_relevance, adata, **options)
    yield _called(tl.path_ranking, adata, case.path, cells=adata.obs["section"] == "0", **options)
    yield _called(tl.compare_conditions, adata, "treatment", sample_key="sample", **options)


def _plots(case):
    yield _called(pl.distinct_colors, 20)
    plots = [pl.global_relevance, pl.relevance_map, pl.local_relevance, pl.differential_map, pl.overview, pl.regions]
    plots += [pl.compare_conditions, pl.overlap, pl.path, pl.path_profiles, pl.path_heatmap, pl.path_overview]
    plots += [pl.compare_paths, pl.markers, pl.gene_modules]
    for plot in plots:
        draw = partial(drawn, plot, case.adata, *["branch"] * (plot in (pl.regions, pl.markers)))
        yield Operation(f"pl.{plot.__name__}", draw, "scanpy's panels", lambda draw=draw: draw() * case.scanpy_panel)


def _tables(case):
    table = get.relevance(case.adata, "branch")
    yield _called(gpurel.tables.to_csv, table)._replace(yardstick="pandas", measure=partial(timed, table.to_csv))
    points = "\n".join(f"{x},{y}" for x, y in case.path).encode()
    yield Operation("tables.read_points", lambda: gpurel.tables.read_points(io.BytesIO(points)))
    if case.size <= MOST_IN_TABLES:
        yield _called(gpurel.tables.read_tables, *case.tables)._replace(
            yardstick="pandas", measure=lambda: case.read_csv
        )
        read = partial(gpurel.tables.read, *case.tables, verbose=False)
        yield Operation("tables.read", read, "pandas", lambda: case.read_csv)


def _explorer(case):
    """Requests differ from call to call where the session would remember the answer."""
    session, turns = Session(case.adata), count(1)
    path, names = case.path.tolist(), case.adata.var_names
    gene = names[case.data.drivers[0]]

    def send(kind, *buffers, of=session, **message):
        reply, _ = of.handle({"type": kind, **message}, buffers)
        assert "error" not in reply, reply

    def ask(kind, **state):
        send(kind, state=state)

    def moved(points):
        return (np.array(points) + next(turns) * 1e-3).tolist()

    def lasso():
        return moved([[-5, 0], [5, 0], [0, 12]])

    actions = {
        "open": partial(Session, case.adata),
        "describe": partial(send, "describe"),
        "rank": lambda: ask("rank", path=moved(path)),
        "rank, width": lambda: ask("rank", path=moved(path), width=0.5),
        "rank, under the pen": lambda: send("rank", state={"path": moved(path)}, is_drawing=True),
        "rank, search": partial(ask, "rank", path=path, query="branch0"),
        "relevance, the first": lambda: send("relevance", state={}, of=Session(case.adata)),
        "relevance, a lasso": lambda: ask("relevance", lasso=lasso()),
        "markers, a lasso": lambda: ask("markers", lasso=lasso()),
        "modules": partial(ask, "modules"),
        "colors, a class": partial(ask, "colors", column="branch"),
        "colors, a gene": lambda: ask("colors", color_by="gene", gene=names[next(turns) % case.n_genes]),
        "colors, the map": lambda: ask("colors", color_by="map", smoothing=next(turns) % 3),
        "arrows": partial(ask, "arrows", color_by="gene", gene=gene, arrows=True),
        "cell": partial(send, "cell", state={}, point=path[2], radius=0.1),
        "import": partial(send, "import", gpurel.path.path_to_json(path).encode(), state={}, name="line.json"),
        "code": partial(ask, "code", path=path),
        "export, a table": partial(send, "export", file="ranking.csv", state={"path": path}),
        "open_demo": lambda: send("open_demo", of=Session()),
    }
    yield from (Operation(f"explorer: {name}", call) for name, call in actions.items())
    figure = partial(send, "export", file="figure.png", state={"path": path, "plotted": [gene]})
    yield Operation("explorer: export, a figure", figure, "scanpy's panels", lambda: 2 * case.scanpy_panel)
    if case.size <= MOST_IN_TABLES:
        files = [file.read_bytes() for file in case.tables[::-1]]

        def upload():
            send("open_tables", *files, names=["embedding.csv", "features.csv"], of=Session())

        yield Operation("explorer: open_tables", upload, "pandas", lambda: case.read_csv)


def _commands(case):
    command, out = partial(python, "-m", "gpurel"), ("--out", case.folder / "out")
    calls = {
        "run": partial(command, "run", case.file, *out),
        "run --plots none": partial(command, "run", case.file, *out, "--plots", "none"),
        "path": partial(command, "path", case.file, *out, "--path", case.path_file),
        "compare": partial(command, "compare", case.file, *out, "--condition", "half"),
        "explore, until it serves": partial(_until_served, case.file),
    }
    for name, call in calls.items():
        yield Operation(f"gpurel {name}", call, "`read_h5ad` in a new process", lambda: case.read_h5ad, False)


def _until_served(file):
    command = [sys.executable, "-u", "-m", "gpurel", "explore", file, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=SETTINGS.environment) as server:
        next(line for line in server.stdout if "http://" in line)
        server.terminate()


GROUPS = {
    group.__name__.lstrip("_"): group
    for group in (_arrays, _paths, _annotated, _adjusted, _samples, _sections, _plots, _tables, _explorer, _commands)
}
