import csv
import io

import pandas as pd
import pytest

from gpurel._io import to_csv


def cells(frame):
    return list(csv.reader(io.StringIO(to_csv(frame), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+x", "-x", "@x", "-1+1", " =1", "\tx"])
@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_formulas_stay_text(text, dtype):
    frame = pd.DataFrame({text: pd.array([text], dtype=dtype)}, index=pd.Index([text], name=text))
    before = frame.copy()
    assert cells(frame) == [["'" + text] * 2] * 2
    pd.testing.assert_frame_equal(frame, before)


def test_ordinary_values_are_untouched():
    frame = pd.DataFrame({"gene": ["Hba-a2", "a,b", None], "score": [-1.5, 2, -3e-9], "class": ["-1", "01", -2]})
    assert to_csv(frame) == 'gene,score,class\nHba-a2,-1.5,-1\n"a,b",2.0,01\n,-3e-09,-2\n'


def test_a_line_break_starts_no_row():
    assert cells(pd.DataFrame({"gene": ["a\r=1+1"]})) == [["gene"], ["a\n=1+1"]]


def test_row_names_and_duplicate_columns_are_kept():
    assert to_csv(pd.DataFrame([[1, "=a"]], index=["c"], columns=["g", "g"])) == ",g,g\nc,1,'=a\n"
