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
    "normalize": """Whether to scale each cell to a total and take log1p, as the matrix is read. True takes the median
        total, as scanpy does; a number sets it. "auto" does so for counts and other values without a logarithm, and
        says so. Totals are over all genes, analysed or not.""",
    "covariates": """What to adjust for: numbers, and labels such as donors. In `tl` the names of columns of `obs`;
        otherwise an array, a data frame or a mapping of columns. Integers count as numbers unless categorical.""",
    "depth": """Whether to adjust for the number of genes that a cell detects. "auto" does so where the matrix has
        zeros and 50 genes or more.""",
    "independent": """Whether the coordinates owe nothing to these genes, as tissue positions do. That gives a sharper
        test. Otherwise p-values allow for the noise that an embedding has fitted. `tl` assumes it for "spatial".""",
    "library_key": """Each cell's section, where every section has a frame of its own. In `tl` a column of `obs`, which
        "auto" looks for if the coordinates are tissue positions; None for a single frame.""",
    "backend": '"auto" takes the GPU where CuPy has one, else the CPU. "cpu" and "gpu" insist.',
    "memory_limit": 'How much the run may take beside its inputs, in bytes or as in "4GB". By default, what is free.',
    "progress": "Whether long work shows a bar. By default, in terminals and notebooks.",
    "adata": "With the expression in memory, on a GPU, on disk or in Dask.",
    "basis": 'The embedding in `obsm`, with or without "X_" in front. By default "umap", or without one "spatial".',
    "dims": """How many leading dimensions to use, or their columns, counted from 0. By default 2, or all 3 of
        tissue positions. A diffusion map's leading dimensions begin at column 1.""",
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
