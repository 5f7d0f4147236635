"""Time all that a user can call, on the CPU backend: python -m benchmarks.sweep [PART ...]

Each time stands beside that of a peer, or of one read of the same X (`X.T @ ones`). The worst ratios come last.
All of it takes about half an hour and 16 GB. The options choose less, and suit a busy machine.
"""

import argparse
import logging
import sys
import warnings
from functools import cache, partial
from itertools import product
from tempfile import TemporaryDirectory

import anndata
import dask.array
import numpy as np
from matplotlib import pyplot
from sklearn.neighbors import NearestNeighbors

import gpurel
from benchmarks.common import describe_cpu, peak_megabytes, print_table, seconds
from benchmarks.sweep.case import MOST_DENSE, Case, python
from benchmarks.sweep.operations import GROUPS, operations, relevance
from benchmarks.sweep.timing import SETTINGS, timed, use_processor_time
from gpurel._relevance import METHODS

CELLS, GENES = (300, 30_000, 1_000_000), (13, 2000, 30_000)
NOTICED = 0.1
"""Seconds. Nobody waits for what is quicker, whatever its ratio."""
SHAPES = [(300, 2000), (30_000, 13), (30_000, 30_000), (1_000_000, 2000)]
GROWTH_SHAPES = [*product((1000, 10_000, 100_000, 1_000_000), [2000]), *product((1000, 10_000), [20_000])]
waits = []


def beside(time, reference, *what):
    """A table's entry, noted for the list of the worst."""
    if time > NOTICED:
        waits.append((time / reference, time, ", ".join(map(str, what))))
    return f"{time * 1e3:,.0f} ms, {time / reference:,.{int(time < 10 * reference)}f}×"


def containers():
    forms = {
        "CSR": lambda case: case.data.X,
        "CSC": lambda case: case.data.X.tocsc(),
        "Dense": lambda case: case.data.X.toarray() if case.size <= MOST_DENSE else None,
        "On disk": lambda case: anndata.read_h5ad(case.file, backed="r").X,
        "Dask": lambda case: dask.array.from_array(case.data.X, chunks=(100_000, -1), asarray=False, name=False),
    }

    def entry(case, name):
        if (X := forms[name](case)) is None:
            return "–"
        read = timed(partial(X.T.dot, np.ones(len(X), X.dtype))) if name == "Dense" else case.read
        return beside(timed(partial(relevance, X, case.data.coords)), read, "the default", name, case)

    cases = (Case(*shape) for shape in product(CELLS, GENES))
    print_table(("The default, in reads", *forms), ((case, *(entry(case, name) for name in forms)) for case in cases))


def parameters():
    case, methods = Case(30_000, 2000), METHODS
    wide = np.c_[case.data.coords, case.components[:, 2:10]]

    def row(n_dims, k):
        inputs, neighbors, name = (case.data.X, wide[:, :n_dims]), case.neighbors(k), f"{n_dims} dimensions, k = {k}"
        times = {method: timed(partial(relevance, *inputs, method, neighbors)) for method in methods}
        return name, *(beside(time, case.read, method, name) for method, time in times.items())

    print_table((f"{case}, in reads", *methods), (row(*each) for each in [(2, 5), (2, 20), (2, 100), (10, 20)]))


def functions(shapes, only, groups):
    yardsticks = {}

    def column(case):
        for each in operations(case, only, groups):
            time, yardsticks[each.name] = timed(each.call), each.yardstick
            entry = beside(time, each.measure() if each.measure else case.read, each.name, case)
            print(f"{case}: {each.name}: {entry}", file=sys.stderr)
            yield each.name, entry

    columns = {str(case): dict(column(case)) for case in (Case(*shape) for shape in shapes or SHAPES)}
    rows = ((name, kind, *(each.get(name, "–") for each in columns.values())) for name, kind in yardsticks.items())
    print_table(("CSR", "Beside", *columns), rows)


