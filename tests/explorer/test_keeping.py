"""No work is lost in the page: to other tabs, reloads, other data or a server that has stopped."""

import json

from tests.explorer import library
from tests.explorer.browser import RIGHT_HALF, STROKE


def screen(driver):
    menus = [driver.chosen(label) for label in ("Embedding", "Colour by", "Score")]
    return driver.genes(), driver.texts(".lanes b"), menus, driver.field("Points").input_value()


def work(driver):
    driver.drag(driver.at(*STROKE), steps=2)
    driver.choose("Score", "Autocorrelation")
    driver.enter("Points", "128")
    driver.click(driver.genes()[3])
    driver.click(f"Remove {driver.genes()[0]}")
    return screen(driver)


def test_other_tabs_reloads_embeddings_and_data_lose_nothing(visit, serve, adata):
    one = visit(server := serve(adata))
    shown, other = work(one), visit(server)
    other.search("branch")
    other.choose("Embedding", "pca")
    other.click("Open")
    other.root.get_by_text("Try the demo").click()
    other.root.get_by_text("CD14+ Monocyte").wait_for()
    one.page.bring_to_front()  # A tab behind gets few frames.
    one.reload()
    assert screen(one) == shown

    one.choose("Embedding", "pca")
    assert not one.genes()
    one.choose("Embedding", "umap")
    assert screen(one) == shown

    one.click("Open")
    one.root.get_by_text("Try the demo").click()
    one.root.get_by_text("CD14+ Monocyte").wait_for()
    one.reload()
    one.press("Control+z")
    assert screen(one) == shown
    one.press("Control+Shift+z")
    assert "700 cells" in one.texts(".title")[0]


def test_closing_the_open_dialog_cancels_it(visit, serve, adata):
    driver = visit(server := serve(adata))
    driver.click("Open")
    with server.session._lock:
        driver.root.get_by_text("Try the demo").click()
        driver.root.get_by_text("Loading the demo…").wait_for()
        driver.page.keyboard.press("Escape")
        driver.root.locator("dialog").wait_for(state="detached")
    driver.settle()
    assert "1,500 cells" in driver.texts(".title")[0]


def test_a_view_and_a_path_outlast_their_server(visit, serve, adata):
    driver = visit(server := serve(adata))
    driver.press("l")
    driver.drag(driver.at(*RIGHT_HALF), steps=1)
    driver.press("d")
    shown, state = work(driver), driver.state()
    server.token = "that of a later run"
    driver.search("x")
    assert not driver.genes()
    assert "does not answer" in driver.texts("[role=alert]")[0]
    driver.search("")
    view, path = driver.download("view.json"), driver.download("path.json")

    later = visit(serve(adata))
    later.paste(path.decode())
    assert later.genes() == shown[0] == library.top(library.ranking(adata, state))
    later.paste(view.decode())
    assert (screen(later), later.state()) == (shown, state)
    assert json.loads(later.download("view.json")) == json.loads(view)


def test_a_click_does_not_cost_the_path(visit, serve, adata):
    driver = visit(serve(adata))
    driver.drag(driver.at(*STROKE), steps=2)
    path = driver.state()["path"]
    driver.move(driver.at(STROKE[1])[0])
    driver.page.mouse.down()
    driver.page.mouse.up()
    driver.settle()
    assert len(path) > 2
    assert driver.state()["path"] == path


def test_a_path_and_a_lasso_are_stale_until_each_is_drawn_anew(visit, serve, adata):
    def stale():
        return [note.split(" was drawn")[0].split()[-1] for note in driver.texts(".notes li") if "was drawn" in note]

    def draw(key, places):
        driver.press(key)
        driver.drag(driver.at(*places), steps=1)

    def move_cells():
        adata.obsm["X_umap"] = adata.obsm["X_umap"] + 0.1
        driver.reload()

    driver = visit(serve(adata))
    draw("d", STROKE)
    move_cells()
    draw("l", RIGHT_HALF)
    assert stale() == ["path"]
    move_cells()
    driver.page.keyboard.down("Shift")
    draw("d", STROKE[:2])
    driver.page.keyboard.up("Shift")
    assert (stale(), driver.state()["tool"]) == (["path", "lasso"], "draw")
    draw("d", STROKE)
    assert stale() == ["lasso"]
