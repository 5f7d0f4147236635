"""The page in Chromium, under real mouse events."""

import io
import json

import numpy as np
import pandas as pd
from matplotlib.image import imread

import gpurel

STROKE = (0.3, 0.7), (0.5, 0.5), (0.6, 0.3), (0.75, 0.4)


def top_genes(adata, path, basis="X_umap", **scoring):
    order = gpurel.path_ranking(adata.X, adata.obsm[basis][:, :2], path, backend="cpu", **scoring).order
    return list(adata.var_names[order[:50]])


def pixels_in(driver, color):
    """Where a screenshot of the plot has this pure colour, given as 0 or 1 for red, green and blue."""
    picture = imread(io.BytesIO(driver.root.locator(".stage").screenshot()))
    return np.argwhere(np.abs(picture[..., :3] - color).max(axis=-1) < 0.25)[:, ::-1]


def test_the_table_follows_the_pen_and_the_settings(visit, adata):
    driver, session = visit(adata)
    driver.drag(driver.at(*STROKE[:3]), lift=False)
    assert session.drawing
    assert driver.genes() == top_genes(adata, session.pen.path)
    driver.move(driver.at(STROKE[3])[0], steps=4)
    driver.page.mouse.up()
    driver.settle()
    path = json.loads(driver.download("path.json"))["points"]
    assert len(path) == 13
    assert driver.genes() == top_genes(adata, path)

    driver.root.get_by_label("Score", exact=True).select_option(label="Autocorrelation")
    for label, value in {"Points": "128", "Lag": "9", "Width": "0.5"}.items():
        driver.root.get_by_role("spinbutton", name=label).fill(value)
        driver.page.keyboard.press("Enter")
    driver.settle()
    expected = top_genes(adata, path, score="autocorrelation", n_points=128, lag=9, width=0.5)
    assert driver.genes() == expected
    assert list(pd.read_csv(io.BytesIO(driver.download("ranking.csv")))["gene"][:50]) == expected

    driver.root.get_by_label(f"Plot {expected[0]}", exact=True).click()
    driver.root.get_by_label("Search genes").fill(expected[20].upper())
    driver.root.get_by_label(f"Plot {expected[20]}", exact=True).click()
    driver.settle()
    assert driver.root.locator(".lanes b").all_text_contents() == [*expected[1:5], expected[20]]
    assert driver.download("figure.png").startswith(b"\x89PNG")

    driver.page.reload()
    driver.settle()
    assert driver.genes() == expected


def test_drawing_after_a_zoom_and_a_pan_meets_the_cells_under_the_pen(visit, adata):
    """Two cells have colours of their own, and a screenshot says where they are."""
    coords = adata.obsm["X_umap"]
    centre = (coords.min(axis=0) + coords.max(axis=0)) / 2
    coords[:2] = centre + np.ptp(coords, axis=0) * [[-0.1, -0.05], [0.1, 0.08]]
    crowding = np.linalg.norm(coords[2:, None] - coords[:2], axis=-1).min(axis=1) < 0.5
    coords[2:][crowding] = coords.min(axis=0)
    adata.obs["mark"] = pd.Categorical(["from", "to", *[None] * 1498])
    adata.uns["mark_colors"] = ["red", "lime"]
    driver, session = visit(adata, color="mark")

    def marks():
        return np.array([pixels_in(driver, color).mean(axis=0) + 0.5 for color in ((1, 0, 0), (0, 1, 0))])

    before = marks()
    assert (np.sign(before[1] - before[0]) == (1, -1)).all()
    driver.move(before.mean(axis=0))
    driver.page.mouse.wheel(0, -500)
    driver.drag(driver.at((0.5, 0.5), (0.55, 0.45)), button="right")
    after = marks()
    np.testing.assert_allclose(after[1] - after[0], 2 * (before[1] - before[0]), atol=3)
    assert np.linalg.norm(after.mean(axis=0) - before.mean(axis=0)) > 20

    driver.move(after[1])
    assert "about cell_1" in driver.root.get_by_role("tooltip").inner_text()
    driver.drag(after)
    assert session.ranking.cells[[0, -1]].tolist() == [0, 1]
    pixel = np.linalg.norm(coords[1] - coords[0]) / np.linalg.norm(after[1] - after[0])
    np.testing.assert_allclose(np.array(session.pen.path)[[0, -1]], coords[:2], atol=1.5 * pixel)
    assert driver.genes() == top_genes(adata, session.pen.path)


def test_only_the_latest_pen_position_is_ranked(visit, adata):
    driver, session = visit(adata)
    ranked = []
    driver.page.on("request", lambda request: ranked.append(request) if b'"rank"' in request.post_data_buffer else None)
    with session._lock:  # Python is busy for the whole stroke.
        driver.move(driver.at(STROKE[0])[0])
        driver.page.mouse.down()
        driver.move(driver.at(STROKE[2])[0], steps=20)
        driver.page.mouse.up()
        driver.root.get_by_text("Ranking genes…").wait_for()
    driver.settle()
    assert len(ranked) == 2
    assert len(session.pen.path) == 21


