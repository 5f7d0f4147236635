"""Files in and out: what scanpy, Seurat, Cell Ranger and spreadsheets write, and CSV that is safe to open."""

import os
from pathlib import Path

from anndata import AnnData

from ._io import NOTES_KEY, SUFFIXES, join, read_matrix, read_points, read_table, read_tables, to_csv

__all__ = ["read", "read_points", "read_tables", "to_csv"]


def read(
    file: str | os.PathLike[str],
    embedding: str | os.PathLike[str] | None = None,
    *,
    modality: str | None = None,
    backed: bool = False,
    verbose: bool = True,
) -> AnnData:
    """Read a matrix in any common format, with or without a table that holds its embedding.

    Parameters
    ----------
    file
        An `.h5ad`, `.zarr`, `.h5mu` or `.loom`; Cell Ranger's `.h5` or matrix folder; or a table with genes in columns
        or in rows, as text, `.xlsx` or `.parquet`.
    embedding
        A table with a row for each cell, such as `projection.csv` or `tissue_positions.csv`. Its rows are matched by
        any column that holds the cells' names, or else by their order. Cells that it lacks are left out.
    modality
        The modality of a MuData, or the feature type of Cell Ranger's matrix. By default gene expression.
    backed
        Whether the matrices of an AnnData or MuData stay on disk. They are loaded if cells have to be left out.
    verbose
        Whether to print what was read as what.

    Returns
    -------
    Cells × genes, in the order of `file`. `uns["gpurel_reading"]` says what was read as what. A table's coordinates are
    `obsm["X_embedding"]`, and also `obsm["spatial"]` if they are positions in tissue. Its labels are in `obs`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "counts.csv").write_text("gene,AAC.1,GGT.1\\nCD3E,4,0\\nLYZ,0,9\\nNKG7,1,0")
    ...     _ = Path(folder, "umap.csv").write_text("Barcode,UMAP-1,UMAP-2\\nGGT-1,3,4\\nAAC-1,1,2")
    ...     adata = read(f"{folder}/counts.csv", f"{folder}/umap.csv", verbose=False)
    >>> adata.shape, adata.obsm["X_embedding"].tolist()
    ((2, 3), [[1.0, 2.0], [3.0, 4.0]])
    """
    for path in map(Path, filter(None, (file, embedding))):
        if path.name.lower().removesuffix(".gz").endswith((".rds", ".rdata", ".rda", ".robj", ".qs", ".h5seurat")):
            raise ValueError(f"Only R reads {path}. Save a Seurat object as .h5ad, or its matrix and UMAP as tables.")
        if not path.exists():
            raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    if embedding and _is_matrix(Path(embedding)):
        raise ValueError(f"The embedding must be a table, and {embedding} is a matrix. Are the two files swapped?")
    if _is_matrix(Path(file)):
        table = embedding and read_table(embedding, None, all_text=True)
        try:
            adata, kind = read_matrix(Path(file), modality, backed)
        except (OSError, EOFError, KeyError, TypeError, RuntimeError, AttributeError) as error:
            raise OSError(
                f"{file} may be cut short or of another format: it cannot be read as AnnData, MuData, loom or Cell "
                f"Ranger's matrix. Copy or write it anew. ({error.__cause__ or error})"
            ) from error
        adata.uns[NOTES_KEY] = f"Read {file} as {kind}: {adata.n_obs:,} cells and {adata.n_vars:,} genes."
        adata = join(adata, table) if table else adata
    elif modality:
        raise ValueError(f"{file} has no modalities. Leave that option out.")
    elif embedding:
        adata = read_tables(file, embedding)
    else:
        raise ValueError(f"{file} is none of {', '.join(SUFFIXES)}. Unpack it, or if it is a table, add --embedding.")
    if verbose:
        print(adata.uns[NOTES_KEY])
    return adata


def _is_matrix(file: Path) -> bool:
    return file.is_dir() or file.suffix.lower() in SUFFIXES or ".mtx" in file.suffixes
