"""The Python that reproduces a view's tables and figure. Users' text enters it only through `repr`."""

import textwrap
from typing import Any

from ._relevance import Relevance, free_key
from ._view import View

_NOT_IN_FIGURE = {"data", "other_sketches", "checksum", "wants_relevance", "tool", "tab", "query", "limit"}


def reproduce(view: View) -> str:
    state, data = view.state, view.data
    steps = ["import gpurel", view.source.loading]
    inputs = {name: _Code(repr(value)) for name, value in data.chosen_matrix_options.items()}
    if "mask_var" in inputs and not isinstance(data.matrix_options["mask_var"], str):
        genes, count = _literal("genes", data.expression.columns.tolist()), len(data.expression.all_names)
        steps.append(f"import numpy as np\n\n{genes}\nmask = np.isin(np.arange({count}), genes)")
        inputs["mask_var"] = _Code("mask")
    if state.path:
        steps.append("\n".join([_literal("path", state.path), *_path_steps(view, inputs)]))
    if state.lasso:
        selection = _call("explorer.cells_in_lasso", _Code("lasso"), state.basis, dims=state.dims)
        steps.append(f"{_literal('lasso', state.lasso)}\nselection = {selection}")
    if view.wants_relevance or view.has_arrows or state.color_by == "map":
        steps.append("\n".join(_relevance_steps(view, inputs)))
    return "\n\n".join(filter(None, [*steps, _figure_step(view, inputs)])) + "\n"


def _path_steps(view: View, inputs: dict[str, Any]) -> list[str]:
    state = view.state
    if view.ranking is None:
        return ["# This path cannot be ranked."]
    key = _unless_usual(free_key(view.data.adata, "path"), "path")
    scoring = state.scoring | ({} if state.score == "autocorrelation" else {"lag": None})
    return [
        _call("tl.path_ranking", _Code("path"), state.basis, dims=state.dims, **inputs, **scoring, key_added=key),
        f"ranking = {_call('get.path', key=key, gene_symbols=view.data.gene_symbols)}",
        f"path_cells = {_call('get.path_cells', key=key)}",
    ]


def _relevance_steps(view: View, inputs: dict[str, Any]) -> list[str]:
    state, data = view.state, view.data
    if view.is_lasso_empty and not view.has_arrows:
        return ["# The lasso holds no cells."]
    relevance = view.embedding.relevance()
    key = _unless_usual(relevance.key if relevance.is_stored else free_key(data.adata, "relevance"), "relevance")
    reading = {"key": key, "gene_symbols": data.gene_symbols}
    run = _call("tl.gene_relevance", state.basis, dims=state.dims, **inputs, **data.relevance_options, key_added=key)
    steps = ["# The result of gpurel.tl.gene_relevance is stored already." if relevance.is_stored else run]
    if not view.is_lasso_empty:
        cells = _Code("selection") if state.lasso else None
        steps.append(f"relevance = {_call('get.relevance', cells=cells, **reading)}")
    if state.color_by == "map" and (genes := view.map_genes()):
        mapped = _call("get.relevance_map", _gene_list(relevance, genes), smoothing=state.smoothing, **reading)
        steps.append(f"relevance_map = {mapped}")
    if view.has_arrows and state.gene is not None:
        steps.append(f"derivatives = {_call('get.derivatives', _gene_list(relevance, [state.gene]), **reading)}")
    return steps


def _figure_step(view: View, inputs: dict[str, Any]) -> str:
    chosen = view.state.model_dump(exclude=_NOT_IN_FIGURE, exclude_defaults=True)
    chosen |= {name: _Code(name) for name in ("path", "lasso") if name in chosen}
    fields = "".join(f"    {name!r}: {value!r},\n" for name, value in chosen.items())
    options = inputs | view.data.relevance_options | {"gene_symbols": view.data.gene_symbols}
    figure = _call("explorer.plot_view", _Code("state"), **options)
    return f'state = {{\n{fields}}}\nfigure = {figure}  # Add save="figure.pdf" for a file.'


class _Code(str):
    """Text that is Python already."""

    def __repr__(self) -> str:
        return str(self)


def _call(function: str, *arguments: Any, **keywords: Any) -> str:
    """On `adata`, without the keywords that are None."""
    named = (f"{name}={value!r}" for name, value in keywords.items() if value is not None)
    return f"gpurel.{function}({', '.join(['adata', *map(repr, arguments), *named])})"


def _unless_usual(key: str, usual: str) -> str | None:
    return None if key == usual else key


def _gene_list(relevance: Relevance, genes: list[str]) -> list[str | int]:
    """The library takes the position of a gene whose name is not its own."""
    names = relevance.result.names
    is_shared = names.duplicated(keep=False)
    return [number if is_shared[number] else names[number] for number in relevance.find_genes(genes).tolist()]


def _literal(name: str, numbers: list[Any]) -> str:
    """An assignment of a list of numbers or of points, in lines that break between its items only."""
    items = " ".join(f"{item!r},".replace(" ", "_") for item in numbers)
    lines = textwrap.fill(items, 72, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    return f"{name} = [\n{lines.replace('_', ' ')}\n]"
