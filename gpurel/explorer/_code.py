"""The Python that reproduces a view's tables and figure. Users' text enters it only through `repr`."""

import contextlib
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .. import _anndata
from ._state import State
from ._view import View

_NOT_IN_FIGURE = {
    "data",
    "other_sketches",
    "path_checksum",
    "lasso_checksum",
    "wants_relevance",
    "tool",
    "tab",
    "query",
    "limit",
}


def reproduce(view: View) -> str:
    state, data = view.state, view.data
    steps = ["import gpurel", view.source.loading]
    inputs = {name: _Code(repr(value)) for name, value in data.chosen_matrix_options.items()}
    if "mask_var" in inputs and not isinstance(data.matrix_options["mask_var"], str):
        genes, count = _literal("genes", data.expression.columns.tolist()), len(data.expression.all_names)
        steps.append(f"import numpy as np\n\n{genes}\nmask = np.isin(np.arange({count}), genes)")
        inputs["mask_var"] = _Code("mask")
    fitting = {name: _Code(repr(value)) for name, value in view.embedding.fitting_options.items()}
    if needs_relevance := _needs_relevance(view):  # First, since a selection may be one of its islands.
        steps.append(_relevance_run(view, inputs | fitting))
    steps.append("\n".join(_selection_steps(view, fitting.get("library_key"))))
    if state.path or state.pseudotime is not None:
        steps.append("\n".join(_path_steps(view, inputs | fitting)))
    if needs_relevance:
        steps.append("\n".join(_relevance_steps(view)))
    if view.selection is not None:
        steps.append("\n".join(_marker_steps(view, len(view.selection), inputs)))
    return "\n\n".join(filter(None, [*steps, _figure_step(view, inputs | fitting)])) + "\n"


def _needs_relevance(view: View) -> bool:
    state = view.state
    return (
        view.wants_relevance
        or view.has_arrows
        or state.color_by in ("map", "module")
        or state.column == view.embedding.islands_column
    )


def _relevance_run(view: View, inputs: dict[str, Any]) -> str:
    if view.embedding.stored_relevance():
        return "# The result of gpurel.tl.gene_relevance is stored already."
    state, key = view.state, _unless_usual(view.embedding.relevance_key, "relevance")
    options = inputs | view.data.relevance_options
    return _call("tl.gene_relevance", state.basis, dims=state.dims, **options, key_added=key)


def _selection_steps(view: View, library_key: Any) -> Iterator[str]:
    state = view.state
    if state.section is not None:
        yield f"in_section = {_has_label(library_key, state.section)}"
    if state.lasso:
        place = {"dims": state.dims, "library_key": library_key, "section": state.section}
        yield _literal("lasso", state.lasso)
        yield f"selection = {_call('explorer.cells_in_lasso', _Code('lasso'), state.basis, **place)}"
    elif state.group is not None:
        within = "" if state.section is None else " & in_section"
        yield f"selection = {_has_label(state.group.column, state.group.label)}{within}"


def _has_label(column: Any, label: str) -> str:
    return f"(adata.obs[{column!r}].astype(str) == {label!r}).to_numpy()"


def _section(view: View) -> "_Code | None":
    return None if view.state.section is None else _Code("in_section")


def _region(view: View) -> "_Code | None":
    return _section(view) if view.selection is None else _Code("selection")


def _path_steps(view: View, inputs: dict[str, Any]) -> Iterator[str]:
    state = view.state
    if state.path:
        yield _literal("path", state.path)
    if view.ranking is None:
        yield "# This path cannot be ranked."
        return
    key = _unless_usual(view.data.free_key("path"), "path")
    scoring = {name: _unless_usual(value, State.model_fields[name].default) for name, value in state.scoring.items()}
    along, cells = (_Code("path"), _section(view)) if state.pseudotime is None else (state.pseudotime, _region(view))
    yield _call("tl.path_ranking", along, state.basis, dims=state.dims, cells=cells, **inputs, **scoring, key_added=key)
    yield f"ranking = {_call('get.path', key=key, gene_symbols=view.data.gene_symbols)}"
    yield f"path_cells = {_call('get.path_cells', key=key)}"
    if (profiles := view.profiles()).bands is not None:
        genes = _gene_list(view.data.names, view.data.find_genes(profiles.genes))
        yield f"curves = {_call('get.path_curves', genes, key=key, gene_symbols=view.data.gene_symbols)}"


def _relevance_steps(view: View) -> Iterator[str]:
    state, relevance = view.state, view.embedding.relevance()
    reading = {"key": _unless_usual(relevance.key, "relevance"), "gene_symbols": view.data.gene_symbols}

    def listed(genes: list[str]) -> list[str | int]:
        return _gene_list(relevance.result.names, relevance.find_genes(genes))

    if not view.is_selection_empty:
        yield f"relevance = {_call('get.relevance', cells=_region(view), **reading)}"
    if state.color_by == "map" and (genes := view.map_genes()):
        yield f"relevance_map = {_call('get.relevance_map', listed(genes), smoothing=state.smoothing, **reading)}"
    if state.tab == "modules" or state.module is not None:
        with contextlib.suppress(ValueError):  # The embedding has none.
            if not view.modules().is_stored:
                yield _call("tl.gene_modules", key=reading["key"])
            yield f"modules = {_call('get.gene_modules', **reading)}"
    if view.has_arrows and state.gene is not None:
        yield f"derivatives = {_call('get.derivatives', listed([state.gene]), **reading)}"


def _marker_steps(view: View, n_selected: int, inputs: dict[str, Any]) -> Iterator[str]:
    data = view.data
    if n_selected in (0, data.adata.n_obs if view.layout.cells is None else len(view.layout.cells.indices)):
        yield "# Markers need some cells in the selection, and some outside it."
        return
    reading = inputs | {"gene_symbols": data.gene_symbols}
    if "relevance" in _anndata.result_keys(data.adata):  # Or the matrix is read as it was for that result.
        reading = {"use_raw": data.expression.use_raw, "normalize": data.matrix.normalize} | reading
    if view.state.section is None:
        yield f"markers = {_call('get.markers', cells=_Code('selection'), **reading)}"
        return
    column = data.free_key("selected")
    yield f'adata.obs[{column!r}] = "rest"'
    yield f'adata.obs.iloc[selection, adata.obs.columns.get_loc({column!r})] = "selection"'
    yield f"markers = {_call('get.markers', column, _section(view), **reading)}"
    yield 'markers = markers[markers["group"] == "selection"].reset_index(drop=True)'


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


def _unless_usual(value: Any, usual: Any) -> Any:
    return None if value == usual else value


def _gene_list(names: pd.Index, numbers: np.ndarray) -> list[str | int]:
    """The library takes the position of a gene whose name is not its own."""
    is_shared = names.duplicated(keep=False)
    return [number if is_shared[number] else names[number] for number in numbers.tolist()]


def _literal(name: str, numbers: list[Any]) -> str:
    """An assignment of a list of numbers or of points, in lines that break between its items only."""
    items = " ".join(f"{item!r},".replace(" ", "_") for item in numbers)
    lines = textwrap.fill(items, 72, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    return f"{name} = [\n{lines.replace('_', ' ')}\n]"
