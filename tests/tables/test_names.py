"""The cells' names settle which way a table lies, and which row is which."""

import io

import numpy as np
import pandas as pd
import pytest

from gpurel.tables import read_tables

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
N = 30
BARCODES = ["".join(RNG.choice(list("ACGT"), 10)) + "-1" for _ in range(N)]
GENES = pd.DataFrame(RNG.poisson(3, (N, 5)) / 2 + 0.25, BARCODES, ["CD3E", "LYZ", "BID", "Id2", "HLA-A"])
UMAP = pd.DataFrame(RNG.normal(size=(N, 2)).round(4), BARCODES, ["UMAP_1", "UMAP_2"])
SHUFFLE = RNG.permutation(N)


def read(*tables, **options):
    """Tables are text, or frames that are written with their index."""
    files = [io.BytesIO((table if isinstance(table, str) else table.to_csv(**options)).encode()) for table in tables]
    files[0].name, files[1].name = "f.csv", "e.csv"
    return read_tables(*files)


def check(adata, cells=slice(None), genes=GENES.columns):
    assert list(adata.var_names) == list(genes)
    np.testing.assert_array_equal(adata.X, GENES.to_numpy()[cells])
    np.testing.assert_allclose(adata.obsm["X_embedding"], UMAP.to_numpy()[cells], rtol=1e-12)
    return adata.uns["gpurel_reading"]


IN_ROWS = {
    "write.csv": GENES.T.to_csv(),
    "write.table": GENES.T.to_csv(sep="\t", index_label=False),
    "GEO": GENES.T.rename_axis("symbol").reset_index().assign(biotype="coding").to_csv(index=False),
    "ids and symbols": GENES.T.reset_index(names="gene_name").rename("ENSG{}".format).to_csv(),
    "a missing symbol": GENES.T.assign(hgnc_symbol=["CD3E", "", "BID", "NA", "HLA-A"])
    .rename({"BID": "ENSG1"})
    .to_csv(),
    "row numbers": GENES.T.rename_axis("name").reset_index().to_csv(),
    "names last": GENES.T.assign(**{"": GENES.columns}).to_csv(index=False),
    "totals": pd.concat([GENES.T, GENES.T.sum().to_frame("Total").T]).to_csv(),
    "decimal commas": GENES.T.to_csv(sep=";", decimal=","),
}


@pytest.mark.parametrize("features", IN_ROWS.values(), ids=IN_ROWS)
def test_genes_in_rows(features):
    adata = read(features, UMAP.iloc[SHUFFLE])
    assert "genes in rows" in check(adata)
    assert list(adata.obs_names) == BARCODES
    with pytest.warns(UserWarning, match="paired by their order"):
        check(read(features, UMAP.to_csv(index=False)))


@pytest.mark.parametrize("turn", [False, True])
def test_names_settle_a_square_table(turn):
    check(read(GENES[:5].T if turn else GENES[:5], UMAP[4::-1]), slice(5))


@pytest.mark.parametrize("ids", [range(1, N + 1), range(100, 100 + 3 * N, 3)])
def test_genes_in_rows_with_numbers_for_cells_and_genes(ids):
    entrez = ["916", "4069", "637", "3398", "3105"]
    features = pd.DataFrame(GENES.to_numpy().T, pd.Index(entrez, name="GeneID"), ids)
    check(read(features, UMAP.set_axis(pd.Index(ids, name="cell_id")).iloc[SHUFFLE]), genes=entrez)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("{}.1", "{}-1"), ("{}-1", "{}"), ("X10x.{}.2", "10x_{}-2"), ("a b:{}", "a.b.{}")]
)
@pytest.mark.parametrize("turn", [False, True])
def test_names_that_went_through_r(ours, theirs, turn):
    features = GENES.rename(lambda name: ours.format(name[:-2]))
    check(read(features.T if turn else features, UMAP.rename(lambda name: theirs.format(name[:-2])).iloc[SHUFFLE]))


