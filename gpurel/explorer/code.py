"""The Python that reproduces what the page shows. Users' text enters it only through `repr`."""

import textwrap
from typing import Any

from .messages import Pen
from .view import View


def reproduce(view: View, pen: Pen, region: list[list[float]]) -> str:
    data, embedding = view.data, view.embedding
    inputs = {"basis": embedding.key, "dims": embedding.columns.tolist(), "layer": data.expression.layer}
    inputs |= {"use_raw": data.expression.use_raw if data.adata.raw is not None else None}
    names = _keywords(gene_symbols=data.gene_symbols)
    parts = [f"import gpurel\n{data.loading or ''}".strip()]
    if isinstance(data.mask_var, str):
        inputs["mask_var"] = data.mask_var
    source = _keywords(**inputs)
    if data.mask_var is not None and "mask_var" not in inputs:
        chosen, count = _literal("genes", data.expression.columns.tolist()), len(data.expression.all_names)
        parts.append(f"import numpy as np\n\n{chosen}\nmask = np.isin(np.arange({count}), genes)")
        source += ", mask_var=mask"

    if pen.path:
        lag = pen.lag if pen.score == "autocorrelation" else None
        scoring = _keywords(score=pen.score, n_points=pen.n_points, lag=lag, width=pen.width)
        parts.append(
            f"{_literal('path', pen.path)}\n"
            f"gpurel.tl.path_ranking(adata, path{source}{scoring})\n"
            f"ranking = gpurel.get.path(adata{names})"
        )
    if region or view.has_relevance or not pen.path:
        method = _keywords(method=data.method, neighbors_key=data.neighbors_key)
        lines = [f"gpurel.tl.gene_relevance(adata{source}{method})"]
        if region:
            place = f"gpurel.annotated.find_embedding(adata, {embedding.key!r}, {inputs['dims']}).coords"
            lines = ["from matplotlib.path import Path\n", _literal("lasso", region), f"coords = {place}", *lines]
            lines.insert(3, "selection = Path(lasso).contains_points(coords).nonzero()[0]")
        lines.append(f"relevance = gpurel.get.relevance(adata{', cells=selection' if region else ''}{names})")
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def _keywords(**arguments: Any) -> str:
    return "".join(f", {name}={value!r}" for name, value in arguments.items() if value is not None)


def _literal(name: str, numbers: list[Any]) -> str:
    """An assignment of a list of numbers or of points, in lines that break between its items only."""
    items = " ".join(f"{item!r},".replace(" ", "_") for item in numbers)
    lines = textwrap.fill(items, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    return f"{name} = [\n{lines.replace('_', ' ')}\n]"
