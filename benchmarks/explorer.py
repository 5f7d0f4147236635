"""How fast the explorer loads, ranks and draws, in headless Chromium. It needs the dev extra and chromium.

python -m benchmarks.explorer [--cells 10000 1000000] [--genes 20000] [--values-per-cell 200]
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))

import gpurel
from gpurel._kernels import select_backend
from gpurel.explorer import Server, Session
from tests.explorer.browser import CHROMIUM, QUIET, WINDOW, Driver

RENDERER = """() => {
    const gl = document.querySelector(".stage canvas").getContext("webgl2");
    return gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info").UNMASKED_RENDERER_WEBGL);
}"""

# From the time stamp of a real pointer event until the frame in which all these tables have changed is painted.
WATCH_LATENCY = """([type, selector]) => {
    window.watching?.abort();
    const { signal } = (window.watching = new AbortController());
    const [latencies, tables] = [(window.latencies = []), [...document.querySelectorAll(selector)]];
    let since, waiting = new Set();
    const begin = (event) => ([since, waiting] = [event.timeStamp, new Set(tables)]);
    document.addEventListener(type, begin, { capture: true, signal });
    for (const table of tables) {
        new MutationObserver(() => {
            if (!waiting.delete(table) || waiting.size) return;
            requestAnimationFrame(() => setTimeout(() => latencies.push(performance.now() - since)));
        }).observe(table, { subtree: true, childList: true, characterData: true });
    }
}"""

# One event per frame, made in the page: driving the mouse from outside would measure the driver.
GESTURE = """async ([kind, seconds]) => {
    const stage = document.querySelector(".stage"), box = stage.getBoundingClientRect();
    const gl = stage.firstChild.getContext("webgl2"), counts = [];
    gl.drawArrays = (...args) => (counts.push(args[2]), WebGL2RenderingContext.prototype.drawArrays.apply(gl, args));
    const event = (shift) => ({
        clientX: box.x + box.width / 2 + shift, clientY: box.y + box.height / 2,
        button: 2, bubbles: true, cancelable: true, view: window,
    });
    if (kind === "pan") stage.dispatchEvent(new MouseEvent("mousedown", event(0)));
    const start = performance.now();
    let frames = 0;
    for (; performance.now() - start < 1000 * seconds; frames++) {
        const swing = Math.sin(frames / 8);
        if (kind === "pan") stage.dispatchEvent(new MouseEvent("mousemove", event(80 * swing)));
        else stage.dispatchEvent(new WheelEvent("wheel", { ...event(0), deltaY: -40 * swing }));
        await new Promise(requestAnimationFrame);
    }
    const rate = (1000 * frames) / (performance.now() - start);
    stage.dispatchEvent(new MouseEvent("mouseup", event(0)));
    delete gl.drawArrays;
    return [rate, counts.sort((a, b) => a - b)[counts.length >> 1]];
}"""


def seconds(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def ranking_ms(session, path, repeats, score="trend", is_drawing=False):
    """The session's whole answer, for paths that differ so that none is cached."""
    shifts = np.random.default_rng(0).normal(0, 0.05, (repeats, 2))
    times = []
    for shift in shifts:
        state = {"path": (path + shift).tolist(), "score": score}
        elapsed, (reply, _) = seconds(
            partial(session.handle, {"type": "rank", "state": state, "is_drawing": is_drawing})
        )
        assert "best" in reply, reply
        times.append(elapsed)
    return 1000 * np.median(times)


def latencies(driver, count):
    driver.page.wait_for_function(f"() => latencies.length >= {count}")
    return driver.page.evaluate("() => latencies")


def pen_to_table_ms(driver):
    """The median and the 95th percentile, for a pen that is down."""
    places, box = driver.at(*np.linspace((0.3, 0.7), (0.7, 0.3), 45)), driver.box()
    driver.drag(places[:15], steps=1, lift=False)
    driver.page.evaluate(WATCH_LATENCY, ["pointermove", "tbody"])
    for place in places[15:]:
        driver.move(place, box=box)
        driver.settle()
    return np.percentile(latencies(driver, 30), [50, 95])


