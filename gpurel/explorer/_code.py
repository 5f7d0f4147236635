"""The Python that reproduces what the page shows. Users' text enters it only through `repr`."""

import textwrap
from typing import Any

from ._messages import Pen
from ._view import View


def reproduce(view: View, pen: Pen, region: list[list[float]]) -> str:
    data, basis, dims = view.data, view.embedding.key, view.embedding.columns.tolist()
    imports, steps = ["import gpurel"], [data.loading] if data.loading else []
    use_raw = None if data.adata.raw is None else data.expression.use_raw
    inputs = _keywords(
        basis=basis,
        dims=dims,
        layer=data.expression.layer,
        use_raw=use_raw,
        normalize=None if data.normalize == "auto" else data.normalize,
    )
    names = _keywords(gene_symbols=data.gene_symbols)
    if isinstance(data.mask_var, str):
        inputs += _keywords(mask_var=data.mask_var)
    elif data.mask_var is not None:
        genes, count = _literal("genes", data.expression.columns.tolist()), len(data.expression.all_names)
        imports.append("import numpy as np")
        steps.append(f"{genes}\nmask = np.isin(np.arange({count}), genes)")
        inputs += ", mask_var=mask"

    if pen.path:
        lag = pen.lag if pen.score == "autocorrelation" else None
        scoring = _keywords(score=pen.score, n_points=pen.n_points, lag=lag, width=pen.width)
        steps.append(
            f"{_literal('path', pen.path)}\n"
            f"gpurel.tl.path_ranking(adata, path{inputs}{scoring})\n"
            f"ranking = gpurel.get.path(adata{names})"
        )
    if region:
        imports += ["from gpurel._anndata import find_embedding", "from matplotlib.path import Path"]
        steps.append(
            f"{_literal('lasso', region)}\n"
            f"coords = find_embedding(adata, {basis!r}, {dims}).coords\n"
            "selection = Path(lasso).contains_points(coords).nonzero()[0]"
        )
    if region or view.has_relevance or not pen.path:
        method = _keywords(method=data.method, neighbors_key=data.neighbors_key)
        steps.append(
            f"gpurel.tl.gene_relevance(adata{inputs}{method})\n"
            f"relevance = gpurel.get.relevance(adata{', cells=selection' if region else ''}{names})"
        )
    return "\n\n".join(["\n".join(imports), *steps]) + "\n"


def _keywords(**arguments: Any) -> str:
    return "".join(f", {name}={value!r}" for name, value in arguments.items() if value is not None)


def _literal(name: str, numbers: list[Any]) -> str:
    """An assignment of a list of numbers or of points, in lines that break between its items only."""
    items = " ".join(f"{item!r},".replace(" ", "_") for item in numbers)
    lines = textwrap.fill(items, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    return f"{name} = [\n{lines.replace('_', ' ')}\n]"
