"""Files that hold a matrix with its cells and genes: AnnData, MuData, loom and Cell Ranger's."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import zarr
from anndata import AnnData, read_h5ad
from anndata.io import read_elem, read_mtx, sparse_dataset
from scipy import sparse

SUFFIXES = (".h5ad", ".zarr", ".h5mu", ".loom", ".h5", ".hdf5")
_RNA = ("rna", "gex", "gene expression")
_LOOM_NAMES = ("CellID", "Gene", "obs_names", "var_names", "cell_names", "gene_names")


def read_matrix(file: Path, modality: str | None, backed: bool) -> tuple[AnnData, str]:
    """The data, and the name of their format."""
    if file.suffix.lower() not in SUFFIXES:
        return _one_feature_type(_read_mtx(file), modality)
    root: Any = zarr.open_group(file, mode="r") if file.is_dir() else h5py.File(file, "r")
    if not {"obs", "col_attrs"} & set(root) and file.suffix.lower() == ".h5":
        from scanpy import read_10x_h5  # Slow to import.

        return _one_feature_type(read_10x_h5(file, gex_only=False), modality)
    if "mod" in root or modality:
        modality = _choose(list(root.get("mod", ())), modality)
        return _read_modality(root, modality, backed), f"the modality {modality!r} of MuData"
    if "col_attrs" in root:
        return _read_loom(root), "loom"
    # HDF5 files from before anndata 0.8 do not say how their elements are encoded.
    is_old = "encoding-type" not in root.attrs and not file.is_dir()
    return read_h5ad(file) if is_old else _read_anndata(root, backed), "AnnData"


def _choose(names: list[str], wanted: str | None) -> str:
    fitting = [name for name in names if name == wanted or (not wanted and (name.lower() in _RNA or len(names) == 1))]
    if not fitting:
        found = f"the modalities {names}. Choose one with modality" if names else "no modalities. Leave that option out"
        raise ValueError(f"The file has {found}.")
    return fitting[0]


def _one_feature_type(adata: AnnData, modality: str | None) -> tuple[AnnData, str]:
    types = adata.var.get("feature_types", pd.Series("Gene Expression", adata.var_names))
    modality = _choose(types.unique().tolist(), modality)
    return adata[:, (types == modality).to_numpy()].copy(), f"the {modality} of Cell Ranger's matrix"


def _read_anndata(root: Any, backed: bool) -> AnnData:
    def matrix(stored: Any) -> Any:
        return read_elem(stored) if not backed else stored if hasattr(stored, "dtype") else sparse_dataset(stored)

    parts: dict[str, Any] = {name: read_elem(root[name]) for name in ("obs", "var", "obsm", "uns") if name in root}
    for name in {"layers", "obsp", "varm", "varp"} & set(root):
        parts[name] = {key: matrix(root[name][key]) for key in root[name]}
    if "raw/X" in root:
        parts["raw"] = {"X": matrix(root["raw/X"]), "var": read_elem(root["raw/var"])}
    return AnnData(matrix(root["X"]) if "X" in root else None, **parts)


def _read_modality(root: Any, modality: str, backed: bool) -> AnnData:
    """One modality, with the labels and embeddings that all share."""
    adata, obs = _read_anndata(root["mod"][modality], backed), read_elem(root["obs"])
    rows = np.argsort(place := np.ravel(root["obsmap"][modality][...]))[np.count_nonzero(place == 0) :]
    for name in obs.columns.difference(adata.obs.columns):
        adata.obs[name] = obs[name].iloc[rows].array
    for key, coords in read_elem(root["obsm"]).items():
        if key not in root["mod"]:  # Those entries mark the modalities' cells.
            adata.obsm[f"{key}_joint" if key in adata.obsm else key] = np.asarray(coords)[rows]
    return adata


def _read_loom(root: h5py.File) -> AnnData:
    """anndata has dropped its reader of this format, which is a dense matrix of genes × cells and two tables."""

    def matrix(stored: h5py.Dataset) -> sparse.csr_matrix:
        return sparse.vstack([sparse.csr_matrix(stored[:, at : at + 512].T) for at in range(0, stored.shape[1], 512)])

    def table(group: h5py.Group) -> pd.DataFrame:
        parts = [(key, part) for key, part in group.items() if part.ndim == 1]
        frame = pd.DataFrame({key: (v.asstr("utf-8") if v.dtype.kind in "OS" else v)[:] for key, v in parts})
        return next((frame.set_index(name).rename_axis(None) for name in _LOOM_NAMES if name in frame), frame)

    obsm = {key: part[:] for key, part in root["col_attrs"].items() if part.ndim == 2}
    layers = {key: matrix(part) for key, part in root.get("layers", {}).items()}
    return AnnData(matrix(root["matrix"]), table(root["col_attrs"]), table(root["row_attrs"]), obsm=obsm, layers=layers)


def _read_mtx(path: Path) -> AnnData:
    """scanpy's reader has to be told whether the three files are gzipped, and the prefix that GEO gives them."""
    found = sorted(path.glob("*matrix.mtx*")) if path.is_dir() else [path]
    if len(found) != 1:
        raise ValueError(f"{path} is no .zarr, and holds {len(found)} files called matrix.mtx. Name the matrix's file.")
    folder, prefix = found[0].parent, found[0].name.partition(".mtx")[0].removesuffix("matrix").removesuffix("counts")

    def listed(*stems: str) -> pd.DataFrame:
        files = [folder / f"{prefix}{stem}.tsv{ending}" for stem in stems for ending in (".gz", "")]
        if not (file := next(filter(Path.exists, files), None)):
            raise ValueError(f"{files[1]} is missing. Put it beside {found[0].name}, gzipped or not.")
        return pd.read_csv(file, sep="\t", header=None, dtype=str, na_filter=False)

    var = listed("features", "genes").iloc[:, :3].rename(columns={0: "gene_ids", 1: "name", 2: "feature_types"})
    var = var.set_index("name" if "name" in var else "gene_ids").rename_axis(None)
    matrix, obs = read_mtx(found[0]).X, pd.DataFrame(index=list(listed("barcodes")[0]))
    if matrix.shape != (lines := (len(var), len(obs))):
        raise ValueError(f"{found[0]} is {matrix.shape}, but the features and barcodes have {lines} lines. Match them.")
    return AnnData(matrix.T.tocsr(), obs, var)
