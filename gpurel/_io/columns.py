"""A table's columns as coordinates, labels and genes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .spelling import CELL_NAMES, LABELS, NO_GENES, SYMBOLS, UNNAMED, counts_up, find_axes, is_word
from .table import Table

_MAX_SPARSE_DENSITY, _MOST_CLASSES = 0.2, 200
_MIN_FLOAT32_STEPS = 10_000  # Across a gene's range.
_VISIUM_HEADER = ["barcode", "in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]


def with_header(table: Table) -> Table:
    """Supply the header that old Space Ranger leaves out, or take a first row of 0, 1, 2, … for that of pandas."""
    values, is_bare = table.values, not any(table.header) and min(table.values.shape) > 1
    if is_bare and values.shape[1] == 6 and np.isnan(values[:, 0]).all() and np.isin(values[:, 1], (0, 1)).all():
        return Table(table.name, _VISIUM_HEADER, values, table.texts)
    if is_bare and values[0, 0] == 0 and counts_up(values[0]):
        return Table(table.name, list(map(str, range(values.shape[1]))), values[1:], table.texts[1:])
    return table


def find_coordinates(table: Table, any_number: bool = False) -> tuple[int, list[int]]:
    """The rank and the columns of the likeliest coordinates. There are no columns if that cannot be told."""
    numeric = {column: table.header[column] for column in table.numeric}
    if ("X" in table.header and not {"y", "Y"} & {*table.header}) or {"x", "X"} <= {*table.header}:
        numeric.pop(table.header.index("X"), None)  # R's name for an index.
    if found := find_axes(numeric):
        return found[0] if len(found) == 1 or found[0][0] < found[1][0] else (UNNAMED, [])
    others = [column for column, name in numeric.items() if CELL_NAMES.fullmatch(name) or LABELS.fullmatch(name)]
    plain = [column for column in numeric if column not in others or not any(table.header)]
    return UNNAMED, plain if any_number or len(plain) == 2 else []


def coordinates(table: Table, any_number: bool = False) -> list[int]:
    if not (columns := find_coordinates(table, any_number)[1]):
        problem = f"cannot tell which columns are the coordinates among {table.header[:12]}"
        raise ValueError(f"{table.name}: {problem}. Call two columns of numbers x and y, with a row for each point.")
    return columns


def labels(table: Table, others: list) -> pd.DataFrame:
    """The columns besides `others`: measurements as numbers, and all else as categories of text."""
    found = pd.DataFrame(index=range(len(table.values)))
    for column in table.filled(others):
        name, texts, values = table.header[column], table.text(column).set_axis(found.index), table.values[:, column]
        name = name.lower() if name.lower() in ("class", "desc") else name or f"column {column + 1}"
        name = f"{name} (column {column + 1})" if name in found else name
        is_measured = (values > np.floor(values)).any() or texts.nunique() > _MOST_CLASSES
        if is_measured and name not in ("class", "desc") and not any(map(is_word, texts[np.isnan(values)])):
            found[name] = values
        else:
            found[name] = texts if name == "desc" else texts.where(texts != "").astype("category")
    return found


def transposed(table: Table, cells: list[int]) -> Table:
    """A table whose columns `cells` are cells, turned. A gene is named by its symbol, or else by a word or an id."""
    others = sorted(table.filled(cells), key=lambda at: (not SYMBOLS.fullmatch(table.header[at]), at in table.numeric))
    names = list(zip(*map(table.text, others), strict=True)) or [("",)] * len(table.values)
    genes = [next((name for name in row if name not in ("", "NA")), row[0]) for row in names]
    values = np.column_stack([np.full(len(cells), np.nan), table.numbers(cells, may_lack=is_word).T])
    texts = {at: table.texts.iloc[at - 1] if at else pd.Series(table.header) for at in np.isnan(values[0]).nonzero()[0]}
    return Table(table.name, ["cell", *genes], values, pd.DataFrame(texts).loc[cells].fillna(""))


def to_anndata(table: Table, others: list, coords: np.ndarray) -> AnnData:
    """The columns besides `others`: genes in X; labels in obs, and so an x or y that is `coords` but for rounding."""
    rounding, axes = (np.fmax.reduce(coords) - np.fmin.reduce(coords)) / 100, find_coordinates(table)[1][:3]
    no_genes = others + [at for at in axes if (np.fmax.reduce(abs(table.values[:, [at]] - coords)) < rounding).any()]
    genes = [at for at in table.numeric if at not in no_genes and not NO_GENES.fullmatch(table.header[at])]
    if not genes or not all(table.header[column] for column in genes):
        found = "a gene without a name" if genes else f"no numbers under {str(table.header)[:200]}"
        raise ValueError(f"{table.name} has {found}. Each gene needs a named row or column of numbers.")
    values = table.numbers(genes)
    span, size = np.ptp(values, axis=0), np.maximum(-values.min(axis=0), values.max(axis=0))
    fits = size.max() < 1e38 and ((span == 0) | (span >= _MIN_FLOAT32_STEPS * np.spacing(np.float32(size)))).all()
    values = np.ascontiguousarray(values, dtype=np.float32 if fits else np.float64)
    is_sparse = np.count_nonzero(values) < _MAX_SPARSE_DENSITY * values.size
    obs, var = labels(table, [*genes, *others]).rename(str), pd.DataFrame(index=pd.Index(table.header)[genes])
    return AnnData(sparse.csr_matrix(values) if is_sparse else values, obs, var)
