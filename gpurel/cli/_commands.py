"""The commands that read data."""

from argparse import Namespace
from contextlib import nullcontext
from typing import Any

import pandas as pd
from anndata import AnnData

from .. import _anndata, get, tl
from .._checks import check_count
from ..path import load_path
from ._inputs import choose_basis, loading_code, matrix_options, opened
from ._outputs import Folder, say, show, writing

_RELEVANCE_FILES = ("relevance", "markers", "islands", "regions", "global_relevance", "relevance_map", "overview")
_MOST_HEAT_MAP_GROUPS, _MOST_HEAT_MAP_GENES = 150, 60
_MOST_LEGEND_ENTRIES = 40
_N_SHOWN_MARKERS, _N_SAVED_MARKERS = 6, 200


def demo(arguments: Namespace) -> None:
    with writing(arguments.out, arguments.plots, _RELEVANCE_FILES) as folder:
        from scanpy.datasets import pbmc68k_reduced

        adata = pbmc68k_reduced()
        # Some kinds of T cell have only a handful of members.
        adata.obs["cell type"] = adata.obs["bulk_labels"].str.replace(r"^(CD[48]\+).*", r"\1 T", regex=True)
        tl.gene_relevance(adata, backend=arguments.backend)
        say("Blood cells of Zheng et al. (2017), as scanpy ships them, on their UMAP.")
        _report_relevance(adata, folder, "cell type", None, None, arguments.backend)


def run(arguments: Namespace) -> None:
    check_count("--smoothing", arguments.smoothing or 0, 0)
    output = writing(arguments.out, arguments.plots, _RELEVANCE_FILES, (arguments.file, arguments.embedding))
    with output as folder, opened(arguments) as adata:
        _check_before_work(adata, arguments)
        options = {
            name: getattr(arguments, name) for name in ("method", "cutoff", "n_tiles", "neighbors_key", "memory_limit")
        }
        tl.gene_relevance(adata, choose_basis(adata, arguments), **matrix_options(arguments), **options)
        _report_relevance(
            adata, folder, arguments.groupby, arguments.smoothing, arguments.gene_symbols, arguments.backend
        )


def path(arguments: Namespace) -> None:
    if arguments.through and not arguments.groupby:
        raise ValueError("--through needs --groupby, the column of obs that holds those clusters.")
    inputs = arguments.file, arguments.embedding, arguments.path
    output = writing(arguments.out, arguments.plots, ("path", "path_cells"), inputs)
    with output as folder, opened(arguments) as adata:
        _check_before_work(adata, arguments)
        options = {name: getattr(arguments, name) for name in ("score", "n_points", "lag", "width")}
        options["groupby"] = arguments.groupby if arguments.through else None
        given = arguments.through or arguments.path
        is_saved = bool(arguments.path) and arguments.path.strip().lower().endswith((".json", "}"))
        basis = choose_basis(adata, arguments, load_path(given).basis if is_saved else None)
        tl.path_ranking(adata, given, basis, **matrix_options(arguments), **options)

        table, cells = get.path(adata, gene_symbols=arguments.gene_symbols), get.path_cells(adata)
        show(f"The genes that follow the path most closely, of {len(table):,} in {len(cells):,} cells:", table)
        folder.table("path.csv", table)
        folder.table("path_cells.csv", cells)
        looks = {"color": arguments.groupby, "gene_symbols": arguments.gene_symbols, "backend": arguments.backend}
        if table["score"].any():
            folder.plot("path", "path_overview", adata, **looks)


def explore(arguments: Namespace) -> None:
    from ..explorer import serve

    if arguments.file is None:
        of_file = ("embedding", "modality", "basis", "dims", "layer", "use_raw", "mask_var", "gene_symbols")
        if given := [name for name in of_file if getattr(arguments, name) is not None]:
            option = given[0].replace("_", "-")
            raise ValueError(f"--{option} needs a FILE. Name one, or leave the option out to open tables in the page.")
    with nullcontext() if arguments.file is None else opened(arguments) as adata:
        options = {"port": arguments.port, "open_browser": not arguments.no_browser, "backend": arguments.backend}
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
    """Try the names that only the output needs."""
    expression = _anndata.find_expression(adata, layer=arguments.layer, use_raw=arguments.use_raw)
    expression.names(arguments.gene_symbols)
    if getattr(arguments, "groupby", None):
        _anndata.find_groups(adata, arguments.groupby)


