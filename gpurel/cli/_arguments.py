"""The commands and their options. Values are checked by the library, which knows the near matches."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import __version__


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="gpurel", description="Which genes drive an embedding, where, and along which path.")
    parser.add_argument("--version", action="version", version=f"gpurel {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        added.add_argument("--debug", action="store_true", help="show the traceback of an error")
        return added

    demo = command("demo", "find the genes that drive the UMAP of 700 blood cells")
    _add_output(demo, Path("gpurel-demo"))
    _add_backend(demo)

    run = command("run", "find the genes that drive an embedding, its islands' markers and gene modules")
    _add_input(run)
    _add_output(run, None)
    _add_relevance(run)
    _add_adjusting(run)

    path = command("path", "rank genes along a path or a pseudotime, or compare two")
    _add_input(path)
    _add_output(path, None)
    _add_path(path)
    _add_adjusting(path)

    compare = command("compare", "test which genes differ between conditions, and where")
    _add_input(compare)
    _add_output(compare, None)
    _add_conditions(compare)
    _add_adjusting(compare, independent=False)

    explore = command("explore", "draw paths and lasso regions in the browser")
    _add_input(explore, optional=True)
    _add_adjusting(explore)
    explore.add_argument(
        "--port", type=int, default=0, help="on this machine's loopback address (default: any free one)"
    )
    explore.add_argument("--no-browser", action="store_true", help="only print the address")

    command("info", "say which backend would run, on what, and why")
    return parser


def _add_input(parser: ArgumentParser, optional: bool = False) -> None:
    formats = ".h5ad, .zarr, .h5mu, .loom, Cell Ranger's .h5 or folder, or a table of features (text, .xlsx, .parquet)"
    parser.add_argument("file", metavar="FILE", type=Path, nargs="?" if optional else None, help=formats)
    add = parser.add_argument_group("input").add_argument
    add("--embedding", metavar="TABLE", type=Path, help="the cells' coordinates, such as projection.csv")
    add("--basis", help="the embedding in obsm (default: umap, or else the likeliest, such as tsne or spatial)")
    add("--modality", metavar="NAME", help="of a MuData or of Cell Ranger's matrix (default: gene expression)")
    add("--dims", metavar="N", type=int, nargs="+", help="how many dimensions (default: 2), or their columns from 0")
    add("--layer", help="read this layer instead of X")
    add("--use-raw", action=BooleanOptionalAction, help="read .raw (default: if there is one and no layer is named)")
    add(
        "--normalize",
        action=BooleanOptionalAction,
        default="auto",
        help="scale each cell to the median total, then take log1p (default: if the values have no logarithm yet)",
    )
    add(
        "--normalize-to",
        metavar="TOTAL",
        dest="normalize",
        type=float,
        default=SUPPRESS,
        help="the same to this total, which saves a pass",
    )
    add("--mask-var", metavar="COLUMN", help="analyse only the genes marked in this column of var")
    add("--gene-symbols", metavar="COLUMN", help="name the genes by this column of var")
    _add_backend(parser)


def _add_backend(parser: ArgumentParser) -> None:
    parser.add_argument("--backend", default="auto", help="auto (the default: a GPU if there is one), cpu or gpu")


def _add_output(parser: ArgumentParser, folder: Path | None) -> None:
    add = parser.add_argument_group("output").add_argument
    hint = "" if folder is None else f" (default: {folder})"
    add(
        "--out", metavar="DIR", type=Path, default=folder, required=folder is None, help=f"the folder to write to{hint}"
    )
    add("--plots", choices=("png", "pdf", "svg", "none"), default="png", help="their format (default: png)")


def _add_relevance(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("gene relevance").add_argument
    add("--method", default="regression", help="regression (the default), paper or destiny")
    add("--cutoff", type=int, help="how many genes count as relevant in a cell (default: 10, or half of fewer than 20)")
    add("--n-tiles", type=int, default=1024, help="into which the embedding is divided (default: 1024)")
    add("--neighbors-key", metavar="KEY", help="the graph, as scanpy names it")
    add(
        "--groupby",
        metavar="COLUMN",
        help="also find the markers and the relevance of each group in this column of obs",
    )
    add("--smoothing", type=int, help="majority votes on the map (default: 0 for the regression, else 2)")
    add("--memory-limit", metavar="SIZE", help="such as 8GB (default: what is free)")


def _add_path(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("path")
    given = group.add_mutually_exclusive_group(required=True).add_argument
    given("--path", help="a pseudotime in obs, a saved path, a table of points, or SlowMoMan's export")
    given("--through", metavar="CLUSTER", nargs="+", help="the clusters to pass through, with --groupby")
    add = group.add_argument
    add("--groupby", metavar="COLUMN", help="the column of obs that holds the clusters")
    add(
        "--cells",
        metavar=("COLUMN", "LABEL"),
        nargs="+",
        help="only the cells with these labels in a column of obs, or those that a boolean column marks",
    )
    add("--score", help="trend (the default), fft or autocorrelation")
    add("--n-points", type=int, help="along the path (default: 512)")
    add("--lag", type=int, help="of the autocorrelation (default: 22)")
    add("--width", type=float, help="use the cells within this distance of the path (a trend chooses its own)")

    group = parser.add_argument_group("comparing two paths, in place of ranking along one")
    second = group.add_mutually_exclusive_group().add_argument
    second("--other", metavar="PATH", nargs="+", help="a second branch, in the same form as --path or --through")
    second("--condition", metavar="COLUMN", help="the column of obs with the conditions to compare along the path")
    add = group.add_argument
    add("--groups", metavar="NAME", nargs=2, help="the two conditions, the reference first; or names for the branches")
    _add_samples(add)


def _add_conditions(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("conditions").add_argument
    add("--condition", metavar="COLUMN", required=True, help="the column of obs that holds them")
    add("--reference", metavar="NAME", help="the one that each other is compared with (default: the first)")
    add("--groups", metavar="NAME", nargs="+", help="those to compare (default: all)")
    add("--groupby", metavar="COLUMN", help="compare within these cell types or layers, not regions of the embedding")
    _add_samples(add)


def _add_samples(add: Callable[..., Any]) -> None:
    meaning = "the column of obs with the replicates, or none to test on cells (default: found by its usual names)"
    add("--sample-key", metavar="COLUMN", type=_column_or_none, default="auto", help=meaning)


def _add_adjusting(parser: ArgumentParser, independent: bool = True) -> None:
    add = parser.add_argument_group("adjusting").add_argument
    add("--covariates", metavar="COLUMN", nargs="+", help="columns of obs to adjust for, such as donor or S_score")
    add(
        "--library-key",
        metavar="COLUMN",
        type=_column_or_none,
        default="auto",
        help="the column of obs with the tissue sections, or none for one frame (default: found by its usual names)",
    )
    add(
        "--depth",
        action=BooleanOptionalAction,
        default="auto",
        help="adjust for the number of genes that a cell detects (default: if the values come from counts)",
    )
    if independent:
        add(
            "--independent",
            action=BooleanOptionalAction,
            help="the coordinates were not made from these genes, which sharpens the test (default: in tissue)",
        )


def _column_or_none(name: str) -> str | None:
    return None if name.lower() == "none" else name