def growth(shapes, only, groups):
    """Steps lead from each shape to those ten times its size. Ten times the genes store ten times the values."""
    shapes, over = shapes or GROWTH_SHAPES, []

    def case_of(n_cells, n_genes, group=None):
        more = {f"n_{group}": 10 * getattr(Case, f"n_{group}")} if group else {}
        return Case(n_cells, n_genes, 150 * n_genes / 2000, **more)

    @cache
    def costs(n_cells, n_genes, group=None):
        case, found = case_of(n_cells, n_genes, group), {}
        for each in operations(case, only, [group] if group else groups):
            time = timed(each.call)
            print(f"{case}: {each.name}: {time * 1e3:,.1f} ms", file=sys.stderr)
            memory = peak_megabytes(each.call) if each.in_process and SETTINGS.memory else np.nan
            found[each.name] = np.array([time, memory])
        return found

    def entry(name, step):
        if name not in costs(*step[1]):
            return "–"
        before, after = (costs(*shape)[name] for shape in step)
        for unit, goal, small, large in zip(("s", "MB"), (12, 11), before, after, strict=True):
            if large > goal * small:
                over.append((name, title(step), f"{small:.3g} to {large:.3g} {unit}", f"{large / small:.1f}×"))
        return ", ".join(f"{ratio:.1f}×" for ratio in after / before if np.isfinite(ratio))

    def title(step):
        return " to ".join(str(case_of(*shape)) for shape in step)

    steps = [((n, m), large) for n, m in shapes for large in [(10 * n, m), (n, 10 * m)] if large in shapes]
    crowded = max((shape for shape in shapes if shape[0] <= 100_000), default=shapes[0])
    steps += [(crowded, (*crowded, group)) for group in ("samples", "sections") if group in groups]
    rows = [(name, *(entry(name, step) for step in steps)) for name in costs(*shapes[0])]
    print_table(("Time, memory", *map(title, steps)), rows)
    print_table(("Over 12× the time or 11× the memory", "Step", "Sizes", "Ratio"), over)


def neighbors():
    """Recall is that of 1,000 cells."""
    from pynndescent import NNDescent

    def descent(points):
        return NNDescent(points, n_neighbors=30, random_state=0).neighbor_graph[0][:, 1:21]

    def row(n_cells):
        case, found = Case(n_cells, 2000), []
        points = case.components
        true = NearestNeighbors(n_neighbors=21).fit(points).kneighbors(points[:1000], return_distance=False)[:, 1:]

        def entry(search):
            time = timed(lambda: found.append(search(points)[:1000].copy()))
            return f"{time:.2f} s, {(found[-1][:, :, None] == true[:, None]).any(axis=2).mean():.3f}"

        ours = partial(gpurel.nearest_neighbors, backend="cpu")
        exact = entry(partial(ours, exact=True)) if n_cells <= 100_000 else "–"
        return f"{n_cells:,}", exact, f"{case.exact_search:,.2f} s", entry(partial(ours, exact=False)), entry(descent)

    header = "Cells × 50, k = 20: time, recall", "Exact", "scikit-learn", "Approximate", "pynndescent"
    print_table(header, map(row, (3000, 10_000, 100_000, 1_000_000)))


def starting():
    def fresh(*arguments, repeats=5, **environment):
        return seconds(partial(python, *arguments, **environment), repeats, warm=not environment)

    first_call = (
        "import gpurel; d = gpurel.datasets.branching(3000, 2000); gpurel.gene_relevance(d.X, d.coords, backend='cpu')"
    )
    with TemporaryDirectory() as folder:
        times = {
            "import scipy.sparse": fresh("-c", "import scipy.sparse"),
            "import anndata": fresh("-c", "import anndata"),
            "import gpurel": fresh("-c", "import gpurel"),
            "gpurel --help": fresh("-m", "gpurel", "--help"),
            "gpurel info": fresh("-m", "gpurel", "info"),
            "gpurel demo": fresh("-m", "gpurel", "demo", "--out", folder, repeats=1),
            "a first call on 3,000 cells, compiling": fresh("-c", first_call, repeats=1, NUMBA_CACHE_DIR=folder),
            "the same, compiled before": fresh("-c", first_call, repeats=1),
        }
    print_table(("In a new process", "Seconds"), ((name, f"{time:.2f}") for name, time in times.items()))


def shape(text):
    n_cells, n_genes = map(int, text.split("x"))
    return n_cells, n_genes


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="containers, parameters, functions, growth, neighbors or starting")
    parser.add_argument("--processor-time", action="store_true", help="of one thread, in place of the time that passes")
    parser.add_argument("--repeats", type=int, default=SETTINGS.repeats, help="the most runs of each operation")
    chosen = parser.add_argument_group("for functions and growth")
    chosen.add_argument("--shapes", nargs="+", type=shape, metavar="CELLSxGENES")
    chosen.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    chosen.add_argument("--only", default="", metavar="PATTERN", help="a regular expression for the operations' names")
    chosen.add_argument("--no-memory", action="store_true", help="tracing it takes one more run, and a slow one")
    return parser.parse_args()


if __name__ == "__main__":
    given = parse_arguments()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    pyplot.switch_backend("agg")
    SETTINGS.repeats, SETTINGS.memory = given.repeats, not given.no_memory
    if given.processor_time:
        use_processor_time()
    parts = {part.__name__: part for part in (containers, parameters, functions, growth, neighbors, starting)}
    print(describe_cpu())
    for name in given.parts or parts:
        choice = (given.shapes, given.only, given.groups) if name in ("functions", "growth") else ()
        parts[name](*choice)
    worst = ((what, f"{time:.2f} s", f"{ratio:,.0f}×") for ratio, time, what in sorted(waits, reverse=True)[:15])
    print_table((f"The worst ratios above {NOTICED} s", "Time", "Ratio"), worst)
