"""The explorer as a page of its own, for this machine alone.

A message and its reply each travel as a frame: the length of a JSON header in four bytes, the header, and the buffers
whose sizes it lists.
"""

import json
import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

from .._checks import check_count
from ._session import Session

STATIC = Path(__file__).parent / "static"
HEADER_BYTES = 8 * 2**20
"""Room in a request for the message itself, beside any upload."""

_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {file.name: file for file in STATIC.iterdir() if file.suffix in _TYPES}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingHTTPServer):
    """Serves a session at `url`, in the background, for the length of a `with` block."""

    block_on_close = False
    request_queue_size = 64
    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share a port.

    def __init__(self, session: Session, port: int = 0) -> None:
        self.session, self.token = session, secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", check_count("port", port, 0, 65535)), _Handler)
        except OSError as error:
            raise OSError(f"Cannot listen on port {port}: {error.strerror}. Choose another, or 0 for any.") from error
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"
        self._thread = threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def wait(self) -> None:
        """Block until Ctrl-C, which on Windows could not interrupt a join without a timeout."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A tab was closed.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 600

    def do_GET(self) -> None:
        if (name := self._admit()) is None:
            return
        if file := _FILES.get(name or "index.html"):
            self._reply(HTTPStatus.OK, f"{_TYPES[file.suffix]}; charset=utf-8", [file.read_bytes()])
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "The explorer has no such file.")

    def do_POST(self) -> None:
        if (name := self._admit()) is None:
            return
        length, session = self.headers.get("Content-Length", ""), self.server.session
        if name != "message":
            self._refuse(HTTPStatus.NOT_FOUND, "The explorer takes no messages there.")
        elif not length.isdecimal() or len(length) > 18:
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "A message needs a Content-Length.")
        elif int(length) > session.max_upload_bytes + HEADER_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, session.too_large)
        else:
            self._answer(self.rfile.read(int(length)))

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the token, which is part of every address, out of logs."""

    def _answer(self, body: bytes) -> None:
        try:
            message, buffers = unframe(body)
        except (ValueError, TypeError, KeyError, RecursionError):
            self._refuse(HTTPStatus.BAD_REQUEST, "The message is damaged or cut short.")
            return
        self._reply(HTTPStatus.OK, "application/octet-stream", frame(*self.server.session.handle(message, buffers)))

    def _admit(self) -> str | None:
        """What the request asks for, or None once it has been refused."""
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        token, slash, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        # Any port is fine, since SSH may forward from another.
        if host.rsplit(":", 1)[0] not in ("127.0.0.1", "localhost") or origin not in (None, f"http://{host}"):
            self._refuse(HTTPStatus.FORBIDDEN, "The explorer answers only its own page, at 127.0.0.1 or localhost.")
        elif not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            self._refuse(
                HTTPStatus.FORBIDDEN, "Open the whole address that the explorer printed. Each run has its own."
            )
        else:
            return name
        return None

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._reply(status, "text/plain; charset=utf-8", [reason.encode()])

    def _reply(self, status: HTTPStatus, content_type: str, parts: list[Any]) -> None:
        self.send_response(status)
        headers = {**_HEADERS, "Content-Type": content_type, "Content-Length": str(sum(map(len, parts)))}
        if status != HTTPStatus.OK:
            headers["Connection"] = "close"  # The request's body may be unread.
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        for part in parts:
            self.wfile.write(part)


def frame(message: Any, buffers: list[Any]) -> list[Any]:
    """The parts of a frame, to be written one after another."""
    header = json.dumps({"message": message, "sizes": [len(buffer) for buffer in buffers]}).encode()
    return [len(header).to_bytes(4, "little") + header, *buffers]


def unframe(body: bytes) -> tuple[Any, list[memoryview]]:
    start = 4 + int.from_bytes(body[:4], "little")
    header = json.loads(body[4:start])
    ends = list(accumulate(header["sizes"], initial=start))
    if ends[-1] != len(body) or ends != sorted(ends):
        raise ValueError("The sizes of the buffers do not add up to the frame.")
    return header["message"], [memoryview(body)[first:last] for first, last in pairwise(ends)]
