import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from gpurel._io import read_points, read_tables

pytestmark = pytest.mark.filterwarnings("ignore:Only .* names the cells")

FEATURES = "A,B\n1.5,2\n-3,4.25\n5,0\n"
EMBEDDING = "x,y\n0.5,1\n2,-3.5\n4,5\n"
NAMED_FEATURES = ",A,B\na,1.5,2\nb,-3,4.25\nc,5,0\n"
X = [[1.5, 2], [-3, 4.25], [5, 0]]
COORDS = [[0.5, 1], [2, -3.5], [4, 5]]


def upload(content, name="t.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read(features=FEATURES, embedding=EMBEDDING, **options):
    return read_tables(upload(features, "f.csv"), upload(embedding, "e.csv"), **options)


def with_first_column(text, *fields):
    return "".join(f"{field}{line}\n" for field, line in zip(fields, text.splitlines(), strict=True))


FORMS = {
    "plain": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned": lambda text: text.replace(",", "   ").replace("\n", " \n  "),
    "padded": lambda text: text.replace(",", " , "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "byte-order mark": lambda text: "\ufeff" + text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,\n\n"),
    "title": lambda text: "Run 12\n\n" + text,
    "titles": lambda text: "Run 12,\n# made on Monday, at noon\n" + text,
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "margin": lambda text: with_first_column(text, *",,,,"),
    "quotes": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "pandas": lambda text: with_first_column(text, ",", "0,", "1,", "2,"),
    "saved twice": lambda text: with_first_column(text, '"","X",', '"1",1,', '"2",2,', '"3",3,'),
    "write.table": lambda text: with_first_column(text, "", '"1",', '"2",', '"3",').replace(",", " "),
    "barcodes": lambda text: with_first_column(text, "Barcode,", "a,", "b,", "c,"),
    "savetxt": lambda text: "# " + text.replace(",", " "),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_forms(form):
    for adata in read(form(FEATURES), form(EMBEDDING)), read(form(FEATURES)), read(embedding=form(EMBEDDING)):
        assert adata.X.tolist() == X
        assert adata.obsm["X_embedding"].tolist() == COORDS
        assert list(adata.var_names) == ["A", "B"]
        assert adata.obs.columns.empty
    assert read_points(upload(form(EMBEDDING))).tolist() == COORDS


def test_paths_and_types(tmp_path):
    (tmp_path / "f.csv").write_text(FEATURES)
    (tmp_path / "e.csv").write_text(EMBEDDING)
    adata = read_tables(tmp_path / "f.csv", str(tmp_path / "e.csv"))
    assert (adata.X.dtype, adata.obsm["X_embedding"].dtype) == (np.float32, np.float64)


def test_labels_stay_text_and_follow_their_rows(tmp_path):
    adata = read(NAMED_FEATURES, 'cell,Y,X,CLASS,Desc\nc,5,4,=1+1,\na,1,0.5,NA,"p, q; r"\nb,-3.5,2,01,007\n')
    assert adata.obs.to_dict("list") == {"class": ["NA", "01", "=1+1"], "desc": ["p, q; r", "007", ""]}
    assert adata.obs["class"].dtype == "category"
    assert list(adata.obs_names) == ["a", "b", "c"]
    assert adata.obsm["X_embedding"].tolist() == COORDS
    adata.write_h5ad(tmp_path / "out.h5ad")


def test_a_shuffled_index_is_matched():
    adata = read(FORMS["pandas"](FEATURES), ",x,y\n2,4,5\n0,0.5,1\n1,2,-3.5\n")
    assert adata.obsm["X_embedding"].tolist() == COORDS


def test_counts_from_pandas_and_r_pair_by_order():
    adata = read(FORMS["pandas"](FEATURES), FORMS["write.table"](EMBEDDING))
    assert adata.obsm["X_embedding"].tolist() == COORDS


@pytest.mark.parametrize(
    "names", ["UMAP_1,UMAP_2", "tSNE1,tSNE2", "east,north", "0,1", "UMAP_2,UMAP_3", "pseudotime,branch"]
)
def test_coordinate_names(names):
    assert read(embedding=EMBEDDING.replace("x,y", names)).obsm["X_embedding"].tolist() == COORDS


def test_further_columns_go_to_obs():
    adata = read(embedding="type,UMAP_2,UMAP_1,cluster\nT,1,0.5,0\nT,-3.5,2,1\nB,5,4,1\n")
    assert adata.obsm["X_embedding"].tolist() == COORDS
    assert adata.obs.to_dict("list") == {"type": ["T", "T", "B"], "cluster": ["0", "1", "1"]}


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("genes", [["A", "A"], ["NA", "=1+1"], ["7157", "01"], ["A", "Ids"]])
def test_gene_names_are_kept(genes):
    assert list(read(NAMED_FEATURES.replace("A,B", ",".join(genes))).var_names) == genes


@pytest.mark.parametrize("values", [[1e9 + 1, 1e9 + 2, 1e9], [1e50, 0, 1], [1e-50, 3e-50, 2e-50]])
def test_float64_where_float32_would_lose_the_variation(values):
    np.testing.assert_allclose(read("A\n" + "\n".join(map(repr, values))).X.ravel(), values, rtol=1e-14)


def test_three_decimals_beside_a_column_of_integers():
    adata = read(embedding="x\ty\tcluster\n100.125\t2.500\t1\n3.250\t4.750\t2\n5.000\t6.000\t1\n")
    assert adata.obsm["X_embedding"].tolist() == [[100.125, 2.5], [3.25, 4.75], [5, 6]]


def test_a_late_decimal_comma_among_zeros():
    adata = read("A;B\n" + "0;0\n" * 99 + "0;1,5\n", "x,y\n" + "1,2\n" * 100)
    assert sparse.issparse(adata.X)
    assert adata.X[99, 1] == adata.X.sum() == 1.5


@pytest.mark.parametrize(
    ("features", "embedding", "message"),
    [
        (FEATURES.replace("4.25", "high"), EMBEDDING, r"f.csv, line 3: column 2 \('B'\) has 'high'"),
        (FEATURES.replace("1.5,2", "NA,NA"), EMBEDDING, r"line 2: column 1 \('A'\) has 'NA'"),
        (FEATURES, "Title\n\n" + EMBEDDING.replace("4,", ","), r"e.csv, line 6: column 1 \('x'\) is blank"),
        (FEATURES.replace("5,0", "5,inf"), EMBEDDING, "line 4.*'inf'"),
        (FEATURES.replace("5,0", "5,0,7"), EMBEDDING, "more fields.*line 4"),
        (FEATURES + "1,1\n", EMBEDDING, "4 cells, but e.csv has 3 rows"),
        (NAMED_FEATURES, ",x,y\na,1,2\nb,1,2\nd,1,2\n", r"f.csv has \['c'\].*e.csv has \['d'\]"),
        (NAMED_FEATURES.replace("c,", "a,"), ",x,y\nb,1,2\na,1,2\nc,1,2\n", r"repeat.*f.csv has \['a'\]"),
        ("A\tB\n1,234\t2\n3\t4\n5\t6\n", EMBEDDING, "line 2.*'1,234'.*decimals or thousands"),
        ("A\tB\n" + "3\t4\n" * 50 + "2\t2.800\n", EMBEDDING, "line 52.*'2.800'.*decimals or thousands"),
        ("A;B\n1,5;2\n3.5;4\n5;6\n", EMBEDDING, "line 3.*'3.5'.*table's decimal mark"),
        ("A\n1,5\n7,5\n3,5\n", EMBEDDING, "the header has 1 fields"),
        (FEATURES[4:], EMBEDDING, "where the header should be"),
        ("A,B,C,D\n5,6,7,8\n", "PC1,PC2,DC1,DC2\n1,2,3,4\n", "which columns are the coordinates"),
        ("", EMBEDDING, "empty"),
        ("A,B\n", EMBEDDING, "no rows"),
        (FEATURES.encode("utf-16"), EMBEDDING, "CSV UTF-8"),
        (FEATURES.replace("A", "é").encode("cp1252"), EMBEDDING, "xe9.*is not UTF-8"),
        (gzip.compress(FEATURES.encode(), mtime=0)[:-9], EMBEDDING, "damaged"),
    ],
)
def test_faults_are_placed(features, embedding, message):
    with pytest.raises(ValueError, match=message):
        read(features, embedding)


@pytest.mark.parametrize(("row", "message"), [("1,2,3", "more fields"), ("1,2,3,4", "more fields"), ("1,x", "'x'")])
def test_faults_below_the_head(row, message):
    with pytest.raises(ValueError, match=f"(?=.*line 102).*{message}"):
        read("A,B\n" + "1.5,2\n" * 100 + row)


def test_max_bytes_bounds_the_expansion():
    packed = gzip.compress((FEATURES + "\n" * 5000).encode())
    assert read(packed, max_bytes=len(FEATURES) + 5000).n_obs == 3
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read(packed, max_bytes=1000)


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("0,0\n1,1\n", [[0, 0], [1, 1]]),
        ("0,1\n2,3\n", [[0, 1], [2, 3]]),
        ("1,5;2\n3;4,5\n", [[1.5, 2], [3, 4.5]]),
        ("1 2 3\n4 5 6\n", [[1, 2, 3], [4, 5, 6]]),
        (",0,1\n0,1.5,2\n1,3,4\n", [[1.5, 2], [3, 4]]),
        ("My path\n1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("1.5,2\n", [[1.5, 2]]),
    ],
)
def test_points(text, points):
    assert read_points(upload(text)).tolist() == points


@pytest.mark.parametrize("text", ["1,oops\n2,3\n4,5\n", "1\n2,3\n4,5\n", ",1\n2,3\n4,5\n", "0,1\n2.0,3.0\n"])
def test_a_doubtful_first_point_is_not_dropped(text):
    with pytest.raises(ValueError, match=r"t\.csv"):
        read_points(upload(text))


@pytest.mark.parametrize("row", range(7))
def test_a_table_read_in_chunks_keeps_its_rows_and_its_faults(monkeypatch, row):
    monkeypatch.setattr("gpurel._io.text._CHUNK_FIELDS", 1)
    monkeypatch.setattr("gpurel._io.text._FEWEST_CHUNK_ROWS", 3)
    lines = [f"cell{cell},{cell}.5,{-cell}" for cell in range(50)]

    def table(inserted):
        return read("\n".join(["cell,A,B", *lines[: 42 + row], inserted, *lines[42 + row :]]), "x,y\n" + "1,2\n" * 50)

    adata = table(",,")
    assert list(adata.obs_names) == [f"cell{cell}" for cell in range(50)]
    np.testing.assert_array_equal(adata.X, np.c_[np.arange(50) + 0.5, -np.arange(50)])
    for surplus in ("extra,1,2,3", "extra,1,2,3,4,5"):
        with pytest.raises(ValueError, match="more fields than the header"):
            table(surplus)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_the_right_table_or_a_value_error(data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    n_cells, n_genes = choose(2, 3, 4, 7), choose(1, 2, 3, 4)
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    values = rng.integers(-9999, 9999, (n_cells, n_genes)) / choose(1, 8, 1000)
    # A lone gene "d,e" above 1,5 would be a sound table of two genes.
    genes = rng.permutation(["A", "b c", "=1+1", "f;g", *["d,e"] * (n_genes > 1)])[:n_genes].tolist()
    decimal = choose(".", ",")
    rows = [[f"{value:g}".replace(".", decimal) for value in row] for row in values]
    if damage := choose(None, None, [""], ["oops"], ["NA"], ["1.2.3"], [], ["1", "2"]):
        column = rng.integers(n_genes)
        rows[rng.integers(n_cells)][column : column + 1] = damage
    header = genes
    if name := choose(None, "{}", "cell-{}"):
        header = choose([], [""], ["barcode"]) + genes
        rows = [[name.format(position), *row] for position, row in enumerate(rows)]
    text = io.StringIO()
    text.write(choose("", "\ufeff", "Counts\n", "\n"))
    quoting = choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=choose(*",;\t "), lineterminator=choose("\n", "\r\n", "\n\n"), quoting=quoting)
    writer.writerows([header, *rows])
    try:
        adata = read(text.getvalue(), "x,y\n" + "1,2\n" * n_cells)
    except ValueError as error:
        message = str(error)
    else:
        assert not damage
        assert list(adata.var_names) == genes
        np.testing.assert_allclose(adata.X, values, rtol=1e-5)
        return
    assert "f.csv" in message or "no names tell which is which" in message


@pytest.mark.parametrize("first", ["-1.5,-2", "-1.5,2", "-1e-3,-2"])
def test_a_first_point_with_typeset_minus_signs_is_not_taken_for_a_header(first):
    assert read_points(upload(first.replace("-", "−") + "\n3,4.5\n"))[0].tolist() == list(map(float, first.split(",")))
    with pytest.raises(ValueError, match="–1"):
        read_points(upload(first.replace("-", "–") + "\n3,4.5\n5,6\n"))


@pytest.mark.parametrize("numbers", [("2,", "0,", "1,"), ("3,", "1,", "2,")])
def test_shuffled_row_numbers_are_not_paired_by_order_with_unnamed_rows(numbers):
    with pytest.raises(ValueError, match=r"e\.csv are shuffled"):
        read(embedding=with_first_column(EMBEDDING, ",", *numbers))
    with pytest.raises(ValueError, match=r"f\.csv are shuffled"):
        read(features=with_first_column(FEATURES, ",", *numbers))