def lift_to_table_ms(driver):
    driver.page.evaluate(WATCH_LATENCY, ["pointerup", "tbody"])
    driver.page.mouse.up()
    return latencies(driver, 1)[0]


def lasso_to_lists_ms(driver, repeats=5):
    """Each lasso has 30 corners and holds about half of the cells. The first, which computes relevance, is left out."""
    angles = np.linspace(0, 2 * np.pi, 30)
    driver.click("Lasso")
    for turn in range(repeats + 1):
        if turn == 1:
            driver.page.evaluate(WATCH_LATENCY, ["pointerup", "tbody"])
        driver.drag(driver.at(*(0.5 + (0.25 + 0.01 * turn) * np.c_[np.cos(angles), np.sin(angles)])), steps=1)
    return np.median(latencies(driver, repeats))


def measure(browser, data):
    figures = {}
    cells = np.flatnonzero(data.branch == 0)
    path = data.coords[cells[data.time[cells].argsort()][:: len(cells) // 20]]
    adata = data.to_anndata()
    figures["prepare in Python (s)"], session = seconds(lambda: Session(adata))
    with Server(session) as server, browser.new_page(viewport=WINDOW) as page:
        driver = Driver(page)
        figures["load until cells show (s)"], _ = seconds(
            lambda: (page.goto(server.url), page.locator(".classes p").first.wait_for())
        )
        figures["then until all are drawn (s)"], _ = seconds(driver.settle)
        for kind in ("pan", "zoom"):
            rate, drawn = page.evaluate(GESTURE, [kind, 3])
            figures[f"{kind} (frames/s)"], figures[f"{kind} (cells a frame)"] = rate, drawn
            driver.click("Show all cells")
        figures["pen to table, median (ms)"], figures["pen to table, 95% (ms)"] = pen_to_table_ms(driver)
        figures["lifted pen to table (ms)"] = lift_to_table_ms(driver)
        driver.choose("Score", "FFT")
        figures["by FFT, median (ms)"], figures["by FFT, 95% (ms)"] = pen_to_table_ms(driver)
        page.mouse.up()
        driver.click("Clear the path and the selection")
        figures["ranking (ms)"] = ranking_ms(session, path, 30, is_drawing=True)
        figures["ranking, all cells (ms)"] = ranking_ms(session, path, 3)
        figures["ranking by FFT (ms)"] = ranking_ms(session, path, 30, "fft")
        figures["lasso to both lists (ms)"] = lasso_to_lists_ms(driver)
        return figures, page.evaluate(RENDERER), select_backend("auto").NAME


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--values-per-cell", type=int, default=200)
    options = parser.parse_args()
    Session(gpurel.datasets.branching(500, 50).to_anndata())  # Loads the kernels.

    columns = []
    with sync_playwright() as tool:
        # The browser takes the graphics card if there is one, and may render in software if not.
        browser = tool.chromium.launch(executable_path=CHROMIUM, args=[*QUIET, "--enable-unsafe-swiftshader"])
        for n_cells in options.cells:
            data = gpurel.datasets.branching(n_cells, options.genes, values_per_cell=options.values_per_cell)
            figures, renderer, backend = measure(browser, data)
            columns.append(figures)

    print(
        f"{options.genes:,} genes, {options.values_per_cell} values a cell, backend {backend}\nRenderer: {renderer}\n"
    )
    print(f"{'cells':30}", *(f"{n_cells:>12,}" for n_cells in options.cells))
    for name in columns[0]:
        print(f"{name:30}", *(f"{column[name]:>12,.{0 if 'cells a' in name else 2}f}" for column in columns))
    ratios = (column["ranking (ms)"] / columns[0]["ranking (ms)"] for column in columns)
    print(f"{'ranking, against the first':30}", *(f"{ratio:>12.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
