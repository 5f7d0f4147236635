"""A seeded random walk through two tabs. After each step, the page and its exports say what the library says."""

import random
from functools import cache

import pytest

import gpurel
from gpurel.explorer._notes import in_page_words
from tests.explorer import library
from tests.explorer.browser import LEFT_HALF, RIGHT_HALF

SEED, N_ROUNDS = 1, 1
SCORES = ["Trend", "FFT", "Autocorrelation"]


def draw(driver, rng):
    if driver.field("Section").count() and not driver.state()["section"]:
        switch_section(driver, rng)
    driver.click("Draw")
    driver.drag(driver.at(*((rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)) for _ in range(3))), steps=1)


def lasso(driver, rng):
    driver.click("Lasso")
    driver.drag(driver.at(*rng.choice([LEFT_HALF, RIGHT_HALF])) + rng.randrange(20), steps=1)


def choose_group(driver, rng):
    driver.choose("Colour by", "branch")
    driver.click(rng.choice(["branch0", "branch1"]))


def choose_island(driver, rng):
    driver.choose("Colour by", "Islands")
    driver.click("1")


def choose_module(driver, rng):
    driver.tab("Modules")
    if driver.button("Compute gene relevance").count():
        driver.click("Compute gene relevance")
    driver.choose("Module", rng.choice(driver.texts("[aria-label=Module] option")[1:]))


def follow_time(driver, rng):
    driver.tab("Along the path")
    driver.choose("Along", "time")


def set_scoring(driver, rng):
    driver.tab("Along the path")
    driver.choose("Score", rng.choice([score for score in SCORES if score != driver.chosen("Score")]))
    for label, entries in {"Points": ["64", "100", "2"], "Width": ["", "0.6", "-1"]}.items():
        if driver.field(label).count():
            driver.enter(label, rng.choice(entries))


def switch_embedding(driver, rng):
    driver.choose("Embedding", "pca" if driver.chosen("Embedding") == "umap" else "umap")


def switch_section(driver, rng):
    if driver.chosen("Embedding") != "spatial":
        driver.choose("Embedding", "spatial")
    driver.choose("Section", "right" if driver.chosen("Section") == "left" else "left")


def search(driver, rng):
    driver.tab("Along the path")
    driver.search(rng.choice(["", "", "branch1", "2"]))


def colour(driver, rng):
    if driver.button("Relevance map").count():
        driver.click("Relevance map")
    elif genes := driver.genes():
        driver.click(rng.choice(genes[:5]))


def switch_tab(driver, rng):
    driver.tab("Along the path" if driver.state()["tab"] == "relevance" else "Gene relevance")


def reload(driver, rng):
    before = driver.state()
    driver.reload()
    assert driver.state() == before


def clear_and_undo(driver, rng):
    before = driver.state()
    if before["path"] or before["lasso"] or before["group"]:
        driver.click("Clear the path and the selection")
        driver.click("Undo")
    assert driver.state() == before


def undo(driver, rng):
    if driver.button("Undo").is_enabled():
        driver.click("Undo")


def drop_requests(driver, rng):
    """While they are dropped, the page shows no table that it cannot vouch for."""
    draw(driver, rng)
    driver.page.route("**/message", lambda route: route.abort())
    before = driver.chosen("Embedding")
    rng.choice([draw, lasso])(driver, rng)
    switch_embedding(driver, rng)
    assert (driver.genes(), driver.markers(), driver.chosen("Embedding")) == ([], [], before)
    driver.page.unroute("**/message")
    driver.click("Try again")
    driver.press("Escape")


ACTIONS = [draw, lasso, lasso, choose_group, follow_time, set_scoring, set_scoring, switch_embedding, switch_section]
ACTIONS += [choose_island, choose_module, search, colour, switch_tab, reload, clear_and_undo, undo, drop_requests]


def ranking_or_problem(driver, adata, state):
    """A path that the library refuses has no table, and the page says why."""
    try:
        return library.ranking(adata, state) if state["path"] or state["pseudotime"] else None
    except ValueError as error:
        assert driver.texts(".problem") == [in_page_words(str(error))]  # noqa: PT017
        return None


def check_controls(driver, state):
    assert driver.chosen("Embedding") == state["basis"].removeprefix("X_")
    assert state["basis"] != "spatial" or driver.chosen("Section") == (state["section"] or "All 2")
    if state["tab"] == "path":
        assert (driver.chosen("Along"), driver.chosen("Score").lower()) == (
            state["pseudotime"] or "Drawn path",
            state["score"],
        )
        for label, name in {"Points": "n_points", "Lag": "lag", "Width": "width"}.items():
            assert [field.input_value() for field in driver.field(label).all()] in ([], [str(state[name] or "")])


def check(driver, analysed):
    """Returns the kinds of table that were in sight."""
    state, tables = driver.state(), {}
    adata = analysed(state["basis"])
    check_controls(driver, state)
    is_selected = library.selection(adata, state) is not None
    if state["tab"] == "path":
        tables["ranking"] = ranking_or_problem(driver, adata, state)
    elif state["wants_relevance"] and state["tab"] == "modules":
        tables["modules"] = gpurel.get.gene_modules(adata).astype({"module": int})
    elif state["wants_relevance"]:
        tables["relevance"] = library.relevance(adata, state)
        tables["markers"] = library.markers(adata, state) if is_selected else None
    if state["color_by"] == "map":
        genes = library.top(library.relevance(adata, state).query("relevance > 0"), 10) if is_selected else None
        assert driver.texts(".classes span") == list(gpurel.get.relevance_map(adata, genes).cat.categories)
    tables = {name: table for name, table in tables.items() if table is not None}
    assert "markers" in tables or not driver.markers()
    assert tables or state["query"] or not driver.genes()
    for name, table in tables.items():
        found = table["gene"][table["gene"].str.contains(state["query"])]
        if name == "modules" and state["module"] and not state["query"]:
            found = found[table["module"] == int(state["module"])]
        listed = driver.markers() if name == "markers" else driver.genes()
        assert listed == sorted(found, key=lambda gene: not gene.startswith(state["query"]))[:50]
        library.assert_csv_holds(driver.download(f"{name}.csv"), table)
    fields = [field for field in ("section", "lasso", "group", "pseudotime") if state[field]]
    return {(name, field) for name in tables for field in [None, *fields]}


@pytest.mark.filterwarnings("ignore")
def test_the_page_agrees_with_the_library_after_every_step(visit, serve, tissue):
    rng, server = random.Random(SEED), serve(tissue)
    analysed = cache(lambda basis: gpurel.tl.gene_modules(library.with_relevance(tissue, basis), copy=True))
    tabs, checked = [visit(server), visit(server)], set()
    for driver in tabs:
        driver.page.bring_to_front()  # A tab behind gets few frames.
        draw(driver, rng)
    for action in [action for _ in range(N_ROUNDS) for action in rng.sample(ACTIONS, len(ACTIONS))]:
        driver, other = rng.sample(tabs, 2)
        print(tabs.index(driver), action.__name__)
        before = other.state(), other.genes()
        driver.page.bring_to_front()
        action(driver, rng)
        checked |= check(driver, analysed)
        assert (other.state(), other.genes()) == before
    assert {("ranking", None), ("ranking", "pseudotime"), ("markers", "lasso"), ("markers", "group")} <= checked
    assert ("modules", None) in checked
    assert "section" in {field for _, field in checked}
