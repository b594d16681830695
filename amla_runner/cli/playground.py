"""`amla playground`: serve the browser playground on loopback, or write it out for a static host."""

from __future__ import annotations

import argparse
import contextlib
import errno
import os
import re
import socketserver
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from ._terminal import UsageError, printable

_PACKAGE = Path(__file__).parent.parent
_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".wasm": "application/wasm",
    ".woff2": "font/woff2",
}
# Any port, so that a forwarded one works. The name is what tells us from a site whose DNS points at loopback.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--port", metavar="N", type=int, default=8471, help="0 takes a free one (default: %(default)s)")
    choice.add_argument("--export", metavar="DIR", type=Path, help="write the site to a new or empty folder instead")


def run(args: argparse.Namespace) -> int:
    paths = [*(_PACKAGE / "playground").iterdir(), _PACKAGE / "guest.wasm"]
    site = {path.name: path.read_bytes() for path in paths if path.suffix in _TYPES}
    if args.export is None:
        _serve(site, args.port)
    else:
        _export(site, args.export)
    return 0


def _export(site: dict[str, bytes], folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder, and nothing is overwritten")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in site.items():
        (folder / name).write_bytes(content)
    print(printable(str(folder / "index.html")))


def _serve(site: dict[str, bytes], port: int) -> None:
    if not 0 <= port <= 65535:
        raise UsageError(f"--port must be from 0 to 65535, not {port}")
    try:
        server = _Server(port, site)
    except OSError as error:
        advice = "; choose another with --port, or 0 for any" if error.errno == errno.EADDRINUSE else ""
        raise UsageError(f"cannot listen on port {port}: {error.strerror}{advice}") from None
    with server, contextlib.suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{server.server_address[1]}/", flush=True)
        server.serve_forever()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64
    # On Windows this option would let two programs share the port.
    allow_reuse_address = os.name == "posix"

    def __init__(self, port: int, site: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.site = site
        # The page states its own policy, for static hosts. Only a header can also forbid framing.
        stated = re.search(r'http-equiv="Content-Security-Policy"\s+content="([^"]+)"', site["index.html"].decode())
        assert stated
        self.policy = f"{stated[1]}; frame-ancestors 'none'"


class _Handler(BaseHTTPRequestHandler):
    """Answers from a fixed table in memory: no request ever becomes a path on disk."""

    server: _Server
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # A tab was closed during the download.
            super().handle()

    def do_GET(self) -> None:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _HOST.fullmatch(hosts[0]):
            return self.send_error(HTTPStatus.MISDIRECTED_REQUEST, explain="Open this page as 127.0.0.1 or localhost")
        name = self.path.partition("?")[0].removeprefix("/") or "index.html"
        if (content := self.server.site.get(name)) is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", _TYPES[Path(name).suffix])
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cross-Origin-Resource-Policy", "same-origin")
        self.send_header("Cache-Control", "no-cache")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Requests for a handful of fixed files are not worth a line each."""
