"""Docstring text that several functions share is written once, as in scanpy."""

import re
from collections.abc import Callable
from inspect import cleandoc
from textwrap import indent
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def doc_params(**descriptions: str) -> Callable[[Function], Function]:
    """Replace each docstring line such as `{key, show}` with the entries of those parameters."""

    def entries(line: re.Match[str]) -> str:
        return "\n".join(f"{name}\n{indent(cleandoc(descriptions[name]), '    ')}" for name in line[1].split(", "))

    def decorate(function: Function) -> Function:
        function.__doc__ = re.sub(r"(?m)^\{(\w+(?:, \w+)*)\}$", entries, cleandoc(function.__doc__ or ""))
        return function

    return decorate


SHARED = {
    "X": "Cells × genes, usually log-normalised. Dense or sparse, NumPy, SciPy or CuPy, on disk or in Dask.",
    "coords": "The embedding: cells × 1 to 10 dimensions.",
    "normalize": """For raw counts: scale each cell to this total, and take log1p, as the matrix is read. True takes the
        median total, as scanpy does. Totals are over all genes, analysed or not.""",
    "backend": '"auto" takes the GPU where CuPy has one, else the CPU. "cpu" and "gpu" insist.',
    "memory_limit": 'How much the run may take beside its inputs, in bytes or as in "4GB". By default, what is free.',
    "progress": "Whether long work shows a bar. By default, in terminals and notebooks.",
    "adata": "With the expression in memory, on a GPU, on disk or in Dask.",
    "basis": 'The embedding in `obsm`, with or without "X_" in front.',
    "dims": """How many leading dimensions to use, 2 by default; or their columns, counted from 0. A diffusion map's
        leading dimensions begin at column 1.""",
    "layer": "The layer to read in place of `X`.",
    "use_raw": "Whether to read `.raw`. By default yes, if there is one and no layer is named.",
    "mask_var": "The genes to analyse: a boolean array, or such a column of `var`. The others get NaN.",
    "key_added": "The key in `uns`, and the start of all other names that are written.",
    "copy": "Whether to return a changed copy and leave `adata` alone.",
    "key": "The `key_added` under which the result was stored.",
    "gene_symbols": "A column of `var` with the gene names to accept and to show.",
    "cells": "Only these cells: a mask, indices, names, or the name of a boolean column of `obs`.",
}
"""The parameters that mean the same in every function."""
