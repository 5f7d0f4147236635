"""Tell which columns hold row names and which hold coordinates."""

import re
from collections import defaultdict

from .layout import ROW_NAME_HEADER, Layout
from .numbers import counts_up, is_fraction, is_word

LABEL_HEADERS = ("class", "desc")

# Short runs such as 0, 1, 2 are common among real values.
_SUSPECT_RUN = 5
_COUNTER_HEADER = re.compile(r"x(\.\d+)?|v1|#|n[or]?\.?|row|level_0|name|sample", re.IGNORECASE)
_NUMBERED_HEADER = re.compile(r"(.*?)(\d+)")
_NAME = re.compile(r"(?![+-]?[\d.,]+\s).*[^\W\d]")  # has a letter, and is no number with a unit


def row_name_columns(layout: Layout) -> list[int]:
    """The columns that name or number the rows. A table that was saved twice has several."""
    columns: list[int] = []
    for column, name in enumerate(layout.header or [""] * min(1, layout.width)):
        is_leading = column == len(columns)
        if layout.header and ROW_NAME_HEADER.fullmatch(name):
            found = _may_be_ids(layout.sample(column)) and (is_leading or _are_distinct(layout.sample(column)))
            found &= is_leading or bool(name)
        else:
            is_first_text = all(layout.is_numeric(earlier) for earlier in columns)
            found = is_leading and is_first_text and _looks_like_row_names(layout, column, name)
        if found:
            columns.append(column)
    return columns


def _may_be_ids(sample: list[str]) -> bool:
    return any(sample) and 2 * sum(map(is_fraction, sample)) <= sum(text != "0" for text in sample)


def _are_distinct(sample: list[str]) -> bool:
    return len(set(sample)) == len(sample)


def _looks_like_row_names(layout: Layout, column: int, name: str) -> bool:
    sample = layout.sample(column)
    if counts_up(sample):
        return bool(_COUNTER_HEADER.fullmatch(name)) and len(sample) > 2 and not _is_first_axis(layout, column)
    are_names = all(is_word(text) and _NAME.match(text) for text in sample)
    return are_names and _are_distinct(sample) and name.lower() not in LABEL_HEADERS


def _is_first_axis(layout: Layout, column: int) -> bool:
    """Whether a column is the x of x and y, or the V1 of V1 and V2, and not R's name for an index."""
    name, *later = (name.lower() for name in (layout.header or [""])[column:])
    return name not in later and {"x": "y", "v1": "v2"}.get(name) in later


def refuse_counter(layout: Layout, column: int, texts: list[str]) -> None:
    """Stop at a first column that may be either data or an index."""
    if len(texts) >= _SUSPECT_RUN and counts_up(texts):
        raise layout.source.error(
            f"{layout.place(column)} counts {', '.join(texts[:3])}, …, so it may number the rows. If it does, call "
            f"it 'index' in the header; if it is data, write its first value as {texts[0]}.0.",
            layout.head[0].line,
        )


def coordinate_columns(layout: Layout, row_names: list[int], *, any_number: bool = False) -> list[int]:
    """The columns x, y and z; else a numbered family such as UMAP_1, UMAP_2; else the only numbers there are."""
    header = layout.header or [""] * layout.width
    names = {column: name.lower() for column, name in enumerate(header) if column not in row_names}
    names = {column: name for column, name in names.items() if name not in LABEL_HEADERS}
    if {"x", "y"} <= set(names.values()):
        return _named_axes(layout, names)
    numeric = [column for column in names if layout.is_numeric(column)]
    families = _numbered_families(names, numeric)
    if len(families) == 1:
        return families[0]
    if not families and numeric and (any_number or len(numeric) == 2):
        refuse_counter(layout, numeric[0], layout.sample(numeric[0]))
        return list(names) if any_number and not layout.header else numeric
    found = ", ".join(map(repr, header[:12])) + ", …" * (len(header) > 12) if layout.header else "no header"
    raise layout.source.error(
        f"cannot tell which columns are the coordinates (found {found}). Call them x and y in the header, and give "
        "each point a row: a transposed table must be turned first."
    )


def _named_axes(layout: Layout, names: dict[int, str]) -> list[int]:
    axes = []
    for axis in "xyz":
        columns = [column for column, name in names.items() if name == axis]
        if len(columns) > 1:
            raise layout.source.error(f"{' and '.join(map(layout.place, columns))} are both {axis}. Rename one.")
        axes += [column for column in columns if axis != "z" or layout.is_numeric(column)]
    return axes


def _numbered_families(names: dict[int, str], numeric: list[int]) -> list[list[int]]:
    members = defaultdict(list)
    for column, name in names.items():
        if match := _NUMBERED_HEADER.fullmatch(name):
            members[match[1]].append((int(match[2]), column))
    families = [sorted(family) for family in members.values() if len(family) > 1]
    # Seurat's RNA_snn_res.0.5 and RNA_snn_res.0.8 share a stem too, but do not count up.
    counted = [[column for _, column in family] for family in families if counts_up([str(n) for n, _ in family])]
    return [family for family in counted if set(family) & set(numeric)]
