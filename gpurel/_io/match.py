"""Pair the rows of a feature table with those of an embedding."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .layout import Layout
from .numbers import counts_up
from .parse import line_of


@dataclass(frozen=True)
class Rows:
    """A table's rows: their names, or else their positions as text."""

    layout: Layout
    names: pd.Index
    are_written: bool  # whether the names are in the file
    are_positions: bool  # whether they only count up


def rows_of(layout: Layout, texts: pd.DataFrame, columns: list[int]) -> Rows:
    """Take the names from the best of the row-name `columns`: words before numbers, numbers before a plain count."""
    if not columns:
        return Rows(layout, texts.index.astype(str), are_written=False, are_positions=True)
    is_count = {column: counts_up(texts[column].tolist()) for column in columns}
    column = min(columns, key=lambda column: (is_count[column], layout.is_numeric(column)))
    names = pd.Index(texts[column].to_numpy())
    is_bad = names.duplicated() | (names == "")
    if is_bad.any():
        position = int(is_bad.argmax())
        fault = f"repeats the row name {names[position]!r}" if names[position] else "has no row name"
        raise layout.source.error(
            f"{layout.place(column)} {fault}. Give each row a name of its own, or remove the column to pair the "
            "rows by order. If the column holds labels, call it 'class'.",
            line_of(layout, position),
        )
    return Rows(layout, names, are_written=True, are_positions=is_count[column])


def match_rows(features: Rows, embedding: Rows, genes: list[str]) -> np.ndarray:
    """For each row of the features, the position of its row in the embedding."""
    _check_shapes(features, embedding, genes)
    in_order = np.arange(len(features.names))
    if not (features.are_written and embedding.are_written):
        _refuse_shuffled_count(features, embedding)
        _refuse_shuffled_count(embedding, features)
        return in_order
    positions = embedding.names.get_indexer(features.names)
    if (positions >= 0).all():
        return positions
    # A plain count says nothing against barcodes or another count, but other numbers may be that count reordered.
    for rows, other in ((features, embedding), (embedding, features)):
        if rows.are_positions and (other.are_positions or not other.names.str.isdigit().all()):
            return in_order
    position = int(positions.argmin())
    unmatched = embedding.names.difference(features.names, sort=False)
    raise features.layout.source.error(
        f"the row name {features.names[position]!r} is not in {embedding.layout.source.name}, which has "
        f"{unmatched[0]!r} among others ({len(unmatched):,} of {len(positions):,} names do not match). Spell the "
        "names alike, or remove them from one file to pair the rows by order.",
        line_of(features.layout, position),
    )


def _refuse_shuffled_count(rows: Rows, unnamed: Rows) -> None:
    """Such a table was sorted or sampled, and nothing tells whether the other was too."""
    if rows.are_positions or not rows.names.str.isdecimal().all():
        return
    if counts_up(sorted(rows.names, key=lambda name: (len(name), name))):
        raise rows.layout.source.error(
            f"the row numbers are shuffled ({', '.join(rows.names[:3])}, …), and {unnamed.layout.source.name} has no "
            "row names to match them with. Sort this table by its row numbers, or save both tables with theirs; if "
            "both are in the same order already, remove the numbers."
        )


def _check_shapes(features: Rows, embedding: Rows, genes: list[str]) -> None:
    source, other = features.layout.source, embedding.layout.source.name
    n_rows, n_cells = len(features.names), len(embedding.names)
    has_cells_in_header = (
        not embedding.are_positions
        and embedding.names.isin(genes).all()
        and not embedding.names.isin(features.names).any()
    )
    if has_cells_in_header or n_rows != n_cells == len(genes):
        raise source.error(
            f"the table looks transposed: it has {n_rows:,} rows and {len(genes):,} columns, and {other} has "
            f"{n_cells:,} rows. Save it with a row for each cell and a column for each gene (t() in R, .T in pandas)."
        )
    if n_rows != n_cells:
        raise source.error(
            f"there are {n_rows:,} rows, but {other} has {n_cells:,}.{_first_unpaired(features, embedding)} "
            "Export both tables from the same cells, each with a header line."
        )


def _first_unpaired(*tables: Rows) -> str:
    shorter, longer = sorted(tables, key=lambda rows: len(rows.names))
    if shorter.are_positions or longer.are_positions:
        return ""
    position = int(longer.names.isin(shorter.names).argmin())
    place = f"{longer.layout.source.name}, line {line_of(longer.layout, position)}"
    return f" {longer.names[position]!r} ({place}) has no partner."
