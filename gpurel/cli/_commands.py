"""The commands that read data. Each calls the library, and hands the result to the module that writes it."""

from argparse import Namespace
from contextlib import nullcontext
from shlex import quote

from anndata import AnnData

from .. import _anndata, tl
from .._anndata import embedding_keys
from .._checks import check_count
from .._io.spelling import SYMBOLS
from ..path import load_path
from ._conditions import write_conditions
from ._inputs import choose_basis, chosen_cells, loading_code, matrix_options, opened, pick
from ._outputs import writing
from ._path import write_path, write_path_comparison
from ._relevance import RELEVANCE_FILES, write_relevance

_ADJUSTING = ("covariates", "library_key", "depth")


def demo(arguments: Namespace) -> None:
    with writing(arguments, "The genes that drive a UMAP of blood cells", RELEVANCE_FILES) as folder:
        from scanpy.datasets import pbmc68k_reduced

        adata = pbmc68k_reduced()
        # Some kinds of T cell have only a handful of members.
        adata.obs["cell type"] = adata.obs["bulk_labels"].str.replace(r"^(CD[48]\+).*", r"\1 T", regex=True)
        arguments.log.note("Blood cells of Zheng et al. (2017), as scanpy ships them, on their UMAP.")
        tl.gene_relevance(adata, backend=arguments.backend)
        write_relevance(adata, folder, "cell type", backend=arguments.backend)


def run(arguments: Namespace) -> None:
    check_count("--smoothing", arguments.smoothing or 0, 0)
    title, inputs = (
        f"The genes that drive the embedding of {arguments.file.name}",
        (arguments.file, arguments.embedding),
    )
    with writing(arguments, title, RELEVANCE_FILES, inputs) as folder, opened(arguments) as adata:
        _check_before_work(adata, arguments)
        options = pick(arguments, "method", "cutoff", "n_tiles", "neighbors_key", "memory_limit")
        options |= pick(arguments, *_ADJUSTING, "independent") | matrix_options(arguments)
        tl.gene_relevance(adata, choose_basis(adata, arguments), **options)
        write_relevance(
            adata,
            folder,
            **pick(arguments, "groupby", "smoothing", "gene_symbols", "backend", "mask_var", "memory_limit"),
        )


def path(arguments: Namespace) -> None:
    compares = _check_path_options(arguments)
    title = f"{'Two paths compared' if compares else 'The genes that follow a path'} in {arguments.file.name}"
    stems = ["path_comparison"] if compares else ["path", "path_cells", "path_modules"]
    inputs = arguments.file, arguments.embedding, arguments.path, *(arguments.other or ())
    with writing(arguments, title, stems, inputs) as folder, opened(arguments) as adata:
        _check_before_work(adata, arguments)
        given = arguments.through or arguments.path
        options = pick(arguments, "width", *_ADJUSTING, "independent") | matrix_options(arguments)
        options |= {"basis": _basis_of_path(adata, arguments), "cells": chosen_cells(adata, arguments.cells)}
        options["groupby"] = arguments.groupby if arguments.through else None
        if compares:
            other = arguments.other[0] if arguments.other and arguments.path else arguments.other
            tl.compare_paths(adata, given, other, **pick(arguments, "condition", "groups", "sample_key"), **options)
            write_path_comparison(adata, folder, arguments.gene_symbols)
        else:
            tl.path_ranking(adata, given, **pick(arguments, "score", "n_points", "lag"), **options)
            write_path(adata, folder, **pick(arguments, "groupby", "gene_symbols", "backend"))


def compare(arguments: Namespace) -> None:
    title, inputs = f"Conditions compared in {arguments.file.name}", (arguments.file, arguments.embedding)
    with writing(arguments, title, ["conditions"], inputs) as folder, opened(arguments) as adata:
        _check_before_work(adata, arguments)
        options = pick(arguments, "condition", "reference", "groups", "groupby", "sample_key", *_ADJUSTING)
        tl.compare_conditions(adata, basis=choose_basis(adata, arguments), **matrix_options(arguments), **options)
        write_conditions(adata, folder, **pick(arguments, "groupby", "gene_symbols", "covariates", "depth"))


def explore(arguments: Namespace) -> None:
    from ..explorer import serve

    if arguments.file is None:
        of_file = ("embedding", "modality", "basis", "dims", "layer", "use_raw", "mask_var", "gene_symbols")
        if given := [name for name in (*of_file, "covariates") if getattr(arguments, name) is not None]:
            option = given[0].replace("_", "-")
            raise ValueError(f"--{option} needs a FILE. Name one, or leave the option out to open tables in the page.")
    with nullcontext() if arguments.file is None else opened(arguments) as adata:
        options = {"port": arguments.port, "open_browser": not arguments.no_browser, "backend": arguments.backend}
        options |= pick(arguments, *_ADJUSTING, "independent")
        if adata is not None:
            _check_before_work(adata, arguments)
            options |= matrix_options(arguments)
            options |= {
                "basis": choose_basis(adata, arguments) if arguments.embedding else arguments.basis,
                "gene_symbols": arguments.gene_symbols,
                "name": arguments.file.name,
                "loading": loading_code(arguments),
            }
        serve(adata, **options)


def _check_before_work(adata: AnnData, arguments: Namespace) -> None:
    """Try the names that only the output needs, and point to better ones."""
    expression = _anndata.find_expression(adata, layer=arguments.layer, use_raw=arguments.use_raw)
    names = expression.names(arguments.gene_symbols)
    symbols = [name for name in map(str, adata.var.columns) if SYMBOLS.fullmatch(name)]
    if symbols and not arguments.gene_symbols and names.astype(str).str.fullmatch(r"ENS\w+[.\d]*|\d+").mean() > 0.5:
        arguments.log.note(f"The genes are named by ids. For their symbols, add --gene-symbols {quote(symbols[0])}.")
    if getattr(arguments, "groupby", None):
        _anndata.find_groups(adata, arguments.groupby)


def _check_path_options(arguments: Namespace) -> bool:
    """Returns whether they ask for a comparison."""
    if arguments.through and not arguments.groupby:
        raise ValueError("--through needs --groupby, the column of obs that holds those clusters.")
    if arguments.path and len(arguments.other or ()) > 1:
        raise ValueError("With --path, --other is one path too. For two series of clusters, use --through.")
    if compares := bool(arguments.other or arguments.condition):
        if arguments.score not in (None, "trend") or arguments.n_points is not None or arguments.lag is not None:
            raise ValueError("A comparison is always of trends. Leave out --score, --n-points and --lag.")
    elif arguments.groups or arguments.sample_key != "auto":
        raise ValueError("--groups and --sample-key belong to a comparison. Add --condition or --other.")
    return compares


def _basis_of_path(adata: AnnData, arguments: Namespace) -> str | None:
    """A pseudotime needs an embedding only to be drawn in."""
    if arguments.path in adata.obs.columns:
        return choose_basis(adata, arguments) if arguments.basis or embedding_keys(adata)[0] else None
    is_saved = bool(arguments.path) and arguments.path.strip().lower().endswith((".json", "}"))
    return choose_basis(adata, arguments, load_path(arguments.path).basis if is_saved else None)
