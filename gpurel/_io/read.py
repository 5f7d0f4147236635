"""Read a matrix or a table of features with its embedding, or the points of a path."""

import warnings

import numpy as np
import pandas as pd
from anndata import AnnData

from . import columns
from .match import Match, Names, check_pairing_by_order, name_columns, shared_names
from .spelling import ANY_NAMES, MISSING, TISSUE, UNNAMED, is_word
from .table import File, Table, read_table

NOTES_KEY = "gpurel_reading"


def read_tables(features: File, embedding: File, *, max_bytes: int | None = None) -> AnnData:
    """Read a table of features and a table of coordinates, as `read` does, from paths or from open files.

    Parameters
    ----------
    features, embedding
        Each a path or a binary file.
    max_bytes
        The most that each file may hold, after decompression.

    Returns
    -------
    The same as `read`.

    Examples
    --------
    >>> from io import BytesIO
    >>> read_tables(BytesIO(b"cell,CD3E\\na,1.5\\nb,0"), BytesIO(b"cell,x,y\\nb,3,4\\na,1,2")).obsm["X_embedding"][0]
    array([1., 2.])
    """
    return join(read_table(features, max_bytes), read_table(embedding, max_bytes, all_text=True))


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

    Examples
    --------
    >>> from io import BytesIO
    >>> read_points(BytesIO(b"y;x\\n0,5;1")).tolist()
    [[1.0, 0.5]]
    """
    table = read_table(file, max_bytes, all_text=True)
    if not any(table.header):
        rows = table.texts.to_numpy()  # pandas' header 0,1 stands out only above numbers that are written as floats.
        if len(rows) > 1 and list(rows[0, :2]) == ["0", "1"] and not any(map(str.isdigit, rows[1:].ravel())):
            raise ValueError(f"{table.name}: 0, 1 may be a header or a point. Put the header x, y there, or above it.")
        return table.numbers(table.numeric)
    found = columns.coordinates(table, any_number=True)
    if not all(is_word(table.header[column]) for column in found) and table.header[found[0] :][:2] != ["0", "1"]:
        raise ValueError(f"{table.name}: {table.header} is neither a header nor a whole point. Call the columns x, y.")
    return table.numbers(found)


def join(features: AnnData | Table, table: Table) -> AnnData:
    """A matrix or a table of features, with the coordinates and labels of its embedding."""
    table = columns.with_header(table)
    if isinstance(features, Table):
        _check_roles(features := columns.with_header(features), table)
    axes = columns.coordinates(table)
    coords, theirs = table.numbers(axes, lambda text: text.lower() in MISSING), name_columns(table, axes)
    adata, ours, match = _cells(features, theirs, coords)
    if not match:
        check_pairing_by_order(ours, theirs, adata.n_obs, table)
    rows = match[2] if match else np.arange(len(coords))
    used = [each for each in theirs if each.is_certain or (match and each is match[1])]
    if isinstance(features, Table):
        lists = [each.names for each in ours if not each.is_count] + [each.names[rows] for each in used]
        adata.obs_names = next((n for n in lists + [each.names for each in ours] if n.is_unique), adata.obs_names)
    labels = columns.labels(table, axes + [each.column for each in used if each.names.is_unique])
    kept = (rows >= 0) & ~np.isnan(coords[rows, 0])
    if not kept.all():
        warnings.warn(f"{(~kept).sum():,} cells have no coordinates in {table.name}, and are left out.", stacklevel=4)
        adata = adata.to_memory()[kept].copy()
    for name in labels:
        adata.obs[name] = labels[name].array[rows[kept]]
    adata.obsm["X_embedding"] = coords[rows[kept]]
    if TISSUE.search(table.header[axes[0]]):
        adata.obsm["spatial"] = coords[rows[kept]]
    are_counts = match and match[0].is_count and match[1].is_count
    pairing = f"by {match[0].place} and {match[1].place}" if match and not are_counts else "by their order"
    adata.uns[NOTES_KEY] += (
        f"\nTook the coordinates from {' and '.join(map(table.place, axes[:3]))} of {table.name}."
        f"\nPaired {kept.sum():,} cells with its {len(coords):,} rows {pairing}. Its labels: {list(labels) or 'none'}."
    )
    return adata


def _cells(features: AnnData | Table, theirs: list[Names], xy: np.ndarray) -> tuple[AnnData, list[Names], Match | None]:
    """The matrix, the lists that name its cells, and their match. The names settle which way a table lies."""
    if isinstance(features, AnnData):
        ours = [Names(features.obs_names.astype(str), "the matrix's cell names")]
        for name, values in features.obs.items():
            if values.dtype.kind in "iuO" and values[:100].is_unique:
                ours.append(Names(pd.Index(values.astype(str)), f"the matrix's label {name!r}", is_certain=False))
        return features, ours, shared_names(ours, theirs)
    ours, lying, n_rows = name_columns(features, []), "columns", len(xy)
    match = shared_names(ours, theirs)
    if not match or match[0].is_count:
        cells = [column for column in features.numeric if column or not ANY_NAMES.fullmatch(features.header[0])]
        header = pd.Index(features.header)[cells]
        in_header = shared_names([Names(header, "", is_index=True)], theirs) if len(header) else None
        fits_rows = n_rows == len(features.values) and not features.header[0].lower().startswith("gene")
        is_named = in_header and not in_header[0].is_count and (len(header) >= n_rows or not fits_rows)
        if is_named or (n_rows == len(header) and not fits_rows):
            features, lying = columns.transposed(features, cells), "rows"
            ours = [Names(pd.Index(list(features.text(0))), f"the header of {features.name}", 0)]
            match = shared_names(ours, theirs)
    ours = [each for each in ours if each.is_certain or (match and each is match[0])]
    paired = pd.DataFrame(xy).reindex(match[2] if match else range(len(features.values))).to_numpy()
    adata = columns.to_anndata(features, [each.column for each in ours if each.names.is_unique], paired)
    size = f"{adata.n_obs:,} cells and {adata.n_vars:,} genes, with genes in {lying}"
    adata.uns[NOTES_KEY] = f"Read {features.name} as a table of {size}. Labels, not genes: {list(adata.obs) or 'none'}."
    return adata, ours, match


def _check_roles(features: Table, embedding: Table) -> None:
    if not any(features.header):
        way_out = "Add the genes' names above them; if they are the names, add a first column called 'cell'"
        raise ValueError(f"{features.name}: there are numbers where the header should be. {way_out}.")
    both, way_out = f"{features.name} and {embedding.name}", "Give the genes' values first, then the coordinates."
    ours, theirs = features.numeric, embedding.numeric
    if len(ours) == len(theirs) and np.array_equal(features.values[:, ours], embedding.values[:, theirs], True):
        raise ValueError(f"{both} are the same table, given twice. {way_out} Split a table that has both.")
    (rank, axes), (other_rank, other_axes) = map(columns.find_coordinates, (features, embedding))
    # Coordinates are few. Even a table of principal components goes with more genes than it has columns.
    is_wider = len(theirs) > len(ours) + 3 * bool(other_axes)
    is_named = rank < UNNAMED and len(axes) == 2 and len(ours) <= len(theirs) + 1
    if axes and other_rank >= UNNAMED and (is_wider or is_named):
        raise ValueError(f"{both} look swapped. {way_out} If they are not, call the coordinates x and y.")
