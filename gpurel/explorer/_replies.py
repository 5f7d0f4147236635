"""What the page is told of a view: the cells, the rows of the tables, the curves and a cell's facts."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._arrays import to_host
from .._path import SCORES, path_to_json
from ..pl._path_panels import outlined
from ._relevance import Relevance
from ._state import State
from ._view import View

Reply: TypeAlias = dict[str, Any]

_SETTINGS = {
    "method": "method {}",
    "cutoff": "cutoff {}",
    "n_tiles": "{} tiles",
    "layer": "layer {}",
    "use_raw": "from .raw",
    "normalize": "normalised",
}


def describe_cells(view: View) -> Reply:
    data, embedding = view.data, view.embedding
    return {
        "state": view.state.model_dump(),
        "name": view.source.name,
        "n_cells": data.adata.n_obs,
        "n_genes": len(data.genes),
        "columns": data.columns,
        "scores": list(SCORES),
        "bases": [{"key": key, "name": key.removeprefix("X_"), "dims": dims} for key, dims in data.bases.items()],
        "y_down": embedding.plane.y_down,
        "centre": embedding.centre.tolist(),
        "unit": embedding.unit,
        "extent": embedding.extent.tolist(),
        "checksum": embedding.checksum,
        # The page fills in the points and the settings, so that it can save a path once Python has stopped.
        "path_file": json.loads(path_to_json([[0, 0], [1, 1]], embedding.basis, embedding.dims)),
        "positions": embedding.to_positions(embedding.plane.xy),
    }


def describe_cell(view: View, cell: int) -> Reply:
    """A cell's name, with its description, its entry in the state's column and its value of the gene shown."""
    state, data = view.state, view.data
    columns = dict.fromkeys(name for name in (state.column, "desc") if name in data.columns and name is not None)
    entries = [(name, data.column(name).iloc[cell]) for name in columns]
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
        for gene, color, values in zip(*profiles, strict=True)
    ]
    return {
        **_rows(view.state, genes[order], n_varying, lambda places: view.ranking_table(order[places])),
        "best": float(to_host(ranking.scores)[order[0]]),
        "problem": view.path_problem,
        "plotted": curves,
        "profiles": profiles.values.astype(np.float32),
        "cells": to_host(ranking.cells).astype(np.int32),
        "outlined": outlined(ranking.members).cells.astype(np.int32),
    }


def list_relevance(view: View) -> Reply:
    n_cells, cells = view.data.adata.n_obs, view.selection
    reply: Reply = {"n_cells": n_cells}
    if cells is not None:
        reply = {"n_cells": len(cells), "selected": np.bincount(cells, minlength=n_cells).astype(np.uint8)}
    if view.is_lasso_empty:
        return {**reply, "problem": "The lasso holds no cells. Draw it around some."}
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


def _origin(relevance: Relevance) -> str:
    params = relevance.result.params
    settings = ", ".join(words.format(params[name]) for name, words in _SETTINGS.items() if params.get(name))
    if len(relevance.dims) > 2:
        settings += f", over {len(relevance.dims)} dimensions"
    return f"Stored as {relevance.key!r}: {settings}" if relevance.is_stored else f"Computed here: {settings}"


def _rows(state: State, genes: pd.Index, n_ranked: int, table_at: Callable[[np.ndarray], pd.DataFrame]) -> Reply:
    """The rows that the search finds, with every number of the library's table. The first `n_ranked` get a rank."""
    places = _search(genes, state.query)
    shown = places[: state.limit]
    if not len(shown):
        return {"rows": [], "n_matches": len(places)}
    numbers = {name: values.tolist() for name, values in table_at(shown).select_dtypes("number").items()}
    rows = [
        {"gene": genes[place], "rank": place + 1 if place < n_ranked else None}
        | {name: values[row] if np.isfinite(values[row]) else None for name, values in numbers.items()}
        for row, place in enumerate(shown.tolist())
    ]
    return {"rows": rows, "n_matches": len(places)}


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
