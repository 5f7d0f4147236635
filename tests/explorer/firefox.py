"""Driving a stock Firefox over WebDriver BiDi. Playwright needs a build of its own, or one newer than Debian's."""

import base64
import json
import os
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import count

import pytest

from tests.explorer.browser import SETTLE, WINDOW

websocket = pytest.importorskip("websocket", reason="the Firefox test needs websocket-client, of the dev extra")

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
WEBGL_WITHOUT_DISPLAY = {"MOZ_WEBGL_FORCE_EGL": "1", "MOZ_X11_EGL": "1", "EGL_PLATFORM": "surfaceless"}
ENTER, CONTROL, ESCAPE = "\ue007", "\ue009", "\ue00c"


@contextmanager
def launched(folder):
    """A tab of a headless Firefox. Its profile and its downloads are in `folder`."""
    settings = {"webgl.force-enabled": True, "browser.download.folderList": 2, "browser.download.dir": str(folder)}
    settings["browser.download.alwaysOpenPanel"] = False
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items())
    (folder / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0"]
    environment = os.environ | WEBGL_WITHOUT_DISPLAY
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as firefox:
        try:
            address = "ws://{ws_host}:{ws_port}/session".format(**json.loads(read(folder / "WebDriverBiDiServer.json")))
            with closing(websocket.create_connection(address, timeout=150, suppress_origin=True)) as socket:
                yield Tab(socket)
        finally:
            firefox.terminate()


def read(file):
    """A file that Firefox is about to write."""
    deadline = time.monotonic() + 120
    while not (file.exists() and file.stat().st_size):
        assert time.monotonic() < deadline, f"Firefox did not write {file}."
        time.sleep(0.05)
    return file.read_bytes()


class Tab:
    """A user's hands on the explorer, with real mouse and key events."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.setViewport", context=self._tab, viewport=WINDOW)

    def visit(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")
        self.settle()

    def evaluate(self, expression):
        script = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        found = self._call("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def settle(self):
        self.evaluate(f"({SETTLE})(document.body)")

    def state(self):
        return json.loads(self.evaluate("Object.values(sessionStorage)[0]"))["state"]

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map((found) => found.textContent)")

    def click(self, selector):
        self.drag([(0.5, 0.5)], selector)

    def drag(self, shares, selector=".stage"):
        """Through places that are given as shares of an element's width and height."""
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect()")
        places = [(round(box["x"] + x * box["width"]), round(box["y"] + y * box["height"])) for x, y in shares]
        first, *others = ({"type": "pointerMove", "x": x, "y": y} for x, y in places)
        self._act("pointer", [first, {"type": "pointerDown", "button": 0}, *others, {"type": "pointerUp", "button": 0}])

    def press(self, *chords):
        """The keys of each chord are held down together."""
        steps = [(kind, key) for chord in chords for kind in ("keyDown", "keyUp") for key in chord]
        self._act("key", [{"type": kind, "value": key} for kind, key in steps])

    def screenshot(self):
        return base64.b64decode(self._call("browsingContext.captureScreenshot", context=self._tab)["data"])

    def _act(self, device, actions):
        self._call(
            "input.performActions", context=self._tab, actions=[{"type": device, "id": device, "actions": actions}]
        )
        self.settle()

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv()))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]
