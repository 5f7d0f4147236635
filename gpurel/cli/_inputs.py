"""Opening FILE, for reading only."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
import zarr
from anndata import AnnData

from .._data import Matrix
from .._io import read_tables

_LOADED_WHOLE_BYTES = 2**30


@contextmanager
def opened(arguments: Namespace) -> Iterator[AnnData]:
    file: Path = arguments.file
    if not file.exists():
        raise FileNotFoundError(f"There is no file {file}. Check its name and folder.")
    if file.suffix.lower() not in (".h5ad", ".zarr"):
        if arguments.embedding is None:
            raise ValueError(f"{file} is neither .h5ad nor .zarr. For a table of features, add --embedding TABLE.")
        yield read_tables(file, arguments.embedding)
        return
    if arguments.embedding is not None:
        raise ValueError(f"--embedding goes with a table of features. Choose one of those in {file} with --basis.")
    with ExitStack() as stack:
        try:
            is_zarr = file.suffix.lower() == ".zarr"
            root = zarr.open_group(file, mode="r") if is_zarr else stack.enter_context(h5py.File(file, "r"))
            # HDF5 files from before anndata 0.8 do not say how their elements are encoded.
            adata = _read(root, arguments) if is_zarr or "encoding-type" in root.attrs else anndata.read_h5ad(file)
        except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise OSError(
                f"{file} may be cut short or of another format: it cannot be read as AnnData. Copy or write it anew. "
                f"({error.__cause__ or error})"
            ) from error
        yield adata


def _read(root: Any, arguments: Namespace) -> AnnData:
    """Matrices stay on disk, except the one to be analysed if it is small: some methods and plots read it again."""
    chosen = "raw/X" if "raw/X" in root and arguments.use_raw is not False else "X"
    chosen = chosen if arguments.layer is None else f"layers/{arguments.layer}"
    room = _LOADED_WHOLE_BYTES if getattr(arguments, "memory_limit", None) is None else 0

    def matrix(name: str) -> Any:
        stored = root[name] if hasattr(root[name], "dtype") else anndata.io.sparse_dataset(root[name])
        if name == chosen and (on_disk := Matrix(stored).storage).n_bytes <= room:
            return on_disk.in_memory()
        return stored

    parts = {name: anndata.io.read_elem(root[name]) for name in ("obs", "var", "obsm", "uns") if name in root}
    groups = {name: {key: matrix(f"{name}/{key}") for key in root[name]} for name in ("layers", "obsp") if name in root}
    if "raw/X" in root:
        groups["raw"] = {"X": matrix("raw/X"), "var": anndata.io.read_elem(root["raw/var"])}
    elements: dict[str, Any] = parts | groups
    return AnnData(matrix("X") if "X" in root else None, **elements)


def loading_code(arguments: Namespace) -> str:
    """Python that makes the same `adata`."""
    file = str(arguments.file.absolute())
    if arguments.embedding is not None:
        return f"adata = gpurel.tables.read_tables({file!r}, {str(arguments.embedding.absolute())!r})"
    return f"import anndata\n\nadata = anndata.read_{arguments.file.suffix.lower()[1:]}({file!r})"


def matrix_options(arguments: Namespace) -> dict[str, Any]:
    """Those that every command passes on."""
    dims = arguments.dims
    return {
        "dims": dims[0] if dims is not None and len(dims) == 1 else dims,
        **{name: getattr(arguments, name) for name in ("layer", "use_raw", "mask_var", "normalize", "backend")},
    }


def basis_of(arguments: Namespace) -> str | None:
    return arguments.basis or (None if arguments.embedding is None else "embedding")
