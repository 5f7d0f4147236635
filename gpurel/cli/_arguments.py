"""The commands and their options. Values are checked by the library, which knows the near matches."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from pathlib import Path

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

    run = command("run", "rank genes by their relevance to an embedding; write relevance.csv and plots")
    _add_input(run)
    _add_output(run, None)
    _add_relevance(run)

    path = command("path", "rank genes along a path; write path.csv and plots")
    _add_input(path)
    _add_output(path, None)
    _add_path(path)

    explore = command("explore", "draw paths and lasso regions in the browser")
    _add_input(explore, optional=True)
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
    add("--groupby", metavar="COLUMN", help="also write the relevance in each group of this column of obs")
    add("--smoothing", type=int, help="majority votes on the map (default: 0 for the regression, else 2)")
    add("--memory-limit", metavar="SIZE", help="such as 8GB (default: what is free)")


def _add_path(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("path")
    given = group.add_mutually_exclusive_group(required=True).add_argument
    given("--path", help="a saved path, a table of points, or SlowMoMan's export as a file or a string")
    given("--through", metavar="CLUSTER", nargs="+", help="the clusters to pass through, with --groupby")
    add = group.add_argument
    add("--groupby", metavar="COLUMN", help="the column of obs that holds the clusters")
    add("--score", help="trend (the default), fft or autocorrelation")
    add("--n-points", type=int, help="along the path (default: 512)")
    add("--lag", type=int, help="of the autocorrelation (default: 22)")
    add("--width", type=float, help="use the cells within this distance of the path (a trend chooses its own)")
