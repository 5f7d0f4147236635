"""Driving the explorer in Chromium, for the tests and the benchmark."""

import shutil

import numpy as np

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
SOFTWARE_WEBGL = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
WINDOW = {"width": 1280, "height": 800}


class Driver:
    """A user's hands on one explorer. Places are pixels from the top left corner of the plot."""

    def __init__(self, page):
        self.page, self.root = page, page.locator(".gpurel").first

    def settle(self):
        """Wait until every request has its reply and every cell is drawn."""
        self.page.evaluate("() => new Promise(requestAnimationFrame)")
        self.page.wait_for_function(
            "() => !!document.querySelector('.gpurel:has([aria-busy=false]):has([data-complete=true])')"
        )

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()
        self.settle()

    def box(self):
        return self.root.locator(".stage").bounding_box()

    def at(self, *shares):
        """Places given as shares of the plot's width and height."""
        box = self.box()
        return np.round(np.array(shares) * (box["width"], box["height"]))

    def move(self, place, steps=1):
        box = self.box()
        self.page.mouse.move(box["x"] + place[0], box["y"] + place[1], steps=steps)

    def drag(self, places, steps=4, button="left", lift=True):
        self.move(places[0])
        self.page.mouse.down(button=button)
        for place in places[1:]:
            self.move(place, steps)
        if lift:
            self.page.mouse.up(button=button)
        self.settle()

    def genes(self):
        return self.root.locator("td.name").all_text_contents()

    def download(self, file):
        self.button("Export").click()
        with self.page.expect_download() as started:
            self.button(file).click()
        self.click("Close")
        return started.value.path().read_bytes()
