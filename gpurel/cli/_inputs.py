"""Opening FILE, for reading only, and choosing its embedding."""

import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import h5py
import numpy as np
from anndata import AnnData

from .. import tables
from .._anndata import basis_key, column, embedding_keys
from .._checks import check_choice
from .._data import Matrix
from .._io import NOTES_KEY
from .._path.labels import as_text

_LOADED_WHOLE_BYTES = 2**30


@contextmanager
def opened(arguments: Namespace) -> Iterator[AnnData]:
    """Matrices stay on disk, except the one to be analysed if it is small: some methods and plots read it again."""
    with ExitStack() as stack:
        with _killable():
            adata = tables.read(
                arguments.file, arguments.embedding, modality=arguments.modality, backed=True, verbose=False
            )
            arguments.log.note(adata.uns[NOTES_KEY])
            stored = _chosen_matrix(adata, arguments)
            if is_hdf5 := isinstance(element := getattr(stored, "group", stored), h5py.HLObject):
                stack.enter_context(element.file)
            is_loaded = _load_if_small(adata, stored, arguments)
        if is_hdf5 and not is_loaded and arguments.command != "explore":
            stack.enter_context(_killable())
        yield adata


@contextmanager
def _killable() -> Iterator[None]:
    """Let signals end the process at once. While HDF5 loops on a corrupt file, no Python handler runs."""
    before = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _reads_raw(adata: AnnData, arguments: Namespace) -> bool:
    return arguments.layer is None and adata.raw is not None and arguments.use_raw is not False


def _chosen_matrix(adata: AnnData, arguments: Namespace) -> Any:
    if arguments.layer in adata.layers and arguments.layer is not None:
        return adata.layers[arguments.layer]
    return adata.raw.X if _reads_raw(adata, arguments) else adata.X


def _load_if_small(adata: AnnData, stored: Any, arguments: Namespace) -> bool:
    room = _LOADED_WHOLE_BYTES if getattr(arguments, "memory_limit", None) is None else 0
    is_on_disk = hasattr(stored, "group") or hasattr(stored, "chunks")
    if not is_on_disk or (on_disk := Matrix(stored).storage).n_bytes > room:
        return False
    if _reads_raw(adata, arguments):
        adata.raw = AnnData(on_disk.in_memory(), var=adata.raw.var)
    elif arguments.layer is None:
        adata.X = None  # Otherwise anndata would write the values into the file's array.
        adata.X = on_disk.in_memory()
    elif arguments.layer in adata.layers:
        adata.layers[arguments.layer] = on_disk.in_memory()
    return True


def loading_code(arguments: Namespace) -> str:
    """Python that makes the same `adata`."""
    given = [repr(str(file.absolute())) for file in (arguments.file, arguments.embedding) if file]
    given += [f"modality={arguments.modality!r}"] if arguments.modality else []
    return f"adata = gpurel.tables.read({', '.join(given)})"


def matrix_options(arguments: Namespace) -> dict[str, Any]:
    """Those that every command passes on."""
    dims = arguments.dims
    return {
        "dims": dims[0] if dims is not None and len(dims) == 1 else dims,
        **pick(arguments, "layer", "use_raw", "mask_var", "normalize", "backend"),
    }


def pick(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Options have the names of the library's arguments."""
    return {name: getattr(arguments, name) for name in names}


def chosen_cells(adata: AnnData, given: list[str] | None) -> Any:
    """--cells, as the library takes it."""
    if given is None:
        return None
    name, *wanted = given
    labels = column(adata.obs, name, "adata.obs")
    if not wanted and labels.dtype.kind == "b":
        return name
    if not wanted:
        raise ValueError(f"Say which cells to use after the column's name, as in --cells {name} LABEL.")
    for label in wanted:
        check_choice(f"{name!r} label", label, map(as_text, labels.dropna().unique()))
    return labels.map(as_text).isin(wanted).to_numpy()


def choose_basis(adata: AnnData, arguments: Namespace, of_path: str | None = None) -> str:
    """The basis that was asked for; else the table's, a saved path's, the likeliest, or the only one."""
    if arguments.basis:
        return arguments.basis
    if arguments.embedding:
        is_tissue = np.array_equal(adata.obsm.get("spatial"), adata.obsm["X_embedding"])
        return "spatial" if is_tissue and basis_key(adata, of_path or "spatial") == "spatial" else "embedding"
    if of_path:
        return of_path
    likely, others = embedding_keys(adata)
    if not (keys := likely + others):
        raise ValueError(
            f"{arguments.file} holds no embedding. Add one with --embedding TABLE, such as projection.csv."
        )
    if not likely and len(keys) > 1:
        raise ValueError(f"Choose one of the embeddings {keys} with --basis.")
    chosen = basis_key(adata, "umap") or keys[0]
    arguments.log.note(f"Using the embedding {chosen!r}." + f" --basis chooses among {keys}." * (len(keys) > 1))
    return chosen
