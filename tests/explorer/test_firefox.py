"""The main flows in Firefox."""

import io

import numpy as np
import pytest
from matplotlib.image import imread

from tests.explorer import library
from tests.explorer.browser import GENES, MARKERS, RIGHT_HALF, STROKE
from tests.explorer.firefox import CONTROL, ENTER, ESCAPE, FIREFOX, launched, read

pytestmark = pytest.mark.skipif(FIREFOX is None, reason="needs firefox-esr or firefox on the PATH")


@pytest.fixture
def tab(tmp_path):
    with launched(tmp_path) as tab:
        yield tab
    assert not tab.errors


def test_drawing_lassoing_undoing_reloading_and_exporting(tab, serve, adata, tmp_path):
    adata.uns["branch_colors"] = ["magenta"] * adata.obs["branch"].nunique()
    tab.visit(url := serve(adata, color="branch").url)
    picture = imread(io.BytesIO(tab.screenshot()))[..., :3]
    assert (np.abs(picture - (1, 0, 1)).max(axis=-1) < 0.25).sum() > adata.n_obs

    tab.drag(STROKE)
    tab.click("[type=number]")
    tab.press("2", ENTER)
    ranking = library.ranking(adata, {"path": tab.state()["path"], "width": 2})
    assert tab.texts("td.name") == library.top(ranking)
    tab.click("td.name button")
    assert tab.texts(".lanes b") == library.top(ranking, 5)

    tab.click("[aria-label^=Clear]")
    assert not tab.texts("td.name")
    tab.press(CONTROL + "z", "l")
    tab.drag(RIGHT_HALF)
    tab.click(".scope > button")
    relevance = library.relevance(library.with_relevance(adata), state := tab.state())
    tab.visit(url)
    assert tab.state() == state
    assert tab.texts(GENES) == library.top(relevance)
    assert tab.texts(MARKERS) == library.top(library.markers(adata, state))
    assert tab.texts(".classes span") == library.top(relevance, 10)

    tab.click("nav button:nth-child(3)")
    for file, table in {"ranking.csv": ranking, "relevance.csv": relevance}.items():
        tab.click(f"[aria-label='{file}']")
        library.assert_csv_holds(read(tmp_path / file), table)
    tab.press(ESCAPE, "d")
    assert (tab.texts("dialog"), tab.state()["tool"]) == ([], "draw")
