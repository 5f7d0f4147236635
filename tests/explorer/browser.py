"""Driving the explorer in Chromium, for the tests and the benchmark."""

import json
import shutil

import numpy as np

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
# Only the cells need WebGL. Painting the rest of the page with it too takes twice the time.
SOFTWARE_WEBGL += ["--disable-gpu-compositing", "--disable-gpu-rasterization", "--disable-accelerated-2d-canvas"]
WINDOW = {"width": 1280, "height": 800}
# Places as shares of the plot.
STROKE = (0.3, 0.7), (0.5, 0.5), (0.6, 0.3), (0.75, 0.4)
RIGHT_HALF = (0.5, 0.15), (0.85, 0.15), (0.85, 0.9), (0.5, 0.9)
LEFT_HALF = (0.5, 0.15), (0.1, 0.15), (0.1, 0.9), (0.5, 0.9)
GENES, MARKERS = ":not(.markers-list) > .rows td.name", ".markers-list td.name"

SETTLE = """async (root) => {
    const isIdle = () => root.matches(":has([aria-busy=false]):has([data-complete=true])");
    const deadline = performance.now() + 120_000;
    do await new Promise(requestAnimationFrame);
    while (!isIdle() && performance.now() < deadline);
    if (!isIdle()) throw new Error("The explorer does not come to rest.");
}"""


class Driver:
    """A user's hands on one explorer. Places are pixels from the top left corner of the plot."""

    def __init__(self, page, copy=0):
        self.page, self.root = page, page.locator(".gpurel").nth(copy)

    def settle(self):
        """Wait until every request has its reply and every cell is drawn."""
        self.root.evaluate(SETTLE)

    def state(self):
        """What a page of its own keeps for a reload."""
        return json.loads(self.page.evaluate("() => Object.values(sessionStorage)[0]"))["state"]

    def reload(self):
        self.page.reload()
        self.settle()

    def press(self, key):
        self.page.keyboard.press(key)
        self.settle()

    def field(self, label):
        return self.root.locator(f'label.field:has(> span:text-is("{label}")) > :is(input, select)')

    def choose(self, label, option):
        self.field(label).focus()
        self.field(label).select_option(label=option)
        self.settle()

    def chosen(self, label):
        return self.field(label).evaluate("(menu) => menu.selectedOptions[0].text")

    def enter(self, label, text):
        self.field(label).fill(text)
        self.press("Enter")

    def search(self, query):
        self.root.get_by_label("Search genes").fill(query)
        self.settle()

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()
        self.settle()

    def paste(self, text):
        self.button("Import").click()
        self.root.get_by_label("Or paste it").fill(text)
        self.root.locator("dialog .primary").click()
        self.root.locator("dialog").wait_for(state="detached")
        self.settle()

    def texts(self, selector):
        return self.root.locator(selector).all_text_contents()

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).first.click()  # A gene may be in both lists.
        self.settle()

    def box(self):
        return self.root.locator(".stage").bounding_box()

    def at(self, *shares):
        """Places given as shares of the plot's width and height."""
        box = self.box()
        return np.round(np.array(shares) * (box["width"], box["height"]))

    def move(self, place, steps=1, box=None):
        box = box or self.box()
        self.page.mouse.move(box["x"] + place[0], box["y"] + place[1], steps=steps)

    def drag(self, places, steps=4, button="left", lift=True):
        self.move(places[0], box=(box := self.box()))
        self.page.mouse.down(button=button)
        for place in places[1:]:
            self.move(place, steps, box)
        if lift:
            self.page.mouse.up(button=button)
        self.settle()

    def genes(self):
        return self.texts(GENES)

    def markers(self):
        return self.texts(MARKERS)

    def download(self, file):
        self.button("Export").click()
        with self.page.expect_download() as started:
            self.button(file).click()
        self.page.keyboard.press("Escape")
        self.root.locator("dialog").wait_for(state="detached")
        return started.value.path().read_bytes()