@pytest.mark.parametrize("suffixes", [("-0", "-1"), ("-1", "-2"), ("-1-0", "-1-1"), ("-1_1", "-1_2")])
def test_samples_that_share_barcodes_and_went_through_r(suffixes):
    names = pd.Index([BARCODES[cell // 2][:-2] + suffixes[cell % 2] for cell in range(N)])
    check(read(GENES.set_axis(names.str.replace("-", ".")).T, UMAP.set_axis(names).iloc[SHUFFLE]))


@pytest.mark.parametrize(
    ("image", "cell"), [("fov", "cell_ID"), ("ImageNumber", "ObjectNumber"), ("image", "label"), ("ROI", "Object ID")]
)
@pytest.mark.parametrize("order", [SHUFFLE, np.roll(np.arange(N), 10)], ids=["cells", "images"])
def test_ids_that_begin_anew_in_each_image(image, cell, order):
    ids = {image: np.arange(N) // 10 + 1, cell: np.arange(N) % 10 + 1}
    adata = read(GENES.assign(**ids), UMAP.assign(**ids).iloc[order], index=False)
    assert f"({image!r})" in check(adata)
    assert list(adata.obs_names[9:11]) == ["1_10", "2_1"]


def test_any_column_may_hold_the_names():
    embedding = UMAP.iloc[SHUFFLE].assign(which=lambda table: table.index).set_axis(range(1, N + 1))
    assert "column 4 ('which') of e.csv" in check(read(GENES, embedding))
    check(read(GENES.assign(tag=BARCODES).set_axis(range(1, N + 1)), embedding))


@pytest.mark.parametrize("header", ["EntityID", "ObjectNumber", "label", "Event #", "track"])
@pytest.mark.parametrize("ids", [np.arange(1, N + 1), 7 * SHUFFLE + 3, 10**18 + np.arange(N)], ids=range(3))
@pytest.mark.parametrize("index", [False, True])
def test_numeric_ids(header, ids, index):
    features, embedding = (table.assign(**{header: ids}) for table in (GENES, UMAP))
    for ours, theirs in (slice(None), SHUFFLE), (SHUFFLE, slice(None)):
        tables = features.iloc[ours].reset_index(drop=True), embedding.iloc[theirs].reset_index(drop=True)
        adata = read(*tables, index=index)
        check(adata, ours)
        assert list(adata.obs_names) == list(map(str, ids[ours]))


@pytest.mark.parametrize("unnamed", [UMAP.to_csv(index=False), UMAP.set_axis(range(1, N + 1))], ids=["none", "R"])
def test_pairing_by_order_is_said(unnamed):
    with pytest.warns(UserWarning, match="Only column 1 of f.csv names the cells"):
        assert "by their order" in check(read(GENES, unnamed))


def test_cells_without_coordinates_are_left_out():
    check(read(GENES[:20], UMAP.iloc[SHUFFLE]), slice(20))
    with pytest.warns(UserWarning, match="10 cells have no coordinates"):
        check(read(GENES, UMAP[:20]), slice(20))
    with pytest.warns(UserWarning, match="10 cells have no coordinates"):
        check(read(GENES, UMAP[:20].reindex(BARCODES), na_rep="NA"), slice(20))


@pytest.mark.parametrize(
    ("features", "embedding", "message"),
    [
        (UMAP, GENES, "swapped"),
        (UMAP, GENES.T, "swapped"),
        (UMAP.set_axis(["V1", "V2"], axis=1), GENES, "swapped"),
        (UMAP.set_axis(["x", "y"], axis=1), GENES.iloc[:, :3].set_axis(["Dim1", "Dim2", "Dim3"], axis=1), "swapped"),
        (GENES.T.to_csv(index=False), UMAP, "a gene without a name"),
        (GENES.rename(columns={"LYZ": ""}).T, UMAP, "a gene without a name"),
        (
            GENES,
            pd.DataFrame({"nCount_RNA": SHUFFLE, "nFeature_RNA": SHUFFLE}, BARCODES),
            "which columns are the coord",
        ),
        (UMAP, UMAP, "given twice"),
        (GENES, GENES, "given twice"),
        (GENES, UMAP.rename("s2_{}".format), "names differ"),
        # Row numbers must not stand in for names that differ, or that were counted anew after filtering.
        (GENES.reset_index(names="cell"), UMAP.rename("s2_{}".format).reset_index(names="cell"), "names differ"),
        (GENES.reset_index(drop=True), UMAP.reset_index(drop=True)[:-1], "no names tell which is which"),
        (GENES.set_axis(pd.Index(SHUFFLE, name="label")), UMAP.reset_index(drop=True), "order is unknown"),
    ],
)
def test_tables_that_do_not_fit(features, embedding, message):
    with pytest.raises(ValueError, match=message):
        read(features, embedding)


@pytest.mark.parametrize(
    ("x", "y", "others", "is_tissue"),
    [
        ("X Coordinate", "Y Coordinate", ["Score1", "Score2"], False),
        ("X.Coordinate", "Y.Coordinate", ["Score1", "Score2"], False),
        ("UMAP-1", "UMAP-2", ["PC_1", "PC_2", "RNA_snn_res.0.5", "RNA_snn_res.0.8"], False),
        ("X_umap1", "X_umap2", ["X_pca1", "X_pca2"], False),
        ("X_umap-0", "X_umap-1", ["Area"], False),
        ("x_centroid", "y_centroid", ["cell_area", "nucleus_area"], True),
        ("center_x", "center_y", ["min_x", "min_y", "volume"], True),
        ("CenterX_global_px", "CenterY_global_px", ["CenterX_local_px", "CenterY_local_px"], True),
        ("Location_Center_X", "Location_Center_Y", ["Area"], True),
        ("Centroid X µm", "Centroid Y µm", ["Area"], True),
        ("pxl_col_in_fullres", "pxl_row_in_fullres", ["array_row", "array_col"], True),
        ("imagecol", "imagerow", ["row", "col"], True),
    ],
)
def test_the_coordinates_are_found_and_named(x, y, others, is_tissue):
    columns = {name: RNG.random(N) for name in others} | {y: UMAP["UMAP_2"], x: UMAP["UMAP_1"]}
    adata = read(GENES, pd.DataFrame(columns).rename_axis("Barcode"))
    assert f"({x!r}) and column" in check(adata)
    assert list(adata.obs) == others
    assert ("spatial" in adata.obsm) == is_tissue


def test_labels_do_not_hide_the_only_two_other_columns():
    check(read(GENES, UMAP.set_axis(["sdimx", "sdimy"], axis=1).assign(cluster=SHUFFLE % 3, nCount_RNA=SHUFFLE + 0.5)))


@pytest.mark.parametrize("turn", [False, True])
def test_labels_among_the_features(turn):
    features = GENES.assign(seurat_clusters=SHUFFLE % 3, nCount_RNA=SHUFFLE + 0.5, kind=["T", "B"] * 15, ok=SHUFFLE > 9)
    adata = read(features.T if turn else features, UMAP)
    assert "not genes: ['seurat_clusters', 'nCount_RNA'" in check(adata)
    assert adata.obs["seurat_clusters"].tolist() == list(map(str, SHUFFLE % 3))
    assert adata.obs["nCount_RNA"].tolist() == list(SHUFFLE + 0.5)
    assert adata.obs["kind"].tolist() == ["T", "B"] * 15


@pytest.mark.parametrize(
    "name",
    [
        "cluster_id",
        "Sample.ID",
        "patient_id",
        "condition",
        "Time",
        "Event_length",
        "ROI",
        "sizeFactor",
        "doublet_score",
        "nUMI",
        "subsets_Mito_percent",
        "__no_feature",
    ],
)
def test_numbered_samples_and_a_cytometer_s_clock_are_no_genes(name):
    adata = read(GENES.assign(**{name: SHUFFLE % 3}), UMAP)
    check(adata)
    assert list(adata.obs) == [name]


def test_single_cell_portal():
    embedding = UMAP.set_axis(["X", "Y"], axis=1).assign(Cluster=SHUFFLE % 3).rename_axis("NAME").iloc[SHUFFLE]
    embedding = embedding.to_csv(sep="\t").replace("\n", "\nTYPE\tnumeric\tnumeric\tgroup\n", 1)
    adata = read(GENES.T.rename_axis("GENE").to_csv(sep="\t"), embedding)
    check(adata)
    assert adata.obs["Cluster"].tolist() == list(map(str, SHUFFLE % 3))


@pytest.mark.parametrize("names", [["x", "y"], ["Y", "X"], ["x_centroid", "y_centroid"]])
@pytest.mark.parametrize("turn", [False, True])
def test_a_copy_of_the_embedding_among_the_features_is_no_gene(names, turn):
    features = GENES.join(UMAP.set_axis(names, axis=1).round(2))
    with pytest.warns(UserWarning, match="5 cells have no coordinates"):
        adata = read(features.T if turn else features, UMAP[:4:-1])
    assert f"not genes: {names}" in check(adata, slice(5, None))


def test_other_coordinates_and_the_markers_of_a_biaxial_plot_stay_features():
    assert list(read(GENES.assign(x=SHUFFLE / 7, y=SHUFFLE**0.5), UMAP).var_names[-2:]) == ["x", "y"]
    assert read(GENES, GENES[["CD3E", "LYZ"]]).n_vars == 5