def test_bad_paths_undo_clear_import_and_embeddings(visit, adata):
    driver, session = visit(adata)
    driver.drag(driver.at(*STROKE))
    genes, saved = driver.genes(), driver.download("path.txt").decode()
    driver.drag(driver.at((0.5, 0.5)))
    assert "two points" in driver.root.get_by_role("status").inner_text()
    assert not driver.genes()
    driver.page.keyboard.press("Control+z")
    driver.settle()
    assert driver.genes() == genes

    driver.page.keyboard.down("Shift")
    driver.drag(driver.at((0.5, 0.8)))
    driver.page.keyboard.up("Shift")
    assert len(session.pen.path) == 14
    driver.click("Clear the path and the lasso")
    assert not driver.genes()

    for text, expected in [("x,y\n900,900\n950,900", []), (saved, genes)]:
        driver.click("Import path")
        driver.root.get_by_label("Or paste it").fill(text)
        driver.button("Import").click()
        driver.root.get_by_role("dialog").wait_for(state="detached")
        driver.settle()
        assert driver.genes() == expected
        assert driver.root.get_by_text("far from the cells").count() == (not expected)

    driver.root.get_by_label("Embedding", exact=True).select_option(label="pca")
    driver.settle()
    assert not driver.genes()
    driver.drag(driver.at(*STROKE))
    assert driver.genes() == top_genes(adata, session.pen.path, "X_pca")


def test_relevance_lasso_map_and_arrows(visit, adata):
    driver, session = visit(adata)
    expected = gpurel.gene_relevance(adata.X, adata.obsm["X_umap"], backend="cpu")

    def best(shares):
        return list(adata.var_names[np.argsort(-shares, kind="stable")[:50]])

    driver.root.get_by_role("tab", name="Gene relevance").click()
    driver.click("Compute gene relevance")
    assert driver.genes() == best(expected.global_relevance)
    driver.click("Lasso")
    driver.drag(driver.at((0.5, 0.15), (0.9, 0.15), (0.9, 0.9), (0.5, 0.9)))
    x = adata.obsm["X_umap"][:, 0]
    assert x[session.selection].min() >= (x.min() + x.max()) / 2 - 0.01 * np.ptp(x)
    assert driver.genes() == best(expected.local_relevance(session.selection))

    driver.click("Relevance map")
    assert driver.root.locator(".classes span").all_text_contents() == driver.genes()[:10]
    driver.click(driver.genes()[0])
    without = driver.download("view.png")
    driver.root.get_by_label("Show arrows").check()
    driver.root.get_by_text("Arrows point to where the gene rises").wait_for()
    assert driver.download("view.png") != without


def test_colours_and_appearance_can_be_edited(visit, adata):
    driver, _ = visit(adata)
    assert not len(pixels_in(driver, (1, 0, 1)))
    driver.root.get_by_label("branch1").fill("#ff00ff")
    driver.root.get_by_text("Appearance").click()
    areas = []
    for label, value in [("Point size", "2"), ("Point size", "10"), ("Opacity", "0.05")]:
        driver.root.get_by_label(label).fill(value)
        driver.settle()
        areas.append(len(pixels_in(driver, (1, 0, 1))))
    assert 0 < areas[0] < areas[1] > areas[2]


def test_many_cells_are_all_drawn_in_the_end(visit):
    adata = gpurel.datasets.branching(200_000, 10).to_anndata()
    coords = adata.obsm["X_umap"]
    coords[-5:] = coords.max(axis=0) + np.outer(range(1, 6), [1, 0])
    adata.obs["mark"] = pd.Categorical([None] * 199_995 + ["lone"] * 5)
    adata.uns["mark_colors"] = ["red"]
    driver, _ = visit(adata, color="mark")
    driver.root.get_by_text("Appearance").click()
    driver.root.get_by_label("Point size").fill("3")
    driver.drag(driver.at((0.5, 0.5), (0.4, 0.6)), button="right")
    assert (np.diff(np.unique(pixels_in(driver, (1, 0, 0))[:, 0])) > 1).sum() == 4


def test_tables_open_from_the_page_and_names_stay_text(visit, adata):
    hostile = "<img src=x onerror=alert(1)>"
    adata = adata[:, :20].copy()
    adata.var_names = [hostile, "=1+1", *adata.var_names[2:]]
    embedding = pd.DataFrame(adata.obsm["X_umap"], columns=["X", "Y"]).assign(Class=hostile, desc=hostile)
    driver, session = visit(max_upload_bytes=300_000)

    def upload(features):
        for label, text in {"Embedding table": embedding.to_csv(index=False), "Feature table": features}.items():
            file = {"name": f"{hostile}.csv", "mimeType": "text/csv", "buffer": text.encode()}
            driver.root.get_by_label(label).set_input_files(file)
        driver.button("Open the tables").click()

    upload("0" * 300_000)
    driver.root.get_by_role("alert").get_by_text("the limit is 0.3 MB").wait_for()
    upload(adata.to_df()[:9].to_csv(index=False))
    driver.root.get_by_role("alert").get_by_text("rows").wait_for()
    upload(adata.to_df().to_csv(index=False))
    driver.settle()
    driver.drag(driver.at(*STROKE))
    assert driver.genes() == top_genes(adata, session.pen.path)
    assert {hostile, "=1+1"} < set(driver.genes())
    driver.click("Code")
    assert repr(f"{hostile}.csv") in driver.root.locator("pre").inner_text()
    assert driver.page.locator("img").count() == 0


def test_the_demo_opens(visit):
    driver, _ = visit()
    driver.root.get_by_text("Try the demo").click()
    driver.settle()
    assert "CD14+ Monocyte" in driver.root.locator(".classes span").all_text_contents()
    driver.drag(driver.at(*STROKE))
    assert len(driver.genes()) == 50
