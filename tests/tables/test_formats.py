"""Every format gives the data, and so the ranking, of an .h5ad."""

import gzip
import io
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

import gpurel
from gpurel.cli import main
from gpurel.tables import read, read_tables

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture
def adata(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = gpurel.datasets.branching(300, 40).to_anndata()
    adata = anndata.AnnData(cells.X.expm1().rint(), obsm={"X_umap": cells.obsm["X_umap"].astype(float).round(4)})
    adata.obs_names, adata.var_names = [f"AAC{cell}T-1" for cell in range(300)], [f"G{gene}" for gene in range(40)]
    coordinates(adata, ["UMAP-1", "UMAP-2"])[::-1].to_csv("projection.csv")
    return adata


def frame(adata):
    return pd.DataFrame(sparse.csr_matrix(adata.X).toarray(), list(adata.obs_names), list(adata.var_names))


def coordinates(adata, names):
    return pd.DataFrame(adata.obsm["X_umap"], adata.obs_names, names).rename_axis("Barcode")


def with_antibody(adata):
    """Genes × cells and the features' table, as Cell Ranger has them."""
    names, types = [*adata.var_names, "CD3"], ["Gene Expression"] * adata.n_vars + ["Antibody Capture"]
    matrix = sparse.vstack([adata.X.T, np.full((1, adata.n_obs), 7)]).tocsc().astype(np.int32)
    return matrix, pd.DataFrame({"id": [f"ENS{name}" for name in names], "name": names, "feature_type": types})


def write_h5(adata, name):
    matrix, features = with_antibody(adata)
    with h5py.File(name, "w") as file:
        for part in "data", "indices", "indptr", "shape":
            file[f"matrix/{part}"] = getattr(matrix, part)
        file["matrix/barcodes"] = np.array(list(adata.obs_names), "S")
        for part, values in features.assign(genome="GRCh38").items():
            file[f"matrix/features/{part}"] = np.array(list(values), "S")


def write_mtx(adata, name):
    matrix, features = with_antibody(adata)
    prefix, ending, opener = ("GSM1_", ".gz", gzip.open) if name.endswith(".gz") else ("", "", open)
    folder = Path("." if prefix else name)
    folder.mkdir(exist_ok=True)
    with opener(folder / f"{prefix}matrix.mtx{ending}", "wb") as file:
        scipy_io.mmwrite(file, matrix)
    features.to_csv(folder / f"{prefix}features.tsv{ending}", sep="\t", header=False, index=False)
    pd.Series(adata.obs_names).to_csv(folder / f"{prefix}barcodes.tsv{ending}", header=False, index=False)


def write_loom(adata, name):
    with h5py.File(name, "w") as file:
        file["matrix"] = adata.X.T.toarray()
        file["row_attrs/Gene"] = np.array(list(adata.var_names), "S")
        file["col_attrs/CellID"] = list(adata.obs_names)
        file["col_attrs/X_umap"] = adata.obsm["X_umap"]


def write_h5mu(adata, name, modality="rna"):
    """The other modality has more cells, in another order. The embedding and a label belong to both."""
    names = ["more", *adata.obs_names[::-1]]
    parts = {
        "mod/adt": anndata.AnnData(np.ones((301, 1)), pd.DataFrame(index=names)),
        f"mod/{modality}": anndata.AnnData(adata.X, adata.obs, adata.var),
        "obs": pd.DataFrame({"name": pd.Categorical(names)}, names),
        "obsmap": {"adt": np.arange(1, 302), modality: np.r_[0, 300:0:-1]},
        "obsm": {"X_umap": coordinates(adata, ["x", "y"]).reindex(names).to_numpy(), "adt": np.ones((301, 1), bool)},
    }
    with h5py.File(name, "w") as file:
        for key, part in parts.items():
            anndata.io.write_elem(file.require_group("mod") if "/" in key else file, key.split("/")[-1], part)


def write_workbook(adata, name):
    with pd.ExcelWriter(name) as workbook:
        pd.DataFrame({"About": ["Table S1"]}).to_excel(workbook, sheet_name="About")
        frame(adata).T.to_excel(workbook, sheet_name="Counts")


WRITERS = {
    "cells.h5ad": lambda adata, name: adata.write_h5ad(name),
    "cells.zarr": lambda adata, name: adata.write_zarr(name),
    "cells.h5mu": write_h5mu,
    "cells.loom": write_loom,
    "filtered_feature_bc_matrix.h5": write_h5,
    "filtered_feature_bc_matrix": write_mtx,
    "GSM1_matrix.mtx.gz": write_mtx,
    "cells.xlsx": lambda adata, name: frame(adata).to_excel(name, startrow=1, startcol=1),
    "genes.xlsx": write_workbook,
    "cells.parquet": lambda adata, name: frame(adata).to_parquet(name),
    "genes.tsv.gz": lambda adata, name: frame(adata).T.to_csv(name, sep="\t"),
}


def ranking(*arguments):
    assert main(["run", *arguments, "--normalize", "--out", "out", "--plots", "none"]) == 0
    return pd.read_csv("out/relevance.csv")


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_ranking_of_an_h5ad(adata, capsys, name):
    adata.write_h5ad("reference.h5ad")
    WRITERS[name](adata, name)
    found = read(name, "projection.csv")
    assert f"Read {name} " in capsys.readouterr().out
    pd.testing.assert_frame_equal(frame(found), frame(adata), check_dtype=False, check_index_type=False)
    np.testing.assert_allclose(found.obsm["X_embedding"], adata.obsm["X_umap"], rtol=1e-12)
    expected = ranking("reference.h5ad")
    assert expected["relevance"][0] > 0
    pd.testing.assert_frame_equal(ranking(name, "--embedding", "projection.csv"), expected, rtol=1e-3)
    if name in ("cells.h5mu", "cells.loom"):
        pd.testing.assert_frame_equal(ranking(name), expected, rtol=1e-3)


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
@pytest.mark.parametrize("dense", [False, True])
def test_a_matrix_on_disk_with_an_embedding_of_fewer_cells(adata, capsys, name, dense):
    adata.X = adata.X.toarray() if dense else adata.X
    adata.raw = adata
    adata.layers["copy"] = adata.X
    WRITERS[name](adata, name)
    some = adata[np.arange(300) % 5 > 0].copy()
    some.write_h5ad("reference.h5ad")
    coordinates(some, ["x", "y"])[::-1].to_csv("some.csv")
    for option in "--use-raw", "--no-use-raw", "--layer=copy":
        found = ranking(name, "--embedding", "some.csv", option)
        assert "60 cells have no coordinates" in capsys.readouterr().err
        pd.testing.assert_frame_equal(found, ranking("reference.h5ad", option), rtol=1e-3)


@pytest.mark.parametrize("name", ["tissue_positions.csv", "tissue_positions_list.csv", "cells.csv.gz", "cells.parquet"])
def test_positions_in_tissue(adata, name):
    write_h5(adata, "counts.h5")
    if "tissue" in name:
        table = coordinates(adata, ["pxl_col_in_fullres", "pxl_row_in_fullres"]).iloc[::-1, ::-1]
        table = table.assign(in_tissue=1, array_row=np.arange(300) // 20, array_col=np.arange(300) % 20)
        table = table.iloc[:, [2, 3, 4, 0, 1]]
        table.loc["OUTSIDE-1"] = 0
        table.to_csv(name, header="list" not in name)
    else:
        table = coordinates(adata, ["x_centroid", "y_centroid"])[::-1].rename_axis("cell_id").reset_index()
        table = table.assign(transcript_counts=5, cell_area=np.arange(300) / 3)
        table.to_csv(name, index=False) if "csv" in name else table.astype({"cell_id": bytes}).to_parquet(name)
    np.testing.assert_allclose(read("counts.h5", name).obsm["spatial"], adata.obsm["X_umap"], rtol=1e-12)


def test_modalities_are_named_and_can_be_chosen(adata):
    write_h5mu(adata, "cells.h5mu", "atac")
    with pytest.raises(ValueError, match=r"modalities \['adt', 'atac'\]"):
        read("cells.h5mu")
    found = read("cells.h5mu", modality="atac")
    assert found.obs["name"].tolist() == list(adata.obs_names)
    write_h5(adata, "counts.h5")
    assert frame(read("counts.h5", modality="Antibody Capture")).max().to_dict() == {"CD3": 7}
    for name in "cells.h5ad", "genes.tsv.gz":
        WRITERS[name](adata, name)
        with pytest.raises(ValueError, match="has no modalities"):
            read(name, "projection.csv", modality="adt")


def test_a_label_of_the_matrix_may_hold_the_names(adata):
    adata.obs["barcode"], adata.obs_names = list(adata.obs_names), list(map(str, range(300)))
    adata.write_h5ad("cells.h5ad")
    pd.read_csv("projection.csv").to_csv("projection.csv")  # Now both files have row numbers too.
    np.testing.assert_allclose(read("cells.h5ad", "projection.csv").obsm["X_embedding"], adata.obsm["X_umap"])


def test_a_missing_library_or_part_is_named(adata, monkeypatch):
    frame(adata).to_parquet("cells.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ValueError, match="extra 'parquet'"):
        read("cells.parquet", "projection.csv")
    write_mtx(adata, "folder")
    Path("folder/barcodes.tsv").unlink()
    with pytest.raises(ValueError, match=r"barcodes\.tsv is missing"):
        read("folder")
    Path("seurat.rds").write_bytes(gzip.compress(b"X\n\0\0\0\3"))
    with pytest.raises(ValueError, match="Seurat object"):
        read("seurat.rds")


def test_geo_s_three_files_may_be_called_counts_and_must_fit(adata):
    write_mtx(adata, "GSM1_matrix.mtx.gz")
    Path("GSM1_matrix.mtx.gz").rename("GSM1_counts.mtx.gz")
    np.testing.assert_array_equal(frame(read("GSM1_counts.mtx.gz")), frame(adata))
    pd.Series(adata.obs_names).to_csv("GSM1_barcodes.tsv.gz", index=False)
    with pytest.raises(ValueError, match=r"is \(41, 300\), but the features and barcodes have \(41, 301\) lines"):
        read("GSM1_counts.mtx.gz")


def test_a_loom_from_seurat_keeps_its_names(adata):
    write_loom(adata, "cells.loom")
    with h5py.File("cells.loom", "a") as file:
        file.move("row_attrs/Gene", "row_attrs/gene_names")
        file.move("col_attrs/CellID", "col_attrs/cell_names")
    pd.testing.assert_frame_equal(frame(read("cells.loom")), frame(adata))


@pytest.mark.parametrize("name", ["cells.csv.zip", "cells.csv.xz", "cells.h5ad.gz"])
@pytest.mark.parametrize("embedding", [None, "projection.csv"])
def test_a_packed_file_is_to_be_unpacked(adata, name, embedding):
    adata.write_h5ad("cells.h5ad")
    Path("cells.h5ad.gz").write_bytes(gzip.compress(Path("cells.h5ad").read_bytes()))
    if "csv" in name:
        frame(adata).to_csv(name)
    with pytest.raises(ValueError, match="Unpack it"):
        read(name, embedding)


@pytest.mark.parametrize("method", ["to_excel", "to_parquet"])
def test_packed_uploads_are_bounded_and_checked(method):
    getattr(pd.DataFrame({"A": np.zeros(20_000)}), method)(packed := io.BytesIO(), index=False)
    with pytest.raises(ValueError, match="over the limit"):
        read_tables(io.BytesIO(packed.getvalue()), io.BytesIO(), max_bytes=packed.tell() + 1)
    with pytest.raises(ValueError, match=r"damaged|corrupted"):
        read_tables(io.BytesIO(packed.getvalue()[:-100]), io.BytesIO())
