"""The rows and curves that the page shows of a ranking."""

from typing import Any

import numpy as np

from .._arrays import to_host
from .._path import PathRanking
from ..pl._colors import distinct_colors
from ..pl._path_panels import outlined
from ._data import Data
from ._messages import Listing, Rank, Relevance
from ._view import N_MAPPED, View

N_PLOTTED = 5
CLEAR_TREND = 0.2
"""The least correlation with the position at which the table calls a gene rising or falling."""


def list_unranked(data: Data, listing: Listing) -> dict[str, Any]:
    """With no path, genes can still be looked up."""
    return _table(data, listing, np.arange(len(data.genes)), rank=None)


def list_ranking(data: Data, ranking: PathRanking, request: Rank) -> dict[str, Any]:
    order, scores = to_host(ranking.order), to_host(ranking.scores)
    table = _table(data, request, order)
    if genes := [row["gene"] for row in table["rows"]]:
        for row, direction, peak in zip(table["rows"], *map(to_host, ranking.trends(genes)), strict=True):
            row["score"], row["peak"] = float(scores[row["gene"]]), None if np.isnan(peak) else float(peak)
            row["direction"] = int(np.sign(direction)) if abs(direction) >= CLEAR_TREND else 0
    plotted = order[:N_PLOTTED].tolist() if request.plotted is None else request.plotted
    profiles = to_host(ranking.profiles(plotted)).T if plotted else np.zeros((0, 0))
    curves = [
        {"gene": gene, "name": data.genes[gene], "color": color, "range": [float(values.min()), float(values.max())]}
        for gene, color, values in zip(plotted, distinct_colors(len(plotted)), profiles, strict=True)
    ]
    arrays = {"cells": to_host(ranking.cells).astype(np.int32), "profiles": profiles.astype(np.float32)}
    arrays["outlined"] = outlined(ranking.members).cells.astype(np.int32)
    return {**table, **arrays, "best": float(scores[order[0]]), "plotted": curves, "problem": ranking.caution}


def list_relevance(view: View, cells: np.ndarray | None, request: Relevance) -> dict[str, Any]:
    n_cells = view.data.adata.n_obs
    reply: dict[str, Any] = {"n_cells": n_cells}
    if cells is not None:
        reply = {"n_cells": len(cells), "selected": np.bincount(cells, minlength=n_cells).astype(np.uint8)}
        if not len(cells):
            return {**reply, "problem": "The lasso holds no cells. Draw it around some."}
    shares = view.relevance_in(cells)
    order = np.argsort(-shares, kind="stable")
    if not shares.any():
        return {**reply, "problem": "No gene changes clearly in these cells, so none is relevant."}
    table = _table(view.data, request, order)
    for row in table["rows"]:
        row["score"] = float(shares[row["gene"]])
    mapped = [int(gene) for gene in (view.map_genes if cells is None else order[:N_MAPPED]) if shares[gene]]
    return {**reply, **table, "best": float(shares.max()), "cutoff": view.relevance.cutoff, "map_genes": mapped}


def _table(data: Data, listing: Listing, order: np.ndarray, **overrides: Any) -> dict[str, Any]:
    places = np.flatnonzero(data.search(listing.query)[order])
    shown = places[: listing.limit]
    rows = [
        {"gene": gene, "name": data.genes[gene], "rank": place + 1, **overrides}
        for place, gene in zip(shown.tolist(), order[shown].tolist(), strict=True)
    ]
    return {"rows": rows, "n_matches": len(places)}
