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

from ..tables import read_tables

_LOADED_WHOLE_BYTES = 2**29
"""Plots read the matrix again, so a file up to this size is loaded. A larger one's matrices stay on disk."""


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
            adata = _open_anndata(file, stack, stream=getattr(arguments, "memory_limit", None) is not None)
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise OSError(
                f"{file} cannot be read as AnnData: {error}. "
                "It may be cut short or of another format; copy or write it anew."
            ) from error
        yield adata


def _open_anndata(file: Path, stack: ExitStack, stream: bool) -> AnnData:
    is_zarr = file.suffix.lower() == ".zarr"
    if not stream and sum(part.stat().st_size for part in (file, *file.rglob("*"))) <= _LOADED_WHOLE_BYTES:
        return anndata.read_zarr(file) if is_zarr else anndata.read_h5ad(file)
    root: Any = zarr.open_group(file, mode="r") if is_zarr else stack.enter_context(h5py.File(file, "r"))
    parts: dict[str, Any] = {
        name: anndata.io.read_elem(root[name]) for name in ("obs", "var", "obsm", "uns") if name in root
    }
    parts |= {
        name: {key: _on_disk(root[name][key]) for key in root[name]} for name in ("layers", "obsp") if name in root
    }
    if "raw/X" in root:
        parts["raw"] = {"X": _on_disk(root["raw/X"]), "var": anndata.io.read_elem(root["raw/var"])}
    return AnnData(_on_disk(root["X"]) if "X" in root else None, **parts)


def _on_disk(element: Any) -> Any:
    return element if hasattr(element, "dtype") else anndata.io.sparse_dataset(element)


def matrix_options(arguments: Namespace) -> dict[str, Any]:
    """Those that every command passes on."""
    dims = arguments.dims
    return {
        "dims": dims[0] if dims is not None and len(dims) == 1 else dims,
        **{name: getattr(arguments, name) for name in ("layer", "use_raw", "mask_var", "normalize", "backend")},
    }


def basis_of(arguments: Namespace) -> str | None:
    return arguments.basis or (None if arguments.embedding is None else "embedding")
