"""The page in Chromium, under real mouse events: drawing, and what it shows."""

import io

import numpy as np
import pandas as pd
from matplotlib.image import imread

import gpurel
from tests.explorer import library
from tests.explorer.browser import LEFT_HALF, RIGHT_HALF, STROKE


def pixels_in(driver, color):
    """Where a screenshot of the plot has this pure colour, given as 0 or 1 for red, green and blue."""
    picture = imread(io.BytesIO(driver.root.locator(".stage").screenshot()))
    return np.argwhere(np.abs(picture[..., :3] - color).max(axis=-1) < 0.25)[:, ::-1]


def test_the_table_follows_the_pen_and_the_settings(driver, adata):
    driver.drag(driver.at(*STROKE), lift=False)
    under_the_pen = driver.genes()
    assert set(driver.texts("td.fdr")) == {"–"}
    driver.page.mouse.up()
    driver.settle()
    assert len(driver.state()["path"]) == 13
    trends = library.ranking(adata, driver.state())
    assert under_the_pen == driver.genes() == library.top(trends)
    assert driver.texts("td.fdr") == ["<0.001" if fdr < 0.001 else f"{fdr:.3f}" for fdr in trends["fdr"][:50]]
    assert driver.texts(".origin")[0].endswith(f"{(trends['fdr'] < 0.05).sum()} genes at an FDR of 0.05")

    driver.choose("Score", "Autocorrelation")
    for label, text in {"Points": "128", "Lag": "9", "Width": "0.5"}.items():
        driver.enter(label, text)
    state = {"path": driver.state()["path"], "score": "autocorrelation", "n_points": 128, "lag": 9, "width": 0.5}
    expected = library.top(library.ranking(adata, state))
    assert driver.genes() == expected

    driver.root.get_by_label(f"Plot {expected[0]}", exact=True).click()
    driver.search(expected[20].upper())
    driver.root.get_by_label(f"Plot {expected[20]}", exact=True).click()
    driver.click(f"Remove {expected[2]}")
    assert driver.texts(".lanes b") == [expected[1], expected[3], expected[4], expected[20]]


def test_drawing_after_a_zoom_and_a_pan_meets_the_cells_under_the_pen(visit, serve, adata):
    """Two cells have colours of their own, and a screenshot says where they are."""
    coords = adata.obsm["X_umap"]
    centre = (coords.min(axis=0) + coords.max(axis=0)) / 2
    coords[:2] = centre + np.ptp(coords, axis=0) * [[-0.1, -0.05], [0.1, 0.08]]
    crowding = np.linalg.norm(coords[2:, None] - coords[:2], axis=-1).min(axis=1) < 0.5
    coords[2:][crowding] = coords.min(axis=0)
    adata.obs["mark"] = pd.Categorical(["from", "to", *[None] * 1498])
    adata.uns["mark_colors"] = ["red", "lime"]
    driver = visit(serve(adata, color="mark"))
    assert driver.texts(".classes > *") == ["from", "to", "No label"]

    def marks():
        return np.array([pixels_in(driver, color).mean(axis=0) + 0.5 for color in ((1, 0, 0), (0, 1, 0))])

    before = marks()
    assert (np.sign(before[1] - before[0]) == (1, -1)).all()
    driver.move(before.mean(axis=0))
    driver.page.mouse.wheel(0, -500)
    driver.drag(driver.at((0.5, 0.5), (0.55, 0.45)), button="right")
    driver.reload()
    after = marks()
    np.testing.assert_allclose(after[1] - after[0], 2 * (before[1] - before[0]), atol=3)
    assert np.linalg.norm(after.mean(axis=0) - before.mean(axis=0)) > 20

    driver.move(after[1])
    assert "about cell_1" in driver.root.get_by_role("tooltip").inner_text()
    driver.drag(after)
    pixel = np.linalg.norm(coords[1] - coords[0]) / np.linalg.norm(after[1] - after[0])
    np.testing.assert_allclose(np.array(driver.state()["path"])[[0, -1]], coords[:2], atol=1.5 * pixel)


