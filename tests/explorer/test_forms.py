"""Keys, fields and files in the page."""

import pandas as pd

from tests.explorer import library
from tests.explorer.browser import STROKE


def tool(driver):
    return driver.root.locator(".stage").get_attribute("data-tool")


def test_keys_work_after_menus_buttons_and_dialogs(driver):
    driver.drag(driver.at(*STROKE), steps=1)
    genes = driver.genes()
    driver.field("Embedding").focus()
    driver.press("p")
    assert (tool(driver), driver.chosen("Embedding")) == ("pan", "umap")

    driver.click("Clear the path and the selection")
    driver.press("Control+z")
    assert driver.genes() == genes
    driver.enter("Width", "-1")
    driver.click("Dismiss")
    driver.press("l")
    assert tool(driver) == "lasso"

    driver.click("Import")
    for key in ["Shift+Tab"] * 5 + ["Tab"] * 5:
        driver.page.keyboard.press(key)
        assert driver.root.locator("dialog :focus").count() == 1
    driver.press("Escape")
    driver.press("d")
    assert tool(driver) == "draw"


def test_fields_show_what_the_table_rests_on(driver, adata):
    driver.choose("Score", "FFT")
    driver.drag(driver.at(*STROKE), steps=1)
    genes = driver.genes()
    for label, text, kept in [("Points", "3", "512"), ("Points", "", "512"), ("Width", "-1", ""), ("Width", "0", "")]:
        driver.enter(label, text)
        assert (driver.field(label).input_value(), driver.genes()) == (kept, genes)
        assert text == "0" or driver.texts("[role=alert]")[0].startswith(f"{label} must be")

    driver.enter("Points", "16")
    assert driver.genes() != genes
    driver.field("Points").fill("99")
    driver.press("Control+z")
    assert driver.field("Points").input_value() == "16"
    driver.press("Control+z")
    assert (driver.field("Points").input_value(), driver.genes()) == ("512", genes)

    driver.enter("Points", "16")
    driver.choose("Score", "Autocorrelation")
    assert driver.texts(".problem")[0].startswith("Lag must be less than Points")


def test_paths_are_clicked_extended_and_pasted(driver, adata, path):
    driver.drag(driver.at((0.5, 0.5)))
    assert "two points" in driver.texts(".problem")[0]
    driver.page.keyboard.down("Shift")
    driver.drag(driver.at((0.3, 0.7)))
    driver.page.keyboard.up("Shift")
    assert len(driver.state()["path"]) == 2
    genes, for_slowmoman = driver.genes(), driver.download("path.txt").decode()

    driver.paste("x,y\n900,900\n950,900")
    assert "far from the cells" in driver.texts(".problem")[0]
    assert b"950" in driver.download("path.json")
    driver.paste(for_slowmoman)
    assert driver.genes() == genes
    driver.paste(str(path))
    assert driver.genes() == library.top(library.ranking(adata, {"path": path}))


def test_a_corrected_file_can_be_chosen_again(driver, path, tmp_path):
    driver.click("Import")
    chooser = driver.root.locator("[type=file]")
    (file := tmp_path / "path.txt").write_text(str(path)[:-1])
    chooser.set_input_files(file)
    driver.root.get_by_role("alert").get_by_text("cut short").wait_for()
    assert chooser.input_value() == ""  # Or the browser would report no change.
    file.write_text(str(path))
    chooser.set_input_files(file)
    driver.root.locator("dialog").wait_for(state="detached")
    assert driver.state()["path"] == path


def test_tables_open_from_the_page_and_names_stay_text(visit, serve, adata):
    hostile = "<img src=x onerror=alert(1)>"
    adata = adata[:, :20].copy()
    adata.var_names = [hostile, "=1+1", *adata.var_names[2:]]
    embedding = pd.DataFrame(adata.obsm["X_umap"], columns=["X", "Y"]).assign(Class=hostile, desc=hostile)
    driver = visit(serve(max_upload_bytes=300_000), has_data=False)

    def upload(features):
        for label, text in {"Embedding table": embedding.to_csv(index=False), "Feature table": features}.items():
            file = {"name": f"{hostile}.csv", "mimeType": "text/csv", "buffer": text.encode()}
            driver.root.get_by_label(label).set_input_files(file)
        driver.button("Open the tables").click()

    upload("0" * 300_000)
    driver.root.get_by_role("alert").get_by_text("the limit is 0.3 MB").wait_for()
    upload(adata.to_df().to_csv(index=False))
    driver.settle()
    driver.drag(driver.at(*STROKE), steps=1)
    assert driver.genes() == library.top(library.ranking(adata, {"path": driver.state()["path"]}))
    assert {hostile, "=1+1"} < set(driver.genes())

    driver.click("Open")
    upload(adata.to_df()[:9].to_csv(index=False))
    driver.root.get_by_role("alert").get_by_text("rows").wait_for()
    driver.press("Escape")
    driver.click("Code")
    assert not driver.texts("[role=alert]")
    assert repr(f"{hostile}.csv") in driver.root.locator("pre").inner_text()
    assert driver.page.locator("img").count() == 0
