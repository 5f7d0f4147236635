"""What the page is told of a view: the cells, the rows of the tables, the curves and a cell's facts."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .. import _anndata
from .._arrays import to_host
from .._path import SCORES, TrendRanking, path_to_json
from ._layout import Layout
from ._notes import in_page_words
from ._relevance import Relevance
from ._state import State
from ._view import EMPTY_SELECTION, View

Reply: TypeAlias = dict[str, Any]

_CLEAR_FDR = 0.05
_SETTINGS = {
    "method": "method {}",
    "cutoff": "cutoff {}",
    "n_tiles": "{} tiles",
    "layer": "layer {}",
    "use_raw": "from .raw",
    "normalize": "normalised",
    "covariates": "adjusted for {}",
    "library_key": "sections in {}",
}


def describe_cells(view: View) -> Reply:
    data, embedding, layout = view.data, view.embedding, view.layout
    return {
        "state": view.state.model_dump(),
        "name": view.source.name,
        "n_cells": data.adata.n_obs,
        "n_genes": len(data.genes),
        "columns": data.columns,
        "islands_column": embedding.islands_column,
        "pseudotimes": data.pseudotimes,
        "sections": [] if embedding.sections is None else list(map(str, embedding.sections.categories)),
        "laid_out": _laid_out(layout),
        "scores": list(SCORES),
        "bases": [{"key": key, "name": key.removeprefix("X_"), "dims": dims} for key, dims in data.bases.items()],
        "y_down": layout.plane.y_down,
        "centre": layout.centre.tolist(),
        "unit": layout.unit,
        "extent": layout.extent.tolist(),
        "checksum": layout.checksum,
        # The page fills in the points and the settings, so that it can save a path once Python has stopped.
        "path_file": json.loads(_path_file(view)),
        "positions": layout.to_positions(layout.plane.xy),
    }


def _path_file(view: View) -> str:
    """A saved path for the embedding and the section in view, with stand-ins for its points."""
    embedding, in_section = view.embedding, view.layout.cells
    coords, section = embedding.found.coords, None
    if in_section is not None and embedding.sections is not None:
        coords, section = coords[in_section.indices], embedding.sections[in_section.indices[0]]
    place: dict[str, Any] = {"coords": coords, "section": section, "library_key": embedding.section_column}
    return path_to_json([[0, 0], [1, 1]], embedding.basis, embedding.dims, **place)


def _laid_out(layout: Layout) -> list[Reply]:
    """Of sections that lie side by side: where each one's name stands, and the middle and the width of its room."""
    if (grid := layout.plane.grid) is None:
        return []
    below = [0, (0.4 if layout.plane.y_down else -0.4) * grid.size[1]]
    return [
        {"name": name, "top": top.tolist(), "middle": (top + below).tolist(), "width": grid.size[0]}
        for name, top in zip(grid.names, grid.name_places, strict=True)
    ]


def describe_cell(view: View, cell: int) -> Reply:
    """A cell's name, with its description, its entry in the state's column and its value of the gene shown."""
    state, data = view.state, view.data
    columns = dict.fromkeys([state.column, "desc" if "desc" in data.columns else None])
    entries = [(name, view.embedding.column(name).iloc[cell]) for name in columns if name is not None]
    if state.color_by == "gene" and state.gene is not None:
        entries.append((state.gene, data.values(state.gene)[cell]))
    facts = [(label, _fact(entry)) for label, entry in entries if _fact(entry) != ""]
    return {"index": cell, "name": str(data.adata.obs_names[cell]), "facts": facts}


def list_ranking(view: View) -> Reply:
    """With no ranking, genes can still be looked up."""
    ranking, genes = view.ranking, view.data.genes
    if ranking is None:
        table = _rows(view.state, genes, 0, lambda places: pd.DataFrame(index=places))
        return {**table, "problem": view.path_problem}
    order, profiles = to_host(ranking.order), view.profiles()
    n_varying = int(to_host(ranking.varies).sum())
    curves = [
        {"gene": gene, "color": color, "range": [float(values.min()), float(values.max())]}
        for gene, color, values in zip(profiles.genes, profiles.colors, profiles.values, strict=True)
    ]
    reply = {
        **_rows(view.state, genes[order], n_varying, lambda places: view.ranking_table(order[places])),
        "best": float(to_host(ranking.scores)[order[0]]),
        "problem": view.path_problem,
        "is_rough": view.is_rough,
        "n_cells": len(ranking.members.cells),
        "width": ranking.width,
        "plotted": curves,
        "profiles": profiles.values.astype(np.float32),
        "bands": None if profiles.bands is None else profiles.bands.astype(np.float32),
        "cells": view.cells_along().astype(np.int32),
        "outlined": view.outlined_cells().astype(np.int32),
        "corridor": [border.tolist() for border in view.corridor()],
    }
    if isinstance(ranking, TrendRanking) and not view.is_rough:
        reply["n_significant"] = int(np.count_nonzero(to_host(ranking.fdr) < _CLEAR_FDR))
    return reply