def _report_relevance(
    adata: AnnData, folder: Folder, groupby: str | None, smoothing: int | None, gene_symbols: str | None, backend: str
) -> None:
    table = get.relevance(adata, gene_symbols=gene_symbols)
    show(f"The most relevant of {len(table):,} genes in {adata.n_obs:,} cells:", table)
    folder.table("relevance.csv", table)
    if groupby:
        regions = get.relevance(adata, groupby, gene_symbols=gene_symbols)
        folder.table("regions.csv", regions)
    has_islands = _report_islands(adata, folder, gene_symbols)
    mapping = {"smoothing": smoothing, "gene_symbols": gene_symbols, "backend": backend}
    color = groupby if groupby and adata.obs[groupby].nunique() <= _MOST_LEGEND_ENTRIES else None
    if has_islands or table["relevance"].any():
        folder.plot("overview", "overview", adata, color=color, **mapping)
    if not table["relevance"].any():
        say(f"\nNo gene is relevant anywhere, so there is nothing {'else ' * has_islands}to plot.")
        return
    folder.plot("global_relevance", "global_relevance", adata, gene_symbols=gene_symbols)
    folder.plot("relevance_map", "relevance_map", adata, **mapping)
    if groupby:
        folder.plot("regions", "regions", adata, groupby, gene_symbols=gene_symbols, **_to_fit(adata, groupby, regions))


def _report_islands(adata: AnnData, folder: Folder, gene_symbols: str | None) -> bool:
    """Returns whether there are several."""
    stored = _anndata.load_relevance(adata, gene_symbols=gene_symbols)
    if not stored.has_islands:
        return False
    found = _anndata.island_markers(stored)
    names = [", ".join(found.genes[genes]) for genes in found.leading(_N_SHOWN_MARKERS)]
    summary = pd.DataFrame({"island": found.groups, "n_cells": found.n_cells, "markers": names})
    show(f"\nRelevance tells what changes within an island. What sets the {len(summary)} islands apart:", summary)
    folder.table("markers.csv", get.markers(adata, n_genes=_N_SAVED_MARKERS, gene_symbols=gene_symbols))
    folder.table("islands.csv", pd.DataFrame({"cell": adata.obs_names, "island": adata.obs["relevance_island"].array}))
    return True


def _to_fit(adata: AnnData, groupby: str, regions: pd.DataFrame) -> dict[str, Any]:
    """For a heat map of many groups: the largest of them, and their leading genes in the groups' order."""
    sizes = adata.obs[groupby].value_counts()
    groups = sizes.index[sizes > 0][:_MOST_HEAT_MAP_GROUPS]
    if 3 * len(groups) <= _MOST_HEAT_MAP_GENES:  # Each group adds three genes by default.
        return {}
    # A name that several genes share cannot be asked for.
    rows = regions[regions["group"].isin(groups) & (regions["relevance"] > 0)]
    rows = rows[~rows["gene"].isin(regions["gene"][regions.duplicated(["group", "gene"])])]
    places = rows.groupby("group", observed=True).cumcount()
    chosen = rows["gene"][places.sort_values(kind="stable").index].unique()[:_MOST_HEAT_MAP_GENES]
    genes = rows.sort_values("relevance", ascending=False).drop_duplicates("gene").sort_index()["gene"]
    say(f"The heat map shows {len(chosen)} leading genes in {len(groups)} groups. regions.csv has all.")
    return {"genes": genes[genes.isin(chosen)].tolist(), "cells": adata.obs[groupby].isin(groups).to_numpy()}
