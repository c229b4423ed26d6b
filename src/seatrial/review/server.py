"""Serves the review page to this machine's own browser, and to nobody else."""

import secrets
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Annotated

import msgspec
from msgspec.structs import replace

from seatrial.cli.output import Output
from seatrial.errors import InputError, SeatrialError
from seatrial.review.sitting import Answer, Sitting

MAX_BODY_BYTES = 20_000

_FILES = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_POLICY = "default-src 'self'; frame-ancestors 'none'; form-action 'none'"


class _Posted(msgspec.Struct):
    """A label as the page posts it."""

    id: str
    passed: bool
    note: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    expected: str = ""
    sitting: str | None = None


def serve(output: Output, sitting: Sitting, reviewer: str, port: int, opens: bool) -> None:
    """Serve the page until Ctrl-C. If it `opens`, a terminal's user gets it in their browser."""
    with ReviewServer(sitting, reviewer, port) as server, suppress(KeyboardInterrupt):
        output.say(f"Reviewing at {server.url} (Ctrl-C to stop). Each label is saved at once.")
        if opens and output.stderr.is_terminal:
            webbrowser.open(server.url)
        server.serve_forever()


class ReviewServer(ThreadingHTTPServer):
    """Serves one reviewer's queue on loopback, and saves the labels that come back."""

    allow_reuse_address = sys.platform != "win32"  # there, it lets two servers share a port

    def __init__(self, sitting: Sitting, reviewer: str, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            problem = f"cannot listen on port {port}: {error.strerror}."
            raise InputError(f"{problem} Try --port 0.") from None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._items = {str(item.visible["id"]): item for item in sitting.items}
        self._sitting = sitting
        self._reviewer = reviewer
        self._token = secrets.token_hex(8)
        self._lock = threading.Lock()

    def server_bind(self) -> None:
        """Bind without looking up the host's name, which can stall on macOS."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def queue(self) -> object:
        """Return the items to label, blind: with no target, verdict or other reviewer's label."""
        entries = []
        answers = self._sitting.earlier | self._sitting.answered
        for item in self._items.values():
            asked = self._reviewer, item.blank.criteria
            given = self._sitting.labels.of(item.blank.key)
            own = next((each for each in given if (each.reviewer, each.criteria) == asked), None)
            answer = answers.get(item.blank.key[:2], "") if item.takes_an_answer else ""
            state = {
                "passed": answer == item.draft.strip()
                if answer and item.draft is not None
                else None,
                "note": "",
                "answer": answer,
            }
            if own:
                state |= {"passed": own.passed, "note": own.note}
            entries.append(
                item.visible | state | {"draft": item.draft is not None, "judged": item.is_judged}
            )
        return {"reviewer": self._reviewer, "sitting": self._token, "items": entries}

    def save(self, body: bytes) -> None:
        """Save the label in a request's body."""
        answer = msgspec.json.decode(body, type=_Posted)
        if answer.sitting not in (None, self._token):
            raise InputError("This page is from an earlier review. Load it again.")
        given = {"reviewer": self._reviewer, "passed": answer.passed, "note": answer.note}
        item = self._items[answer.id]
        is_confirmed = answer.passed and (item.draft or "").strip()
        if item.draft is not None and not (is_confirmed or answer.expected.strip()):
            raise InputError("Type the right answer, then Enter.")
        with self._lock:
            self._sitting.save([Answer(item, replace(item.blank, **given), answer.expected)])


class _Handler(BaseHTTPRequestHandler):
    """Answers the review page's requests."""

    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        self._guarded(self._get)

    def do_POST(self) -> None:
        self._guarded(self._post)

    def _guarded(self, respond: Callable[[], None]) -> None:
        """Respond only to a request from the review page itself.

        Another site's page can reach loopback too: directly, or by pointing its name at it.
        """
        hosts = [f"{name}:{self.server.server_port}" for name in ("127.0.0.1", "localhost")]
        host = self.headers["Host"]
        if host not in hosts or self.headers["Origin"] not in (None, f"http://{host}"):
            self._send(403, b"This page answers only itself.")
        else:
            respond()

    def _get(self) -> None:
        if self.path == "/queue":
            self._send(200, msgspec.json.encode(self.server.queue()), "application/json")
        elif name := _FILES.get(self.path):
            self._send(200, Path(__file__).with_name(name).read_bytes(), _TYPES[name.split(".")[1]])
        else:
            self._send(404, b"Not found.")

    def _post(self) -> None:
        """Save a posted label, or say why it is refused."""
        length = self.headers.get("Content-Length", "")
        is_json = self.headers.get_content_type() == "application/json"
        fits = length.isdecimal() and int(length) <= MAX_BODY_BYTES
        if not (self.path == "/labels" and is_json and fits):
            self._send(400, b"Not a label.")
            return
        try:
            self.server.save(self.rfile.read(int(length)))
        except (ValueError, KeyError, RecursionError):
            self._send(400, b"Not a label for this review.")
        except SeatrialError as error:
            self._send(409 if isinstance(error, InputError) else 500, str(error).encode())
        else:
            self._send(200, b"Saved.")

    def _send(self, status: int, body: bytes, kind: str = "text/plain") -> None:
        """Send a whole response, with the headers that keep other sites and caches out."""
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
