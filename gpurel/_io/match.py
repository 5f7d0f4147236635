"""Pair the cells of a matrix with the rows of an embedding."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from .spelling import CELL_NAMES, IMAGES, INDEX, counts_up
from .table import Table

_LEAST_SHARED = 0.9  # Of the shorter list. Unrelated samples share some barcodes by chance.
_FEWEST_IDS = 10  # In fewer rows, a gene's counts may look like ids.
Match = tuple["Names", "Names", np.ndarray]


@dataclass(eq=False)
class Names:
    """A list that may hold the cells' names."""

    names: pd.Index
    place: str
    column: int | None = None
    is_certain: bool = True  # Whether it names the cells even if the other file has no such list.
    is_index: bool = False  # Whether it may be the row numbers that R and pandas write unasked.

    def __post_init__(self) -> None:
        self.numbers = np.array(pd.to_numeric(self.names if self.names[0].isdigit() else [np.nan], errors="coerce"))
        self.is_count = counts_up(self.numbers)

    def spellings(self) -> Iterator[pd.Index]:
        """As written; without case, punctuation, R's X before a digit and leading zeros; and without the suffix -1."""
        yield self.names
        dotted = self.names.str.lower().str.replace(r"[\W_]", ".", regex=True)
        yield (dotted := dotted.str.replace(r"^x?0*(?=\d)", "", regex=True))
        yield dotted.str.replace(r"\.[01]$", "", regex=True)


def name_columns(table: Table, others: list[int]) -> list[Names]:
    """The columns, `others` aside, that may name the rows. Words come before numbers, and those before a count."""
    numeric, values, found = set(table.numeric), table.values, list[Names]()
    head, is_long = np.sort(values[:_FEWEST_IDS], axis=0), len(values) >= _FEWEST_IDS
    are_whole = ~np.any(head > np.floor(head), axis=0)
    differ = np.all((head[1:] > head[:-1]) | (head[1:] > 2**53), axis=0)
    images = [column for column, header in enumerate(table.header) if IMAGES.fullmatch(header)]
    for column, header in enumerate(table.header):
        is_headed, is_from_r = bool(CELL_NAMES.fullmatch(header)) and any(table.header), header in ("X", "V1")
        may_be_ids = are_whole[column] and (is_headed or (differ[column] and (is_long or is_from_r)))
        if column in others or (column in numeric and not may_be_ids):
            continue
        is_first = column == len(found) and header.lower() not in ("class", "desc")
        names, place = pd.Index(list(table.text(column))), f"{table.place(column)} of {table.name}"
        if is_headed and images and not names.is_unique:  # Each image or sample numbers its cells anew.
            joint = pd.Index(list(table.text(images[0]))) + "_" + names
            found += [Names(joint, f"{place} with {table.place(images[0])}", column)] if joint.is_unique else []
        if (names.is_unique and "" not in names) or (is_headed and header.lower() != "label" and any(names)):
            is_certain = is_headed or (counts_up(np.sort(values[:, column])) if column in numeric else is_first)
            found.append(Names(names, place, column, is_certain, is_index=bool(INDEX.fullmatch(header)) or is_from_r))
    return sorted(found, key=lambda names: (names.is_count, names.column in numeric, names.is_index))


def shared_names(ours: list[Names], theirs: list[Names]) -> Match | None:
    """The first two lists that hold the same cells, and where each of ours is among theirs, or -1."""
    ids = [each for each in ours + theirs if each.is_certain and not (each.is_index and each.names[0].isdigit())]
    have_names = all(any(each in ids and not each.is_count for each in side) for side in (ours, theirs))
    for one, other in sorted(product(ours, theirs), key=lambda pair: pair[0].is_count + pair[1].is_count):
        count, rest = sorted((one, other), key=lambda names: (not names.is_count, len(names.names)))
        # Row numbers say nothing about ids of another kind, nor about names that differ.
        if count.is_count and count.is_index and (have_names or not (rest.is_index or rest.column is None)):
            continue
        if one.names.equals(other.names):
            return one, other, np.arange(len(one.names))
        # A count begins anew after cells were dropped, so only the longer list may be one.
        is_exact = (count.is_count and len(count.names) <= len(rest.names)) or not (one.is_certain and other.is_certain)
        sizes = len(one.names), len(other.names)
        needed = max(sizes) if is_exact and not np.isnan(one.numbers[0]) else _LEAST_SHARED * min(sizes)
        for wanted, known in zip(one.spellings(), other.spellings(), strict=True):
            if wanted.is_unique and known.is_unique and ((rows := known.get_indexer(wanted)) >= 0).sum() >= needed:
                return one, other, rows
    return None


def check_pairing_by_order(ours: list[Names], theirs: list[Names], n_cells: int, embedding: Table) -> None:
    """Refuse where the names show that the order may be wrong, and warn where one file's names go unused."""
    named = [next((each for each in side if each.is_certain and not each.is_count), None) for side in (ours, theirs)]
    if named[0] and named[1]:
        one, other = named[0].names, named[1].names
        odd = [list(names[~names.isin(rest) | names.duplicated()][:2]) for names, rest in ((one, other), (other, one))]
        found = f"{named[0].place} has {odd[0]} and {named[1].place} has {odd[1]}"
        raise ValueError(f"The cells' names differ or repeat: {found}. Export the same cells, each with its own name.")
    if n_cells != len(embedding.values):
        sizes = f"There are {n_cells:,} cells, but {embedding.name} has {len(embedding.values):,} rows"
        raise ValueError(f"{sizes}, and no names tell which is which. Save both files with names and a header.")
    for each, others in zip(named, (theirs, ours), strict=True):
        has_count = any(other.is_count and other.is_index for other in others)
        if each and (has_count or each.is_index) and counts_up(np.sort(each.numbers)):
            problem = f"The numbers in {each.place} are shuffled, and the other file has no such ids"
            raise ValueError(f"{problem}, so its order is unknown. Save both files with them, in a column 'cell'.")
        if each:
            problem = f"Only {each.place} names the cells, so the rows were paired by their order"
            warnings.warn(f"{problem}. If that differs, save both files with the names.", stacklevel=5)
