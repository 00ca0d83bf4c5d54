"""Serves the page on loopback, to the one browser tab that was given its address.

Every action is a POST that must carry the address's secret in a header, which no other site's page can send or learn.
"""

import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any

import msgspec

from depthid.errors import DepthidError
from depthid_tools.ui.api import Api, ApiRequest
from depthid_tools.ui.wording import for_page

SCRIPTS = ("page", "common", "boards", "history", "live", "pairing", "people", "task")
ASSETS = {
    "/": ("index.html", "text/html; charset=utf-8"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in SCRIPTS},
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # faces stay out of the browser's files
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
MAX_BODY_BYTES = 1 << 19  # a bundle of certificates


class Server(ThreadingHTTPServer):
    """The HTTP server of the page, on loopback."""

    request_queue_size = 64

    def __init__(self, api: Api, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.api = api
        self.secret = secrets.token_urlsafe(24)
        self.hosts = (f"127.0.0.1:{self.server_port}", f"localhost:{self.server_port}")
        self.url = f"http://{self.hosts[0]}/#{self.secret}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab that was closed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        # The file that opens the page counts as another site. The page itself holds nothing until it has the secret.
        opening = self.path == "/" and self.headers.get("Sec-Fetch-Dest") == "document"
        if not (self._same_origin() or (opening and self.headers.get("Host") in self.server.hosts)):
            self._send(HTTPStatus.FORBIDDEN, "This page takes no request from another site.")
        elif self.path in ASSETS:
            name, kind = ASSETS[self.path]
            self._send_bytes(HTTPStatus.OK, (files("depthid_tools.ui") / "page" / name).read_bytes(), kind)
        else:
            self._send(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        secret, length = self.headers.get("X-Secret", "").encode(), self.headers.get("Content-Length", "")
        if not self._same_origin() or not secrets.compare_digest(secret, self.server.secret.encode()):
            return self._send(HTTPStatus.FORBIDDEN, 'Open the address that "depthid ui" printed, all of it.')
        if not (action := self.server.api.actions.get(self.path.removeprefix("/api/"))):
            return self._send(HTTPStatus.NOT_FOUND, "There is no such action.")
        try:
            if not 0 <= int(length) <= MAX_BODY_BYTES:
                raise ValueError("it is too long")
            request = msgspec.json.decode(self.rfile.read(int(length)), type=ApiRequest)
        except (ValueError, RecursionError) as error:
            return self._send(HTTPStatus.BAD_REQUEST, f"The request cannot be read: {error}.")
        try:
            answer = {"result": action(request)}
        except (DepthidError, OSError) as error:
            answer = {"error": for_page(error)}
        return self._send_bytes(HTTPStatus.OK, msgspec.json.encode(answer), "application/json")

    def log_message(self, format: str, *args: Any) -> None:
        """Ten pictures a second would fill the terminal."""

    def _same_origin(self) -> bool:
        """A foreign Host is a site that has pointed its own name at loopback."""
        host = self.headers.get("Host")
        own_origin = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        own_site = self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        return host in self.server.hosts and own_origin and own_site

    def _send(self, status: HTTPStatus, error: str) -> None:
        self._send_bytes(status, msgspec.json.encode({"error": error}), "application/json")

    def _send_bytes(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in (HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
