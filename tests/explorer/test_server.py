import http.client
import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import url2pathname, urlopen

import pytest

from gpurel.explorer import Server, Session
from gpurel.explorer._server import HEADER_BYTES, frame, unframe

DESCRIBE = b"".join(frame({"type": "describe"}, []))


@pytest.fixture(scope="module")
def server():
    with Server(Session(max_upload_bytes=1000)) as server:
        yield server


def fetch(server, target, body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    try:
        connection.request("GET" if body is None else "POST", target.format(server.token), body, headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers
    finally:
        connection.close()


def test_it_listens_on_loopback_with_a_token_of_its_own(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"
    with Server(Session()) as other:
        assert other.token != server.token
    status, _, headers = fetch(server, "/{}/")
    assert status == 200
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]


@pytest.mark.parametrize("target", ["/", "/message", "/app.js", "/wrong/message", "/{}x/message", "//message"])
@pytest.mark.parametrize("body", [None, DESCRIBE])
def test_it_wants_the_token(server, target, body):
    assert fetch(server, target, body)[0] == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test:80"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # As through an SSH tunnel.
    ],
)
def test_it_checks_host_and_origin(server, headers, status):
    assert fetch(server, "/{}/message", DESCRIBE, **headers)[0] == status


@pytest.mark.parametrize("name", ["../server.py", "%2e%2e/server.py", "../vendoring/build.js", "..", "/app.js"])
def test_it_serves_only_its_own_files(server, name):
    assert fetch(server, "/{}/" + name)[0] == 404


def test_it_refuses_a_large_upload(server):
    status, text, _ = fetch(server, "/{}/message", b"", **{"Content-Length": str(HEADER_BYTES + 1001)})
    assert (status, b"1,000 bytes" in text) == (413, True)
    upload = b"".join(frame({"type": "open_tables", "names": ["a", "b"]}, [bytes(600), bytes(401)]))
    assert "1,000 bytes" in unframe(fetch(server, "/{}/message", upload)[1])[0]["error"]


@pytest.mark.parametrize("body", [b"", DESCRIBE[:-1], DESCRIBE + b"x", b"\2\0\0\0[]", b"\2\0\0\0{}"])
def test_it_refuses_a_damaged_frame(server, body):
    assert fetch(server, "/{}/message", body)[0] == 400


def test_a_port_in_use_is_explained(server):
    with pytest.raises(OSError, match="Choose another"):
        Server(Session(), server.server_port)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_explore_in_a_script_serves_until_ctrl_c_with_no_token_on_a_command_line():
    script = (
        "import signal, webbrowser, gpurel\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # A background job inherits SIG_IGN.
        "webbrowser.open = lambda url: print('opened', url, flush=True)\n"
        "gpurel.explore()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", script], **pipes) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            assert "Ctrl-C" in process.stdout.readline()
            opened = process.stdout.readline().removeprefix("opened ").strip()
            assert url.split("/")[3] not in opened
            file = Path(url2pathname(opened.removeprefix("file://")))
            assert f"url={url}" in file.read_text()
            assert (file.stat().st_mode & 0o077, file.parent.stat().st_mode & 0o077) == (0, 0)
            with urlopen(url) as response:
                assert b"gpurel explorer" in response.read()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == ""
            assert process.returncode == 0
            assert not file.parent.exists()
        finally:
            process.kill()