def test_only_the_latest_pen_position_is_ranked(visit, serve, adata):
    driver, ranked = visit(server := serve(adata)), []
    driver.page.on("request", lambda request: ranked.append(request) if b'"rank"' in request.post_data_buffer else None)
    with server.session._lock:  # Python is busy for the whole stroke.
        driver.move(driver.at(STROKE[0])[0])
        driver.page.mouse.down()
        driver.move(driver.at(STROKE[2])[0], steps=20)
        driver.page.mouse.up()
        driver.root.get_by_text("Ranking genes…").wait_for()
    driver.settle()
    assert len(ranked) == 2
    assert len(driver.state()["path"]) == 21


def test_the_map_and_its_hover_follow_the_lasso(driver, adata):
    analysed = library.with_relevance(adata)
    driver.press("l")
    driver.drag(driver.at(*RIGHT_HALF), steps=1)
    driver.click("Relevance map")
    first = driver.texts(".classes span")
    driver.drag(driver.at(*LEFT_HALF), steps=1)
    expected = library.top(library.relevance(analysed, driver.state()))
    assert (driver.genes(), driver.markers()) == (expected, library.top(library.markers(adata, driver.state())))
    assert driver.texts(".classes span") == expected[:10] != first

    mapped = gpurel.get.relevance_map(analysed, expected[:10])
    for place in driver.at(*np.linspace((0.5, 0.5), (0.3, 0.5), 30)):
        driver.move(place)
        driver.settle()
        if (facts := driver.texts("[role=tooltip] > *")) and not pd.isna(mapped[facts[0]]):
            break
    assert facts[-1] == f"Most relevant of the mapped genes {mapped[facts[0]]}"

    driver.drag(place + np.array([[0, 0], [3, 0], [6, 0], [6, 4]]), steps=1)  # A click that slips.
    assert driver.texts(".scope strong") == ["All 1,500 cells"]
    assert driver.texts(".classes span") == list(gpurel.get.relevance_map(analysed).cat.categories)

    driver.click(driver.genes()[0])
    without = driver.root.locator(".stage").screenshot()
    driver.root.get_by_label("Show arrows").check()
    driver.root.get_by_text("Arrows point to where the gene rises").wait_for()
    assert driver.root.locator(".stage").screenshot() != without


def test_a_click_opens_a_section_and_each_keeps_its_path(visit, serve, tissue):
    driver = visit(serve(tissue, basis="spatial"))
    assert (driver.chosen("Section"), "2 sections" in driver.texts(".notes li")[0]) == ("All 2", True)
    driver.drag(driver.at((0.8, 0.5), (0.2, 0.5)), steps=1)
    assert (driver.chosen("Section"), driver.state()["path"]) == ("right", [])
    driver.drag(driver.at(*STROKE), steps=1)
    genes = driver.genes()
    assert genes == library.top(library.ranking(tissue, driver.state()))
    driver.choose("Section", "left")
    assert not driver.genes()
    driver.choose("Section", "right")
    assert driver.genes() == genes
    saved = driver.download("path.json").decode()
    driver.choose("Section", "left")
    driver.paste(saved)
    assert (driver.chosen("Section"), driver.genes()) == ("right", genes)


def test_stored_results_and_the_library_s_decisions_show(visit, serve, adata):
    adata.X = (adata.X.expm1() * 10).rint()
    gpurel.tl.gene_relevance(adata, cutoff=3, n_tiles=64)
    driver = visit(serve(adata))
    driver.tab("Gene relevance")
    assert driver.genes() == library.top(gpurel.get.relevance(adata))
    assert "cutoff 3, 64 tiles" in driver.texts(".origin")[0]
    assert "holds counts" in driver.texts(".notes li")[0]