def list_relevance(view: View) -> Reply:
    n_cells, cells, section = view.data.adata.n_obs, view.selection, view.layout.cells
    reply: Reply = {"n_cells": n_cells if section is None else len(section.indices)}
    if cells is not None:
        reply = {"n_cells": len(cells), "selected": np.zeros(n_cells, np.uint8)}
        reply["selected"][cells] = 1
    if view.is_selection_empty:
        return {**reply, "problem": EMPTY_SELECTION}
    (table, genes), relevance = view.relevance_table(), view.embedding.relevance()
    n_relevant = int((table["relevance"] > 0).sum())
    return {
        **reply,
        **_rows(view.state, genes, n_relevant, lambda places: table.iloc[places]),
        "best": float(table["relevance"].max()),
        "problem": None if n_relevant else "No gene changes clearly in these cells, so none is relevant.",
        "cutoff": int(relevance.result.params["cutoff"]),
        "origin": _origin(relevance),
    }


def list_markers(view: View) -> Reply:
    """Only the genes that are higher in the selection get a rank."""
    try:
        table, genes = view.markers()
    except ValueError as error:
        return {"problem": in_page_words(str(error))}
    rows = _rows(view.state, genes, int((table["score"] > 0).sum()), lambda places: table.iloc[places])
    return {**rows, "best": float(table["score"].max())}


def list_modules(view: View) -> Reply:
    """The genes of the chosen module, or of all. A search looks in all."""
    try:
        (table, genes), _, is_stored = view.modules()
    except ValueError as error:
        return {"problem": in_page_words(str(error))}
    members = table.groupby("module", observed=True).indices
    modules = [{"name": name, "n_genes": len(rows), "leading": list(genes[rows[:3]])} for name, rows in members.items()]
    if view.state.module in members and not view.state.query.strip():
        table, genes = table.iloc[members[view.state.module]], genes[members[view.state.module]]
    ranks = table.groupby("module", observed=True).cumcount() + 1
    rows = _rows(view.state, genes, 0, lambda places: table.assign(rank=ranks).iloc[places])
    origin = "Stored by tl.gene_modules" if is_stored else "Computed here"
    return {**rows, "modules": modules, "best": 1, "origin": origin}


def _origin(relevance: Relevance) -> str:
    params = relevance.result.params
    params = params | {"covariates": " and ".join(_anndata.host_array(params.get("covariates", [])))}
    settings = ", ".join(words.format(params[name]) for name, words in _SETTINGS.items() if params.get(name))
    if len(relevance.dims) > 2:
        settings += f", over {len(relevance.dims)} dimensions"
    return f"Stored as {relevance.key!r}: {settings}" if relevance.is_stored else f"Computed here: {settings}"


def _rows(state: State, genes: pd.Index, n_ranked: int, table_at: Callable[[np.ndarray], pd.DataFrame]) -> Reply:
    """The rows that the search finds, with every column of the library's table. The first `n_ranked` get a rank."""
    places = _search(genes, state.query)
    shown = places[: state.limit]
    if not len(shown):
        return {"rows": [], "n_matches": len(places)}
    columns = {name: values.tolist() for name, values in table_at(shown).items() if name != "gene"}
    rows = [
        {"gene": genes[place], "rank": place + 1 if place < n_ranked else None}
        | {name: _entry(values[row]) for name, values in columns.items()}
        for row, place in enumerate(shown.tolist())
    ]
    return {"rows": rows, "n_matches": len(places)}


def _entry(value: Any) -> Any:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _search(genes: pd.Index, query: str) -> np.ndarray:
    """The places of the genes whose names are the query, then start with it, then contain it, in any letter case."""
    if not (query := query.strip().casefold()):
        return np.arange(len(genes))
    names = (gene.casefold() for gene in genes)
    found = [(name != query, not name.startswith(query), place) for place, name in enumerate(names) if query in name]
    return np.array([place for *_, place in sorted(found)], np.intp)


def _fact(entry: Any) -> str | float:
    if isinstance(entry, float | np.floating) and np.isfinite(entry):
        return float(entry)
    return "" if pd.isna(entry) is True else str(entry)[:500]
