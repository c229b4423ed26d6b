"""A help desk that streams its answers: python service.py [PORT]

It retrieves help pages, remembers each session's topic, and takes tokens that last a minute. Each
release has a path of its own. In place of a model, it answers with a sentence from the page.
"""

import json
import os
import re
import secrets
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN_SECONDS = float(os.environ.get("TOKEN_SECONDS", "60"))
PAGES = {
    "returns": "Customers can return an item within 30 days. The return label is free.",
    "shipping": (
        "Standard shipping takes four working days. Express shipping costs nine euros extra."
    ),
    "warranty": "The warranty lasts for two years. The warranty does not cover water damage.",
    "payment": "The shop accepts payment by card. An invoice is sent with each payment.",
}
COMMON = {"a", "an", "the", "is", "it", "does", "do", "can", "i", "how", "what", "by", "with"}

tokens = {}  # and when each expires
topics = {}  # the page that each session was last about


def shared_words(one, other):
    stems = ({word[:4] for word in re.findall(r"\w+", text.lower())} for text in (one, other))
    return len(set.intersection(*stems) - COMMON)


def retrieve(question, session):
    """Return the pages that fit a question, the best first. A follow-up keeps to its topic."""
    scores = {name: shared_words(question, f"{name} {text}") for name, text in PAGES.items()}
    if session in topics:
        scores[topics[session]] += 1.5
    names = sorted(filter(scores.get, scores), key=scores.get, reverse=True)[:2]
    if names:
        topics[session] = names[0]
    return [{"id": name, "text": PAGES[name]} for name in names]


def answer(question, documents, release):
    if not documents:
        return "I don't have information about that."
    page = documents[0]
    fact = max(page["text"].rstrip(".").split(". "), key=lambda each: shared_words(question, each))
    if release == "embellished":
        return f"{fact} [{page['id']}]. Members also get a free gift with every order."
    if release == "reworded":
        return f"[{page['id']}] {fact}."
    return f"{fact} [{page['id']}]."


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path == "/login":
            token = secrets.token_hex(16)
            tokens[token] = time.time() + TOKEN_SECONDS
            self.send_whole(200, token)
        elif tokens.get(self.headers.get("Authorization", "").split(" ")[-1], 0) < time.time():
            self.send_whole(401, "The token has expired.")
        else:
            self.chat(json.loads(body), release=self.path.split("/")[1])

    def chat(self, request, release):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        started = time.perf_counter()
        documents = retrieve(request["message"], request["session"])
        time.sleep(1.2 if release == "reranked" else 0)
        timings = {"retrieval_ms": (time.perf_counter() - started) * 1000}
        self.send_event("retrieved", {"documents": documents, "timings": timings})
        for word in re.findall(r"\S+\s*", answer(request["message"], documents, release)):
            self.send_event("delta", {"text": word})
        self.send_event("done", {})
        self.send_chunk(b"")

    def send_event(self, name, data):
        self.send_chunk(f"event: {name}\ndata: {json.dumps(data)}\n\n".encode())

    def send_chunk(self, content):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))

    def send_whole(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8083), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