def test_a_failed_switch_leaves_the_menu_and_its_error_goes(visit, serve, adata):
    adata.obsm["X_flat"] = adata.obsm["X_umap"] * [1, 0]
    driver = visit(serve(adata))
    driver.choose("Embedding", "flat")
    assert driver.chosen("Embedding") == "umap"
    assert "dimension 2 of flat" in driver.texts("[role=alert]")[0]
    driver.choose("Colour by", "desc")
    assert ["too many" in text for text in driver.texts("[role=alert]")] == [True]
    assert not driver.texts(".classes span")
    driver.choose("Colour by", "branch")
    assert not driver.texts("[role=alert]")


def test_colours_and_appearance_can_be_edited(driver):
    assert not len(pixels_in(driver, (1, 0, 1)))
    driver.root.get_by_label("branch1").fill("#ff00ff")
    driver.root.get_by_text("Appearance").click()
    areas = []
    for label, value in [("Point size", "2"), ("Point size", "10"), ("Opacity", "0.05")]:
        driver.root.get_by_label(label).fill(value)
        driver.settle()
        areas.append(len(pixels_in(driver, (1, 0, 1))))
    assert 0 < areas[0] < areas[1] > areas[2]
    assert b"fill: #ff00ff" in driver.download("figure.svg")
    driver.click("Undo")
    assert driver.root.get_by_label("branch1").input_value() != "#ff00ff"


def test_many_cells_are_all_drawn_in_the_end(visit, serve):
    adata = gpurel.datasets.branching(120_000, 10).to_anndata()
    coords = adata.obsm["X_umap"]
    coords[-5:] = coords.max(axis=0) + np.outer(range(1, 6), [1, 0])
    adata.obs["mark"] = pd.Categorical([None] * 119_995 + ["lone"] * 5)
    adata.uns["mark_colors"] = ["red"]
    driver = visit(serve(adata, color="mark"))
    driver.root.get_by_text("Appearance").click()
    driver.root.get_by_label("Point size").fill("3")
    driver.drag(driver.at((0.5, 0.5), (0.4, 0.6)), steps=1, button="right")
    assert (np.diff(np.unique(pixels_in(driver, (1, 0, 0))[:, 0])) > 1).sum() == 4


def test_nothing_is_covered_or_cut_off_at_any_width(visit, serve, adata):
    adata.var_names = [f"ENSMUSG{number:011}" for number in range(120)]
    adata.obs["branch"] = adata.obs["branch"].cat.rename_categories(lambda name: f"CD4+/CD45RA+/CD25- naive {name}")
    driver = visit(serve(adata))
    driver.drag(driver.at(*STROKE), steps=1)
    driver.choose("Score", "Autocorrelation")
    driver.root.get_by_text("Appearance").click()
    find_faults = """(root) => {
        const isCovered = (button) => {
            const { x, y, width, height } = button.getBoundingClientRect();
            const ends = [x + 2, x + width - 2].map((end) => document.elementFromPoint(end, y + height / 2));
            return !ends.every((found) => button.contains(found));
        };
        const isCut = (text) => text.scrollWidth > text.clientWidth;
        const all = (selector) => [...root.querySelectorAll(selector)];
        const menu = root.querySelector("[aria-label=Score]"), free = root.appendChild(menu.cloneNode(true));
        free.style.alignSelf = "start";
        const narrow = menu.offsetWidth < free.offsetWidth ? [menu] : [];
        free.remove();
        return [
            ...all(".plot button, nav button, details label").filter(isCovered),
            ...all("td.name, td.name button, .classes p, .lanes b").filter(isCut),
            ...narrow,
        ].map((element) => element.outerHTML);
    }"""
    for width in (600, 720, 830, 1010, 1440):
        driver.page.set_viewport_size({"width": width, "height": 700})
        driver.settle()
        assert driver.root.evaluate(find_faults) == [], width
