"""Read a feature table with its embedding, or the points of a path."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .columns import LABEL_HEADERS, coordinate_columns, refuse_counter, row_name_columns
from .layout import Layout, find_layout
from .match import match_rows, rows_of
from .numbers import counts_up, is_word
from .parse import parse
from .source import File, load

_MAX_SPARSE_DENSITY = 0.2
_MIN_FLOAT32_STEPS = 10_000  # across a gene's range


def read_tables(features: File, embedding: File, *, max_bytes: int | None = None) -> AnnData:
    """Read a table of features and a table of coordinates, each with a row for each cell.

    Parameters
    ----------
    features
        A path or a binary file: a header of gene names, then numbers, with or without row names.
    embedding
        A path or a binary file with the columns x and y, or such as UMAP_1 and UMAP_2, and any labels.
        Its rows are matched by name where both tables have names, else by order.
    max_bytes
        The most that each file may hold, after decompression.

    Returns
    -------
    The cells in the order of `features`. ``X`` is float32 unless that would lose a gene's variation, and CSR if it
    is mostly zeros. The coordinates are ``obsm["X_embedding"]``, and the embedding's other columns are in ``obs``.

    Raises
    ------
    ValueError
        If a table is faulty or ambiguous, or the two do not fit. The message gives the place and the way out.
    """
    layout = _numbered_header(find_layout(load(embedding, max_bytes)))
    name_columns = row_name_columns(layout)
    coords, texts = parse(layout, coordinate_columns(layout, name_columns))
    embedding_rows = rows_of(layout, texts, name_columns)
    labels = _labels(layout, texts.drop(columns=name_columns))

    layout = _numbered_header(find_layout(load(features, max_bytes)))
    name_columns = row_name_columns(layout)
    genes = _genes(layout, name_columns)
    values, texts = parse(layout, list(genes))
    feature_rows = rows_of(layout, texts, name_columns)
    if not name_columns and counts_up(layout.sample(0)) and (np.diff(values[:, 0]) == 1).all():
        refuse_counter(layout, 0, layout.sample(0))

    order = match_rows(feature_rows, embedding_rows, list(genes.values()))
    named_by_embedding = feature_rows.are_positions and not embedding_rows.are_positions
    obs = labels.iloc[order].set_axis(embedding_rows.names[order] if named_by_embedding else feature_rows.names)
    adata = AnnData(_compact(values), obs=obs, obsm={"X_embedding": coords[order]})
    adata.var_names = list(genes.values())
    return adata


def read_points(file: File, *, max_bytes: int | None = None) -> np.ndarray:
    """Read the coordinates of a path from a table, with or without a header.

    Parameters
    ----------
    file
        A path or a binary file, with a row for each point.
    max_bytes
        The most that the file may hold, after decompression.

    Returns
    -------
    Points × dimensions, float64.
    """
    layout = find_layout(load(file, max_bytes))
    first = layout.head[0]
    # pandas' header 0,1 stands out only above numbers that are all written as floats.
    below = [field for row in layout.head[1:] for field in row.fields]
    if _may_be_column_numbers(layout) and first.fields[0] == "0" and not any(map(str.isdigit, below)):
        raise layout.source.error(
            f"{', '.join(first.fields)} may be a header or a point. Put the header x, y in its place, or above it.",
            first.line,
        )
    columns = coordinate_columns(layout, row_name_columns(layout), any_number=True)
    if layout.header:
        names = [layout.header[column] for column in columns]
        if not all(map(is_word, names)) and not (len(names) > 1 and counts_up(names)):
            raise layout.source.error(
                f"the first row, {layout.header}, is neither a header nor a whole point. Fill in its numbers, or "
                "call the columns x and y."
            )
    return parse(layout, columns)[0]


def _may_be_column_numbers(layout: Layout) -> bool:
    return layout.header is None and len(layout.head) > 1 and layout.width > 1 and counts_up(layout.head[0].fields)


def _numbered_header(layout: Layout) -> Layout:
    """Take 0, 1, 2, … for pandas' header. Were it a cell, the two tables' row counts would differ."""
    if _may_be_column_numbers(layout) and layout.head[0].fields[0] == "0":
        return replace(layout, header=layout.head[0].fields, head=layout.head[1:])
    return layout


def _genes(layout: Layout, name_columns: list[int]) -> dict[int, str]:
    """The name of each column of numbers, by position."""
    if layout.header is None:
        first = layout.head[0]
        raise layout.source.error(
            f"there are numbers ({', '.join(first.fields[:3])}) where the header should be. Add a line of gene "
            "names above; if these are the names, add a first column of row names called 'cell'.",
            first.line,
        )
    genes = {column: name for column, name in enumerate(layout.header) if column not in name_columns}
    for column, name in list(genes.items()):
        if not name and any(layout.sample(column)):
            raise layout.source.error(f"{layout.place(column)} has no name in the header. Name it, or remove it.")
        if not name:  # a spreadsheet's margin
            del genes[column]
    if not genes:
        raise layout.source.error("there are only row names. Add a column of numbers for each gene.")
    return genes


def _labels(layout: Layout, texts: pd.DataFrame) -> pd.DataFrame:
    labels = pd.DataFrame(index=texts.index)
    for column, values in texts.items():
        name = layout.header[column] if layout.header else ""
        if not name and not values.any():
            continue
        name = name.lower() if name.lower() in LABEL_HEADERS else name or f"column {column + 1}"
        if name in labels:
            raise layout.source.error(f"{layout.place(column)} repeats an earlier column's name. Rename one.")
        labels[name] = values if name == "desc" else values.where(values != "").astype("category")
    return labels


def _compact(values: np.ndarray) -> np.ndarray | sparse.csr_matrix:
    """The smallest form that keeps every gene's variation."""
    low, high = values.min(axis=0), values.max(axis=0)
    magnitude = np.maximum(-low, high)
    single = np.finfo(np.float32)
    step = np.maximum(magnitude * single.eps, single.smallest_subnormal)
    fits = (magnitude <= single.max).all() and ((low == high) | (high - low >= _MIN_FLOAT32_STEPS * step)).all()
    values = np.ascontiguousarray(values, dtype=np.float32 if fits else np.float64)
    return sparse.csr_matrix(values) if np.count_nonzero(values) < _MAX_SPARSE_DENSITY * values.size else values
