"""A seeded random walk through two tabs. After each step, the page and its exports say what the library says."""

import random
from functools import cache

import pytest

import gpurel
from gpurel.explorer._notes import in_page_words
from tests.explorer import library
from tests.explorer.browser import LEFT_HALF, RIGHT_HALF

SEED, N_ROUNDS = 1, 2


def draw(driver, rng):
    driver.click("Draw")
    driver.drag(driver.at(*((rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)) for _ in range(3))), steps=1)


def lasso(driver, rng):
    driver.click("Lasso")
    driver.drag(driver.at(*rng.choice([LEFT_HALF, RIGHT_HALF])) + rng.randrange(20), steps=1)


def set_scoring(driver, rng):
    driver.tab("Along the path")
    driver.choose("Score", rng.choice(["FFT", "Autocorrelation"]))
    driver.enter("Points", rng.choice(["64", "100", "2"]))
    driver.enter("Width", rng.choice(["", "0.6", "-1"]))


def switch_embedding(driver, rng):
    driver.choose("Embedding", "pca" if driver.chosen("Embedding") == "umap" else "umap")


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
    if before["path"] or before["lasso"]:
        driver.click("Clear the path and the lasso")
        driver.click("Undo")
    assert driver.state() == before


def undo(driver, rng):
    if driver.button("Undo").is_enabled():
        driver.click("Undo")


def drop_requests(driver, rng):
    """While they are dropped, the page shows no table that it cannot vouch for."""
    driver.page.route("**/message", lambda route: route.abort())
    before = driver.chosen("Embedding")
    rng.choice([draw, lasso])(driver, rng)
    switch_embedding(driver, rng)
    assert (driver.genes(), driver.chosen("Embedding")) == ([], before)
    driver.page.unroute("**/message")
    driver.click("Try again")
    driver.press("Escape")


ACTIONS = [draw, draw, lasso, set_scoring, switch_embedding, search, colour, switch_tab]
ACTIONS += [reload, clear_and_undo, undo, drop_requests]


def ranking_or_problem(driver, adata, state):
    """A path that the library refuses has no table, and the page says why."""
    try:
        return library.ranking(adata, state) if state["path"] else None
    except ValueError as error:
        assert driver.texts(".problem") == [in_page_words(str(error))]  # noqa: PT017
        return None


def check(driver, adata, analysed):
    state = driver.state()
    assert f"X_{driver.chosen('Embedding')}" == state["basis"]
    if state["tab"] == "path":
        assert driver.chosen("Score").lower() == state["score"]
        entries = [driver.field(label).input_value() for label in ("Points", "Lag", "Width")]
        assert entries == [str(state[name] or "") for name in ("n_points", "lag", "width")]
        table, file = ranking_or_problem(driver, adata, state), "ranking.csv"
    else:
        table = library.relevance(analysed(state["basis"]), state) if state["wants_relevance"] else None
        file = "relevance.csv"
    if state["color_by"] == "map":
        genes = library.top(library.relevance(analysed(state["basis"]), state), 10) if state["lasso"] else None
        mapped = gpurel.get.relevance_map(analysed(state["basis"]), genes)
        assert driver.texts(".classes span") == list(mapped.cat.categories)
    if table is None:
        assert state["query"] or not driver.genes()
        return 0
    found = table["gene"][table["gene"].str.contains(state["query"])]
    assert driver.genes() == sorted(found, key=lambda gene: not gene.startswith(state["query"]))[:50]
    library.assert_csv_holds(driver.download(file), table)
    return 1


@pytest.mark.filterwarnings("ignore")
def test_the_page_agrees_with_the_library_after_every_step(visit, serve, adata):
    rng, server, analysed = random.Random(SEED), serve(adata), cache(lambda basis: library.with_relevance(adata, basis))
    tabs = [visit(server), visit(server)]
    for driver in tabs:
        draw(driver, rng)
    steps = [action for _ in range(N_ROUNDS) for action in rng.sample(ACTIONS, len(ACTIONS))]
    n_tables = 0
    for action in steps:
        driver, other = rng.sample(tabs, 2)
        print(tabs.index(driver), action.__name__)
        before = other.state(), other.genes()
        action(driver, rng)
        n_tables += check(driver, adata, analysed)
        assert (other.state(), other.genes()) == before
    assert n_tables > len(steps) / 2
